"""Searches on a real cluster, which these tests start on the loopback address."""

import os
import signal
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import cross_val_score

from sklearn_hpo import BOHBSearchCV, TPESearchCV
from tests.long_runs import (
    PATIENCE,
    Probe,
    X,
    ctrl_c_expected,
    every_class,
    logged,
    posix_only,
    probe_search,
    set_trap,
    statuses,
    table,
    wait_until,
    y,
)

distributed = pytest.importorskip("distributed")
DaskPool = pytest.importorskip("sklearn_hpo.execution.dask").DaskPool


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_dask(client):
    """Return a function that fits on the cluster, which must be left empty."""

    def fit(search):
        with client.as_current(), parallel_config(backend="dask"):
            return search.fit(X, y)

    client.wait_for_workers(2, timeout=PATIENCE)
    yield fit
    wait_until(lambda: not client.cluster.scheduler.tasks)


@every_class
def test_the_cluster_gives_the_local_result(kind, on_dask, tmp_path):
    search = on_dask(probe_search(kind, tmp_path))
    assert table(search) == table(probe_search(kind).fit(X, y))
    assert len({fit[-1] for fit in logged(tmp_path)} - {os.getpid()}) == 2


class CountsArrivals:
    """A scorer that logs each process in which it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __setstate__(self, state):
        self.path = state["path"]
        with open(self.path, "a") as log:
            log.write(f"{os.getpid()}\n")

    def __call__(self, model, X, y):
        return model.score(X)


def test_the_data_goes_to_each_worker_once(on_dask, tmp_path):
    path = tmp_path / "arrivals"
    on_dask(probe_search(TPESearchCV, scoring=CountsArrivals(str(path))))
    arrivals = Counter(map(int, Path(path).read_text().split()))
    arrivals.pop(os.getpid(), None)  # the client's and the scheduler's process
    assert list(arrivals.values()) == [1, 1]


def test_an_error_comes_back_as_it_was_raised(on_dask):
    def scoring(model, X, y):
        raise KeyError("no such column")

    with pytest.raises(KeyError, match="no such column"):
        on_dask(probe_search(TPESearchCV, scoring=scoring, error_score="raise"))


def test_fit_timeout_is_refused(on_dask):
    with pytest.raises(ValueError, match="DaskDistributedBackend cannot"):
        on_dask(probe_search(TPESearchCV, fit_timeout=1))


def test_a_search_runs_inside_a_cross_validation_on_the_cluster(client):
    search = probe_search(TPESearchCV, refit=True)
    with client.as_current(), parallel_config(backend="dask"):
        scores = cross_val_score(search, X, y, cv=4, error_score="raise")
    np.testing.assert_array_equal(scores, cross_val_score(search, X, y, cv=4))


@posix_only
def test_ctrl_c_keeps_the_rows_and_frees_the_cluster(on_dask, tmp_path, monkeypatch):
    collect = DaskPool.collect

    def collect_and_signal(pool):
        if len(logged(tmp_path)) > 15:
            signal.raise_signal(signal.SIGINT)
        return collect(pool)

    monkeypatch.setattr(DaskPool, "collect", collect_and_signal)
    search = probe_search(TPESearchCV, tmp_path, 2)
    with ctrl_c_expected():
        on_dask(search)
    assert search.stop_reason_ == "interrupted"


@posix_only
def test_a_worker_killed_in_mid_search_costs_nothing(on_dask, tmp_path):
    set_trap(tmp_path, "kill", nth=20)
    search = on_dask(probe_search(BOHBSearchCV, tmp_path))
    assert (tmp_path / "sprung").exists()
    assert table(search) == table(probe_search(BOHBSearchCV).fit(X, y))


@posix_only
def test_a_fit_that_kills_its_workers_is_marked_alone(on_dask, tmp_path):
    set_trap(tmp_path, "kill", x=0.8)
    estimator = Probe(str(tmp_path), seconds_a_row=2e-4)
    search = probe_search(TPESearchCV, estimator=estimator)
    with pytest.warns(FitFailedWarning, match="1 of 14"):
        on_dask(search.set_params(initial_params=[{"x": 0.3}, {"x": 0.8}]))
    assert statuses(search, 0.8) == {"crashed"}
