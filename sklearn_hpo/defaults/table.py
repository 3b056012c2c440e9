"""The default space of each known estimator, and where each wrapper keeps its own.

Classes are named by text, so that no library is imported for the sake of this table.

Every entry follows three rules:

- It holds the estimator's default values, which a search then tries early. That is
  why some dimensions are lists: a range cannot hold "scale", None, or 0 on a log scale.
- It leaves alone what the user chose the model for (kernel, loss, solver, penalty).
- It leaves alone the amount of training (`n_estimators`, `max_iter`), which sets the
  cost of a fit and may be Hyperband's resource.
"""

import math
from collections.abc import Callable
from typing import Any

from sklearn_hpo.space.dimensions import Integer, Real

LOG = "log-uniform"


class Only:
    """Values that apply only while each named parameter has one of its listed values.

    A parameter that the estimator lacks is no obstacle. `when` is a further condition.
    """

    def __init__(
        self,
        values: Any,
        when: Callable[[dict[str, Any]], bool] = lambda params: True,
        **allowed: tuple[Any, ...],
    ) -> None:
        self.values = values
        self.when = when
        self.allowed = allowed

    def applies_to(self, params: dict[str, Any]) -> bool:
        """Tell whether an estimator with these parameters makes use of the values."""
        return self.when(params) and all(
            name not in params or params[name] in allowed
            for name, allowed in self.allowed.items()
        )


PENALTIES = ("l1", "l2", "elasticnet")
# The default of two of `LogisticRegression`'s parameters: of `penalty` in 1.9, where
# `l1_ratio` decides, and of `C` since 1.10, where `alpha` does.
UNSET = "deprecated"
MIXING_SOLVERS = ("saga", "auto", "newton-cd", "newton-cd-gram")


def _is_penalised(params: dict[str, Any]) -> bool:
    return params.get("C") != math.inf and params.get("alpha") != 0


def _goes_by_c(params: dict[str, Any]) -> bool:
    return _is_penalised(params) and params["C"] != UNSET


def _is_elastic_net(params: dict[str, Any]) -> bool:
    penalty = params.get("penalty", UNSET)
    if not _is_penalised(params):
        return False
    mixes = params["l1_ratio"] not in (None, 0, 1)
    return mixes if penalty == UNSET else penalty == "elasticnet"


def _uses_alpha(params: dict[str, Any]) -> bool:
    return (
        params.get("penalty", "l2") is not None
        or params.get("learning_rate") == "optimal"
    )


RIDGE = {"alpha": Real(1e-4, 1e4, LOG)}
LASSO = {"alpha": Real(1e-5, 1e2, LOG)}
ELASTIC_NET = {**LASSO, "l1_ratio": Real(0.05, 1.0)}
PRECISION_PRIORS = {"lambda_1": Real(1e-8, 1.0, LOG), "lambda_2": Real(1e-8, 1.0, LOG)}
SGD = {
    "alpha": Only(Real(1e-6, 1.0, LOG), _uses_alpha),
    "l1_ratio": Only(Real(0.0, 1.0), penalty=("elasticnet",)),
    "eta0": Only(
        Real(1e-4, 0.1, LOG), learning_rate=("constant", "invscaling", "adaptive")
    ),
    "average": [False, True],
}

SVM_C = Real(1e-2, 1e3, LOG)
GAMMAS = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]
KERNEL = {
    "gamma": Only(["scale", *GAMMAS], kernel=("rbf", "sigmoid")),
    "degree": Only(Integer(2, 4), kernel=("poly",)),
    "coef0": Only(Real(0.0, 1.0), kernel=("poly",)),
}
# Above its default, `nu` is infeasible for uneven classes.
NU = Real(0.05, 0.5)

IMPURITY = {"criterion": ["gini", "entropy"]}
TREE = {
    "max_depth": [3, 5, 8, 12, None],
    "min_samples_leaf": Integer(1, 64, LOG),
    "min_samples_split": Integer(2, 64, LOG),
}
FOREST_CLASSIFIER = {
    **IMPURITY,
    "max_features": ["sqrt", 0.1, 0.3, 0.6, 1.0],
    "min_samples_leaf": Integer(1, 16, LOG),
}
FOREST_REGRESSOR = {
    "max_features": Real(0.1, 1.0),
    "min_samples_leaf": Integer(1, 16, LOG),
}
BAGGING = {"max_features": Real(0.3, 1.0)}

LEARNING_RATE = Real(0.02, 0.5, LOG)
N_LEAVES = Integer(4, 128, LOG)
LEAF_SIZE = Integer(2, 100, LOG)
COLUMN_SHARE = Real(0.2, 1.0)
ROW_SHARE = Real(0.5, 1.0)
LEAF_PENALTY = [0.0, 0.1, 1.0, 10.0, 100.0]
ADA_BOOST = {"learning_rate": Real(0.02, 2.0, LOG)}
GRADIENT_BOOSTING = {
    "learning_rate": LEARNING_RATE,
    "max_depth": Integer(1, 8),
    "max_features": [None, 0.5, "sqrt"],
    "min_samples_leaf": Integer(1, 64, LOG),
    "subsample": ROW_SHARE,
}
HISTOGRAM_BOOSTING = {
    "learning_rate": LEARNING_RATE,
    "max_leaf_nodes": N_LEAVES,
    "min_samples_leaf": LEAF_SIZE,
    "max_features": COLUMN_SHARE,
    "l2_regularization": LEAF_PENALTY,
}
LIGHTGBM = {
    "learning_rate": Only(LEARNING_RATE, boosting_type=("gbdt", "dart", "goss")),
    "num_leaves": N_LEAVES,
    # LightGBM's own names overrule scikit-learn's. An estimator has them once set.
    "min_child_samples": Only(
        LEAF_SIZE, min_data_in_leaf=(), min_data=(), min_samples_leaf=()
    ),
    "min_data_in_leaf": LEAF_SIZE,
    "colsample_bytree": Only(COLUMN_SHARE, feature_fraction=(), sub_feature=()),
    "feature_fraction": COLUMN_SHARE,
    "reg_lambda": Only(
        LEAF_PENALTY, lambda params: "lambda" not in params, lambda_l2=()
    ),
    "lambda_l2": LEAF_PENALTY,
}
TREE_BOOSTERS = (None, "gbtree", "dart")
XGBOOST = {
    "learning_rate": LEARNING_RATE,
    "max_depth": Only(Integer(2, 10), booster=TREE_BOOSTERS),
    "min_child_weight": Only(Real(0.1, 20.0, LOG), booster=TREE_BOOSTERS),
    "subsample": Only(ROW_SHARE, booster=TREE_BOOSTERS),
    "colsample_bytree": Only(COLUMN_SHARE, booster=TREE_BOOSTERS),
    "reg_lambda": Real(0.01, 100.0, LOG),
}

WEIGHTS = {"weights": ["uniform", "distance"]}
NEIGHBOURS = {
    **WEIGHTS,
    "n_neighbors": Integer(1, 50, LOG),
    "p": Only([1, 2], metric=("minkowski",)),
}
# Below its default, the radius may leave a row with no neighbour.
RADIUS_NEIGHBOURS = {**WEIGHTS, "radius": Real(1.0, 10.0, LOG)}

MLP = {
    "hidden_layer_sizes": [(30,), (100,), (200,), (100, 100)],
    "activation": ["relu", "tanh"],
    "alpha": Real(1e-5, 10.0, LOG),
    # Plain SGD diverges at rates that suit Adam.
    "learning_rate_init": Only(Real(3e-4, 3e-2, LOG), solver=("adam",)),
}

SMOOTHING = {"alpha": Real(1e-3, 1e2, LOG)}
COUNTING_BAYES = {
    **SMOOTHING,
    "fit_prior": Only([True, False], lambda params: params.get("class_prior") is None),
}

#: Library, then class, then parameter.
SPACES: dict[str, dict[str, dict[str, Any]]] = {
    "sklearn": {
        # Linear models
        "LinearRegression": {"fit_intercept": [True, False]},
        "LogisticRegression": {
            "alpha": Only(Real(1e-4, 1e4, LOG), _is_penalised, C=(UNSET,)),
            "C": Only(Real(1e-4, 1e4, LOG), _goes_by_c, penalty=(*PENALTIES, UNSET)),
            "l1_ratio": Only(Real(0.0, 1.0), _is_elastic_net, solver=MIXING_SOLVERS),
        },
        "Ridge": RIDGE,
        "RidgeClassifier": RIDGE,
        "Lasso": LASSO,
        "LassoLars": LASSO,
        "MultiTaskLasso": LASSO,
        "ElasticNet": ELASTIC_NET,
        "MultiTaskElasticNet": ELASTIC_NET,
        "BayesianRidge": PRECISION_PRIORS,
        "ARDRegression": PRECISION_PRIORS,
        "HuberRegressor": {"alpha": Real(1e-5, 1e3, LOG), "epsilon": Real(1.1, 3.0)},
        "QuantileRegressor": LASSO,
        "PoissonRegressor": LASSO,
        "GammaRegressor": LASSO,
        "TweedieRegressor": LASSO,
        "SGDClassifier": SGD,
        "SGDRegressor": SGD,
        "Perceptron": {
            "alpha": Only(Real(1e-6, 0.1, LOG), penalty=PENALTIES),
            "eta0": Real(1e-2, 10.0, LOG),
        },
        # Support vector machines and other kernel methods
        "SVC": {"C": SVM_C, **KERNEL},
        "SVR": {"C": SVM_C, "epsilon": Real(1e-3, 1.0, LOG), **KERNEL},
        "NuSVC": {"nu": NU, **KERNEL},
        "NuSVR": {"C": SVM_C, "nu": Real(0.1, 0.9), **KERNEL},
        "LinearSVC": {"C": Real(1e-4, 1e2, LOG)},
        "LinearSVR": {"C": Real(1e-3, 1e3, LOG), "epsilon": [0.0, 0.01, 0.1, 1.0]},
        "KernelRidge": {
            **RIDGE,
            "gamma": Only([None, *GAMMAS], kernel=("rbf", "laplacian")),
        },
        # Trees and forests
        "DecisionTreeClassifier": {**IMPURITY, **TREE},
        "DecisionTreeRegressor": TREE,
        "ExtraTreeClassifier": {**FOREST_CLASSIFIER, **TREE},
        "ExtraTreeRegressor": {**FOREST_REGRESSOR, **TREE},
        "RandomForestClassifier": FOREST_CLASSIFIER,
        "RandomForestRegressor": FOREST_REGRESSOR,
        "ExtraTreesClassifier": FOREST_CLASSIFIER,
        "ExtraTreesRegressor": FOREST_REGRESSOR,
        "BaggingClassifier": BAGGING,
        "BaggingRegressor": BAGGING,
        # Boosting
        "AdaBoostClassifier": ADA_BOOST,
        "AdaBoostRegressor": ADA_BOOST,
        "GradientBoostingClassifier": GRADIENT_BOOSTING,
        "GradientBoostingRegressor": GRADIENT_BOOSTING,
        "HistGradientBoostingClassifier": HISTOGRAM_BOOSTING,
        "HistGradientBoostingRegressor": HISTOGRAM_BOOSTING,
        # Neighbours
        "KNeighborsClassifier": NEIGHBOURS,
        "KNeighborsRegressor": NEIGHBOURS,
        "RadiusNeighborsClassifier": RADIUS_NEIGHBOURS,
        "RadiusNeighborsRegressor": RADIUS_NEIGHBOURS,
        "NearestCentroid": {
            "metric": ["euclidean", "manhattan"],
            "shrink_threshold": [None, 0.1, 0.3, 1.0],
        },
        # Neural networks
        "MLPClassifier": MLP,
        "MLPRegressor": MLP,
        # Naive Bayes
        "GaussianNB": {"var_smoothing": Real(1e-12, 1.0, LOG)},
        "MultinomialNB": COUNTING_BAYES,
        "BernoulliNB": COUNTING_BAYES,
        "CategoricalNB": COUNTING_BAYES,
        "ComplementNB": {**SMOOTHING, "norm": [False, True]},
    },
    "lightgbm": {"LGBMClassifier": LIGHTGBM, "LGBMRegressor": LIGHTGBM},
    "xgboost": {"XGBClassifier": XGBOOST, "XGBRegressor": XGBOOST},
}

INNER = ("estimator",)

#: The parameters in which each of scikit-learn's wrappers keeps what there is to tune.
WRAPPERS: dict[str, tuple[str, ...]] = {
    "Pipeline": ("steps",),
    "TransformedTargetRegressor": ("regressor",),
    "CalibratedClassifierCV": INNER,
    "FixedThresholdClassifier": INNER,
    "TunedThresholdClassifierCV": INNER,
    "OneVsRestClassifier": INNER,
    "OneVsOneClassifier": INNER,
    "OutputCodeClassifier": INNER,
    "MultiOutputClassifier": INNER,
    "MultiOutputRegressor": INNER,
    "ClassifierChain": INNER,
    "RegressorChain": INNER,
    "SelfTrainingClassifier": INNER,
    "RANSACRegressor": INNER,
    "RFE": INNER,
    "RFECV": INNER,
    "BaggingClassifier": INNER,
    "BaggingRegressor": INNER,
    "VotingClassifier": ("estimators",),
    "VotingRegressor": ("estimators",),
    "StackingClassifier": ("estimators", "final_estimator"),
    "StackingRegressor": ("estimators", "final_estimator"),
}
