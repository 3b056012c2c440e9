"""A search inside a program that has sockets, threads, children and signals."""

import signal
import sys

import psutil
import pytest

from sklearn_hpo import TPESearchCV
from tests.estimators import Formula
from tests.long_runs import (
    X,
    is_running,
    logged,
    output_of,
    posix_only,
    probe_search,
    script,
    set_trap,
    wait_until,
    y,
)

pytestmark = posix_only


def test_a_default_socket_timeout_cuts_no_long_message_short(tmp_path):
    source = """
        import socket
        from sklearn_hpo import TPESearchCV
        from tests.estimators import Formula
        from tests.long_runs import X

        socket.setdefaulttimeout(30)
        space = {"text": ["a" * 2_000_000, "b"]}
        search = TPESearchCV(Formula(lambda text: len(text)), space, n_jobs=2, cv=2)
        print(search.fit(X).best_score_)
    """
    assert output_of(tmp_path, source) == "2000000.0\n"


def test_a_search_in_a_daemon_thread_lets_the_program_end(tmp_path):
    source = """
        import os, threading
        from sklearn_hpo import TPESearchCV
        from tests.long_runs import X, fits, probe_search, wait_until, y

        search = probe_search(TPESearchCV, os.getcwd(), length=10**6, n_jobs=2)
        threading.Thread(target=search.fit, args=(X, y), daemon=True).start()
        wait_until(lambda: fits("."))
    """
    output_of(tmp_path, source)
    wait_until(lambda: not any(is_running(pid) for *_, pid in logged(tmp_path)))


def test_a_child_forked_during_a_proposal_can_search(tmp_path):
    source = """
        import multiprocessing, warnings
        from sklearn_hpo import TPESearchCV
        from sklearn_hpo.samplers.tpe import TPESampler
        from tests.long_runs import PATIENCE, X, probe_search, y

        warnings.filterwarnings("ignore", ".*is multi-threaded")
        search, suggest = probe_search(TPESearchCV), TPESampler.suggest

        def fork_once(*arguments):
            TPESampler.suggest = suggest
            fit = probe_search(TPESearchCV).fit
            child = multiprocessing.get_context("fork").Process(
                target=fit, args=(X, y), daemon=True
            )
            child.start()
            child.join(PATIENCE / 2)
            print(child.exitcode)
            return suggest(*arguments)

        TPESampler.suggest = fork_once
        search.fit(X, y)
    """
    assert output_of(tmp_path, source) == "0\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs the kernel's help")
def test_a_forked_child_keeps_no_worker_or_lock_of_a_killed_search(tmp_path):
    source = """
        import multiprocessing, os, threading, time
        from sklearn_hpo import TPESearchCV
        from tests.long_runs import PATIENCE, X, fits, probe_search, wait_until, y

        def sleep():
            print(os.getpid(), flush=True)
            time.sleep(2 * PATIENCE)

        search = probe_search(TPESearchCV, os.getcwd(), n_jobs=2, checkpoint="journal")
        threading.Thread(target=search.fit, args=(X, y)).start()
        wait_until(lambda: os.path.exists("sprung"))
        multiprocessing.get_context("fork").Process(target=sleep).start()
        time.sleep(PATIENCE)
    """
    set_trap(tmp_path, "hang", nth=3)
    with script(tmp_path, source) as process:
        child = psutil.Process(int(process.stdout.readline()))
        try:
            process.kill()
            wait_until(lambda: not any(is_running(fit[-1]) for fit in logged(tmp_path)))
            journals = tmp_path / "journal"
            probe_search(TPESearchCV, tmp_path, checkpoint=journals).fit(X, y)
            assert len(list(journals.iterdir())) == 1
        finally:
            child.kill()


def test_a_handler_that_is_set_during_a_search_stays_and_can_chain():
    replaced = []

    def chaining(*arguments):
        replaced[0](*arguments)

    def set_handler(a):
        if not replaced:
            replaced.append(signal.signal(signal.SIGINT, chaining))
        elif a == 1:
            signal.raise_signal(signal.SIGINT)
        return a

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        search = TPESearchCV(Formula(set_handler), {"a": [0, 1, 2]}, racing=False)
        with pytest.raises(KeyboardInterrupt):
            search.fit(X)
        assert search.cv_results_["params"] == [{"a": 0}]
        assert signal.getsignal(signal.SIGINT) is chaining
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, before)
