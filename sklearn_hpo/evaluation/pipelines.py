"""Fit a Pipeline step by step, as its own `fit` does, so that steps can be reused."""

import copy
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from sklearn_hpo.evaluation.prefixes import Prefix
from sklearn_hpo.sklearn_internals import fit_transform_one

type Steps = list[tuple[str, Any]]

# None, or since scikit-learn 1.10 the name of a validation set.
DEFAULT_TRANSFORM_INPUT = Pipeline([]).transform_input


def step_of(parameter: str) -> str:
    """Return the name of the step that a Pipeline's parameter belongs to."""
    return parameter.partition("__")[0]


def is_skipped(step: Any) -> bool:
    """Tell whether a Pipeline passes over this step."""
    return step is None or (isinstance(step, str) and step == "passthrough")


def fits_in_steps(
    estimator: Any, params: Mapping[str, Any], fit_params: dict[str, Any]
) -> bool:
    """Tell whether fitting the steps in turn is all that `estimator.fit` would do."""
    if type(estimator) is not Pipeline:  # a subclass may resample, for one
        return False
    name, last = estimator.steps[-1]
    names = {name for name, _ in estimator.steps}
    return (
        estimator.memory is None
        and estimator.transform_input in (None, DEFAULT_TRANSFORM_INPUT)
        and not estimator.verbose
        and not hasattr(estimator, "_skl_callbacks")
        and not is_skipped(params.get(name, last))
        and set(map(step_of, params)) <= names
        # A repeated name is an error, which is the Pipeline's to raise.
        and len(names) == len(estimator.steps)
        and not _transforms_a_fit_param(estimator, params, fit_params)
    )


def _transforms_a_fit_param(
    pipeline: Pipeline, params: Mapping[str, Any], fit_params: dict[str, Any]
) -> bool:
    if not (pipeline.transform_input and fit_params):
        return False
    # A step may have asked for it under an alias.
    shares = route(configure(pipeline, params), fit_params).values()
    names = {name for share in shares for given in share.values() for name in given}
    return not names.isdisjoint(pipeline.transform_input)


def configure(estimator: Any, params: Mapping[str, Any]) -> Any:
    """Return an unfitted copy of `estimator` with copies of `params` set."""
    estimator = clone(estimator, safe=False)
    if params:
        estimator.set_params(**clone(dict(params), safe=False))
    return estimator


def configure_steps(steps: Steps, params: Mapping[str, Any]) -> Steps:
    """Do what `configure` does to a Pipeline, to some of its steps only."""
    configured = []
    for name, step in steps:
        prefix = f"{name}__"
        own = {
            k.removeprefix(prefix): v for k, v in params.items() if k.startswith(prefix)
        }
        configured.append((name, configure(params.get(name, step), own)))
    return configured


def with_steps(pipeline: Pipeline, steps: Iterable[tuple[str, Any]]) -> Pipeline:
    """Return a Pipeline like `pipeline` that holds `steps` themselves."""
    pipeline = copy.copy(pipeline)
    pipeline.steps = list(steps)
    return pipeline


def route(pipeline: Pipeline, fit_params: dict[str, Any]) -> Mapping[str, Any]:
    """Return each step's share of `fit_params`, by step and then by method."""
    return pipeline._check_method_params("fit", fit_params) if fit_params else {}


def extend(
    prefix: Prefix, name: str, step: Any, y: Any, routed: Mapping[str, Any]
) -> Prefix:
    """Fit one more step. It may write into the prefix's data."""
    if is_skipped(step):
        return replace(prefix, steps=(*prefix.steps, (name, step)))
    start = time.perf_counter()
    X_train, step = fit_transform_one(
        step, prefix.X_train, y, None, params=routed.get(name)
    )
    fit_time = prefix.fit_time + time.perf_counter() - start
    outputs, times = {}, dict(prefix.transform_times)
    for part, X in prefix.outputs.items():
        start = time.perf_counter()
        # This is no failure of the fit. The scorer meets it again, and reports it.
        with suppress(Exception):
            outputs[part] = step.transform(X)
        times[part] = times.get(part, 0.0) + time.perf_counter() - start
    return Prefix((*prefix.steps, (name, step)), X_train, outputs, fit_time, times)
