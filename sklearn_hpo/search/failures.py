"""When failed fits end a search, and what is said of them when they do not."""

import re
from collections import Counter

from sklearn.exceptions import FitFailedWarning

from sklearn_hpo.schedulers.records import FAILURES, SCORED, Outcome, Row, Status
from sklearn_hpo.warning import warn

# Candidates that may fail on the full resource, with none succeeding, before the search
# gives up. More finds a small working region; fewer reports a plain mistake sooner.
MAX_OPENING_FAILURES = 20
# Rows at the start whose scoring must fail alike for an early warning. Fewer gives it
# sooner, and more often where only some candidates cannot be scored.
N_ALIKE = 5
# Kinds of error that a message spells out.
N_SHOWN = 3


class NoWinnerError(ValueError, TypeError):
    """Every candidate failed.

    It stands in for the estimator's own error, which for bad data is of either kind.
    """


def first_error(row: Row) -> str | None:
    """Return the traceback behind a row's status, or else that of a second metric."""
    outcomes = sorted(row.outcomes.values(), key=lambda o: o.status is not row.status)
    return next((outcome.error for outcome in outcomes if outcome.error), None)


def last_line(error: str) -> str:
    """Return the exception's type and message, without the traceback above them."""
    lines = error.rstrip().splitlines()
    frames = [i for i, line in enumerate(lines) if line.startswith('  File "')]
    tail = lines[frames[-1] :] if frames else lines
    start = next((i for i, line in enumerate(tail) if not line.startswith(" ")), 0)
    return "\n".join(tail[start:])


def raise_deferred(row: Row) -> None:
    """Raise the error of a fit that the search turned out to need."""
    for outcome in row.outcomes.values():
        if outcome.exception is not None:
            raise outcome.exception


def no_winner(rows: list[Row]) -> NoWinnerError:
    """Return the error for a search in which no candidate succeeded."""
    failed = [row for row in rows if row.status in FAILURES]
    outcomes = (outcome for row in rows for outcome in row.outcomes.values())
    some_worked = any(outcome.status is Status.COMPLETE for outcome in outcomes)
    what = "Some fit of each candidate" if some_worked else "All the fits"
    return NoWinnerError(
        f"{what} failed, or gave no finite score (candidates: {len(failed)}). "
        f"{_likely_cause(failed)}\n\n{_summary(failed)}"
    )


def _likely_cause(failed: list[Row]) -> str:
    if all(row.status is Status.TIMEOUT for row in failed):
        return "Raise fit_timeout."
    # A subsample may work by missing the one bad row.
    most = max(row.resource or 0 for row in failed)
    full = (row for row in failed if (row.resource or 0) == most)
    fits = [(fold, o.status) for row in full for fold, o in row.outcomes.items()]
    working = {fold for fold, status in fits if status is Status.COMPLETE}
    broken = {fold for fold, status in fits if status is Status.FAILED} - working
    if working and broken:
        return (
            f"Splits {sorted(broken)} of cv, counted from 0, never worked, and others "
            "did. If they lack a class or have too few rows, use fewer or stratified "
            "splits."
        )
    return f"The estimator or the scorer is probably misconfigured.{_to_debug(failed)}"


def _to_debug(failed: list[Row]) -> str:
    raised = any("Traceback" in (first_error(row) or "") for row in failed)
    return " Set error_score='raise' to debug." if raised else ""


def warn_of_broken_scorer(first: list[Row]) -> None:
    """Warn if the first rows were fitted, and their scoring raised the same error."""
    outcomes = [outcome for row in first for outcome in row.outcomes.values()]
    errors = {
        last_line(o.error) if o.error and _scorer_raised(o) else None for o in outcomes
    }
    if len(errors) == 1 and None not in errors:
        warn(
            f"Scoring failed for each of the first {len(first)} {_noun(first)}. The "
            "search goes on. If all would fail so, stop it: the cause is in scoring, "
            "or in the estimator's prediction."
            f"\n\n{errors.pop()}"
        )


def _scorer_raised(outcome: Outcome) -> bool:
    scores = outcome.test_scores
    values = scores.values() if isinstance(scores, dict) else [scores]
    return outcome.score_time > 0 and None in values


def warn_of_failures(rows: list[Row], metrics: list[str]) -> None:
    """Warn of the rows that failed, and of those where a second metric did."""
    if failed := [row for row in rows if row.status in FAILURES]:
        warn(
            f"{len(failed)} of {len(rows)} {_noun(rows)} failed and cannot win. See "
            "the 'status' and 'error' columns of cv_results_."
            f"{_to_debug(failed)}{_advice(rows)}{_on_categories(failed)}"
            f"\n\n{_summary(failed)}",
            FitFailedWarning,
        )
    if flawed := [row for row in rows if row.status in SCORED and first_error(row)]:
        warn(
            f"Scoring failed in part for {len(flawed)} of {len(rows)} {_noun(rows)}. "
            f"Those scores are set to error_score.\n\n{_summary(flawed)}"
        )
    sound = [row for row in rows if row.status in SCORED and not first_error(row)]
    for metric in metrics:
        if n := sum(not row.has_score(metric) for row in sound):
            warn(
                f"The metric {metric!r} is NaN or infinite for {n} of {len(rows)} "
                f"{_noun(rows)}. If refit names it, they cannot win."
            )


def _advice(rows: list[Row]) -> str:
    """Say what to do about failures that too small a resource may have caused."""
    resources = [row.resource or 0 for row in rows]
    working = min(row.resource or 0 for row in rows if row.status not in FAILURES)
    if working > min(resources):
        remedy = rung_remedy(rows, working)
        return f" Every fit with a resource below {working} failed{remedy}"
    raised = [row.resource or 0 for row in rows if row.status is Status.FAILED]
    if not raised or max(raised) == max(resources):
        return ""
    return (
        f" The errors came with a resource of {max(raised)} or less. If they are for "
        "lack of it, raise min_resources and n_cycles: those settings may be the best."
    )


def _on_categories(failed: list[Row]) -> str:
    errors = (last_line(error) for row in failed if (error := first_error(row)))
    if any(re.search("unknown categories.*during transform", e) for e in errors):
        return " If training rows lack a category, set the encoder's handle_unknown."
    return ""


def rung_remedy(rows: list[Row], useful: int) -> str:
    """End a sentence on the rungs below `useful`, which ranked nothing."""
    return ", so those candidates moved up in their order and not by merit. " + (
        f"Set min_resources={useful}."
        if any((row.resource or 0) > useful for row in rows)
        else "Use BayesSearchCV, whose fits are all full ones."
    )


def _noun(rows: list[Row]) -> str:
    return "candidates" if rows[0].resource is None else "rows"


def _summary(rows: list[Row]) -> str:
    errors = [error for row in rows if (error := first_error(row))]
    examples = {last_line(error): error for error in reversed(errors)}
    counts = Counter(map(last_line, errors)).most_common(N_SHOWN)
    return "\n".join(f"{n} with this error:\n{examples[kind]}" for kind, n in counts)
