"""One row's race through its folds."""

from collections.abc import Iterator

from sklearn_hpo.schedulers.records import FATAL, Fit, Outcome, Row, Status
from sklearn_hpo.schedulers.standings import Standings, Tally


class Heat:
    """A row's way through its folds, judged by the standings as they are now.

    For the oldest open row that is the verdict. For later ones it is a forecast.
    """

    def __init__(self, row: Row, standings: Standings, racing: bool) -> None:
        self.row = row
        # Each candidate starts on another fold, so that the search overfits none.
        first = row.index % standings.n_folds if racing else 0
        self.order = [*range(first, standings.n_folds), *range(first)]
        self.n_counted = 0
        self.verdict: Status | None = None
        #: The standings' number of rows. Once that has grown, the heat is out of date.
        self.as_of = standings.n_rows
        self._standings = standings
        self._racing = racing
        self._failed = False
        self._tally = Tally()

    def advance(self) -> Status | None:
        """Count the outcomes that have come in, in order, as far as a verdict."""
        outcomes = self.row.outcomes
        while self.verdict is None and self.order[self.n_counted] in outcomes:
            fold = self.order[self.n_counted]
            self.n_counted += 1
            self.verdict = self._judge(fold, outcomes[fold])
        return self.verdict

    def _judge(self, fold: int, outcome: Outcome) -> Status | None:
        if outcome.status is not Status.COMPLETE:
            if self._racing or outcome.status in FATAL or outcome.exception:
                return outcome.status
            self._failed = True  # and yet run every fold, as GridSearchCV does
        if self.n_counted == len(self.order):
            return Status.FAILED if self._failed else Status.COMPLETE
        if not self._racing:
            return None
        self._standings.count(self._tally, fold, outcome.score)
        return Status.PRUNED if self._standings.prunes(self._tally) else None

    def close(self) -> None:
        """Give the row its verdict, or call it interrupted if it has none yet."""
        if (verdict := self.advance()) is None:
            self.row.close(Status.INTERRUPTED, list(self.row.outcomes))
        else:
            self.row.close(verdict, self.order[: self.n_counted])

    def missing(self) -> Iterator[Fit]:
        """Yield the fits that the verdict may still need, in order."""
        if self.advance() is None:
            for position in range(self.n_counted, len(self.order)):
                if self.order[position] not in self.row.outcomes:
                    yield Fit(self.row, self.order[position])

    def certain(self, is_first: bool) -> Iterator[Fit]:
        """Yield the fits that the verdict needs, whatever their outcomes.

        The first row to be raced has nothing to trail, and needs them all.
        """
        if self._racing and not is_first:
            if self.advance() is None:
                yield Fit(self.row, self.order[self.n_counted])
        else:
            yield from self.missing()
