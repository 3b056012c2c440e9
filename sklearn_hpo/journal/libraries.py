"""Tell a library's code from the user's, and one release of it from another."""

import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

_as_formerly = ContextVar("as_formerly", default=False)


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


@contextmanager
def told_as_formerly() -> Iterator[None]:
    """Tell libraries as those releases did, to find the journals that they named."""
    token = _as_formerly.set(True)
    try:
        yield
    finally:
        _as_formerly.reset(token)


def is_library(module_name: str | None) -> bool:
    """Tell whether a module is installed or built in, rather than the user's own."""
    if module_name is None or module_name in ("__main__", "__mp_main__"):
        return False
    package = module_name.partition(".")[0]
    if package in sys.builtin_module_names or package in ("sklearn", "sklearn_hpo"):
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or getattr(
        sys.modules.get(module_name), "__file__", None
    )
    if file is None:
        return False
    if _as_formerly.get():
        return file.startswith(_listed_folders())
    return os.path.normcase(file).startswith(_folders())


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
