"""Take an object apart into the simpler ones that its fingerprint is made of.

A change to the parts renames journals, so it takes a tested migration: see `suffix.py`.
"""

import copyreg
import importlib.util
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from types import (
    CodeType,
    FunctionType,
    LazyImportType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any, TypeAliasType

from scipy import sparse
from sklearn.utils import check_random_state

from sklearn_hpo.journal import code
from sklearn_hpo.journal.libraries import (
    build_of,
    file_hash,
    is_library,
    library_release,
    own_build,
)
from sklearn_hpo.journal.suffix import InSuffix, Since

# A container of more values is taken for data, whose "@name" is no part of a query.
MAX_NESTED = 200

_CONTAINERS = {list, tuple, dict, ModuleType}
# Attributes that Python or scikit-learn add on their own, and that change no score.
_BOOKKEEPING = {
    "__annotate_func__",
    "__annotations__",
    "__annotations_cache__",
    "__classdictcell__",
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


def parts_of(obj: Any) -> list[Any]:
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
    if isinstance(obj, TypeAliasType) and not is_library(obj.__module__):
        with suppress(NameError, ImportError):  # it is for type checkers alone
            meaning = InSuffix((obj.__name__, obj.__value__), Since.V0_3_0)
            return [*_reduced_parts(obj), meaning]
    if obj is check_random_state(None):
        return ["NumPy's global generator"]
    if sparse.issparse(obj):
        packed = obj if obj.format in ("csr", "csc") else obj.tocsr()
        return [obj.format, obj.shape, packed.data, packed.indices, packed.indptr]
    if type(obj).__module__ == "torch.storage":
        return _storage_parts(obj)
    return _reduced_parts(obj)


def home_of(obj: Any) -> object:
    """Return the name of the module that an object is, or whose code it runs."""
    if isinstance(obj, ModuleType):
        return obj.__name__
    return getattr(obj, "__module__", None) if callable(obj) else None


def contents_of(obj: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """Yield all that is in a module or a plain container, however deeply nested."""
    if type(obj) in _CONTAINERS and id(obj) not in seen:
        seen[id(obj)] = obj
        for item in obj if type(obj) in (list, tuple) else parts_of(obj):
            yield from contents_of(item, seen) if type(item) in _CONTAINERS else [item]


def _storage_parts(storage: Any) -> list[Any]:
    """Read the memory of a PyTorch tensor, whose pickle would hold its address."""
    torch = sys.modules["torch"]
    if not isinstance(storage, torch.UntypedStorage):
        return [vars(storage)]  # a type, and an untyped storage
    view = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage.cpu())
    # Memory that NumPy has seen can never be resized, so it gets a copy.
    return [storage.device.type, view.clone().numpy()]


def _reduced_parts(obj: Any) -> list[Any]:
    """Ask an object how it would be pickled."""
    reducer = copyreg.dispatch_table.get(type(obj))
    reduced = reducer(obj) if reducer else obj.__reduce_ex__(4)
    if isinstance(reduced, str):  # a global, such as a built-in or a cached function
        module = getattr(obj, "__module__", None)
        release = is_library(module) and library_release(str(module))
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
    if is_library(cls.__module__) and "<locals>" not in cls.__qualname__:
        return [cls.__module__, cls.__qualname__, library_release(cls.__module__)]
    changed: set[str] = set()
    tallies: set[str] = set()
    instances_own: set[str] = set()
    also_own: set[str] = set()
    members = _attributes(vars(cls))
    numbers = {name for name, one in members.items() if isinstance(one, int | float)}
    for member in vars(cls).values():
        while hasattr(member, "__wrapped__"):
            member = member.__wrapped__
        if isinstance(member, FunctionType):
            found = code.tallies(member.__code__)
            changed |= found.variables | found.attributes
            tallies |= found.attributes
            instances_own |= code.set_on_self(member.__code__)
            also_own |= code.also_set_on_self(member.__code__, numbers)
    kept, namesakes = _sift(members, changed, tallies - instances_own)
    mistaken = (tallies - instances_own) & also_own & (members.keys() - kept.keys())
    late = [InSuffix((name, members[name]), Since.V0_2_6) for name in sorted(mistaken)]
    return [cls.__name__, cls.__bases__, kept, *namesakes, *late]


def _sift(
    variables: dict[str, Any], changed: set[str], tallies: set[str]
) -> tuple[dict[str, Any], list[InSuffix]]:
    """Drop the tallies, and set apart what only shares a name that is `changed`."""
    kept = code.without_tallies(variables, changed)
    others = code.without_tallies(variables, tallies).items()
    return kept, [InSuffix(item) for item in others if item[0] not in kept]


def _function_parts(function: FunctionType) -> list[Any]:
    body, home = function.__code__, function.__globals__.get("__name__")
    in_library = is_library(home)
    if (
        in_library
        and is_library(function.__module__)
        and "<" not in function.__qualname__
    ):
        module = function.__module__
        return [module, function.__qualname__, library_release(module)]
    if home == "functools" and hasattr(function, "registry"):  # a `singledispatch`
        return ["singledispatch", vars(function)["registry"]]
    variables = {}
    for name, cell in zip(body.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            variables[name] = cell.cell_contents
    if not in_library:
        for name in code.names_used(body, "LOAD_GLOBAL", "LOAD_NAME"):
            if name in function.__globals__:
                variables[name] = _imported(function.__globals__[name])
        for name, value in _attributes(vars(function)).items():
            variables[f".{name}" if name in variables else name] = value
    found = code.tallies(body)
    tallies = found.variables | (found.attributes & vars(function).keys())
    kept, namesakes = _sift(variables, found.variables | found.attributes, tallies)
    defaults = function.__defaults__, function.__kwdefaults__
    kept, unnamed = _open_modules(kept, body)
    quoted = [] if in_library else _quoted_globals(function, kept)
    hashes, builds = ([], []) if in_library else _inner_imports(function)
    return [body, *defaults, kept, hashes, *namesakes, *quoted, *unnamed, *builds]


def _quoted_globals(
    function: FunctionType, variables: dict[str, Any]
) -> list[InSuffix]:
    """Return the globals that text refers to, as in pandas' `query("x > @y")`."""
    body, held = function.__code__, []
    if {"query", "eval"} & set(code.names_used(body, "LOAD_ATTR")):
        keywords = function.__kwdefaults__ or {}
        held = [*variables.values(), *(function.__defaults__ or ()), *keywords.values()]
    loaded = code.constants(body)
    contents = (list(islice(contents_of(v, {}), MAX_NESTED + 1)) for v in loaded + held)
    nested = (item for items in contents if len(items) <= MAX_NESTED for item in items)
    return [
        InSuffix(function.__globals__[name], since)
        for since, values in [
            (Since.V0_2_2, loaded),
            (Since.V0_2_3, held),
            (Since.V0_2_7, nested),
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
    attributes = code.names_used(body, "LOAD_ATTR")
    named = {n: _module_parts(module, attributes) for n, module in modules.items()}
    builds = [
        part for module in modules.values() for part in own_build(module.__name__)
    ]
    return variables | named, builds + [
        InSuffix(member)
        for name, module in modules.items()
        if not is_library(module.__name__) and name in code.handed_on(body)
        for member in parts_of(module)
    ]


def _module_parts(module: ModuleType, names: list[str]) -> list[Any]:
    """Return a library's release, or those of `names` that a user's module has."""
    if is_library(module.__name__):
        return [module.__name__, library_release(module.__name__)]
    members = vars(module)
    known = [name for name in sorted(names) if name in members and name[:2] != "__"]
    return [(name, _imported(members[name])) for name in known]


def _imported(value: Any) -> Any:
    """Return a global, or what it stands for if it is a `lazy import`."""
    if type(value) is not LazyImportType:
        return value
    with suppress(ImportError):
        return value.resolve()
    return "not installed"


def _inner_imports(function: FunctionType) -> tuple[list[str | None], list[InSuffix]]:
    """Return the hashes and the builds of what a function imports in its body."""
    package = function.__globals__.get("__package__")
    sources = [_source_of(name, package) for name in code.imports(function.__code__)]
    hashes = [file_hash(source[1]) if source else None for source in sources]
    return hashes, [build_of(*source) for source in sources if source]


def _source_of(module_name: str, package: str | None) -> tuple[str, str] | None:
    """Return the name and file of a module, which need not be loaded yet."""
    if module_name.partition(".")[0] in sys.stdlib_module_names:
        return None
    with suppress(ImportError, ValueError, AttributeError):
        spec = importlib.util.find_spec(module_name, package)
        if spec is not None and spec.has_location and spec.origin:
            return spec.name, spec.origin
    return None
