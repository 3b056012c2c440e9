"""Labels and row numbers, to and from other libraries' arrays, such as tensors."""

from typing import Any

import numpy as np

from sklearn_hpo.sklearn_internals import get_namespace_and_device, move_to


def as_numpy(values: Any) -> np.ndarray:
    """Return values as a NumPy array, even from a GPU."""
    _, is_dispatched, _ = get_namespace_and_device(values)
    return np.asarray(move_to(values, xp=np, device="cpu") if is_dispatched else values)


def beside(other: Any, values: np.ndarray) -> Any:
    """Return values in the array library of `other`, and on its device."""
    xp, _, device = get_namespace_and_device(other)
    return xp.asarray(values, device=device)
