"""The tuning tasks, answered from their recordings in a fraction of a millisecond."""

import math
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler

from benchmarks import RUNS
from benchmarks.families import LOG, Branch, Params, branches
from benchmarks.regret import regret_scale
from benchmarks.surface import Surface
from benchmarks.tasks import TUNING, Task
from sklearn_hpo import Categorical
from sklearn_hpo.evaluation.rows import Data
from sklearn_hpo.schedulers.records import Fit, Outcome, Row, Status
from sklearn_hpo.search.problem import Plan

N_RANDOM_DRAWS = 3000
# The search for the replay's optimum: rounds of children of the leading settings.
N_ROUNDS, N_LEADERS, N_CHILDREN = 15, 20, 400


def recording_path(name: str) -> Path:
    return RUNS / "recordings" / f"{name}.pkl"


def encode(branch: Branch, params: Params) -> np.ndarray:
    """Map a setting to the unit cube, with a dummy column for each later choice."""
    point: list[float] = []
    for name, dimension in branch.items():
        if isinstance(dimension, Categorical):
            point += [params[name] == choice for choice in dimension.choices[1:]]
        else:
            scale = math.log if dimension.prior == LOG else float
            low, high = scale(dimension.low), scale(dimension.high)
            point.append((scale(params[name]) - low) / (high - low))
    return np.array(point, dtype=float)


def plan_of(search: Any, task: Task, seed: int) -> Plan:
    """Return what `search` would run on `task`."""
    problem = search._check_problem(Data(task.X, task.y, {}, {}))
    return search._plan(problem, task.folds, seed)


def play(
    plan: Plan, answer: Callable[[Fit], tuple[float, float, Any]]
) -> Iterator[tuple[Row, float]]:
    """Yield each settled row of a search on one worker, and the seconds spent so far.

    `answer` gives a fit's score, its seconds, and what stands in for a kept model.
    """
    scheduler, clock = plan.scheduler, 0.0
    while scheduler.stop_reason is None:
        fit, n_settled = next(scheduler.wanted()), len(scheduler.settled)
        score, seconds, model = answer(fit)
        clock += seconds
        scheduler.record(fit, Outcome(Status.COMPLETE, score), model)
        yield from ((row, clock) for row in scheduler.settled[n_settled:])


class Replay:
    """A deterministic surrogate of one task of `TUNING`.

    Attributes
    ----------
    space : dict or list of dicts
        The task's space.
    best : float
        The best mean score that a long search found on the replay.
    scale : float
        The expected regret of the best of 10 random draws.
    """

    def __init__(self, name: str):
        task, recording = TUNING[name](), recording_path(name)
        if not recording.exists():
            raise FileNotFoundError(
                f"Run `python -m benchmarks.record --tasks {name}`."
            )
        self.space = task.space
        self._branches = {frozenset(branch): branch for branch in branches(task.space)}
        self._leading_steps = list(getattr(task.estimator, "named_steps", []))[:-1]
        self._fold_sizes = None
        if task.scoring == "accuracy":
            self._fold_sizes = np.array([len(test) for _, test in task.folds])

        cache = recording.with_suffix(".fitted")
        if not cache.exists() or cache.stat().st_mtime < recording.stat().st_mtime:
            self._fit(*pickle.loads(recording.read_bytes()))
            cache.write_bytes(pickle.dumps((self._surfaces, self.best, self.scale)))
        self._surfaces, self.best, self.scale = pickle.loads(cache.read_bytes())

    def evaluate(self, params: Params) -> tuple[np.ndarray, np.ndarray]:
        """Return each fold's score, and its seconds for a whole fit and the scoring."""
        surface, point = self._locate(params)
        scores = surface.scores(point)
        if self._fold_sizes is not None:
            # Whole rows are right or wrong. Rounding the running total keeps the mean.
            right = np.diff(np.round(np.cumsum(scores * self._fold_sizes)), prepend=0)
            scores = right / self._fold_sizes
        return scores, surface.seconds(point).sum(axis=1)

    def prefix_seconds(self, params: Params) -> dict[str, np.ndarray]:
        """Return the part of each fold's seconds that fits each leading step."""
        surface, point = self._locate(params)
        return dict(
            zip(self._leading_steps, surface.seconds(point).T[:-1], strict=True)
        )

    def regret(self, score: float) -> float:
        """Return the scaled regret of a mean score."""
        return (self.best - score) / self.scale

    def _locate(self, params: Params) -> tuple[Surface, np.ndarray]:
        names = frozenset(params)
        return self._surfaces[names], encode(self._branches[names], params)

    def _mean(self, params: Params) -> float:
        return float(self.evaluate(params)[0].mean())

    def _fit(
        self, settings: list[Params], scores: np.ndarray, seconds: np.ndarray
    ) -> None:
        self._surfaces = {}
        for names, branch in self._branches.items():
            rows = [i for i, params in enumerate(settings) if params.keys() == names]
            points = np.array([encode(branch, settings[i]) for i in rows])
            self._surfaces[names] = Surface(points, scores[rows], seconds[rows])
        self.best = self._highest_mean(settings)
        draws = ParameterSampler(self.space, N_RANDOM_DRAWS, random_state=1)
        self.scale = regret_scale(self.best, np.array([self._mean(p) for p in draws]))

    def _highest_mean(self, settings: list[Params]) -> float:
        """Climb from the recorded settings, swapping in one recorded value a step."""
        rng = np.random.default_rng(0)
        found = [(self._mean(params), params) for params in settings]
        for _ in range(N_ROUNDS):
            found = sorted(found, key=lambda pair: -pair[0])[:N_LEADERS]
            for _ in range(N_CHILDREN):
                parent = found[rng.integers(N_LEADERS)][1]
                other = settings[rng.integers(len(settings))]
                if other.keys() == parent.keys():
                    name = list(parent)[rng.integers(len(parent))]
                    child = parent | {name: other[name]}
                    found.append((self._mean(child), child))
        return max(mean for mean, _ in found)
