"""Pick the pool that joblib's active backend and `n_jobs` call for."""

import multiprocessing
import sys
from contextlib import AbstractContextManager, nullcontext

from joblib import Parallel

from sklearn_hpo.execution import joblib_internals as internals
from sklearn_hpo.execution.backends import backend_pool
from sklearn_hpo.execution.inline import InlinePool
from sklearn_hpo.execution.pool import Function, Pool
from sklearn_hpo.execution.processes import process_pool

# One call can wait for no more pipes than about this. joblib has the same limit.
MAX_WINDOWS_WORKERS = 61


def open_pool(
    function: Function, n_jobs: int | None, timeout: float | None
) -> AbstractContextManager[Pool]:
    """Return a pool that runs `function`, each call for `timeout` seconds at most."""
    parallel = Parallel(n_jobs=n_jobs)
    backend = internals.backend_of(parallel)
    n_workers = backend.effective_n_jobs(parallel.n_jobs)
    name = type(backend).__name__
    is_dask = name == "DaskDistributedBackend"  # by name: Dask is an optional extra
    local = type(backend) in (internals.LokyBackend, internals.MultiprocessingBackend)
    if timeout is not None and not local:
        # Inside another parallel loop joblib picks threads; the user has not.
        if is_dask or not backend.nesting_level:
            raise ValueError(
                f"fit_timeout needs a backend that can stop a fit, and {name} cannot. "
                "Use joblib's default backend, 'loky', or set fit_timeout=None."
            )
        local = True
    if timeout is not None and multiprocessing.current_process().daemon:
        raise ValueError(
            "fit_timeout needs a process to fit in, and a daemonic process cannot "
            "start one. Run the outer loop on joblib's default backend, 'loky', or set "
            "fit_timeout=None."
        )
    if is_dask:
        # Not `lazy`: without Dask, that would fail whatever lists this module's names.
        from sklearn_hpo.execution.dask import dask_pool

        return dask_pool(function, backend)
    if n_workers == 1 and timeout is None:
        return nullcontext(InlinePool(function))
    if not local:
        return backend_pool(function, parallel, n_workers)
    return process_pool(
        function,
        min(n_workers, MAX_WINDOWS_WORKERS) if sys.platform == "win32" else n_workers,
        environment=internals.worker_environment(backend, n_workers),
        nested_backend=backend.get_nested_backend()[0],
        folder=internals.temp_folder(parallel),
        timeout=timeout,
    )
