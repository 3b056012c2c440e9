"""Pass an open file over a pipe, for another process to read."""

import os
import sys
from multiprocessing import reduction
from typing import Any

if sys.platform == "win32":
    import _winapi
    import msvcrt

    def send_descriptor(connection: Any, descriptor: int, pid: int) -> None:
        # `send_handle` would give a handle that can only be written to.
        handle = msvcrt.get_osfhandle(descriptor)
        connection.send(reduction.DupHandle(handle, _winapi.GENERIC_READ, pid))

    def receive_descriptor(connection: Any) -> int:
        return msvcrt.open_osfhandle(connection.recv().detach(), os.O_RDONLY)

else:
    # After `socket.setdefaulttimeout`, both calls leave the pipe non-blocking.

    def send_descriptor(connection: Any, descriptor: int, pid: int) -> None:
        reduction.send_handle(connection, descriptor, pid)
        os.set_blocking(connection.fileno(), True)

    def receive_descriptor(connection: Any) -> int:
        descriptor = reduction.recv_handle(connection)
        os.set_blocking(connection.fileno(), True)
        return descriptor
