"""An estimator that logs its fits and misbehaves on demand, and scripts to signal."""

import ctypes
import faulthandler
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import portalocker
import psutil
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

from sklearn_hpo import Real
from tests.estimators import RACING_SEARCHES, SEARCHES, make_search

X = np.random.RandomState(0).uniform(size=(135, 2))
y = X.sum(axis=1)
SPACE = {"x": Real(0, 1)}
#: Seconds after which a wait counts as a hang, however busy the machine.
PATIENCE = 120

every_class = pytest.mark.parametrize("kind", SEARCHES)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


class Probe(RegressorMixin, BaseEstimator):
    """Scores by `x` and the rows. Logs fits in `folder`, and springs its traps."""

    def __init__(self, folder=None, x=0.5, seconds_a_row=0.0):
        self.folder = folder
        self.x = x
        self.seconds_a_row = seconds_a_row

    def fit(self, X, y=None):
        self.level_ = float(np.mean(X))
        if self.seconds_a_row:
            time.sleep(self.seconds_a_row * len(X))
        if self.folder is not None:
            with (  # on Windows, two processes that append may overwrite each other
                portalocker.Lock(Path(self.folder, "fits lock"), "a", PATIENCE, 0.001),
                open(Path(self.folder, "fits"), "a") as log,
            ):
                log.write(json.dumps([self.x, len(X), self.level_, os.getpid()]) + "\n")
            _spring(self.folder, self.x)
        return self

    def predict(self, X):
        return np.full(len(X), self.x + self.level_ / 10)

    def score(self, X, y=None):
        return -abs(self.x - 0.3) + (self.level_ - float(np.mean(X))) / 10


def set_trap(folder, action, *, x=None, nth=None):
    """Make every fit of `x`, or the nth fit, misbehave. The estimator is unchanged."""
    Path(folder, f"trap {x}" if nth is None else f"trap at {nth}").write_text(action)


def _spring(folder, x):
    action = None
    if (trap := Path(folder, f"trap {x}")).exists():
        action = trap.read_text()
    for trap in Path(folder).glob("trap at *"):
        if len(logged(folder)) >= int(trap.name.split()[-1]):
            with suppress(FileNotFoundError):  # another worker has sprung it
                action = trap.rename(Path(folder, "sprung")).read_text()
    if action == "segfault":
        faulthandler.disable()
        ctypes.string_at(0)
    elif action == "kill":
        psutil.Process().kill()
    elif action == "fork and die":  # the child keeps the worker's pipe open
        # An earlier search may have left threads in this worker. The child only sleeps.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid == 0:
            time.sleep(10 * PATIENCE)
            os._exit(0)
        Path(folder, f"child {pid}").touch()
        signal.raise_signal(signal.SIGKILL)
    elif action == "ctrl-c":
        signal.raise_signal(signal.SIGINT)
    elif action == "raise":
        raise ValueError("trapped")
    elif action == "hang":
        time.sleep(10 * PATIENCE)
    elif action == "hang in C":  # which holds the GIL
        child = subprocess.Popen(["sleep", str(10 * PATIENCE)])
        Path(folder, f"child {child.pid}").touch()
        re.match(r"(a|aa)+$", "a" * 200 + "b")


def logged(folder):
    """Return (x, number of rows, their mean, process) for each fit that was started."""
    path = Path(folder, "fits")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [tuple(json.loads(line)) for line in lines]


def fits(folder):
    """Return the fits that were started, whichever process ran them."""
    return [fit[:3] for fit in logged(folder)]


def probe_search(kind, folder=None, length=1, estimator=None, space=SPACE, **options):
    """Build a search of about 40 fits for each unit of `length` (None: endless)."""
    if kind in RACING_SEARCHES:
        options["n_iter"] = length and 14 * length
    else:
        options = {"n_cycles": length, "min_resources": 10, **options}
    if estimator is None:
        estimator = Probe(folder and str(folder))
    return make_search(kind, estimator, space, **{"cv": 3, "refit": False, **options})


def table(search):
    """Return the columns of `cv_results_` that do not depend on the clock."""
    return {
        name: list(map(repr, column))
        for name, column in search.cv_results_.items()
        if not name.endswith("_time")
    }


def statuses(search, x):
    results = search.cv_results_
    return set(results["status"][results["param_x"] == x])


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "still waiting"
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def script(folder, source, **environment):
    """Run Python in `folder`, as the leader of a process group, as a shell would."""
    path = Path(folder, "script.py")
    path.write_text(textwrap.dedent(source))
    root = str(Path(__file__).parent.parent)
    with subprocess.Popen(
        [sys.executable, "-W", "default", path],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": root, **environment},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(folder, source, **environment):
    """Return what a script prints. It must end well, and warn of nothing."""
    with script(folder, source, **environment) as process:
        output, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, "")
    return output


@contextmanager
def ctrl_c_expected():
    """Expect KeyboardInterrupt, even if the tests were started with SIGINT ignored."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
