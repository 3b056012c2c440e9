"""A pool on any joblib backend's own `submit`: threads, or a third party's."""

import queue
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from joblib import Parallel

from sklearn_hpo.execution.interrupts import interruptible
from sklearn_hpo.execution.joblib_internals import BatchedCalls, backend_of
from sklearn_hpo.execution.pool import Function, Result, attempt

POLL_SECONDS = 0.1


class BackendPool:
    """Submit tasks one by one, and hear of each through its callback."""

    can_abandon = False

    def __init__(self, function: Function, backend: Any, n_workers: int) -> None:
        self.n_idle = n_workers
        self._function = function
        self._backend = backend
        self._done: queue.SimpleQueue[tuple[Hashable, Any]] = queue.SimpleQueue()
        self._futures: dict[Hashable, Any] = {}

    def submit(self, key: Hashable, task: Any) -> None:
        call: Any = attempt, (self._function, task), {}
        batch = BatchedCalls([call], self._backend.get_nested_backend())
        self.n_idle -= 1
        self._futures[key] = self._backend.submit(
            batch, callback=lambda out: self._done.put((key, out))
        )

    def collect(self) -> list[tuple[Hashable, Result]]:
        key, out = self._next_done()
        self.n_idle += 1
        future = self._futures.pop(key)
        if self._backend.supports_retrieve_callback:
            (result,) = self._backend.retrieve_result_callback(out)
        else:
            (result,) = self._backend.retrieve_result(future)
        return [(key, result)]

    def _next_done(self) -> tuple[Hashable, Any]:
        while True:  # on Windows, Ctrl-C does not break into a wait with no end
            with interruptible(), suppress(queue.Empty):
                return self._done.get(timeout=POLL_SECONDS)

    def drain(self) -> None:
        """Wait for the tasks that turned out needless: a thread cannot be stopped."""
        while self._futures:
            self.collect()


@contextmanager
def backend_pool(
    function: Function, parallel: Parallel, n_workers: int
) -> Iterator[BackendPool]:
    """Open a `BackendPool` on the backend of `parallel`."""
    with parallel:
        backend = backend_of(parallel)
        backend.start_call()
        try:
            with backend.retrieval_context():
                pool = BackendPool(function, backend, n_workers)
                yield pool
                pool.drain()
        finally:
            backend.stop_call()
