"""Every private import from scikit-learn, in one place to watch."""

from sklearn.base import _fit_context as fit_context
from sklearn.metrics._scorer import _MultimetricScorer as MultimetricScorer
from sklearn.metrics._scorer import _PassthroughScorer as PassthroughScorer
from sklearn.metrics._scorer import _Scorer as Scorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import _fit_transform_one as fit_transform_one
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._array_api import get_namespace_and_device, move_to
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.metaestimators import _safe_split as safe_split
from sklearn.utils.validation import _check_method_params as check_method_params

__all__ = [
    "BaseSearchCV",
    "Interval",
    "MultimetricScorer",
    "PassthroughScorer",
    "RealNotInt",
    "Scorer",
    "StrOptions",
    "check_method_params",
    "fit_context",
    "fit_transform_one",
    "get_namespace_and_device",
    "move_to",
    "safe_indexing",
    "safe_split",
]
