"""Estimators, each with the space that a practitioner would write for it.

Only the sizes (trees, epochs, units) are capped, to keep the fits short.
"""

from typing import Any

from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import ElasticNet, LogisticRegression, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

from sklearn_hpo import Categorical, Integer, Real

type Params = dict[str, Any]
type Branch = dict[str, Real | Integer | Categorical]
type Space = Branch | list[Branch]
type Family = tuple[Any, Space]

LOG = "log-uniform"
LIGHTGBM = {"n_jobs": 1, "verbose": -1, "random_state": 0, "subsample_freq": 1}
# Bounds the minutes that libsvm can spend on a huge C.
SVM_ITERATIONS = 10_000


def branches(space: Space) -> list[Branch]:
    return space if isinstance(space, list) else [space]


def _scaled(model: Any, **steps: Any) -> Pipeline:
    return Pipeline([("scale", StandardScaler()), *steps.items(), ("model", model)])


def _encoded(model: Any) -> Pipeline:
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", sparse_output=False)
    columns = ColumnTransformer(
        [
            ("numbers", StandardScaler(), make_column_selector(dtype_include="number")),
            ("labels", one_hot, make_column_selector(dtype_exclude="number")),
        ]
    )
    return Pipeline([("columns", columns), ("model", model)])


def plain_svc() -> Family:
    return SVC(), {"C": Real(1e-3, 1e3, LOG), "gamma": Real(1e-7, 1.0, LOG)}


def scaled_svc() -> Family:
    return _scaled(SVC(max_iter=SVM_ITERATIONS)), {
        "model__C": Real(1e-2, 1e4, LOG),
        "model__gamma": Real(1e-5, 10.0, LOG),
    }


def pca_svc(max_components: int) -> Family:
    return _scaled(SVC(max_iter=SVM_ITERATIONS), pca=PCA(random_state=0)), {
        "pca__n_components": Integer(2, max_components),
        "model__C": Real(1e-3, 1e3, LOG),
        "model__gamma": Real(1e-5, 10.0, LOG),
        "model__kernel": Categorical(["rbf", "sigmoid"]),
        "model__class_weight": Categorical([None, "balanced"]),
    }


def svr(*, encode: bool) -> Family:
    return (_encoded if encode else _scaled)(SVR(max_iter=SVM_ITERATIONS)), {
        "model__C": Real(1e-2, 1e3, LOG),
        "model__gamma": Real(1e-4, 10.0, LOG),
        "model__epsilon": Real(1e-3, 1.0, LOG),
    }


def _lightgbm_space(max_trees: int) -> Branch:
    return {
        "n_estimators": Integer(10, max_trees, LOG),
        "learning_rate": Real(5e-3, 1.0, LOG),
        "num_leaves": Integer(2, 64, LOG),
        "min_child_samples": Integer(2, 100, LOG),
        "subsample": Real(0.4, 1.0),
        "colsample_bytree": Real(0.2, 1.0),
        "reg_alpha": Real(1e-4, 10.0, LOG),
        "reg_lambda": Real(1e-4, 100.0, LOG),
    }


def lightgbm_classifier(max_trees: int) -> Family:
    return LGBMClassifier(**LIGHTGBM), _lightgbm_space(max_trees)


def lightgbm_regressor(max_trees: int) -> Family:
    return LGBMRegressor(**LIGHTGBM), _lightgbm_space(max_trees) | {
        "max_depth": Integer(2, 12),
        "max_bin": Integer(8, 255, LOG),
        "min_split_gain": Real(1e-6, 1.0, LOG),
        "extra_trees": Categorical([False, True]),
    }


def boosting(max_trees: int) -> Family:
    return GradientBoostingRegressor(random_state=0), {
        "n_estimators": Integer(5, max_trees),
        "learning_rate": Real(1e-2, 1.0, LOG),
        "max_depth": Integer(1, 8),
        "min_samples_leaf": Integer(1, 50, LOG),
        "subsample": Real(0.3, 1.0),
        "max_features": Real(0.1, 1.0),
    }


def forest(n_trees: int) -> Family:
    return RandomForestClassifier(n_trees, random_state=0), {
        "max_depth": Integer(2, 32, LOG),
        "min_samples_leaf": Integer(1, 64, LOG),
        "max_features": Real(0.05, 1.0),
        "max_samples": Real(0.2, 1.0),
        "criterion": Categorical(["gini", "entropy"]),
    }


def tree() -> Family:
    return DecisionTreeClassifier(random_state=0), {
        "max_depth": Integer(1, 20),
        "min_samples_leaf": Integer(1, 50, LOG),
        "ccp_alpha": Real(1e-5, 0.1, LOG),
        "criterion": Categorical(["gini", "entropy"]),
    }


def elastic_net() -> Family:
    return _encoded(ElasticNet(max_iter=300)), {
        "columns__labels__min_frequency": Integer(1, 64, LOG),
        "model__alpha": Real(1e-6, 10.0, LOG),
        "model__l1_ratio": Real(0.01, 1.0),
    }


def sgd() -> Family:
    model = SGDClassifier(penalty="elasticnet", max_iter=30, random_state=0)
    return _encoded(model), {
        "model__loss": Categorical(["hinge", "log_loss", "modified_huber"]),
        "model__alpha": Real(1e-6, 10.0, LOG),
        "model__l1_ratio": Real(0.0, 1.0),
        "model__learning_rate": Categorical(["optimal", "constant", "invscaling"]),
        "model__eta0": Real(1e-4, 1.0, LOG),
    }


def mlp(kind: type, epochs: int) -> Family:
    return _scaled(kind(max_iter=epochs, random_state=0)), {
        "model__hidden_layer_sizes": Integer(4, 128, LOG),
        "model__activation": Categorical(["relu", "tanh", "logistic"]),
        "model__alpha": Real(1e-6, 10.0, LOG),
        "model__learning_rate_init": Real(1e-4, 0.5, LOG),
        "model__batch_size": Integer(32, 256, LOG),
        "model__beta_1": Real(0.5, 0.99),
    }


def neighbours(kind: type, max_components: int) -> Family:
    return _scaled(kind(), pca=PCA(random_state=0)), {
        "pca__n_components": Integer(2, max_components),
        "pca__whiten": Categorical([False, True]),
        "model__n_neighbors": Integer(1, 100, LOG),
        "model__weights": Categorical(["uniform", "distance"]),
        "model__p": Categorical([1, 2]),
    }


def text() -> Family:
    model = LogisticRegression()
    return Pipeline([("tfidf", TfidfVectorizer()), ("model", model)]), {
        "tfidf__ngram_range": Categorical([(1, 1), (1, 2)]),
        "tfidf__min_df": Integer(1, 5),
        "tfidf__sublinear_tf": Categorical([False, True]),
        "model__alpha": Real(1e-4, 1e3, LOG),
        "model__class_weight": Categorical([None, "balanced"]),
    }


def model_choice(n_trees: int) -> Family:
    return _scaled(LogisticRegression()), [
        {
            "model": Categorical([LogisticRegression()]),
            "model__alpha": Real(1e-3, 1e4, LOG),
        },
        {
            "model": Categorical([SVC(max_iter=SVM_ITERATIONS)]),
            "model__C": Real(1e-2, 1e3, LOG),
            "model__gamma": Real(1e-5, 10.0, LOG),
        },
        {
            "model": Categorical([KNeighborsClassifier()]),
            "model__n_neighbors": Integer(1, 100, LOG),
            "model__weights": Categorical(["uniform", "distance"]),
        },
        {
            "model": Categorical([LGBMClassifier(n_estimators=n_trees, **LIGHTGBM)]),
            "model__learning_rate": Real(5e-3, 1.0, LOG),
            "model__num_leaves": Integer(2, 32, LOG),
            "model__min_child_samples": Integer(2, 100, LOG),
            "model__colsample_bytree": Real(0.2, 1.0),
        },
    ]
