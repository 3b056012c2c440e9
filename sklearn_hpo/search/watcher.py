"""All that happens when a row is settled."""

from collections.abc import Callable

from sklearn_hpo.schedulers.records import FAILURES, Row, StopReason
from sklearn_hpo.search import failures
from sklearn_hpo.search.callbacks import Callbacks
from sklearn_hpo.search.problem import Plan
from sklearn_hpo.search.progress import Progress
from sklearn_hpo.search.results import metric_names


class Watcher:
    """Raise what a row calls for, show it, and pass it on to the callbacks."""

    def __init__(
        self,
        plan: Plan,
        check_metrics: Callable[[list[str] | None], None],
        progress: Progress | None,
        callbacks: Callbacks,
        is_fresh: bool,
    ) -> None:
        #: The rows seen so far.
        self.rows: list[Row] = []
        self._plan = plan
        #: A callable scorer's metrics are not known until it has answered.
        self._check_metrics = check_metrics
        self._progress = progress
        self._callbacks = callbacks
        #: Whether the first rows are this run's. A replayed error may since be mended.
        self._is_fresh = is_fresh
        self._opening_failures: list[Row] = []
        self._has_winner = False
        self._stop_requested = False

    def __call__(self, row: Row) -> StopReason | None:
        self.rows.append(row)
        failures.raise_deferred(row)
        if not self._has_winner and row.status not in FAILURES:
            self._check_metrics(metric_names([row]))
        if not self._has_winner and row.resource == self._plan.max_resources:
            self._watch_opening(row)
        if self._is_fresh and len(self.rows) == failures.N_ALIKE:
            failures.warn_of_broken_scorer(self.rows)
        if self._progress is not None:
            self._progress.show(row)
        self._stop_requested |= self._callbacks.announce_row()
        return (
            StopReason.CALLBACK if self._stop_requested and self._has_winner else None
        )

    def _watch_opening(self, row: Row) -> None:
        if row.status in FAILURES:
            self._opening_failures.append(row)
            enough = len(self._opening_failures) == failures.MAX_OPENING_FAILURES
            if enough and self._plan.gives_up:
                raise failures.no_winner(self._opening_failures)
            return
        self._has_winner = True
