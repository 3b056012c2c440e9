"""The tasks that are reported, and those on other data that defaults are tuned on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import TimeSeriesSplit, check_cv, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils import _safe_indexing

from benchmarks import data, families
from benchmarks.data import Data, log_target, matrix, standard_target, table
from benchmarks.families import Family, Params, Space

N_FOLDS = 5
MAX_TEST_ROWS = 3000
# A larger task has this many times the rows, as far as that leaves a fifth to hold out.
GROWTH = 5


@dataclass(frozen=True)
class Resource:
    """What a budgeted search may give a candidate less of."""

    name: str
    """As `HyperbandSearchCV` takes it."""
    parameter: str | None
    """The estimator's parameter that sets the amount, unless it is rows."""
    spent: Callable[[Any], int]
    """Reads the amount off a fitted model."""


@dataclass(frozen=True)
class Task:
    """What a search is given, and the rows that it never sees."""

    estimator: Any
    space: Space
    scoring: str
    X: Any
    y: np.ndarray
    folds: list[tuple[np.ndarray, np.ndarray]]
    held_out: Data
    resource: Resource | None = None

    def model(self, params: Params) -> Any:
        """Return an unfitted estimator with these settings."""
        return clone(self.estimator).set_params(**clone(params, safe=False))

    def rows(self, indices: np.ndarray) -> Data:
        return _safe_indexing(self.X, indices), self.y[indices]

    def full_resource(self, train: np.ndarray) -> int:
        """Return the amount of the resource that an ordinary fit on `train` spends."""
        parameter = self.resource.parameter
        return self.estimator.get_params()[parameter] if parameter else len(train)


def shuffled(family: Family, rows: Data, n_rows: int, scoring: str) -> Task:
    """Search on `n_rows` random rows, and hold out the others."""
    (estimator, space), (X, y) = family, rows
    classifier = is_classifier(estimator)
    X, X_test, y, y_test = train_test_split(
        X,
        y,
        train_size=n_rows,
        test_size=min(len(y) - n_rows, MAX_TEST_ROWS),
        stratify=y if classifier else None,
        random_state=0,
    )
    folds = list(check_cv(N_FOLDS, y, classifier=classifier).split(X, y))
    return Task(estimator, space, scoring, X, y, folds, (X_test, y_test))


def enlarged(make_task: Callable[[], Task]) -> Task:
    """Return a shuffled task with most of its held-out rows moved into the search."""
    task = make_task()
    X_test, y_test = task.held_out
    join = pd.concat if isinstance(task.X, pd.DataFrame) else np.concatenate
    X, y = join([task.X, X_test]), np.concatenate([task.y, y_test])
    n_rows = min(GROWTH * len(task.y), len(y) * 4 // 5)
    return shuffled((task.estimator, task.space), (X, y), n_rows, task.scoring)


def in_time_order(family: Family, rows: Data, n_rows: int, scoring: str) -> Task:
    """Search on the first `n_rows` rows with growing folds, and hold out the next."""
    X, y = rows
    folds = list(TimeSeriesSplit(N_FOLDS).split(X[:n_rows]))
    later = slice(n_rows, 2 * n_rows)
    return Task(*family, scoring, X[:n_rows], y[:n_rows], folds, (X[later], y[later]))


REPORTED: dict[str, Callable[[], Task]] = {
    "svm-digits": lambda: shuffled(
        families.plain_svc(), load_digits(return_X_y=True), 500, "accuracy"
    ),
    "svm-cells": lambda: shuffled(
        families.pca_svc(50), matrix("modeldata/cells", "class", "case"), 600, "roc_auc"
    ),
    "svm-diamonds": lambda: shuffled(
        families.svr(encode=True),
        log_target(table("ggplot2/diamonds", "price")),
        400,
        "r2",
    ),
    "lightgbm-churn": lambda: shuffled(
        families.lightgbm_classifier(120),
        matrix("modeldata/mlc_churn", "churn", "state"),
        1000,
        "neg_log_loss",
    ),
    "lightgbm-hotels": lambda: shuffled(
        families.lightgbm_regressor(200),
        data.hotel_rates(),
        1500,
        "neg_root_mean_squared_error",
    ),
    "boosting-diamonds": lambda: shuffled(
        families.boosting(40),
        log_target(matrix("ggplot2/diamonds", "price")),
        500,
        "neg_mean_absolute_error",
    ),
    "forest-credit": lambda: shuffled(
        families.forest(15), matrix("modeldata/credit_data", "Status"), 700, "roc_auc"
    ),
    "linear-ames": lambda: shuffled(
        families.elastic_net(), data.house_sales(), 800, "r2"
    ),
    "mlp-cancer": lambda: shuffled(
        families.mlp(MLPClassifier, 20),
        load_breast_cancer(return_X_y=True),
        400,
        "neg_log_loss",
    ),
    "neighbours-leaves": lambda: shuffled(
        families.neighbours(KNeighborsClassifier, 40),
        matrix("modeldata/leaf_id_flavia", "species", "apex", "base", "shape"),
        1200,
        "accuracy",
    ),
    "text-reviews": lambda: shuffled(
        families.text(), data.reviews(150), 600, "roc_auc"
    ),
    "choice-cells": lambda: shuffled(
        families.model_choice(30),
        matrix("modeldata/cells", "class", "case"),
        600,
        "accuracy",
    ),
}

TUNING: dict[str, Callable[[], Task]] = {
    "svm-glass": lambda: shuffled(
        families.scaled_svc(), matrix("MASS/fgl", "type"), 170, "accuracy"
    ),
    "tree-pima": lambda: shuffled(
        families.tree(), matrix("MASS/Pima.tr2", "type"), 240, "accuracy"
    ),
    "svm-email": lambda: shuffled(
        families.pca_svc(18), matrix("openintro/email", "spam", "time"), 600, "roc_auc"
    ),
    "svm-concrete": lambda: shuffled(
        families.svr(encode=False),
        standard_target(matrix("modeldata/concrete", "compressive_strength")),
        400,
        "r2",
    ),
    "lightgbm-spam": lambda: shuffled(
        families.lightgbm_classifier(100),
        matrix("DAAG/spam7", "yesno"),
        1000,
        "neg_log_loss",
    ),
    "lightgbm-deliveries": lambda: shuffled(
        families.lightgbm_regressor(150),
        matrix("modeldata/deliveries", "time_to_delivery"),
        1000,
        "neg_root_mean_squared_error",
    ),
    "boosting-cars": lambda: shuffled(
        families.boosting(30),
        log_target(matrix("modeldata/car_prices", "Price")),
        400,
        "neg_mean_absolute_error",
    ),
    "boosting-chicago": lambda: in_time_order(
        families.boosting(25),
        matrix("modeldata/Chicago", "ridership", "date"),
        300,
        "r2",
    ),
    "forest-juice": lambda: shuffled(
        families.forest(10), matrix("ISLR/OJ", "Purchase"), 600, "roc_auc"
    ),
    "linear-attrition": lambda: shuffled(
        families.sgd(), table("modeldata/attrition", "Attrition"), 600, "roc_auc"
    ),
    "mlp-college": lambda: shuffled(
        families.mlp(MLPRegressor, 15),
        standard_target(matrix("ISLR/College", "Outstate")),
        400,
        "r2",
    ),
    "neighbours-meats": lambda: shuffled(
        families.neighbours(KNeighborsRegressor, 30),
        matrix("modeldata/meats", "fat", "water", "protein"),
        170,
        "r2",
    ),
    "text-tate": lambda: shuffled(
        families.text(), data.artworks(), 700, "neg_log_loss"
    ),
    "choice-jobs": lambda: shuffled(
        families.model_choice(10),
        matrix("modeldata/hpc_data", "class"),
        600,
        "accuracy",
    ),
}
