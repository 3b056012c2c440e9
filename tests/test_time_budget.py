"""`time_budget`, on a clock that only fits advance, and on real workers."""

import time
from contextlib import nullcontext, suppress

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from sklearn_hpo import HyperbandSearchCV, TPESearchCV
from sklearn_hpo.execution.pool import attempt
from sklearn_hpo.samplers.proposer import Proposer
from sklearn_hpo.search.budget import TimeBudget
from sklearn_hpo.search.loop import Loop
from tests.estimators import BRACKET_SEARCHES, RACING_SEARCHES
from tests.long_runs import (
    Probe,
    X,
    every_class,
    is_running,
    logged,
    probe_search,
    set_trap,
    statuses,
    table,
    y,
)

FULL_FIT = 90  # seconds, at one a row


class Clock:
    def __init__(self):
        self.now = 0.0
        self.exponent = 1
        self.starts = []

    def sleep(self, seconds):
        self.starts.append(self.now)
        self.now += FULL_FIT * (seconds / FULL_FIT) ** self.exponent


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(time, "sleep", clock.sleep)
    return clock


def endless(kind, seconds, **options):
    estimator = Probe(seconds_a_row=1)
    return probe_search(kind, None, None, estimator, time_budget=seconds, **options)


@every_class
@pytest.mark.parametrize("seconds", [1000, 2500, 4321])
def test_budget_is_used_and_not_overrun(kind, seconds, clock):
    search = endless(kind, seconds).fit(X, y)
    assert search.stop_reason_ == "time_budget"
    assert seconds - FULL_FIT <= clock.now <= seconds


@every_class
def test_a_search_overruns_only_for_its_first_complete_candidate(kind, clock):
    search = endless(kind, 1).fit(X, y)
    assert list(search.cv_results_["status"]).count("complete") == 1
    assert len([start for start in clock.starts if start > 1]) <= 3
    assert np.isfinite(search.best_score_)


@every_class
def test_a_candidate_cut_short_cannot_win(kind, clock):
    # The second candidate is far the better, and gets one fold of three.
    options = {"initial_params": [{"x": 1.0}, {"x": 0.3}]}
    if kind in BRACKET_SEARCHES:
        options["min_resources"] = 90
    search = endless(kind, 4.5 * FULL_FIT, **options).fit(X, y)
    results = search.cv_results_
    assert list(results["status"]) == ["complete", "interrupted"]
    assert list(results["n_splits_evaluated"]) == [3, 1]
    assert results["mean_test_score"][1] > search.best_score_
    assert list(results["rank_test_score"]) == [1, 2]
    assert search.best_params_ == {"x": 1.0}


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
@pytest.mark.parametrize("seconds", [320, 450, 600, 750])
def test_a_winner_comes_in_time_when_the_first_bracket_cannot(kind, seconds, clock):
    search = endless(kind, seconds).fit(X, y)  # the bracket takes 810 seconds
    assert search.cv_results_["n_resources"][search.best_index_] == 90
    assert seconds - FULL_FIT <= clock.now <= seconds


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_the_reserve_for_a_winner_follows_a_quadratic_cost(kind, clock):
    clock.exponent = 2
    endless(kind, 360).fit(X, y)  # the bracket takes 390 seconds
    assert clock.now <= 360


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_the_bracket_goes_on_after_the_early_winner(kind, clock):
    search = endless(kind, 600).fit(X, y)
    elapsed = search.cv_results_["elapsed_time"]
    assert elapsed.max() > elapsed[search.best_index_]


@every_class
def test_an_ample_budget_changes_nothing(kind, clock):
    search = probe_search(kind, estimator=Probe(seconds_a_row=1))
    expected = table(search.fit(X, y))
    assert table(search.set_params(time_budget=1e6).fit(X, y)) == expected
    assert search.stop_reason_ != "time_budget"


@pytest.mark.parametrize("kind", RACING_SEARCHES)
def test_each_call_of_fit_has_the_whole_budget(kind, clock):
    search = endless(kind, 1000, warm_start=True).fit(X, y)
    n_fits = len(clock.starts)
    search.fit(X, y)
    assert len(clock.starts) == 2 * n_fits
    assert search.cv_results_["elapsed_time"].max() == clock.now


@every_class
def test_a_replay_leaves_the_budget_to_new_fits(kind, clock, monkeypatch):
    def slowly(*arguments, propose=Proposer.propose):
        clock.now += 200
        return propose(*arguments)

    monkeypatch.setattr(Proposer, "propose", slowly)
    search = endless(kind, 4000, warm_start=True)
    totals = [search.fit(X, y) and len(clock.starts) for _ in range(6)]
    assert min(np.diff(totals)) >= totals[0] / 2


class SlowStarter(Probe):
    """On few rows the best `x` is far from the best one on all."""

    def fit(self, X, y=None):
        self.best_ = 0.1 if len(X) == 90 else 0.9
        return super().fit(X, y)

    def score(self, X, y=None):
        return -abs(self.x - self.best_)


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_resuming_keeps_a_winner_that_the_clock_picked(kind, clock, tmp_path):
    options = {"estimator": SlowStarter(seconds_a_row=1), "checkpoint": tmp_path}
    first, _, last = (
        probe_search(kind, time_budget=seconds, **options).fit(X, y)
        for seconds in (1, 450, 450)
    )
    assert last.stop_reason_ == "time_budget"
    assert list(last.cv_results_["status"]).count("complete") == 2
    before, after = table(first), table(last)
    for name in before:
        assert after[name][last.best_index_] == before[name][first.best_index_]


@every_class
@pytest.mark.parametrize("end", ["time_budget", "interrupted"])
def test_a_search_that_takes_another_way_and_ends_early_keeps_the_winner(
    kind, end, clock, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    options = {"checkpoint": tmp_path}
    endless(kind, 1, initial_params=[{"x": 0.3}], **options).fit(X, y)
    search = endless(kind, 1, **options)
    if end == "interrupted":
        monkeypatch.setattr(Loop, "_finish", interrupt)
    with suppress(KeyboardInterrupt):
        search.fit(X, y)
    assert search.stop_reason_ == end
    assert search.best_params_ == {"x": 0.3}
    assert search.best_score_ == cross_val_score(Probe(x=0.3), X, y, cv=3).mean()
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1


@pytest.mark.parametrize("kind", RACING_SEARCHES)
def test_an_earlier_winner_takes_the_place_of_its_pruned_row(kind, clock):
    def scorer(model, rows, _):
        fold = int(np.flatnonzero(X[:, 0] == rows[0, 0])[0]) // 45
        return {0.1: [9, 0, 0], 0.2: [1, 2, 3]}.get(model.x, [-9] * 3)[fold]

    options = {"initial_params": [{"x": 0.1}], "warm_start": True, "scoring": scorer}
    search = endless(kind, 1, **options).fit(X, y)
    search.set_params(initial_params=[{"x": 0.2}, {"x": 0.1}], time_budget=400)
    assert list(search.fit(X, y).cv_results_["param_x"][:2]) == [0.2, 0.1]
    assert (search.best_index_, search.best_score_) == (1, 3)


@every_class
def test_an_earlier_winner_by_a_second_metric_is_kept(kind, clock):
    def scoring(model, *_):
        return {"up": model.x, "down": -model.x}

    options = {"scoring": scoring, "objective": "up", "refit": "down"}
    search = endless(kind, 1, initial_params=[{"x": 0.0}], warm_start=True, **options)
    search.fit(X, y).set_params(initial_params=None).fit(X, y)
    assert search.best_params_ == {"x": 0.0}


class Workers:
    """A pool whose fits run side by side on the clock, and can be abandoned."""

    can_abandon = True

    def __init__(self, clock, function, n_workers):
        self.clock, self.function, self.n_idle = clock, function, n_workers
        self.running = []

    def submit(self, key, task):
        start, result = self.clock.now, attempt(self.function, task)
        self.running.append((self.clock.now, key, result))
        self.running.sort(key=lambda entry: entry[0])
        self.clock.now = start
        self.n_idle -= 1

    def collect(self):
        self.clock.now = min(self.clock.now + 1, self.running[0][0])
        if self.clock.now < self.running[0][0]:
            return []
        self.n_idle += 1
        return [self.running.pop(0)[1:]]


@pytest.fixture
def workers(clock, monkeypatch):
    monkeypatch.setattr(
        "sklearn_hpo.search.base.open_pool",
        lambda function, n_jobs, _: nullcontext(Workers(clock, function, n_jobs)),
    )


class SlowAtOne(Probe):
    def fit(self, X, y=None):
        time.sleep(3000 if self.x == 1 else len(X))
        return super().fit(X, y)


def with_a_slow_fit(kind, first, **options):
    initial = [{"x": 1.0}] if first else [{"x": 0.3}, {"x": 1.0}]
    options |= {"initial_params": initial, "time_budget": 1000, "n_jobs": 8}
    return probe_search(kind, None, None, SlowAtOne(), **options)


@every_class
def test_a_fit_that_outlasts_the_budget_is_abandoned(kind, clock, workers):
    search = with_a_slow_fit(kind, first=False).fit(X, y)
    assert clock.now <= 1001
    assert search.stop_reason_ == "time_budget"
    assert search.cv_results_["status"][search.best_index_] == "complete"


@pytest.mark.parametrize("kind", RACING_SEARCHES)
def test_a_first_winner_is_not_abandoned(kind, clock, workers):
    assert statuses(with_a_slow_fit(kind, first=True).fit(X, y), 1) == {"complete"}


@every_class
def test_resuming_gets_past_a_fit_that_is_longer_than_the_budget(kind, clock, workers):
    search = with_a_slow_fit(kind, first=False, warm_start=True)
    assert not statuses(search.fit(X, y), 1)
    assert statuses(search.fit(X, y), 1) & {"pruned", "subsampled"}


@every_class
def test_resuming_finishes_a_row_whose_fits_are_known_to_be_too_long(kind, clock):
    search = with_a_slow_fit(kind, first=False, warm_start=True, racing=False)
    search.set_params(n_jobs=1)
    assert statuses(search.fit(X, y), 1) == {"interrupted"}
    finished = "complete" if kind in RACING_SEARCHES else "subsampled"
    assert statuses(search.fit(X, y), 1) == {finished}


def test_a_journal_that_knows_each_rows_first_fit_does_not_lift_the_budget(clock):
    search = endless(HyperbandSearchCV, 2000, warm_start=True).fit(X, y)
    outcomes = search._journal.outcomes
    for key in [key for key in outcomes if key[1]]:  # all folds but 0
        del outcomes[key]
    before = len(clock.starts)
    search.set_params(time_budget=1).fit(X, y)
    assert len(clock.starts) - before <= 2 + 3  # the next row, and a first winner


def test_a_worker_is_killed_when_the_budget_ends(tmp_path, monkeypatch):
    def hung():
        return [pid for x, *_, pid in logged(tmp_path) if x == 0.9]

    set_trap(tmp_path, "hang", x=0.9)
    monkeypatch.setattr(TimeBudget, "left", lambda _: -1 if hung() else 1000)
    options = {"initial_params": [{"x": 0.3}, {"x": 0.9}], "time_budget": 1000}
    search = probe_search(TPESearchCV, tmp_path, n_jobs=2, **options).fit(X, y)
    assert (search.stop_reason_, search.best_params_) == ("time_budget", {"x": 0.3})
    assert not any(map(is_running, hung()))


def test_new_brackets_do_not_starve_the_finalists(clock, workers):
    # The first bracket has its finalist after 40 seconds. Then two rounds fit in.
    search = endless(HyperbandSearchCV, 40 + 2.5 * FULL_FIT, n_jobs=64).fit(X, y)
    assert list(search.cv_results_["status"]).count("complete") > 1


@every_class
def test_an_endless_search_on_workers_ends_with_a_winner(kind):
    search = probe_search(kind, length=None, time_budget=0.3, n_jobs=2).fit(X, y)
    assert search.stop_reason_ == "time_budget"
    assert search.cv_results_["status"][search.best_index_] == "complete"
