"""default_space: the right names, valid values, and clear errors."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    SGDClassifier,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import all_estimators

from sklearn_hpo.defaults.table import SPACES, WRAPPERS
from sklearn_hpo.defaults.walk import default_space
from sklearn_hpo.space.space import Space
from tests.estimators import STRENGTH

CLASSES = dict(all_estimators())
KNOWN = [(library, name) for library, classes in SPACES.items() for name in classes]
LIGHTGBM_NAMES = {"min_data_in_leaf": 5, "feature_fraction": 0.8, "lambda_l2": 1.0}
QUICK = {"n_estimators": 2, "max_iter": 3, "random_state": 0}


def build(library, name):
    if library == "sklearn":
        return CLASSES[name]()
    return getattr(pytest.importorskip(library), name)(n_jobs=1)


def assert_fits_throughout(estimator):
    """Fit at both ends of every range, with every choice, and at random settings."""
    own = estimator.get_params()
    estimator.set_params(**{k: v for k, v in QUICK.items() if k in own})
    rng = np.random.default_rng(0)
    X = rng.random((60, 4))
    y = (X[:, 0] > 0.5).astype(int) if is_classifier(estimator) else 1 + X[:, 0]
    if type(estimator).__name__.startswith("MultiTask"):
        y = np.column_stack([y, y])
    (branch,) = Space(default_space(estimator)).branches
    units = np.tile(np.linspace(0, 1, 7)[:, None], branch.n_dims)
    for point in [*units, *rng.random((2, branch.n_dims))]:
        model = clone(estimator).set_params(**branch.params_at(point))
        assert np.isfinite(model.fit(X, y).predict(X)).all()


@pytest.mark.filterwarnings("ignore::UserWarning")  # three iterations do not converge
@pytest.mark.parametrize(("library", "name"), KNOWN)
def test_no_setting_is_invalid_or_deprecated(library, name):
    assert_fits_throughout(build(library, name))


# XGBoost keeps its defaults to itself: get_params gives None for each.
@pytest.mark.parametrize(("library", "name"), [k for k in KNOWN if k[0] != "xgboost"])
def test_space_holds_the_estimators_defaults(library, name):
    estimator = build(library, name)
    own = estimator.get_params()
    others = {"alpha", "C"} if name == "LogisticRegression" else LIGHTGBM_NAMES.keys()
    assert SPACES[library][name].keys() <= own.keys() | others
    space = default_space(estimator)
    assert Space(space).branch_of({name: own[name] for name in space}) == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (SVC(), {"C", "gamma"}),
        (SVC(kernel="linear"), {"C"}),
        (SVC(kernel="poly"), {"C", "degree", "coef0"}),
        (KNeighborsClassifier(metric="cosine"), {"n_neighbors", "weights"}),
        (LogisticRegression(solver="newton-cg"), {STRENGTH}),
        (LogisticRegression(solver="saga"), {STRENGTH}),
        (LogisticRegression(solver="saga", l1_ratio=1), {STRENGTH}),
        (MultinomialNB(class_prior=np.array([0.5, 0.5])), {"alpha"}),
        (SGDClassifier(penalty=None), {"alpha", "average"}),
        (SGDClassifier(penalty=None, learning_rate="constant"), {"average", "eta0"}),
        (
            SGDClassifier(penalty="elasticnet", learning_rate="constant"),
            {"alpha", "average", "l1_ratio", "eta0"},
        ),
    ],
)
def test_space_follows_the_other_settings(estimator, names):
    assert default_space(estimator).keys() == names
    assert_fits_throughout(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_elastic_net_tunes_its_mix_of_penalties():
    estimator = LogisticRegression(solver="saga", l1_ratio=0.5)
    assert default_space(estimator).keys() == {STRENGTH, "l1_ratio"}
    assert_fits_throughout(estimator)


def test_a_logistic_regression_is_tuned_by_the_name_that_was_set():
    assert default_space(LogisticRegression(C=2)).keys() == {"C"}
    assert default_space(LogisticRegression(**{STRENGTH: 2})).keys() == {STRENGTH}


@pytest.mark.parametrize("setting", [{"penalty": None}, {"C": np.inf}, {"alpha": 0}])
def test_a_logistic_regression_with_no_penalty_has_nothing_to_tune(setting):
    estimator = LogisticRegression(solver="saga", l1_ratio=0.5)
    if not setting.keys() <= estimator.get_params().keys():
        pytest.skip("not a parameter in this scikit-learn")
    with pytest.raises(ValueError, match="makes no use of"):
        default_space(estimator.set_params(**setting))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lightgbms_own_names_are_tuned_where_they_are_set():
    estimator = build("lightgbm", "LGBMRegressor").set_params(**LIGHTGBM_NAMES)
    expected = {"learning_rate", "num_leaves", *LIGHTGBM_NAMES}
    assert default_space(estimator).keys() == expected
    assert_fits_throughout(estimator)


@pytest.mark.parametrize(
    ("setting", "idle", "values"),
    [
        ({"min_data": 5}, "min_child_samples", (2, 40)),
        ({"min_samples_leaf": 5}, "min_child_samples", (2, 40)),
        ({"sub_feature": 0.5}, "colsample_bytree", (0.2, 1.0)),
        ({"lambda": 1}, "reg_lambda", (0, 100)),
        ({"boosting_type": "rf", "colsample_bytree": 0.5}, "learning_rate", (0.1, 1)),
    ],
)
def test_what_lightgbm_would_ignore_is_left_out(setting, idle, values):
    model = build("lightgbm", "LGBMRegressor").set_params(verbose=-1, **setting)
    assert idle not in default_space(model)
    X = np.random.default_rng(0).random((100, 4))
    models = [clone(model).set_params(**{idle: v}).fit(X, X[:, 0]) for v in values]
    np.testing.assert_array_equal(*(one.booster_.predict(X) for one in models))


@pytest.mark.parametrize("name", WRAPPERS)
def test_every_wrapper_gives_names_that_it_accepts(name):
    named = WRAPPERS[name][0] in ("steps", "estimators")
    wrapper = CLASSES[name]([("inner", Ridge())] if named else Ridge())
    (key,) = (key for key in default_space(wrapper) if key.endswith("__alpha"))
    assert wrapper.set_params(**{key: 7.0}).get_params()[key] == 7.0


@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (
            make_pipeline(
                StandardScaler(), OneVsRestClassifier(CalibratedClassifierCV(SVC()))
            ),
            {f"onevsrestclassifier__estimator__estimator__{p}" for p in ("C", "gamma")},
        ),
        (
            TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge())),
            {"regressor__ridge__alpha"},
        ),
        (BaggingClassifier(GaussianNB()), {"max_features", "estimator__var_smoothing"}),
        (
            VotingClassifier(
                [("a", GaussianNB()), ("b", "drop"), ("c", DummyClassifier())]
            ),
            {"a__var_smoothing"},
        ),
        (
            StackingClassifier([("a", GaussianNB())], LogisticRegression()),
            {"a__var_smoothing", f"final_estimator__{STRENGTH}"},
        ),
    ],
)
def test_nested_prefixes(estimator, names):
    assert default_space(estimator).keys() == names


def test_subclasses_go_by_their_base():
    class OwnPipeline(Pipeline):
        pass

    class FixedGamma(SVC):
        def __init__(self, C=1.0):
            super().__init__(C=C, gamma=0.1)

    assert list(default_space(OwnPipeline([("svm", FixedGamma())]))) == ["svm__C"]


def test_editing_a_space_changes_no_other():
    space = default_space(SVC())
    space["gamma"].append(123.0)
    del space["C"]
    assert 123.0 not in default_space(SVC())["gamma"]
    assert "C" in default_space(SVC())


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KMeans(), "no default space for KMeans.*LGBMClassifier.*SVC.*Pipeline"),
        (make_pipeline(StandardScaler(), KMeans()), "no default space for KMeans"),
        (LogisticRegressionCV(), "no default space for LogisticRegressionCV"),
        (CalibratedClassifierCV(FrozenEstimator(SVC())), "for FrozenEstimator"),
        (CalibratedClassifierCV(), "holds no estimator"),
        (Pipeline([("model", "passthrough")]), "holds no estimator"),
    ],
)
def test_nothing_to_tune(estimator, message):
    with pytest.raises(ValueError, match=message):
        default_space(estimator)


@pytest.mark.parametrize("wrong", [SVC, "SVC", None])
def test_not_an_estimator(wrong):
    with pytest.raises(TypeError, match="estimator instance"):
        default_space(wrong)


def test_optional_libraries_are_not_imported():
    code = (
        "import sys, sklearn.svm, sklearn_hpo;"
        "sklearn_hpo.default_space(sklearn.svm.SVC());"
        "print({'lightgbm', 'xgboost', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"
