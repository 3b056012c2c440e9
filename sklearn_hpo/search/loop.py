"""The one loop: hand the scheduler's fits to the pool, and their outcomes back."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from sklearn_hpo.evaluation.trainer import Task
from sklearn_hpo.execution.interrupts import raise_if_interrupted
from sklearn_hpo.execution.pool import Crashed, Pool, Raised, Result, Returned, TimedOut
from sklearn_hpo.journal.checkpoint import Checkpoint
from sklearn_hpo.journal.journal import Journal, key_of
from sklearn_hpo.schedulers.records import (
    Fit,
    Outcome,
    Row,
    Scheduler,
    Status,
    StopReason,
)
from sklearn_hpo.search.budget import TimeBudget


class Loop:
    """Run a search to its end.

    A fit that the journal knows is answered from there. That is all there is to
    resuming, since the scheduler asks for the same fits whenever it is run.

    `on_row` hears of each settled row, in order, and may end the search by returning a
    reason or by raising.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        journal: Journal,
        checkpoint: Checkpoint | None,
        *,
        start: float,
        budget: TimeBudget,
        fit_timeout: float | None,
        reraise: bool,
        max_resources: int | None,
        on_row: Callable[[Row], StopReason | None],
    ) -> None:
        self._scheduler = scheduler
        self._journal = journal
        self._checkpoint = checkpoint
        self._budget = budget
        self._fit_timeout = fit_timeout
        self._reraise = reraise
        self._max_resources = max_resources
        self._on_row = on_row
        # A resumed search's clock goes on from where the journal's stopped.
        earlier = (outcome.elapsed for outcome in journal.outcomes.values())
        self._origin = start - max(earlier, default=0.0)
        self._running: set[Fit] = set()
        #: Whether time is so short that a first complete row comes before all else.
        self._hurrying = False
        self._n_reported = 0
        #: How many rows the journal settled before the first new fit, if it answered.
        self._n_replayed: int | None = None
        self._has_begun = False

    def run(self, pool: Pool) -> StopReason:
        """Return why the search ended. Call it within `hold_interrupts`."""
        while (reason := self._report() or self._scheduler.stop_reason) is None:
            raise_if_interrupted()
            if not self._dispatch(pool):
                return StopReason.TIME_BUDGET
        return reason

    def _dispatch(self, pool: Pool) -> bool:
        """Move the search on by some outcomes, or tell that it has no more to run."""
        began, waiting = time.monotonic(), False
        for fit in self._startable(max(pool.n_idle + len(self._running), 1)):
            if (known := self._recall(fit)) is not None:
                self._record(fit, known, None)
                if not self._has_begun:
                    self._n_replayed = len(self._scheduler.settled)
                # Were a replay's proposals charged, they might use up every new budget.
                self._budget.extend(time.monotonic() - began)
                return True
            if waiting := not pool.n_idle:
                break
            self._has_begun = True
            self._running.add(fit)
            pool.submit(fit, self._task(fit))
            if not pool.n_idle:
                break
        if not (waiting or any(fit.row.status is None for fit in self._running)):
            return False
        if pool.can_abandon and self._has_waited_enough():
            return False
        for key, result in pool.collect():
            assert isinstance(key, Fit)
            self._finish(key, result)
        return True

    def _has_waited_enough(self) -> bool:
        """Tell whether time is up, and the search can do without its running fits."""
        return (
            self._has_advanced()
            and self._budget.left() <= 0
            and not any(self._scheduler.wanted_for_a_winner())
        )

    def _has_advanced(self) -> bool:
        """Tell whether the search is a row beyond its replay, if it had one.

        Until then the budget does not bind, or a fit that is longer than the budget
        would end every resumed run at the same place.
        """
        return len(self._scheduler.settled) != self._n_replayed

    def _startable(self, n_workers: int) -> Iterator[Fit]:
        """Yield the wanted fits that are not running, as far as time allows."""
        if self._hurrying:
            for fit in self._scheduler.wanted_for_a_winner():
                if fit not in self._running:
                    yield fit
        for fit in self._scheduler.wanted():
            if fit in self._running:
                continue
            if self._recall(fit) is None:
                late = self._has_advanced() and not self._budget.allows(fit)
                if not self._hurrying and (
                    late or self._budget.endangers_winner(fit, n_workers)
                ):
                    break
                if late:
                    return
            yield fit
        else:  # all else waits for running fits, which may be slow
            if self._hurrying or not self._budget.endangers_winner(None, n_workers):
                return
        self._hurrying = True
        yield from self._startable(n_workers)

    def _task(self, fit: Fit) -> Task:
        row = fit.row
        return Task(
            row.candidate.params,
            row.candidate.labels,
            row.candidate.branch,
            fit.fold,
            row.resource,
            earlier=row.models.get(fit.fold),
            keep_model=row.resource != self._max_resources,
        )

    def _recall(self, fit: Fit) -> Outcome | None:
        """Return the journal's outcome, unless today's settings could change it."""
        known = self._journal.outcomes.get(key_of(fit))
        if known is None or (self._reraise and known.error is not None):
            return None
        if known.status is Status.TIMEOUT and (
            self._fit_timeout is None or self._fit_timeout > known.fit_time
        ):
            return None
        return known

    def _finish(self, fit: Fit, result: Result) -> None:
        self._running.remove(fit)
        outcome, model = self._interpret(fit, result)
        outcome = replace(outcome, elapsed=time.monotonic() - self._origin)
        if outcome.exception is None:
            self._journal.outcomes[key_of(fit)] = outcome
            if self._checkpoint is not None:
                self._checkpoint.append(key_of(fit), outcome)
        self._record(fit, outcome, model)

    def _record(self, fit: Fit, outcome: Outcome, model: Any) -> None:
        if self._scheduler.stop_reason is None:
            self._scheduler.record(fit, outcome, model)
        self._budget.note(fit, outcome)
        if fit.row.status is Status.COMPLETE:
            self._hurrying = False

    def _interpret(self, fit: Fit, result: Result) -> tuple[Outcome, Any]:
        error: Exception
        match result:
            case Returned(value):
                return value
            case Raised(exception):
                return Outcome(
                    Status.FAILED, error=repr(exception), exception=exception
                ), None
            case TimedOut(seconds):
                error = TimeoutError(
                    f"The fit took over fit_timeout={seconds} seconds."
                )
                outcome = Outcome(Status.TIMEOUT, fit_time=seconds, error=str(error))
            case Crashed(detail):
                error = RuntimeError(f"The fit killed its worker ({detail}).")
                outcome = Outcome(Status.CRASHED, error=str(error))
        error.add_note(f"The parameters were {fit.row.candidate.params}.")
        return replace(outcome, exception=error if self._reraise else None), None

    def _report(self) -> StopReason | None:
        settled = self._scheduler.settled
        while self._n_reported < len(settled):
            row = settled[self._n_reported]
            self._n_reported += 1
            if (reason := self._on_row(row)) is not None:
                return reason
        return None
