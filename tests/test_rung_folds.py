"""The folds that Hyperband and BOHB save when they race."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import make_regression
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import cross_val_score

from sklearn_hpo import Real
from sklearn_hpo.inspection.trials import Trials
from sklearn_hpo.schedulers.brackets import resource_levels
from sklearn_hpo.schedulers.rung_folds import MIN_TEST_ROWS, rung_folds
from tests.estimators import BRACKET_SEARCHES, Formula

both = pytest.mark.parametrize("kind", BRACKET_SEARCHES)


@pytest.mark.parametrize(
    ("test_sizes", "counts"),
    [
        ([1000] * 5, [1, 1, 2, 5]),
        ([1000] * 10, [1, 2, 4, 10]),
        ([40] * 5, [3, 3, 3, 5]),
        ([15] * 5, [5, 5, 5, 5]),
        ([1000], [1, 1, 1, 1]),
    ],
)
def test_a_rung_has_its_share_of_the_folds_and_enough_rows(test_sizes, counts):
    assert [len(rung_folds(n, 27, test_sizes)) for n in (1, 3, 9, 27)] == counts


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.integers(1, 400), min_size=1, max_size=60), st.integers(2, 500))
def test_folds_are_nested_spread_and_hold_the_last(test_sizes, most):
    n_folds = len(test_sizes)
    rungs = [rung_folds(n, most, test_sizes) for n in resource_levels(1, most, 2)]
    assert rungs[-1] == list(range(n_folds))
    assert all(set(lower) <= set(upper) for lower, upper in pairwise(rungs))
    for folds in rungs:
        assert folds[-1] == n_folds - 1
        assert np.take(test_sizes, folds).sum() >= min(MIN_TEST_ROWS, sum(test_sizes))
        assert np.diff([-1, *folds]).max() <= 3 * n_folds / len(folds)


@both
def test_racing_saves_fits_and_changes_no_score(kind):
    X, y = make_regression(500, 3, noise=20, random_state=0)
    model = GradientBoostingRegressor(n_estimators=9, max_depth=2, random_state=0)
    space = {"learning_rate": Real(0.01, 1, "log-uniform")}
    search = kind(model, space, resource="n_estimators", random_state=0).fit(X, y)
    results = search.cv_results_
    n_run, resources = results["n_splits_evaluated"], results["n_resources"]
    assert set(n_run[resources == 1]) == {1} and set(n_run[resources == 3]) == {2}
    assert set(results["status"][resources < 9]) == {"subsampled"}
    assert set(results["status"][resources == 9]) == {"complete", "pruned"}
    scores = np.column_stack([results[f"split{k}_test_score"] for k in range(5)])
    for row in np.flatnonzero(results["iter"] > 0):
        fresh = cross_val_score(model.set_params(**results["params"][row]), X, y)
        ran = ~np.isnan(scores[row])
        assert_array_equal(scores[row, ran], fresh[ran])
        assert results["mean_test_score"][row] == pytest.approx(fresh[ran].mean())


def easier_later(model, X, y=None):
    return model.score_ + X[0, 0]


def plain(a, effort):
    return a


def search_uneven_folds(kind, **options):
    search = kind(Formula(plain, effort=9), {"a": Real(0, 1)}, resource="effort")
    search.set_params(scoring=easier_later, random_state=0, **options)
    return search.fit(np.linspace(0, 1, 1250)[:, None])


@both
@pytest.mark.parametrize("options", [{"racing": False}, {"refit": lambda results: 0}])
def test_without_racing_every_row_has_every_fold(kind, options):
    results = search_uneven_folds(kind, **options).cv_results_
    assert set(results["n_splits_evaluated"]) == {5}


def test_plots_allow_for_the_folds_that_a_rung_ran():
    search = search_uneven_folds(BRACKET_SEARCHES[0])
    lead = search.best_score_ - search.best_params_["a"]
    expected = search.cv_results_["param_a"].astype(float) + lead
    assert Trials(search).scores == pytest.approx(expected.tolist())
