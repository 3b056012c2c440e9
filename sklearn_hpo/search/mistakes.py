"""Mistakes in `scoring` and `refit` that a search would show late, or never."""

import inspect
from contextlib import suppress
from typing import Any

from sklearn import metrics

from sklearn_hpo.search.problem import Problem
from sklearn_hpo.sklearn_internals import MultimetricScorer, Scorer
from sklearn_hpo.warning import warn

# How the names of scikit-learn's metrics end where lower is better.
LOSSES = ("_error", "_loss", "_deviance")


def check_scorer(problem: Problem, refit: Any) -> None:
    """Refuse a metric in place of a scorer, and warn of a loss that is maximised."""
    scorers = [problem.scorer]
    if isinstance(problem.scorer, MultimetricScorer):
        named = problem.scorer._scorers.items()
        scorers = [one for name, one in named if name in (problem.objective, refit)]
    for scorer in scorers:
        _check_one(scorer, gets_y=problem.data.y is not None)


def _check_one(scorer: Any, gets_y: bool) -> None:
    if _is_a_metric(scorer) or (
        gets_y and callable(scorer) and not _takes_three(scorer)
    ):
        raise ValueError(
            f"scoring is called as scorer(estimator, X, y), and {scorer!r} takes other "
            "arguments. For a metric(y_true, y_pred), write make_scorer(metric), with "
            "greater_is_better=False if it is a loss."
        )
    if not (isinstance(scorer, Scorer) and _is_a_metric(scorer._score_func)):
        return
    name = scorer._score_func.__name__
    if scorer._sign > 0 and name.endswith(LOSSES):
        warn(
            f"The search maximises {name}, and so looks for the worst model. Write "
            f"make_scorer({name}, greater_is_better=False)."
        )


def check_refit(refit: Any, scoring: Any) -> None:
    """Refuse a scorer as `refit`, and warn of a metric there that nothing computes."""
    if isinstance(refit, Scorer) or _is_a_metric(refit):
        raise ValueError(
            "A callable refit takes cv_results_ alone, and returns the position of the "
            f"winner. If {refit!r} is to judge the models, pass it as scoring."
        )
    if not (isinstance(refit, str) and isinstance(scoring, str | None)):
        return
    scored = ("accuracy", "r2") if scoring is None else (scoring,)
    if refit not in scored and refit in metrics.get_scorer_names():
        warn(
            f"refit={refit!r} picks one of several metrics, and means no more than "
            f"True with scoring={scoring!r}. To tune for it, write scoring={refit!r}."
        )


def _is_a_metric(function: Any) -> bool:
    """Tell scikit-learn's metrics from other callables, their wrappers included."""
    name = getattr(function, "__name__", None)
    return isinstance(name, str) and vars(metrics).get(name) is function


def _takes_three(scorer: Any) -> bool:
    with suppress(ValueError):  # it has no signature to go by
        signature = inspect.signature(scorer, follow_wrapped=False)
        try:
            signature.bind_partial("estimator", "X", "y")
        except TypeError:
            return False
    return True
