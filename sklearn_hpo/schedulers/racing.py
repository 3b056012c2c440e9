"""Run candidates one fold at a time, and stop those that are clearly behind.

Verdicts fall in candidate order, each against all earlier candidates, and proposal i
sees the verdicts up to i - n_points. So the order in which outcomes arrive changes
nothing but how many fits were run ahead in vain.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from sklearn_hpo.samplers.base import Evidence
from sklearn_hpo.samplers.proposer import Proposer
from sklearn_hpo.schedulers.heat import Heat
from sklearn_hpo.schedulers.plateau import fold_ties, is_plateau, lowered
from sklearn_hpo.schedulers.records import Fit, Outcome, Row, Status, StopReason
from sklearn_hpo.schedulers.standings import Standings


class Racing:
    """The scheduler of `BayesSearchCV` and `TPESearchCV`."""

    def __init__(
        self,
        proposer: Proposer,
        test_sizes: list[int],
        *,
        n_iter: int | None,
        n_points: int,
        racing: bool,
        patience: int | None,
    ) -> None:
        self.settled: list[Row] = []
        self.stop_reason: StopReason | None = None
        self._proposer = proposer
        self._standings = Standings(test_sizes)
        self._folds = list(range(len(test_sizes)))
        self._n_iter = n_iter
        self._n_points = n_points
        self._racing = racing
        self._patience = patience
        self._heats: deque[Heat] = deque()
        self._exhausted = False
        self._best_index = -1
        self._best_mean = -math.inf
        # A line for each settled row, as `Standings.spread` gives it.
        self._scores = np.zeros((64, len(test_sizes)))
        self._ran = np.zeros_like(self._scores)
        self._open_next()

    def wanted(self) -> Iterator[Fit]:
        for position in count():
            if position == len(self._heats) and not self._open_next():
                break
            heat = self._heats[position]
            yield from heat.certain(is_first=heat.row.index == 0)
        # Otherwise idle workers run ahead of the verdicts: first for the rows that have
        # survived the most folds, which are the likeliest to need the rest.
        for heat in sorted(self._heats, key=lambda heat: -heat.n_counted):
            yield from heat.missing()

    def wanted_for_a_winner(self) -> Iterator[Fit]:
        if self._best_index < 0 and self._heats:
            yield from self._heats[0].missing()

    def record(self, fit: Fit, outcome: Outcome, model: Any = None) -> None:
        if fit.row.status is not None:
            return
        fit.row.outcomes[fit.fold] = outcome
        while self._heats and self._heats[0].advance() is not None:
            self._settle(self._heats.popleft())
            if self._out_of_patience():
                self._heats.clear()
                self.stop_reason = StopReason.PATIENCE
                return
            # Propose now, while the evidence is exactly what the proposal may see.
            while len(self._heats) < self._n_points and self._open_next():
                pass
            if not self._heats:
                reached = len(self.settled) == self._n_iter
                self.stop_reason = (
                    StopReason.N_ITER if reached else StopReason.EXHAUSTED
                )

    def cut_short(self) -> list[Row]:
        rows = list(self.settled)
        for heat in self._heats:
            if heat.row.outcomes:
                heat.close()
                rows.append(heat.row)
        return rows

    def _open_next(self) -> bool:
        """Propose one more candidate, if there is one and it need not wait."""
        index = len(self._proposer.candidates)
        if self._exhausted or index == self._n_iter:
            return False
        evidence = None
        if self._proposer.needs_evidence and index >= self._n_points:
            if index >= len(self.settled) + self._n_points:
                return False
            evidence = self._evidence()
        candidate = self._proposer.propose(evidence)
        if candidate is None:
            self._exhausted = True
            return False
        standings = self._standings if self._racing else None
        self._heats.append(Heat(Row(index, candidate), self._folds, standings))
        return True

    def _settle(self, heat: Heat) -> None:
        row, standings = heat.row, self._standings
        heat.close()
        self.settled.append(row)
        if row.index == len(self._scores):
            self._scores = np.pad(self._scores, ((0, row.index), (0, 0)))
            self._ran = np.pad(self._ran, ((0, row.index), (0, 0)))
        self._scores[row.index], self._ran[row.index] = standings.spread(row)
        if row.status is Status.COMPLETE and row.mean > self._best_mean:
            self._best_index, self._best_mean = row.index, row.mean
        if self._racing:
            standings.learn(row)

    def _out_of_patience(self) -> bool:
        if self._patience is None or self._best_index < 0:
            return False
        return len(self.settled) - 1 - self._best_index >= self._patience

    def _evidence(self) -> Evidence:
        n, best = len(self.settled), self._best_index
        scores, ran = self._scores[:n], self._ran[:n]
        means, errors = self._standings.estimate(scores, ran)
        if best >= 0 and is_plateau(tied := fold_ties(scores, ran, best)):
            means = lowered(np.where(tied, means[best], means), tied)
        pending = np.arange(n, len(self._proposer.candidates))
        return Evidence(np.arange(n), means, errors, pending)
