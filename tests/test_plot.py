"""The five plots, drawn from real searches, and the manual's worked example."""

import copy
import math
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from sklearn_hpo import Categorical, Integer, Real, param_importances
from tests.formula_search import bracketed, searched

pytest.importorskip("matplotlib")

import matplotlib.pyplot as plt

from sklearn_hpo.plot import (
    plot_brackets,
    plot_contour,
    plot_history,
    plot_importances,
    plot_slices,
)

SPACE = {
    "rate": Real(1e-4, 1, "log-uniform"),
    "depth": Integer(1, 4),
    "kind": ["x", None, (1, 2)],
}
SINGLE = [plot_history, plot_importances, plot_contour, plot_brackets]


def bowl(p):
    if p.rate > 0.3:
        raise ValueError("diverged")
    return p.depth / 2 - (math.log10(p.rate) + 2) ** 2 + p.fold / 10


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def raced():
    return searched(bowl, SPACE, n_folds=3)


@pytest.fixture(scope="module")
def hyperband():
    return bracketed(lambda p: bowl(p) - 1 / p.effort, SPACE)


def marks(ax):
    return {line.get_label(): line for line in ax.lines}


def texts(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize("plot", SINGLE)
def test_draws_on_the_given_axes(plot, hyperband):
    _, ax = plt.subplots()
    assert plot(hyperband, ax=ax) is ax
    assert ax.has_data()
    assert len(plt.get_fignums()) == 1
    with pytest.raises(TypeError, match="one matplotlib Axes"):
        plot(hyperband, ax=[ax, ax])


def test_history_shows_each_row_once_by_its_status(raced):
    lines = marks(plot_history(raced))
    status = raced.cv_results_["status"]
    kinds = ["complete", "pruned", "failed"]
    for kind in kinds:
        assert list(lines[kind].get_xdata()) == list(np.flatnonzero(status == kind))
    looks = {(lines[k].get_marker(), lines[k].get_markerfacecolor()) for k in kinds}
    assert len(looks) == 3
    (winner,) = lines["winner"].get_xydata()
    assert tuple(winner) == (raced.best_index_, raced.best_score_)
    assert lines["best so far"].get_ydata()[-1] == raced.best_score_


def test_a_lucky_small_rung_is_not_the_best_so_far():
    search = bracketed(lambda p: p.a + 1 / p.effort, {"a": Real(0, 1)})
    best = marks(plot_history(search))["best so far"].get_ydata()
    assert np.nanmax(best) == search.best_score_


@pytest.mark.parametrize("share", [0.03, 0.4])
def test_dreadful_scores_do_not_flatten_the_rest(share):
    search = searched(lambda p: -1e30 if p.a < share else p.a, {"a": Real(0, 1)})
    for ax in (plot_history(search), *plot_slices(search)):
        low, high = ax.get_ylim()
        assert -0.3 < low < search.best_score_ < high < 1.1
        heights = marks(ax)["off the scale"].get_ydata()
        assert len(heights) == np.sum(search.cv_results_["mean_test_score"] < 0)
        assert low < heights[0] < min(ax.get_yticks())


def test_importances_are_bars_from_the_top(raced):
    ax = plot_importances(raced)
    bars = zip(texts(ax.get_yticklabels()), ax.patches, strict=True)
    assert {name: bar.get_width() for name, bar in bars} == param_importances(raced)
    assert ax.yaxis_inverted()


def test_many_parameters_are_cut_short():
    search = searched(lambda p: p.p7, {f"p{i}": Real(0, 1) for i in range(22)}, 12)
    ax = plot_importances(search)
    assert texts(ax.get_yticklabels())[19:] == ["3 others"]
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(1)
    assert len(plot_slices(search)) == 12


def test_an_ordered_list_with_none_gets_a_tick_for_each_value():
    depths = [None, *range(1, 9)]
    search = searched(
        lambda p: p.rate - (p.depth or 9), {"depth": depths, "rate": Real(0, 1)}
    )
    depth, _ = plot_slices(search)
    assert texts(depth.get_xticklabels()) == [*"12345678", "None"]


@pytest.mark.parametrize("depths", [[9, 1, 5], [20, *range(15)]])
def test_a_contours_bands_do_not_overlap(depths):
    space = {"depth": Categorical(depths), "rate": Real(0, 1)}
    search = searched(lambda p: p.rate + p.depth, space)
    shades = plot_contour(search, "depth", "rate").collections[0]
    spot = (0.75, 0.45)
    assert sum(path.contains_point(spot) for path in shades.get_paths()) == 1


def test_slices_mark_the_winner_and_its_edges(raced):
    rate, depth, kind = plot_slices(raced)
    assert rate.get_xlabel() == "rate"
    assert depth.get_xlabel() == "depth\n(winner at the high end)"
    assert texts(kind.get_xticklabels()) == ["x", "None", "(1, 2)"]
    (winner,) = marks(rate)["winner"].get_xydata()
    assert tuple(winner) == (raced.best_params_["rate"], raced.best_score_)


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        (Real(1, 3, "log-uniform"), "log"),
        (Integer(1, 64, "log-uniform"), "log"),
        (stats.loguniform(1e-3, 1e3), "log"),
        (np.logspace(-3, 3, 4), "log"),
        (np.logspace(-3, 3, 30), "log"),
        (Real(1e-3, 1e3), "linear"),
        (stats.uniform(0, 1), "linear"),
        (stats.norm(), "linear"),
        (list(range(1, 30)), "linear"),
        ([0, 0.01, 1, 100], "linear"),
        ([1, 10, math.inf], "linear"),
    ],
)
def test_scales(values, scale):
    search = searched(lambda p: p.b, {"a": values, "b": Real(0, 1)}, 6)
    assert plot_slices(search, "a")[0].get_xscale() == scale
    assert plot_contour(search, "b", "a").get_yscale() == scale


def test_slices_take_axes(raced):
    figure, (left, right) = plt.subplots(1, 2)
    assert list(plot_slices(raced, ["kind", "rate"], ax=[left, right])) == [left, right]
    with pytest.raises(ValueError, match="3 parameters to plot and 2 axes"):
        plot_slices(raced, ax=[left, right])
    assert plot_slices(raced, "rate", ax=right)[0] is right
    assert right.get_ylabel() == "mean test score"
    panels = plot_slices(raced, ax=right)
    assert figure.axes == [left, *panels]
    assert all(panel.get_position().x0 > 0.5 for panel in panels)


def test_contour_peaks_where_the_score_does():
    space = {"a": Real(1e-4, 1, "log-uniform"), "b": Real(0, 4), "c": Real(0, 1)}
    search = searched(
        lambda p: -abs(math.log10(p.a) + 3) - 2 * abs(p.b - 3), space, 150
    )
    ax = plot_contour(search)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "a")
    top = ax.collections[0].get_paths()[-1].vertices
    assert (top[:, 0].mean(), np.log10(top[:, 1]).mean()) == pytest.approx(
        (3, -3), abs=0.3
    )


def test_contour_says_when_it_raises_dreadful_scores():
    space = {"a": Real(0, 1), "b": Real(0, 1)}
    search = searched(lambda p: -1e30 if p.a < 0.2 else p.b, space, 20)
    bar = plot_contour(search).figure.axes[1]
    assert "count as that" in bar.get_ylabel()
    assert bar.get_ylim()[0] > -1


def test_branches():
    space = [
        {"model": [Ridge()], "a": Real(0, 1), "gamma": "auto"},
        {"model": [SVR()], "b": Real(0, 1), "gamma": Real(1, 2)},
    ]
    search = searched(lambda p: getattr(p, "a", 0) + 2 * getattr(p, "b", 0), space, 20)
    model, a, gamma = plot_slices(search, ["model", "a", "gamma"])
    n_ridges = sum("a" in params for params in search.cv_results_["params"])
    assert texts(model.get_xticklabels()) == ["Ridge", "SVR"]
    assert texts(gamma.get_xticklabels()) == ["auto", "a number"]
    assert len(marks(a)["complete"].get_xdata()) == n_ridges
    assert "winner" not in marks(a)
    ax = plot_contour(search)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "gamma")
    assert len(marks(ax)["complete"].get_xdata()) == 20 - n_ridges
    with pytest.raises(ValueError, match="vary in the same dict"):
        plot_contour(search, "a", "b")


def test_brackets_join_each_promotion(hyperband):
    ax = plot_brackets(hyperband)
    results = hyperband.cv_results_
    segments = [s for lines in ax.collections for s in lines.get_segments()]
    assert len(segments) == len(results["params"]) - len(set(results["candidate"]))
    for (x0, y0), (x1, y1) in segments:  # one candidate gains what the formula says
        effort = 3 ** round(math.log(x0, 3))
        assert round(x1 / x0) == 3
        assert y1 - y0 == pytest.approx(2 / (3 * effort))
    assert texts(ax.get_xticklabels()) == ["1", "3", "9", "27"]
    assert ax.get_xlabel() == "effort"


def test_labels_stay_text():
    odd = r"$\nosuch{$"  # an error, if it were read as mathematics
    scoring = {odd: lambda model, X, y=None: model.params["b"]}
    space = {odd: [odd, "_x"], "b": Real(0, 1)}
    search = searched(None, space, 6, scoring=scoring, refit=odd)
    for plot in (plot_history, plot_importances, plot_contour, plot_slices):
        axes = np.ravel(plot(search))
        axes[0].figure.canvas.draw()
    assert axes[0].get_ylabel() == f"mean test {odd}"
    assert axes[1].get_xlabel() == odd
    assert texts(axes[1].get_xticklabels()) == [odd, "_x"]


def test_a_class_among_the_choices_goes_by_its_own_name():
    search = searched(lambda a: float(a is None), {"a": [SVR, None]}, 2)
    (axes,) = np.ravel(plot_slices(search))
    assert texts(axes.get_xticklabels()) == ["SVR", "None"]


@pytest.mark.parametrize(
    "plot", [plot_history, plot_slices, plot_contour, plot_brackets]
)
def test_search_without_a_winner(plot, hyperband):
    search = copy.copy(hyperband)
    del search.best_index_
    assert "winner" not in marks(np.ravel(plot(search))[0])


@pytest.mark.filterwarnings("error")
def test_constant_score():
    search = searched(lambda p: 0.5, SPACE, 6)
    low, high = plot_history(search).get_ylim()
    assert low < 0.5 < high
    low, high = plot_contour(search).figure.axes[1].get_ylim()
    assert low < 0.5 < high


def test_errors_leave_no_figure(raced):
    with pytest.raises(ValueError, match="no brackets"):
        plot_brackets(raced)
    with pytest.raises(ValueError, match=r"'rat' was not searched.*'rate'"):
        plot_slices(raced, ["depth", "rat"])
    with pytest.raises(ValueError, match="no parameter to plot"):
        plot_slices(raced, [])
    with pytest.raises(ValueError, match="two different parameters"):
        plot_contour(raced, "rate", "rate")
    assert not plt.get_fignums()


def test_worked_example(tmp_path, monkeypatch, capsys):
    pytest.importorskip("pandas")
    script = Path(__file__).parents[1] / "docs" / "examples" / "tune_a_dataframe.py"
    monkeypatch.setattr(sys, "argv", [str(script), str(tmp_path)])
    names = runpy.run_path(str(script), run_name="__main__")
    assert names["X"].isna().any(axis=None)
    assert names["search"].score(names["X_test"], names["y_test"]) > 0.8
    assert "mean_test_score" in capsys.readouterr().out
    pictures = {path.stem for path in tmp_path.glob("*.png")}
    assert pictures == {"history", "importances", "slices", "contour", "brackets"}
