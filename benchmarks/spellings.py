"""One space, in the spelling of each peer.

A peer sees a parameter under the label "branch:name", and a choice as its index.
So tuples and estimators can be choices, and branches can share a name.
"""

from collections.abc import Callable
from typing import Any

import optuna
import skopt.space
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from sklearn.base import BaseEstimator

from benchmarks.families import LOG, Params, Space, branches
from sklearn_hpo import Categorical, Integer


def decode(space: Space, labels: Params) -> Params:
    """Return the setting that a peer's labelled values stand for."""
    index = labels.get("branch")
    if index is None:
        index = int(next(iter(labels)).partition(":")[0])
    params = {}
    for name, dimension in branches(space)[index].items():
        value = labels[f"{index}:{name}"]
        is_choice = isinstance(dimension, Categorical)
        params[name] = dimension.choices[value] if is_choice else value
    return params


class Labelled(BaseEstimator):
    """An estimator that takes labels, at the cost of a plain `set_params`."""

    def __init__(self, build: Callable[[Params], Any], model: Any = None):
        self.build = build
        self.model = model

    def set_params(self, **labels: Any) -> Labelled:
        self.model = self.build(labels)
        return self

    def fit(self, X: Any, y: Any) -> Labelled:
        self.model.fit(X, y)
        return self


def for_optuna(space: Space) -> dict[str, BaseDistribution]:
    """Return one flat space: a choice of branch, and every branch's parameters."""
    flat: dict[str, BaseDistribution] = {}
    if isinstance(space, list):
        flat["branch"] = CategoricalDistribution(range(len(space)))
    for index, branch in enumerate(branches(space)):
        for name, dim in branch.items():
            if isinstance(dim, Categorical):
                spelt = CategoricalDistribution(range(len(dim.choices)))
            else:
                kind = (
                    IntDistribution if isinstance(dim, Integer) else FloatDistribution
                )
                spelt = kind(dim.low, dim.high, log=dim.prior == LOG)
            flat[f"{index}:{name}"] = spelt
    return flat


def suggest(trial: optuna.Trial, space: Space) -> Params:
    """Ask Optuna for a branch, and then for that branch's parameters alone."""
    index = 0
    if isinstance(space, list):
        index = trial.suggest_categorical("branch", range(len(space)))
    for name, dim in branches(space)[index].items():
        label = f"{index}:{name}"
        if isinstance(dim, Categorical):
            trial.suggest_categorical(label, range(len(dim.choices)))
        else:
            ask = trial.suggest_int if isinstance(dim, Integer) else trial.suggest_float
            ask(label, dim.low, dim.high, log=dim.prior == LOG)
    return decode(space, trial.params)


def for_skopt(space: Space, n_candidates: int) -> list[tuple[dict[str, Any], int]]:
    """Return each branch with an equal share of the candidates."""
    spaces = []
    for index, branch in enumerate(branches(space)):
        spelt = {}
        for name, dim in branch.items():
            label = f"{index}:{name}"
            if isinstance(dim, Categorical):
                spelt[label] = skopt.space.Categorical(range(len(dim.choices)))
            else:
                kind = (
                    skopt.space.Integer
                    if isinstance(dim, Integer)
                    else skopt.space.Real
                )
                spelt[label] = kind(dim.low, dim.high, dim.prior)
        spaces.append((spelt, len(range(index, n_candidates, len(branches(space))))))
    return spaces
