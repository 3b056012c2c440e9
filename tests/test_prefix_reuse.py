"""A Pipeline's leading steps are fitted once a fold, and nothing else changes."""

import threading
import time
from collections import Counter

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import load_diabetes, make_regression
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    StandardScaler,
    TargetEncoder,
)

from sklearn_hpo import Integer, Real, TPESearchCV
from sklearn_hpo.evaluation import trainer
from sklearn_hpo.evaluation.prefixes import Prefix, PrefixCache
from tests.searching import (
    assert_same_results,
    assert_scores_as_grid_search,
    every_search,
    sized_search,
)

X, y = make_regression(60, 4, noise=20, random_state=0)
WEIGHTS = np.random.default_rng(0).random(60)
ALPHA = {"model__alpha": Real(0.1, 100, "log-uniform")}


class Logged(TransformerMixin, BaseEstimator):
    """Centres and scales in place, and adds a line to the file `log` for each fit."""

    def __init__(self, log, factor=1):
        self.log = log
        self.factor = factor

    def fit(self, X, y=None):
        with open(self.log, "a") as file:
            print(self.factor, len(X), X.sum(), file=file)
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        X -= self.mean_
        X *= self.factor
        return X


def fits(log):
    """Count the fits of a `Logged` step, by its setting and rows."""
    return Counter(log.read_text().splitlines())


def search_steps(kind, steps, space=ALPHA, model=None, pipeline=Pipeline, **options):
    estimator = pipeline([*steps.items(), ("model", model or Ridge())])
    options = {"cv": 2, "error_score": "raise", "racing": False, **options}
    return sized_search(kind, estimator, space, 10, 30, **options)


def n_subsets(search):
    """How many different sets of training rows a search has used."""
    return search.n_splits_ * len(getattr(search, "n_resources_", [None]))


@every_search
def test_each_setting_of_a_prefix_is_fitted_once_a_fold(kind, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    steps = {"first": Logged(first), "skip": "passthrough", "second": Logged(second)}
    space = {**ALPHA, "second__factor": [2, 3]}
    search = search_steps(kind, steps, space).fit(X, y)
    assert set(fits(first).values()) == set(fits(second).values()) == {1}
    assert len(fits(first)) == n_subsets(search) + 1  # and the refit
    assert_scores_as_grid_search(search, X.copy(), y)


@every_search
def test_a_value_of_a_range_that_comes_again_is_not_fitted_again(kind, tmp_path):
    log = tmp_path / "log"
    factors = [7, 8, 7]
    first = [{"step__factor": f, "model__alpha": i + 1} for i, f in enumerate(factors)]
    space = {**ALPHA, "step__factor": Integer(1, 500)}
    search = search_steps(kind, {"step": Logged(log)}, space, initial_params=first)
    search.fit(X, y)
    assert list(search.cv_results_["param_step__factor"][:3]) == factors
    assert set(fits(log).values()) == {1}
    assert_scores_as_grid_search(search, X.copy(), y)


def test_the_fits_of_a_range_push_no_others_out(monkeypatch, tmp_path):
    # Room for one step's output on both folds, and no more.
    monkeypatch.setattr(trainer, "CACHE_BYTES", 3 * X.nbytes)
    first, second = tmp_path / "first", tmp_path / "second"
    steps = {"first": Logged(first), "second": Logged(second)}
    search_steps(TPESearchCV, steps, {"second__factor": Integer(1, 500)}).fit(X, y)
    assert set(fits(first).values()) == {1}


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_each_worker_reuses_its_prefixes(backend, tmp_path):
    log = tmp_path / "log"
    with joblib.parallel_config(backend=backend):
        search = search_steps(TPESearchCV, {"step": Logged(log)}, n_jobs=2).fit(X, y)
    assert max(fits(log).values()) <= 2
    assert_same_results(
        search, search_steps(TPESearchCV, {"step": Logged(log)}).fit(X, y)
    )


@every_search
def test_steps_that_are_chosen_or_tuned_are_not_mixed_up(kind):
    space = [
        {**ALPHA, "scale": [MinMaxScaler(), MinMaxScaler((0, 9)), None]},
        {**ALPHA, "scale__with_std": [False, True], "reduce__n_components": [1, 3]},
    ]
    steps = {"scale": StandardScaler(), "reduce": PCA(2)}
    search = search_steps(kind, steps, space, return_train_score=True)
    assert_scores_as_grid_search(search.fit(X, y), X, y)


@every_search
def test_steps_that_write_in_place_spoil_neither_cache_nor_data(kind):
    def run(copy):
        steps = {"first": StandardScaler(copy=copy), "second": MinMaxScaler(copy=copy)}
        space = {**ALPHA, "second__feature_range": [(0, 1), (3, 9)]}
        model, data = Ridge(copy_X=copy), X.copy()
        search = search_steps(kind, steps, space, model, return_train_score=True)
        search.fit(data, y)
        assert_array_equal(data, X)
        return search

    assert_same_results(run(copy=False), run(copy=True))


@every_search
@pytest.mark.filterwarnings("ignore:.*TargetEncoder.*:FutureWarning")
def test_a_target_encoder_does_not_leak(kind):
    codes = np.arange(60)[:, None] % 11
    search = search_steps(kind, {"encode": TargetEncoder(shuffle=False, cv=3)})
    assert_scores_as_grid_search(search.fit(codes, y), codes, y)


@every_search
def test_a_custom_scorer_gets_its_own_whole_pipeline_and_the_raw_rows(kind):
    def scorer(pipeline, rows, y):
        assert np.isin(rows, X).all()
        score = pipeline.score(rows, y)
        pipeline["scale"].mean_ += 100
        return score

    search = search_steps(kind, {"scale": StandardScaler()}, scoring=scorer)
    assert_scores_as_grid_search(search.fit(X, y), X, y)


@every_search
def test_nothing_is_reused_across_fit_parameters(kind):
    search = search_steps(kind, {"scale": StandardScaler()})
    for params in (
        {"scale__sample_weight": WEIGHTS},
        {"model__sample_weight": WEIGHTS},
    ):
        assert_scores_as_grid_search(search.fit(X, y, **params), X, y, **params)


@every_search
@pytest.mark.parametrize("scoring", [None, "r2"])
def test_metadata_is_routed_to_reused_steps(kind, scoring):
    with sklearn.config_context(enable_metadata_routing=True):
        scale = StandardScaler().set_fit_request(sample_weight="for_scale")
        model = Ridge().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=True)
        scoring = scoring and get_scorer(scoring).set_score_request(sample_weight=False)
        search = search_steps(kind, {"scale": scale}, model=model, scoring=scoring)
        search.estimator.set_score_request(sample_weight=True)
        params = {"for_scale": WEIGHTS, "sample_weight": 1 - WEIGHTS}
        assert_scores_as_grid_search(search.fit(X, y, **params), X, y, **params)


@every_search
def test_a_subclass_is_fitted_whole(kind, tmp_path):
    class Halved(Pipeline):
        def fit(self, X, y):
            return super().fit(X[::2], y[::2])

    log = tmp_path / "log"
    search = search_steps(kind, {"step": Logged(log)}, pipeline=Halved).fit(X, y)
    assert fits(log).total() == search.cv_results_["n_splits_evaluated"].sum() + 1
    assert_scores_as_grid_search(search, X.copy(), y)


def test_a_step_that_returns_a_slice_gives_the_same_bits():
    X, y = load_diabetes(return_X_y=True)
    step = FunctionTransformer(lambda X: X[:, ::2])
    search = search_steps(TPESearchCV, {"slice": step}, cv=3)
    assert_scores_as_grid_search(search.fit(X, y), X, y)


class Locked(FunctionTransformer):
    def fit(self, X, y=None):
        self.lock_ = threading.Lock()
        return super().fit(X, y)


class Refusing(FunctionTransformer):
    def __getstate__(self):
        raise RuntimeError("This step cannot be copied.")


@pytest.mark.parametrize("step", [Locked, Refusing])
def test_a_step_that_cannot_be_copied_is_fitted_each_time(step):
    search = search_steps(TPESearchCV, {"step": step()}, return_train_score=True)
    assert_scores_as_grid_search(search.fit(X, y), X, y)


def test_a_prefix_too_large_to_keep_is_fitted_each_time(monkeypatch, tmp_path):
    monkeypatch.setattr(trainer, "CACHE_BYTES", X.nbytes // 2)
    log = tmp_path / "log"
    search = search_steps(TPESearchCV, {"step": Logged(log)}, cv=KFold(2), refit=False)
    search.fit(X, y)
    assert list(fits(log).values()) == [10, 10]


def test_the_cache_drops_what_was_used_longest_ago():
    cache = PrefixCache(25_000)
    for key in "abac":
        if cache.get(key) is None:
            assert cache.put(key, Prefix((), np.zeros(1000), np.zeros(250)))
    assert [cache.get(key) is not None for key in "abc"] == [True, False, True]


@pytest.mark.parametrize("state", [np.zeros(4000), dict.fromkeys(range(4000), 0)])
def test_the_size_of_the_steps_counts_too(state):
    step = FunctionTransformer(kw_args=state)
    assert not PrefixCache(25_000).put("key", Prefix((("step", step),), None, None))


def test_a_slice_counts_as_the_array_that_it_keeps_alive():
    prefix = Prefix((), np.zeros((40, 100))[:, :1], None)
    assert not PrefixCache(25_000).put("key", prefix)


def test_the_time_columns_count_reused_steps():
    def slowly(X):
        time.sleep(0.02)
        return X

    pipeline = Pipeline([("slow", FunctionTransformer(slowly)), ("model", Ridge())])
    search = TPESearchCV(pipeline, ALPHA, n_iter=3, cv=2, racing=False).fit(X, y)
    assert min(search.cv_results_["mean_fit_time"]) >= 0.02
    assert min(search.cv_results_["mean_score_time"]) >= 0.02


def test_steps_of_one_name_are_refused_as_the_pipeline_refuses_them():
    pipeline = Pipeline([("a", PCA()), ("a", PCA()), ("model", Ridge())])
    with pytest.raises(ValueError, match="not unique"):
        TPESearchCV(pipeline, ALPHA, n_iter=2, refit=False).fit(X, y)
