"""A bounded cache of a Pipeline's fitted leading steps, and of what they put out."""

import pickle
import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

import cloudpickle
import joblib
import numpy as np

from sklearn_hpo.evaluation.copying import PROTOCOL, exact_copy, is_flat_records
from sklearn_hpo.evaluation.rows import Part

# The most that each worker keeps. More lets larger data be reused.
MAX_BYTES = 512 * 2**20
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
    #: What `transform` gave for the rows to be scored, unless it raised.
    outputs: dict[Part, Any] = field(default_factory=dict)
    #: The seconds that it took to make `X_train` and the outputs.
    fit_time: float = 0.0
    transform_times: dict[Part, float] = field(default_factory=dict)

    def with_own_data(self) -> Prefix:
        """Return the prefix with data that the next step may write into."""
        outputs = {part: exact_copy(X) for part, X in self.outputs.items()}
        return replace(self, X_train=exact_copy(self.X_train), outputs=outputs)

    def own_steps(self) -> tuple[tuple[str, Any], ...]:
        """Return steps that a scorer, or their own `transform`, may change."""
        return exact_copy(self.steps, _is_table)

    @cached_property
    def digest(self) -> str:
        """A hash of the training rows, which tells whether a refit changed them."""
        return joblib.hash(self.X_train, coerce_mmap=True)


def _is_table(obj: Any) -> bool:
    if type(obj) not in (dict, set) or len(obj) < TABLE_LENGTH:
        return False
    return np.isscalar(next(iter(obj.values() if type(obj) is dict else obj)))


class _Survey(cloudpickle.Pickler):
    """Measure an object by pickling it, passing over its tables and arrays."""

    def __init__(self) -> None:
        self.n_bytes = 0
        #: By id, the arrays that own the memory seen so far.
        self._owners: dict[int, np.ndarray] = {}
        super().__init__(self, PROTOCOL)

    def write(self, chunk: Any) -> None:
        self.n_bytes += memoryview(chunk).nbytes

    def persistent_id(self, obj: Any) -> int | None:
        if _is_table(obj):
            self.n_bytes += TABLE_ENTRY_BYTES * len(obj)
            return 0
        if is_flat_records(obj):
            pickle.dump(obj, self, PROTOCOL)  # with no call of this for each value
            return 0
        if not isinstance(obj, np.ndarray):
            return None
        # A slice keeps the whole alive.
        owner = obj.base if isinstance(obj.base, np.ndarray) else obj
        if id(owner) not in self._owners:
            self._owners[id(owner)] = owner
            self.n_bytes += owner.nbytes
        return None if obj.dtype.hasobject else 0


def _size(prefix: Prefix) -> float:
    survey = _Survey()
    try:
        survey.dump(prefix)
    except Exception:  # an object may refuse with any error
        return float("inf")  # what cannot be pickled cannot be copied either
    return survey.n_bytes


@dataclass
class _Entry:
    prefix: Prefix
    size: float
    last_used: int


class PrefixCache:
    """Keep the prefixes that are used most often. Thread-safe, and pickles as empty.

    Folds come round in turn, so a full cache that dropped its oldest entry would drop
    each just before it is needed. Instead it turns a new prefix away. If that one comes
    back, it takes the place of those that have not been used meanwhile.
    """

    def __init__(self) -> None:
        #: In order of last use.
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._turned_away: dict[Hashable, int] = {}
        self._clock = count()
        self._n_bytes = 0.0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return PrefixCache, ()

    def get(self, key: Hashable) -> Prefix | None:
        """Return the prefix stored under `key`, if it is still there."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            self._entries[key].last_used = next(self._clock)
            return self._entries[key].prefix

    def put(self, key: Hashable, prefix: Prefix) -> bool:
        """Store a prefix if there is room, and tell whether it was stored."""
        size = _size(prefix)
        with self._lock:
            if key in self._entries:
                return False
            if not self._make_room(size, unused_since=self._turned_away.pop(key, 0)):
                self._turned_away[key] = next(self._clock)
                return False
            self._entries[key] = _Entry(prefix, size, next(self._clock))
            self._n_bytes += size
            return True

    def _make_room(self, size: float, unused_since: int) -> bool:
        """Drop as many unused entries as `size` needs, or none if they are too few."""
        dropped, n_bytes = [], self._n_bytes
        for key, entry in self._entries.items():
            if n_bytes + size <= MAX_BYTES or entry.last_used >= unused_since:
                break
            dropped.append(key)
            n_bytes -= entry.size
        if n_bytes + size > MAX_BYTES:
            return False
        for key in dropped:
            del self._entries[key]
        self._n_bytes = n_bytes
        return True
