"""A journal on disk: one JSON object a line, to which fits are only ever appended.

docs/journal.md specifies the format. Every later release must read what this one
writes, so a change to it takes a new VERSION and a tested migration.
"""

import json
import math
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.util import register_after_fork
from pathlib import Path
from typing import Any, BinaryIO

lazy import portalocker

from sklearn_hpo.journal.journal import Journal, Key
from sklearn_hpo.journal.suffix import earlier_names
from sklearn_hpo.schedulers.records import Outcome, Status
from sklearn_hpo.warning import warn

FORMAT = "sklearn_hpo journal"
VERSION = 1

#: Finds what releases up to 0.2.4 called a journal, where they told libraries apart
#: otherwise. That may take a pass over the data.
type Names = Callable[[], list[str]]


class CheckpointWriteError(OSError):
    """The disk took no more."""


class Checkpoint:
    """An open journal file, which no other search can write to."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file = file
        self.path = path

    def adopt(self, journal: Journal, former_names: Names) -> None:
        """Give `journal` the file's content, and the file the fits that it lacks."""
        seeds, unwritten = (journal.seed, journal.split_seed), journal.outcomes
        self._file.seek(0)
        content = self._file.read()
        *lines, torn = content.split(b"\n")
        if lines:
            header, records = self._read(lines)
            self._claim(header, len(lines[0]), former_names)
            journal.seed, journal.split_seed = header["seed"], header["split_seed"]
            written = {key for key, _ in records}
            # Under other seeds, the folds and the subsamples are other ones.
            same = seeds == (journal.seed, journal.split_seed)
            unwritten = {
                k: o for k, o in unwritten.items() if same and k not in written
            }
            journal.outcomes = _standing(records) | unwritten
        elif not (b'{"format"'.startswith(torn) or torn.startswith(b'{"format"')):
            raise self._damaged(1)
        self._file.seek(len(content) - len(torn))
        if torn:
            self._file.truncate()
        if not lines:
            self._write(
                {
                    "format": FORMAT,
                    "version": VERSION,
                    "fingerprint": journal.fingerprint,
                    "seed": journal.seed,
                    "split_seed": journal.split_seed,
                }
            )
        for key, outcome in unwritten.items():
            self.append(key, outcome)

    def append(self, key: Key, outcome: Outcome) -> None:
        """Record a fit. Once this returns, killing the process cannot lose it."""
        setting, fold, resource = key
        self._write(
            {
                "setting": setting,
                "fold": fold,
                "resource": resource,
                "status": outcome.status.value,
                "score": _to_json(outcome.score),
                "test": _to_json(outcome.test_scores),
                "train": _to_json(outcome.train_scores),
                "fit_time": outcome.fit_time,
                "score_time": outcome.score_time,
                "elapsed": outcome.elapsed,
                "error": outcome.error,
            }
        )

    def _write(self, record: dict[str, Any]) -> None:
        self._write_line(json.dumps(_sealed(record)))

    def _write_line(self, text: str) -> None:
        line = text.encode() + b"\n"
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            raise CheckpointWriteError(
                error.errno,
                f"Cannot write to the checkpoint {self.path} ({error.strerror}). The "
                "fits recorded so far are safe: make room, then fit again to resume.",
            ) from error

    def _read(
        self, lines: list[bytes]
    ) -> tuple[dict[str, Any], list[tuple[Key, Outcome]]]:
        """Return the header, and the fits in their order."""
        number, records = 1, []
        try:
            header = json.loads(lines[0])
            is_newer = header["format"] == FORMAT and header["version"] > VERSION
            if not is_newer:
                _verify(header)
                for number, line in enumerate(lines[1:], 2):  # noqa: B007
                    records.append(_parse(_verify(json.loads(line))))
        except ValueError, KeyError, TypeError, AttributeError:
            raise self._damaged(number) from None
        if is_newer:
            raise ValueError(
                f"The checkpoint {self.path} has format version "
                f"{header['version']}, and this release reads up to {VERSION}. "
                "Upgrade sklearn_hpo."
            )
        return header, records

    def _claim(self, header: dict[str, Any], width: int, former_names: Names) -> None:
        """Check that a header is this search's, and give it today's name if need be."""
        names = [self.path.stem, *earlier_names(self.path.stem)]
        if header["fingerprint"] in names:
            return
        if header["fingerprint"] not in former_names():
            raise ValueError(
                f"The checkpoint {self.path} holds another search's journal. "
                f"Rename it to {header['fingerprint']}.jsonl, or move it away."
            )
        # A former name hangs on more than today's, and may not be found again.
        renamed = _sealed({**header, "fingerprint": names[-1]})
        text = json.dumps(renamed, separators=(",", ":"))  # room for a longer checksum
        if len(text) <= width:  # which may fail only if the file was reformatted
            self._file.seek(0)
            self._write_line(text.ljust(width))

    def _damaged(self, number: int) -> ValueError:
        remedy = "Delete that line to repeat its fit, or move" if number > 1 else "Move"
        return ValueError(
            f"The checkpoint {self.path} is damaged at line {number}, and was left as "
            f"it is. {remedy} the file away to start afresh."
        )


@contextmanager
def open_checkpoint(
    directory: Any, journal: Journal, former_names: Names = list
) -> Iterator[Checkpoint]:
    """Lock the journal's file in `directory`, and bring the two in step."""
    if "://" in str(directory):
        raise ValueError(
            f"checkpoint must be a local directory, such as 'runs', not the URL "
            f"{directory!r}. If a folder has that name, write {str(Path(directory))!r}."
        )
    folder = Path(directory).expanduser()
    if folder.is_file():
        raise ValueError(f"checkpoint must be a directory, and {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{journal.fingerprint}.jsonl"
    if not path.exists():
        _take_over_earlier(path, former_names)
        path.touch()
    with path.open("r+b", buffering=0) as file:
        register_after_fork(file, type(file).close)  # a copy would hold the lock
        try:
            portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except portalocker.AlreadyLocked:
            raise RuntimeError(
                f"Another search is writing to the checkpoint {path}. Wait for it to "
                "end, or give this one another directory."
            ) from None
        try:
            checkpoint = Checkpoint(file, path)
            checkpoint.adopt(journal, former_names)
            yield checkpoint
        finally:
            _flush(file, path)
            portalocker.unlock(file)


def _take_over_earlier(path: Path, former_names: Names) -> None:
    """Give an earlier release's journal today's name, or warn of one that is close."""
    for name in earlier_names(path.stem) + former_names():
        with suppress(FileNotFoundError):
            path.with_stem(name).rename(path)
            return
    stem, has_suffix, _ = path.stem.partition("-")
    if has_suffix and any(path.parent.glob(f"{stem}-*.jsonl")):
        warn(
            f"The search starts afresh, though {path.parent} has a journal of nearly "
            "the same one. What differs is read indirectly, such as a file of a "
            "package that you installed again, or a value in a module that your code "
            "hands on. If a value changes on every run, as a time does, move it to "
            "another module."
        )


def _flush(file: BinaryIO, path: Path) -> None:
    """Wait for the disk. A network drive may report a failed write only now."""
    try:
        os.fsync(file.fileno())
    except OSError as error:
        warn(
            f"The checkpoint {path} may lack its latest fits, since it could not be "
            f"flushed to disk ({error.strerror}). The search's results are whole."
        )


def _standing(records: list[tuple[Key, Outcome]]) -> dict[Key, Outcome]:
    """Return each fit's latest outcome, but for failures whose cause is mended.

    A failed fit that has since succeeded shows that, for all failures before it.
    """
    outcomes: dict[Key, Outcome] = {}
    failed: set[Key] = set()
    mended: set[Key] = set()
    for key, outcome in records:
        if outcome.status is Status.COMPLETE and key in failed:
            mended |= failed
            failed.clear()
        mended.discard(key)
        if outcome.status in (Status.FAILED, Status.CRASHED):
            failed.add(key)
        outcomes[key] = outcome
    return {key: outcome for key, outcome in outcomes.items() if key not in mended}


def _sealed(record: dict[str, Any]) -> dict[str, Any]:
    return {**record, "crc": _crc(record)}


def _crc(record: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(record).encode())


def _verify(record: dict[str, Any]) -> dict[str, Any]:
    if record.pop("crc") != _crc(record):
        raise ValueError("wrong checksum")
    return record


def _parse(record: dict[str, Any]) -> tuple[Key, Outcome]:
    outcome = Outcome(
        Status(record["status"]),
        _from_json(record["score"]),
        _from_json(record["test"]),
        _from_json(record["train"]),
        record["fit_time"],
        record["score_time"],
        record["error"],
        record["elapsed"],
    )
    return (record["setting"], record["fold"], record["resource"]), outcome


def _to_json(scores: Any) -> Any:
    """Spell NaN and the infinities as text, since JSON has no such numbers."""
    if isinstance(scores, dict):
        return {name: _to_json(score) for name, score in scores.items()}
    return scores if scores is None or math.isfinite(scores) else repr(scores)


def _from_json(scores: Any) -> Any:
    if isinstance(scores, dict):
        return {name: _from_json(score) for name, score in scores.items()}
    return scores if scores is None else float(scores)
