"""Candidates that raise or score oddly: none wins, and none ends the search."""

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.exceptions import FitFailedWarning, UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from sklearn_hpo import HyperbandSearchCV, Real, TPESearchCV
from tests.estimators import BRACKET_SEARCHES, Formula, make_search
from tests.searching import (
    ROWS,
    candidates,
    every_search,
    full_rows,
    racing_searches,
    search_formula,
    sized_search,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")

THREE = {"a": [0, 1, 2]}


def rows_of(search, a):
    return search.cv_results_["param_a"].data == a


def raises_at_zero(a):
    return -a + 0 * (1 // a)


def scorer_raises_at_zero(model, X, y=None):
    return raises_at_zero(**model.params)


@every_search
def test_a_failing_first_candidate_is_a_row_and_one_warning(kind):
    with pytest.warns(FitFailedWarning, match="(?s)failed.*ZeroDivisionError") as heard:
        search = search_formula(
            kind, raises_at_zero, THREE, cv=4, initial_params=[{"a": 0}]
        )
    assert [warning.filename.endswith("searching.py") for warning in heard] == [True]
    results = search.cv_results_
    assert (results["params"][0], results["status"][0]) == ({"a": 0}, "failed")
    assert results["error"][0].startswith("ZeroDivisionError: ")
    assert np.isnan(results["mean_test_score"][0])
    assert search.best_params_ == {"a": 1}


@every_search
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda a: 1 / 0, "ZeroDivisionError"),
        (lambda a: np.nan, "The score is nan"),
        (lambda a: np.inf, "The score is inf"),
    ],
)
@pytest.mark.parametrize(("space", "n_tried"), [(THREE, 3), ({"a": Real(0, 1)}, 20)])
def test_nothing_but_failures_is_an_error(kind, function, cause, space, n_tried):
    on_full_data = set()

    class Spy(Formula):
        def fit(self, X, y=None):
            if len(X) == 9:
                on_full_data.add(self.params["a"])
            return super().fit(X, y)

    search = sized_search(kind, Spy(function), space, 200, cv=4, error_score=0)
    with pytest.raises(ValueError, match=f"(?s)All the fits failed.*{cause}"):
        search.fit(ROWS)
    assert not hasattr(search, "best_params_")
    assert n_tried <= len(on_full_data) <= n_tried + search.n_points


@every_search
def test_a_leader_that_fails_on_all_rows_gives_way(kind):
    class Greedy(Formula):
        def fit(self, X, y=None):
            if self.params["a"] == 2 and len(X) >= 9:
                raise MemoryError
            return super().fit(X, y)

    search = sized_search(kind, Greedy(lambda a: a), THREE, cv=4)
    assert search.fit(ROWS).best_params_ == {"a": 1}


class PredictRaises(Formula):
    def predict(self, X):
        return np.full(len(X), raises_at_zero(**self.params))


@every_search
@pytest.mark.parametrize("error_score", [np.nan, 0, 100, "raise"])
@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (Formula(raises_at_zero), {}),
        (PredictRaises(lambda a: 0), {"scoring": "neg_mean_absolute_error"}),
        (Formula(lambda a: 0), {"scoring": scorer_raises_at_zero}),
        (
            Formula(lambda a: 0),
            {"scoring": {"r2": "r2", "m": scorer_raises_at_zero}, "refit": "m"},
        ),
    ],
    ids=["fit", "predict", "scorer", "objective"],
)
def test_a_failure_shows_error_score_and_ranks_last(
    kind, estimator, options, error_score
):
    search = sized_search(
        kind, estimator, THREE, cv=4, error_score=error_score, **options
    )
    if error_score == "raise":
        with pytest.raises(ZeroDivisionError):
            search.fit(ROWS, np.zeros(12))
        return
    results = search.fit(ROWS, np.zeros(12)).cv_results_
    failed, metric = rows_of(search, 0), search.objective_
    assert set(results["status"][failed]) == {"failed"}
    np.testing.assert_array_equal(results[f"mean_test_{metric}"][failed], error_score)
    ranks = results[f"rank_test_{metric}"]
    assert ranks[failed].min() > ranks[~failed].max()
    assert (search.best_params_, search.best_score_) == ({"a": 1}, -1)


@every_search
@pytest.mark.parametrize("error_score", [np.nan, -9])
def test_a_row_can_win_though_a_second_metric_raised(kind, error_score):
    scoring = {"main": lambda model, X: model.score_, "second": scorer_raises_at_zero}
    options = {"scoring": scoring, "refit": "main", "error_score": error_score}
    with pytest.warns(UserWarning, match="(?s)Scoring failed.*ZeroDivisionError"):
        search = search_formula(kind, lambda a: -a, THREE, cv=4, **options)
    assert search.best_params_ == {"a": 0}
    row = {
        name: column[search.best_index_] for name, column in search.cv_results_.items()
    }
    assert (row["status"], row["mean_test_main"]) == ("complete", 0)
    np.testing.assert_equal(row["mean_test_second"], error_score)


@every_search
def test_a_row_can_win_though_it_lacks_the_method_of_a_second_metric(kind):
    rows = make_circles(120, noise=0.05, random_state=0)
    pipeline = Pipeline([("model", SVC())])
    search = make_search(kind, pipeline, {"model": [LogisticRegression(), SVC()]})
    alone = search.fit(*rows).best_score_
    search.set_params(scoring=["accuracy", "neg_log_loss"], refit="accuracy")
    with pytest.warns(UserWarning, match="(?s)Scoring failed.*predict_proba"):
        search.fit(*rows)
    assert isinstance(search.best_params_["model"], SVC)
    assert search.best_score_ == alone


@every_search
def test_results_remain_when_the_refit_raises(kind):
    class NoRoom(Formula):
        def fit(self, X, y=None):
            if len(X) == len(ROWS):
                raise MemoryError("too many rows")
            return super().fit(X, y)

    search = sized_search(kind, NoRoom(lambda a: a), THREE, cv=4)
    with pytest.raises(MemoryError, match="too many rows"):
        search.fit(ROWS)
    assert search.best_params_ == search.cv_results_["params"][search.best_index_]
    assert search.best_params_ == {"a": 2}
    assert not hasattr(search, "best_estimator_")


@every_search
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, -1e12, -np.finfo(float).max])
@pytest.mark.filterwarnings("ignore:overflow encountered:RuntimeWarning")
def test_odd_scores_never_win_and_repel_the_proposals(kind, odd):
    def function(a, b):
        return odd if a < 0.4 else -((a - 0.7) ** 2) - (b - 0.5) ** 2

    space = {"a": Real(0, 1), "b": Real(0, 1)}
    astray = []
    for seed in range(3):
        search = search_formula(kind, function, space, 40, cv=4, random_state=seed)
        assert -0.1 < search.best_score_ <= 0
        astray += [params["a"] < 0.4 for params in candidates(search)[15:]]
    if kind is not HyperbandSearchCV:  # it has no model
        assert np.mean(astray) < 0.3


@every_search
@pytest.mark.parametrize("racing", [True, False])
@pytest.mark.parametrize("bad_fold", [0, 3])
def test_one_failed_fold_fails_the_candidate(kind, racing, bad_fold):
    def scorer(model, X):
        if model.score_ == 2 and X[0, 0] == 3 * bad_fold:
            raise ValueError("one fold")
        return model.score_

    search = search_formula(
        kind, lambda a: a, THREE, cv=4, scoring=scorer, racing=racing
    )
    assert set(search.cv_results_["status"][rows_of(search, 2)]) == {"failed"}
    assert np.isnan(search.cv_results_["mean_test_score"][rows_of(search, 2)]).all()
    assert search.best_params_ == {"a": 1}


@every_search
@pytest.mark.parametrize("function", [lambda a: 0.5, lambda a: round(2 * a) / 3])
def test_ties_run_to_the_end_and_the_earlier_wins(kind, function):
    search = search_formula(kind, function, {"a": Real(0, 1)}, 25, cv=4)
    assert len(candidates(search)) == 25
    rows = full_rows(search)
    best = rows[search.cv_results_["mean_test_score"][rows] == search.best_score_]
    assert len(best) > 1 and search.best_index_ == best[0]
    assert set(search.cv_results_["rank_test_score"][best]) == {1}
    if kind not in BRACKET_SEARCHES:  # an equal of the best is never pruned
        assert len(best) == sum(
            function(**params) == function(**search.best_params_)
            for params in candidates(search)
        )


@racing_searches
@pytest.mark.parametrize(
    "cv", [KFold(5), LeaveOneOut(), GroupKFold(4), TimeSeriesSplit(4)], ids=repr
)
@pytest.mark.parametrize("n_leaders", [1, 2, 3, 4, 5])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_one_unlucky_fold_prunes_no_winner_after_leaders_that_tie(kind, cv, n_leaders):
    """The last candidate misses one row that the leaders get, and gets all the rest."""
    X, groups = np.arange(20)[:, None], np.repeat(range(4), [2, 4, 6, 8])
    leaders_miss = [1, 5, 9, 10, 13, 14, 18]
    for unlucky in (0, 4, 8, 12, 16, 19):

        def accuracy(model, X, unlucky=unlucky):
            missed = [unlucky] if model.params["a"] == n_leaders else leaders_miss
            return 1 - np.isin(X[:, 0], missed).mean()

        settings = range(n_leaders + 1)
        search = make_search(
            kind,
            Formula(lambda a: 0),
            {"a": settings},
            initial_params=[{"a": a} for a in settings],
            scoring=accuracy,
            cv=cv,
        )
        assert search.fit(X, groups=groups).best_params_ == {"a": n_leaders}, unlucky


def failing_up_to(kind, most):
    """Build a search on rungs of 1, 3 and 9, whose fits fail up to the rung `most`."""
    model = Formula(lambda a, effort: a / (effort > most), effort=9)
    return make_search(kind, model, {"a": Real(0, 1)}, resource="effort", cv=2)


@pytest.mark.parametrize(
    ("function", "has_traceback"), [(lambda a: 1 / 0, True), (lambda a: np.inf, False)]
)
def test_only_an_exception_is_said_to_be_debuggable(function, has_traceback):
    with pytest.raises(ValueError, match="misconfigured") as caught:
        TPESearchCV(Formula(function), {"a": [1, 2]}, cv=2).fit(ROWS)
    assert ("error_score='raise'" in str(caught.value)) == has_traceback


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_a_rung_on_which_all_fail_gets_advice_that_works(kind):
    search = failing_up_to(kind, 1)
    with pytest.warns(FitFailedWarning, match="Set min_resources=3"):
        search.fit(ROWS)
    search.set_params(min_resources=3).fit(ROWS)
    assert "failed" not in search.cv_results_["status"]


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_a_winner_that_fails_on_a_small_rung_gets_advice_that_works(kind):
    model = Formula(lambda a, effort: a / (a < 2 or effort > 1), effort=9)
    space = [{"a": Real(0, 1)}, {"a": [2]}]
    search = make_search(kind, model, space, resource="effort", cv=2)
    with pytest.warns(FitFailedWarning, match="of 1 or less.* raise min_resources"):
        assert search.fit(ROWS).best_score_ <= 1
    assert search.set_params(min_resources=3).fit(ROWS).best_score_ == 2


def test_a_category_that_a_subsample_lacks_gets_advice_that_works():
    X = np.arange(600)[:, None] % 40
    model = Pipeline([("encode", OneHotEncoder()), ("ridge", Ridge())])
    search = HyperbandSearchCV(model, {"ridge__alpha": Real(0, 1)}, random_state=0)
    with (
        pytest.warns(UserWarning, match="or in the estimator's prediction"),
        pytest.warns(FitFailedWarning, match="set the encoder's handle_unknown"),
    ):
        search.fit(X, X[:, 0])
    search.set_params(estimator__encode__handle_unknown="ignore").fit(X, X[:, 0])
    assert "failed" not in search.cv_results_["status"]


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_the_rung_is_not_blamed_if_full_fits_fail_too(kind):
    model = Formula(lambda a, effort: a / (a < 0.5), effort=9)
    search = make_search(kind, model, {"a": Real(0, 1)}, resource="effort", cv=2)
    with pytest.warns(FitFailedWarning) as caught:
        search.set_params(n_cycles=2).fit(ROWS)
    assert "resource" not in str(caught[0].message)


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_a_single_rung_is_not_advised_and_gets_a_warning(kind):
    search = failing_up_to(kind, 3)
    with pytest.warns(FitFailedWarning, match="Use BayesSearchCV"):
        search.fit(ROWS)
    with pytest.warns(UserWarning, match=r"one candidate\. Keep it to .* 9 // 3"):
        search.set_params(min_resources=4).fit(ROWS)


@racing_searches
def test_a_fold_of_one_row_is_named_as_the_cause(kind):
    search = make_search(kind, Ridge(), {"alpha": [1, 2]}, cv=KFold(7), racing=False)
    with (
        pytest.warns(UndefinedMetricWarning),
        pytest.raises(ValueError, match=r"(?s)Some fit of each.*has one test row"),
    ):
        search.fit(ROWS, ROWS.ravel())


@every_search
def test_a_fold_that_never_works_is_named(kind):
    def all_but_the_third(model, X):
        return np.nan if X[0, 0] == 6 else model.score_

    with pytest.raises(ValueError, match=r"Splits \[2\] of cv") as error:
        search_formula(kind, lambda a: a, THREE, cv=4, scoring=all_but_the_third)
    assert "not a finite number" in str(error.value)
    assert "one test row" not in str(error.value)


@racing_searches
def test_a_second_metric_that_is_not_finite_gets_a_warning(kind):
    def both(model, X):
        return {"one": model.score_, "two": np.nan if model.score_ else 0}

    with pytest.warns(UserWarning, match="'two' is NaN or infinite for 2 of 3"):
        search = search_formula(
            kind, lambda a: a, THREE, scoring=both, objective="one", refit="two"
        )
    assert search.best_params_ == {"a": 0}


@racing_searches
def test_one_wrong_row_prunes_no_winner_on_a_smaller_fold(kind):
    wrong = [[2, 1, 1, 2, 1], [2, 2, 1, 2, 1], [0, 0, 2, 0, 0]]

    def accuracy(model, X):
        return 1 - wrong[model.params["a"]][int(X[0, 0]) // 30] / len(X)

    first = [{"a": a} for a in THREE["a"]]
    model = Formula(lambda a: a)
    search = make_search(kind, model, THREE, scoring=accuracy, initial_params=first)
    search.fit(np.arange(152.0)[:, None])  # folds of 31, 31, 30, 30 and 30 rows
    assert search.best_params_ == {"a": 2}


@every_search
@pytest.mark.parametrize("error_score", [np.nan, "raise"])
def test_a_second_fit_in_which_nothing_works_loses_nothing(kind, error_score):
    fitted = []

    class Picky(Formula):
        def fit(self, X, y=None):
            fitted.append(1 // X.shape[1])
            return super().fit(X, y)

    search = sized_search(kind, Picky(lambda a: a), THREE, error_score=error_score)
    before = dict(vars(search.fit(ROWS)))
    with pytest.raises((ValueError, ZeroDivisionError)):
        search.fit(ROWS[:, :0])
    assert vars(search).keys() == before.keys()
    assert all(vars(search)[name] is value for name, value in before.items())
    fitted.clear()
    search.set_params(warm_start=True).fit(ROWS)
    assert len(fitted) == 1  # the refit


@racing_searches
def test_a_second_fit_that_raises_midway_keeps_its_own_fits(kind):
    fitted = []

    class Picky(Formula):
        def fit(self, X, y=None):
            fitted.append(1 // int(X.min() >= 0 or self.params["a"] < 2))
            return super().fit(X, y)

    options = {"n_iter": None, "racing": False, "error_score": "raise", "cv": 2}
    search = kind(Picky(lambda a: -a), THREE, **options).fit(ROWS)
    with pytest.raises(ZeroDivisionError):
        search.fit(ROWS - 100)
    assert not hasattr(search, "best_params_")
    fitted.clear()
    search.set_params(warm_start=True, error_score=0).fit(ROWS - 100)
    assert len(fitted) == 1  # the refit
