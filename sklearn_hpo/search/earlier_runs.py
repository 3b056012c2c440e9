"""What earlier runs mean for this one, beyond the fits that it replays."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from sklearn_hpo.journal.journal import Journal, key_of
from sklearn_hpo.schedulers.records import FAILURES, Outcome, Row, Status
from sklearn_hpo.search.failures import MAX_OPENING_FAILURES
from sklearn_hpo.search.problem import Plan
from sklearn_hpo.space.space import Space
from sklearn_hpo.warning import warn


class LastFit:
    """A search's fitted attributes, which a run on `journal` is to replace."""

    def __init__(self, search: Any, journal: Journal, plan: Plan) -> None:
        #: The settings that the journal has complete rows of, before this run.
        self.complete = plan.completed_in(journal)
        self._search, self._journal, self._plan = search, journal, plan
        self._attributes = {n: v for n, v in vars(search).items() if n.endswith("_")}
        own = getattr(search, "_journal", journal)
        self._goes_on = search.warm_start and own.fingerprint == journal.fingerprint
        self._own_journal = journal if self._goes_on else own

    @contextmanager
    def replaced(self) -> Iterator[None]:
        """Clear the attributes. An error before a new complete row puts them back."""
        for name in self._attributes:
            delattr(self._search, name)
        self._search._journal = self._journal
        try:
            yield
        except Exception:
            if not (hasattr(self._search, "cv_results_") or self._is_outdated()):
                self.restore()
            raise

    def is_ahead_of(self, rows: list[Row]) -> bool:
        """Tell whether a run with these rows is still replaying this fit."""
        if not self._goes_on or "cv_results_" not in self._attributes:
            return False
        n_rows = len(self._attributes["cv_results_"]["params"])
        return len(rows) < n_rows and not self._is_outdated()

    def restore(self) -> None:
        """Give the search its attributes back, and the journal that goes with them."""
        vars(self._search).update(self._attributes, _journal=self._own_journal)

    def _is_outdated(self) -> bool:
        return len(self._plan.completed_in(self._journal)) > len(self.complete)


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


def warn_of_earlier_winner(
    best: float, earlier: dict[str, list[Outcome]], space: Space, plan: Plan
) -> None:
    """Warn if `earlier` runs completed a setting that beats this one's `best` score."""
    means = {
        key: np.mean([outcome.score for outcome in outcomes])
        for key, outcomes in earlier.items()
    }
    key = max(means, key=means.__getitem__, default=None)
    if key is None or means[key] <= best or math.isclose(means[key], best):
        return
    if (candidate := space.find(key)) is not None:
        params = plan.params(Row(0, candidate, plan.max_resources))
        warn(
            f"An earlier run scored {means[key]:.6g} with {params}. This one did not "
            f"complete that setting, and its best is only {best:.6g}."
        )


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
