"""Ctrl-C keeps what has finished, wherever it lands."""

import itertools
import json
import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPRegressor, _multilayer_perceptron

import sklearn_hpo
from sklearn_hpo import TPESearchCV
from sklearn_hpo.execution.interrupts import hold_interrupts, interruptible
from tests.long_runs import (
    PATIENCE,
    X,
    ctrl_c_expected,
    every_class,
    fits,
    is_running,
    logged,
    posix_only,
    probe_search,
    script,
    set_trap,
    table,
    wait_until,
    y,
)

pytestmark = posix_only


@every_class
def test_finished_rows_and_the_winner_remain(kind, tmp_path):
    options = {"racing": False}
    whole = probe_search(kind, **options).fit(X, y)
    set_trap(tmp_path, "ctrl-c", nth=13 * 3 + 2)
    search = probe_search(kind, tmp_path, refit=True, **options)
    with ctrl_c_expected():
        search.fit(X, y)
    results = search.cv_results_
    assert search.stop_reason_ == "interrupted"
    assert list(results["status"]) == [*whole.cv_results_["status"][:13], "interrupted"]
    assert results["n_splits_evaluated"][-1] == 1
    assert table(search)["mean_test_score"][:13] == table(whole)["mean_test_score"][:13]
    assert results["status"][search.best_index_] == "complete"
    assert search.best_params_ == results["params"][search.best_index_]
    with pytest.raises(NotFittedError):
        search.predict(X)
    assert not hasattr(search, "best_estimator_")


@every_class
def test_there_is_no_winner_before_a_complete_row(kind, tmp_path):
    search = probe_search(kind, tmp_path).fit(X, y)
    set_trap(tmp_path, "ctrl-c", nth=len(fits(tmp_path)) + 2)
    with ctrl_c_expected():
        search.fit(X, y)
    assert list(search.cv_results_["status"]) == ["interrupted"]
    assert not hasattr(search, "best_params_")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("in_refit", [False, True])
@every_class
def test_an_mlp_cannot_swallow_it(kind, in_refit, monkeypatch):
    real, calls = _multilayer_perceptron.gen_batches, itertools.count(1)

    def gen_batches(n_rows, size):
        if n_rows == len(X) if in_refit else next(calls) == 4:
            signal.raise_signal(signal.SIGINT)
        return real(n_rows, size)

    monkeypatch.setattr(_multilayer_perceptron, "gen_batches", gen_batches)
    mlp = MLPRegressor(hidden_layer_sizes=2, max_iter=2, random_state=0)
    search = probe_search(kind, None, 1, mlp, {"alpha": [0.1, 0.2]}, refit=True)
    with ctrl_c_expected():
        search.fit(X, y)
    assert not hasattr(search, "best_estimator_")
    if not in_refit:
        assert search.cv_results_["n_splits_evaluated"].sum() == 1


def fit_and_signal(search, nth):
    """Send SIGINT at the nth line that the package runs from its first fit on."""
    package, n_lines = str(Path(sklearn_hpo.__file__).parent), 0

    def trace(frame, event, _):
        nonlocal n_lines
        if not frame.f_code.co_filename.startswith(package):
            return None
        if event == "line" and (n_lines or frame.f_code.co_name == "submit"):
            n_lines += 1
            if n_lines == nth:
                signal.raise_signal(signal.SIGINT)
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        search.fit(X, y)
    finally:
        sys.settrace(previous)
    return n_lines


@every_class
def test_any_moment_leaves_a_sound_table_to_resume_from(kind):
    whole = probe_search(kind, warm_start=True)
    n_lines = fit_and_signal(whole, None)
    shares = [*np.random.RandomState(0).uniform(0.05, 0.9, 7), 0.97, 0.995]
    for share in shares:
        search = probe_search(kind, warm_start=True)
        with ctrl_c_expected():
            fit_and_signal(search, int(share * n_lines))
        results = search.cv_results_
        complete = results["status"] == "complete"
        assert (results["n_splits_evaluated"][complete] == 3).all()
        assert hasattr(search, "best_params_") == complete.any()
        assert table(search.fit(X, y)) == table(whole)


def test_a_second_ctrl_c_is_not_held_back():
    reached = []
    with ctrl_c_expected(), hold_interrupts():
        for press in (1, 2):
            signal.raise_signal(signal.SIGINT)
            reached.append(press)
    assert reached == [1]


def test_a_users_own_handler_is_left_to_decide(tmp_path):
    heard = []
    handler = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    set_trap(tmp_path, "ctrl-c", nth=2)
    try:
        search = probe_search(TPESearchCV, tmp_path).fit(X, y)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (heard, search.stop_reason_) == ([True], "n_iter")


def test_another_thread_does_not_hear_of_a_held_ctrl_c():
    searches = [probe_search(TPESearchCV)]
    with ctrl_c_expected(), hold_interrupts():
        signal.raise_signal(signal.SIGINT)
        thread = threading.Thread(target=searches[0].fit, args=(X, y))
        thread.start()
        thread.join()
        with interruptible():
            searches.clear()
    assert searches[0].stop_reason_ == "n_iter"


SEARCHES_ON_WORKERS = """
    import json, os, signal, sys
    from tests.estimators import SEARCHES
    from tests.long_runs import X, probe_search, y

    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, kind in enumerate([SEARCHES[0], *SEARCHES]):
        folder = os.path.abspath(str(number))
        n_jobs = 2 if number == 4 else 1
        search = probe_search(kind, folder, 9, fit_timeout=1000, n_jobs=n_jobs)
        try:
            search.fit(X, y)
        except KeyboardInterrupt:
            status = list(getattr(search, "cv_results_", {}).get("status", []))
            print(json.dumps([status, hasattr(search, "best_params_")]), flush=True)
"""


def test_ctrl_c_in_a_terminal_stops_the_workers(tmp_path):
    folders = [tmp_path / str(number) for number in range(5)]
    for folder in folders:
        folder.mkdir()
        set_trap(folder, "hang in C", nth=1 if folder is folders[0] else 45)
    with script(tmp_path, SEARCHES_ON_WORKERS) as process:
        # First while a worker is starting, and could print a traceback of its own.
        parent = psutil.Process(process.pid)
        wait_until(lambda: any("--pipe" in c.cmdline() for c in parent.children()))
        os.killpg(process.pid, signal.SIGINT)
        assert json.loads(process.stdout.readline()) == [[], False]
        for folder in folders[1:]:
            wait_until(lambda: list(folder.glob("child *")))  # noqa: B023
            os.killpg(process.pid, signal.SIGINT)
            status, has_winner = json.loads(process.stdout.readline())
            assert "complete" in status
            assert has_winner
            assert not any(is_running(fit[-1]) for fit in logged(folder))
        assert process.communicate(timeout=PATIENCE) == ("", "")
