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


def _handler() -> Any:
    """Return the SIGINT handler, or None in a thread that it never interrupts."""
    if threading.current_thread() is threading.main_thread():
        return signal.getsignal(signal.SIGINT)
    return None


@contextmanager
def hold_interrupts() -> Iterator[None]:
    """Put Ctrl-C off until the next `interruptible` block, or the end of this one."""
    handler = _handler()
    if not callable(handler) or (isinstance(handler, _Gate) and not handler.is_open):
        yield
        return
    gate = _Gate(handler)
    signal.signal(signal.SIGINT, gate)
    try:
        yield
    finally:
        gate.is_open = True  # a handler that was set meanwhile stays, and may call it
        if _handler() is gate:
            signal.signal(signal.SIGINT, handler)
    if gate.interrupted:
        raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """Within `hold_interrupts`, raise on Ctrl-C, even if the block swallows it.

    scikit-learn's MLPs do, and return a half-trained model.
    """
    gate = _handler()
    if not isinstance(gate, _Gate):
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
    gate = _handler()
    if isinstance(gate, _Gate) and gate.interrupted:
        raise KeyboardInterrupt
