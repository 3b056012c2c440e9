"""Run any of the searches at a given size, and check it against `GridSearchCV`."""

import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from tests.estimators import (
    BRACKET_SEARCHES,
    RACING_SEARCHES,
    SEARCHES,
    Formula,
    make_search,
)

every_search = pytest.mark.parametrize("kind", SEARCHES)
racing_searches = pytest.mark.parametrize("kind", RACING_SEARCHES)

#: Twelve numbered rows: each of four folds trains on nine.
ROWS = np.arange(12.0)[:, None]
ONE_SPLIT = [(np.arange(9), np.arange(9, 12))]
CANDIDATES_PER_CYCLE = 5


def sized_search(kind, estimator, space, n_candidates=10, n_train=9, **options):
    """Build a search of `n_candidates`, which for brackets have two rungs."""
    if kind in BRACKET_SEARCHES:
        options["n_cycles"] = math.ceil(n_candidates / CANDIDATES_PER_CYCLE)
        options["min_resources"] = n_train // 3
    return make_search(kind, estimator, space, n_candidates, **options)


def search_formula(kind, function, space, n_candidates=10, cv=ONE_SPLIT, **options):
    """Return a fitted search for the maximum of `function`."""
    search = sized_search(
        kind, Formula(function), space, n_candidates, cv=cv, **options
    )
    return search.fit(ROWS)


def candidates(search):
    """Return each candidate's parameters once, in the order of their proposal."""
    params = search.cv_results_["params"]
    numbers = search.cv_results_.get("candidate", range(len(params)))
    return [params[row] for row in np.unique(numbers, return_index=True)[1]]


def full_rows(search):
    """Return the rows that ran every fold, on all its training rows."""
    results = search.cv_results_
    full = results["n_splits_evaluated"] == search.n_splits_
    if "n_resources" in results:
        full &= results["n_resources"] == search.max_resources_
    return np.flatnonzero(full)


def scores_of(search):
    """Return the columns of scores and ranks."""
    return {
        name: column
        for name, column in search.cv_results_.items()
        if "_test_" in name or "_train_" in name
    }


def assert_same_results(search, other):
    """Check that two searches tried the same, scored the same and chose the same."""
    assert repr(search.cv_results_["params"]) == repr(other.cv_results_["params"])
    assert_array_equal(search.cv_results_["status"], other.cv_results_["status"])
    np.testing.assert_equal(scores_of(search), scores_of(other))
    assert search.best_index_ == other.best_index_


def assert_scores_as_grid_search(search, X, y=None, **params):
    """Check a fitted search's full rows to the last bit, and return the grid search."""
    rows = full_rows(search)
    settings = [search.cv_results_["params"][row] for row in rows]
    shared = "scoring", "cv", "error_score", "return_train_score"
    failed = "failed" in search.cv_results_["status"][rows]
    grid = GridSearchCV(
        search.estimator,
        [{name: [value] for name, value in one.items()} for one in settings],
        refit=not failed and search.refit,  # a failure might win there
        **{name: getattr(search, name) for name in shared},
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of candidates meant to fail
        warnings.simplefilter("ignore", RuntimeWarning)
        grid.fit(X, y, **params)
    for name, expected in scores_of(grid).items():
        if not name.startswith("rank_"):
            assert_array_equal(search.cv_results_[name][rows], expected, err_msg=name)
    return grid
