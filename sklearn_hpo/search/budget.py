"""Whether there is time for one more fit."""

import math
import statistics
import time
from collections import defaultdict, deque

from sklearn_hpo.schedulers.records import Fit, Outcome, Row, Status

# How many of the latest fits at a resource a new candidate is expected to resemble.
N_RECENT = 25
# Time kept for a first complete candidate, as a multiple of what it is expected to
# take. More overruns less often, and picks that candidate on less evidence.
RESERVE = 1.5
# The steepest growth of a fit's time with its resource that is believed: a kernel's.
MAX_EXPONENT = 2.0


class TimeBudget:
    """A deadline, and a guess from earlier fits at how long the next will take."""

    def __init__(
        self,
        start: float,
        seconds: float | None,
        n_folds: int,
        max_resources: int | None,
    ) -> None:
        self._deadline = math.inf if seconds is None else start + seconds
        self._n_folds = n_folds
        self._max_resources = max_resources or 1
        #: By candidate and resource, the duration of the latest fit.
        self._latest: dict[int, dict[int, float]] = defaultdict(dict)
        self._recent: dict[int, deque[float]] = defaultdict(
            lambda: deque(maxlen=N_RECENT)
        )
        #: The best row at the largest resource so far.
        self._leader: Row | None = None

    def note(self, fit: Fit, outcome: Outcome) -> None:
        """Learn from a fit that the scheduler has recorded."""
        if self._deadline == math.inf:
            return
        row = fit.row
        seconds = outcome.fit_time + outcome.score_time - outcome.saved_time
        self._latest[row.index][row.resource or 1] = seconds
        self._recent[row.resource or 1].append(seconds)
        if row.status in (Status.SUBSAMPLED, Status.COMPLETE):
            self._leader = max(self._leader or row, row, key=_standing)

    def extend(self, seconds: float) -> None:
        """Give back time that was not the budget's to pay."""
        self._deadline += seconds

    def allows(self, fit: Fit) -> bool:
        """Tell whether `fit`, started now, is expected to end by the deadline."""
        return self._expected(fit.row.index, fit.row.resource or 1) < self.left()

    def endangers_winner(self, fit: Fit | None, n_workers: int) -> bool:
        """Tell whether a first complete row might be late, begun after `fit` or now."""
        leader = self._leader
        if leader is None or leader.status is Status.COMPLETE:
            return False
        n_rounds = math.ceil(self._n_folds / n_workers)
        needed = n_rounds * self._expected(leader.index, self._max_resources)
        first = self._expected(fit.row.index, fit.row.resource or 1) if fit else 0
        return first + RESERVE * needed >= self.left()

    def left(self) -> float:
        """Return the seconds until the deadline."""
        return self._deadline - time.monotonic()

    def _expected(self, candidate: int, resource: int) -> float:
        own = self._latest.get(candidate, {})
        if resource in own:
            return own[resource]
        if resource in self._recent:
            return statistics.median(self._recent[resource])
        medians = {n: statistics.median(times) for n, times in self._recent.items()}
        return _extrapolate(own or medians, resource)


def _standing(row: Row) -> tuple[int, float]:
    return row.resource or 1, row.mean


def _extrapolate(seconds: dict[int, float], resource: int) -> float:
    """Follow the two largest resources' times by a power law, linear at the least."""
    points = sorted((n, spent) for n, spent in seconds.items() if spent > 0)
    if not points:
        return 0.0
    n, spent = points[-1]
    exponent = 1.0
    if len(points) > 1:
        n_before, spent_before = points[-2]
        slope = math.log(spent / spent_before) / math.log(n / n_before)
        exponent = min(max(slope, 1.0), MAX_EXPONENT)
    return spent * (resource / n) ** exponent
