"""Call a scorer, and tell its failures from its results."""

import math
from numbers import Number
from traceback import format_exc
from typing import Any

from sklearn_hpo.schedulers.records import Scores
from sklearn_hpo.sklearn_internals import MultimetricScorer, PassthroughScorer, Scorer


def only_predicts(scorer: Any) -> bool:
    """Tell whether `scorer` is known to use its rows for nothing but predictions.

    Such a scorer cannot tell a Pipeline and raw rows from the last step and
    transformed rows.
    """
    if type(scorer) is _SeparateMetrics:
        return all(map(only_predicts, scorer._scorers.values()))
    return type(scorer) in (Scorer, PassthroughScorer)


class _SeparateMetrics(MultimetricScorer):
    """Several metrics, of which one may need a method that the model lacks."""

    def _use_cache(self, estimator: Any) -> bool:
        return True  # the base class looks up every method, and so fails them all


def with_separate_metrics(scorer: Any) -> Any:
    """Return a scorer like this one, of whose metrics each fails on its own."""
    if type(scorer) is not MultimetricScorer:
        return scorer
    return _SeparateMetrics(scorers=scorer._scorers, raise_exc=scorer._raise_exc)


def call_scorer(
    scorer: Any, model: Any, X: Any, y: Any, params: dict[str, Any], reraise: bool
) -> tuple[Scores, dict[str | None, str]]:
    """Return the scores, and the traceback of each metric that raised.

    The key None stands for the scorer as a whole.
    """
    try:
        scores = scorer(model, *((X,) if y is None else (X, y)), **params)
    except Exception:
        if reraise:
            raise
        return None, {None: format_exc()}
    if not isinstance(scores, dict):
        return _as_float(scores, scorer), {}
    errors: dict[str | None, str] = {}
    if isinstance(scorer, MultimetricScorer):  # it returns a traceback for a score
        errors = {name: text for name, text in scores.items() if isinstance(text, str)}
    numbers = {
        name: None if name in errors else _as_float(score, name)
        for name, score in named_by_text(scores).items()
    }
    return numbers, errors


def named_by_text(scores: dict[Any, Any]) -> dict[str, Any]:
    """Turn the names of metrics, such as class labels, into text, as a journal does."""
    return {n if isinstance(n, str) else str(n): score for n, score in scores.items()}


def _as_float(score: Any, scorer: Any) -> float:
    if hasattr(score, "item") and math.prod(getattr(score, "shape", ())) == 1:
        score = score.item()
    if not isinstance(score, Number):
        raise ValueError(
            f"scoring must return a number, got {score!r} ({type(score)}) instead. "
            f"(scorer={scorer})"
        )
    return float(score)  # type: ignore[arg-type]


def objective_score(scores: Scores, objective: str | None) -> float | None:
    """Return the score that steers the search, or None if its metric raised."""
    if not isinstance(scores, dict):
        return scores
    return scores[steering_metric(objective, list(scores))]


def steering_metric(objective: str | None, metrics: list[str]) -> str:
    """Return the one of `metrics` that is the objective, or raise ValueError."""
    if objective is None and len(metrics) == 1:
        return metrics[0]
    if objective is None:
        raise ValueError(
            f"The search must know which of the metrics {metrics} to maximise. Name "
            f"it, as in objective={metrics[0]!r}."
        )
    if objective not in metrics:
        raise ValueError(
            f"The metric {objective!r}, named by objective or refit, is not one of "
            f"scoring's: {metrics}."
        )
    return objective
