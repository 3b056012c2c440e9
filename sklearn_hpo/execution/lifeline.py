"""Tie a worker's life, and its children's, to the process that started it."""

import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.connection import wait
from multiprocessing.util import register_after_fork
from typing import Any


class Lifeline:
    """A pipe that carries nothing. It breaks when the parent ends, in whatever way."""

    def __init__(self) -> None:
        self.workers_end, self._parents_end = multiprocessing.Pipe(duplex=False)
        register_after_fork(self, Lifeline.cut)  # a copy would keep it whole

    def cut(self) -> None:
        """Break the pipe, which also ends the children that a dead worker has left."""
        self._parents_end.close()
        self.workers_end.close()


def hang_on(workers_end: Any) -> None:
    """In a worker, arrange to die when the lifeline breaks."""
    if sys.platform == "linux":
        import fcntl

        # The kernel does the killing: no thread runs while a fit hangs with the GIL.
        os.setpgid(0, 0)
        fcntl.fcntl(workers_end, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(workers_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(workers_end, fcntl.F_SETFL, os.O_ASYNC)
    else:
        threading.Thread(target=_exit_after, args=(workers_end,), daemon=True).start()


def _exit_after(workers_end: Any) -> None:
    wait([workers_end])
    os._exit(1)
