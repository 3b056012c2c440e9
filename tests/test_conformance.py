"""The searches are scikit-learn estimators."""

import inspect
import pickle
from functools import cache

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator

from sklearn_hpo import Categorical, Integer, Real
from tests.estimators import BRACKET_SEARCHES, Formula
from tests.searching import (
    ROWS,
    assert_same_results,
    candidates,
    every_search,
    sized_search,
)

X, y = load_iris(return_X_y=True)
TUNED = {GaussianNB: "var_smoothing", Ridge: "alpha"}


def small_search(kind, n_train=75):
    space = {"var_smoothing": Real(1e-3, 10, "log-uniform")}
    return sized_search(kind, GaussianNB(), space, 5, n_train, cv=2)


@cache
def failed_checks(kind, model):
    n_settings = 9 if kind in BRACKET_SEARCHES else 2  # so that some are subsampled
    search = kind(model(), {TUNED[model]: np.geomspace(0.01, 0.1, n_settings)}, cv=2)
    reports = check_estimator(search, on_fail=None, on_skip=None)
    assert len(reports) > 40
    return {r["check_name"]: r["exception"] for r in reports if r["status"] == "failed"}


@every_search
@pytest.mark.parametrize("model", TUNED)
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_passes_every_check_that_grid_search_passes(kind, model):
    failures = failed_checks(kind, model)
    if failures:
        excused = failed_checks(GridSearchCV, model)
        assert {n: error for n, error in failures.items() if n not in excused} == {}


@every_search
def test_fit_leaves_its_parameters_as_they_were(kind):
    space = {"a": Real(0, 1), "b": Integer(1, 9), "c": Categorical(["x", None])}
    search = sized_search(kind, Formula(score_a), space, 5, cv=4)
    before = joblib.hash(search.get_params(deep=False))
    assert joblib.hash(search.fit(ROWS).get_params(deep=False)) == before


def score_a(a, **others):
    return a


@every_search
def test_clone_is_unfitted_and_repeats_the_search(kind):
    search = small_search(kind).fit(X, y)
    copy = clone(search)
    with pytest.raises(NotFittedError):
        copy.predict(X)
    assert_same_results(copy.fit(X, y), search)


@every_search
def test_pickle_keeps_the_results_and_the_winner(kind):
    search = small_search(kind).fit(X, y)
    copy = pickle.loads(pickle.dumps(search))
    assert_same_results(copy, search)
    assert_array_equal(copy.predict_proba(X), search.predict_proba(X))
    assert_same_results(copy.fit(X, y), search)


@every_search
def test_set_params_reaches_the_search_and_its_estimator(kind):
    priors = [0.2, 0.3, 0.5]
    search = small_search(kind).set_params(
        estimator__priors=priors, cv=3, param_distributions={"var_smoothing": 0.5}
    )
    assert search.fit(X, y).n_splits_ == 3
    assert search.best_estimator_.get_params() == {
        "priors": priors,
        "var_smoothing": 0.5,
    }


@every_search
def test_as_the_last_step_of_a_pipeline(kind):
    pipeline = make_pipeline(StandardScaler(), small_search(kind)).fit(X, y)
    scaled = StandardScaler().fit_transform(X)
    alone = small_search(kind).fit(scaled, y)
    assert_same_results(pipeline[-1], alone)
    assert pipeline.score(X, y) == alone.score(scaled, y)


@every_search
def test_nested_cross_validation_is_a_search_on_each_outer_fold(kind):
    search, outer = small_search(kind, n_train=37), StratifiedKFold(2)
    nested = cross_validate(search, X, y, cv=outer, return_estimator=True)
    for fold, (train, test) in enumerate(outer.split(X, y)):
        alone = clone(search).fit(X[train], y[train])
        assert_same_results(nested["estimator"][fold], alone)
        assert nested["test_score"][fold] == alone.score(X[test], y[test])


@every_search
def test_a_clone_finds_an_estimator_of_initial_params_among_the_choices(kind):
    choices = [GaussianNB(var_smoothing=s) for s in (0.1, 0.2, 0.3)]
    search = sized_search(
        kind,
        Pipeline([("model", GaussianNB())]),
        {"model": choices},
        n_train=75,
        cv=2,
        initial_params=[{"model": choices[2]}],
    )
    assert candidates(clone(search).fit(X, y))[0]["model"].var_smoothing == 0.3


@every_search
def test_shows_as_text_and_html(kind):
    search = small_search(kind)
    assert "Real(0.001, 10, 'log-uniform')" in " ".join(repr(search).split())
    assert "best_estimator_: GaussianNB" in estimator_html_repr(search.fit(X, y))


@every_search
def test_docstring_covers_every_parameter_and_fitted_attribute(kind):
    fitted = [name for name in vars(small_search(kind).fit(X, y)) if name[-1] == "_"]
    names = [*inspect.signature(kind).parameters, *fitted]
    assert [name for name in names if f"\n{name} : " not in kind.__doc__] == []


@every_search
def test_every_parameter_is_validated(kind):
    for name in inspect.signature(kind).parameters:
        search = small_search(kind).set_params(**{name: np.complex128(1j)})
        with pytest.raises(TypeError, match=name):
            search.fit(X, y)
