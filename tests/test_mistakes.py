"""Common mistakes, which are to be named before much time is spent on them."""

from functools import wraps

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import Perceptron, SGDClassifier
from sklearn.metrics import accuracy_score, f1_score, make_scorer, zero_one_loss
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklearn_hpo import Categorical, HyperbandSearchCV, Integer, TPESearchCV
from tests.estimators import BRACKET_SEARCHES, Formula, make_search
from tests.searching import ROWS, every_search

X, y = load_iris(return_X_y=True)
DEPTHS = {"max_depth": Integer(1, 30)}


class Counted(DecisionTreeClassifier):
    n_fits = 0

    def fit(self, X, y, check_input=True):
        Counted.n_fits += 1
        return super().fit(X, y, check_input=check_input)


@pytest.fixture
def tree():
    Counted.n_fits = 0
    return Counted(random_state=0)


def own_metric(y_true, y_pred):
    return np.mean(y_true == y_pred)


@wraps(zero_one_loss)
def wrapped_scorer(model, X, y):
    return -zero_one_loss(y, model.predict(X))


@wraps(zero_one_loss)
def wrapped_metric(y_true, y_pred):
    return -zero_one_loss(y_true, y_pred)


@every_search
@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"scoring": accuracy_score}, "make_scorer"),
        ({"scoring": own_metric}, r"make_scorer\(metric\)"),
        ({"scoring": {"a": "accuracy", "b": own_metric}, "refit": "b"}, "make_scorer"),
        ({"refit": make_scorer(f1_score)}, "pass it as scoring"),
        ({"refit": f1_score}, "pass it as scoring"),
        ({"cv": [(X[:100], X[100:])]}, "not the rows themselves"),
        ({"cv": [(X[:100, 0], X[100:, 0])]}, "not the rows themselves"),
    ],
)
def test_refused_before_any_fit(kind, tree, options, advice):
    with pytest.raises(ValueError, match=advice):
        make_search(kind, tree, DEPTHS, **options).fit(X, y)
    assert Counted.n_fits == 0


@every_search
@pytest.mark.parametrize(
    ("options", "advice", "most_fits"),
    [
        ({"scoring": make_scorer(zero_one_loss)}, "greater_is_better=False", 0),
        (
            {
                "scoring": {"a": "accuracy", "b": make_scorer(zero_one_loss)},
                "objective": "a",
                "refit": "b",
            },
            "greater_is_better=False",
            0,
        ),
        ({"refit": "f1_macro"}, "write scoring='f1_macro'", 0),
        ({"scoring": "f1"}, "(?s)first 5.*Target is multiclass", 25),
        (
            {"scoring": ["accuracy", "roc_auc"], "refit": "accuracy"},
            "(?s)first 5.*multi_class",
            25,
        ),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_warned_of_early(kind, tree, options, advice, most_fits):
    search = make_search(kind, tree, DEPTHS, 30, **options)
    with pytest.raises(UserWarning, match=advice):
        search.fit(X, y)
    assert Counted.n_fits <= most_fits


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {"scoring": make_scorer(zero_one_loss, greater_is_better=False)},
        {"scoring": {"a": "accuracy", "b": make_scorer(zero_one_loss)}, "refit": "a"},
        {"scoring": "accuracy", "refit": "accuracy"},
        {"scoring": make_scorer(accuracy_score), "refit": "accuracy"},
        {"refit": "accuracy"},
        {"scoring": wrapped_scorer},
        {"scoring": make_scorer(wrapped_metric)},
        {"scoring": lambda *given: given[0].score(*given[1:])},
        {"cv": [(np.arange(0.0, 150, 2), np.arange(1.0, 150, 2))]},
    ],
)
def test_their_sound_neighbours_pass(tree, options):
    search = make_search(TPESearchCV, tree, DEPTHS, **options).fit(X, y)
    assert search.best_estimator_.score(X, y) > 0.9


@pytest.mark.parametrize(
    ("space", "resource", "meant"),
    [
        ({"model__num_leaves": [3, 4]}, "n_samples", "num_leaves"),
        ({"lgb_num_leaves": [3, 4]}, "n_samples", "num_leaves"),
        ({"lgbm_lambda_l1": [3, 4]}, "n_samples", "lambda_l1"),
        ({"num_leaves": [3, 4]}, "model__n_estimators", "n_estimators"),
        ({"num_leaves": [3, 4]}, "n_sample", "n_samples"),
    ],
)
def test_a_name_that_lightgbm_would_ignore_gets_a_warning(space, resource, meant):
    model = pytest.importorskip("lightgbm").LGBMClassifier(
        n_estimators=2, verbose=-1, n_jobs=1
    )
    search = HyperbandSearchCV(model, space, resource=resource, max_resources=60)
    with pytest.warns(UserWarning, match=f"Did you mean '{meant}'"):
        search.fit(X, y)


@pytest.mark.filterwarnings("error")
def test_a_wrapper_may_prefix_the_names_of_its_models():
    model = Formula(lambda num_leaves, lgb_num_leaves: lgb_num_leaves, num_leaves=1)
    search = TPESearchCV(model, {"lgb_num_leaves": [3, 4]}).fit(X, y)
    assert search.best_score_ == 4


@pytest.mark.filterwarnings("error")
def test_a_prefix_that_another_library_may_read_passes():
    model = Formula(lambda epochs, fit__epochs: fit__epochs, epochs=1)
    search = make_search(TPESearchCV, model, {"fit__epochs": [2, 3]})
    assert search.fit(ROWS).best_score_ == 3


def test_a_mask_of_objects_is_a_mask(tree):
    odd = np.arange(len(y)) % 2 == 1
    scores = [
        make_search(TPESearchCV, tree, DEPTHS, cv=[masks]).fit(X, y).best_score_
        for masks in [(odd, ~odd), (odd.astype(object), (~odd).astype(object))]
    ]
    assert scores[0] == scores[1] < 1


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_one_bad_row_is_not_blamed_on_the_splits(kind):
    target = np.where(np.arange(len(y)) == 5, np.nan, y)
    cv = [fold for fold in KFold(5).split(X) if 5 in fold[0]]
    search = make_search(kind, DecisionTreeRegressor(), DEPTHS, cv=cv, racing=False)
    with pytest.raises(ValueError, match=r"(?s)misconfigured.*NaN"):
        search.fit(X, target)


@pytest.mark.parametrize("order", [1, -1])
def test_epochs_go_by_every_model_of_a_list(order):
    models = [SGDClassifier(max_iter=3), Perceptron(max_iter=9), GaussianNB()][::order]
    pipeline = Pipeline([("model", SGDClassifier())])
    search = HyperbandSearchCV(pipeline, {"model": models}, resource="epochs")
    assert search.fit(X, y).max_resources_ == 3
    search.set_params(param_distributions={"model": [SGDClassifier(), SVC()][::order]})
    with pytest.raises(ValueError, match="this SVC lacks"):
        search.fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_model_that_lacks_a_tuned_parameter_has_no_say_in_the_epochs():
    space = {"model": [SGDClassifier(max_iter=3), SVC()], "model__alpha": [0.1]}
    search = HyperbandSearchCV(Pipeline([("model", SVC())]), space, resource="epochs")
    assert search.fit(X, y).max_resources_ == 3


def test_a_choice_added_after_a_fit_is_tried():
    choices = [1, 2]
    search = make_search(TPESearchCV, Formula(lambda a: a), {"a": Categorical(choices)})
    search.fit(ROWS)
    choices.append(3)
    assert search.fit(ROWS).best_params_ == {"a": 3}


def test_score_finds_a_metric_that_is_named_by_a_number(tree):
    def by_class(model, X, y):
        return dict(enumerate(f1_score(y, model.predict(X), average=None)))

    search = make_search(TPESearchCV, tree, {"max_depth": [2]}, scoring=by_class)
    search.set_params(refit="1").fit(X, y)
    assert search.score(X, y) == by_class(search, X, y)[1]
