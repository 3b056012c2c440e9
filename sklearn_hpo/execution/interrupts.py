"""Let Ctrl-C in only where it leaves a search's records and workers in order."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class _Gate:
    """A SIGINT handler that holds back another's first `KeyboardInterrupt`."""

    def __init__(self, handler: Callable[..., Any]) -> None:
        self.is_open = False
        self.interrupted = False
        self._handler = handler

    def __call__(self, *arguments: Any) -> None:
        try:
            self._handler(*arguments)
        except KeyboardInterrupt:
            is_second, self.interrupted = self.interrupted, True
            if self.is_open or is_second:
                raise


# The main thread's, the innermost last. Another's handler may stand in front of them.
_gates: list[_Gate] = []


def _in_main_thread() -> bool:
    """Tell whether this is the one thread that a signal interrupts."""
    return threading.current_thread() is threading.main_thread()


def _gate() -> _Gate | None:
    return _gates[-1] if _gates and _in_main_thread() else None


@contextmanager
def hold_interrupts() -> Iterator[None]:
    """Put Ctrl-C off until the next `interruptible` block, or the end of this one."""
    handler, outer = signal.getsignal(signal.SIGINT), _gate()
    if not (_in_main_thread() and callable(handler)) or (outer and not outer.is_open):
        yield
        return
    gate = _Gate(handler)
    signal.signal(signal.SIGINT, gate)
    _gates.append(gate)
    try:
        yield
    finally:
        _gates.pop()
        gate.is_open = True  # a handler that was set meanwhile stays, and may call it
        if signal.getsignal(signal.SIGINT) is gate:
            signal.signal(signal.SIGINT, handler)
    if gate.interrupted:
        raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """Within `hold_interrupts`, raise on Ctrl-C, even if the block swallows it.

    scikit-learn's MLPs do, and return a half-trained model.
    """
    if (gate := _gate()) is None:
        yield
        return
    was_open, gate.is_open = gate.is_open, True
    try:
        raise_if_interrupted()
        yield
    finally:
        gate.is_open = was_open
    raise_if_interrupted()


def raise_if_interrupted() -> None:
    """Raise the `KeyboardInterrupt` that is being held, if there is one."""
    if (gate := _gate()) and gate.interrupted:
        raise KeyboardInterrupt
