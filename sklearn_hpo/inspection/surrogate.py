"""A quick model of the score over each branch, fitted after the search."""

from itertools import pairwise

import numpy as np
lazy from sklearn.ensemble import ExtraTreesRegressor

from sklearn_hpo.inspection.outliers import worst_ordinary
from sklearn_hpo.inspection.trials import Trials
from sklearn_hpo.space.dimensions import Array
from sklearn_hpo.space.space import Branch

# Trees times rows times columns. More gives a smoother model of a long search, slowly.
WORK = 2_000_000
MIN_TREES, MAX_TREES = 8, 100
# How far below the best a dreadful score counts, in ranges of the ordinary scores.
# Further, and one of them outweighs all else; nearer, and a dreadful region is missed.
DREADFUL_DEPTH = 1.5


class Surrogate:
    """Extremely randomised trees on a branch's unit cube."""

    def __init__(
        self, branch: Branch, points: Array, scores: Array, floor: float
    ) -> None:
        self.branch = branch
        self.points = points
        #: What dreadful scores count as, if there are any.
        self.floor = floor if scores.min() < floor else None
        scores = np.maximum(scores, floor)
        features = self._encode(points)
        n_trees = int(np.clip(WORK // features.size, MIN_TREES, MAX_TREES))
        #: A power of two of about the scores' size. Dividing by it loses no digit.
        self.magnitude = np.ldexp(0.5, np.frexp(np.abs(scores).max())[1])
        # Trees stop splitting at a tiny variance, whatever the metric's scale.
        self._centre = scores.mean()
        self._scale = self.magnitude * (scores / self.magnitude).std() or 1.0
        self._forest = ExtraTreesRegressor(n_trees, random_state=0, n_jobs=1)
        self._forest.fit(features, (scores - self._centre) / self._scale)

    def _encode(self, points: Array) -> Array:
        """Give each category a column of its own."""
        # A branch may have no free dimension, and a forest needs a column.
        columns: list[np.ndarray] = [np.zeros((len(points), 1))]
        for units, dimension in zip(points.T, self.branch.free.values(), strict=True):
            if dimension.ordered:
                columns.append(units[:, None])
            else:
                columns.append(np.isclose(units[:, None], list(dimension.levels())))
        return np.hstack(columns)

    def predict(self, points: Array) -> Array:
        """Return the expected score at each point."""
        features = self._encode(self.branch.snap(points))
        return self._centre + self._scale * self._forest.predict(features)


def fit_surrogates(trials: Trials) -> dict[int, Surrogate]:
    """Return a surrogate for each branch that has a score, by the branch's index."""
    scores = _at_full_resource(trials) if trials.has_rungs else trials.scores
    known = scores[trials.final_rows]
    known = known[~np.isnan(known)]
    if len(known) < 2:
        raise ValueError(
            f"At least 2 candidates need a score, and this search has {len(known)}. "
            "Let it run for longer."
        )
    best = known.max()
    floor = best - DREADFUL_DEPTH * (best - worst_ordinary(known))
    surrogates = {}
    for index, placed in enumerate(trials.placements):
        scored = ~np.isnan(scores[placed.rows])
        if scored.any():
            surrogates[index] = Surrogate(
                trials.space.branches[index],
                placed.points[scored],
                scores[placed.rows[scored]],
                floor,
            )
    return surrogates


def _at_full_resource(trials: Trials) -> Array:
    """Add to each score what promoted candidates typically gained above its rung."""
    resources, candidates = trials.results["n_resources"], trials.results["candidate"]
    scores = trials.scores.copy()
    for lower, upper in pairwise(np.unique(resources)):
        before, after = (
            np.flatnonzero((resources == rung) & ~np.isnan(scores))
            for rung in (lower, upper)
        )
        _, i, j = np.intersect1d(
            candidates[before], candidates[after], return_indices=True
        )
        if len(i):
            gains = trials.scores[after[j]] - trials.scores[before[i]]
            scores[resources <= lower] += np.median(gains)
    return scores
