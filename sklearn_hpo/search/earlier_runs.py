"""What the end of an earlier run means for this one, where a replay alone misleads."""

from collections.abc import Callable
from dataclasses import replace

from sklearn_hpo.journal.journal import Journal, key_of
from sklearn_hpo.schedulers.records import FAILURES, Row, Status
from sklearn_hpo.search.failures import MAX_OPENING_FAILURES
from sklearn_hpo.search.problem import Plan
from sklearn_hpo.space.space import Space


def earlier_winner(
    journal: Journal, space: Space, n_folds: int, resource: int | None
) -> Row | None:
    """Return a row for the best setting that the journal has on every fold."""
    complete = journal.complete_settings(n_folds, resource)
    best = max(complete, key=lambda s: sum(o.score for o in complete[s]), default=None)
    if best is None or (candidate := space.find(best)) is None:
        return None
    outcomes = dict(enumerate(complete[best]))
    return Row(0, candidate, resource, outcomes=outcomes, status=Status.COMPLETE)


def with_winner(rows: list[Row], winner: Row | None, plan: Plan) -> list[Row]:
    """Add an earlier run's winner to the rows of one that ended early, if it is better.

    A replay need not come by it: the clock may have picked it, or a timeout that is
    now tried again may have led to it.
    """
    means = [row.mean for row in rows if row.status is Status.COMPLETE]
    if winner is None or any(mean >= winner.mean for mean in means):
        return rows
    own = [row for row in rows if row.candidate.key == winner.candidate.key]
    if not own:
        index = max((row.index for row in rows), default=-1) + 1
        bracket = max((row.bracket for row in rows), default=-1) + 1
        return [*rows, replace(winner, index=index, bracket=bracket)]
    last = own[-1]
    rung = last.rung + sum(n > (last.resource or 0) for n in plan.resources)
    winner = replace(winner, index=last.index, bracket=last.bracket, rung=rung)
    if rung > last.rung:
        return [*rows, winner]
    return [winner if row is last else row for row in rows]


def forget_lost_cause(
    journal: Journal, resource: int | None, make_plan: Callable[[], Plan]
) -> None:
    """Drop the failures of a journal with no winner, if its search ran to its end.

    Their cause has usually been mended out of the fingerprint's sight: a missing file,
    too little memory, a warning turned into an error.
    """
    failures = [key for key, o in journal.outcomes.items() if o.status in FAILURES]
    n_failed = len({setting for setting, _, n in failures if n == resource})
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
