"""The tree-structured Parzen estimator (Bergstra et al. 2011; Watanabe 2023).

Results are split into the good and the rest, each group gets a density, and draws from
the good one are ranked by the ratio of the two.
"""

import math
from collections.abc import Iterator

import numpy as np

from sklearn_hpo.samplers.base import Evidence, History, Location, by_merit, thin
from sklearn_hpo.samplers.parzen import Parzen
from sklearn_hpo.space.dimensions import Array
from sklearn_hpo.space.space import Branch, Space

# The share of the results that count as good, and their most. Fewer is greedier.
GOOD_SHARE = 0.15
MAX_GOOD = 25
# The most kernels in the other density: accuracy against speed in long searches.
MAX_REST = 300
# Draws for each proposal: more follow the ratio closer, and explore less.
N_DRAWS = 24
# The weight of the uniform density, in results: more explores more.
PRIOR_WEIGHT = 1.0
# A good result's weight falls with its rank by this power: higher is greedier.
RANK_DECAY = 1.0
# A kernel's width is WIDTH times its group's spread, and no less than MIN_WIDTH over
# the root of the number of results. Narrower converges sooner, perhaps too soon.
WIDTH = 0.4
MIN_WIDTH = 0.62
# The other density's least width, as a share of that. Narrower keeps a poor result from
# putting off draws near a good neighbour, and lets more of them land near the poor one.
REST_WIDTH = 0.5
# The chance that a kernel redraws a category, in units of that least width.
REDRAW = 1.5
# The chance that a proposal takes a category that is yet untried, while there is one.
# Higher gets through a long list sooner, and leaves less for the other parameters.
NOVELTY = 0.6
# Of n candidates, each of k branches gets at least this times sqrt(n) / k.
# More gives up later on a poor start, and wastes more on a poor model.
LEAST_TRIES = 1.5


class TPESampler:
    """Suggest the draws that are most like good results and least like others."""

    def __init__(self, space: Space) -> None:
        self._branches = space.branches
        self._sizes = np.array([branch.size for branch in space.branches])

    def suggest(
        self, history: History, evidence: Evidence, rng: np.random.Generator
    ) -> Iterator[Location]:
        # NaN sorts last, so failures are among the rest, as pending candidates are.
        ranked = evidence.candidates[np.argsort(-evidence.scores, kind="stable")]
        n_scored = int(np.count_nonzero(~np.isnan(evidence.scores)))
        n_good = min(math.ceil(GOOD_SHARE * len(ranked)), MAX_GOOD, n_scored)
        good = ranked[:n_good]
        rest = thin(ranked[n_good:], MAX_REST, 0)
        # The worse a result, the more it weighs among the rest. The mean weight is 1.
        blame = np.linspace(0, 2, len(rest) + 2)[1:-1]
        blame = np.concatenate([blame, np.ones(len(evidence.pending))])
        rest = np.concatenate([rest, evidence.pending])
        weights = np.arange(1.0, n_good + 1) ** -RANK_DECAY
        weights /= weights.mean()
        prior = PRIOR_WEIGHT / len(self._branches)

        in_good, in_rest = history.branches[good], history.branches[rest]
        shares = np.bincount(in_good, weights, len(self._branches)) + prior
        n_tried = np.bincount(history.branches, minlength=len(self._branches))
        least = LEAST_TRIES * math.sqrt(n_tried.sum()) / len(n_tried)
        neglected = n_tried < np.minimum(least, self._sizes)
        shares += neglected * shares.sum()
        offers = {}
        for index, size in enumerate(rng.multinomial(N_DRAWS, shares / shares.sum())):
            branch = self._branches[index]
            if size == 0 or n_tried[index] >= branch.size:
                continue
            points = history.points[:, : branch.n_dims]
            own, other = in_good == index, in_rest == index
            floor = MIN_WIDTH / math.sqrt(n_tried[index] + 1)
            above = _density(branch, points[good[own]], weights[own], prior, floor)
            below = _density(
                branch, points[rest[other]], blame[other], prior, REST_WIDTH * floor
            )
            draws = branch.snap_enlarged(above.sample(size, rng))
            _try_new_categories(index, branch, history, draws, rng)
            offers[index] = draws, above.log_density(draws) - below.log_density(draws)
        return by_merit(offers, neglected.astype(np.intp))


def _try_new_categories(
    index: int, branch: Branch, history: History, draws: Array, rng: np.random.Generator
) -> None:
    """By chance, give all draws untried categories: the ratio hardly ever picks one."""
    for column, dimension in enumerate(branch.free.values()):
        if dimension.ordered:
            continue
        tried = history.points[history.branches == index, column]
        untried = np.setdiff1d(list(dimension.levels()), tried)
        if len(untried) and rng.random() < NOVELTY:
            draws[:, column] = rng.choice(untried, len(draws))


def _density(
    branch: Branch, centres: Array, weights: Array, prior: float, floor: float
) -> Parzen:
    n = len(centres)
    spread = centres.std(axis=0) * n ** (-1 / (branch.n_dims + 4)) if n else 0.0
    # A kernel must reach the next level of a coarse dimension.
    widths = np.maximum(WIDTH * spread, np.maximum(floor, 0.4 / branch.n_levels))
    widths = np.where(branch.ordered, widths, min(REDRAW * floor, 1.0))
    return Parzen(branch, centres, widths, np.append(weights, prior))
