"""Try values of the searches' constants on the replay of the tuning tasks.

    python -m benchmarks.tune bayes schedulers.standings.MARGIN=0.5,1,2 --seeds 100
    python -m benchmarks.tune bohb racing=True,False

Each run draws one value for every constant or parameter that is named, so one batch of
runs shows the effect of each. Time is that of the fits, over 50 random candidates'.
"""

import argparse
import ast
import importlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from sklearn.model_selection import ParameterSampler

from benchmarks.families import Params
from benchmarks.replay import Replay, plan_of, play
from benchmarks.rung_replay import RUNG_TASKS, RungStage
from benchmarks.tasks import TUNING
from sklearn_hpo import BayesSearchCV, BOHBSearchCV, HyperbandSearchCV, TPESearchCV
from sklearn_hpo.schedulers.records import Fit, Row, Status

RACING = {"bayes": BayesSearchCV, "tpe": TPESearchCV}
BRACKETS = {"hyperband": HyperbandSearchCV, "bohb": BOHBSearchCV}
SEARCHES = RACING | BRACKETS
N_CANDIDATES = 50
TIMES = (0.1, 0.15, 0.2, 0.3)


class Stage:
    """A task's replay, with what a search needs to run on it."""

    def __init__(self, name: str):
        self.task, self.replay = TUNING[name](), Replay(name)
        draws = ParameterSampler(self.task.space, 300, random_state=0)
        seconds = [self.replay.evaluate(params)[1].sum() for params in draws]
        self.candidate_seconds, self.regret = np.mean(seconds), self.replay.regret

    def rows(self, kind: type, seed: int, **options) -> Iterator[tuple[Row, float]]:
        """Yield each settled row of an endless search, and the seconds spent so far."""
        task = self.task
        search = kind(task.estimator, task.space, n_iter=10**6, **options)
        fitted = set()

        @lru_cache(maxsize=1)
        def look_up(row: Row):
            params = row.candidate.params
            return *self.replay.evaluate(params), self._prefixes(params)

        def answer(fit: Fit) -> tuple[float, float, None]:
            (scores, seconds, prefixes), fold = look_up(fit.row), fit.fold
            reused = sum(s[fold] for key, s in prefixes if (key, fold) in fitted)
            fitted.update((key, fold) for key, _ in prefixes)
            return scores[fold], seconds[fold] - reused, None

        return play(plan_of(search, task, seed), answer)

    def _prefixes(self, params: Params) -> list[tuple[str, np.ndarray]]:
        """Return each leading step's seconds, under a key of all that it depends on."""
        key, prefixes = "", []
        for step, seconds in self.replay.prefix_seconds(params).items():
            key += repr((step, [v for n, v in params.items() if n.startswith(step)]))
            prefixes.append((key, seconds))
        return prefixes


@dataclass(frozen=True)
class Run:
    values: dict[str, str]
    figures: list[float]


def measure(stage: Stage | RungStage, kind: type, seed: int, **options) -> list[float]:
    """Return the figures of one search, in the order of `HEADINGS`."""
    clocks, regrets, n_fits, n_candidates, best = [], [], 0, 0, -np.inf
    start = time.process_time()
    for row, seconds in stage.rows(kind, seed, **options):
        clock = seconds / (N_CANDIDATES * stage.candidate_seconds)
        if row.status is Status.COMPLETE:
            best = max(best, np.mean([o.score for o in row.outcomes.values()]))
        clocks.append(clock)
        regrets.append(stage.regret(best))
        n_candidates = max(n_candidates, row.index + 1)
        if n_candidates <= N_CANDIDATES:
            n_fits += len(row.outcomes)
            at_end = [regrets[-1], clock, n_fits, time.process_time() - start]
        if n_candidates > N_CANDIDATES and clock > TIMES[-1]:
            break
    at_times = np.take(regrets, np.maximum(np.searchsorted(clocks, TIMES) - 1, 0))
    return [*at_times, *at_end]


HEADINGS = [*(f"regret@{t}" for t in TIMES), "regret@50", "time@50", "fits", "own s"]


@np.errstate(invalid="ignore")
def report(runs: list[Run], tasks: list[str], constants: dict[str, list[str]]) -> None:
    """Print the mean figures, and those of each value, with their standard errors.

    Runs come task by task within each seed. The tasks' own levels are taken off first.
    A regret is NaN at a time when some run had no complete row yet.
    """
    figures = np.array([run.figures for run in runs])
    by_task = figures.reshape(-1, len(tasks), len(HEADINGS))
    for name, means in zip(tasks, by_task.mean(axis=0), strict=True):
        print(f"{name:<28}" + "".join(f"{mean:>13.3f}" for mean in means))
    figures = (by_task - by_task.mean(axis=0)).reshape(figures.shape) + figures.mean(0)
    print(" " * 28 + "".join(f"{heading:>13}" for heading in HEADINGS))
    groups = {"all": np.ones(len(runs), dtype=bool)}
    for name, values in constants.items():
        for value in values if len(values) > 1 else ():
            chosen = np.array([run.values[name] == value for run in runs])
            groups[f"{name.rpartition('.')[2]}={value}"] = chosen
    for label, chosen in groups.items():
        errors = figures[chosen].std(axis=0) / np.sqrt(chosen.sum())
        cells = zip(figures[chosen].mean(axis=0), errors, strict=True)
        print(f"{label:<28}" + "".join(f"{f'{m:.3f}±{e:.3f}':>13}" for m, e in cells))


def apply(values: dict[str, str]) -> dict[str, object]:
    """Set the constants among `values`, and return the search's parameters."""
    options = {}
    for name, value in values.items():
        path, _, constant = name.rpartition(".")
        if path:
            module = importlib.import_module(f"sklearn_hpo.{path}")
            getattr(module, constant)  # a misspelt name must not pass
            setattr(module, constant, ast.literal_eval(value))
        else:
            options[name] = ast.literal_eval(value)
    return options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("search", choices=SEARCHES)
    parser.add_argument("constants", nargs="*", help="module.NAME=value,value")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_intermixed_args()
    constants = {}
    for text in arguments.constants:
        name, _, values = text.partition("=")
        constants[name] = [repr(value) for value in ast.literal_eval(f"[{values}]")]
    make, tasks = (
        (Stage, TUNING) if arguments.search in RACING else (RungStage, RUNG_TASKS)
    )
    stages = [make(name) for name in tasks]
    rng, runs = np.random.default_rng(), []
    for _ in range(arguments.seeds):
        for stage in stages:
            values = {name: rng.choice(options) for name, options in constants.items()}
            kind, seed = SEARCHES[arguments.search], int(rng.integers(2**31))
            runs.append(Run(values, measure(stage, kind, seed, **apply(values))))
    report(runs, list(tasks), constants)


if __name__ == "__main__":
    main()
