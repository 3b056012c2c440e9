"""Workers and backends give the results of `n_jobs=1`, and share the machine."""

import errno
import importlib
import io
import os
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from joblib import Parallel, delayed, parallel_config
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_info

from sklearn_hpo import HyperbandSearchCV, TPESearchCV
from sklearn_hpo.execution import processes, shared_file
from sklearn_hpo.execution.choice import open_pool
from sklearn_hpo.execution.pool import Raised
from tests.long_runs import Probe, X, every_class, logged, probe_search, table, y


def on_a_worker(function, task=None):
    """Return the result of one task on a pool of two processes."""
    with open_pool(function, 2, None) as pool:
        while not pool.n_idle:
            pool.collect()
        pool.submit("key", task)
        while not (results := pool.collect()):
            pass
    return results[0][1]


@every_class
@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_results_do_not_depend_on_the_backend(kind, backend, tmp_path):
    with parallel_config(backend=backend):
        search = probe_search(kind, tmp_path, n_jobs=2).fit(X, y)
    assert table(search) == table(probe_search(kind).fit(X, y))
    ran_here = os.getpid() in {fit[-1] for fit in logged(tmp_path)}
    assert ran_here == (backend == "threading")


def test_no_barrier_holds_workers_behind_a_slow_fit():
    """The first fit ends only once later candidates have overtaken it."""
    others, overtaken = set(), threading.Event()

    class Straggler(Probe):
        def fit(self, X, y=None):
            others.add(self.x)
            if len(others) > 12:
                overtaken.set()
            if self.x == 0.9:
                assert overtaken.wait(60)
            return super().fit(X, y)

    search = probe_search(
        HyperbandSearchCV, estimator=Straggler(), initial_params={"x": 0.9}, n_jobs=4
    )
    with parallel_config(backend="threading"):
        search.set_params(error_score="raise").fit(X, y)
    assert search.stop_reason_ == "n_cycles"


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_arrays_are_shared_and_yet_writable(mode, tmp_path):
    np.save(tmp_path / "mapped.npy", X)
    mapped = np.load(tmp_path / "mapped.npy", mmap_mode=mode)
    arrays = [X, X.T, X[::2], mapped[5:], mapped[5:, 1], mapped[::-1]]
    arrays += [mapped.T, mapped.ravel().reshape(2, -1).T, mapped.T[::-1, 3::2]]
    arrays.append(mapped.view("f8,i4,i4")["f1"])

    def inspect(_):
        assert not any(array.flags.owndata for array in arrays)
        assert {Path(one.base.filename).name for one in arrays[3:]} == {"mapped.npy"}
        copies = [np.array(array) for array in arrays]
        arrays[0][:] = 0
        return copies

    for found, array in zip(on_a_worker(inspect).value, arrays, strict=True):
        np.testing.assert_array_equal(found, array)


def test_arrays_keep_their_order_of_axes(tmp_path):
    images = np.arange(120.0).reshape(5, 4, 3, 2)
    np.save(tmp_path / "mapped.npy", np.asfortranarray(images))
    mapped = np.load(tmp_path / "mapped.npy", mmap_mode="r")
    arrays = [images.transpose(0, 3, 1, 2), images[:, [0, 2]], mapped, mapped.T]
    arrays += [images.transpose(2, 0, 3, 1)[::-1, :1], np.broadcast_to(1.0, (2, 3))]
    found = on_a_worker(lambda _: [(a.tolist(), a.strides) for a in arrays]).value
    assert [values for values, _ in found] == [array.tolist() for array in arrays]
    assert [strides for _, strides in found[:4]] == [a.strides for a in arrays[:4]]


def test_a_frame_on_a_mapped_file_scores_the_same_on_workers(tmp_path):
    np.save(tmp_path / "mapped.npy", X)
    mapped = np.load(tmp_path / "mapped.npy", mmap_mode="r")
    frame = pytest.importorskip("pandas").DataFrame(mapped, copy=False)
    alone, shared = (probe_search(TPESearchCV, n_jobs=n).fit(frame, y) for n in (1, 2))
    assert table(shared) == table(alone)


class Unloadable:
    """Can be pickled, and not unpickled."""

    def __reduce_ex__(self, protocol):
        return int, ("no number",)


def test_what_cannot_cross_the_pipe_is_an_error_and_no_crash():
    def fail(_):
        raise ValueError(Unloadable())

    results = {
        "ValueError: <": on_a_worker(fail),
        "cannot pickle": on_a_worker(lambda _: threading.Lock()),
        "no number": on_a_worker(repr, Unloadable()),
    }
    for message, result in results.items():
        assert isinstance(result, Raised)
        assert message in str(result.exception)


def test_inputs_that_cannot_be_pickled_get_a_clear_error():
    lock = threading.Lock()
    search = probe_search(TPESearchCV, scoring=lambda *_: lock.locked(), n_jobs=2)
    with pytest.raises(TypeError, match="must be picklable"):
        search.fit(X, y)


def test_a_full_temporary_folder_is_named_with_the_remedy(tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv("JOBLIB_TEMP_FOLDER", str(tmp_path))
    monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: io.BufferedWriter(Full()))
    with pytest.raises(OSError, match=f"{tmp_path.name}.*Set JOBLIB_TEMP_FOLDER"):
        probe_search(TPESearchCV, n_jobs=2).fit(X, y)


def test_workers_are_reused_until_a_module_is_edited(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = tmp_path / "edited_between_searches.py"
    path.write_text("def answer(_): return 1")
    os.utime(path, (0, 0))
    module = importlib.import_module(path.stem)
    monkeypatch.setitem(sys.modules, path.stem, module)
    assert on_a_worker(module.answer).value == 1
    assert len({on_a_worker(lambda _: os.getpid()).value for _ in range(3)}) <= 2
    path.write_text("def answer(_): return 22")
    assert on_a_worker(importlib.reload(module).answer).value == 22
    if os.name == "posix":  # which also keeps the time at which a file was moved
        path.write_text("def answer(_): return 333")
        os.utime(path, (0, 0))
        assert on_a_worker(importlib.reload(module).answer).value == 333


def test_a_worker_killed_at_the_end_is_replaced_before_the_next_search():
    def fill(pool):
        while pool.n_idle < 2:
            pool.collect()

    processes._kill_all(spares := processes._spares(os.getpid()))
    spares.clear()
    with open_pool(time.sleep, 2, None) as pool:
        fill(pool)
        pool.submit("needless", 600)
    waiting = {worker.process.pid for worker in spares}
    with open_pool(lambda _: os.getpid(), 2, None) as pool:
        fill(pool)
        pool.submit("first", None)
        pool.submit("second", None)
        pids = set()
        while pool.n_idle < 2:
            pids.update(result.value for _, result in pool.collect())
    assert pids == waiting


def native_threads(_=None):
    limits = {name: n for name, n in os.environ.items() if name.endswith("_THREADS")}
    return limits, {library["num_threads"] for library in threadpool_info()}


def test_a_reused_worker_has_the_environment_of_its_search(monkeypatch):
    def read(task):
        return os.environ.get("SKLEARN_HPO_PROBE")

    for value in "1", "2":
        monkeypatch.setenv("SKLEARN_HPO_PROBE", value)
        assert on_a_worker(read).value == value
    monkeypatch.delenv("SKLEARN_HPO_PROBE")
    assert on_a_worker(read).value is None


def test_native_threads_are_limited_as_joblib_limits_them(monkeypatch):
    for name in native_threads()[0]:
        monkeypatch.delenv(name)
    (expected,) = Parallel(n_jobs=2)([delayed(native_threads)()])
    assert on_a_worker(native_threads).value == expected
    with parallel_config(backend="loky", inner_max_num_threads=3):
        limits, _ = on_a_worker(native_threads).value
    assert limits["OMP_NUM_THREADS"] == limits["OPENBLAS_NUM_THREADS"] == "3"


@pytest.mark.parametrize("fit_timeout", [None, 1000])
def test_a_search_runs_inside_a_parallel_cross_validation(fit_timeout, tmp_path):
    search = probe_search(TPESearchCV, refit=True)
    expected = cross_val_score(search, X, y, cv=2)
    n_jobs = 1 if fit_timeout else 2
    search.set_params(n_jobs=n_jobs, fit_timeout=fit_timeout, checkpoint=tmp_path)
    scores = cross_val_score(search, X, y, cv=2, n_jobs=2, error_score="raise")
    np.testing.assert_array_equal(scores, expected)


def test_a_worker_that_dies_as_it_is_handed_the_data_is_replaced(monkeypatch):
    def as_on_macos(connection, descriptor, pid):
        monkeypatch.undo()
        psutil.Process(pid).kill()
        raise RuntimeError("did not receive acknowledgement of fd")

    monkeypatch.setattr(shared_file, "send_descriptor", as_on_macos)
    assert on_a_worker(abs, -1).value == 1
