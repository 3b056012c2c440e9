"""The pool of `n_jobs=1`: tasks run in the caller's own thread."""

from collections.abc import Hashable
from typing import Any

from sklearn_hpo.execution.interrupts import interruptible
from sklearn_hpo.execution.pool import Function, Result, attempt


class InlinePool:
    """Run the one submitted task when its result is asked for."""

    can_abandon = False

    def __init__(self, function: Function) -> None:
        self._function = function
        self._queue: list[tuple[Hashable, Any]] = []

    @property
    def n_idle(self) -> int:
        return 1 - len(self._queue)

    def submit(self, key: Hashable, task: Any) -> None:
        self._queue.append((key, task))

    def collect(self) -> list[tuple[Hashable, Result]]:
        key, task = self._queue.pop()
        with interruptible():
            return [(key, attempt(self._function, task))]
