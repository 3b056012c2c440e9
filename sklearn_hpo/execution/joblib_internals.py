"""Every private name that is taken from joblib, in one place to watch."""

import multiprocessing.resource_tracker
from typing import Any

from joblib import Parallel
from joblib._memmapping_reducer import _get_backing_memmap as backing_memmap
from joblib._memmapping_reducer import _get_temp_dir
from joblib._parallel_backends import (
    LokyBackend,
    MultiprocessingBackend,
)
from joblib.externals.loky.backend import resource_tracker
from joblib.externals.loky.backend.process import LokyProcess
from joblib.parallel import BatchedCalls

__all__ = [
    "BatchedCalls",
    "LokyBackend",
    "LokyProcess",
    "MultiprocessingBackend",
    "backend_of",
    "backing_memmap",
    "start_resource_trackers",
    "temp_folder",
    "worker_environment",
]


def backend_of(parallel: Parallel) -> Any:
    """Return the backend that joblib has picked for `parallel`."""
    return parallel._backend


def start_resource_trackers() -> None:
    """Start the two helper processes that the first `LokyProcess` would start."""
    resource_tracker.ensure_running()
    multiprocessing.resource_tracker.ensure_running()


def temp_folder(parallel: Parallel) -> str:
    """Return the folder in which joblib would share data with workers."""
    chosen = parallel._backend_kwargs.get("temp_folder")
    return _get_temp_dir("", chosen)[0]


def worker_environment(backend: Any, n_workers: int) -> dict[str, str]:
    """Return the variables with which joblib limits a worker's native threads."""
    return backend._prepare_worker_env(n_workers)
