"""A bounded cache of a Pipeline's fitted leading steps, and of what they put out."""

import copy
import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cloudpickle
import joblib
import numpy as np

# A dict or set of this many scalars, such as a vocabulary, is a table. Copies of a step
# share its tables, since copying one can take as long as the fit that made it.
TABLE_LENGTH = 200
TABLE_ENTRY_BYTES = 150


@dataclass(frozen=True)
class Prefix:
    """Fitted leading steps. Whoever takes a part of a cached one must copy it."""

    steps: tuple[tuple[str, Any], ...]
    #: What `fit_transform` gave, which for a target encoder differs from `transform`.
    X_train: Any
    #: What `transform` gave for the test rows, or None if those were not given.
    X_test: Any
    #: The tables in `steps`, once the cache has surveyed them.
    tables: list[Any] = field(default_factory=list)
    #: The seconds that it took to make `X_train` and `X_test`.
    fit_time: float = 0.0
    transform_time: float = 0.0

    def with_own_data(self) -> "Prefix":
        """Return the prefix with data that the next step may write into."""
        return replace(self, X_train=_copy(self.X_train), X_test=_copy(self.X_test))

    def own_steps(self) -> tuple[tuple[str, Any], ...]:
        """Return steps that a scorer, or their own `transform`, may change."""
        return copy.deepcopy(self.steps, {id(table): table for table in self.tables})

    @cached_property
    def digest(self) -> str:
        """A hash of the training rows, which tells whether a refit changed them."""
        return joblib.hash(self.X_train, coerce_mmap=True)


def _copy(X: Any) -> Any:
    """Copy data. A slice keeps its strides, on which the rounding of sums depends."""
    is_slice = type(X) is np.ndarray and not X.flags.forc
    if not is_slice or X.dtype.hasobject or min(X.strides) <= 0:
        return copy.deepcopy(X)
    memory = np.empty(np.dot(X.strides, np.subtract(X.shape, 1)) + X.itemsize, np.uint8)
    twin = np.ndarray(X.shape, X.dtype, memory, strides=X.strides)
    twin[...] = X
    return twin


class _Survey(cloudpickle.Pickler):
    """Measure an object by pickling it, passing over its tables."""

    def __init__(self) -> None:
        self.n_bytes = 0
        self.tables: list[Any] = []
        super().__init__(self, protocol=5, buffer_callback=self.write)

    def write(self, chunk: Any) -> None:
        self.n_bytes += memoryview(chunk).nbytes

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) not in (dict, set) or len(obj) < TABLE_LENGTH:
            return None
        if not np.isscalar(next(iter(obj.values() if type(obj) is dict else obj))):
            return None
        self.tables.append(obj)
        self.n_bytes += TABLE_ENTRY_BYTES * len(obj)
        return 0


def _size(prefix: Prefix) -> float:
    survey = _Survey()
    try:
        survey.dump(prefix.steps)
        prefix.tables.extend(survey.tables)
        cloudpickle.Pickler(survey, 5, buffer_callback=survey.write).dump(
            (prefix.X_train, prefix.X_test)
        )
    except Exception:  # an object may refuse with any error
        return float("inf")  # what cannot be pickled cannot be copied either
    for X in (prefix.X_train, prefix.X_test):
        if isinstance(X, np.ndarray) and isinstance(X.base, np.ndarray):
            survey.n_bytes += X.base.nbytes - X.nbytes  # a slice keeps the whole alive
    return survey.n_bytes


class PrefixCache:
    """Keep the most recently used prefixes. It is thread-safe, and pickles as empty."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Prefix, float]] = OrderedDict()
        self._n_bytes = 0.0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return PrefixCache, (self._max_bytes,)

    def get(self, key: Hashable) -> Prefix | None:
        """Return the prefix stored under `key`, if it is still there."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, prefix: Prefix) -> bool:
        """Store a prefix unless it is too large, and tell whether it was stored."""
        size = _size(prefix)
        with self._lock:
            if size > self._max_bytes or key in self._entries:
                return False
            self._entries[key] = prefix, size
            self._n_bytes += size
            while self._n_bytes > self._max_bytes:
                self._n_bytes -= self._entries.popitem(last=False)[1][1]
            return True
