"""What `verbose` shows."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy from tqdm.auto import tqdm

from sklearn_hpo.inspection.edges import params_on_edge
from sklearn_hpo.schedulers.records import FAILURES, Row, Status
from sklearn_hpo.search.budget import TimeBudget
from sklearn_hpo.search.failures import first_error, last_line


class Progress:
    """One bar and, from `verbose=2` on, a line for each row."""

    def __init__(self, bar: Any, verbose: int, budget: TimeBudget) -> None:
        self._bar = bar
        self._verbose = verbose
        self._start = time.monotonic()
        self._budget = budget
        self._counts: Counter[Status | None] = Counter()
        self._best = -math.inf

    def show(self, row: Row) -> None:
        """Count a settled row."""
        self._counts[row.status] += 1
        if row.status is Status.COMPLETE:
            self._best = max(self._best, row.mean)
        if self._verbose > 1:
            self._bar.write(_line(row))
        self._bar.bar_format = _layout(self._bar.total, self._time_left())
        self._bar.set_postfix_str(self._summary(), refresh=False)
        self._bar.update()

    def _time_left(self) -> str:
        """Return "<MM:SS" until the rows or the budget run out, if either is known."""
        now, n_done = time.monotonic(), self._counts.total()
        left = self._budget.left()
        if self._bar.total:
            left = min(left, (self._bar.total / n_done - 1) * (now - self._start))
        if left == math.inf:
            return ""
        return f"<{self._bar.format_interval(round(max(left, 0)))}"

    def _summary(self) -> str:
        best = [f"best {self._best:.5g}"] if self._best > -math.inf else []
        counts = {
            "pruned": self._counts[Status.PRUNED],
            "subsampled": self._counts[Status.SUBSAMPLED],
            "failed": sum(self._counts[status] for status in FAILURES),
        }
        return ", ".join(best + [f"{n} {word}" for word, n in counts.items() if n])


def _layout(n_rows: int | None, time_left: str = "") -> str:
    done = "|{bar}| {n_fmt}/{total_fmt}" if n_rows else "{n_fmt} candidates"
    return f"{{desc}} {done} [{{elapsed}}{time_left}{{postfix}}]"


def _line(row: Row) -> str:
    params = ", ".join(f"{n}={_brief(v)}" for n, v in row.candidate.params.items())
    resource = "" if row.resource is None else f" at resource {row.resource}"
    if row.status in FAILURES:
        result = last_line(first_error(row) or "").partition("\n")[0]
    else:
        n = len(row.outcomes)
        result = f"{row.mean:.5g} on {n} fold{'s' * (n > 1)}"
    return f"#{row.index} {row.status}{resource}: {result} | {params}"


def _brief(value: Any) -> str:
    """Return a value's `repr` on one line, with a float cut to four digits."""
    shown = float(f"{value:.4g}") if isinstance(value, float) else value
    return " ".join(line.strip() for line in repr(shown).splitlines())


@contextmanager
def progress(
    name: str, verbose: int, n_rows: int | None, budget: TimeBudget
) -> Iterator[Progress | None]:
    """Open the display of a search, or none if it is not verbose."""
    if not verbose:
        yield None
        return
    with tqdm(desc=name, total=n_rows, bar_format=_layout(n_rows), miniters=1) as bar:
        yield Progress(bar, verbose, budget)
        # The search may have ended early, and is done all the same.
        bar.total, bar.bar_format = bar.n, _layout(bar.n)


def report_edges(search: Any) -> None:
    """Name the winner's parameters that sit at an end of their range."""
    for name, end in params_on_edge(search).items():
        print(
            f"The best {name} ({_brief(search.best_params_[name])}) is at the {end} "
            "end of its range: a wider one may do better, if the estimator allows it."
        )
