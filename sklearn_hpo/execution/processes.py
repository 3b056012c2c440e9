"""A pool of local processes, in which a crash or a timeout costs one task only."""

import math
import os
import pickle
import sys
import threading
import time
from collections import deque
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import wait
from multiprocessing.util import Finalize, is_exiting
from typing import Any

from sklearn_hpo.execution.interrupts import hold_interrupts, interruptible
from sklearn_hpo.execution.pool import (
    Crashed,
    Function,
    NoWorkerError,
    Raised,
    Result,
    TimedOut,
)
from sklearn_hpo.execution.shared_file import SharedFile, share
from sklearn_hpo.execution.worker import Job, Signal, Worker
from sklearn_hpo.warning import warn

# At the end of a search, how long to wait for a worker's needless task before killing
# it. Longer saves starting another in its place, and delays this search.
GRACE_SECONDS = 0.2
# Workers in a row that may die before they are ready, for each one of the pool.
MAX_FAILED_STARTS = 3
# How long the end of a time budget may go unseen, or a worker's death when its own
# child keeps its pipe open.
POLL_SECONDS = 0.2


@cache
def _spares(pid: int) -> deque[Worker]:
    """Return the idle workers that this process keeps for its next search."""
    spares: deque[Worker] = deque()
    # This runs before multiprocessing waits for its children at exit.
    Finalize(None, _kill_all, args=(spares,), exitpriority=10)
    return spares


def _kill_all(workers: Collection[Worker]) -> None:
    for worker in workers:
        worker.kill()
    for worker in workers:  # afterwards, so that they free their memory side by side
        worker.close()


def _take_worker(environment: dict[str, str]) -> Worker:
    spares = _spares(os.getpid())
    while True:
        try:
            worker = spares.pop()
        except IndexError:
            return Worker(environment)
        if worker.environment == environment and worker.process.is_alive():
            return worker
        _kill_all([worker])


@dataclass
class _Assignment:
    key: Hashable
    task: Any
    is_retry: bool = False
    deadline: float = math.inf


class ProcessPool:
    """Run each task alone in a process.

    A task whose worker dies is tried once more, since the kill may have come from
    outside or been another task's doing, as when memory runs out.
    """

    can_abandon = True

    def __init__(
        self,
        job: Job,
        function: SharedFile,
        n_workers: int,
        environment: dict[str, str],
        timeout: float | None,
    ) -> None:
        self._job = job
        self._function = function
        self._n_workers = n_workers
        self._environment = environment
        self._timeout = math.inf if timeout is None else timeout
        self._idle: list[Worker] = []
        #: Workers that are loading the job (None) or running a task.
        self._busy: dict[Worker, _Assignment | None] = {}
        self._retries: deque[_Assignment] = deque()
        self._n_failed_starts = 0

    @property
    def n_idle(self) -> int:
        return len(self._idle)

    def submit(self, key: Hashable, task: Any) -> None:
        self._assign(_Assignment(key, task))

    def collect(self) -> list[tuple[Hashable, Result]]:
        if is_exiting() and threading.current_thread().daemon:
            raise SystemExit  # or the interpreter would wait for the whole search
        self._recruit()
        deadline = min((a.deadline for a in self._busy.values() if a), default=math.inf)
        results = self._listen(deadline)
        for worker, assignment in list(self._busy.items()):
            overdue = assignment and assignment.deadline <= time.monotonic()
            if assignment and overdue and not wait([worker.connection], 0):
                del self._busy[worker]
                _kill_all([worker])
                results.append((assignment.key, TimedOut(self._timeout)))
        while self._retries and self._idle:
            self._assign(self._retries.popleft())
        return results

    def drain(self) -> None:
        """Give the busy workers a moment to become idle."""
        deadline = time.monotonic() + GRACE_SECONDS
        while any(w.was_hired for w in self._busy) and time.monotonic() < deadline:
            self._listen(deadline)

    def close(self, keep_idle: bool) -> None:
        """Kill the workers, or else leave as many idle ones for the next search."""
        if not keep_idle:
            _kill_all([*self._busy, *self._idle])
            return
        occupied = [worker for worker in self._busy if worker.was_hired]
        _kill_all(occupied)
        spares = _spares(os.getpid())
        with suppress(OSError):  # for want of a spare, no search must lose its results
            spares.extend(Worker(self._environment) for _ in occupied)
        spares.extend(worker for worker in self._busy if not worker.was_hired)
        for worker in self._idle:
            worker.send(Signal.RELEASE)
            spares.append(worker)

    def _recruit(self) -> None:
        for n_present in range(len(self._idle) + len(self._busy), self._n_workers):
            try:
                worker = _take_worker(self._environment)
            except OSError as error:
                self._make_do_with(n_present, f"cannot be started ({error})")
                return
            self._busy[worker] = None
            # Writing to one that is still starting can block, on Windows for ever.
            if not worker.is_new:
                worker.hire(self._job, self._function)

    def _assign(self, assignment: _Assignment) -> None:
        worker = self._idle.pop()
        self._busy[worker] = assignment
        worker.send(assignment.task)

    def _listen(self, deadline: float) -> list[tuple[Hashable, Result]]:
        workers: dict[Any, Worker] = {
            worker.connection: worker for worker in (*self._idle, *self._busy)
        }
        seconds = min(max(deadline - time.monotonic(), 0), POLL_SECONDS)
        with interruptible():
            ready = wait(list(workers), seconds)
        heard = [self._hear(workers[pipe]) for pipe in ready]
        if not ready:
            heard = [
                self._bury(w) for w in workers.values() if not w.process.is_alive()
            ]
        return [result for result in heard if result is not None]

    def _hear(self, worker: Worker) -> tuple[Hashable, Result] | None:
        """Read one message of a worker, and return its task's result if it is that."""
        assignment = self._busy.get(worker)
        try:
            content = worker.connection.recv_bytes()
        except EOFError, OSError:
            return self._bury(worker)
        message = pickle.loads(content)
        if message is Signal.BORN:
            worker.hire(self._job, self._function)
            return None
        if assignment is not None and message is Signal.STARTED:
            assignment.deadline = time.monotonic() + self._timeout
            return None
        if assignment is None and isinstance(message, Raised):
            message.exception.add_note(
                "A worker could not unpickle the search's inputs."
            )
            raise message.exception
        del self._busy[worker]
        self._idle.append(worker)
        if worker.is_new:
            worker.is_new, self._n_failed_starts = False, 0
        return None if assignment is None else (assignment.key, message)

    def _bury(self, worker: Worker) -> tuple[Hashable, Result] | None:
        assignment = self._busy.pop(worker, None)
        if worker in self._idle:
            self._idle.remove(worker)
        worker.process.join(1)  # its pipe closes a moment before it has an exit code
        worker.kill()
        cause = worker.close()
        if assignment is None:
            self._n_failed_starts += worker.is_new
            if self._n_failed_starts >= MAX_FAILED_STARTS * self._n_workers:
                left = [*self._idle, *self._busy]
                # With none started, one that is still loading may yet get through.
                n_sound = sum(not one.is_new for one in left) or min(len(left), 1)
                self._make_do_with(
                    n_sound, f"keep dying before their first fit ({cause})"
                )
        elif assignment.is_retry:
            return assignment.key, Crashed(cause)
        else:
            self._retries.append(_Assignment(assignment.key, assignment.task, True))
        return None

    def _make_do_with(self, n_workers: int, why: str) -> None:
        problem = f"Worker processes {why}. Lower n_jobs, or free some memory."
        if not n_workers:
            raise NoWorkerError(problem)
        self._n_workers, self._n_failed_starts = n_workers, 0
        warn(f"{problem} The search goes on with {n_workers}.")


@contextmanager
def process_pool(
    function: Function,
    n_workers: int,
    *,
    environment: dict[str, str],
    nested_backend: Any,
    folder: str,
    timeout: float | None,
) -> Iterator[ProcessPool]:
    """Open a `ProcessPool`. Its workers start when they are first needed."""
    with hold_interrupts(), share(function, folder) as shared:
        job = Job(nested_backend, list(sys.path), os.getcwd(), os.environ | environment)
        pool = ProcessPool(job, shared, n_workers, environment, timeout)
        interrupted = False
        try:
            yield pool
            pool.drain()
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            pool.close(keep_idle=not (interrupted or is_exiting()))
