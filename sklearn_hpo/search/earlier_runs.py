"""What the end of an earlier run means for this one, where a replay alone misleads."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from sklearn_hpo.journal.journal import Journal, key_of
from sklearn_hpo.schedulers.records import FAILURES, Outcome, Row, Status
from sklearn_hpo.search.failures import MAX_OPENING_FAILURES
from sklearn_hpo.search.problem import Plan
from sklearn_hpo.space.space import Space


def with_earlier_rows(
    rows: list[Row], earlier: dict[str, list[Outcome]], space: Space, plan: Plan
) -> list[Row]:
    """Add the settings that `earlier` runs completed to one that ended early.

    A replay need not come by them: the clock may have picked one, or a timeout that is
    now tried again may have led to it.
    """
    table = {(row.candidate.key, row.resource): row for row in rows}
    latest = {row.candidate.key: row for row in rows}
    indices = count(max((row.index for row in rows), default=-1) + 1)
    new_bracket = max((row.bracket for row in rows), default=-1) + 1
    full = plan.max_resources
    for setting, outcomes in earlier.items():
        if (own := latest.get(setting)) is None:
            if (candidate := space.find(setting)) is None:
                continue
            own = Row(next(indices), candidate, full, new_bracket)
        table[setting, full] = replace(
            own,
            resource=full,
            rung=own.rung + sum(n > (own.resource or 0) for n in plan.resources),
            outcomes=dict(enumerate(outcomes)),
            status=Status.COMPLETE,
        )
    return list(table.values())


def forget_lost_cause(
    journal: Journal, plan: Plan, metric: str | None, make_plan: Callable[[], Plan]
) -> None:
    """Drop the failures of a journal with no winner, if its search ran to its end.

    Their cause has usually been mended out of the fingerprint's sight: a missing file,
    too little memory, a warning turned into an error. A winner needs a score for the
    objective, and for `metric` if one is named.
    """

    def is_lost(outcome: Outcome) -> bool:
        if outcome.status in FAILURES:
            return True
        scores = outcome.test_scores
        if metric is None or not isinstance(scores, dict):
            return False
        return metric in scores and not outcome.has_score(metric)  # not if misspelt

    complete = plan.completed_in(journal).values()
    if not all(any(map(is_lost, outcomes)) for outcomes in complete):
        return
    failures = [key for key, outcome in journal.outcomes.items() if is_lost(outcome)]
    n_failed = len({setting for setting, _, n in failures if n == plan.max_resources})
    if n_failed >= MAX_OPENING_FAILURES or (n_failed and _ends(make_plan(), journal)):
        for key in failures:
            del journal.outcomes[key]


def _ends(plan: Plan, journal: Journal) -> bool:
    """Tell whether the journal answers every fit of a plan, which this uses up."""
    scheduler = plan.scheduler
    while scheduler.stop_reason is None:
        fit = next(scheduler.wanted())
        if (outcome := journal.outcomes.get(key_of(fit))) is None:
            return False
        scheduler.record(fit, outcome)
    return True
