"""Warnings of searches whose equal scores show that something had no effect."""

from collections import defaultdict

from sklearn_hpo.schedulers.records import SCORED, Row
from sklearn_hpo.search.failures import rung_remedy
from sklearn_hpo.warning import warn

# Rows, or pairs of fits, that must tie for a warning. Fewer may tie by chance.
N_TIED = 9


def warn_of_ties(
    rows: list[Row], resource: str | None, objective_decides: bool
) -> None:
    """Warn if the parameters, the lowest rungs or the resource changed no score."""
    scored = [row for row in rows if row.status in SCORED]
    if len(scored) < N_TIED:
        return
    rungs = defaultdict(list)
    for row in scored:
        rungs[row.resource or 0].append(row)
    telling = next((n for n in sorted(rungs) if not _all_tie(rungs[n])), None)
    if telling is None and objective_decides and len(scored) == len(rows):
        message = (
            "All candidates scored the same, so best_params_ says nothing. The model "
            "may ignore these parameters, or need other ranges or a finer metric."
        )
    elif telling and sum(len(rungs[n]) for n in rungs if n < telling) >= N_TIED:
        message = (
            f"On each rung with a resource below {telling}, all scores were equal"
            + rung_remedy(rows, telling)
        )
    elif telling and resource not in ("n_samples", "epochs") and _never_moved(scored):
        message = (
            f"No score changed as {resource!r} grew. The metric may be too coarse, or "
            "at its best. Or else something ends each fit sooner, so that the low "
            "rungs saved no time: early stopping, tol, or an alias such as LightGBM's "
            "num_iterations. Remove that, or use resource='n_samples'."
        )
    else:
        return
    warn(message)


def _all_tie(rows: list[Row]) -> bool:
    first = rows[0].mean
    return all(row.mean == first for row in rows)


def _never_moved(rows: list[Row]) -> bool:
    """Tell whether promoted candidates kept their score on each fold."""
    ladders = defaultdict(list)
    for row in rows:
        for fold, outcome in row.outcomes.items():
            ladders[row.index, fold].append(outcome.score)
    kept = [one == scores[0] for scores in ladders.values() for one in scores[1:]]
    return len(kept) >= N_TIED and all(kept)
