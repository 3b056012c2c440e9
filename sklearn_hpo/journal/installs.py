"""What installers wrote down of a module, given its name and its file.

A `.dist-info` folder has a `RECORD` of the installed files, with their hashes, and a
`direct_url.json` if they came from a path or a URL and not from an index. The record
of an editable install lists no source file.
"""

from contextlib import suppress
from functools import cache
from pathlib import Path

RECORD = "RECORD"
DIRECT_URL = "direct_url.json"
# Marks of the lines of a record that differ between two installs of the same code.
VARYING = (b"../", b".dist-info/", b".pyc,")


def is_recorded(name: str, file: str) -> bool:
    """Tell whether an installer put the module where it is."""
    return _info(name, file, RECORD) is not None


def is_from_folder(name: str, file: str) -> bool:
    """Tell whether it was built from a folder, as by `pip install .`."""
    info = _direct_info(name, file)
    return info is not None and b'"dir_info"' in _read(info / DIRECT_URL)


@cache
def direct_hashes(name: str, file: str) -> bytes:
    """Return the hashes of the files that came with it, if they came from no index."""
    info = _direct_info(name, file)
    lines = _read(info / RECORD).splitlines() if info else []
    steady = (line for line in lines if not any(mark in line for mark in VARYING))
    return b"\n".join(sorted(steady))


def _direct_info(name: str, file: str) -> Path | None:
    info = _info(name, file, DIRECT_URL)
    # conda's packages keep the note of the folder in which they were built.
    return None if info and b"conda" in _read(info / "INSTALLER") else info


@cache
def _info(name: str, file: str, having: str) -> Path | None:
    """Return the `.dist-info` that lists a module, of those `having` some file."""
    parts = Path(file).parts
    depth = name.count(".") + 1 + parts[-1].startswith("__init__.")
    entry = f"\n{'/'.join(parts[-depth:])},".encode(errors="replace")
    with suppress(OSError):
        for path in Path(*parts[:-depth]).glob(f"*.dist-info/{having}"):
            if entry in b"\n" + _read(path.with_name(RECORD)):
                return path.parent
    return None


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
