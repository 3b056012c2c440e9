"""Labels and row numbers, to and from other libraries' arrays, such as tensors."""

from typing import Any

import numpy as np

from sklearn_hpo.sklearn_internals import get_namespace_and_device, move_to


def as_numpy(values: Any) -> np.ndarray:
    """Return values as a NumPy array, even from a GPU."""
    if _is_dispatched(values):
        values = move_to(values, xp=np, device="cpu")
    return np.asarray(values)


def beside(other: Any, values: np.ndarray) -> Any:
    """Return values in the array library of `other`, and on its device."""
    if not _is_dispatched(other):
        return values
    xp, _, device = get_namespace_and_device(other)
    return xp.asarray(values, device=device)


def _is_dispatched(values: Any) -> bool:
    """Tell an array that scikit-learn leaves in its own library."""
    return hasattr(values, "__dlpack__") and get_namespace_and_device(values)[1]
