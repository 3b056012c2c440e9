"""Ways to train a model on a resource, continuing where that equals a fresh fit."""

import pickle
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import cloudpickle
import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier

from sklearn_hpo.evaluation.devices import as_numpy, beside


class Trained:
    """A model, and the resource that it has had.

    On its way from one worker to the next, the model stays pickled. Loading it in the
    caller's process would overwrite a class from a script or a notebook with the
    worker's copy, whose methods no longer follow the caller's globals.
    """

    _pickled = b""

    def __init__(self, model: Any, amount: int, rows: str | None) -> None:
        self.model = model
        self.amount = amount
        #: A hash of its training rows, if they came out of a Pipeline's leading steps.
        self.rows = rows

    def load(self) -> bool:
        """Unpickle the model after its journey, and tell whether that worked."""
        with suppress(Exception):  # an object may refuse with any error
            self.model = pickle.loads(self._pickled)
        return hasattr(self, "model")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "model" in state:
            with suppress(Exception):  # then the model is lost, and is trained afresh
                state["_pickled"] = cloudpickle.dumps(state.pop("model"))
        return state


class Training:
    """A plain `fit`. Subclasses spend a resource on the final model."""

    def params(self, amount: int | None) -> dict[str, Any]:
        """Return the parameters that the resource sets on the whole estimator."""
        return {}

    def can_continue(self, path: str, model: Any) -> bool:
        """Tell whether `model` may be kept for more training.

        `path` leads to it in the whole estimator, as "step__" or "".
        """
        return False

    def train(
        self,
        model: Any,
        data: tuple[Any, ...],
        fit_params: dict[str, Any],
        amount: int | None,
        earlier: Trained | None,
    ) -> Any:
        """Return a model trained on `data`: `model`, or `earlier` taken further."""
        model.fit(*data, **fit_params)
        return model


# By name, since importing sklearn.ensemble takes longer than the rest of this package.
_FORESTS = (
    "RandomForestClassifier",
    "RandomForestRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
)
_BOOSTERS = ("GradientBoostingClassifier", "GradientBoostingRegressor")
_HISTOGRAM_BOOSTERS = (
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
)


def _growth_parameter(model: Any) -> str | None:
    """Name the parameter along which `warm_start` gives exactly a fresh fit's model."""
    if not type(model).__module__.startswith("sklearn.ensemble."):
        return None  # a subclass may train otherwise
    kind = type(model).__name__
    if kind not in (*_FORESTS, *_BOOSTERS, *_HISTOGRAM_BOOSTERS):
        return None
    if not isinstance(model.random_state, Integral | None):
        return None  # a RandomState would have moved on
    if kind in _FORESTS:
        # scikit-learn warns against warm starts with preset class weights, and refuses
        # them with categorical features.
        refuses = getattr(model, "is_categorical_", None) is not None
        return (
            None if refuses or isinstance(model.class_weight, str) else "n_estimators"
        )
    if kind in _BOOSTERS:
        return "n_estimators" if model.n_iter_no_change is None else None
    # early_stopping="auto" is settled by the first fit.
    return None if getattr(model, "do_early_stopping_", True) else "max_iter"


@dataclass(frozen=True)
class Growing(Training):
    """The resource is the parameter `name`."""

    name: str

    def params(self, amount: int | None) -> dict[str, Any]:
        return {self.name: amount}

    def can_continue(self, path: str, model: Any) -> bool:
        parameter = _growth_parameter(model)
        return parameter is not None and self.name == path + parameter

    def train(
        self,
        model: Any,
        data: tuple[Any, ...],
        fit_params: dict[str, Any],
        amount: int | None,
        earlier: Trained | None,
    ) -> Any:
        if earlier is None:
            return super().train(model, data, fit_params, amount, None)
        parameter = self.name.rpartition("__")[2]
        grown = earlier.model.set_params(warm_start=True, **{parameter: amount})
        grown.fit(*data, **fit_params)
        return grown.set_params(warm_start=model.warm_start)


class Epochs(Training):
    """The resource is the number of calls of `partial_fit`."""

    def can_continue(self, path: str, model: Any) -> bool:
        return True

    def train(
        self,
        model: Any,
        data: tuple[Any, ...],
        fit_params: dict[str, Any],
        amount: int | None,
        earlier: Trained | None,
    ) -> Any:
        assert amount is not None
        if is_classifier(model) and "classes" not in fit_params:
            fit_params = {**fit_params, "classes": _classes(model, *data[1:])}
        if earlier is not None:
            model, amount = earlier.model, amount - earlier.amount
        for _ in range(amount):
            model.partial_fit(*data, **fit_params)
        return model


def _classes(model: Any, y: Any = None) -> Any:
    """Return what `partial_fit` expects as `classes`."""
    if y is None:
        raise ValueError(f"{type(model).__name__} is a classifier: pass y to fit.")
    labels = y.toarray() if issparse(y) else as_numpy(y)
    if labels.ndim == 1 or labels.shape[1] == 1:
        return beside(y, np.unique(labels))
    if hasattr(model, "estimator"):  # a wrapper with a classifier for each output
        return [np.unique(column) for column in labels.T]
    return np.arange(labels.shape[1])
