"""Keep a sampler from spending a search on settings that all give the best score.

Many settings may give one and the same model, such as one that always predicts the
commonest class. If it leads, a sampler takes its region for the best, though nothing is
to be gained there. Better models tend to lie near those that score a little lower.

So the sampler is told a lower score for such a plateau, and turns away. Once the tied
results have become too small a share of all, it is told their true score again.
"""

import numpy as np

from sklearn_hpo.samplers.base import Mask
from sklearn_hpo.space.dimensions import Array

# The results that must tie with the best, as a number and as a share of all. Lower
# leaves a plateau sooner, and misses more of the winners that lie at its far edge.
MIN_TIED = 3
MIN_SHARE = 0.4


def is_plateau(tied: Mask) -> bool:
    """Tell whether enough results tie with the best."""
    return int(tied.sum()) >= max(MIN_TIED, MIN_SHARE * len(tied))


def fold_ties(scores: Array, ran: Array, best: int) -> Mask:
    """Mark the lines from `Standings.spread` that equal `best` on the folds run."""
    # Going column by column is quicker, since the rows are many and short.
    expected = np.multiply(scores[best], ran, order="F")
    return np.asarray(np.equal(scores, expected, order="F").all(axis=1))


def rung_plateaus(scores: Array, resources: Array) -> Mask:
    """Mark each rung's plateau, if together they make one.

    A high rung alone shows nothing: its few candidates were picked for being alike.
    """
    marks = np.zeros(len(scores), dtype=bool)
    for resource in np.unique(resources[~np.isnan(scores)]):
        rung = resources == resource
        tied = scores[rung] == np.nanmax(scores[rung])
        marks[rung] = tied & is_plateau(tied)
    return marks & is_plateau(marks)


def lowered(scores: Array, plateau: Mask) -> Array:
    """Return `scores`, with those of a plateau cut down to the median."""
    if not plateau.any():
        return scores
    # Each score counts once, or some plateau would be the median.
    median = np.median(np.unique(scores[~np.isnan(scores)]))
    return np.where(plateau, np.minimum(scores, median), scores)
