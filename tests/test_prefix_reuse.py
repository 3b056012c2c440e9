"""A Pipeline's leading steps are fitted once a fold, and nothing else changes."""

import threading
import time
from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, make_regression
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)

from sklearn_hpo import Integer, Real, TPESearchCV
from sklearn_hpo.evaluation import prefixes
from sklearn_hpo.evaluation.prefixes import Prefix, PrefixCache
from tests.estimators import STRENGTH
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
    """Centres and scales in place, and logs each fit and each transform in a file."""

    def __init__(self, log, factor=1):
        self.log = log
        self.factor = factor

    def fit(self, X, y=None):
        with open(self.log, "a") as file:
            print(self.factor, len(X), X.sum(), file=file)
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        with open(f"{self.log}.transforms", "a") as file:
            print(self.factor, len(X), X.sum(), file=file)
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
    log, factors = tmp_path / "log", [7, 8, 7]
    first = [{"step__factor": f, "model__alpha": i + 1} for i, f in enumerate(factors)]
    space = {**ALPHA, "step__factor": Integer(1, 500)}
    search = search_steps(kind, {"step": Logged(log)}, space, initial_params=first)
    assert list(search.fit(X, y).cv_results_["param_step__factor"][:3]) == factors
    assert set(fits(log).values()) == {1}
    assert_scores_as_grid_search(search, X.copy(), y)


def test_a_real_in_one_dict_does_not_stop_reuse_in_another(tmp_path):
    log = tmp_path / "log"
    space = [{**ALPHA, "step__factor": [5]}, {**ALPHA, "step__factor": Real(1, 2)}]
    search = search_steps(TPESearchCV, {"step": Logged(log)}, space).fit(X, y)
    assert list(search.cv_results_["param_step__factor"]).count(5) > 1
    assert {n for line, n in fits(log).items() if line.startswith("5 ")} == {1}


def test_train_scores_and_several_metrics_transform_nothing_again(tmp_path):
    metrics = {"scoring": ["r2", "neg_mean_absolute_error"], "objective": "r2"}
    steps = {"step": Logged(tmp_path / "log")}
    options = {"return_train_score": True, "refit": False, **metrics}
    search = search_steps(TPESearchCV, steps, **options).fit(X, y)
    # On each fold: in the fit, and for the two scores.
    assert fits(tmp_path / "log.transforms").total() == 3 * search.n_splits_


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


class Validated(Ridge):
    """Takes its intercept from a validation set."""

    def fit(self, X, y, X_val=None):
        super().fit(X, y).intercept_ += X_val.mean()
        return self


@pytest.mark.parametrize("alias", [None, "X_val", "held_out"])
def test_a_validation_set_is_transformed_where_the_pipeline_would(alias):
    with sklearn.config_context(enable_metadata_routing=alias is not None):
        model = Validated().set_fit_request(X_val=alias) if alias else Validated()
        search = search_steps(TPESearchCV, {"scale": MinMaxScaler()}, model=model)
        params = {alias or "model__X_val": X[:7]}
        assert_scores_as_grid_search(search.fit(X, y, **params), X, y, **params)


def test_other_fit_parameters_leave_steps_to_be_reused(tmp_path):
    search = search_steps(TPESearchCV, {"step": Logged(tmp_path / "log")}, refit=False)
    search.fit(X, y, model__sample_weight=WEIGHTS)
    assert fits(tmp_path / "log").total() == search.n_splits_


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


def beside_grid_search(pipeline, grid, X, y, **options):
    """Check every fold's scores against `GridSearchCV`'s, and return both searches."""
    options = {"cv": 3, "return_train_score": True, **options}
    ours = TPESearchCV(pipeline, grid, n_iter=None, racing=False, **options).fit(X, y)
    theirs = GridSearchCV(pipeline, grid, **options).fit(X, y)
    for name, column in theirs.cv_results_.items():
        if name.startswith("split"):
            assert_array_equal(ours.cv_results_[name], column, name)
    return ours, theirs


def own_score(model, X, y):
    return model.score(X, y)


LAYOUTS = {
    "a slice": FunctionTransformer(lambda X: np.asarray(X)[:, ::2]),
    "a reversed slice": FunctionTransformer(lambda X: np.asarray(X)[:, ::-2]),
    "a slice of a frame": FunctionTransformer(lambda X: X.iloc[:, ::-2]),
    "a frame of blocks": make_column_transformer(
        (StandardScaler(), [0, 1, 2, 3]), remainder="passthrough"
    ).set_output(transform="pandas"),
    "a slice in a step": PCA(7, svd_solver="arpack", random_state=0),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scoring", ["r2", own_score])
def test_any_layout_in_memory_gives_the_same_bits(layout, scoring):
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    pipeline, grid = make_pipeline(LAYOUTS[layout], Ridge()), {"ridge__alpha": [1, 9]}
    beside_grid_search(pipeline, grid, X, y, scoring=scoring)


def test_the_refit_gets_the_layout_of_the_data():
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X = LAYOUTS["a frame of blocks"].fit_transform(X).iloc[:, ::-1]
    ours, theirs = beside_grid_search(Ridge(), {"alpha": [1]}, X, y)
    assert_array_equal(ours.best_estimator_.coef_, theirs.best_estimator_.coef_)


@pytest.mark.parametrize("cache_bytes", [0, prefixes.MAX_BYTES])
def test_each_metric_gets_rows_that_no_other_has_changed(monkeypatch, cache_bytes):
    monkeypatch.setattr(prefixes, "MAX_BYTES", cache_bytes)
    in_place = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    pipeline = Pipeline([("first", MinMaxScaler((5, 9))), ("model", in_place)])
    grid = {f"model__logisticregression__{STRENGTH}": [0.1, 10]}
    metrics = {"scoring": ["accuracy", "neg_log_loss"], "refit": "accuracy"}
    beside_grid_search(pipeline, grid, X, y > 0, **metrics)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:1 of 2 candidates failed")
def test_a_step_that_fails_on_the_test_rows_leaves_the_train_score():
    codes = np.arange(60)[:, None] % 4
    codes[-1] = 9
    grid = {"onehotencoder__handle_unknown": ["error", "ignore"]}
    ours, _ = beside_grid_search(
        make_pipeline(OneHotEncoder(), Ridge()), grid, codes, y
    )
    assert list(ours.cv_results_["status"]) == ["failed", "complete"]
    assert np.isfinite(ours.cv_results_["mean_train_score"]).all()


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
    monkeypatch.setattr(prefixes, "MAX_BYTES", X.nbytes // 2)
    log = tmp_path / "log"
    search = search_steps(TPESearchCV, {"step": Logged(log)}, cv=KFold(2), refit=False)
    search.fit(X, y)
    assert list(fits(log).values()) == [10, 10]


def misses(keys):
    """Ask a cache for 10 kB under each key, and store what it lacks."""
    cache, missed = PrefixCache(), ""
    for key in keys:
        if cache.get(key) is None:
            missed += key
            cache.put(key, Prefix((), np.zeros(1000), {"test": np.zeros(250)}))
    return missed


@pytest.mark.parametrize(
    ("keys", "missed"),
    [
        pytest.param("abc" * 4, "abcccc", id="folds in turn push none out"),
        pytest.param("ab" + "cd" * 4, "abcdcd", id="what is idle makes room"),
        pytest.param("abcacacab", "abccb", id="and only that"),
    ],
)
def test_a_full_cache_keeps_what_is_in_use(monkeypatch, keys, missed):
    monkeypatch.setattr(prefixes, "MAX_BYTES", 25_000)
    assert misses(keys) == missed


@pytest.mark.parametrize("state", [np.zeros(4000), dict.fromkeys(range(4000), 0)])
def test_the_size_of_the_steps_counts_too(monkeypatch, state):
    monkeypatch.setattr(prefixes, "MAX_BYTES", 25_000)
    step = FunctionTransformer(kw_args=state)
    assert not PrefixCache().put("key", Prefix((("step", step),), None))


def test_copies_of_a_step_share_a_vocabulary_and_no_dict_of_lists():
    state = {"words": dict.fromkeys(range(999), 0), "seen": {n: [] for n in range(999)}}
    ((_, twin),) = Prefix((("step", state),), None).own_steps()
    twin["seen"][0].append("a row")
    assert twin["words"] is state["words"] and state["seen"][0] == []


@pytest.mark.parametrize("dtype", [float, object])
def test_a_slice_counts_as_the_array_that_it_keeps_alive(monkeypatch, dtype):
    monkeypatch.setattr(prefixes, "MAX_BYTES", 25_000)
    table = np.zeros((40, 100), dtype)
    for part in table[:, :2], pd.DataFrame(table, copy=False).iloc[:, :2]:
        assert not PrefixCache().put("key", Prefix((), part))
        assert PrefixCache().put("key", Prefix((), part.copy()))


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
