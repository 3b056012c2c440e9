"""Nested, stratified subsamples of a training fold."""

import numpy as np
from numpy.typing import NDArray

type Rows = NDArray[np.intp]

# Rows of each class that go first. Two let an estimator hold one out, as for early
# stopping; more would distort the shares of a small subsample.
ROWS_PER_CLASS = 2


def priority_order(n_rows: int, classes: Rows | None, rng: np.random.Generator) -> Rows:
    """Order positions so that the first n make a fair subsample, for every n.

    Given each position's class, every such subsample has the classes' shares to within
    a row or two, and all classes once n reaches their number.
    """
    shuffled = rng.permutation(n_rows)
    if classes is None:
        return shuffled
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    counts = np.bincount(classes)
    rank = np.arange(n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
    quantile = (rank + 0.5) / np.repeat(counts, counts)
    priority = np.where(rank < ROWS_PER_CLASS, rank - ROWS_PER_CLASS, quantile)
    return by_class[np.argsort(priority, kind="stable")]


class Subsampler:
    """Cut training folds to a number of rows, keeping the rows' order."""

    def __init__(self, classes: Rows | None, seed: int) -> None:
        self._classes = classes
        self._seed = seed
        self._orders: dict[int, Rows] = {}

    def cut(self, fold: int, train: Rows, n_rows: int) -> Rows:
        """Return `n_rows` of `train`, or all if there are no more."""
        if n_rows >= len(train):
            return train
        if fold not in self._orders:
            classes = None if self._classes is None else self._classes[train]
            rng = np.random.default_rng([self._seed, 2, fold])
            self._orders[fold] = priority_order(len(train), classes, rng)
        return train[np.sort(self._orders[fold][:n_rows])]
