"""What `verbose` shows, and what `sklearn.callback` objects hear."""

import random
import re
import time
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from sklearn_hpo import Integer, Real
from sklearn_hpo.search import budget, progress
from tests.estimators import BRACKET_SEARCHES, Formula
from tests.searching import (
    ROWS,
    assert_same_results,
    every_search,
    search_formula,
    sized_search,
)

pytestmark = [
    every_search,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning"),
]

UNIT = {"a": Real(0, 1)}


def hill(a):
    if a > 0.75:
        raise ValueError("too steep\nfor a second line")
    return -abs(a - 0.4)


def wobbly(model, X):
    return model.score_ + 0.01 * np.sin(X[0, 0] * (1 + 99 * model.score_))


def last_bar(output):
    return output.err.rpartition("\r")[2].strip()


def test_verbose_0_prints_nothing(kind, capfd):
    search_formula(kind, hill, UNIT)
    assert tuple(capfd.readouterr()) == ("", "")


def test_verbose_1_shows_one_bar_with_the_counts(kind, capsys):
    search = search_formula(kind, hill, UNIT, 15, 4, scoring=wobbly, verbose=1)
    output, status = capsys.readouterr(), search.cv_results_["status"].tolist()
    assert output.out == "" and output.err.count("\n") == 1
    bar = last_bar(output)
    assert re.match(rf"{kind.__name__} \|.*\| {len(status)}/{len(status)} \[", bar)
    assert f"best {search.best_score_:.5g}," in bar
    for word in set(status) - {"complete"}:
        assert f" {status.count(word)} {word}" in bar
    assert set(status) >= {"complete", "pruned", "failed"}
    assert ("subsampled" in status) == (kind in BRACKET_SEARCHES)


def test_verbose_2_adds_a_line_for_each_row(kind, capsys):
    search = search_formula(kind, hill, UNIT, 15, 4, scoring=wobbly, verbose=2)
    lines, results = capsys.readouterr().out.splitlines(), search.cv_results_
    columns = results["status"], results["mean_test_score"], results["param_a"]
    for line, status, mean, a in zip(lines, *columns, strict=True):
        outcome = "ValueError: too steep" if status == "failed" else f"{mean:.5g} on"
        assert f" {status}" in line and outcome in line
        assert line.endswith(f"| a={float(f'{a:.4g}')}")


def test_values_are_shown_as_they_are(kind, capsys):
    space = {"a": ["{two}  $paces%s"]}
    search_formula(kind, lambda a: 0, space, verbose=2)
    assert "a='{two}  $paces%s'" in capsys.readouterr().out


def test_the_bar_is_full_when_a_search_ends_early(kind, capsys):
    space = [{"a": [1, 2]}, {"a": [2, 1]}]
    n = len(search_formula(kind, lambda a: a, space, verbose=1).cv_results_["params"])
    assert f"| {n}/{n} [" in last_bar(capsys.readouterr())


@pytest.mark.parametrize(
    ("seconds", "left"),
    [(None, r"3:[04]0:00"), (np.inf, r"3:[04]0:00"), (900, "00:00")],
)
def test_time_left_goes_by_the_pace_or_the_budget(
    kind, capsys, monkeypatch, seconds, left
):
    clock, start = SimpleNamespace(), time.monotonic()
    clock.monotonic = lambda: start
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(budget, "time", clock)

    def slow(a):
        """By that clock the first row takes 20 minutes, and 9 or more follow."""
        clock.monotonic = lambda: start + 1200
        time.sleep(0.11 if a == 0 else 0)  # the bar is drawn every 0.1 s at most
        return a

    search_formula(
        kind, slow, UNIT, initial_params=[{"a": 0}], time_budget=seconds, verbose=1
    )
    shown = re.search(r" 1/\d+ \[[\d:]+<([\d:]+)", capsys.readouterr().err)
    assert re.fullmatch(left, shown[1])


def test_a_winner_on_an_edge_is_named(kind, capsys):
    space = {"high": Integer(10001, 10009), "low": [1, 2, 4], "inner": Integer(1, 3)}
    search_formula(
        kind,
        lambda high, low, inner: high - low - abs(inner - 2),
        space,
        initial_params=[{"high": 10009, "low": 1, "inner": 2}],
        verbose=1,
    )
    advice = "end of its range: a wider one may do better, if the estimator allows it."
    assert capsys.readouterr().out.splitlines() == [
        f"The best high (10009) is at the high {advice}",
        f"The best low (1) is at the low {advice}",
    ]


def test_arrays_as_choices_do_not_upset_the_report(kind, capsys):
    search = search_formula(
        kind, lambda a: a.argmax(), {"a": np.eye(40)[:3]}, verbose=1
    )
    assert (search.best_score_, capsys.readouterr().out) == (2, "")


def test_an_rvs_that_ignores_its_seed_does_not_upset_the_report(kind):
    unruly = SimpleNamespace(rvs=lambda random_state: random.random())
    search = search_formula(kind, lambda a: a, {"a": unruly}, verbose=1)
    assert search.best_estimator_.score_ == search.best_score_


def test_the_bar_is_a_widget_in_a_notebook(kind, monkeypatch):
    shown = []

    class NotebookBar(pytest.importorskip("tqdm.notebook").tqdm):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, display=False, **kwargs)
            shown.append(self.container)

    monkeypatch.setattr("tqdm.auto.tqdm", NotebookBar)
    search = search_formula(kind, hill, UNIT, verbose=1)
    ((name, bar, figures),) = (widget.children for widget in shown)
    assert kind.__name__ in name.value
    assert (bar.value, bar.bar_style) == (len(search.cv_results_["params"]), "success")
    assert f"{search.best_score_:.5g}" in figures.value


class Listener:
    """Writes down each hook, and asks for a stop after `patience` candidates."""

    def __init__(self, patience=None):
        self.patience = patience
        self.heard = []

    def setup(self, estimator, context):
        self.heard.append("setup")

    def teardown(self, estimator, context):
        self.heard.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.heard.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context):
        self.heard.append(f"end {context.task_name}")
        return self.heard.count("end candidate-evaluation") == self.patience


def listen(kind, listener, **options):
    pytest.importorskip("sklearn.callback")
    search = sized_search(kind, Formula(hill), UNIT, 20, cv=4, **options)
    return search.set_callbacks(listener).fit(ROWS)


def test_a_callback_hears_of_each_row(kind):
    search = listen(kind, listener := Listener())
    row = ["begin candidate-evaluation", "end candidate-evaluation"]
    assert listener.heard == [
        *("setup", "begin fit", "begin search"),
        *row * len(search.cv_results_["params"]),
        *("end search", "begin refit-with-best-params", "end refit-with-best-params"),
        *("end fit", "teardown"),
    ]


def test_a_callback_can_end_the_search_with_a_winner(kind):
    search = listen(kind, Listener(patience=2))
    assert search.stop_reason_ == "callback"
    assert 2 <= len(search.cv_results_["params"]) < 10
    assert search.best_estimator_.score_ == search.best_score_


def test_a_callback_that_ends_a_resumed_search_keeps_the_earlier_winner(kind):
    search = listen(kind, Listener(), warm_start=True)
    winner = search.best_params_
    assert search.best_index_ > 2
    search.set_callbacks(Listener(patience=1)).fit(ROWS)
    assert (search.stop_reason_, search.best_params_) == ("callback", winner)


def test_a_callbacks_stop_does_not_depend_on_n_jobs(kind):
    alone = listen(kind, Listener(patience=2))
    with joblib.parallel_config(backend="threading"):
        assert_same_results(listen(kind, Listener(patience=2), n_jobs=8), alone)


def test_a_callback_is_torn_down_after_an_error(kind):
    listener = Listener()
    with pytest.raises(ValueError, match="too steep"):
        listen(kind, listener, error_score="raise", initial_params=[{"a": 1}])
    assert listener.heard[-1] == "teardown"


def logistic_search(kind, model):
    return sized_search(kind, model, {"C": [1e-4, 1e-3]}, 5, 75, cv=2)


def test_a_propagated_callback_hears_the_refit_begin_once(kind):
    pytest.importorskip("sklearn.callback")
    listener = Listener()
    listener.max_propagation_depth = None
    search = logistic_search(kind, LogisticRegression()).set_callbacks(listener)
    search.fit(*load_iris(return_X_y=True))
    hooks = [hook.split()[0] for hook in listener.heard]
    assert hooks.count("begin") == hooks.count("end")
    assert not hasattr(search.best_estimator_, "_skl_callbacks")


def test_scikit_learns_progress_bar_reaches_its_end(kind, capsys):
    callback = pytest.importorskip("sklearn.callback")
    pytest.importorskip("rich")
    search = logistic_search(kind, LogisticRegression())
    search.set_callbacks(callback.ProgressBar()).fit(*load_iris(return_X_y=True))
    shown = capsys.readouterr().out
    assert re.search(rf"{kind.__name__} - fit .*100%", shown)
    assert re.search(r"search .*100%", shown)


def test_a_scoring_monitor_on_the_estimator_logs_every_fit(kind):
    callback = pytest.importorskip("sklearn.callback")
    monitor = callback.ScoringMonitor(scoring="accuracy")
    search = logistic_search(kind, LogisticRegression().set_callbacks(monitor))
    search.set_callbacks(monitor).fit(*load_iris(return_X_y=True))
    n_fits = search.cv_results_["n_splits_evaluated"].sum() + 1
    assert len(monitor.get_logs(select="all")) == n_fits
