"""One parameter's values, laid out on the unit interval.

A *unit* is a coordinate in [0, 1]. Uniform units give values that follow the
dimension's prior. A discrete value owns a cell of the interval and is represented by
the centre of that cell, so a model sees the very point that was evaluated.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, asdict, dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from numbers import Real as RealNumber
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import check_random_state

from sklearn_hpo.space.identity import Labels, copies_of, is_estimator

type Array = NDArray[np.float64]

PRIORS = ("uniform", "log-uniform")
# A number of steps that is this near to a whole one is taken as rounding.
NEARLY_WHOLE = Fraction(1, 10**9)


def is_number(value: Any) -> bool:
    """Tell whether `value` is a real number. Booleans and NaN are not."""
    return (
        isinstance(value, RealNumber) and not isinstance(value, bool) and value == value
    )


def is_recast(first: Any, second: Any) -> bool:
    """Tell whether just one of two values is an integer, as with 1 and 1.0."""
    return isinstance(first, Integral) != isinstance(second, Integral)


class Dimension(ABC):
    """The values that one parameter can take."""

    #: Whether neighbouring units hold similar values.
    ordered = True
    #: Whether the values are numbers that rise with the unit.
    numeric = True

    @property
    @abstractmethod
    def n_levels(self) -> float:
        """How many values there are: infinite for a continuous dimension."""

    @abstractmethod
    def snap(self, units: Array) -> Array:
        """Move each unit to the one that represents its value."""

    @abstractmethod
    def value_at(self, unit: float) -> Any:
        """Return the value that the estimator gets."""

    @abstractmethod
    def locate(self, value: Any) -> float | None:
        """Return the unit of `value`, or None if it is not in the dimension."""

    def locate_own(self, values: list[Any]) -> Array:
        """Return the unit of each value that this dimension may have given, else NaN.

        Unlike `locate`, this does not take 1.0 for 1.
        """
        sample = self.value_at(0.5)
        units = [None if is_recast(v, sample) else self.locate(v) for v in values]
        return np.array(units, dtype=float)

    @abstractmethod
    def outline(self) -> Any:
        """Return plain data that tells this dimension from others.

        Journals are named by it, so it must stay the same in later releases.
        """

    @abstractmethod
    def levels(self) -> Iterator[float]:
        """Yield the unit of each value of a finite dimension."""

    @abstractmethod
    def check(self) -> None:
        """Raise ValueError if the dimension is ill-formed.

        This waits for the search, which knows the parameter's name.
        """

    def rvs(self, size: int | None = None, random_state: Any = None) -> Any:
        """Draw one value, or a list of `size`, as `RandomizedSearchCV` asks."""
        self.check()
        if not isinstance(random_state, np.random.Generator):
            random_state = check_random_state(random_state)
        if size is None:
            return self.value_at(random_state.random())
        return [self.value_at(unit) for unit in random_state.random(size)]


@dataclass(frozen=True, repr=False)
class Range(Dimension):
    """What `Real` and `Integer` share. With a step, value v owns [v, v + step)."""

    low: float
    high: float
    prior: str = "uniform"
    _: KW_ONLY
    step: float | None = None

    def __post_init__(self) -> None:
        for name, number in vars(self).items():
            if isinstance(number, np.integer):  # whose arithmetic may wrap round
                object.__setattr__(self, name, int(number))

    def __repr__(self) -> str:
        prior = "" if self.prior == "uniform" else f", {self.prior!r}"
        step = "" if self.step is None else f", step={self.step!r}"
        return f"{type(self).__name__}({self.low!r}, {self.high!r}{prior}{step})"

    def __getstate__(self) -> dict[str, Any]:
        # Without what is cached, so that a search leaves its space's hash as it was.
        return asdict(self)

    @abstractmethod
    def _cast(self, number: Any) -> float:
        """Convert to the plain Python type of this dimension's values."""

    @property
    def _stride(self) -> float | None:
        return self.step

    def check(self) -> None:
        for name in ("low", "high") if self.step is None else ("low", "high", "step"):
            number = getattr(self, name)
            if not is_number(number) or not math.isfinite(number):
                raise ValueError(f"{name} must be a finite number in {self!r}.")
        if self.low > self.high:
            raise ValueError(f"low is above high in {self!r}. Swap them.")
        if self.prior not in PRIORS:
            step = self.prior
            hint = f" For a step write step={step}." if is_number(step) else ""
            raise ValueError(
                f"prior must be 'uniform' or 'log-uniform' in {self!r}.{hint}"
            )
        if self.prior == "log-uniform" and self.low <= 0:
            hint = " Give the ends, not their logarithms." if self.low < 0 else ""
            raise ValueError(
                f"a log-uniform range must start above 0, unlike {self!r}.{hint} "
                "Raise low, or use prior='uniform'."
            )
        if self.step is not None and self.step <= 0:
            raise ValueError(f"step must be above 0 in {self!r}.")
        if not math.isfinite(self._span):
            raise ValueError(f"{self!r} is too wide for floats. Narrow it.")

    @cached_property
    def _lattice(self) -> tuple[Fraction, Fraction]:
        # Decimal fractions, so that three steps of 0.1 make 0.3.
        return Fraction(str(self.low)), Fraction(str(self._stride))

    @cached_property
    def _n_steps(self) -> Fraction:
        low, step = self._lattice
        return (Fraction(str(self.high)) - low) / step

    @cached_property
    def _span(self) -> float:
        """The length of the range, in its prior's scale."""
        if self._stride is None:
            return float(self._scaled(float(self.high - self.low)))
        return float(self._scaled(float(self.n_levels * self._stride)))

    def _scaled(self, offset: Any) -> Any:
        return np.log1p(offset / self.low) if self.prior == "log-uniform" else offset

    def _offset_at(self, units: Any) -> Any:
        """Return the distance from `low` of the number at each unit."""
        scaled = units * self._span
        return np.expm1(scaled) * self.low if self.prior == "log-uniform" else scaled

    def _level_at(self, units: Any) -> Any:
        level = np.floor(self._offset_at(units) / self._stride)
        return np.minimum(level, float(self.n_levels - 1))

    def _centre_of(self, level: Any) -> Any:
        start, end = level * self._stride, (level + 1) * self._stride
        return (self._scaled(start) + self._scaled(end)) / (2 * self._span)

    def snap(self, units: Array) -> Array:
        return units if self._stride is None else self._centre_of(self._level_at(units))

    def _value_of(self, level: int) -> float:
        low, step = self._lattice
        return self._cast(low + level * step)

    def value_at(self, unit: float) -> float:
        if self._stride is not None:
            number = self._value_of(int(self._level_at(unit)))
        else:
            number = self.high if unit >= 1 else self.low + self._offset_at(unit)
        return min(self._cast(number), self._cast(self.high))

    def locate(self, value: Any) -> float | None:
        if not is_number(value) or not self.low <= value <= self.high:
            return None
        offset = float(value - self.low)
        if self._stride is None:
            return float(self._scaled(offset) / self._span) if self._span else 0.5
        level = offset / self._stride
        unit = float(self._centre_of(float(round(level))))
        near = math.isclose(level, round(level), rel_tol=1e-12, abs_tol=NEARLY_WHOLE)
        return unit if near or self.value_at(unit) == value else None

    def outline(self) -> Any:
        return self.value_at(0.0), self.value_at(1.0), self.prior, float(self.n_levels)

    def levels(self) -> Iterator[float]:
        return (self._centre_of(float(level)) for level in range(int(self.n_levels)))


class Real(Range):
    """A range of floats, both ends included.

    Parameters
    ----------
    low, high : float
        The ends of the range. Equal ends make a constant.

    prior : {"uniform", "log-uniform"}, default="uniform"
        Use "log-uniform" for a range that spans orders of magnitude.

    step : float, default=None
        Allow only `low`, `low + step` and so on, as far as `high`.

    Examples
    --------
    >>> from sklearn_hpo import Real
    >>> Real(0, 1, step=0.1).rvs(3, random_state=0)
    [0.6, 0.7, 0.6]
    """

    def _cast(self, number: Any) -> float:
        return float(number)

    @cached_property
    def n_levels(self) -> float:
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        # A step that was computed, such as 1 / 11, is meant to reach the high end.
        return math.floor(self._n_steps + NEARLY_WHOLE) + 1

    def outline(self) -> Any:
        if self.step is None or self.n_levels <= self._n_steps + 1:
            return super().outline()
        # Without the level that only rounding reaches, as in the first release.
        last = self._value_of(math.floor(self._n_steps))
        return self.value_at(0.0), last, self.prior, self.n_levels - 1.0


class Integer(Range):
    """A range of integers, both ends included.

    Parameters
    ----------
    low, high : int
        The ends of the range. Equal ends make a constant.

    prior : {"uniform", "log-uniform"}, default="uniform"
        Use "log-uniform" for a range that spans orders of magnitude.

    step : int, default=None
        Allow only `low`, `low + step` and so on, as far as `high`. None is 1.

    Examples
    --------
    >>> from sklearn_hpo import Integer
    >>> Integer(1, 1000, "log-uniform").rvs(3, random_state=0)
    [44, 139, 64]
    """

    def _cast(self, number: Any) -> int:
        return int(number)

    @property
    def _stride(self) -> float:
        return self.step or 1

    @cached_property
    def n_levels(self) -> float:
        return math.floor(self._n_steps) + 1

    def check(self) -> None:
        super().check()
        for number in (self.low, self.high, self._stride):
            if not isinstance(number, Integral) and number != int(number):
                raise ValueError(f"{self!r} needs whole numbers. For floats use Real.")


class Categorical(Dimension):
    """A choice among values that have no order.

    Parameters
    ----------
    choices : sequence
        The values: strings, None, tuples, estimators or anything else. Estimators
        are cloned before use. A value that is listed twice counts once.

    Examples
    --------
    >>> from sklearn_hpo import Categorical
    >>> Categorical(["l1", "l2", None]).rvs(random_state=0)
    'l2'
    """

    ordered = numeric = False

    def __init__(self, choices: Iterable[Any]) -> None:
        self.choices = list(choices) if isinstance(choices, Iterator) else choices

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.choices!r})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.values == other.values

    def __getstate__(self) -> dict[str, Any]:
        # The labels go by object identity, which a copy does not keep.
        return {"choices": self.choices}

    @cached_property
    def _labels(self) -> Labels:
        return Labels()

    @cached_property
    def _by_label(self) -> dict[str, Any]:
        plain = (
            choice.item() if isinstance(choice, np.number | np.str_) else choice
            for choice in self.choices
        )
        return {self._labels.of(choice): choice for choice in plain}

    @cached_property
    def values(self) -> list[Any]:
        """The distinct choices."""
        return list(self._by_label.values())

    @cached_property
    def cells(self) -> list[Any]:
        """The values as they lie on the unit interval."""
        return self.values

    @cached_property
    def _units(self) -> dict[str, float]:
        return {
            self._labels.of(value): float(self._centre_of(level))
            for level, value in enumerate(self.cells)
        }

    @property
    def n_levels(self) -> int:
        return len(self.values)

    def check(self) -> None:
        unusable = isinstance(self.choices, str | bytes | set | frozenset)
        if unusable or not isinstance(self.choices, Iterable):
            raise ValueError(
                f"the choices must be a list, not the {type(self.choices).__name__} "
                f"{self.choices!r}. Write them in square brackets."
            )
        if not self.values:
            raise ValueError("there are no choices. List at least one value.")
        for choice in self.values:
            if isinstance(choice, Dimension):
                raise ValueError(
                    f"{choice!r} cannot be one of several choices. Take it out of the "
                    "list, or use a list of dicts with one dict for each alternative."
                )

    def _level_at(self, units: Any) -> Any:
        return np.minimum(np.floor(units * self.n_levels), self.n_levels - 1)

    def _centre_of(self, level: Any) -> Any:
        return (level + 0.5) / self.n_levels

    def snap(self, units: Array) -> Array:
        return self._centre_of(self._level_at(units))

    def value_at(self, unit: float) -> Any:
        return self.cells[int(self._level_at(unit))]

    def locate(self, value: Any) -> float | None:
        unit = self._units.get(self._labels.of(value))
        if unit is not None or isinstance(value, str):
            return unit
        equal: Iterator[Any]
        if is_number(value):  # 1.0 finds 1, unless both are listed
            equal = (v for v in self.values if is_number(v) and v == value)
        else:  # cloning a search copies its space and its initial_params separately
            equal = copies_of(value, self.values)
        return next((self._units[self._labels.of(v)] for v in equal), None)

    def locate_own(self, values: list[Any]) -> Array:
        units = [
            self._units.get(self._labels.of(v)) if is_number(v) else self.locate(v)
            for v in values
        ]
        return np.array(units, dtype=float)

    def outline(self) -> Any:
        return [clone(v) if is_estimator(v) else v for v in self.values]

    def levels(self) -> Iterator[float]:
        return (self._units[label] for label in self._by_label)
