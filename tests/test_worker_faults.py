"""Fits that hang or kill their worker, and what a search leaves behind."""

import errno
import multiprocessing
import os
import signal
import sys
import warnings
from collections import Counter
from pathlib import Path

import psutil
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning

from sklearn_hpo import HyperbandSearchCV, TPESearchCV
from sklearn_hpo.execution import processes, shared_file
from sklearn_hpo.execution.choice import open_pool
from sklearn_hpo.schedulers.records import FAILURES
from tests.estimators import RACING_SEARCHES, SEARCHES
from tests.long_runs import (
    PATIENCE,
    X,
    every_class,
    fits,
    is_running,
    logged,
    output_of,
    posix_only,
    probe_search,
    script,
    set_trap,
    statuses,
    table,
    wait_until,
    y,
)


@posix_only
@pytest.mark.filterwarnings("ignore:An earlier run scored")
@pytest.mark.parametrize(
    ("kind", "crash", "hang"),
    list(
        zip(
            SEARCHES,
            ["segfault", "kill"] * 2,
            ["hang"] + ["hang in C"] * 3,
            strict=True,
        )
    ),
)
def test_a_crash_or_a_hang_marks_its_candidate_alone(
    kind, crash, hang, tmp_path, monkeypatch
):
    set_trap(tmp_path, crash, x=0.8)
    set_trap(tmp_path, hang, x=0.9)
    # The timeout is shorter than a worker's start, which must not count.
    search = probe_search(
        kind,
        tmp_path,
        initial_params=[{"x": 0.8}, {"x": 0.9}],
        fit_timeout=0.7,
        n_jobs=1,
        checkpoint=tmp_path / "journal",
    )
    noun = "candidates" if kind in RACING_SEARCHES else "rows"
    with pytest.warns(FitFailedWarning, match=f"2 of .* {noun} failed"):
        search.fit(X, y)
    assert statuses(search, 0.8) == {"crashed"}
    assert statuses(search, 0.9) == {"timeout"}
    assert "signal" in search.cv_results_["error"][0]
    assert "fit_timeout=0.7" in search.cv_results_["error"][1]
    assert search.stop_reason_ in ("n_iter", "n_cycles")
    assert search.best_params_["x"] < 0.8
    assert not any(
        is_running(pid) for x, *_, pid in logged(tmp_path) if x in (0.8, 0.9)
    )
    children = [int(path.name.split()[1]) for path in tmp_path.glob("child *")]
    wait_until(lambda: not any(map(is_running, children)))

    expected, n_fits = table(search), len(fits(tmp_path))
    with pytest.warns(FitFailedWarning):
        assert table(search.fit(X, y)) == expected
    assert len(fits(tmp_path)) == n_fits

    # The sampler learns what it would from a fit that raises: to stay away. BOHB would
    # excuse only the latter on a higher rung, so here it excuses neither.
    monkeypatch.setattr("sklearn_hpo.schedulers.hyperband.FATAL", FAILURES)
    set_trap(tmp_path, "raise", x=0.8)
    set_trap(tmp_path, "raise", x=0.9)
    raising = clone(search).set_params(fit_timeout=None, checkpoint=None)
    with pytest.warns(FitFailedWarning):
        assert table(raising.fit(X, y))["params"] == expected["params"]

    (tmp_path / "trap 0.9").unlink()
    with pytest.warns(FitFailedWarning, match="1 of"):
        search.set_params(fit_timeout=None).fit(X, y)
    assert statuses(search, 0.8) == {"crashed"}
    assert "timeout" not in statuses(search, 0.9)


@posix_only
def test_a_crash_spares_the_fits_beside_it(tmp_path):
    set_trap(tmp_path, "segfault", x=0.8)
    search = probe_search(TPESearchCV, tmp_path, n_jobs=2)
    with pytest.warns(FitFailedWarning, match="1 of 14"):
        search.set_params(initial_params=[{"x": 0.3}, {"x": 0.8}]).fit(X, y)
    assert statuses(search, 0.8) == {"crashed"}
    assert {fit[0] for fit, n in Counter(fits(tmp_path)).items() if n > 1} == {0.8}


def test_a_worker_killed_once_costs_nothing(tmp_path):
    set_trap(tmp_path, "kill", nth=7)
    search = probe_search(HyperbandSearchCV, tmp_path, n_jobs=2).fit(X, y)
    assert (tmp_path / "sprung").exists()
    assert table(search) == table(probe_search(HyperbandSearchCV).fit(X, y))


@pytest.mark.skipif(sys.platform != "linux", reason="needs the kernel's help")
def test_a_dead_workers_child_neither_hides_its_death_nor_lives_on(tmp_path):
    set_trap(tmp_path, "fork and die", nth=2)
    search = probe_search(TPESearchCV, tmp_path, fit_timeout=PATIENCE).fit(X, y)
    assert table(search) == table(probe_search(TPESearchCV).fit(X, y))
    (child,) = tmp_path.glob("child *")
    wait_until(lambda: not is_running(int(child.name.split()[1])))


class Fragile:
    """A scorer that kills each process which loads it once a trap has sprung."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, model, X, y):
        return model.score(X, y)

    def __setstate__(self, state):
        vars(self).update(state)
        if Path(self.folder, "sprung").exists():
            psutil.Process().kill()


class RoomForOne(Fragile):
    """Keeps the first worker that loads it waiting, and kills the others."""

    def __setstate__(self, state):
        try:
            Path(state["folder"], "taken").mkdir()
        except FileExistsError:
            psutil.Process().kill()
        wait_until(Path(state["folder"], "loaded").exists)


def test_a_search_that_can_start_no_worker_keeps_its_results(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "MAX_FAILED_STARTS", 1)
    set_trap(tmp_path, "kill", nth=7)
    options = {"scoring": Fragile(tmp_path), "fit_timeout": PATIENCE}
    search = probe_search(TPESearchCV, tmp_path, **options)
    with pytest.raises(RuntimeError, match="keep dying"):
        search.fit(X, y)
    assert search.cv_results_["n_splits_evaluated"].sum() == 6
    assert search.stop_reason_ == "interrupted"


def test_a_pool_goes_on_with_the_workers_that_did_start(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "MAX_FAILED_STARTS", 1)
    fragile = Fragile(tmp_path)
    with open_pool(lambda _: fragile and os.getpid(), 2, None) as pool:

        def run_a_task():
            pool.submit("key", None)
            while not (results := pool.collect()):
                pass
            return results[0][1].value

        while pool.n_idle < 2:
            pool.collect()
        (tmp_path / "sprung").touch()
        psutil.Process(victim := run_a_task()).kill()
        with warnings.catch_warnings(record=True, action="always") as caught:
            wait_until(lambda: pool.collect() or caught)
        assert "goes on with 1" in str(caught[0].message)
        assert run_a_task() != victim


def test_a_search_goes_on_if_the_system_refuses_a_further_worker(monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    answers = iter([processes._take_worker, refuse])
    monkeypatch.setattr(processes, "_take_worker", lambda given: next(answers)(given))
    with pytest.warns(UserWarning, match="Cannot allocate.*goes on with 1") as caught:
        search = probe_search(TPESearchCV, n_jobs=2).fit(X, y)
    assert caught[0].filename == __file__
    assert table(search) == table(probe_search(TPESearchCV).fit(X, y))


@posix_only
def test_a_worker_that_finds_too_few_file_descriptors_raises_an_os_error(tmp_path):
    source = """
        import psutil, resource
        from sklearn_hpo.execution.worker import Worker

        Worker({}).kill()  # which starts the resource trackers
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        for room in range(50):
            n_open = psutil.Process().num_fds()
            resource.setrlimit(resource.RLIMIT_NOFILE, (n_open + room, limits[1]))
            try:
                worker = Worker({})
                break
            except OSError:
                pass
            finally:
                resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        worker.kill()
        print(room)
    """
    assert int(output_of(tmp_path, source)) > 2


def test_a_pool_waits_for_the_one_worker_that_is_still_loading(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "MAX_FAILED_STARTS", 1)
    monkeypatch.setattr(processes, "_take_worker", processes.Worker)
    with (
        open_pool(RoomForOne(tmp_path), 2, None) as pool,
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        wait_until(lambda: pool.collect() or caught)
        (tmp_path / "loaded").touch()
        wait_until(lambda: pool.collect() or pool.n_idle)
    assert "goes on with 1" in str(caught[0].message)


def test_a_worker_that_cannot_be_sent_the_data_is_replaced(monkeypatch):
    def refuse_once(*_):
        monkeypatch.undo()
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(shared_file, "send_descriptor", refuse_once)
    search = probe_search(TPESearchCV, fit_timeout=PATIENCE).fit(X, y)
    assert table(search) == table(probe_search(TPESearchCV).fit(X, y))


def test_a_worker_that_is_still_starting_is_kept_for_the_next_search(monkeypatch):
    starting = processes.Worker({})
    monkeypatch.setattr(processes, "_take_worker", lambda _: starting)
    monkeypatch.setattr(processes.ProcessPool, "_listen", lambda *_: [])
    with open_pool(abs, 1, PATIENCE) as pool:
        pool.collect()
    assert starting in processes._spares(os.getpid())
    assert starting.process.is_alive()


@posix_only
def test_a_broken_stdout_fails_no_fit(tmp_path):
    source = """
        import os, sys
        from sklearn_hpo import TPESearchCV
        from tests.long_runs import X, probe_search, y

        def scorer(model, X, y):
            print("scoring")
            return model.score(X, y)

        reading, writing = os.pipe()
        os.dup2(writing, 1)
        os.close(reading)
        search = probe_search(TPESearchCV, scoring=scorer, fit_timeout=1000).fit(X, y)
        assert set(search.cv_results_["status"]) == {"complete", "pruned"}
    """
    output_of(tmp_path, source, PYTHONUNBUFFERED="")


def test_error_score_raise_raises_a_timeout(tmp_path):
    set_trap(tmp_path, "hang", nth=1)
    search = probe_search(TPESearchCV, tmp_path, fit_timeout=0.2, error_score="raise")
    with pytest.raises(TimeoutError, match=r"fit_timeout=0\.2"):
        search.fit(X, y)


def test_nothing_but_timeouts_asks_for_more_time(tmp_path):
    set_trap(tmp_path, "hang", x=0.5)
    search = probe_search(TPESearchCV, tmp_path, space={"x": [0.5]}, fit_timeout=0.1)
    with pytest.raises(ValueError, match="Raise fit_timeout"):
        search.fit(X, y)


@every_class
@pytest.mark.parametrize("backend", ["threading", "sequential"])
def test_fit_timeout_refuses_a_backend_that_cannot_stop_a_fit(kind, backend, tmp_path):
    with parallel_config(backend=backend), pytest.raises(ValueError, match="'loky'"):
        probe_search(kind, tmp_path, fit_timeout=1, n_jobs=2).fit(X, y)
    assert not fits(tmp_path)


def test_fit_timeout_refuses_a_daemonic_process(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    with pytest.raises(ValueError, match="daemonic"):
        probe_search(TPESearchCV, fit_timeout=1).fit(X, y)


SEARCH = """
    import os, sys
    from sklearn_hpo import TPESearchCV
    from tests.long_runs import X, probe_search, y

    probe_search(TPESearchCV, os.getcwd(), fit_timeout=1000).fit(X, y)
    print("done", flush=True)
    sys.stdin.read()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs the kernel's help")
def test_nothing_outlives_a_parent_that_is_killed(tmp_path):
    temporary = tmp_path / "temporary"
    set_trap(tmp_path, "hang in C", nth=3)
    with script(tmp_path, SEARCH, JOBLIB_TEMP_FOLDER=str(temporary)) as process:
        wait_until(lambda: list(tmp_path.glob("child *")))
        family = psutil.Process(process.pid).children(recursive=True)
        assert logged(tmp_path)[0][-1] in [member.pid for member in family]
        os.killpg(process.pid, signal.SIGKILL)
        wait_until(lambda: not any(is_running(member.pid) for member in family))
    assert not list(temporary.iterdir())


def test_the_interpreter_exits_cleanly_with_idle_workers(tmp_path):
    with script(tmp_path, SEARCH) as process:
        assert process.stdout.readline() == "done\n"
        family = psutil.Process(process.pid).children(recursive=True)
        assert logged(tmp_path)[0][-1] in [member.pid for member in family]
        # An idle worker would wait for longer than this.
        assert process.communicate("", timeout=PATIENCE) == ("", "")
    assert process.returncode == 0
    wait_until(lambda: not any(is_running(member.pid) for member in family))
