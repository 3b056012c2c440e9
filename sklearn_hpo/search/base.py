"""The base class: scikit-learn's `BaseSearchCV` with a `fit` of its own.

`BaseSearchCV.fit` runs whole batches on every fold and splits anew for each, so it
cannot race, overlap or resume. All else is inherited.
"""

import copy
import math
import numbers
import os
import time
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any, Self

from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import indexable

from sklearn_hpo.evaluation.evaluator import Evaluator
from sklearn_hpo.evaluation.pipelines import configure
from sklearn_hpo.evaluation.rows import Data
from sklearn_hpo.evaluation.scoring import (
    named_by_text,
    steering_metric,
    with_separate_metrics,
)
from sklearn_hpo.evaluation.trainer import Trainer, refit
from sklearn_hpo.execution.choice import open_pool
from sklearn_hpo.execution.interrupts import hold_interrupts, interruptible
from sklearn_hpo.execution.pool import NoWorkerError
from sklearn_hpo.journal.checkpoint import (
    Checkpoint,
    CheckpointWriteError,
    Names,
    open_checkpoint,
)
from sklearn_hpo.journal.journal import Journal
from sklearn_hpo.schedulers.records import Row, Status, StopReason
from sklearn_hpo.search import failures, results
from sklearn_hpo.search.budget import TimeBudget
from sklearn_hpo.search.callbacks import Callbacks
from sklearn_hpo.search.earlier_runs import (
    LastFit,
    forget_lost_cause,
    warn_of_earlier_winner,
    with_earlier_rows,
)
from sklearn_hpo.search.folds import Folds, is_unseeded, split
from sklearn_hpo.search.loop import Loop
from sklearn_hpo.search.mistakes import check_refit, check_scorer
from sklearn_hpo.search.names import check_names
from sklearn_hpo.search.opening import initial_candidates, warn_of_untried
from sklearn_hpo.search.problem import Plan, Problem
from sklearn_hpo.search.progress import progress, report_edges
from sklearn_hpo.search.resuming import find_journal, unadvanced
from sklearn_hpo.search.ties import warn_of_ties
from sklearn_hpo.search.watcher import Watcher
from sklearn_hpo.sklearn_internals import (
    BaseSearchCV,
    Interval,
    MultimetricScorer,
    Scorer,
    StrOptions,
    check_method_params,
    fit_context,
)
from sklearn_hpo.space.space import Space

COUNT = Interval(numbers.Integral, 1, None, closed="left")
SECONDS = Interval(numbers.Real, 0, None, closed="right")


class ScheduledSearchCV(BaseSearchCV):
    """A search is a sampler and a scheduler, which `_plan` picks, run by one loop."""

    _parameter_constraints: dict = {
        **{
            name: constraint
            for name, constraint in BaseSearchCV._parameter_constraints.items()
            if name != "pre_dispatch"
        },
        "param_distributions": "no_validation",  # `Space` has better messages
        "racing": ["boolean", StrOptions({"auto"})],
        "objective": [str, None],
        "initial_params": [list, tuple, Mapping, None],
        "n_points": [COUNT],
        "time_budget": [SECONDS, None],
        "fit_timeout": [SECONDS, None],
        "checkpoint": [str, os.PathLike, None],
        "warm_start": ["boolean"],
        "random_state": ["random_state"],
    }

    # For editors and type checkers, which do not see through `_store`.
    param_distributions: Any
    racing: bool | str
    objective: str | None
    initial_params: Any
    n_points: int
    time_budget: float | None
    fit_timeout: float | None
    checkpoint: Any
    warm_start: bool
    random_state: Any

    best_params_: dict[str, Any]
    _journal: Journal

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments as they are, given its `locals()`."""
        self.__dict__.update({n: v for n, v in arguments.items() if n != "self"})

    @abstractmethod
    def _plan(self, problem: Problem, folds: Folds, seed: int) -> Plan:
        """Check the subclass's own parameters, and return its scheduler."""

    def _resource_name(self) -> str | None:
        """Return what a row's resource counts, if rows have one."""
        return None

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search for the best parameters, and refit the estimator with them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features) or (n_samples, n_samples)
            Anything that the estimator takes and that can be indexed by row.

        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The target, or None for unsupervised learning.

        **params : dict
            Passed to the estimator, the scorer and the splitter, as by `GridSearchCV`.

        Returns
        -------
        self : object
            The fitted search.
        """
        start = time.monotonic()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(check_method_params(X, params=params))
        data = Data(X, y, dict(routed.estimator.fit), dict(routed.scorer.score))
        problem = self._check_problem(data)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        if self._must_resume():
            splitter = unadvanced(splitter)
        folds = split(splitter, X, y, routed.splitter.split, seed=0)
        journal, former_names = self._find_journal(
            problem, folds, is_unseeded(splitter)
        )
        callbacks = Callbacks(self, data, routed)
        with callbacks.fitting():
            with self._open_checkpoint(journal, former_names) as checkpoint:
                if is_unseeded(splitter):
                    folds = split(
                        splitter, X, y, routed.splitter.split, journal.split_seed
                    )
                make_plan = partial(self._plan, problem, folds, journal.seed)
                plan = make_plan()
                metric = self.refit if isinstance(self.refit, str) else None
                forget_lost_cause(journal, plan, metric, make_plan)
                if self.verbose and checkpoint is not None:
                    n_fits = len(journal.outcomes)
                    print(f"Checkpoint {checkpoint.path}: {n_fits} fits to reuse.")
                last_fit = LastFit(self, journal, plan)
                # Ctrl-C is held, so that it cannot lose the results.
                with hold_interrupts(), last_fit.replaced():
                    rows, reason = self._search(
                        problem, plan, checkpoint, callbacks, start, last_fit
                    )
                    self._conclude(problem, plan, rows, reason)
            # The journal also has what workers ran ahead of a stop by patience.
            if self._objective_decides(problem) and reason is not StopReason.PATIENCE:
                warn_of_earlier_winner(
                    self.best_score_, last_fit.complete, problem.space, plan
                )
            if self.verbose:
                report_edges(self)
            if self.refit:
                self._refit(problem, plan, callbacks)
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the refitted winner on the given data.

        With several metrics this is the one that `refit` names, or else the objective.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The data to score on.

        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The target, or None for unsupervised learning.

        **params : dict
            Passed to the scorer, if metadata routing is enabled.

        Returns
        -------
        score : float
            Higher is better.
        """
        if not (self.refit and getattr(self, "multimetric_", False)):
            return super().score(X, y, **params)
        search = copy.copy(self)
        search.refit = self._deciding_metric()
        if callable(self.scorer_):
            search.scorer_ = lambda *given, **keywords: named_by_text(
                self.scorer_(*given, **keywords)
            )
        return BaseSearchCV.score(search, X, y, **params)

    def __sklearn_is_fitted__(self) -> bool:
        """Tell whether `fit` has ended: Ctrl-C leaves results, and no refit."""
        return hasattr(self, "best_estimator_" if self.refit else "cv_results_")

    def _check_refit_for_multimetric(self, scores: Any) -> None:
        if isinstance(self.refit, str):
            super()._check_refit_for_multimetric(scores)
        steering_metric(self._objective(), list(scores))

    def _check_metrics(self, metrics: list[str] | None) -> None:
        """Check `refit` and `objective` against the metrics: None for a single one."""
        if metrics is not None:
            self._check_refit_for_multimetric(metrics)
        elif self.objective not in (None, self.scoring):
            raise ValueError(
                f"objective={self.objective!r} picks one of several metrics, and "
                "scoring has just one. Leave objective out, or pass a list or a dict "
                "as scoring."
            )

    def _objective(self) -> str | None:
        if self.objective is not None:
            return self.objective
        if isinstance(self.refit, str):
            return self.refit
        listed = isinstance(self.scoring, list | tuple | dict)
        return next(iter(self.scoring)) if listed and len(self.scoring) == 1 else None

    def _deciding_metric(self) -> str:
        named = self.multimetric_ and isinstance(self.refit, str)
        return self.refit if named else self.objective_

    def _races(self, problem: Problem) -> bool:
        if self.racing != "auto":
            return bool(self.racing)
        return self._objective_decides(problem)

    def _objective_decides(self, problem: Problem) -> bool:
        by_another = isinstance(self.refit, str) and problem.objective not in (
            None,
            self.refit,
        )
        return not (callable(self.refit) or by_another)

    def _must_resume(self) -> bool:
        return self.warm_start or self.checkpoint is not None

    def _check_problem(self, data: Data) -> Problem:
        scorer = with_separate_metrics(self._get_scorers()[0])
        objective = self._objective()
        if self.scoring is None or isinstance(self.scoring, str | Scorer):
            self._check_metrics(None)
            objective = None
        estimator = clone(self.estimator)
        space = Space(self.param_distributions)
        check_names(estimator, space)
        initial = initial_candidates(
            estimator, space, self.initial_params, self._resource_name()
        )
        problem = Problem(estimator, space, initial, data, scorer, objective)
        check_scorer(problem, self.refit)
        check_refit(self.refit, self.scoring)
        return problem

    def _find_journal(
        self, problem: Problem, folds: Folds, unseeded: bool
    ) -> tuple[Journal, Names]:
        ingredients = {
            **problem.ingredients(),
            # An unseeded splitter is known by its folds under seed 0, but runs others.
            "folds": ("unseeded", folds) if unseeded else folds,
            "resource": self._resource_name(),
            "return_train_score": bool(self.return_train_score),
        }
        must_resume = self._must_resume()
        random_state = (
            unadvanced(self.random_state) if must_resume else self.random_state
        )
        previous = getattr(self, "_journal", None) if self.warm_start else None
        return find_journal(ingredients, random_state, previous, must_resume)

    def _open_checkpoint(self, journal: Journal, former_names: Names) -> Any:
        if self.checkpoint is None:
            return nullcontext()
        return open_checkpoint(self.checkpoint, journal, former_names)

    def _evaluator(self, problem: Problem, plan: Plan) -> Evaluator:
        return Evaluator(
            Trainer(problem.estimator, plan.training, problem.space),
            problem.data,
            plan.folds,
            plan.subsampler,
            problem.scorer,
            problem.objective,
            self.return_train_score,
            reraise=self.error_score == "raise",
        )

    def _search(
        self,
        problem: Problem,
        plan: Plan,
        checkpoint: Checkpoint | None,
        callbacks: Callbacks,
        start: float,
        last_fit: LastFit,
    ) -> tuple[list[Row], StopReason]:
        """Run the loop. If it is broken off, set the results that it has so far."""
        evaluator = self._evaluator(problem, plan)
        pool = open_pool(evaluator, self.n_jobs, self.fit_timeout)
        budget = TimeBudget(
            start, self.time_budget, len(plan.folds), plan.max_resources
        )
        try:
            with (
                callbacks.searching(plan.n_rows),
                progress(type(self).__name__, self.verbose, plan.n_rows, budget) as bar,
                pool as workers,
            ):
                is_fresh = not self._journal.outcomes
                watcher = Watcher(plan, self._check_metrics, bar, callbacks, is_fresh)
                reason = Loop(
                    plan.scheduler,
                    self._journal,
                    checkpoint,
                    start=start,
                    budget=budget,
                    fit_timeout=self.fit_timeout,
                    reraise=evaluator.reraise,
                    max_resources=plan.max_resources,
                    on_row=watcher,
                ).run(workers)
        except KeyboardInterrupt, CheckpointWriteError, NoWorkerError:
            self._salvage(problem, plan, last_fit)
            raise
        # How far the workers are ahead of a callback's stop depends on n_jobs.
        by_callback = reason is StopReason.CALLBACK
        rows = watcher.rows if by_callback else plan.scheduler.cut_short()
        for row in rows:
            failures.raise_deferred(row)
        if by_callback or reason is StopReason.TIME_BUDGET:
            rows = with_earlier_rows(rows, last_fit.complete, problem.space, plan)
        return rows, reason

    def _salvage(self, problem: Problem, plan: Plan, last_fit: LastFit) -> None:
        """Set the results of a loop that was broken off."""
        rows = plan.scheduler.cut_short()
        if last_fit.is_ahead_of(rows):
            last_fit.restore()
            self.stop_reason_ = StopReason.INTERRUPTED.value
        elif rows := with_earlier_rows(rows, last_fit.complete, problem.space, plan):
            self._set_results(problem, plan, rows, StopReason.INTERRUPTED)
            self._set_winner(rows)

    def _conclude(
        self, problem: Problem, plan: Plan, rows: list[Row], reason: StopReason
    ) -> None:
        """Set the results and the winner, and tell of what went wrong."""
        if not any(row.status is Status.COMPLETE for row in rows):
            raise failures.no_winner(rows)
        self._set_results(problem, plan, rows, reason)
        if not self._set_winner(rows):
            raise ValueError(
                f"No candidate has a finite score for {self._deciding_metric()!r}, the "
                "metric that refit names. See its columns of cv_results_, and 'error'."
            )
        failures.warn_of_failures(rows, results.metric_names(rows) or [])
        warn_of_ties(rows, self._resource_name(), self._objective_decides(problem))
        if reason in (StopReason.N_ITER, StopReason.N_CYCLES, StopReason.PATIENCE):
            warn_of_untried(problem, rows, reason.value)

    def _set_results(
        self, problem: Problem, plan: Plan, rows: list[Row], reason: StopReason
    ) -> None:
        scorer = problem.scorer
        self.scorer_ = (
            scorer._scorers if isinstance(scorer, MultimetricScorer) else scorer
        )
        several = isinstance(self.scorer_, dict)
        metrics = list(self.scorer_) if several else results.metric_names(rows)
        self.multimetric_ = metrics is not None
        self.objective_ = (
            steering_metric(problem.objective, metrics) if metrics else "score"
        )
        self.n_splits_ = len(plan.folds)
        self.stop_reason_ = reason.value
        self.cv_results_ = results.tabulate(
            self._format_results,
            rows,
            [plan.params(row) for row in rows],
            self.n_splits_,
            metrics or ["score"],
            math.nan if self.error_score == "raise" else self.error_score,
        )

    def _set_winner(self, rows: list[Row]) -> bool:
        """Set the `best_*` attributes, and tell whether any row could win."""
        metric = self._deciding_metric()
        eligible = [
            position
            for position, row in enumerate(rows)
            if row.status is Status.COMPLETE and row.has_score(metric)
        ]
        if not eligible:
            return False
        contenders = results.take(self.cv_results_, eligible)
        self.best_index_ = eligible[
            self._select_best_index(self.refit, metric, contenders)
        ]
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        if not callable(self.refit):
            self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]
        return True

    def _refit(self, problem: Problem, plan: Plan, callbacks: Callbacks) -> None:
        model = configure(problem.estimator, self.best_params_)
        start = time.perf_counter()
        with callbacks.refitting(model), hold_interrupts(), interruptible():
            refit(model, plan.training, problem.data, plan.max_resources)
        self.refit_time_ = time.perf_counter() - start
        self.best_estimator_ = model
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
