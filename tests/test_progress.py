"""What `verbose` shows."""

import random
import re
import time
from types import SimpleNamespace

import numpy as np
import pytest

from sklearn_hpo import Integer, Real
from sklearn_hpo.search import budget, progress
from tests.estimators import BRACKET_SEARCHES, hill
from tests.searching import (
    every_search,
    search_formula,
)

pytestmark = [
    every_search,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning"),
]

UNIT = {"a": Real(0, 1)}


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

    monkeypatch.setattr("sklearn_hpo.search.progress.tqdm", NotebookBar)
    search = search_formula(kind, hill, UNIT, verbose=1)
    ((name, bar, figures),) = (widget.children for widget in shown)
    assert kind.__name__ in name.value
    assert (bar.value, bar.bar_style) == (len(search.cv_results_["params"]), "success")
    assert f"{search.best_score_:.5g}" in figures.value
