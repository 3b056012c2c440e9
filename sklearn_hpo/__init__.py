"""Hyperparameter searches for scikit-learn that reach a good model sooner."""

from sklearn_hpo.defaults.walk import default_space
from sklearn_hpo.inspection.importances import param_importances
from sklearn_hpo.search.bracket_searches import BOHBSearchCV, HyperbandSearchCV
from sklearn_hpo.search.racing_searches import BayesSearchCV, TPESearchCV
from sklearn_hpo.space.dimensions import Categorical, Integer, Real

__version__ = "0.4.3"

__all__ = [
    "BOHBSearchCV",
    "BayesSearchCV",
    "Categorical",
    "HyperbandSearchCV",
    "Integer",
    "Real",
    "TPESearchCV",
    "default_space",
    "param_importances",
]
