"""`HyperbandSearchCV` and `BOHBSearchCV` as users see them."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline

from sklearn_hpo import BOHBSearchCV, HyperbandSearchCV, Real
from tests.estimators import BRACKET_SEARCHES, Formula
from tests.spies import Log, RowSpy, numbered

X = numbered(4)
CV = [(np.arange(2), np.arange(2, 4))]
A = {"a": Real(0, 1)}

both = pytest.mark.parametrize("kind", BRACKET_SEARCHES)


def plain(a, effort):
    return a


def searched(kind, function=plain, space=A, most=9, **options):
    options = {"min_resources": 1, "cv": CV, "random_state": 0, **options}
    model = Formula(function, effort=most)
    return kind(model, space, resource="effort", **options).fit(X)


@both
def test_rows_and_attributes(kind):
    search = searched(kind)
    results = search.cv_results_
    columns = zip(
        *(results[n] for n in ("bracket", "iter", "n_resources")), strict=True
    )
    assert list(Counter(columns).items()) == [
        ((0, 0, 1), 9),
        ((0, 1, 3), 3),
        ((0, 2, 9), 1),
        ((1, 0, 3), 5),
        ((1, 1, 9), 1),
        ((2, 0, 9), 3),
    ]
    first = results["iter"] == 0
    assert_array_equal(results["candidate"][first], np.arange(17))
    values = results["param_a"]
    assert_array_equal(values, values[first][results["candidate"]])
    assert_array_equal(results["param_effort"], results["n_resources"])
    full = results["n_resources"] == 9
    assert_array_equal(results["status"], np.where(full, "complete", "subsampled"))
    assert (search.n_resources_, search.n_candidates_) == ([1, 3, 9], [9, 8, 5])
    assert (search.min_resources_, search.max_resources_) == (1, 9)
    assert search.best_params_ == {"a": values.max(), "effort": 9}
    assert search.stop_reason_ == "n_cycles"


@pytest.mark.parametrize(("most", "factor", "n_brackets"), [(243, 3, 6), (1000, 10, 4)])
def test_no_bracket_is_lost_to_a_float_logarithm(most, factor, n_brackets):
    search = searched(HyperbandSearchCV, most=most, factor=factor)
    assert set(search.cv_results_["bracket"]) == set(range(n_brackets))


@both
def test_cycles_repeat_the_brackets_with_new_candidates(kind):
    one, two = (searched(kind, n_cycles=n).cv_results_ for n in (1, 2))
    assert two["params"][:22] == one["params"]
    assert_array_equal(two["bracket"][22:], one["bracket"] + 3)
    assert len(set(two["param_a"])) == 2 * 17


@both
@pytest.mark.parametrize("resource", ["effort", "n_samples"])
def test_the_winner_comes_from_the_full_resource(kind, resource):
    def smaller_is_better(model, X, y):
        fitted_on = len(model.log[-1][0]) if resource == "n_samples" else model.score_
        return -fitted_on

    model = RowSpy(Log())
    if resource == "effort":
        model = Formula(lambda a, effort: effort, effort=135)
    options = {"min_resources": 15, "scoring": smaller_is_better, "cv": 2}
    search = kind(model, A, resource=resource, random_state=0, **options)
    results = search.fit(numbered(270), np.arange(270) % 2).cv_results_
    assert results["mean_test_score"].max() == -15
    assert search.best_score_ == -135
    assert results["rank_test_score"][search.best_index_] == 1
    assert_array_equal(results["rank_test_score"] == 1, results["n_resources"] == 135)


@both
def test_four_settings_start_high_and_one_reaches_the_top(kind):
    search = searched(kind, space={"a": [1, 4, 2, 3]}, most=81, n_cycles=3)
    assert (search.n_resources_, search.n_candidates_) == ([9, 27, 81], [4, 1, 1])
    assert search.best_params_ == {"a": 4, "effort": 81}
    assert search.stop_reason_ == "exhausted"


@both
@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (2, [2]),
        (8, [8]),
        (9, [9, 3]),
        (26, [26, 8]),
        (27, [27, 9, 3]),
        (49, [49, 16, 5]),
        (50, [27, 21, 13, 8]),  # too many for one cycle, which is then as usual
    ],
)
def test_a_small_grid_has_three_finalists_or_more(kind, size, expected):
    grid = {"a": list(range(size))}
    search = searched(kind, space=grid, most=27, min_resources="auto")
    assert search.n_candidates_ == expected
    assert search.n_resources_ == [1, 3, 9, 27][-len(expected) :]
    assert (search.stop_reason_ == "exhausted") == (size < 50)


@both
def test_a_small_grid_keeps_a_winner_that_the_smallest_resource_hides(kind):
    def slow_starter(a, effort):
        return a if effort > 3 else -a

    grid = {"a": list(range(15))}
    search = searched(kind, slow_starter, grid, most=27, min_resources="auto")
    assert search.best_params_["a"] == 14


@both
def test_initial_params_open_the_first_bracket(kind):
    search = searched(kind, initial_params=[{"a": 0.125}, {"a": 1.0}])
    assert search.cv_results_["params"][:2] == [
        {"a": 0.125, "effort": 1},
        {"a": 1.0, "effort": 1},
    ]
    assert search.best_params_["a"] == 1.0


@both
def test_the_objective_promotes_and_refit_picks(kind):
    scoring = {"up": lambda m, X: m.score_, "down": lambda m, X: -m.score_}
    search = searched(kind, scoring=scoring, objective="up", refit="down")
    results = search.cv_results_
    assert results["params"] == searched(kind).cv_results_["params"]
    complete = results["status"] == "complete"
    assert search.best_params_["a"] == results["param_a"][complete].min()


@both
def test_a_candidate_that_fails_on_the_full_resource_cannot_win(kind):
    def fragile(a, effort):
        if effort == 9 and a > 0.7:
            raise MemoryError("Too large.")
        return a

    with pytest.warns(FitFailedWarning, match="Too large") as caught:
        search = searched(kind, fragile, initial_params={"a": 1.0}, n_cycles=2)
    assert len(caught) == 1
    assert search.best_score_ <= 0.7


@both
@pytest.mark.parametrize("options", [{}, {"n_cycles": None, "time_budget": 1e-9}])
def test_nothing_but_failures_is_an_error_with_the_cause(kind, options):
    with pytest.raises(ValueError, match=r"(?s)All the fits failed.*ZeroDivisionError"):
        searched(kind, lambda a, effort: 1 / 0, **options)


@both
def test_a_spent_time_budget_still_gives_a_winner_on_the_full_resource(kind):
    search = searched(kind, most=81, time_budget=1e-9)
    assert list(search.cv_results_["status"]) == ["complete"]
    assert search.best_params_["effort"] == 81
    assert search.stop_reason_ == "time_budget"


class LoggedStep(TransformerMixin, BaseEstimator):
    def __init__(self, log=None):
        self.log = log

    def fit(self, X, y=None):
        self.log.append(tuple(X[:, 0]))
        return self

    def transform(self, X):
        return X


@both
def test_a_leading_step_is_fitted_once_for_each_fold_and_subsample(kind):
    step_log, model_log = Log(), Log()
    model = Pipeline([("step", LoggedStep(step_log)), ("model", RowSpy(model_log))])
    search = kind(model, {"model__a": Real(0, 1)}, min_resources=10, cv=2, refit=False)
    search.fit(numbered(180), np.arange(180) % 2)
    assert sorted(map(len, step_log)) == [10, 10, 30, 30, 90, 90]
    assert {tuple(rows) for rows, _, _ in model_log} == set(step_log)


def test_bohb_beats_hyperband_where_there_is_something_to_learn():
    def bowl(effort, **params):
        # A small resource misplaces the optimum a little.
        return -sum((value - 0.2 - 0.1 / effort) ** 2 for value in params.values())

    space = {name: Real(0, 1) for name in "abcd"}
    bohb, hyperband = (
        np.array(
            [
                searched(kind, bowl, space, 27, n_cycles=2, random_state=s).best_score_
                for s in range(8)
            ]
        )
        for kind in (BOHBSearchCV, HyperbandSearchCV)
    )
    assert np.count_nonzero(bohb > hyperband) >= 6
    assert bohb.mean() > hyperband.mean() / 2


def test_bohb_follows_the_scores_from_its_second_bracket_on():
    rising, falling = (
        searched(BOHBSearchCV, slope, {"a": Real(0, 1)}, 27).cv_results_
        for slope in (lambda a, effort: a, lambda a, effort: -a)
    )
    for bracket, alike in [(0, True), (1, False)]:
        entering = (rising["bracket"] == bracket) & (rising["iter"] == 0)
        drawn = [results["param_a"][entering] for results in (rising, falling)]
        assert np.array_equal(*drawn) == alike


def test_bohb_draws_for_the_full_resource_where_a_small_one_misleads():
    def drifting(a, b, effort):
        # As with a learning rate: the less training, the higher the best value.
        peak = 0.8 - 0.2 * np.emath.logn(3, effort)
        return -((a - peak) ** 2) - (b - 0.3) ** 2 - 0.1 / effort

    space, last = {"a": Real(0, 1), "b": Real(0, 1)}, []
    for seed in range(5):
        search = searched(BOHBSearchCV, drifting, space, 27, random_state=seed)
        results = search.cv_results_
        last.extend(results["param_a"][results["bracket"] == 3])
    assert np.median(last) == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_bohb_finds_the_dict_that_is_worst_on_little_and_best_on_all(seed):
    # As with boosting beside a linear model, when a leaf needs more rows than it gets.
    def slow_starter(a, b, effort):
        return a / 100 + (b if effort == 27 else -b)

    space = [{**A, "b": 0}, {**A, "b": 1}]
    search = searched(BOHBSearchCV, slow_starter, space, 27, random_state=seed)
    assert search.best_params_["b"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_dict_whose_settings_another_has_taken_holds_no_other_back(seed):
    def poor(a, b, effort):
        return a / 100 - (b == 1) - 0.1 / effort

    taken = [{"a": [0.1, 0.2, 0.3], "b": 2}, {"a": [0.2, 0.3], "b": 2}]
    space = [{**A, "b": 0}, {**A, "b": 1}, *taken]
    results = searched(BOHBSearchCV, poor, space, 27, random_state=seed).cv_results_
    assert np.sum((results["param_b"] == 1) & (results["n_resources"] == 27)) == 2


def test_bohb_leaves_a_dict_that_has_been_poor_on_every_rung():
    space = [{**A, "b": 0}, {**A, "b": 1}]
    results = searched(
        BOHBSearchCV, lambda a, b, effort: a / 100 - b - 0.1 / effort, space, n_cycles=3
    ).cv_results_
    later = (results["bracket"] >= 3) & (results["iter"] == 0)
    assert np.mean(results["param_b"][later]) < 0.2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("seed", range(3))
class TestBOHBAmidFailures:
    def test_it_passes_a_limit_that_only_a_small_rung_has(self, seed):
        # As with n_components, which cannot exceed the rows.
        def limited(a, effort):
            return a / (a <= effort / 2)

        search = searched(BOHBSearchCV, limited, random_state=seed)
        assert search.best_params_["a"] > 0.9

    def test_it_returns_to_a_dict_that_failed_on_a_small_rung(self, seed):
        def needy(a, b, effort):
            return (a + 2 * b) / (effort > b)

        space = [{**A, "b": 0}, {**A, "b": 1}]
        search = searched(BOHBSearchCV, needy, space, random_state=seed)
        assert search.best_params_["b"] == 1

    def test_a_dict_that_always_fails_gets_two_tries_on_each_higher_rung(self, seed):
        space = [{**A, "b": 0}, {**A, "b": 1}]
        results = searched(
            BOHBSearchCV, lambda a, b, effort: a / b, space, 27, random_state=seed
        ).cv_results_
        again = (results["param_b"] == 0) & (results["bracket"] > 0)
        assert results["n_resources"][again].tolist() == [3, 3, 9, 9, 27, 27]

    def test_it_leaves_a_region_that_fails_only_on_the_full_resource(self, seed):
        # As with a fit that runs out of memory.
        def greedy(a, effort):
            return a / (effort < 9 or a < 0.3)

        search = searched(BOHBSearchCV, greedy, n_cycles=5, random_state=seed)
        assert search.best_params_["a"] == pytest.approx(0.3, abs=0.1)


def entrants(kind, function, space=A, most=27):
    results = searched(kind, function, space, most).cv_results_
    return results["param_a"][results["iter"] == 0].tolist()


def test_bohb_draws_evenly_while_only_the_resource_changes_the_score():
    with pytest.warns(UserWarning, match="scored the same"):
        bohb, hyperband = (
            entrants(kind, lambda a, effort: -1 / effort)
            for kind in (BOHBSearchCV, HyperbandSearchCV)
        )
    assert bohb == hyperband


def test_bohb_draws_evenly_until_each_dict_has_had_two_candidates():
    def slope(a, b, effort):
        return a - b - 1 / effort

    space = [{"a": Real(0, 1), "b": b} for b in range(7)]
    bohb, hyperband = (
        entrants(kind, slope, space, 9) for kind in (BOHBSearchCV, HyperbandSearchCV)
    )
    assert bohb[:14] == hyperband[:14]
    assert bohb[14] != hyperband[14]


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_best_params_can_be_passed_back_with_their_resource(kind):
    model = Formula(lambda a, size: a, size=9)
    search = kind(model, {"a": Real(0, 1)}, resource="size", cv=2, random_state=0)
    best = search.fit(np.zeros((4, 1))).best_params_
    search.set_params(initial_params=[best]).fit(np.zeros((4, 1)))
    assert search.cv_results_["params"][0] == {**best, "size": 1}
