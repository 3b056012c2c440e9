"""Rows as the resource."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_hpo import HyperbandSearchCV, Integer, Real
from sklearn_hpo.evaluation.subsampling import Subsampler
from tests.estimators import BRACKET_SEARCHES
from tests.spies import Log, RowSpy, fold_scores, fresh_scores, numbered

A = {"a": Real(0, 1)}

seeded = partial(HyperbandSearchCV, random_state=0)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), st.integers(0, 1000))
def test_subsamples_are_nested_stratified_and_in_order(counts, seed):
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    train = rng.permutation(len(classes))
    subsampler, smaller = Subsampler(classes, seed), []
    for n in range(1, len(train) + 1):
        rows = subsampler.cut(0, train, n)
        assert len(rows) == n
        assert set(smaller) < set(rows)
        assert_array_equal(rows, train[np.isin(train, rows)])
        found = np.bincount(classes[rows], minlength=len(counts))
        assert np.count_nonzero(found) == min(n, len(counts))
        share = np.array(counts) * n / len(train)
        # Each class is assured two rows, which the others have to give up.
        assert np.all(found < share + 3)
        smaller = rows


def test_a_subsample_of_sorted_rows_is_spread_over_them():
    rows = Subsampler(None, 0).cut(0, np.arange(10_000), 400)
    assert np.histogram(rows, 4, (0, 10_000))[0].min() > 70


def test_all_candidates_get_the_same_rows_and_their_weights():
    log, y = Log(), np.array(["a", "b", "b"] * 100)
    search = seeded(RowSpy(log), A, cv=2, min_resources=15, refit=False)
    search.fit(numbered(300), y, sample_weight=np.arange(300) / 2)
    # The small rungs run one of the two folds.
    subsamples = {tuple(rows) for rows, _, _ in log}
    assert sorted(map(len, subsamples)) == [16, 50, 150, 150]
    assert {len(rows) for rows, _, _ in log} == {16, 50, 150}
    for rows, target, weights in log:
        assert_array_equal(target, y[rows])
        assert_array_equal(weights, rows / 2)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_precomputed_kernel_is_cut_both_ways(in_pipeline):
    X, y = make_classification(200, 5, random_state=0)

    def scores(kernel, X):
        model, name = SVC(kernel=kernel), "C"
        if in_pipeline:
            model, name = Pipeline([("svc", model)]), "svc__C"
        search = seeded(model, {name: Real(0.1, 1)}, cv=2)
        assert search.fit(X, y).n_resources_ == [33, 100]
        return fold_scores(search)

    assert_allclose(scores("precomputed", X @ X.T), scores("linear", X))


def test_targets_that_cannot_be_stratified():
    X, Y = make_multilabel_classification(200, 5, n_classes=3, random_state=0)
    for model, space, y in [
        (DecisionTreeClassifier(), {"max_depth": Integer(1, 20)}, Y),
        (Ridge(), {"alpha": Real(0.1, 1)}, X[:, 0] / 7),
        (KMeans(n_init=1), {"n_clusters": Integer(2, 20)}, None),
    ]:
        search = seeded(model, space, cv=2, error_score="raise").fit(X, y)
        assert search.n_resources_ == [33, 100]


def test_max_resources_limits_the_search_but_not_the_refit():
    log = Log()
    search = seeded(RowSpy(log), A, cv=2, max_resources=90)
    search.fit(numbered(600), np.arange(600) % 2)
    *searched, refitted = (len(rows) for rows, _, _ in log)
    assert (max(searched), search.max_resources_, refitted) == (90, 90, 600)


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_the_last_rung_is_plain_cross_validation(kind):
    X, y = make_classification(1050, 5, random_state=0)
    model = DecisionTreeClassifier(max_features=1, random_state=0)
    space = {"max_depth": Integer(2, 30)}
    search = kind(model, space, factor=2, min_resources=200, cv=4, random_state=0)
    search.fit(X, y)
    assert search.n_resources_ == [394, 788]  # two of the folds have 787 rows
    best = fresh_scores(search, search.best_params_, X, y)
    assert_array_equal(fold_scores(search)[search.best_index_], best)
    assert search.best_score_ == best.mean()


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(3)])
def test_training_rows_stay_in_order_and_the_last_rung_has_them_all(cv):
    log, X = Log(), numbered(1050)
    search = seeded(RowSpy(log), A, factor=2, cv=cv, refit=False, racing=False)
    search.fit(X, np.arange(1050) % 3)
    folds = [train for train, _ in cv.split(X)]
    assert search.max_resources_ == max(map(len, folds))
    assert len(search.n_resources_) > 2
    assert all(np.all(np.diff(rows) > 0) for rows, _, _ in log)
    for train, (rows, _, _) in zip(folds, log[-len(folds) :], strict=True):
        assert_array_equal(rows, train)


@pytest.mark.parametrize("least", ["auto", 10])
def test_a_rare_class_is_in_every_subsample_and_test_folds_are_whole(least):
    X, y = np.random.default_rng(0).random((600, 2)), np.arange(600) % 100 < 3
    scoring = {
        "auc": "roc_auc",
        "n_test": lambda model, X, y: len(y),
        "n_classes": lambda model, X, y: len(model.classes_),
    }
    search = seeded(
        DecisionTreeClassifier(),
        {"min_weight_fraction_leaf": Real(0, 0.4)},
        min_resources=least,
        scoring=scoring,
        refit="auc",
        cv=2,
    )
    results = search.fit(X, y).cv_results_
    assert search.min_resources_ < search.max_resources_
    assert np.isfinite(results["mean_test_auc"]).all()
    assert set(results["mean_test_n_classes"]) == {2}
    assert set(results["mean_test_n_test"]) == {300}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_failures_on_small_rungs_do_not_end_the_search(kind):
    X, y = make_classification(384, 5, random_state=0)
    space = {"n_neighbors": Integer(75, 150)}
    search = kind(KNeighborsClassifier(), space, min_resources=7, cv=2, random_state=0)
    results = search.fit(X, y).cv_results_
    small = results["n_resources"] <= 64
    assert search.n_resources_ == [7, 21, 64, 192]
    assert set(results["status"][small]) == {"failed"}
    assert set(results["status"][~small]) == {"complete", "pruned"}
