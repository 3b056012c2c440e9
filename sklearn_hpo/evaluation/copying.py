"""Copies of data and of fitted steps, on which every computation gives the same bits.

How a sum rounds depends on how its array lies in memory. `copy.deepcopy` closes the
gaps in a slice, and merges a DataFrame's blocks. Pickling keeps the blocks, and lets
each array be set aside and copied with its gaps.
"""

import copy
import io
import math
import pickle
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import BaseEstimator

IMMUTABLE = {str, bytes, bool, int, float, type(None)}
NEVER_COPIED = (type, FunctionType, weakref.ref)
# Under pickle's protocol 5, pandas closes the gaps in its blocks.
PROTOCOL = 4


def exact_copy(obj: Any, is_shared: Callable[[Any], bool] = lambda part: False) -> Any:
    """Copy an object deeply, but for the parts that `is_shared` picks."""
    if is_flat_records(obj):
        return [record.copy() for record in obj]
    stream = io.BytesIO()
    packer = _Packer(stream, is_shared)
    packer.dump(obj)
    stream.seek(0)
    return _Unpacker(stream, packer.set_aside).load()


class _Packer(cloudpickle.Pickler):
    def __init__(self, stream: io.BytesIO, is_shared: Callable[[Any], bool]) -> None:
        #: By id, each part and its copy. Holding the part keeps its id its own.
        self.set_aside: dict[int, tuple[Any, Any]] = {}
        self._is_shared = is_shared
        super().__init__(stream, PROTOCOL)

    def persistent_id(self, obj: Any) -> int | None:
        kind = type(obj)
        # A NaN is found again only by its identity, as in `value is np.nan`.
        is_nan = kind is float and math.isnan(obj)
        if kind in IMMUTABLE and not is_nan:
            return None
        if id(obj) in self.set_aside:
            return id(obj)
        if is_nan or isinstance(obj, NEVER_COPIED) or self._is_shared(obj):
            twin = obj
        elif kind is np.ndarray:
            twin = _copy_array(obj)
        elif kind is list and _are_immutable(obj):
            twin = obj.copy()
        elif hasattr(kind, "__torch_function__") and getattr(obj, "grad_fn", None):
            twin = obj.clone()  # PyTorch refuses a deep copy
        elif hasattr(kind, "__deepcopy__") and not hasattr(kind, "iloc"):
            twin = copy.deepcopy(obj)
        else:
            return None
        self.set_aside[id(obj)] = obj, twin
        return id(obj)


class _Unpacker(pickle.Unpickler):
    def __init__(
        self, stream: io.BytesIO, set_aside: dict[int, tuple[Any, Any]]
    ) -> None:
        super().__init__(stream)
        self._set_aside = set_aside

    def persistent_load(self, pid: int) -> Any:
        return self._set_aside[pid][1]


def is_flat_records(obj: Any) -> bool:
    """Tell a list of separate lists or dicts of plain values, such as tokens."""
    kinds = set(map(type, obj)) if type(obj) is list else None
    if kinds not in ({list}, {dict}) or len(set(map(id, obj))) < len(obj):
        return False
    values = map(dict.values, obj) if kinds == {dict} else ()
    return _are_immutable(chain.from_iterable(chain(obj, values)))


def _are_immutable(items: Iterable[Any]) -> bool:
    return set(map(type, items)) <= IMMUTABLE


def _copy_array(X: np.ndarray) -> np.ndarray:
    if X.dtype.hasobject and not _are_immutable(X.flat):
        return copy.deepcopy(X)
    if X.dtype.hasobject or X.flags.forc:
        return X.copy(order="K")
    strides = _narrowed_strides(X)
    reach = np.multiply(strides, np.subtract(X.shape, 1))
    memory = np.empty(np.abs(reach).sum() + X.itemsize, np.uint8)
    twin = np.ndarray(X.shape, X.dtype, memory, -reach[reach < 0].sum(), strides)
    twin[...] = X
    # Where items overlap, as in a sliding window, this is what makes a writer copy.
    memory.flags.writeable = twin.flags.writeable = X.flags.writeable
    return twin


def _narrowed_strides(X: np.ndarray) -> list[int]:
    """Return strides of X's order and direction, with each gap cut to one item."""
    strides = list(X.strides)
    # Of the axes so far: the bytes that they span, and the stride that would continue
    # them without a gap, in X and in the copy.
    span = seamless = narrow = X.itemsize
    for axis in np.argsort(np.abs(X.strides)):
        stride, length = abs(X.strides[axis]), X.shape[axis]
        if length == 1:
            continue
        if stride < span:  # items overlap
            return list(X.strides)
        narrow += X.itemsize * (stride != seamless)
        strides[axis] = narrow if X.strides[axis] > 0 else -narrow
        span += stride * (length - 1)
        seamless, narrow = stride * length, narrow * length
    return strides


def copy_if_possible(obj: Any) -> Any:
    """Copy data, unless it is too large for that, or is read from an open file."""
    with suppress(Exception):
        return exact_copy(obj)
    return obj


class Copier(BaseEstimator):
    """A first step that leaves its input whole, whatever later steps write.

    It is no `TransformerMixin`, which would convert the data as `set_config` says.
    """

    def fit(self, X: Any, y: Any = None) -> Copier:
        return self

    def transform(self, X: Any) -> Any:
        return copy_if_possible(X)  # what cannot be copied is never cached
