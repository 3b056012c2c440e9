"""From raw runs to figures that can be averaged over tasks, with standard errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.regret import regret_scale

BASELINE = "random"
N_RESAMPLES = 1000
# In units of random search's time, and under 1% apart.
TIMES = np.geomspace(1e-3, 30, 1200)


@dataclass(frozen=True)
class Run:
    """One search. `score` is its winner's CV score, and `held_out` its test score."""

    seconds: float
    n_fits: int
    score: float
    held_out: float
    curve: list[tuple[float, float]]
    """The time and mean score of each complete candidate, in order of time."""


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float

    def __str__(self) -> str:
        if not np.isfinite(self.value):
            return "undefined"
        if not np.isfinite(self.error):
            return f"{self.value:.2f}"
        return f"{self.value:.2f} ± {self.error:.2f}"


class NotReached(Estimate):
    """The speed-up of a search whose runs end before they match the peer."""

    def __str__(self) -> str:
        return "not reached"


def mean(values: np.ndarray) -> Estimate:
    """Average over the cells where the contender applies, which are not NaN."""
    values = values[~np.isnan(values)]
    if len(values) < 2 or np.isinf(values).any():
        return Estimate(values.mean(), np.nan)
    return Estimate(values.mean(), values.std(ddof=1) / np.sqrt(len(values)))


def bootstrap(statistic: Callable[..., float], *columns: np.ndarray) -> Estimate:
    """Apply `statistic` to the columns' means, resampling the cells for its error.

    Cells with a NaN are left out: some contender did not run there.
    """
    shared = ~np.isnan(np.column_stack(columns)).any(axis=1)
    columns, n_cells = tuple(column[shared] for column in columns), shared.sum()
    resamples = np.random.default_rng(0).integers(n_cells, size=(N_RESAMPLES, n_cells))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = [
            statistic(*(c[rows].mean(axis=0) for c in columns)) for rows in resamples
        ]
        return Estimate(statistic(*(c.mean(axis=0) for c in columns)), np.std(values))


class Results:
    """Runs by (task, seed) and contender. Its arrays have a row for each such cell."""

    def __init__(
        self, cells: dict[tuple[str, int], dict[str, Run]], labels: dict[str, str]
    ):
        self.cells = list(cells.values())
        self.tasks = np.array([task for task, _ in cells])
        self.labels = {
            n: label for n, label in labels.items() if any(n in c for c in self.cells)
        }
        self._best, self._scale, self._unit = np.empty((3, len(cells)))
        for task in set(self.tasks):
            rows = np.flatnonzero(self.tasks == task)
            runs = [run for row in rows for run in self.cells[row].values()]
            baseline = [self.cells[row][BASELINE] for row in rows]
            best = max(score for run in runs for _, score in run.curve)
            draws = np.array([score for run in baseline for _, score in run.curve])
            self._best[rows], self._scale[rows] = best, regret_scale(best, draws)
            self._unit[rows] = np.mean([run.seconds for run in baseline])

    def among(self, names: list[str]) -> list[str]:
        """Return those of the contenders that ran."""
        return [name for name in names if name in self.labels]

    def raw(self, name: str, field: str) -> np.ndarray:
        return np.array(
            [getattr(c[name], field) if name in c else np.nan for c in self.cells]
        )

    def time(self, name: str) -> np.ndarray:
        return self.raw(name, "seconds") / self._unit

    def regret(self, name: str) -> np.ndarray:
        return (self._best - self.raw(name, "score")) / self._scale

    def held_out(self, name: str) -> np.ndarray:
        """Return the gain over random search on the test set, in units of regret."""
        return (
            self.raw(name, "held_out") - self.raw(BASELINE, "held_out")
        ) / self._scale

    def regret_at(self, name: str, times: np.ndarray) -> np.ndarray:
        """Return the regret at each cell's times: infinite before any result."""
        regrets = []
        for row, cell in enumerate(self.cells):
            if name not in cell or np.isnan(times[row]).any():
                regrets.append(np.full_like(times[row], np.nan))
                continue
            seconds, scores = np.transpose(cell[name].curve)
            incumbents = np.maximum.accumulate([-np.inf, *scores])
            seen = np.searchsorted(seconds / self._unit[row], times[row], side="right")
            regrets.append((self._best[row] - incumbents[seen]) / self._scale[row])
        return np.array(regrets)

    def curves(self, name: str) -> np.ndarray:
        """Return the regret at `TIMES`."""
        return self.regret_at(name, np.tile(TIMES, (len(self.cells), 1)))

    def speed_up(self, name: str, peer: str) -> Estimate:
        """Return the peer's time over the time to match its regret."""

        def ratio(curve: np.ndarray, regret: float, time: float) -> float:
            reached = TIMES[curve <= regret + 1e-9]
            return time / reached[0] if len(reached) else 0.0

        found = bootstrap(ratio, self.curves(name), self.regret(peer), self.time(peer))
        return found if found.value else NotReached(0.0, np.nan)
