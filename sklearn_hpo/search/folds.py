"""Split the data once, so that all candidates and resumed runs see the same folds."""

import copy
from typing import Any

import numpy as np

from sklearn_hpo.evaluation.devices import as_numpy
from sklearn_hpo.evaluation.subsampling import Rows

type Folds = list[tuple[Rows, Rows]]


def is_unseeded(splitter: Any) -> bool:
    """Tell whether a splitter would give other folds each time."""
    shuffles = getattr(splitter, "shuffle", True)
    return shuffles and getattr(splitter, "random_state", 0) is None


def split(splitter: Any, X: Any, y: Any, params: dict[str, Any], seed: int) -> Folds:
    """Return the folds as row numbers. `seed` serves a splitter that has none."""
    if is_unseeded(splitter):
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    folds = [
        (_rows(train), _rows(test)) for train, test in splitter.split(X, y, **params)
    ]
    if not folds:
        raise ValueError(
            "No fits were performed: cv gave no splits. If it is a generator, an "
            "earlier fit may have used it up. Pass list(cv) instead."
        )
    return folds


def _rows(selection: Any) -> Rows:
    rows = as_numpy(selection)
    if rows.dtype == object:
        rows = np.array(rows.tolist())
    if rows.dtype == bool:
        return np.flatnonzero(rows)
    numbers = rows.astype(np.intp, copy=False)
    if rows.ndim != 1 or not np.array_equal(numbers, rows):
        raise ValueError(
            "cv must give pairs of row numbers or masks, and gave an array of shape "
            f"{rows.shape} and type {rows.dtype}. Pass the positions of the training "
            "and test rows, not the rows themselves."
        )
    return numbers
