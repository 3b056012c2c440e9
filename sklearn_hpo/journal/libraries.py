"""Tell a library's code from the user's, and one release of it from another."""

import hashlib
import importlib.metadata
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

#: Tells from a module's name and file whether it is part of a library.
Rule = Callable[[str, str], bool]

#: For each file that was met outside the libraries' folders, whether it is installed.
_recorded: dict[str, bool] = {}


@cache
def _listed_folders() -> tuple[str, ...]:
    """Return where Python says that libraries are, which up to 0.2.4 decided."""
    paths = sysconfig.get_paths()
    folders = [paths[key] for key in ("stdlib", "platstdlib", "purelib", "platlib")]
    return (*folders, *site.getsitepackages(), site.getusersitepackages())


@cache
def _folders() -> tuple[str, ...]:
    """Return where libraries are.

    On Windows the list has the whole environment, which may hold a project. Homebrew
    lists the standard library by a link, and imports it by its true path.
    """
    folders = {*_listed_folders(), os.path.dirname(hashlib.__file__)}
    if sys.platform == "win32":
        folders.add(os.path.join(sys.base_prefix, "DLLs"))
    return tuple(map(os.path.normcase, folders - {sys.prefix, sys.base_prefix}))


def _in_listed_folder(name: str, file: str) -> bool:
    return file.startswith(_listed_folders())


def _in_folder(name: str, file: str) -> bool:
    return os.path.normcase(file).startswith(_folders())


def _is_installed(name: str, file: str) -> bool:
    if _in_folder(name, file):
        return True
    if file not in _recorded:
        _recorded[file] = _is_recorded(name, file)
    return _recorded[file]


def _is_recorded(name: str, file: str) -> bool:
    """Tell whether an installer put the file where it is, as `pip --target` does.

    The record of an editable install lists no source file.
    """
    path = Path(file)
    depth = name.count(".") + 1 + path.name.startswith("__init__.")
    root, entry = Path(*path.parts[:-depth]), "/".join(path.parts[-depth:])
    installed = importlib.metadata.distributions(path=[str(root)])
    return any(f"\n{entry}," in f"\n{one.read_text('RECORD')}" for one in installed)


_rule: ContextVar[Rule] = ContextVar("rule", default=_is_installed)


def former_rules() -> list[Rule]:
    """Return the rules of 0.2.7 and 0.2.4, if they would have told otherwise so far."""
    rules: list[Rule] = [_in_folder] if True in list(_recorded.values()) else []
    if set(_folders()) != set(_listed_folders()):
        rules.append(_in_listed_folder)
    return rules


@contextmanager
def told_by(rule: Rule) -> Iterator[None]:
    """Tell libraries as an earlier release did, to find the journals that it named."""
    token = _rule.set(rule)
    try:
        yield
    finally:
        _rule.reset(token)


def is_library(module_name: str | None) -> bool:
    """Tell whether a module is installed or built in, rather than the user's own."""
    if module_name is None or module_name in ("__main__", "__mp_main__"):
        return False
    package = module_name.partition(".")[0]
    if package in sys.builtin_module_names or package in ("sklearn", "sklearn_hpo"):
        return True
    for name in (package, module_name):  # a namespace package has no file
        if file := getattr(sys.modules.get(name), "__file__", None):
            return _rule.get()(name, file)
    return False


def library_release(module_name: str) -> tuple[str, str, str]:
    """Return what tells one release of a library's module from another.

    A hash of the module's file is part of that, since the library may be a package of
    the user's that was edited and installed again under the same version.
    """
    package = module_name.partition(".")[0]
    if package == "sklearn_hpo" or package in sys.stdlib_module_names:
        return package, "", ""
    version = str(getattr(sys.modules.get(package), "__version__", ""))
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    return package, version, _loaded_file_hash(file) if file.endswith(".py") else ""


def file_hash(path: str) -> str:
    """Return the hash of a file's bytes."""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


_loaded_file_hash = cache(file_hash)
