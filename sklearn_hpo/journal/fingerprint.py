"""A hash of any object by its content, which is the same in every process.

Pickles will not do: they vary with object identity and hash seeds, and hold a function
by its name, so an edit goes unnoticed. Changing what is hashed here renames every
journal, so it takes a tested migration: see `suffix.py`.
"""

import copyreg
import hashlib
import importlib.util
import marshal
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from sklearn_hpo.journal import code, tables
from sklearn_hpo.journal.suffix import InSuffix, Since

_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_CONTAINERS = {list, tuple, dict, ModuleType}
_CHUNK_BYTES = 2**22
_CHUNK_ITEMS = 1024
# Attributes that Python or scikit-learn add on their own, and that change no score.
_BOOKKEEPING = {
    "__annotate_func__",
    "__annotations__",
    "__annotations_cache__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__orig_bases__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
    "_parent_callback_ctx",
    "_skl_callbacks",
}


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
                contents = _contents(aside.part, {})
                self._for_suffix += [InSuffix(one, Since.V0_2_3) for one in contents]
        self._for_suffix = later
        return digests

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
            yield b"object"
            yield from self._items(list(self._for_stem(_parts(obj))))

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


def _contents(obj: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """Yield all that is in a module or a plain container, however deeply nested."""
    if type(obj) in _CONTAINERS and id(obj) not in seen:
        seen[id(obj)] = obj
        for item in obj if type(obj) in (list, tuple) else _parts(obj):
            yield from _contents(item, seen) if type(item) in _CONTAINERS else [item]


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


def _parts(obj: Any) -> list[Any]:
    """Take an object apart into simpler ones that say all there is to say of it."""
    if type(obj) in (dict, MappingProxyType):
        return ["dict", list(obj), list(obj.values())]
    if isinstance(obj, type):
        return _class_parts(obj)
    if isinstance(obj, FunctionType):
        return _function_parts(obj)
    if isinstance(obj, CodeType):
        signature = obj.co_argcount, obj.co_kwonlyargcount, obj.co_varnames
        return [
            obj.co_code,
            obj.co_exceptiontable,
            obj.co_consts,
            obj.co_names,
            signature,
        ]
    if isinstance(obj, ModuleType):
        return _module_parts(obj, list(vars(obj)))
    if isinstance(obj, MethodType):
        return [obj.__func__, obj.__self__]
    if isinstance(obj, staticmethod | classmethod):
        return [obj.__func__]
    if isinstance(obj, property):
        return [obj.fget, obj.fset]
    if isinstance(obj, cached_property):
        return [obj.func]
    if obj is check_random_state(None):
        return ["NumPy's global generator"]
    if sparse.issparse(obj):
        packed = obj if obj.format in ("csr", "csc") else obj.tocsr()
        return [obj.format, obj.shape, packed.data, packed.indices, packed.indptr]
    return _reduced_parts(obj)


def _reduced_parts(obj: Any) -> list[Any]:
    """Ask an object how it would be pickled."""
    reducer = copyreg.dispatch_table.get(type(obj))
    reduced = reducer(obj) if reducer else obj.__reduce_ex__(4)
    if isinstance(reduced, str):  # a global, such as a built-in or a cached function
        module = getattr(obj, "__module__", None)
        release = code.is_library(module) and code.library_release(str(module))
        return [reduced, release, getattr(obj, "__wrapped__", None)]
    maker, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if type(state) is dict and all(type(name) is str for name in state):
        state = {
            name: value
            for name, value in _attributes(state).items()
            if not isinstance(getattr(type(obj), name, None), cached_property)
        }
    return [type(obj), maker, arguments, state, list(items or ()), list(pairs or ())]


def _attributes(attributes: Any) -> dict[str, Any]:
    return {name: attributes[name] for name in sorted(attributes.keys() - _BOOKKEEPING)}


def _class_parts(cls: type) -> list[Any]:
    if code.is_library(cls.__module__) and "<locals>" not in cls.__qualname__:
        return [cls.__module__, cls.__qualname__, code.library_release(cls.__module__)]
    changed: set[str] = set()
    tallies: set[str] = set()
    instances_own: set[str] = set()
    for member in vars(cls).values():
        while hasattr(member, "__wrapped__"):
            member = member.__wrapped__
        if isinstance(member, FunctionType):
            found = code.tallies(member.__code__)
            changed |= found.variables | found.attributes
            tallies |= found.attributes
            instances_own |= code.set_on_self(member.__code__)
    members = _attributes(vars(cls))
    kept, namesakes = _sift(members, changed, tallies - instances_own)
    return [cls.__name__, cls.__bases__, kept, *namesakes]


def _sift(
    variables: dict[str, Any], changed: set[str], tallies: set[str]
) -> tuple[dict[str, Any], list[InSuffix]]:
    """Drop the tallies, and set apart what only shares a name that is `changed`."""
    kept = code.without_tallies(variables, changed)
    others = code.without_tallies(variables, tallies).items()
    return kept, [InSuffix(item) for item in others if item[0] not in kept]


def _function_parts(function: FunctionType) -> list[Any]:
    body, home = function.__code__, function.__globals__.get("__name__")
    in_library = code.is_library(home)
    if (
        in_library
        and code.is_library(function.__module__)
        and "<" not in function.__qualname__
    ):
        module = function.__module__
        return [module, function.__qualname__, code.library_release(module)]
    variables = {}
    for name, cell in zip(body.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            variables[name] = cell.cell_contents
    imported = []
    if not in_library:
        for name in code.names_used(body, "LOAD_GLOBAL", "LOAD_NAME"):
            if name in function.__globals__:
                variables[name] = function.__globals__[name]
        package = function.__globals__.get("__package__")
        imported = [_source_of(name, package) for name in code.imports(body)]
        for name, value in _attributes(vars(function)).items():
            variables[f".{name}" if name in variables else name] = value
    found = code.tallies(body)
    tallies = found.variables | (found.attributes & vars(function).keys())
    kept, namesakes = _sift(variables, found.variables | found.attributes, tallies)
    defaults = function.__defaults__, function.__kwdefaults__
    quoted = [] if in_library else _quoted_globals(function, kept)
    kept, unnamed = _open_modules(kept, body)
    return [body, *defaults, kept, imported, *namesakes, *quoted, *unnamed]


def _quoted_globals(
    function: FunctionType, variables: dict[str, Any]
) -> list[InSuffix]:
    """Return the globals that text refers to, as in pandas' `query("x > @y")`."""
    body, held = function.__code__, []
    if {"query", "eval"} & set(code.names_used(body, "LOAD_ATTR", "LOAD_METHOD")):
        keywords = function.__kwdefaults__ or {}
        held = [*variables.values(), *(function.__defaults__ or ()), *keywords.values()]
    return [
        InSuffix(function.__globals__[name], since)
        for since, values in [
            (Since.V0_2_2, code.constants(body)),
            (Since.V0_2_3, held),
        ]
        for text in values
        if isinstance(text, str)
        for name in re.findall(r"@(\w+)", text)
        if name in function.__globals__
    ]


def _open_modules(
    variables: dict[str, Any], body: CodeType
) -> tuple[dict[str, Any], list[InSuffix]]:
    """Put for each module the members that `body` names.

    Also return all members of a user's module that it hands on, for others to read.
    """
    modules = {n: v for n, v in variables.items() if isinstance(v, ModuleType)}
    attributes = code.names_used(body, "LOAD_ATTR", "LOAD_METHOD")
    named = {n: _module_parts(module, attributes) for n, module in modules.items()}
    return variables | named, [
        InSuffix(member)
        for name, module in modules.items()
        if not code.is_library(module.__name__) and name in code.handed_on(body)
        for member in _parts(module)
    ]


def _module_parts(module: ModuleType, names: list[str]) -> list[Any]:
    """Return a library's release, or those of `names` that a user's module has."""
    if code.is_library(module.__name__):
        return [module.__name__, code.library_release(module.__name__)]
    members = vars(module)
    return [(n, members[n]) for n in sorted(names) if n in members and n[:2] != "__"]


def _source_of(module_name: str, package: str | None) -> str | None:
    """Return the hash of a module that a function imports when it is called."""
    if module_name.partition(".")[0] in sys.stdlib_module_names:
        return None
    with suppress(ImportError, ValueError, AttributeError):
        spec = importlib.util.find_spec(module_name, package)
        if spec is not None and spec.has_location and spec.origin:
            return code.file_hash(spec.origin)
    return None
