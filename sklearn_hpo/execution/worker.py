"""A worker process: its main loop, and the parent's handle on it.

joblib's own pool cannot say which task killed a worker, nor stop one task and spare
the others. So each worker is a loky process of its own, on a pipe of its own.
"""

import faulthandler
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import cloudpickle
import psutil
from joblib import parallel_config

from sklearn_hpo.execution.joblib_internals import (
    LokyProcess,
    start_resource_trackers,
)
from sklearn_hpo.execution.lifeline import Lifeline, hang_on
from sklearn_hpo.execution.pool import Function, Raised, attempt, pickled
from sklearn_hpo.execution.shared_file import SharedFile, receive

# How long a worker waits for another search, as joblib's do: a start takes a second.
IDLE_SECONDS = 300


class Signal(Enum):
    """Messages with no content."""

    BORN = auto()  # from the worker: its imports are done, and it reads its pipe
    READY = auto()  # from the worker: the function is loaded
    STARTED = auto()  # from the worker: the task is unpickled, and its clock runs
    RELEASE = auto()  # to the worker: forget the function


@dataclass(frozen=True)
class Job:
    """The first message of a search: how to import its function, and how to run it."""

    nested_backend: Any
    sys_path: list[str]
    directory: str
    variables: dict[str, str]


class Worker:
    """The parent's end of a worker process."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        #: Whether it has yet to load its first job.
        self.is_new = True
        #: Whether it has been sent a job. Until then any search can use it.
        self.was_hired = False
        self.connection, theirs = multiprocessing.Pipe()
        self._lifeline = Lifeline()
        self.process = LokyProcess(
            target=_serve, args=(theirs, self._lifeline.workers_end), env=environment
        )
        with theirs, _sigint_blocked():
            try:
                self.process.start()
            except UnboundLocalError as error:  # loky's, in place of an OSError
                raise error.__context__ or error from None

    def hire(self, job: Job, function: SharedFile) -> None:
        """Have the worker load a function. It answers with READY or the error."""
        self.was_hired = True
        self.send(job)
        try:
            function.send(self.connection, self.process.pid)
        except OSError, RuntimeError:  # macOS has the latter for a dead worker
            self.kill()  # if it lives, it would wait for the rest for ever

    def send(self, message: Any) -> None:
        """Send a message. If the worker has died, the next read finds that out."""
        content = cloudpickle.dumps(message)
        with suppress(OSError):
            self.connection.send_bytes(content)

    def kill(self) -> None:
        """Kill the process and its children, and do not wait for them."""
        if self.process.is_alive():
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(self.process.pid)
                for child in process.children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
                process.kill()

    def close(self) -> str:
        """Wait for the process to end, and say how it did."""
        self.process.join()
        self.connection.close()
        self._lifeline.cut()
        code = self.process.exitcode
        if code is not None and code < 0:
            return f"signal {-code}, {signal.strsignal(-code)}"
        return f"exit code {code}"


@contextmanager
def _sigint_blocked() -> Iterator[None]:
    """Keep Ctrl-C from a child during its imports: it inherits the signal mask."""
    if sys.platform == "win32":
        yield
        return
    start_resource_trackers()  # which clears the mask
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _serve(connection: Any, lifeline: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent decides
    hang_on(lifeline)
    faulthandler.enable()
    gc.freeze()  # so that collections pass over the imports
    born = time.time()
    with suppress(EOFError, ConnectionError):
        connection.send(Signal.BORN)
        while connection.poll(IDLE_SECONDS) and not _edited_since(born):
            _run_job(connection)
            gc.collect()


def _edited_since(moment: float) -> bool:
    """Tell whether an imported module has changed, and the parent may have reloaded."""
    for module in list(sys.modules.values()):
        with suppress(KeyError, OSError, TypeError):
            status = os.stat(vars(module)["__file__"])
            # A file that is moved into place keeps its time of modification.
            if any(
                moment < t <= time.time() for t in (status.st_mtime, status.st_ctime)
            ):
                return True
    return False


def _run_job(connection: Any) -> None:
    job = connection.recv()
    sys.path[:] = job.sys_path
    os.chdir(job.directory)
    os.environ.clear()
    os.environ.update(job.variables)
    loaded = attempt(receive, connection)
    if isinstance(loaded, Raised):
        connection.send_bytes(pickled(loaded))
        return
    connection.send(Signal.READY)
    with parallel_config(backend=job.nested_backend):
        while _run_task(connection, loaded.value):
            pass


def _run_task(connection: Any, function: Function) -> bool:
    result = attempt(pickle.loads, connection.recv_bytes())
    if not isinstance(result, Raised):
        if result.value is Signal.RELEASE:
            return False
        connection.send(Signal.STARTED)
        result = attempt(function, result.value)
    with suppress(AttributeError, OSError, ValueError):  # not the fit's fault
        sys.stdout.flush()
    connection.send_bytes(pickled(result))
    return True
