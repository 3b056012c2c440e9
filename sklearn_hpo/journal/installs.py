"""What installers wrote down of a module, given its name and its file.

A `.dist-info` folder has a `RECORD` of the installed files, with their hashes, and a
`direct_url.json` if they came from a path or a URL and not from an index. The record
of an editable install lists no source file.
"""

import os
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from pathlib import Path

RECORD = "RECORD"
DIRECT_URL = "direct_url.json"
# Marks of the lines of a record that differ between two installs of the same code.
VARYING = (b"../", b".dist-info/", b".pyc,")
SCRIPTS = (b"bin/", b"Scripts/")

_first_hashes: dict[tuple[str, str], bytes] = {}


class Origin(Enum):
    """Where an installer took a module from."""

    INDEX = auto()
    #: A wheel file, an archive or a repository.
    URL = auto()
    #: A folder of source code, as with `pip install .`.
    FOLDER = auto()
    UNRECORDED = auto()


@cache
def origin(name: str, file: str) -> Origin:
    """Tell where the module came from."""
    if info := _direct_info(name, file):
        is_folder = b'"dir_info"' in _read(info / DIRECT_URL)
        return Origin.FOLDER if is_folder else Origin.URL
    return Origin.INDEX if _info(name, file, RECORD) else Origin.UNRECORDED


def build(name: str, file: str) -> bytes:
    """Return the hashes of the files that came with it: none, if from an index.

    After a reinstall this process may hold either build, so that both count.
    """
    changed = None
    with suppress(OSError):
        changed = os.stat(_split(name, file)[0]).st_mtime_ns
    now = _hashes(name, file, changed)
    first = _first_hashes.setdefault((name, file), now)
    return now if now == first else first + b"\0" + now


@cache
def _hashes(name: str, file: str, folder_changed: int | None) -> bytes:
    """Read the record again whenever its folder has changed."""
    info = _direct_info(name, file)
    lines = _read(info / RECORD).splitlines() if info else []
    return b"\n".join(sorted(filter(_is_steady, lines)))


def _is_steady(line: bytes) -> bool:
    return not (line.startswith(SCRIPTS) or any(mark in line for mark in VARYING))


def _direct_info(name: str, file: str) -> Path | None:
    info = _info(name, file, DIRECT_URL)  # few have one, so this reads little
    if info is None or info != _info(name, file, RECORD):
        return None
    # conda's packages keep the note of the folder in which they were built.
    return None if b"conda" in _read(info / "INSTALLER") else info


def _info(name: str, file: str, having: str) -> Path | None:
    """Return the `.dist-info` that lists a module, of those `having` some file.

    It is the newest, since `pip install --target` leaves those of earlier versions.
    """
    folder, path = _split(name, file)
    entry = f"\n{path},".encode(errors="replace")
    with suppress(OSError):
        infos = sorted(one.parent for one in folder.glob(f"*.dist-info/{having}"))
        for info in sorted(infos, key=os.path.getmtime, reverse=True):
            if entry in b"\n" + _read(info / RECORD):
                return info
    return None


def _split(name: str, file: str) -> tuple[Path, str]:
    """Return the folder into which a module was installed, and its path there."""
    parts = Path(file).parts
    depth = name.count(".") + 1 + parts[-1].startswith("__init__.")
    return Path(*parts[:-depth]), "/".join(parts[-depth:])


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
