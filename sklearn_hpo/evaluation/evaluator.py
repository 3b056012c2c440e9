"""The function that workers run: from a task to an outcome."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from traceback import format_exc
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from sklearn_hpo.evaluation.rows import Data, Part, Split
from sklearn_hpo.evaluation.scoring import call_scorer, objective_score, only_predicts
from sklearn_hpo.evaluation.subsampling import Rows, Subsampler
from sklearn_hpo.evaluation.trainer import Task, Trainer
from sklearn_hpo.evaluation.training import Trained
from sklearn_hpo.schedulers.records import Outcome, Status


def _float_errors() -> dict[str, Any]:
    """Return the modes of `numpy.seterr`, but for those that need a handler."""
    return {k: mode for k, mode in np.geterr().items() if mode not in ("call", "log")}


def _filters() -> list[Any]:
    """Return the warning filters, which may be the context's and not the module's."""
    return warnings._get_filters()  # type: ignore[attr-defined]


@dataclass
class Evaluator:
    """All that is the same for every fit of a search. A worker receives it once."""

    trainer: Trainer
    data: Data
    folds: list[tuple[Rows, Rows]]
    #: Given where the resource is the number of rows.
    subsampler: Subsampler | None
    scorer: Any
    objective: str | None
    score_train: bool
    #: Whether an error of the estimator or the scorer ends the search.
    reraise: bool
    config: dict[str, Any] = field(default_factory=get_config)
    warning_filters: list[Any] = field(default_factory=lambda: list(_filters()))
    float_errors: dict[str, Any] = field(default_factory=_float_errors)

    def __call__(self, task: Task) -> tuple[Outcome, Trained | None]:
        """Return a task's outcome, and its model if that is to be trained further."""
        train, test = self.folds[task.fold]
        if self.subsampler is not None and task.amount is not None:
            train = self.subsampler.cut(task.fold, train, task.amount)
        with self._callers_settings():
            return self._evaluate(
                task, Split(self.data, {"train": train, "test": test})
            )

    @contextmanager
    def _callers_settings(self) -> Iterator[None]:
        with config_context(**self.config), np.errstate(**self.float_errors):
            # Threads may share the filters, so leave them be if they are right.
            if _filters() == self.warning_filters:
                yield
                return
            with warnings.catch_warnings():
                warnings.resetwarnings()
                _filters().extend(self.warning_filters)
                yield

    def _evaluate(self, task: Task, split: Split) -> tuple[Outcome, Trained | None]:
        # With metadata routing, a parameter for scoring may be meant for a transformer.
        routed = self.config["enable_metadata_routing"] and self.data.score_params
        parts: list[Part] = ["test", "train"] if self.score_train else ["test"]
        transformed = parts if only_predicts(self.scorer) and not routed else []
        start = time.perf_counter()
        try:
            fitted = self.trainer.fit(task, split, transformed)
        except Exception:
            if self.reraise:
                raise
            seconds = time.perf_counter() - start
            return Outcome(Status.FAILED, fit_time=seconds, error=format_exc()), None
        fit_end = time.perf_counter()

        def score(part: Part) -> Any:
            model, X = fitted.model_and_input(part, split)
            y, params = split.y(part), split.score_params(part)
            return call_scorer(self.scorer, model, X, y, params, self.reraise)

        test_scores, errors = score("test")
        fit_time, score_time, saved_time = fitted.times(
            fit_end - start, time.perf_counter() - fit_end
        )
        train_scores, train_errors = score("train") if self.score_train else (None, {})

        value = objective_score(test_scores, self.objective)
        status, error = Status.FAILED, errors.get(self.objective, errors.get(None))
        if value is not None and math.isfinite(value):
            status = Status.COMPLETE
            error = next(iter([*errors.values(), *train_errors.values()]), None)
        else:
            value, error = math.nan, error or _not_finite(value, split)
        outcome = Outcome(
            status,
            value,
            test_scores,
            train_scores,
            fit_time,
            score_time,
            error,
            saved_time=saved_time,
        )
        return outcome, fitted.kept


def _not_finite(score: float | None, split: Split) -> str:
    message = f"The score is {score}, not a finite number."
    if len(split.rows["test"]) > 1:
        return message
    return (
        f"{message} The fold has one test row, too few for R2 or ROC AUC: use larger "
        "folds, or a metric such as 'neg_mean_absolute_error'."
    )
