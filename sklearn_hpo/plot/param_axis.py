"""An axis for one parameter: linear, logarithmic, or a row of categories."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from sklearn_hpo.evaluation.subsampling import Rows
from sklearn_hpo.inspection.trials import Trials
from sklearn_hpo.plot.canvas import PLAIN, shorten
from sklearn_hpo.space.dimensions import (
    Array,
    Categorical,
    Dimension,
    Range,
    is_number,
)
from sklearn_hpo.space.identity import Labels, is_estimator

# A list of numbers up to this long gets a tick for each, unless it is logarithmic.
MAX_LISTED = 12
# Category names longer than this, all together, are slanted.
MAX_LEVEL_TEXT = 26
# The share of a category's width over which its rows are spread, to stay apart.
JITTER = 0.4


class ParamAxis:
    """Where a parameter's values lie, in one branch or in all those that have it."""

    def __init__(self, trials: Trials, name: str, branch: int | None = None) -> None:
        branches = trials.space.branches
        shown = [
            index
            for index, each in enumerate(branches)
            if name in each.dimensions and branch in (None, index)
        ]
        if not shown:
            names = sorted({name for each in branches for name in each.dimensions})
            raise ValueError(f"{name!r} was not searched. Choose among {names}.")
        self.name = name
        self.trials = trials
        self.rows = np.concatenate([trials.placements[index].rows for index in shown])
        dimensions = [branches[index].dimensions[name] for index in shown]
        lists = [d.cells for d in dimensions if isinstance(d, Categorical)]
        listed = [value for values in lists for value in values]
        self._ranges = [d for d in dimensions if not isinstance(d, Categorical)]
        self._labels = Labels()
        numeric = all(map(is_number, listed)) and np.isfinite(listed).all()
        self.log = (
            numeric
            and any(map(_is_logarithmic, dimensions))
            and min([*listed, *(d.value_at(0.0) for d in self._ranges)]) > 0
        )
        #: The values that get a tick each, by label. Empty for an axis of numbers.
        self.categories: dict[str, Any] = {}
        short = (
            not self._ranges
            and not self.log
            and len(set(map(repr, listed))) <= MAX_LISTED
        )
        if short or not numeric:
            listed = sorted(listed) if numeric else listed
            self.categories = {self._labels.of(value): value for value in listed}

    def positions(self, values: list[Any]) -> Array:
        """Return the coordinate of each value."""
        if not self.categories:
            return np.array(values, dtype=float)
        places = {label: place for place, label in enumerate(self.categories)}
        # Where another branch has a range, its values share one last place.
        return np.array(
            [places.get(self._labels.of(v), len(places)) for v in values], dtype=float
        )

    def spread(self, rows: Rows, seed: int = 0) -> Array:
        """Return the coordinate of each row, with equal categories set a bit apart."""
        positions = self.positions(self.trials.values(self.name, rows))
        if self.categories:
            shifts = JITTER * (np.random.default_rng(seed).random(len(rows)) - 0.5)
            positions += np.where(rows == self.trials.winner, 0.0, shifts)
        return positions

    def set_up(self, ax: Axes, which: str) -> None:
        """Give the "x" or "y" axis of `ax` this parameter's scale, ticks and label."""
        axis = getattr(ax, f"{which}axis")
        axis.set_label_text(self.name, **PLAIN)
        if self.categories:
            names = _names(list(self.categories.values()))
            names += ["a number"] * bool(self._ranges)
            slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
            crowded = (
                which == "x" and len(names) * max(map(len, names)) > MAX_LEVEL_TEXT
            )
            axis.set_ticks(
                range(len(names)), names, **PLAIN, **(slant if crowded else {})
            )
            ax.set(**{f"{which}lim": (-0.5, len(names) - 0.5)})
            return
        values = self.trials.values(self.name, self.rows)
        if self.log:
            ax.set(**{f"{which}scale": "log"})
            if values and max(values) <= 100 * min(values):
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(NullFormatter())
        elif all(isinstance(value, int) for value in values):
            axis.set_major_locator(
                MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10])
            )


def _is_logarithmic(dimension: Dimension) -> bool:
    """Go by the prior, or else by whether the median is near the geometric mean."""
    if isinstance(dimension, Range):
        return dimension.prior == "log-uniform"
    if not dimension.numeric or dimension.n_levels < 3:
        return False
    low, median, high = (dimension.value_at(unit) for unit in (0.001, 0.5, 0.999))
    if low <= 0 or high < 5 * low:
        return False
    return abs(median - (low * high) ** 0.5) < abs(median - (low + high) / 2)


def _names(values: list[Any]) -> list[str]:
    """Name estimators by their class alone, where that tells them apart."""
    classes = Counter(type(value) for value in values)
    return [
        type(value).__name__
        if is_estimator(value) and classes[type(value)] == 1
        else shorten(getattr(value, "__name__", str(value)))
        for value in values
    ]
