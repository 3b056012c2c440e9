"""Hand an object to local processes through one file, whose arrays they all map.

The file has no name and travels as a descriptor, so no kill can leave it behind.
"""

import mmap
import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import cloudpickle
import numpy as np

from sklearn_hpo.execution.descriptors import receive_descriptor, send_descriptor
from sklearn_hpo.execution.interrupts import interruptible
from sklearn_hpo.execution.joblib_internals import backing_memmap

ALIGNMENT = 64


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) not in (np.ndarray, np.memmap):
            return super().reducer_override(obj)
        if (by_name := _reduce_mapped(obj)) is not None:
            return by_name
        # NumPy would copy these into the stream, and so into each worker's memory.
        if type(obj) is np.memmap:
            return np.asarray, (np.asarray(obj),)
        if not obj.flags.forc:
            packed = obj.copy(order="K")  # which leaves permuted axes as they are
            axes = np.argsort(packed.strides)[::-1]
            return np.transpose, (packed.transpose(axes), np.argsort(axes).tolist())
        return NotImplemented


def _reduce_mapped(array: np.ndarray) -> Any:
    """Return how to pickle an array by the name of the file it maps, if it maps one.

    joblib's own way scrambles a view that is transposed or reversed.
    """
    whole = backing_memmap(array)
    if not isinstance(whole, np.memmap) or whole.mode == "c" or not array.size:
        return None
    if not (whole.filename and os.path.exists(whole.filename)):
        return None
    mapping = {
        "filename": whole.filename,
        "mode": "r" if whole.mode == "r" else "r+",  # "w+" would empty the file
        "offset": whole.offset,
        "shape": whole.nbytes,
    }
    start = array.ctypes.data - whole.ctypes.data
    return _view_of_file, (mapping, array.shape, array.dtype, start, array.strides)


def _view_of_file(
    mapping: dict[str, Any], shape: Any, dtype: Any, start: int, strides: Any
) -> Any:
    file = np.memmap(dtype=np.uint8, **mapping)
    return np.ndarray(shape, dtype, buffer=file, offset=start, strides=strides)


class SharedFile:
    """An object's pickle, followed by its arrays."""

    def __init__(self, obj: Any, file: IO[bytes]) -> None:
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(file, protocol=5, buffer_callback=buffers.append).dump(obj)
        self._file = file
        self._spans = [(0, file.tell())]
        for buffer in buffers:
            file.write(bytes(-file.tell() % ALIGNMENT))
            start = file.tell()
            file.write(buffer.raw())
            self._spans.append((start, file.tell()))
        file.flush()

    def send(self, connection: Any, pid: int) -> None:
        """Pass the file to a process that calls `receive`."""
        send_descriptor(connection, self._file.fileno(), pid)
        connection.send(self._spans)


def receive(connection: Any) -> Any:
    """Return the shared object. Its arrays share memory until they are written to."""
    descriptor = receive_descriptor(connection)
    with open(descriptor, "rb"):
        view = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
    stream, *buffers = (view[start:end] for start, end in connection.recv())
    return pickle.loads(stream, buffers=buffers)


@contextmanager
def share(obj: Any, folder: str) -> Iterator[SharedFile]:
    """Write `obj` to a temporary file on the file system of `folder`."""
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            with interruptible():
                shared = SharedFile(obj, file)
        except OSError as error:
            with suppress(OSError):  # closing tries to write the rest, and fails anew
                file.close()
            error.add_note(
                f"The search could not write its data to {folder} for the workers. "
                "Set JOBLIB_TEMP_FOLDER to a folder with more room."
            )
            raise
        except (pickle.PicklingError, TypeError) as error:
            error.add_note(
                "With n_jobs or fit_timeout, fits run in other processes, so the "
                "estimator, the scorer and the data must be picklable."
            )
            raise
        yield shared
