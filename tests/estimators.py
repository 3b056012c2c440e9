"""Tiny estimators that cost nothing to fit, and a way to build any of the searches."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression

from sklearn_hpo import BayesSearchCV, BOHBSearchCV, HyperbandSearchCV, TPESearchCV

RACING_SEARCHES = [BayesSearchCV, TPESearchCV]
BRACKET_SEARCHES = [HyperbandSearchCV, BOHBSearchCV]
SEARCHES = RACING_SEARCHES + BRACKET_SEARCHES
#: What sets the strength of a logistic regression's penalty: it changed in 1.10.
STRENGTH = "alpha" if hasattr(LogisticRegression(), "alpha") else "C"


def make_search(kind, estimator, space, n_iter=10, **options):
    """Build a seeded search of any class. `n_iter` is for those that have it."""
    if kind in RACING_SEARCHES:
        options["n_iter"] = n_iter
    return kind(estimator, space, **{"random_state": 0, **options})


def hill(a):
    if a > 0.75:
        raise ValueError("too steep\nfor a second line")
    return -abs(a - 0.4)


class Formula(RegressorMixin, BaseEstimator):
    """Scores `function(params)`, whatever the data, and accepts any parameter."""

    def __init__(self, function=None, **params):
        self.function = function
        self.params = params

    def get_params(self, deep=True):
        return {"function": self.function, **self.params}

    def set_params(self, **params):
        self.function = params.pop("function", self.function)
        self.params = {**self.params, **params}
        return self

    def fit(self, X, y=None):
        self.score_ = self.function(**self.params)
        return self

    def predict(self, X):
        return np.zeros(len(X))

    def score(self, X, y=None):
        return self.score_
