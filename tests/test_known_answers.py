"""Searches whose outcome is known, and the recipes for grid and random search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.svm import SVC

from sklearn_hpo import BayesSearchCV, Real, TPESearchCV
from tests.estimators import BRACKET_SEARCHES, Formula
from tests.searching import (
    assert_scores_as_grid_search,
    candidates,
    racing_searches,
    scores_of,
    search_formula,
)

X, y = load_iris(return_X_y=True)
GRID = {"kernel": ("linear", "rbf"), "C": [1, 10]}

HARTMANN_WEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
HARTMANN_SCALES = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def branin(a, b):
    valley = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def hartmann(**point):
    gaps = np.array([point[name] for name in "abcdef"]) - HARTMANN_CENTRES
    return -HARTMANN_WEIGHTS @ np.exp(-(HARTMANN_SCALES * gaps**2).sum(axis=1))


def median_minimum(function, space, n_iter):
    searches = (
        search_formula(
            BayesSearchCV, lambda **p: -function(**p), space, n_iter, random_state=seed
        )
        for seed in range(5)
    )
    return np.median([-search.best_score_ for search in searches])


def test_branin():
    assert branin(np.pi, 2.275) == pytest.approx(0.397887, abs=1e-6)
    space = {"a": Real(-5, 10), "b": Real(0, 15)}
    assert median_minimum(branin, space, 50) < 0.397887 + 0.01


def test_hartmann_6():
    best = 0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573
    at_best = hartmann(**dict(zip("abcdef", best, strict=True)))
    assert at_best == pytest.approx(-3.32237, abs=1e-5)
    assert median_minimum(hartmann, dict.fromkeys("abcdef", Real(0, 1)), 100) < -3.15


@pytest.mark.parametrize("acquisition", ["ei", "pi", "ucb"])
def test_a_winner_in_a_corner_is_found(acquisition):
    space = dict.fromkeys("abcde", Real(0, 1))
    search = search_formula(
        BayesSearchCV, lambda **p: sum(p.values()), space, 30, acquisition=acquisition
    )
    assert search.best_score_ > 4.99


@racing_searches
def test_iris_grid(kind):
    search = kind(SVC(), GRID, cv=5, racing=False).fit(X, y)
    means = search.cv_results_["mean_test_score"]
    assert_allclose(means, [0.98, 0.9667, 0.9733, 0.98], atol=5e-5)
    assert search.best_params_ == {"C": 1, "kernel": "linear"}


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_iris_grid_in_brackets(kind):
    search = kind(SVC(), GRID, cv=5, random_state=0).fit(X, y)
    assert len(candidates(search)) == 4
    assert search.best_score_ == assert_scores_as_grid_search(search, X, y).best_score_


@racing_searches
def test_iris_with_a_range(kind):
    space = {**GRID, "C": stats.uniform(1, 9)}
    search = kind(SVC(), space, n_iter=100, cv=5, random_state=0).fit(X, y)
    assert search.best_score_ == pytest.approx(0.9867, abs=5e-5)


@racing_searches
def test_the_grid_recipe_is_grid_search(kind):
    space = [
        {"C": [10, 0.1, 1], "gamma": ["scale", 1, 0.1]},
        {"kernel": ["poly", "linear"]},
    ]
    search = kind(SVC(), space, n_iter=None, racing=False, cv=2).fit(X, y)
    grid = GridSearchCV(SVC(), space, cv=2).fit(X, y)
    assert search.cv_results_["params"] == grid.cv_results_["params"]
    np.testing.assert_equal(scores_of(search), scores_of(grid))
    assert (search.best_index_, search.stop_reason_) == (grid.best_index_, "exhausted")


@racing_searches
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_the_grid_recipe_outlasts_a_long_run_of_invalid_settings(kind):
    search = search_formula(
        kind, lambda a: 1 / (a // 30), {"a": range(32)}, None, racing=False
    )
    assert search.best_params_ == {"a": 30}


@racing_searches
def test_a_raced_grid_tries_every_setting_in_fewer_fits(kind):
    space = {"C": [0.001, 0.01, 0.1, 1], "gamma": [0.1, 1, 100, 1000]}
    search = kind(SVC(), space, n_iter=None, random_state=0).fit(X, y)
    assert sorted(map(repr, candidates(search))) == sorted(
        map(repr, ParameterGrid(space))
    )
    assert search.cv_results_["n_splits_evaluated"].sum() < 16 * 5
    assert search.best_score_ > 0.96


# A line for each candidate, a score for each fold. Candidate i starts on fold i.
RACES = {
    "a fifth of 5 folds": ([[8, 9, 8, 9, 8], [0] * 5], 1),
    "a fifth of 11 folds": ([[8, 9] * 5 + [8], [0] * 11], 3),
    "a hard first fold": ([[9, 1, 9], [10, 2, 10]], 3),
    "the plain mean leads": ([[1, 9, 1], [0, 5, 0]], 2),
    "one step behind": ([[9, 8, 8], [8, 9, 8], [9, 9, 7]], 3),
    "two steps behind": ([[9, 8, 8], [8, 9, 8], [9, 9, 6]], 1),
    "neither noise nor step known": ([[8, 8, 8], [8, 7, 8]], 3),
    "ties forgive a fold": ([[8, 9, 8, 9], [8, 9, 8, 9], [8, 9, 0, 9]], 4),
    "but not two": ([[8, 9, 8, 9], [8, 9, 8, 9], [8, 9, 5, 5]], 2),
}


@pytest.mark.parametrize(("table", "n_run"), RACES.values(), ids=RACES)
def test_the_folds_that_the_last_candidate_of_a_race_runs(table, n_run):
    search = TPESearchCV(
        Formula(lambda a: a),
        {"a": range(len(table))},
        scoring=lambda model, X: table[model.score_][X[0, 0]],
        cv=len(table[0]),
        initial_params=[{"a": a} for a in range(len(table))],
    ).fit(np.arange(len(table[0]))[:, None])
    assert search.cv_results_["n_splits_evaluated"][-1] == n_run


@racing_searches
def test_the_random_recipe_ignores_the_scores_and_follows_the_prior(kind):
    prior = stats.loguniform(1e-3, 1)
    rising, falling = (
        candidates(
            search_formula(kind, function, {"a": prior}, 60, n_initial_points=60)
        )
        for function in (lambda a: a, lambda a: -a)
    )
    assert rising == falling
    assert stats.kstest([params["a"] for params in rising], prior.cdf).pvalue > 0.5


def test_the_best_of_many_dicts_is_found_though_its_centre_is_poor():
    def function(model, x):
        return 1 - 4 * abs(x - 0.8) if model == 7 else model / 100 - abs(x - 0.5) / 10

    space = [{"model": [model], "x": Real(0, 1)} for model in range(20)]
    searches = (
        search_formula(BayesSearchCV, function, space, 90, random_state=seed)
        for seed in range(5)
    )
    assert np.median([search.best_score_ for search in searches]) > 0.95


@racing_searches
def test_a_plateau_is_left_by_its_edge(kind):
    space = dict.fromkeys("abcde", Real(0, 1))
    for seed in range(5):
        search = search_formula(
            kind, lambda a, **_: float(a > 0.94), space, 36, random_state=seed
        )
        assert search.best_score_ == 1


@racing_searches
def test_the_best_of_many_categories_is_found(kind):
    def score(c, a, b):
        return merits[c] - (a - 0.3) ** 2 - (b - 0.8) ** 2

    names = list("abcdefghijklmno")
    space = {"c": names, "a": Real(0, 1), "b": Real(0, 1)}
    for seed in range(5):
        merits = dict(
            zip(names, np.random.default_rng(seed).permutation(15), strict=True)
        )
        search = search_formula(kind, score, space, 40, random_state=seed)
        assert merits[search.best_params_["c"]] == 14


def test_tpe_goes_back_to_a_dict_that_starts_poorly():
    def score(model, a, b):
        distance = (a - 0.85) ** 2 + (b - 0.15) ** 2
        return -0.4 - distance / 10 if model == "flat" else max(-1, -8 * distance)

    square = {"a": Real(0, 1), "b": Real(0, 1)}
    space = [{"model": model, **square} for model in ("flat", "peaked")]
    searches = (
        search_formula(TPESearchCV, score, space, 50, random_state=seed)
        for seed in range(30)
    )
    winners = [search.best_params_["model"] for search in searches]
    assert winners.count("peaked") >= 22
