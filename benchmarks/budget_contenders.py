"""The searches that give most candidates a part of the task's resource."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import optuna

from benchmarks import contenders
from benchmarks.contenders import Entry
from benchmarks.families import Params
from benchmarks.tasks import Task

# The rungs, in 27ths of the full resource.
RUNGS = (1, 3, 9, 27)


def _amounts(task: Task, train: np.ndarray) -> list[int]:
    return [task.full_resource(train) * rung // RUNGS[-1] for rung in RUNGS]


def brackets(kind: type, entry: Entry) -> None:
    """Run Hyperband or BOHB. With rows as the resource, it picks its own rungs."""
    task, bounds = entry.task, {}
    if task.resource.parameter:
        low, *_, high = _amounts(task, task.folds[0][0])
        bounds = {"min_resources": low, "max_resources": high}
    contenders.fit_search(
        kind, entry, resource=task.resource.name, n_cycles=entry.size, **bounds
    )


def halving(entry: Entry) -> Params:
    task = entry.task
    low, *_, high = _amounts(task, task.y)
    resource = task.resource.parameter or "n_samples"
    return contenders.halving(
        entry, resource=resource, min_resources=low, max_resources=high
    )


def _train_by_rungs(task: Task, params: Params, train: np.ndarray) -> Iterator[Any]:
    """Yield one fold's model at each rung, continuing its training where one can."""
    model, (X, y), amounts = task.model(params), task.rows(train), _amounts(task, train)
    if task.resource.name == "n_samples":
        # The task's rows are in random order already.
        for amount in amounts:
            yield model.fit(X[:amount], y[:amount])
    elif task.resource.name == "epochs":
        X = model[:-1].fit_transform(X, y)
        for more in np.diff(amounts, prepend=0):
            for _ in range(more):
                model[-1].partial_fit(X, y)
            yield model
    else:
        for amount in amounts:
            model.set_params(warm_start=True, **{task.resource.parameter: amount})
            yield model.fit(X, y)


def refit_by_rungs(task: Task, params: Params) -> Any:
    """Train a winner on all rows. An epoch of `partial_fit` is not one of `fit`."""
    if task.resource.name != "epochs":
        return contenders.plain_refit(task, params)
    *_, model = _train_by_rungs(task, params, np.arange(len(task.y)))
    return model


def optuna_hyperband(entry: Entry) -> None:
    task = entry.task
    tests = [task.rows(test) for _, test in task.folds]

    def rung_means(params: Params):
        folds = [_train_by_rungs(task, params, train) for train, _ in task.folds]
        for rung, *models in zip(RUNGS, *folds, strict=True):
            pairs = zip(models, tests, strict=True)
            yield rung, np.mean([entry.scorer(model, *test) for model, test in pairs])

    pruner = optuna.pruners.HyperbandPruner(RUNGS[0], RUNGS[-1])
    contenders.optimize_with_pruner(entry, pruner, rung_means, RUNGS[-1])
