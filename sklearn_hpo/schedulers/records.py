"""The records that pass between a scheduler, the loop and the workers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

import numpy as np

from sklearn_hpo.space.space import Candidate


class Status(StrEnum):
    """What became of a row."""

    COMPLETE = "complete"
    PRUNED = "pruned"
    SUBSAMPLED = "subsampled"
    FAILED = "failed"
    TIMEOUT = "timeout"
    CRASHED = "crashed"
    INTERRUPTED = "interrupted"


#: One such fit ends its row: the other folds would cost as much and say no more.
FATAL = (Status.TIMEOUT, Status.CRASHED)
FAILURES = (Status.FAILED, *FATAL)
SCORED = (Status.COMPLETE, Status.PRUNED, Status.SUBSAMPLED)


class StopReason(StrEnum):
    """Why a search ended."""

    N_ITER = "n_iter"
    N_CYCLES = "n_cycles"
    EXHAUSTED = "exhausted"
    PATIENCE = "patience"
    TIME_BUDGET = "time_budget"
    CALLBACK = "callback"
    INTERRUPTED = "interrupted"


#: The scorer's result: a number, or a number for each metric. None: it raised.
type Scores = float | dict[str, float | None] | None


def score_of(scores: Scores, metric: str) -> float | None:
    """Return a metric's score. A single number is that of whichever metric."""
    return scores.get(metric) if isinstance(scores, dict) else scores


@dataclass(frozen=True, slots=True)
class Outcome:
    """What one fit, on one fold, gave."""

    #: COMPLETE, or one of the FAILURES.
    status: Status
    #: The objective on the test fold; NaN unless the status is COMPLETE.
    score: float = float("nan")
    test_scores: Scores = None
    train_scores: Scores = None
    fit_time: float = 0.0
    score_time: float = 0.0
    #: What went wrong, if anything did: perhaps only in a second metric.
    error: str | None = None
    #: Seconds into the search at which the result came in.
    elapsed: float = 0.0
    #: The part of the two times that reused steps spent in an earlier fit.
    saved_time: float = 0.0
    #: An error that ends the search, if the search turns out to need this fit.
    exception: BaseException | None = None

    def has_score(self, metric: str) -> bool:
        """Tell whether a metric gave a finite number on the test fold."""
        score = score_of(self.test_scores, metric)
        return score is not None and math.isfinite(score)


@dataclass(eq=False, slots=True)
class Row:
    """One candidate at one resource: a row of `cv_results_`."""

    index: int
    candidate: Candidate
    #: How much to train on; None where the search has no resource.
    resource: int | None = None
    bracket: int = 0
    rung: int = 0
    #: By fold. Once the row has a status, only those that the verdict rests on.
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    status: Status | None = None
    #: By fold, models whose training the candidate's next rung may continue.
    models: dict[int, Any] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        """The objective over the folds that were run, or NaN if one failed."""
        return float(np.mean([outcome.score for outcome in self.outcomes.values()]))

    def has_score(self, metric: str) -> bool:
        """Tell whether a metric gave a finite number on every fold that was run."""
        return all(outcome.has_score(metric) for outcome in self.outcomes.values())

    def close(self, status: Status, folds: list[int]) -> None:
        """Give the verdict, and discard the folds that were run ahead of it."""
        self.outcomes = {fold: self.outcomes[fold] for fold in sorted(folds)}
        self.status = status


@dataclass(frozen=True, slots=True)
class Fit:
    """One fold of one row."""

    row: Row
    fold: int


class Scheduler(Protocol):
    """Decide what to run from the outcomes alone, whatever order they come in."""

    #: The rows that have their verdict, in their final order. It only grows.
    settled: list[Row]
    #: Set once the scheduler wants nothing more.
    stop_reason: StopReason | None

    def wanted(self) -> Iterator[Fit]:
        """Yield fits that have no outcome yet, the most urgent first.

        The iterator is lazy, and is not to be used after the next `record`.
        """

    def wanted_for_a_winner(self) -> Iterator[Fit]:
        """Yield the fits on the shortest way to a first complete row, if any."""

    def record(self, fit: Fit, outcome: Outcome, model: Any = None) -> None:
        """Take a fit's outcome, and its model if that can be trained further."""

    def cut_short(self) -> list[Row]:
        """Return the rows of a search that ends now, those under way included."""
