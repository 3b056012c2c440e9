"""The racing rule: what the complete rows say about a candidate's first few folds.

Glossary
--------
K : the number of folds. j : how many of them a candidate has run.
leaders : the best complete rows so far.
profile : (K,) by how much each fold is easier than the average one, for the leaders.
variances : (K,) how a leader's score varies on each fold, once the profile and the
    leader's own mean are taken off.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_hpo.schedulers.records import Row, Status
from sklearn_hpo.space.dimensions import Array

# More leaders describe the folds more steadily, but are less like the best.
N_LEADERS = 6
# Standard errors by which a candidate must trail: more loses fewer winners, and is
# slower.
MARGIN = 0.5
# The noise that is assumed before any is seen, as a share of the spread between folds,
# and the weight of that guess in rows. More of either prunes less at the start.
PRIOR_NOISE = 0.5
PRIOR_ROWS = 0.5
# The weight, in rows, of the folds' common variance in each fold's own. Less adapts
# sooner to uneven folds, and is noisier.
POOLING = 4.0
# No verdict falls before this share of the folds has run. It matters where they are
# many and tiny, as with LeaveOneOut.
MIN_SHARE = 0.2
# Scores are cut to this size for the statistics, so that their squares stay finite.
HUGE = 1e100
# Relative differences below this may be rounding.
ROUNDING = 1e-12


@dataclass
class Tally:
    """Sums over the folds that a candidate has run."""

    j: int = 0
    plain: float = 0.0
    #: Of the scores less the profile.
    adjusted: float = 0.0
    #: Of the scores less the best row's.
    lead: float = 0.0
    variance: float = 0.0
    #: The least of the adjusted scores.
    worst: float = math.inf
    #: What one row of the smallest fold weighs, against one of an average fold.
    row_weight: float = 0.0


class Standings:
    """The best complete rows so far, and the verdicts that follow from them."""

    def __init__(self, test_sizes: list[int]) -> None:
        self.n_folds = len(test_sizes)
        self.best = -math.inf
        self.profile = np.zeros(self.n_folds)
        self.variances = np.zeros(self.n_folds)
        #: The least step that the metric is seen to take, on a fold of average size.
        self.resolution = math.inf
        #: How often they have changed, and so may have overturned a forecast.
        self.n_changes = 0
        self._leaders: list[Array] = []
        #: Whether several rows are complete, and yet show no noise to go by.
        self._is_blind = False
        # A mean over fewer rows is noisier, and moves in larger steps.
        inverse_sizes = 1 / np.maximum(test_sizes, 1)
        self._row_weights = inverse_sizes / inverse_sizes.mean()

    def learn(self, row: Row) -> None:
        """Take a row that has its verdict."""
        for fold, outcome in row.outcomes.items():
            self._note_step(fold, outcome.score)
        if row.status is Status.COMPLETE:
            self._add(np.array([outcome.score for outcome in row.outcomes.values()]))

    def _add(self, scores: Array) -> None:
        """Take the fold scores of a complete row."""
        self.n_changes += 1
        is_first = not self._leaders
        self.best = max(self.best, float(scores.mean()))
        scores = np.clip(scores, -HUGE, HUGE)
        # Rows that tie on every fold count once: they are no sign of low noise.
        if not any(np.array_equal(scores, leader) for leader in self._leaders):
            self._leaders.append(scores)
            self._leaders.sort(key=lambda leader: -leader.mean())
            del self._leaders[N_LEADERS:]
        table = np.array(self._leaders)
        centred = table - table.mean(axis=1, keepdims=True)
        self.profile = centred.mean(axis=0)
        residuals = centred - self.profile
        is_noiseless = np.abs(residuals).max() <= ROUNDING * np.abs(table).max()
        self._is_blind = bool(is_noiseless) and not is_first
        unbias = self.n_folds / max(self.n_folds - 1, 1)
        squares = unbias * (residuals**2).sum(axis=0)
        guess = PRIOR_NOISE**2 * unbias * centred[0].var()
        n_rows = len(table) - 1
        common = (squares.mean() + PRIOR_ROWS * guess) / (n_rows + PRIOR_ROWS)
        pooled = POOLING * common * self._row_weights
        self.variances = (squares + pooled) / (n_rows + POOLING)

    def _note_step(self, fold: int, score: float) -> None:
        """Learn how coarse the metric is from a settled row's score on a fold."""
        for leader in self._leaders:
            step = abs(score - leader[fold]) / self._row_weights[fold]
            if ROUNDING * abs(score) < step < self.resolution:
                self.resolution = step
                self.n_changes += 1

    def count(self, tally: Tally, fold: int, score: float) -> None:
        """Add a fold's score to a candidate's tally."""
        adjusted = score - float(self.profile[fold])
        tally.j += 1
        tally.plain += score
        tally.adjusted += adjusted
        if self._leaders:
            tally.lead += score - float(self._leaders[0][fold])
        tally.variance += self.variances[fold]
        tally.worst = min(tally.worst, adjusted)
        tally.row_weight = max(tally.row_weight, self._row_weights[fold])

    def spread(self, row: Row) -> tuple[Array, Array]:
        """Return a row's score on each fold, and 1 if it ran that fold. Else both 0."""
        scores, ran = np.zeros((2, self.n_folds))
        for fold, outcome in row.outcomes.items():
            scores[fold], ran[fold] = outcome.score, 1
        return np.clip(scores, -HUGE, HUGE), ran

    def estimate(self, scores: Array, ran: Array) -> tuple[Array, Array]:
        """Guess the mean over all folds, and its error, for each line from `spread`."""
        j = ran.sum(axis=1)
        partial = j < self.n_folds
        totals = scores.sum(axis=1) - partial * (ran * self.profile).sum(axis=1)
        squared = self._squared_error(j, (ran * self.variances).sum(axis=1))
        return totals / j, partial * np.sqrt(squared)

    def _squared_error(self, j: Any, variance: Any) -> Any:
        """Return the squared error of a mean of j folds as a guess at that of all K.

        `variance` is the sum of `variances` over those folds. With equal variances
        s^2, the result is s^2 (1/j - 1/K).
        """
        unseen = np.maximum(self.variances.sum() - variance, 0)
        return variance * (1 / j - 1 / self.n_folds) ** 2 + unseen / self.n_folds**2

    def prunes(self, tally: Tally) -> bool:
        """Tell whether a candidate's folds so far show it to be worse than the best."""
        j, total = tally.j, tally.adjusted
        if not self._leaders or j / self.n_folds < MIN_SHARE:
            return False
        # The plain mean is what cv_results_ shows, so it has to be below the best too.
        if tally.plain / j >= self.best - ROUNDING * abs(self.best):
            return False
        if tally.lead > 0:  # the profile may be that of rows quite unlike these two
            return False
        if self._is_blind:  # any one fold may have been bad luck
            if j == 1:
                return False
            j, total = j - 1, total - tally.worst
        deficit = self.best - total / j
        margin = MARGIN * math.sqrt(self._squared_error(tally.j, tally.variance))
        if self.resolution == math.inf:
            return deficit > margin > 0
        # Trailing by one step of the metric, such as one wrong row, is never enough.
        return deficit > max(margin, 1.01 * self.resolution * tally.row_weight / j)
