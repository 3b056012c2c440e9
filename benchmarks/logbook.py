"""The scorer's own record of a search, so that no contender reports on itself."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer

from benchmarks.families import Params, branches
from benchmarks.tasks import Task
from sklearn_hpo import Categorical

# sklearn_hpo scores a Pipeline's last step alone, on test rows that it has cached.
UNSEEN = sentinel("UNSEEN")


@dataclass
class Candidate:
    """A setting, and what the scorer has seen of it."""

    params: Params
    n_fits: int = 0
    seconds: float = 0.0
    """When it was last scored."""
    scores: dict[int, float] = field(default_factory=dict)
    """By fold, of the fits with the full resource and a whole test fold."""


@dataclass(frozen=True)
class Call:
    """One call of the scorer."""

    params: Params
    """The model's settings: only the last step's, if that is all the scorer got."""
    fold: int | None
    """None if the test rows are not a whole fold."""
    is_full: bool
    score: float
    seconds: float


class Logbook:
    """A stopwatch that starts at once, and a scorer that logs each call.

    The scorer is scikit-learn's own object for the task's metric, so that every search
    treats it as it would treat the metric's name.
    """

    def __init__(self, task: Task):
        self.scorer = get_scorer(task.scoring)
        self.scorer._score = partial(self._log, get_scorer(task.scoring)._score)
        self._task = task
        self._calls: list[Call] = []
        self._tables: list[dict[str, Any]] = []
        self._folds = {
            task.y[test].tobytes(): i for i, (_, test) in enumerate(task.folds)
        }
        if len(self._folds) < len(task.folds):
            raise ValueError("The test folds cannot be told apart by their targets.")
        self._start = time.perf_counter()

    def __deepcopy__(self, memo: dict) -> Logbook:
        return self

    def seconds(self) -> float:
        """Return the wall time so far, less that spent on logging."""
        return time.perf_counter() - self._start

    def file(self, cv_results: dict[str, Any]) -> None:
        """Take a search's table, for the settings that the scorer never saw."""
        self._tables.append(cv_results)

    def candidates(self) -> list[Candidate]:
        """Group the calls by setting, in order of first sight."""
        candidates: list[Candidate] = []
        latest: dict[str, Candidate] = {}
        claimed: set[tuple[int, int | None]] = set()
        for call in self._calls:
            params = self._all_settings(call, claimed)
            candidate = latest.get(repr(params))
            # A peer may try a setting twice.
            if candidate is None or call.fold in candidate.scores:
                candidate = latest[repr(params)] = Candidate(params)
                candidates.append(candidate)
            candidate.n_fits += 1
            candidate.seconds = call.seconds
            if call.fold is not None and call.is_full:
                candidate.scores[call.fold] = call.score
        return candidates

    def _log(self, score: Any, caller: Any, model: Any, X: Any, y: np.ndarray) -> float:
        value = score(caller, model, X, y)
        now = self.seconds()
        fold = self._folds.get(y.tobytes())
        is_full = fold is not None and self._is_full(model, fold)
        self._calls.append(Call(self._settings(model), fold, is_full, value, now))
        self._start += self.seconds() - now
        return value

    def _is_full(self, model: Any, fold: int) -> bool:
        task = self._task
        train, _ = task.folds[fold]
        return not task.resource or task.resource.spent(model) == task.full_resource(
            train
        )

    def _settings(self, model: Any) -> Params:
        """Read the setting off the model, knowing a branch by its estimator."""
        actual = model.get_params()
        for branch in branches(self._task.space):
            estimators = {
                name: dim.choices[0]
                for name, dim in branch.items()
                if isinstance(dim, Categorical)
                and isinstance(dim.choices[0], BaseEstimator)
            }
            if all(type(actual[name]) is type(e) for name, e in estimators.items()):
                return {name: actual.get(name, UNSEEN) for name in branch} | estimators
        raise ValueError(f"{model!r} belongs to no branch of the space.")

    def _all_settings(self, call: Call, claimed: set[tuple[int, int | None]]) -> Params:
        """Fill in unseen settings from the first row that agrees with all that was."""
        seen = {name: v for name, v in call.params.items() if v is not UNSEEN}
        if len(seen) == len(call.params):
            return seen
        (table,) = self._tables
        for row in np.flatnonzero(table[f"split{call.fold}_test_score"] == call.score):
            params = table["params"][row]
            if (row, call.fold) not in claimed and seen.items() <= params.items():
                claimed.add((row, call.fold))
                return {name: params[name] for name in call.params}
        raise ValueError(f"No row of cv_results_ has the score of {call}.")
