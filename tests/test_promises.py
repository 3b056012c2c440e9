"""What the manual promises of the results, on drawn spaces, data, folds and faults."""

from dataclasses import dataclass

import joblib
import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_hpo import Categorical, Integer, Real
from tests.estimators import RACING_SEARCHES
from tests.searching import (
    assert_same_results,
    assert_scores_as_grid_search,
    candidates,
    every_search,
    full_rows,
    sized_search,
)

pytestmark = [
    every_search,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning"),
    pytest.mark.filterwarnings("ignore:Scoring failed in part"),
]

MIN_ROWS = 36


def examples(n):
    """Draw `n` cases. Shrinking one, a search at each step, would take minutes."""
    return settings(max_examples=n, phases=[Phase.generate])


class LeastSquares(BaseEstimator):
    """A ridge regression on `n_columns` columns, which a `fault` makes fail."""

    def __init__(self, alpha=1.0, n_columns=2, fault=None):
        self.alpha = alpha
        self.n_columns = n_columns
        self.fault = fault

    def fit(self, X, y):
        if self.fault == "fit":
            raise ValueError("a fault in fit")
        self.n_features_in_ = X.shape[1]
        self.classes_ = np.array([0, 1])
        A = X[:, : self.n_columns]
        ridge = A.T @ A + self.alpha * np.eye(self.n_columns)
        self.coef_ = np.linalg.solve(ridge, A.T @ (y - 0.5))
        return self

    def predict(self, X):
        unlucky = len(X) < MIN_ROWS and X[0, 0] > 0
        if self.fault == "predict" or (self.fault == "some folds" and unlucky):
            raise ValueError("a fault in predict")
        return X[:, : self.n_columns] @ self.coef_ + 0.5


class Regressor(RegressorMixin, LeastSquares):
    pass


class Classifier(ClassifierMixin, LeastSquares):
    def predict(self, X):
        return (super().predict(X) > 0.5).astype(int)


def closeness(model, X, y):
    return -np.abs(model.predict(X) - y).mean()


def two_metrics(model, X, y):
    return {"main": closeness(model, X, y), "other": model.predict(X).mean()}


ALPHAS = [
    Real(1e-3, 1e3, "log-uniform"),
    Real(0.5, 50, step=0.5),
    (1, 300, "log-uniform"),
    stats.expon(scale=30),
    [300, 0.1, 10.0],
    2.0,
]
N_COLUMNS = [Integer(1, 4), range(1, 5), stats.randint(2, 5), Categorical([4, 1]), [3]]
SPLITTERS = [
    3,
    KFold(4, shuffle=True, random_state=0),
    ShuffleSplit(2, test_size=0.3, random_state=1),
    TimeSeriesSplit(3),
    GroupKFold(3),
    [(np.arange(24), np.arange(24, 36))],
]
SCORINGS = [
    {"scoring": None},
    {"scoring": "neg_mean_absolute_error"},
    {"scoring": closeness},
    {"scoring": two_metrics, "refit": "main"},
    {"scoring": {"other": "r2", "main": closeness}, "refit": "main"},
]


@dataclass
class Case:
    estimator: object
    space: list
    options: dict
    n_rows: int
    seed: int

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        self.X = rng.normal(size=(self.n_rows, 4))
        self.y = self.X.sum(axis=1) + rng.normal(size=self.n_rows)
        if "Classifier" in repr(self.estimator):
            self.y = (self.y > np.median(self.y)).astype(int)
        self.params = {}
        if isinstance(self.options["cv"], GroupKFold):
            self.params["groups"] = rng.integers(4, size=self.n_rows)
        self.metric = self.options.get("refit", "score")

    def fit(self, kind, n_candidates=10, **options):
        options = {**self.options, "random_state": self.seed, **options}
        search = sized_search(
            kind, self.estimator, self.space, n_candidates, 24, **options
        )
        return search.fit(self.X, self.y, **self.params)


@st.composite
def cases(draw):
    def pick(*values):
        return draw(st.sampled_from(values))

    estimator, prefix = pick(Regressor(), Classifier()), pick("", "model__")
    if prefix:
        estimator = Pipeline([("scale", StandardScaler()), ("model", estimator)])
    space = []
    for _ in range(pick(1, 2)):
        branch = {
            f"{prefix}alpha": pick(*ALPHAS),
            f"{prefix}n_columns": pick(*N_COLUMNS),
            f"{prefix}fault": [None, pick(None, "fit", "predict", "some folds")],
        }
        space.append(branch | ({"scale__with_std": (False, True)} if prefix else {}))
    options = {
        "cv": pick(*SPLITTERS),
        "error_score": pick(np.nan, 0, -7.5),
        "return_train_score": pick(False, True),
        "n_points": pick(4, 1, 2),
        "initial_params": [{f"{prefix}fault": None}],
        **pick(*SCORINGS),
    }
    return Case(
        estimator,
        space,
        options,
        draw(st.integers(MIN_ROWS, 60)),
        draw(st.integers(0, 999)),
    )


@examples(10)
@given(case=cases())
def test_has_the_attributes_columns_and_scores_of_grid_search(kind, case):
    if case.options["scoring"] is two_metrics:  # GridSearchCV breaks if that raises
        assume("predict" not in repr(case.space) and "folds" not in repr(case.space))
    search = case.fit(kind, racing=False)
    grid = assert_scores_as_grid_search(search, case.X, case.y, **case.params)
    results, rows = search.cv_results_, full_rows(search)
    for name, column in grid.cv_results_.items():
        assert type(results[name]) is type(column)
        if name.startswith("param_"):
            assert results[name][rows].tolist() == column.tolist()
        elif name != "params":
            assert results[name].dtype == column.dtype
    assert search.n_splits_ == grid.n_splits_
    assert search.multimetric_ == grid.multimetric_
    if kind in RACING_SEARCHES:
        assert len(rows) == len(results["params"])
    assert {name for name in vars(grid) if name[-1] == "_"} <= set(vars(search))
    # GridSearchCV lets a failure's error_score win.
    if "failed" not in results["status"][rows]:
        rank = f"rank_test_{case.metric}"
        assert_array_equal(results[rank][rows], grid.cv_results_[rank])
        assert search.best_params_ == grid.best_params_
        assert search.score(case.X, case.y) == grid.score(case.X, case.y)


def assert_winner_is_cross_validated(search, case):
    scoring = closeness if search.multimetric_ else search.scoring
    winner = clone(case.estimator).set_params(**search.best_params_)
    scores = cross_val_score(
        winner, case.X, case.y, cv=search.cv, scoring=scoring, **case.params
    )
    assert search.best_score_ == scores.mean()
    results = search.cv_results_
    assert results["status"][search.best_index_] == "complete"
    assert results[f"rank_test_{case.metric}"].argmin() == search.best_index_
    assert results[f"rank_test_{case.metric}"][search.best_index_] == 1
    assert_array_equal(
        search.predict(case.X), winner.fit(case.X, case.y).predict(case.X)
    )


def assert_added_columns(search, kind):
    results = search.cv_results_
    names = ["status", "n_splits_evaluated", "error", "elapsed_time"]
    if kind not in RACING_SEARCHES:
        names += ["candidate", "bracket", "iter", "n_resources"]
    assert {results[name].shape for name in names} == {(len(results["params"]),)}
    early = set() if kind in RACING_SEARCHES else {"subsampled"}
    assert set(results["status"]) <= {"complete", "failed", "pruned", *early}
    for status, error in zip(results["status"], results["error"], strict=True):
        if status == "failed":
            assert "a fault in" in error
        elif not search.return_train_score:  # or that scoring alone may have failed
            assert error is None
    assert (results["elapsed_time"] > 0).all()
    assert search.stop_reason_ in ("n_iter", "n_cycles", "exhausted")


def assert_rows_hold_measurements(search, case):
    results, status = search.cv_results_, search.cv_results_["status"]
    for row in np.flatnonzero(status == "pruned"):
        folds = range(search.n_splits_)
        scores = np.array([results[f"split{k}_test_{case.metric}"][row] for k in folds])
        run = scores[~np.isnan(scores)]
        assert 0 < len(run) == results["n_splits_evaluated"][row] < search.n_splits_
        assert_allclose(results[f"mean_test_{case.metric}"][row], run.mean())
        assert_allclose(results[f"std_test_{case.metric}"][row], run.std(), atol=1e-12)
        assert results[f"mean_test_{case.metric}"][row] < search.best_score_
        assert results["mean_fit_time"][row] > 0
    tiers = np.select([status == "complete", status == "failed"], [0, 2], 1)
    ranks = results[f"rank_test_{case.metric}"]
    assert (ranks[:, None] < ranks)[tiers[:, None] < tiers].all()


@examples(15)
@given(case=cases())
def test_default_search_has_a_true_winner_and_honest_rows(kind, case):
    search = case.fit(kind, 15)
    assert_winner_is_cross_validated(search, case)
    assert_added_columns(search, kind)
    assert_rows_hold_measurements(search, case)
    tried = list(map(repr, candidates(search)))
    assert len(set(tried)) == len(tried)


@examples(6)
@given(case=cases(), n_jobs=st.integers(2, 5))
def test_results_depend_on_neither_workers_nor_budget(kind, case, n_jobs):
    search = case.fit(kind, 15)
    with joblib.parallel_config(backend="threading"):
        assert_same_results(case.fit(kind, 15, n_jobs=n_jobs), search)
    assert candidates(case.fit(kind, 10)) == candidates(search)[:10]
