"""From rows to `cv_results_`."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from sklearn_hpo.schedulers.records import FAILURES, Row, Scores, Status, score_of
from sklearn_hpo.search.failures import first_error, last_line

type Results = dict[str, Any]

_TIERS = {
    Status.COMPLETE: 0,
    Status.PRUNED: 1,
    Status.SUBSAMPLED: 1,
    Status.INTERRUPTED: 2,
}
_FAILED_TIER = 3


def metric_names(rows: list[Row]) -> list[str] | None:
    """Return the metrics' names, or None if the scorer gave single numbers."""
    scores = (outcome.test_scores for row in rows for outcome in row.outcomes.values())
    return next((list(found) for found in scores if isinstance(found, dict)), None)


def tabulate(
    format_results: Callable[..., Results],
    rows: list[Row],
    params: list[dict[str, Any]],
    n_folds: int,
    metrics: list[str],
    error_score: float,
) -> Results:
    """Return `GridSearchCV`'s columns, mended for rows that lack folds, and ours."""

    def by_metric(scores: Scores) -> dict[str, float]:
        found = (score_of(scores, metric) for metric in metrics)
        return dict(
            zip(metrics, (error_score if s is None else s for s in found), strict=True)
        )

    blank = dict.fromkeys(metrics, math.nan)
    not_run = _fit_result(blank, blank, math.nan, math.nan)
    fits = [not_run] * (len(rows) * n_folds)
    ran = np.zeros((len(rows), n_folds), dtype=bool)
    for position, row in enumerate(rows):
        for fold, o in row.outcomes.items():
            ran[position, fold] = True
            fits[position * n_folds + fold] = _fit_result(
                by_metric(o.test_scores),
                by_metric(o.train_scores),
                o.fit_time,
                o.score_time,
            )
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
        results = format_results(params, n_folds, fits)
        _average_folds_run(results, fits, ran, metrics)

    failed = np.array([row.status in FAILURES for row in rows])
    for metric in metrics:
        means = results[f"mean_test_{metric}"]
        # The folds that happened to come before a failure say nothing of a candidate.
        means[failed & ~ran.all(axis=1)] = error_score
        results[f"rank_test_{metric}"] = _ranks(rows, metric, means)
    errors = map(first_error, rows)
    results["status"] = np.array([str(row.status) for row in rows], dtype=object)
    results["n_splits_evaluated"] = ran.sum(axis=1)
    results["error"] = np.array([e and last_line(e) for e in errors], dtype=object)
    results["elapsed_time"] = np.array(
        [max(outcome.elapsed for outcome in row.outcomes.values()) for row in rows]
    )
    return results


def take(results: Results, positions: list[int]) -> Results:
    """Return some rows of the table."""
    return {
        name: [column[i] for i in positions] if name == "params" else column[positions]
        for name, column in results.items()
    }


def _fit_result(test: Any, train: Any, fit_time: float, score_time: float) -> Results:
    return {
        "test_scores": test,
        "train_scores": train,
        "fit_time": fit_time,
        "score_time": score_time,
    }


def _average_folds_run(
    results: Results, fits: list[Results], ran: np.ndarray, metrics: list[str]
) -> None:
    """Replace the NaN means of partial rows. Whole rows keep scikit-learn's bits."""
    columns = {name: [fit[name] for fit in fits] for name in ("fit_time", "score_time")}
    for side in ("test", "train"):
        for metric in metrics:
            if f"mean_{side}_{metric}" in results:
                columns[f"{side}_{metric}"] = [
                    fit[f"{side}_scores"][metric] for fit in fits
                ]
    partial = ~ran.all(axis=1)
    for name, column in columns.items():
        values = np.reshape(column, ran.shape)[partial]
        results[f"mean_{name}"][partial] = values.mean(axis=1, where=ran[partial])
        results[f"std_{name}"][partial] = values.std(axis=1, where=ran[partial])


def _ranks(rows: list[Row], metric: str, means: np.ndarray) -> np.ndarray:
    """Rank complete rows first and failures last. Equals share the lowest rank."""
    keys: list[tuple[int, bool, int, float]] = []
    for row, mean in zip(rows, means.tolist(), strict=True):
        if row.status not in _TIERS:
            keys.append((_FAILED_TIER, True, 0, 0.0))
            continue
        unscored = not row.has_score(metric)
        loss = 0.0 if unscored else -mean
        keys.append((_TIERS[row.status], unscored, -(row.resource or 0), loss))
    rank_of: dict[Any, int] = {}
    for position, key in enumerate(sorted(keys), 1):
        rank_of.setdefault(key, position)
    return np.array([rank_of[key] for key in keys], dtype=np.int32)
