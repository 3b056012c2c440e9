"""A hash of any object by its content, which is the same in every process.

Pickles will not do: they vary with object identity and hash seeds, and hold a function
by its name, so an edit goes unnoticed. Changing what is hashed here renames every
journal, so it takes a tested migration: see `suffix.py`.
"""

import hashlib
import marshal
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from sklearn_hpo.journal import tables
from sklearn_hpo.journal.libraries import own_build
from sklearn_hpo.journal.parts import contents_of, home_of, parts_of
from sklearn_hpo.journal.suffix import InSuffix, Since

_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_CHUNK_BYTES = 2**22
_CHUNK_ITEMS = 1024


class FingerprintError(TypeError):
    """An object's content cannot be read."""


def fingerprint(parts: dict[str, Any], max_objects: float = math.inf) -> str:
    """Return the hash of named parts, in hexadecimal.

    `max_objects` bounds the objects that are taken apart one by one, which is slow.
    Arrays, text, and lists of plain values are read in bulk.
    """
    hasher, digests = _Hasher(max_objects), {}
    for name, part in parts.items():
        try:
            digests[name] = hasher.digest(part)
        except Exception as error:
            raise FingerprintError(
                f"Cannot fingerprint the {name} ({error}), so stored scores could not "
                "be told from stale ones. Create that object inside the function or "
                "method that uses it, or search without checkpoint and warm_start."
            ) from error
    stem = _Hasher(math.inf).digest(digests).hex()[:32]
    suffixes = filter(None, map(hasher.suffix, Since))
    return "-".join([stem, *(_sha256(suffix).hex()[:16] for suffix in suffixes)])


class _Hasher:
    def __init__(self, max_objects: float) -> None:
        self._for_suffix: list[InSuffix] = []
        self._n_left = max_objects
        self._seen: dict[int, tuple[Any, bytes]] = {}

    def digest(self, obj: Any) -> bytes:
        if type(obj) in _SCALARS:
            return hashlib.sha256(marshal.dumps(obj, 2)).digest()
        if type(obj) in (np.ndarray, np.memmap):  # not kept: it may be a column's copy
            return _sha256(self._array(obj))
        if isinstance(obj, np.number | np.bool_ | np.character | np.datetime64):
            return _sha256([obj.dtype.str.encode(), obj.tobytes()])
        if id(obj) not in self._seen:
            self._n_left -= 1
            if self._n_left < 0:
                raise OverflowError("too many objects")
            self._seen[id(obj)] = obj, b"cycle"
            self._seen[id(obj)] = obj, _sha256(self._chunks(obj))
        return self._seen[id(obj)][1]

    def suffix(self, release: Since) -> list[bytes]:
        """Return the digests of the parts that a release covers, and no earlier one."""
        digests, later = [], []
        for aside in self._for_suffix:  # which may grow meanwhile
            if aside.since > release:
                later.append(aside)
                continue
            try:
                digests.append(self.digest(aside.part))
            except Exception:  # a search that has a journal must go on working
                if self._n_left < 0:
                    raise FingerprintError("too many objects") from None
                contents = contents_of(aside.part, {})
                self._for_suffix += [InSuffix(one, Since.V0_2_3) for one in contents]
        self._for_suffix = later
        # A library's build counts once, however often and whenever its code is met.
        return sorted(set(digests)) if release is Since.V0_3_0 else digests

    def _for_stem(self, parts: Iterable[Any]) -> Iterator[Any]:
        for part in parts:
            if isinstance(part, InSuffix):
                self._for_suffix.append(part)
            else:
                yield part

    def _chunks(self, obj: Any) -> Iterator[Any]:
        kind = type(obj)
        if kind in (list, tuple):
            yield kind.__name__.encode()
            yield from self._items(obj)
        elif kind in (set, frozenset):
            yield b"set"
            yield from sorted(map(self.digest, obj))
        elif tables.is_table(obj):
            yield b"table"
            yield from map(self.digest, self._for_stem(tables.parts(obj)))
        else:
            self._for_suffix += own_build(home_of(obj))
            yield b"object"
            yield from self._items(list(self._for_stem(parts_of(obj))))

    def _items(self, items: Any) -> Iterator[bytes]:
        for start in range(0, len(items), _CHUNK_ITEMS):
            chunk = items[start : start + _CHUNK_ITEMS]
            if _is_plain(chunk):
                yield marshal.dumps(chunk, 2)  # version 2 ignores object identity
            else:
                yield from map(self.digest, chunk)

    def _array(self, array: np.ndarray) -> Iterator[Any]:
        yield f"array {array.dtype.str} {array.dtype.names} {array.shape}".encode()
        if array.dtype.names:  # field by field: the padding between them is arbitrary
            for name in array.dtype.names:
                yield from self._array(array[name])
        elif array.dtype.hasobject:
            yield from self._items(array.ravel().tolist())
        elif array.size:
            array = np.atleast_1d(array)
            step = max(_CHUNK_BYTES * len(array) // max(array.nbytes, 1), 1)
            for start in range(0, len(array), step):
                yield array[start : start + step].tobytes()


def _sha256(chunks: Iterable[bytes]) -> bytes:
    sha = hashlib.sha256()
    for chunk in chunks:
        sha.update(chunk)
    return sha.digest()


def _is_plain(items: Sequence[Any]) -> bool:
    """Tell whether items are scalars, or else lists, tuples or dicts of scalars."""
    kinds = set(map(type, items))
    if kinds <= {list, tuple}:
        kinds = set(map(type, chain.from_iterable(items)))
    elif kinds == {dict}:
        keys_and_values = chain(*items, *map(dict.values, items))
        kinds = set(map(type, keys_and_values))
    return kinds <= _SCALARS
