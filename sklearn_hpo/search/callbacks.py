"""Tell `sklearn.callback` objects how the search goes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn_hpo.evaluation.rows import Data


class Callbacks:
    """The tree of tasks: the fit holds the search, which holds the rows, and the refit.

    Every hook is called in the parent process. With no callbacks set, none is.
    """

    def __init__(self, search: Any, data: Data, routed: Any) -> None:
        self._search = search
        self._root: Any = None
        self._rows: Any = None
        self._n_announced = 0
        # scikit-learn 1.9 routes nothing to callbacks, and passes them the weights.
        weights = data.fit_params.get("sample_weight")
        unrouted = None if weights is None else {"sample_weight": weights}
        by_hook = getattr(routed, "callback", {})
        given = {"estimator": search, "X": data.X, "y": data.y}
        self._begin, self._end = (
            {**given, "metadata": by_hook.get(hook, unrouted)}
            for hook in ("on_fit_task_begin", "on_fit_task_end")
        )

    @contextmanager
    def fitting(self) -> Iterator[None]:
        """Enclose the whole of `fit`."""
        if getattr(self._search, "_skl_callbacks", None):
            n_tasks = 1 + bool(self._search.refit)
            self._root = self._search._init_callback_context(max_subtasks=n_tasks)
        with self._task(self._root):
            yield

    @contextmanager
    def searching(self, n_rows: int | None) -> Iterator[None]:
        """Enclose the loop."""
        if self._root is not None:
            self._rows = self._root.subcontext(task_name="search", max_subtasks=n_rows)
        with self._task(self._rows):
            yield

    def announce_row(self) -> bool:
        """Report one settled row, and tell whether a callback asks for a stop."""
        # Hyperband exceeds its plan only to run again candidates that were reported.
        if self._rows is None or self._n_announced == self._rows.max_subtasks:
            return False
        self._n_announced += 1
        context = self._rows.subcontext(task_name="candidate-evaluation")
        context.call_on_fit_task_begin(**self._begin)
        return context.call_on_fit_task_end(**self._end)

    @contextmanager
    def refitting(self, estimator: Any) -> Iterator[None]:
        """Enclose the refit of `estimator`."""
        if self._root is None:
            yield
            return
        context = self._root.subcontext(task_name="refit-with-best-params")
        with context.propagate_callback_context(estimator), self._task(context):
            yield

    @contextmanager
    def _task(self, context: Any) -> Iterator[None]:
        if context is not None:
            context.call_on_fit_task_begin(**self._begin)
        yield
        if context is not None:
            context.call_on_fit_task_end(**self._end)
