"""Text labels that are equal when two parameter values are the same setting."""

from collections.abc import Iterable, Iterator
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone


class Labels:
    """Label plain data by its content, and other objects in order of first sight.

    Unlike `==`, labels tell 1, 1.0 and True apart, as estimators do. They hold no
    memory address, so a journal can store them.
    """

    def __init__(self) -> None:
        # Holding each object keeps its id from being used again.
        self._objects: dict[int, tuple[int, Any]] = {}

    def of(self, value: Any) -> str:
        """Return the label of `value`."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or type(value) in (bool, int, float, str, bytes):
            return repr(value)
        if type(value) is tuple:
            return f"({','.join(map(self.of, value))})"
        if type(value) is list:
            return f"[{','.join(map(self.of, value))}]"
        if type(value) is dict:
            items = (f"{self.of(key)}:{self.of(item)}" for key, item in value.items())
            return f"{{{','.join(items)}}}"
        if type(value) is np.ndarray and value.size <= 32:
            return f"{value.dtype}{self.of(value.tolist())}"
        number, _ = self._objects.setdefault(id(value), (len(self._objects), value))
        return f"#{number}"


def is_estimator(value: Any) -> bool:
    """Tell whether `value` is an estimator object, and not a class of them."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def copies_of(value: Any, others: Iterable[Any]) -> Iterator[Any]:
    """Yield the `others` that are like `value`, as those that `clone` makes are."""
    kin = [other for other in others if type(other) is type(value)]
    if kin and (digest := _digest(value)) is not None:
        yield from (other for other in kin if _digest(other) == digest)


def _digest(value: Any) -> str | None:
    try:
        return joblib.hash(clone(value, safe=False))
    except PicklingError, TypeError:
        return None
