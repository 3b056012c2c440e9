"""One row's way through its folds, to a verdict."""

from collections.abc import Iterator
from itertools import islice

from sklearn_hpo.schedulers.records import FATAL, Fit, Outcome, Row, Status
from sklearn_hpo.schedulers.standings import Standings, Tally


class Heat:
    """Count a row's outcomes in a fixed order, whichever order they come in.

    Given `standings`, the row is raced against them as they are now. For the oldest
    open row that is the verdict, and for later ones a forecast. Without them it runs
    all its `folds`, and gets the status `success` if none fails.
    """

    def __init__(
        self,
        row: Row,
        folds: list[int],
        standings: Standings | None,
        success: Status = Status.COMPLETE,
    ) -> None:
        self.row = row
        # Each raced candidate starts on another fold, so that the search overfits none.
        first = 0 if standings is None else row.index % len(folds)
        self._order = folds[first:] + folds[:first]
        self._standings = standings
        self._success = success
        self._start_over()

    def _start_over(self) -> None:
        self.n_counted = 0
        self._verdict: Status | None = None
        self._failed = False
        self._tally = Tally()
        self._as_of = 0 if self._standings is None else self._standings.n_changes

    @property
    def is_raced(self) -> bool:
        return self._standings is not None

    def stop_racing(self) -> None:
        """Let a row that has no verdict, not even as a forecast, run all its folds."""
        self._standings = None

    def advance(self) -> Status | None:
        """Count the outcomes that have come in, in order, as far as a verdict."""
        if self.row.status is not None:
            return self.row.status
        if self._standings is not None and self._as_of != self._standings.n_changes:
            self._start_over()
        outcomes = self.row.outcomes
        while self._verdict is None and self._order[self.n_counted] in outcomes:
            fold = self._order[self.n_counted]
            self.n_counted += 1
            self._verdict = self._judge(fold, outcomes[fold])
        return self._verdict

    def close(self) -> None:
        """Give an open row its verdict, or call it interrupted if it has none yet."""
        if (verdict := self.advance()) is None:
            self.row.close(Status.INTERRUPTED, list(self.row.outcomes))
        elif self.row.status is None:
            self.row.close(verdict, self._order[: self.n_counted])

    def missing(self) -> Iterator[Fit]:
        """Yield the fits that the verdict may still need, in order."""
        if self.advance() is not None:
            return
        for position in range(self.n_counted, len(self._order)):
            fold = self._order[position]
            if fold not in self.row.outcomes:
                yield Fit(self.row, fold)
            elif self._ends_row(self.row.outcomes[fold]):
                return

    def certain(self, is_first: bool) -> Iterator[Fit]:
        """Yield the fits that the verdict needs, whatever their outcomes.

        The first row to be raced has nothing to trail, and needs them all.
        """
        return islice(self.missing(), 1 if self.is_raced and not is_first else None)

    def _ends_row(self, outcome: Outcome) -> bool:
        """Unraced, a row runs on after a plain failure, as in `GridSearchCV`."""
        if self.is_raced:
            return outcome.status is not Status.COMPLETE
        return outcome.status in FATAL or outcome.exception is not None

    def _judge(self, fold: int, outcome: Outcome) -> Status | None:
        if self._ends_row(outcome):
            return outcome.status
        self._failed |= outcome.status is not Status.COMPLETE
        if self.n_counted == len(self._order):
            return Status.FAILED if self._failed else self._success
        if self._standings is None:
            return None
        self._standings.count(self._tally, fold, outcome.score)
        return Status.PRUNED if self._standings.prunes(self._tally) else None
