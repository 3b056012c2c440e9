"""Tell a library's code from the user's, and one release of it from another."""

import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from sklearn_hpo.journal import installs
from sklearn_hpo.journal.installs import Origin
from sklearn_hpo.journal.suffix import InSuffix, Since

#: Tells from a module's name and file whether it is part of a library.
type Rule = Callable[[str, str], bool]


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


def were_told_otherwise() -> bool:
    """Tell whether, here, releases up to 0.2.4 took other modules for libraries."""
    return set(_folders()) != set(_listed_folders())


def as_formerly(name: str, file: str) -> bool:
    """Tell libraries as those releases did, to find the journals that they named."""
    return file.startswith(_listed_folders())


def by_folder(name: str, file: str) -> bool:
    """Take for a library what lies in Python's own folders."""
    return os.path.normcase(file).startswith(_folders())


def by_index(name: str, file: str) -> bool:
    """Also take what was installed elsewhere from an index."""
    return by_folder(name, file) or installs.origin(name, file) is Origin.INDEX


def by_url(name: str, file: str) -> bool:
    """Also take what was installed elsewhere from a wheel file or a repository."""
    return by_index(name, file) or installs.origin(name, file) is Origin.URL


_rule: ContextVar[Rule] = ContextVar("rule", default=by_folder)


@contextmanager
def told(rule: Rule) -> Iterator[None]:
    """Let `is_library` go by another rule."""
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
    source = _source(module_name)
    return source is not None and _rule.get()(*source)


def _source(module_name: str) -> tuple[str, str] | None:
    """Return the name and file of a module's package, or else of the module."""
    for name in (module_name.partition(".")[0], module_name):
        if file := getattr(sys.modules.get(name), "__file__", None):
            return name, file
    return None


def own_build(module_name: object) -> list[InSuffix]:
    """Return what tells two builds of a library apart.

    One from no index is often the user's own, whose version stays as its files change.
    One from an index gets a suffix too, or its journal would pass for one of 0.2.7.
    """
    if not (isinstance(module_name, str) and is_library(module_name)):
        return []
    source = _source(module_name)
    if source is None or source[0] == "sklearn_hpo":
        return []
    return [build_of(*source)]


def build_of(name: str, file: str) -> InSuffix:
    """Return the part that stands for the build from which a module's file came."""
    return InSuffix(installs.build(name, file), Since.V0_3_0)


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
