"""Frozen SciPy distributions as dimensions: a unit is a quantile."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Integral
from typing import Any

import numpy as np

from sklearn_hpo.space.dimensions import Array, Dimension, is_number

# The share cut from each tail. The very ends are infinite, or values such as the 0 of
# uniform(0, 1) that a draw never gives and that many estimators refuse.
# Less reaches rarer values, whose quantile SciPy may take minutes to sum its way to.
TAIL = 1e-4


@dataclass(frozen=True)
class Distribution(Dimension):
    """An object with `cdf` and `ppf`."""

    distribution: Any

    def check(self) -> None:
        try:
            median = self.distribution.ppf(0.5)
        except TypeError as error:
            raise ValueError(
                "the distribution lacks its arguments. Call it, as in "
                "loguniform(1e-3, 1e3)."
            ) from error
        if np.ndim(median) or not np.isfinite(median):
            raise ValueError(
                f"the distribution's median is {median}, not one finite number. "
                "Check its arguments."
            )

    def outline(self) -> Any:
        return tuple(self.value_at(percent / 100) for percent in range(1, 100, 7))


class Continuous(Distribution):
    """A distribution whose values are floats."""

    @property
    def n_levels(self) -> float:
        return math.inf

    def snap(self, units: Array) -> Array:
        return np.clip(units, TAIL, 1 - TAIL)

    def value_at(self, unit: float) -> float:
        return float(self.distribution.ppf(unit))

    def locate(self, value: Any) -> float | None:
        unit = self.locate_own([float(value)])[0] if is_number(value) else math.nan
        return None if math.isnan(unit) else float(unit)

    def locate_own(self, values: list[Any]) -> Array:
        # A call of SciPy for each value would take seconds on a long search.
        numbers = np.array([v if isinstance(v, float) else math.nan for v in values])
        low, high = self.distribution.ppf([0, 1])
        inside = (low <= numbers) & (numbers <= high)
        return np.where(inside, self.distribution.cdf(numbers), math.nan)

    def levels(self) -> Iterator[float]:
        return iter(())


class Discrete(Distribution):
    """A distribution that also has `pmf`. A value's cell is as wide as its mass."""

    def _value_at(self, units: Any) -> Any:
        return self.distribution.ppf(np.clip(units, TAIL, 1 - TAIL))

    def _centre_of(self, values: Any) -> Any:
        return self.distribution.cdf(values) - self.distribution.pmf(values) / 2

    @cached_property
    def _ends(self) -> tuple[Any, Any]:
        """The least and the greatest value, once the tails are cut."""
        return self._value_at(0.0), self._value_at(1.0)

    @cached_property
    def n_levels(self) -> float:
        """An upper bound, since the support may have gaps."""
        family = getattr(self.distribution, "dist", self.distribution)
        if hasattr(family, "xk"):
            return len(family.xk)
        low, high = self._ends
        return int(high - low) + 1

    def snap(self, units: Array) -> Array:
        return self._centre_of(self._value_at(units))

    def value_at(self, unit: float) -> float:
        value = float(self._value_at(unit))
        return int(value) if value.is_integer() else value

    def locate(self, value: Any) -> float | None:
        if not is_number(value) or not self.distribution.pmf(value) > 0:
            return None
        low, high = self._ends
        return float(self._centre_of(value)) if low <= value <= high else None

    def locate_own(self, values: list[Any]) -> Array:
        locate = cache(self.locate)
        own = (is_number(v) and isinstance(v, Integral) == (v % 1 == 0) for v in values)
        units = [locate(v) if ok else None for v, ok in zip(values, own, strict=True)]
        return np.array(units, dtype=float)

    def levels(self) -> Iterator[float]:
        unit = 0.0
        while unit < 1 - TAIL:
            value = self._value_at(unit)
            yield float(self._centre_of(value))
            unit = max(unit, self.distribution.cdf(value)) + 1e-12
