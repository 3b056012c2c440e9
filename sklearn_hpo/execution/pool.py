"""What every kind of pool offers, and the ways in which a task can end."""

import pickle
import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import cloudpickle

type Function = Callable[[Any], Any]


@dataclass(frozen=True)
class Returned:
    value: Any


@dataclass(frozen=True)
class Raised:
    exception: BaseException


@dataclass(frozen=True)
class TimedOut:
    seconds: float


@dataclass(frozen=True)
class Crashed:
    """The task killed its worker, and did so again when it was retried."""

    detail: str


type Result = Returned | Raised | TimedOut | Crashed


class NoWorkerError(RuntimeError):
    """The pool has no worker left, and cannot start one."""


class Pool(Protocol):
    """Workers that have each been given the function once."""

    #: Whether it can be closed without waiting for its tasks. If so, `collect` returns
    #: within a moment, also when nothing has ended.
    can_abandon: bool

    @property
    def n_idle(self) -> int:
        """How many tasks would start at once."""

    def submit(self, key: Hashable, task: Any) -> None:
        """Start a task on an idle worker."""

    def collect(self) -> list[tuple[Hashable, Result]]:
        """Wait until a task ends or a worker is ready, and return what has ended."""


def attempt(function: Function, task: Any) -> Returned | Raised:
    """Call `function`, and return its exception instead of raising it."""
    try:
        return Returned(function(task))
    except Exception as exception:
        return Raised(exception)


def pickled(result: Returned | Raised) -> bytes:
    """Pickle a result for another process, or else the reason that it cannot be."""
    if isinstance(result, Returned):
        dumped = attempt(cloudpickle.dumps, result)
        return dumped.value if isinstance(dumped, Returned) else pickled(dumped)
    exception = result.exception
    trace = "".join(traceback.format_exception(exception))
    try:
        pickle.loads(cloudpickle.dumps(exception))
    except Exception:
        exception = RuntimeError(f"{type(exception).__name__}: {exception}")
    exception.add_note(f"In the worker:\n{trace}")
    return cloudpickle.dumps(Raised(exception))
