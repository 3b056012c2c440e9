"""What "auto" picks for each kind of resource, and the errors where it cannot."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from sklearn_hpo import HyperbandSearchCV, Real
from tests.estimators import BRACKET_SEARCHES, Formula
from tests.spies import Log, RowSpy, numbered


def rungs_for(y, **options):
    """Return the lowest and the highest rung. One setting costs only one row."""
    search = HyperbandSearchCV(RowSpy(Log()), {"a": 0}, refit=False, **options)
    search.fit(numbered(len(y)), y)
    return search.min_resources_, search.max_resources_


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "expected"),
    [
        (60, 2, (48, 48)),
        (150, 3, (40, 120)),
        (500, 2, (44, 400)),
        (500, 10, (133, 400)),
        (5000, 2, (148, 4000)),
        (500_000, 2, (4938, 400_000)),
    ],
)
def test_auto_rows(n_rows, n_classes, expected):
    assert rungs_for(np.arange(n_rows) % n_classes) == expected


def test_a_rare_class_raises_the_lowest_rung():
    assert rungs_for(np.arange(5000) % 200 == 0) == (444, 4000)


def test_max_resources_is_cut_to_the_training_rows():
    assert rungs_for(np.arange(500) % 2, max_resources=10**6) == (44, 400)


def test_data_too_small_for_two_rungs_still_gets_a_search():
    search = HyperbandSearchCV(RowSpy(Log()), {"a": Real(0, 1)}, racing=False)
    search.fit(numbered(40), np.arange(40) % 2)
    assert list(search.cv_results_["status"]) == ["complete"] * 15


@pytest.mark.parametrize(
    ("options", "n_candidates"),
    [({}, 15), ({"factor": 2}, 16), ({"min_resources": 30}, 5)],
)
def test_two_rungs_that_auto_picked_are_repeated(options, n_candidates):
    search = HyperbandSearchCV(RowSpy(Log()), {"a": Real(0, 1)}, **options)
    search.fit(numbered(130), np.arange(130) % 2)
    assert len(search.n_resources_) == 2
    assert len(set(search.cv_results_["candidate"])) == n_candidates


@pytest.mark.parametrize(("own", "least"), [(1, 1), (9, 1), (100, 3), (1000, 37)])
def test_auto_goes_by_the_parameters_own_value(own, least):
    model = Formula(lambda **params: 0.0, effort=own)
    search = HyperbandSearchCV(model, {"a": 0}, resource="effort").fit(numbered(10))
    assert (search.min_resources_, search.max_resources_) == (least, own)
    assert search.best_params_ == {"a": 0, "effort": own}


@pytest.mark.parametrize(("max_iter", "most"), [(12, 12), (1000, 100)])
def test_auto_epochs(max_iter, most):
    model = SGDClassifier(max_iter=max_iter)
    search = HyperbandSearchCV(
        model, {"alpha": 1}, resource="epochs", cv=2, refit=False
    )
    assert search.fit(numbered(10), np.arange(10) % 2).max_resources_ == most


@pytest.mark.parametrize(
    ("max_iter", "n_rows", "most"),
    [(200, 400, 200), (5000, 10, 1000), (1000, 800, 500), (200, 8000, 100)],
)
def test_an_mlp_gets_more_epochs_on_small_data(max_iter, n_rows, most, monkeypatch):
    monkeypatch.setattr(MLPRegressor, "partial_fit", lambda self, X, y: self)
    options = {"resource": "epochs", "cv": 2, "scoring": lambda *_: 0, "refit": False}
    search = HyperbandSearchCV(MLPRegressor(max_iter=max_iter), {"alpha": 1}, **options)
    X = numbered(2 * n_rows)
    assert search.fit(X, X[:, 0]).max_resources_ == most


@pytest.mark.filterwarnings("error:With resource")
def test_an_adaptive_rate_that_epochs_keep_constant_gets_a_warning():
    def scores(space, rate="optimal"):
        model = SGDClassifier(learning_rate=rate, eta0=0.1, random_state=0)
        search = HyperbandSearchCV(model, space, resource="epochs", cv=2, racing=False)
        search.set_params(scoring=lambda model, *_: model.coef_.sum())
        search.fit(numbered(20), np.arange(20) % 2)
        return search.cv_results_["mean_test_score"]

    with pytest.warns(UserWarning, match="'adaptive' acts as 'constant'"):
        adaptive, constant = scores({"learning_rate": ["adaptive", "constant"]})
    assert adaptive == constant
    with pytest.warns(UserWarning, match="'adaptive' acts as 'constant'"):
        scores({"alpha": 1}, "adaptive")
    scores({"learning_rate": ["constant"]}, "adaptive")


FOREST = RandomForestClassifier()
STEP = Pipeline([("model", SGDClassifier())])
TWO_LIMITS = {"model": [SGDClassifier(max_iter=3), SGDClassifier(max_iter=9)]}
MISTAKES = [
    (STEP, TWO_LIMITS, {"resource": "model__max_iter"}, "no value of.*Set max_res"),
    (FOREST, {}, {"resource": "bootstrap"}, "a switch, not an amount"),
    (FOREST, {}, {"resource": "max_depth"}, "no value of 'max_depth'.*Set max_res"),
    (SVC(), {}, {"resource": "max_iter"}, "no value of 'max_iter'.*Set max_res"),
    (GaussianNB(), {}, {"resource": "epochs"}, "no value of 'epochs'.*Set max_res"),
    (FOREST, {}, {"resource": "n_estimator"}, "Did you mean 'n_estimators'"),
    (STEP, {}, {"resource": "max_iter"}, "Did you mean 'model__max_iter'"),
    (SVC(), {}, {"resource": "epochs"}, "needs partial_fit, which this SVC lacks"),
    (STEP, [{}, {"model": [SVC()]}], {"resource": "epochs"}, "this SVC lacks"),
    (STEP, {"verbose": [False]}, {"resource": "epochs"}, "own parameters tuned"),
    (STEP, {"model__max_iter": [1, 2]}, {"resource": "epochs"}, "out of the space"),
    (FOREST, {"n_estimators": 5}, {"resource": "n_estimators"}, "also the resource"),
    (FOREST, {}, {"min_resources": 100}, "min_resources=100 is above.*=48"),
    (FOREST, {}, {"min_resources": 2}, "min_resources=2 rows cannot hold all 3"),
    (FOREST, {}, {"max_resources": 2}, "max_resources=2 rows cannot hold all 3"),
    (SVC(), {"C": Real(1, 1 + 3e-16)}, {}, "too narrow.*Widen it"),
    (FOREST, {}, {"factor": 1}, "'factor' parameter"),
    (FOREST, {}, {"factor": 2.5}, "'factor' parameter"),
    (FOREST, {}, {"min_resources": "exhaust"}, "'min_resources' parameter"),
    (FOREST, {}, {"n_cycles": 0}, "'n_cycles' parameter"),
    (SVC(), {"C": Real(1, 2)}, {"n_cycles": None}, "Set n_cycles or time_budget"),
]


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
@pytest.mark.parametrize(("model", "space", "options", "message"), MISTAKES)
def test_mistakes_are_named(kind, model, space, options, message):
    with pytest.raises(ValueError, match=message):
        kind(model, space, **options).fit(numbered(60), np.arange(60) % 3)
