"""A parameter or epochs as the resource: every row scores as a fresh fit would."""

import pickle
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.cluster import MiniBatchKMeans
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingRegressor,
)
from sklearn.linear_model import Ridge, SGDClassifier, SGDRegressor
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import GaussianRandomProjection

from sklearn_hpo import HyperbandSearchCV, Real
from sklearn_hpo.evaluation.training import Growing, Trained
from tests.spies import Log, fold_scores, fresh_scores

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores"),
]

X, Y = make_classification(120, 6, n_informative=4, n_classes=3, random_state=0)
X[:, 0] = np.abs(2 * X[:, 0]).astype(int)
TARGET = np.exp(X[:, 1] / 2) + Y
WEIGHTS = np.arange(120) % 4.0
TRAIN = np.arange(90)
CV = [(TRAIN, np.arange(90, 120))]

CONTINUED = [
    RandomForestClassifier(),
    RandomForestClassifier(max_samples=0.5, oob_score=True),
    RandomForestClassifier(class_weight={0: 1, 1: 2, 2: 3}),
    RandomForestRegressor(bootstrap=False, max_features=0.5),
    ExtraTreesClassifier(bootstrap=True),
    ExtraTreesRegressor(ccp_alpha=0.01),
    GradientBoostingClassifier(subsample=0.6, max_features=0.5),
    GradientBoostingRegressor(),
    GradientBoostingRegressor(loss="huber", subsample=0.7),
    GradientBoostingRegressor(loss="quantile", init="zero"),
    GradientBoostingRegressor(loss="absolute_error", init=Ridge()),
    HistGradientBoostingClassifier(),
    HistGradientBoostingClassifier(max_features=0.5, class_weight="balanced"),
    HistGradientBoostingRegressor(categorical_features=[0], loss="poisson"),
    HistGradientBoostingRegressor(loss="quantile", quantile=0.3, max_bins=8),
    HistGradientBoostingRegressor(monotonic_cst=[1] * 6, interaction_cst="pairwise"),
]


class OwnForest(RandomForestClassifier):
    pass


REFITTED = [
    RandomForestClassifier(class_weight="balanced", random_state=0),
    RandomForestClassifier(random_state=np.random.RandomState(0)),
    OwnForest(random_state=0),
    GradientBoostingRegressor(n_iter_no_change=1, random_state=0),
    HistGradientBoostingClassifier(early_stopping=True, random_state=0),
    MLPClassifier((4,), warm_start=True, random_state=0),
    SGDClassifier(random_state=0),
]


def resource_of(model):
    return "n_estimators" if hasattr(model, "n_estimators") else "max_iter"


def target_of(model):
    return Y if is_classifier(model) else TARGET


def raw_output(model, X):
    for method in ("decision_function", "predict_proba", "transform", "predict"):
        if hasattr(model, method):
            return np.asarray(getattr(model, method)(X))


def checksum(model, X, y=None):
    """A score that the slightest change in the model would change."""
    return float(np.sin(1e6 * raw_output(model, X)).sum())


def as_last_step(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def climb(model, resource, **options):
    """Return a search whose candidates go from 1 to 3 to 9, and differ by seed."""
    name = "model__random_state" if isinstance(model, Pipeline) else "random_state"
    space = options.pop("space", {name: [0, 1, 2, 3]})
    options = {"scoring": checksum, "refit": False, "cv": CV, **options}
    options |= {"min_resources": 1, "max_resources": 9}
    options |= {"error_score": "raise", "random_state": 0}
    return HyperbandSearchCV(model, space, resource=resource, **options)


def assert_promoted_rows_are_fresh_fits(search, y):
    results = search.cv_results_
    assert search.n_resources_ == [1, 3, 9]
    for row in np.flatnonzero(results["iter"]):
        expected = fresh_scores(search, results["params"][row], X, y)
        assert_array_equal(fold_scores(search)[row], expected)


def count_earlier(monkeypatch):
    """Return a list that gains the amount of each model that is taken further."""
    amounts, train = [], Growing.train

    def spy(self, model, data, fit_params, amount, earlier):
        if earlier is not None:
            amounts.append(earlier.amount)
        return train(self, model, data, fit_params, amount, earlier)

    monkeypatch.setattr(Growing, "train", spy)
    return amounts


@pytest.mark.parametrize("model", CONTINUED, ids=repr)
def test_a_grown_model_keeps_its_trees_and_equals_a_fresh_one(model):
    name, data = resource_of(model), (X, target_of(model))
    growing, weights = Growing(name), {"sample_weight": WEIGHTS}
    small, large = (
        clone(model).set_params(random_state=0, **{name: n}) for n in (3, 9)
    )
    small = pickle.loads(pickle.dumps(small.fit(*data, **weights)))
    trees = "estimators_" if name == "n_estimators" else "_predictors"
    first_tree = np.ravel(getattr(small, trees)[0])[0]
    assert growing.can_continue("", small)
    grown = growing.train(clone(large), data, weights, 9, Trained(small, 3, None))
    assert np.ravel(getattr(grown, trees)[0])[0] is first_tree
    assert repr(grown) == repr(large)
    assert_array_equal(raw_output(grown, X), raw_output(large.fit(*data, **weights), X))


FAMILIES = [CONTINUED[0], CONTINUED[8], CONTINUED[12]]


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize("model", FAMILIES, ids=repr)
def test_a_search_continues_training(model, in_pipeline, monkeypatch):
    amounts, resource = count_earlier(monkeypatch), resource_of(model)
    if in_pipeline:
        model, resource = as_last_step(model), f"model__{resource}"
    search = climb(model, resource).fit(X, target_of(model))
    assert amounts == [1, 3]
    assert search.best_params_[resource] == 9
    assert_promoted_rows_are_fresh_fits(search, target_of(model))


def test_models_continue_in_worker_processes():
    def checksum_and_age(model, X, y):
        # A mark on the model, which only a continued one still has at the next rung.
        model[-1].age = getattr(model[-1], "age", 0) + 1
        return {"score": checksum(model, X), "age": model[-1].age}

    model = as_last_step(FAMILIES[1])
    options = {"scoring": checksum_and_age, "objective": "score", "n_jobs": 2}
    search = climb(model, "model__n_estimators", **options).fit(X, TARGET)
    results = search.cv_results_
    assert_array_equal(results["mean_test_age"], results["iter"] + 1)
    assert_promoted_rows_are_fresh_fits(search.set_params(scoring=checksum), TARGET)


@pytest.mark.parametrize("model", REFITTED, ids=lambda model: type(model).__name__)
def test_other_models_are_fitted_afresh(model, monkeypatch):
    amounts = count_earlier(monkeypatch)
    name = "alpha" if isinstance(model, MLPClassifier | SGDClassifier) else None
    space = {name or "max_depth": [1, 2, 3, 4]}
    search = climb(model, resource_of(model), space=space).fit(X, target_of(model))
    assert amounts == []
    assert_promoted_rows_are_fresh_fits(search, target_of(model))


def test_early_stopping_that_large_data_switches_on_is_not_continued():
    rows = np.random.default_rng(0).random((10_001, 1))
    model = HistGradientBoostingRegressor(max_iter=1).fit(rows, rows[:, 0])
    assert not Growing("max_iter").can_continue("", model)


def test_a_forest_with_categorical_features_is_fitted_afresh():
    if not hasattr(model := RandomForestClassifier(), "categorical_features"):
        pytest.skip("needs scikit-learn 1.10")
    model.set_params(categorical_features=[0])
    search = climb(model, "n_estimators").fit(X, Y > 0)
    assert search.best_params_["n_estimators"] == 9


def test_another_parameter_of_a_forest_is_not_continued():
    model = RandomForestClassifier(2)
    search = climb(model, "max_depth").fit(X, Y)
    assert_promoted_rows_are_fresh_fits(search, Y)


def test_a_forest_inside_another_ensemble_is_fitted_afresh():
    model = VotingRegressor([("forest", RandomForestRegressor())])
    space = {"forest__random_state": [0, 1, 2, 3]}
    search = climb(model, "forest__n_estimators", space=space).fit(X, TARGET)
    assert_promoted_rows_are_fresh_fits(search, TARGET)


def test_a_model_is_not_continued_on_rows_that_have_changed(monkeypatch):
    amounts = count_earlier(monkeypatch)
    steps = [("mix", GaussianRandomProjection(2)), ("model", RandomForestClassifier())]
    space = {"mix__eps": Real(0.1, 0.9)}  # so that the unseeded step is fitted again
    climb(Pipeline(steps), "model__n_estimators", space=space).fit(X, Y)
    assert amounts == []


@pytest.mark.parametrize(
    ("library", "name", "resource", "options"),
    [
        ("lightgbm", "LGBMClassifier", "n_estimators", {"verbose": -1}),
        ("lightgbm", "LGBMClassifier", "num_iterations", {"verbose": -1}),
        ("xgboost", "XGBClassifier", "n_estimators", {}),
    ],
)
def test_other_libraries_boosters(library, name, resource, options):
    kind = getattr(pytest.importorskip(library), name)
    model = kind(n_jobs=1, colsample_bytree=0.5, **options)
    search = climb(model, resource, refit=True).fit(X, Y)
    assert_promoted_rows_are_fresh_fits(search, Y)
    assert search.best_estimator_.get_params()[resource] == 9
    assert len(set(search.cv_results_["mean_test_score"])) > 2


def by_hand(model, X, y, n_epochs, classes, **fit_params):
    last = model
    if isinstance(model, Pipeline):
        X, last = model[:-1].fit_transform(X), model[-1]
    if classes is not None:
        fit_params["classes"] = classes
    for _ in range(n_epochs):
        last.partial_fit(X, y, **fit_params)
    return model


LABELS = np.column_stack([Y == 0, Y > 1]).astype(int)


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize(
    ("model", "y", "classes"),
    [
        (SGDClassifier(average=True), Y, [0, 1, 2]),
        (SGDRegressor(), TARGET, None),
        (MLPClassifier((4,)), np.array(list("abc"))[Y], list("abc")),
        (MLPClassifier((4,)), LABELS, [0, 1]),
        (MLPClassifier((4,)), csr_matrix(LABELS), [0, 1]),
        (MiniBatchKMeans(3), None, None),
    ],
)
def test_epochs_equal_calls_of_partial_fit(model, y, classes, in_pipeline):
    model = as_last_step(model) if in_pipeline else model
    search = climb(model, "epochs", refit=True).fit(X, y)
    results = search.cv_results_
    for params, n_epochs, score in zip(
        results["params"], results["n_resources"], fold_scores(search), strict=True
    ):
        fresh = clone(model).set_params(**params)
        by_hand(fresh, X[TRAIN], None if y is None else y[TRAIN], n_epochs, classes)
        assert score == checksum(fresh, X[90:])
    fresh = by_hand(clone(model).set_params(**search.best_params_), X, y, 9, classes)
    assert_array_equal(raw_output(search.best_estimator_, X), raw_output(fresh, X))


def test_epochs_pass_weights_to_a_pipelines_last_step():
    model = as_last_step(SGDRegressor())
    search = climb(model, "epochs", refit=True)
    search.fit(X, TARGET, model__sample_weight=WEIGHTS)
    fresh = clone(model).set_params(**search.best_params_)
    by_hand(fresh, X, TARGET, 9, None, sample_weight=WEIGHTS)
    assert_array_equal(search.predict(X), fresh.predict(X))


def test_epochs_with_a_classifier_for_each_output():
    model, y = MultiOutputClassifier(SGDClassifier()), np.column_stack([Y, Y > 0])
    search = climb(model, "epochs", space={"estimator__alpha": [1, 2]}, refit=True)
    fitted = search.fit(X, y).best_estimator_.estimators_
    assert [list(one.classes_) for one in fitted] == [[0, 1, 2], [0, 1]]


def test_epochs_of_a_classifier_need_a_target():
    with pytest.raises(ValueError, match="pass y to fit"):
        climb(SGDClassifier(), "epochs").fit(X)


class Learner(BaseEstimator):
    """Counts its epochs in an array of 2 MB, and logs a weak reference at each."""

    def __init__(self, log=None, a=0.0):
        self.log = log
        self.a = a

    def fit(self, X, y=None):
        raise AssertionError("Only partial_fit is to be called.")

    def partial_fit(self, X, y=None):
        if not hasattr(self, "epochs_"):
            self.epochs_, self.n_scorings_ = np.zeros(2**18), 0
        self.epochs_ += 1
        if self.log is not None:
            alive = {ref() for ref, _ in self.log} - {None}
            self.log.append((weakref.ref(self), len(alive)))
        return self

    def score(self, X, y=None):
        self.n_scorings_ += 1
        return self.a + 10 * self.n_scorings_ + 100 * self.epochs_[-1]


def test_epochs_are_not_repeated_and_dropped_models_are_freed():
    log = Log()
    climb(Learner(log), "epochs", space={"a": Real(0, 1)}, scoring=None).fit(X)
    assert len(log) == (9 + 3 * 2 + 6) + (5 * 3 + 6) + 3 * 9
    # Of the first nine, only the three in the lead are kept beside the one that runs.
    assert max(n_alive for _, n_alive in log) <= 4
    assert all(ref() is None for ref, _ in log)


def test_workers_leave_the_callers_class_as_it_is():
    class Local(Learner):  # which cloudpickle sends by value
        def score(self, X, y=None):
            return self.a

    method = Local.score
    climb(Local(), "epochs", space={"a": [0, 1, 2, 3]}, scoring=None, n_jobs=2).fit(X)
    assert Local.score is method


class Unloadable:
    def __reduce__(self):
        return int, ("no number",)


@pytest.mark.parametrize("obstacle", [threading.Lock, Unloadable])
def test_a_model_that_cannot_travel_is_trained_afresh(obstacle):
    class Stuck(Learner):
        def partial_fit(self, X, y=None):
            self.obstacle_ = obstacle()
            return super().partial_fit(X, y)

    options = {"space": {"a": [0, 1, 2, 3]}, "scoring": None, "n_jobs": 2}
    search = climb(Stuck(), "epochs", **options).fit(X)
    assert search.best_score_ == 3 + 10 * 1 + 100 * 9


def test_a_large_model_can_be_trained_further_in_a_worker():
    options = {"space": {"a": [0, 1, 2, 3]}, "scoring": None, "n_jobs": 2}
    search = climb(Learner(), "epochs", **options).fit(X)
    assert search.best_score_ == 3 + 10 * 3 + 100 * 9
