"""The three kinds of resource, and the range that "auto" picks for each."""

import difflib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.preprocessing import LabelEncoder
from sklearn.utils.multiclass import type_of_target
lazy from sklearn.linear_model import SGDClassifier, SGDOneClassSVM, SGDRegressor
lazy from sklearn.neural_network import MLPClassifier, MLPRegressor

from sklearn_hpo.evaluation.devices import as_numpy
from sklearn_hpo.evaluation.pipelines import configure, fits_in_steps
from sklearn_hpo.evaluation.subsampling import Rows, Subsampler
from sklearn_hpo.evaluation.training import Epochs, Growing, Training
from sklearn_hpo.search.folds import Folds
from sklearn_hpo.search.names import check_resource_name, variants
from sklearn_hpo.search.opening import own_settings
from sklearn_hpo.search.problem import Problem
from sklearn_hpo.space.dimensions import Categorical, Dimension
from sklearn_hpo.space.space import Branch
from sklearn_hpo.warning import warn

# The most by which "auto" divides the rows, and any other resource. More tries more
# candidates, on fits that say less and are hardly cheaper.
MAX_ROW_RATIO = 81
MAX_RATIO = 27
# The fewest rows that "auto" trains on: in all, for each class, of the rarest class,
# and in units of the root of all rows. Fewer allows more rungs, which rank worse.
MIN_ROWS = 30
MIN_ROWS_PER_CLASS = 10
MIN_RAREST_ROWS = 2
MIN_ROOTS = 2
# `max_iter` is a ceiling for early stopping, which `partial_fit` does not do.
MAX_AUTO_EPOCHS = 100
# On small data an epoch is only a few of an MLP's steps. So it may have as many as show
# it this many rows, within a limit. More is slower, and gained nothing on 1,300 rows.
MLP_ROWS_SEEN = 400_000
MAX_MLP_EPOCHS = 1000


@dataclass(frozen=True)
class Resource:
    """A range of amounts, and how an amount is spent."""

    least: int
    most: int
    training: Training
    subsampler: Subsampler | None = None


def resolve_resource(
    name: str, least: Any, most: Any, problem: Problem, folds: Folds, seed: int
) -> Resource:
    """Check a search's resource settings, and work out those that are "auto"."""
    subsampler, training = None, Training()
    n_rows = max(len(train) for train, _ in folds)
    if name == "n_samples":
        classes = _classes(problem)
        most = n_rows if most == "auto" else min(most, n_rows)
        auto_least = _least_rows(most, classes)
        subsampler = Subsampler(classes, seed)
        for setting, amount in (("min_resources", least), ("max_resources", most)):
            if classes is not None and amount not in ("auto", n_rows):
                _check_room_for_classes(setting, amount, classes)
    else:
        training = Epochs() if name == "epochs" else Growing(name)
        own = _epochs(problem, n_rows) if name == "epochs" else _value_of(name, problem)
        if most == "auto" and (not isinstance(own, Integral) or int(own) < 1):
            raise ValueError(
                f"max_resources='auto' has no value of {name!r} to go by: it needs one "
                "positive integer. Set max_resources to the amount that the final "
                "model should get."
            )
        most = own if most == "auto" else most
        auto_least = max(most // MAX_RATIO, 1)
    least = min(auto_least, most) if least == "auto" else least
    if least > most:
        raise ValueError(
            f"min_resources={least} is above the most that a fit can get, "
            f"max_resources={most}. Lower it."
        )
    return Resource(int(least), int(most), training, subsampler)


def _classes(problem: Problem) -> Rows | None:
    """Return each row's class as a number, if subsamples are to be stratified."""
    y = problem.data.y
    if y is None or not is_classifier(problem.estimator):
        return None
    if type_of_target(y) not in ("binary", "multiclass"):
        return None
    return LabelEncoder().fit_transform(np.ravel(as_numpy(y)))


def _check_room_for_classes(setting: str, n_rows: int, classes: Rows) -> None:
    if n_rows <= classes.max():
        raise ValueError(
            f"{setting}={n_rows} rows cannot hold all {classes.max() + 1} classes. "
            "Raise it, or leave it at 'auto'."
        )


def _least_rows(n_rows: int, classes: Rows | None) -> int:
    floors = [MIN_ROWS, n_rows // MAX_ROW_RATIO, int(MIN_ROOTS * math.sqrt(n_rows))]
    if classes is not None and len(classes):
        counts = np.bincount(classes)
        floors.append(MIN_ROWS_PER_CLASS * len(counts))
        # Subsamples hold a very rare class anyway, so it need not rule them all out.
        rarest = int(counts.min())
        floors.append(min(MIN_RAREST_ROWS * len(classes) // rarest, n_rows // 9))
    return max(floors)


def _refuse_if_tuned(name: str, problem: Problem, why: str) -> None:
    if any(name in branch.dimensions for branch in problem.space.branches):
        raise ValueError(
            f"{name!r} is in the space, but {why}. Take it out of the space."
        )


def _value_of(name: str, problem: Problem) -> Any:
    """Return the value that a parameter has in all of the space, if there is one."""
    _refuse_if_tuned(name, problem, "it is also the resource, which the search sets")
    try:
        check_resource_name(problem.estimator, problem.space, name)
    except ValueError as error:
        raise ValueError(
            f"resource must be 'n_samples', 'epochs' or a parameter's name. {error}"
        ) from None
    models = [
        model
        for branch in problem.space.branches
        for model in variants(problem.estimator, branch, [name])
    ]
    values = [model.get_params().get(name) for model in models]
    meant = difflib.get_close_matches(name, ["n_samples", "epochs"], 1, cutoff=0.85)
    if meant and not any(name in model.get_params() for model in models):
        warn(
            f"resource={name!r} is passed on as a keyword that the estimator does not "
            f"list, and may ignore. Did you mean {meant[0]!r}?"
        )
    if any(isinstance(value, bool) for value in values):
        raise ValueError(
            f"resource={name!r} is a switch, not an amount. Name an integer parameter "
            "that makes a fit longer, or use resource='n_samples'."
        )
    return values[0] if all(value == values[0] for value in values) else None


def _learners(problem: Problem) -> Iterator[tuple[Branch, str, Any]]:
    """Yield each model that may get the epochs, after its branch and its path there.

    The path is "step__" or "".
    """
    estimator, space = problem.estimator, problem.space
    for index, branch in enumerate(space.branches):
        params = own_settings(estimator, space, index, {}).params
        if not fits_in_steps(estimator, params, problem.data.fit_params):
            yield branch, "", configure(estimator, params)
            continue
        last = estimator.steps[-1][0]
        choices = branch.dimensions.get(last)
        swaps = choices.values if isinstance(choices, Categorical) else []
        for swap in [{last: choice} for choice in swaps] or [{}]:
            try:
                pipeline = configure(estimator, {**params, **swap})
            except ValueError:  # it lacks a tuned parameter, and so will get no epochs
                continue
            yield branch, f"{last}__", pipeline.steps[-1][1]


def _epochs(problem: Problem, n_rows: int) -> int | None:
    """Check that the estimator learns by epochs, and return how many suit it."""
    limits = []
    for branch, path, model in _learners(problem):
        if not hasattr(model, "partial_fit"):
            raise ValueError(
                f"resource='epochs' needs partial_fit, which this "
                f"{type(model).__name__} lacks. Use resource='n_samples' or a "
                "parameter's name. A Pipeline's last step can take the epochs, unless "
                "it is a subclass, has memory, verbose, transform_input or callbacks, "
                "is given an X_val, or has its own parameters tuned."
            )
        _refuse_if_tuned(
            f"{path}max_iter", problem, "resource='epochs' takes its place"
        )
        _warn_of_adaptive_rate(model, branch.dimensions.get(f"{path}learning_rate"))
        if isinstance(limit := getattr(model, "max_iter", None), Integral):
            limits.append(min(int(limit), _most_epochs(model, n_rows)))
    return min(limits, default=None)


def _most_epochs(model: Any, n_rows: int) -> int:
    if not isinstance(model, MLPClassifier | MLPRegressor):
        return MAX_AUTO_EPOCHS
    return max(MAX_AUTO_EPOCHS, min(MLP_ROWS_SEEN // max(n_rows, 1), MAX_MLP_EPOCHS))


def _warn_of_adaptive_rate(model: Any, tuned: Dimension | None) -> None:
    """Warn if an SGD model is to lower its rate: each `partial_fit` starts it anew."""
    if not isinstance(model, SGDClassifier | SGDRegressor | SGDOneClassSVM):
        return
    rates = tuned.values if isinstance(tuned, Categorical) else [model.learning_rate]
    if "adaptive" in rates:
        warn(
            "With resource='epochs', SGD's learning_rate='adaptive' acts as "
            "'constant'. Use resource='n_samples'."
        )
