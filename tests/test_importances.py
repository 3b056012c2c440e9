"""param_importances on functions whose answer is known, and winners on an edge."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from sklearn_hpo import Integer, Real, TPESearchCV, param_importances
from sklearn_hpo.inspection.edges import params_on_edge
from sklearn_hpo.inspection.outliers import worst_ordinary
from sklearn_hpo.inspection.trials import Trials
from tests.formula_search import FoldFormula, bracketed, searched

UNIT = Real(0, 1)
CUBE = {"a": UNIT, "b": UNIT, "c": UNIT}
#: Variances go by the squares of the slopes.
PLANE_SHARES = {"a": 0.2, "b": 0.8, "c": 0.0}


def plane(p):
    return p.a + 2 * p.b


def assert_shares(search, expected, tolerance=0.06):
    importances = param_importances(search)
    assert importances == pytest.approx(expected, abs=tolerance)
    assert sum(importances.values()) == pytest.approx(1)
    assert list(importances.values()) == sorted(importances.values(), reverse=True)


@pytest.mark.parametrize("scale", [1, 1e-12, 1e12, 1e200])
def test_plane(scale):
    search = searched(lambda p: scale * plane(p), {**CUBE, "constant": 3})
    assert_shares(search, PLANE_SHARES)


def test_ishigami_counts_interactions():
    def ishigami(p):
        return math.sin(p.a) * (1 + 0.1 * p.c**4) + 7 * math.sin(p.b) ** 2

    totals = np.array([0.5576, 0.4424, 0.2437])  # c acts only together with a
    search = searched(ishigami, dict.fromkeys("abc", Real(-math.pi, math.pi)), 500)
    assert_shares(search, dict(zip("abc", totals / totals.sum(), strict=True)))


def test_crowding_near_the_best_does_not_skew_shares():
    search = searched(plane, CUBE, 100, n_initial_points=20)
    assert_shares(search, PLANE_SHARES, 0.1)


def test_dimensions_are_measured_by_their_priors():
    space = {
        "a": Real(1e-4, 1, "log-uniform"),
        "b": stats.loguniform(1e-4, 1),
        "c": stats.binom(16, 0.5),
    }
    search = searched(lambda p: math.log10(p.a * p.b) + p.c / 3**0.5, space, 200)
    assert_shares(search, dict.fromkeys("abc", 1 / 3))  # each variance is 4/3


def test_categories():
    bonus = {None: 0, (1, 2): 1, "x": 0, "y": 1}
    search = searched(lambda p: bonus[p.kind] + p.a, {"kind": list(bonus), "a": UNIT})
    assert_shares(search, {"kind": 0.75, "a": 0.25})


@pytest.mark.parametrize("kinds", [("x", "y"), (SVC(C=1), SVC(C=2))])
def test_branches(kinds):
    space = [{"kind": [kinds[0]], "a": UNIT}, {"kind": [kinds[1]], **CUBE}]
    search = searched(lambda p: 1.5 + p.b if hasattr(p, "b") else p.a + 1, space, 100)
    # Means of 1.5 and 2 vary by 1/16; a and b each by 1/12, in half of the space.
    assert_shares(search, {"kind": 3 / 7, "a": 2 / 7, "b": 2 / 7, "c": 0})


def test_branches_of_constants():
    search = searched(lambda p: p.a, [{"a": 1, "b": 0}, {"a": 2, "b": 0}])
    assert_shares(search, {"a": 1})


def test_branches_that_differ_only_in_range():
    space = [{"a": stats.uniform(0, 1), "b": UNIT}, {"a": Real(2, 3), "b": UNIT}]
    assert_shares(searched(lambda p: p.a, space), {"a": 1, "b": 0})


def test_pruned_rows_are_corrected_for_their_folds():
    search = searched(lambda p: plane(p) + 5 * p.fold, CUBE, n_folds=4)
    assert np.sum(search.cv_results_["status"] == "pruned") > 15
    whole = [p["a"] + 2 * p["b"] + 7.5 for p in search.cv_results_["params"]]
    assert Trials(search).scores == pytest.approx(whole)
    assert_shares(search, PLANE_SHARES)


def test_rungs_are_corrected_for_their_resource():
    search = bracketed(lambda p: plane(p) - 30 / p.effort, CUBE, n_cycles=2)
    assert_shares(search, PLANE_SHARES)


def test_failed_rows_are_left_out():
    search = searched(lambda p: plane(p) / (p.c > 0.3), CUBE, 100, error_score=-50)
    assert "failed" in search.cv_results_["status"]
    assert_shares(search, PLANE_SHARES)


def test_one_dreadful_score_does_not_decide():
    first = {"a": 0.5, "b": 0.5, "c": 0.125}
    search = searched(
        lambda p: -1e30 if p.c == 0.125 else plane(p), CUBE, 100, initial_params=[first]
    )
    assert_shares(search, PLANE_SHARES, 0.15)


def test_a_dreadful_region_does():
    search = searched(lambda p: -1e30 if p.c < 0.4 else plane(p), CUBE)
    assert param_importances(search)["c"] > 0.7


@pytest.mark.parametrize(
    ("scores", "worst"),
    [
        ([3, 1, -1e9, 2], 1),
        ([3, 1, 0, 2], 0),
        ([1, -1e9, 2, -1e3, 3, 2.5], 1),
        ([0.1 + 0.2, 0.3, 0.3, 0.1], 0.1),  # rounding is no gap
        ([0.98] * 9 + [0.9799, 0.97, 0.96, 0.95], 0.95),  # nor is a plateau
        ([*range(10), *np.linspace(10, 10.001, 40)], 0),  # nor a search that converged
    ],
)
def test_dreadful_scores(scores, worst):
    assert worst_ordinary(np.array(scores, dtype=float)) == worst


def test_constant_score_gives_equal_shares():
    assert_shares(searched(lambda p: 0.1, CUBE, 10), dict.fromkeys("abc", 1 / 3), 1e-9)


def test_the_steering_metric_is_used():
    scoring = {
        "first": lambda model, X, y=None: model.params["a"],
        "second": lambda model, X, y=None: model.params["c"],
    }
    search = searched(plane, CUBE, scoring=scoring, refit="second")
    assert_shares(search, {"a": 0, "b": 0, "c": 1})


def test_pickling_changes_nothing():
    search = searched(plane, {**CUBE, "c": [SVC(), SVC(C=2)]}, 12)
    restored = pickle.loads(pickle.dumps(search))
    assert param_importances(restored) == param_importances(search)


def test_errors():
    with pytest.raises(NotFittedError):
        param_importances(TPESearchCV(SVC(), {"C": [1, 2]}))
    grid = GridSearchCV(FoldFormula(plane), {"a": [0], "b": [1]}).fit(np.ones((5, 1)))
    with pytest.raises(TypeError, match="Got a GridSearchCV"):
        param_importances(grid)
    with pytest.raises(ValueError, match="At least 2 candidates"):
        param_importances(searched(plane, CUBE, 1))
    with pytest.raises(ValueError, match="space was changed after the fit"):
        param_importances(
            searched(plane, CUBE, 4).set_params(
                param_distributions={"a": [7], "b": UNIT, "c": UNIT}
            )
        )


@pytest.mark.parametrize(
    ("values", "winner", "end"),
    [
        (UNIT, 0.01, "low"),
        (UNIT, 0.05, None),
        (UNIT, 1.0, "high"),
        (Real(1e-6, 1, "log-uniform"), 1e-3, None),
        (Real(1e-6, 1, "log-uniform"), 1.1e-6, "low"),
        (Integer(1, 100, "log-uniform"), 1, "low"),
        (Integer(1, 50), 2, None),
        (Integer(1, 50), 49, None),
        (Integer(1, 1000), 990, "high"),
        (stats.loguniform(1, 100), 99.0, "high"),
        ([10, 100, 1], 100, "high"),
        ([10, 100, 1], 10, None),
        ([1, 2], 2, None),
        (["x", "y", "z"], "x", None),
    ],
)
def test_params_on_edge(values, winner, end):
    search = searched(
        lambda p: float(p.a == winner), {"a": values}, 2, initial_params=[{"a": winner}]
    )
    assert params_on_edge(search) == ({"a": end} if end else {})


def test_edge_is_that_of_the_winners_branch():
    space = [{"kind": "x", "a": [1, 2, 3]}, {"kind": "y", "a": [3, 4, 5]}]
    search = searched(lambda p: (p.kind == "y") - abs(p.a - 3), space)
    assert params_on_edge(search) == {"a": "low"}


def test_edge_ignores_the_resource_and_needs_a_winner():
    search = bracketed(lambda p: p.a, {"a": [1, 2, 3]})
    assert params_on_edge(search) == {"a": "high"}
    del search.best_index_
    assert params_on_edge(search) == {}


def test_equal_distributions_do_not_tell_dicts_apart():
    space = [{"a": stats.expon()}, {"a": stats.expon(), "b": Real(1, 2)}]
    search = searched(lambda p: float(hasattr(p, "b")), space)
    assert_shares(search, {"b": 1.0, "a": 0.0})


@pytest.mark.parametrize(
    "spellings",
    [
        ([1], [1.0]),
        (Integer(1, 2), [1.0]),
        (stats.bernoulli(0.5), [1.0]),
        (Real(1, 2), [1]),
    ],
)
def test_a_whole_float_is_not_taken_for_an_integer(spellings):
    space = [{"a": spelling} for spelling in spellings]
    search = searched(lambda p: float(isinstance(p.a, float)), space)
    assert len(Trials(search).placements[1].rows) == 1
    assert param_importances(search) == {"a": 1.0}
