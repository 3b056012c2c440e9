"""The searches that spend whole fits: each runs a task with the scorer it is given."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

import numpy as np
import optuna
import skopt
import torch
from optuna_integration import OptunaSearchCV
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from benchmarks import spellings
from benchmarks.families import Params
from benchmarks.tasks import Task
from sklearn_hpo.sklearn_internals import BaseSearchCV

type Scorer = Callable[[Any, Any, np.ndarray], float]


@dataclass(frozen=True)
class Entry:
    """What a contender is given for one run."""

    task: Task
    scorer: Scorer
    file_table: Callable[[dict[str, Any]], None]
    seed: int
    size: int
    """The number of candidates; for Hyperband and BOHB, of cycles."""


def plain_refit(task: Task, params: Params) -> Any:
    return task.model(params).fit(task.X, task.y)


@dataclass(frozen=True)
class Contender:
    label: str
    search: Callable[[Entry], Params | None]
    """Returns its pick only if the scorer's log cannot tell it."""
    size: int
    cut: int | None = None
    """If set, later candidates only prolong the curve of regret against time."""
    applies: Callable[[Task], bool] = lambda task: True
    refit: Callable[[Task, Params], Any] = plain_refit
    """Trains the winner on all rows, in the way that the search trains on a fold."""
    max_seeds: float = math.inf
    """Limits a contender that is slow, and whose figures need no precision."""


def fit_search(kind: type, entry: Entry, **options: Any) -> Any:
    """Fit a search that takes scikit-learn's arguments, with no refit."""
    task = entry.task
    shared = {"cv": task.folds, "scoring": entry.scorer, "random_state": entry.seed}
    search = kind(task.estimator, task.space, refit=False, **shared, **options)
    search.fit(task.X, task.y)
    if isinstance(search, BaseSearchCV):
        entry.file_table(search.cv_results_)
    return search


def _labelled(entry: Entry, spelt: Any) -> Entry:
    """Return the entry in a peer's spelling of its space."""
    task, scorer = entry.task, entry.scorer
    estimator = spellings.Labelled(
        lambda x: task.model(spellings.decode(task.space, x))
    )
    return replace(
        entry,
        task=replace(task, estimator=estimator, space=spelt),
        scorer=lambda labelled, X, y: scorer(labelled.model, X, y),
    )


def with_n_iter(kind: type, entry: Entry, **options: Any) -> None:
    fit_search(kind, entry, n_iter=entry.size, **options)


class WholePipeline(Pipeline):
    """A subclass, which sklearn_hpo fits whole."""


def without_reuse(kind: type, entry: Entry) -> None:
    task = replace(entry.task, estimator=WholePipeline(entry.task.estimator.steps))
    with_n_iter(kind, replace(entry, task=task))


def random_search(entry: Entry) -> None:
    with_n_iter(RandomizedSearchCV, entry)


def halving(entry: Entry, **options: Any) -> Params:
    options = {"min_resources": "exhaust", "return_train_score": False} | options
    search = fit_search(
        HalvingRandomSearchCV, entry, n_candidates=entry.size, **options
    )
    return search.best_params_


def _skopt_model(*args: Any, n_jobs: int, **options: Any) -> Any:
    """Leave out `n_jobs`, on which scikit-optimize fails with scikit-learn 1.10."""
    return skopt.utils.cook_estimator(*args, **options)


def scikit_optimize(entry: Entry) -> None:
    spelt = spellings.for_skopt(entry.task.space, entry.size)
    with patch("skopt.optimizer.optimizer.cook_estimator", _skopt_model):
        fit_search(skopt.BayesSearchCV, _labelled(entry, spelt))


def optuna_search(entry: Entry, study: optuna.Study | None = None) -> None:
    spelt = spellings.for_optuna(entry.task.space)
    fit_search(
        OptunaSearchCV, _labelled(entry, spelt), n_trials=entry.size, study=study
    )


def optuna_gp(entry: Entry) -> None:
    torch.set_num_threads(1)
    sampler = optuna.samplers.GPSampler(seed=entry.seed)
    optuna_search(entry, optuna.create_study(direction="maximize", sampler=sampler))


def optimize_with_pruner(
    entry: Entry, pruner: optuna.pruners.BasePruner, stages: Callable, last_step: int
) -> None:
    """Run Optuna's TPE, where `stages(params)` yields a trial's (step, score) pairs."""

    def objective(trial: optuna.Trial) -> float:
        for step, score in stages(spellings.suggest(trial, entry.task.space)):
            trial.report(score, step)
            if step < last_step and trial.should_prune():
                raise optuna.TrialPruned
        return score

    optuna.create_study(
        # The Hyperband pruner deals trials to its brackets by the study's name.
        study_name=f"seed-{entry.seed}",
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=entry.seed),
        pruner=pruner,
    ).optimize(objective, entry.size)


def _prune_folds(entry: Entry, pruner: optuna.pruners.BasePruner) -> None:
    task = entry.task
    folds = [(task.rows(train), task.rows(test)) for train, test in task.folds]

    def running_means(params: Params):
        scores = []
        for train, test in folds:
            scores.append(entry.scorer(task.model(params).fit(*train), *test))
            yield len(scores), np.mean(scores)

    optimize_with_pruner(entry, pruner, running_means, len(folds))


def optuna_median(entry: Entry) -> None:
    _prune_folds(entry, optuna.pruners.MedianPruner())


def optuna_hyperband(entry: Entry) -> None:
    _prune_folds(
        entry, optuna.pruners.HyperbandPruner(max_resource=len(entry.task.folds))
    )
