"""A closer look, for the models, at the low end of a wide uniform range.

Who writes `Real(0.001, 100)` holds values like 0.01 possible, yet all below 1 lie in a
hundredth of the unit interval, where no kernel tells them apart. So the models see such
a unit u as log(1 + s u) / log(1 + s), for a strength s. Draws keep to the prior.
"""

import math
from collections.abc import Iterable

import numpy as np

from sklearn_hpo.space.dimensions import Array, Dimension

# The ratio of a range's ends above which its low end is enlarged. Lower is sooner with
# a winner down there, and later with one in the middle.
MAX_PLAIN_RATIO = 100
# The most strength, for a low end such as 1e-9 that is only there to avoid 0.
MAX_STRENGTH = 1000
# How far from even the values' quartiles may lie, as a share of the range.
UNEVENNESS = 0.02


class Zoom:
    """A map of a unit cube onto itself. Most columns stay as they are, to the bit."""

    def __init__(self, dimensions: Iterable[Dimension]) -> None:
        strengths = np.array([_strength(dimension) for dimension in dimensions])
        self._columns = np.flatnonzero(strengths)
        self._strengths = strengths[self._columns]
        self._lengths = np.log1p(self._strengths)

    def enlarge(self, points: Array) -> Array:
        """Return a point, or rows of them, as the models see them."""
        if len(self._columns):
            points, units = points.copy(), points[..., self._columns]
            enlarged = np.log1p(self._strengths * units) / self._lengths
            points[..., self._columns] = enlarged
        return points

    def restore(self, points: Array) -> Array:
        """Undo `enlarge`. The high end stays exactly there, despite rounding."""
        if len(self._columns):
            points, enlarged = points.copy(), points[..., self._columns]
            units = np.expm1(enlarged * self._lengths) / self._strengths
            points[..., self._columns] = np.where(enlarged < 1, units, 1.0)
        return points


def _strength(dimension: Dimension) -> float:
    if not dimension.numeric or dimension.n_levels <= MAX_PLAIN_RATIO:
        return 0.0
    try:
        with np.errstate(all="ignore"):
            values = [float(dimension.value_at(quarter / 4)) for quarter in range(5)]
    except ArithmeticError, ValueError:  # an end that is no finite number
        return 0.0
    low, high = values[0], values[-1]
    if not 0 < low < high < math.inf:
        return 0.0
    if np.abs(values - np.linspace(low, high, 5)).max() > UNEVENNESS * (high - low):
        return 0.0  # its prior says where to look closer
    ratio = min(high / low, dimension.n_levels)
    return min(max(ratio / MAX_PLAIN_RATIO - 1, 0.0), MAX_STRENGTH)
