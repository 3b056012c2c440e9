"""A pool on the Dask client behind joblib's "dask" backend.

The backend's own `submit` never reports a task whose worker died, and cannot send the
data again once the workers that held it are gone. The client's futures can.
"""

import pickle
import queue
import time
from collections import deque
from collections.abc import Hashable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
from distributed import KilledWorker

from sklearn_hpo.execution.interrupts import interruptible
from sklearn_hpo.execution.pool import Crashed, Function, Result, attempt, pickled

# How often the cluster is asked for its workers: they may come and go.
POLL_SECONDS = 0.5
# Workers in a row that may be lost while they are being sent the function.
MAX_FAILED_SENDS = 10


@dataclass(frozen=True)
class _Assignment:
    key: Hashable
    #: Pickled, or Dask would search it for keys and calls of its own.
    task: bytes
    is_retry: bool = False
    worker: str = ""


def _run(function: Function, task: bytes) -> bytes:
    return pickled(attempt(function, pickle.loads(task)))


class DaskPool:
    """Keep each of the cluster's threads busy with one task.

    Each worker gets the function under a key of its own. Dask's memory manager would
    drop the replicas of a shared key, and a task that kills its worker would be passed
    on to kill others. As it is, a dead worker's tasks are cancelled. Each is tried
    again with a worker to itself, so that only a guilty one is lost twice.
    """

    can_abandon = False  # a task would keep its thread, into the next search

    def __init__(self, function: Function, backend: Any) -> None:
        self._function = function
        self._client = backend.client
        self._options = backend.submit_kwargs
        #: By worker: its number of threads, and the future of its function.
        self._threads: dict[str, int] = {}
        self._copies: dict[str, Any] = {}
        self._waiting: deque[_Assignment] = deque()
        self._running: dict[Any, _Assignment] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._n_failed_sends = 0
        self._find_workers()

    @property
    def n_idle(self) -> int:
        return 0 if self._waiting else sum(self._free_threads().values())

    def submit(self, key: Hashable, task: Any) -> None:
        self._waiting.append(_Assignment(key, cloudpickle.dumps(task)))
        self._start_waiting()

    def collect(self) -> list[tuple[Hashable, Result]]:
        try:
            with interruptible():
                results = self._hear(self._done.get(timeout=POLL_SECONDS))
        except queue.Empty:
            results = []
        if time.monotonic() - self._found_at > POLL_SECONDS:
            self._find_workers()
        self._start_waiting()
        return results

    def close(self) -> None:
        """Cancel what is still running, and free the workers' memory."""
        self._client.cancel([*self._running, *self._copies.values()])

    def _hear(self, future: Any) -> list[tuple[Hashable, Result]]:
        assignment = self._running.pop(future)
        try:
            return [(assignment.key, pickle.loads(future.result()))]
        except KilledWorker, CancelledError:
            self._copies.pop(assignment.worker, None)
            self._find_workers()
        if assignment.is_retry:
            return [(assignment.key, Crashed("on the Dask cluster"))]
        self._waiting.append(replace(assignment, is_retry=True))
        return []

    def _find_workers(self) -> None:
        self._threads = self._client.nthreads(self._options.get("workers"))
        self._copies = {w: f for w, f in self._copies.items() if w in self._threads}
        self._found_at = time.monotonic()

    def _free_threads(self) -> dict[str, int]:
        free = dict(self._threads)
        for assignment in self._running.values():
            n_left = free.pop(assignment.worker, 0) - 1
            if n_left > 0 and not assignment.is_retry:
                free[assignment.worker] = n_left
        return free

    def _start_waiting(self) -> None:
        while self._waiting:
            free = self._free_threads()
            if self._waiting[0].is_retry:
                free = {w: n for w, n in free.items() if n == self._threads[w]}
            if not free:
                return
            worker = max(free, key=free.__getitem__)
            if self._provide(worker):
                self._start(replace(self._waiting.popleft(), worker=worker))

    def _provide(self, worker: str) -> bool:
        """Send a worker the function if it lacks it. Tell whether it now has it."""
        if worker in self._copies and self._copies[worker].status == "finished":
            return True
        try:
            with interruptible():
                (self._copies[worker],) = self._client.scatter(
                    [self._function], workers=[worker], hash=False, timeout=POLL_SECONDS
                )
        except OSError as error:
            self._n_failed_sends += 1
            if self._n_failed_sends == MAX_FAILED_SENDS:
                error.add_note("Dask workers keep dying as they receive the data.")
                raise
            del self._threads[worker]
            return False
        self._n_failed_sends = 0
        return True

    def _start(self, assignment: _Assignment) -> None:
        place = {"workers": [assignment.worker], "allow_other_workers": True}
        future = self._client.submit(
            _run,
            self._copies[assignment.worker],
            assignment.task,
            **{**self._options, **place, "pure": False},
        )
        self._running[future] = assignment
        future.add_done_callback(self._done.put)


@contextmanager
def dask_pool(function: Function, backend: Any) -> Iterator[DaskPool]:
    """Open a `DaskPool`."""
    pool = DaskPool(function, backend)
    try:
        with backend.retrieval_context():
            yield pool
    finally:
        pool.close()
