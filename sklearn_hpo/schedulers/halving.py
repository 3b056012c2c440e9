"""One bracket of successive halving: the best of each rung move up to the next."""

import bisect
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sklearn_hpo.schedulers.brackets import Rung
from sklearn_hpo.schedulers.heat import Heat
from sklearn_hpo.schedulers.records import FAILURES, FATAL, Fit, Outcome, Row, Status
from sklearn_hpo.schedulers.standings import HUGE, Standings
from sklearn_hpo.space.space import Candidate


def mean_score(row: Row) -> float:
    """Return the mean objective of a closed row, or NaN if it failed."""
    return float(np.clip(row.mean, -HUGE, HUGE))


def _merit(row: Row) -> tuple[bool, bool, float, int]:
    """Sort the best first, and among equals the earlier.

    Failures move up where too few have a score: a fit that fails on few rows may well
    succeed on more. A fit that hung or crashed is the last to be given more.
    """
    failed = row.status in FAILURES
    loss = math.inf if failed else -mean_score(row)
    return row.status in FATAL, failed, loss, row.index


class Halving:
    """The rows of one bracket, which start at `first_position` among all rows.

    `folds` holds those to run at each resource. Given `standings`, which all brackets
    share, the top rung is raced against them.
    """

    def __init__(
        self,
        number: int,
        first_position: int,
        rungs: list[Rung],
        folds: dict[int, list[int]],
        standings: Standings | None,
    ) -> None:
        #: The rows with no verdict yet, as an ordered set.
        self.open_rows: dict[Row, None] = {}
        self._number = number
        self._first_position = first_position
        self._rungs = rungs
        self._folds = [folds[rung.n_resources] for rung in rungs]
        self._standings = standings
        self._top = len(rungs) - 1
        self._rung = 0
        self._rows: list[Row] = []
        self._n_settled = 0
        self._n_entered = 0
        #: The closed rows of the current rung, the best first.
        self._ranking: list[tuple[tuple[bool, bool, float, int], Row]] = []
        #: The current rung's row for the winner of the rung below.
        self._favourite: Row | None = None
        #: By candidate, its one row on the top rung, whether promoted or fast-tracked.
        self.finals: dict[int, Row] = {}
        self._heats: dict[Row, Heat] = {}

    @property
    def n_vacant(self) -> int:
        """How many candidates the first rung still lacks."""
        return self._rungs[0].n_candidates - self._n_entered

    @property
    def first_resource(self) -> int:
        return self._rungs[0].n_resources

    @property
    def next_position(self) -> int:
        """The position among all rows of the next candidate to enter."""
        return self._first_position + self._n_entered

    @property
    def is_finished(self) -> bool:
        return not self.n_vacant and self._n_settled == len(self._rows)

    @property
    def holds_a_winner(self) -> bool:
        """Whether a raced row has run every fold, and only waits for earlier rows."""
        heats = (self._heats[row] for row in self.open_rows)
        return any(heat.advance() is Status.COMPLETE for heat in heats)

    def enter(self, index: int, candidate: Candidate) -> Row:
        """Put a new candidate on the first rung."""
        self._n_entered += 1
        return self._place(self._row(index, candidate, 0))

    def missing(self, row: Row) -> Iterator[Fit]:
        """Yield the fits that an open row may still need."""
        return self._heats[row].missing()

    def certain(self, row: Row) -> Iterator[Fit]:
        """Yield the fits that an open row needs, whatever their outcomes."""
        is_first = self._number == 0 and row.index == min(self.finals, default=None)
        return self._heats[row].certain(is_first)

    def likely(self) -> Iterator[Fit]:
        """Yield the other fits of the raced rows that have survived a fold."""
        for row in self.finals.values():
            heat = self._heats[row]
            if heat.is_raced and heat.advance() is None and heat.n_counted:
                yield from heat.missing()

    def record(self, fit: Fit, outcome: Outcome, model: Any) -> None:
        """Take an outcome. Close its row, and then its rung, if it was their last."""
        row, heat = fit.row, self._heats[fit.row]
        row.outcomes[fit.fold] = outcome
        row.models.pop(fit.fold, None)
        if model is not None and row.rung < self._top:
            row.models[fit.fold] = model
        if heat.advance() is None:
            return
        if row.rung == self._top:
            row.models.clear()
        if heat.is_raced:  # only a forecast, which may wait long to become the verdict
            return
        self._close(row)
        if row.rung < self._top:
            self._rank(row)

    def newly_settled(self) -> Iterator[Row]:
        """Yield, once each and in order, the rows with no open row before them.

        Raced rows get their verdicts here, so all earlier brackets must be finished.
        """
        while self._n_settled < len(self._rows):
            row = self._rows[self._n_settled]
            if self._heats[row].advance() is None:
                return
            self._close(row)
            if self._standings is not None and row.rung == self._top:
                self._standings.learn(row)
            self._n_settled += 1
            yield row

    def cut_short(self) -> list[Row]:
        """Close and return the rows that have begun, by rung and then by candidate."""
        lower = [row for row in self._rows if row.rung < self._top]
        finals = [self.finals[index] for index in sorted(self.finals)]
        rows = [row for row in lower + finals if row.outcomes]
        for row in rows:
            self._close(row)
        return rows

    def fast_track(self) -> Row | None:
        """Return an open row at the full resource: one under way, or the leader's.

        It is to give a first winner, and so is not raced. It stands outside the bracket
        unless its candidate is promoted that far, so it changes no other row.
        """
        begun = [row for row in self.finals.values() if any(self.missing(row))]
        untried = (row for row in self._rows if row.index not in self.finals)
        if begun:
            row = max(begun, key=lambda row: len(row.outcomes))
        elif leader := min(untried, key=self._promise, default=None):
            row = self._row(leader.index, leader.candidate, self._top)
        else:
            return None
        self._heats[row].stop_racing()
        return row

    def _close(self, row: Row) -> None:
        self._heats[row].close()
        self.open_rows.pop(row, None)
        if row.rung == self._top:
            row.models.clear()

    def _rank(self, row: Row) -> None:
        """Rank a closed row in its rung, and move the best up if it was the last."""
        bisect.insort(self._ranking, (_merit(row), row))
        if len(self._ranking) > self._rungs[row.rung + 1].n_candidates:
            self._ranking.pop()[1].models.clear()  # whoever is this far down stays so
        if not (self.open_rows or self.n_vacant):
            self._promote()

    def _promise(self, row: Row) -> tuple[Any, ...]:
        """Sort first the best row of the highest rung that can be gone by."""
        if row.status is not Status.SUBSAMPLED:
            return True, row.status in FATAL, row.index
        # A rung runs in the candidates' order, so its first results may all be poor.
        too_soon = self._favourite in self.open_rows and row.rung == self._rung
        return False, too_soon, -row.rung, _merit(row)

    def _promote(self) -> None:
        self._rung += 1
        ranked = [row for _, row in self._ranking]
        self._ranking.clear()
        for below in sorted(ranked, key=lambda row: row.index):
            row = self._place(self._row(below.index, below.candidate, self._rung))
            needed = below.models.keys() & {fit.fold for fit in self.missing(row)}
            row.models = {fold: below.models[fold] for fold in needed}
            below.models.clear()
            if below is ranked[0]:
                self._favourite = row

    def _row(self, index: int, candidate: Candidate, rung: int) -> Row:
        """Return a candidate's row on a rung: a new one, unless fast-tracked."""
        if rung == self._top and index in self.finals:
            return self.finals[index]
        row = Row(index, candidate, self._rungs[rung].n_resources, self._number, rung)
        if rung == self._top:
            self.finals[index] = row
            heat = Heat(row, self._folds[rung], self._standings)
        else:
            heat = Heat(row, self._folds[rung], None, Status.SUBSAMPLED)
        self._heats[row] = heat
        return row

    def _place(self, row: Row) -> Row:
        self._rows.append(row)
        if row.status is None:
            self.open_rows[row] = None
        return row
