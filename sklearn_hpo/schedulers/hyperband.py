"""Run Hyperband's brackets, overlapping, with results that ignore the overlap.

Rows have a fixed order: by bracket, rung and candidate. A proposal for the row at
position p sees the rows up to p - n_points, however many more have finished. Racing's
verdicts on the top rung fall in that order too, each against all earlier rows.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from sklearn_hpo.samplers.base import Evidence
from sklearn_hpo.samplers.proposer import Proposer
from sklearn_hpo.schedulers.brackets import Rung, shrink
from sklearn_hpo.schedulers.halving import Halving, mean_score
from sklearn_hpo.schedulers.plateau import lowered, rung_plateaus
from sklearn_hpo.schedulers.records import FATAL, Fit, Outcome, Row, Status, StopReason
from sklearn_hpo.schedulers.rung_folds import rung_folds
from sklearn_hpo.schedulers.standings import Standings

# The ratio of resources that makes a shortfall of 1, as wide as a parameter's range.
# Lower has the model start out with less trust in small resources.
SHORTFALL_RATIO = 27


class Hyperband:
    """The scheduler of `HyperbandSearchCV` and `BOHBSearchCV`.

    It stops looking for a first winner once `max_failures` rows have failed on the
    full resource.
    """

    def __init__(
        self,
        proposer: Proposer,
        test_sizes: list[int],
        table: list[list[Rung]],
        *,
        factor: int,
        n_cycles: int | None,
        n_points: int,
        racing: bool,
        max_failures: int,
    ) -> None:
        self.settled: list[Row] = []
        self.stop_reason: StopReason | None = None
        self._proposer = proposer
        self._full = table[0][-1].n_resources
        self._standings = Standings(test_sizes) if racing else None
        self._folds = {
            rung.n_resources: rung_folds(rung.n_resources, self._full, test_sizes)
            if racing
            else list(range(len(test_sizes)))
            for rung in table[0]
        }
        self._table = table
        self._factor = factor
        self._n_brackets = math.inf if n_cycles is None else n_cycles * len(table)
        self._n_points = n_points
        self._brackets: list[Halving] = []
        self._unsettled: deque[Halving] = deque()
        self._n_rows = 0  # made or planned, in all brackets so far
        #: Of each settled row: its candidate, resource and score, and if it was fatal.
        self._results: list[tuple[int, int, float, bool]] = []
        self._n_settings = 0  # in the space, as far as they have been counted
        self._exhausted = False
        self._max_failures = max_failures
        #: A dropped candidate's full row, run since all that moved up have failed.
        self._stand_in: Row | None = None
        self._open_bracket()

    def wanted(self) -> Iterator[Fit]:
        if self._n_brackets == math.inf:
            # Or new brackets take every further worker. Finalists then run their folds
            # one by one, and the best are cut short when the time is up.
            for bracket in self._unsettled:
                yield from bracket.likely()
        yield from self._certain()
        if self._standings is not None:
            # Otherwise idle workers run ahead of the verdicts.
            for bracket in self._unsettled:
                for row in bracket.open_rows:
                    if row.resource == self._full:
                        yield from bracket.missing(row)

    def _certain(self) -> Iterator[Fit]:
        if (row := self._stand_in) is not None:
            yield from self._brackets[row.bracket].missing(row)
        for position in count():
            if position == len(self._unsettled) and not self._open_bracket():
                return
            bracket = self._unsettled[position]
            for row in list(bracket.open_rows):
                yield from bracket.certain(row)
            while bracket.n_vacant:
                if (drawn := self._draw(bracket)) is None:
                    return  # candidates are drawn in order, so later brackets wait too
                yield from bracket.certain(drawn)

    def wanted_for_a_winner(self) -> Iterator[Fit]:
        if not self._seeks_a_winner() or any(b.holds_a_winner for b in self._unsettled):
            return
        for bracket in self._unsettled:
            row = bracket.fast_track()
            if row is None and bracket.n_vacant and self._draw(bracket):
                row = bracket.fast_track()
            if row is not None:
                yield from bracket.missing(row)
                return
        # Every candidate has failed, and a new one has to wait for the lower rungs.
        yield from self.wanted()

    def record(self, fit: Fit, outcome: Outcome, model: Any = None) -> None:
        if fit.row.status is not None:
            return
        self._brackets[fit.row.bracket].record(fit, outcome, model)
        while self._unsettled:
            for row in self._unsettled[0].newly_settled():
                self.settled.append(row)
                assert row.resource is not None
                score, is_fatal = self._score(row), row.status in FATAL
                self._results.append((row.index, row.resource, score, is_fatal))
            if not self._unsettled[0].is_finished:
                return
            self._unsettled.popleft()
        if not self._open_bracket():
            self._end_or_try_stand_in()

    def cut_short(self) -> list[Row]:
        return [row for bracket in self._brackets for row in bracket.cut_short()]

    def _score(self, row: Row) -> float:
        """Return a settled row's mean, allowing for easy folds if it was pruned."""
        if self._standings is None or row.status is not Status.PRUNED:
            return mean_score(row)
        return mean_score(row) - self._standings.profile[list(row.outcomes)].mean()

    def _end_or_try_stand_in(self) -> None:
        """End the search, unless it has no winner and some candidate may yet be one."""
        if self._stand_in is not None:
            if self._stand_in.status is None:
                return
            self.settled.append(self._stand_in)
        brackets = self._brackets if self._seeks_a_winner() else []
        self._stand_in = next(filter(None, map(Halving.fast_track, brackets)), None)
        if self._stand_in is None:
            reason = StopReason.EXHAUSTED if self._exhausted else StopReason.N_CYCLES
            self.stop_reason = reason

    def _seeks_a_winner(self) -> bool:
        """Tell whether one more full row may be spent on getting a complete one."""
        finals = (row for bracket in self._brackets for row in bracket.finals.values())
        tried = list(islice((row for row in finals if row.status), self._max_failures))
        return len(tried) < self._max_failures and not any(
            row.status is Status.COMPLETE
            or any(outcome.exception for outcome in row.outcomes.values())
            for row in tried
        )

    def _open_bracket(self) -> bool:
        number = len(self._brackets)
        if number == self._n_brackets or self._exhausted:
            return False
        rungs = self._fitted_to_space(self._table[number % len(self._table)])
        bracket = Halving(number, self._n_rows, rungs, self._folds, self._standings)
        self._n_rows += sum(rung.n_candidates for rung in rungs)
        self._brackets.append(bracket)
        self._unsettled.append(bracket)
        return True

    def _fitted_to_space(self, rungs: list[Rung]) -> list[Rung]:
        """Shrink a bracket to the settings that are left, and note if it takes all."""
        n_drawn, n_wanted = len(self._proposer.candidates), rungs[0].n_candidates
        if self._n_settings <= n_drawn + n_wanted:
            # Counting walks the space from its start, so count well ahead.
            self._n_settings = self._proposer.space.count(2 * (n_drawn + n_wanted))
        n_left = self._n_settings - n_drawn
        self._exhausted = n_left <= n_wanted
        return shrink(rungs, n_left, self._factor) if n_left < n_wanted else rungs

    def _draw(self, bracket: Halving) -> Row | None:
        """Fill the next place of a bracket's first rung, unless that has to wait."""
        evidence = None
        if self._proposer.needs_evidence:
            n_visible = bracket.next_position - self._n_points + 1
            if n_visible > len(self.settled):
                return None
            evidence = self._evidence(n_visible, bracket.first_resource)
        index = len(self._proposer.candidates)
        candidate = self._proposer.propose(evidence)
        if candidate is None:
            raise ValueError(
                "A range of floats is too narrow to hold the candidates of a bracket. "
                "Widen it, or write a constant."
            )
        return bracket.enter(index, candidate)

    def _evidence(self, n_visible: int, resource: int) -> Evidence | None:
        """Return the first rows' results, for a candidate that starts on `resource`.

        A fit may fail for lack of rows alone. So a failure is left out if it had less
        than the candidate will get, or than any success has had. A fit that hung or
        crashed would do no better with more.
        """
        if n_visible <= 0:
            return None
        indices, resources, scores, fatal = np.array(self._results[:n_visible]).T
        candidates, scored = indices.astype(np.intp), ~np.isnan(scores)
        pending = np.arange(candidates.max() + 1, len(self._proposer.candidates))
        enough = max(resource, resources[scored].min(initial=self._full))
        kept = scored | (fatal > 0) | (resources >= enough)
        scores, resources = scores[kept], resources[kept]
        ratios = self._full / np.append(resources, resource)
        shortfalls = np.log(ratios) / np.log(SHORTFALL_RATIO)
        return Evidence(
            candidates[kept],
            lowered(scores, rung_plateaus(scores, resources)),
            errors=np.zeros(len(scores)),
            pending=pending,
            shortfalls=shortfalls[:-1],
            next_shortfall=shortfalls[-1],
        )
