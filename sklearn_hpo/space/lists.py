"""Lists of choices that have an order, which the models can make use of."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_hpo.space.dimensions import Array, Categorical, Dimension, is_number

# The fewest numbers for a list with None or words to count as ordered. With fewer,
# their order gains less than is lost by a wrong place for the others.
MIN_NUMBERS = 7


def from_list(choices: list[Any]) -> Dimension:
    """Return the dimension of a plain list."""
    others = [choice for choice in choices if not is_number(choice)]
    if not others:
        return Ordinal(choices)
    are_words = all(other is None or isinstance(other, str) for other in others)
    if are_words and len(choices) - len(others) >= MIN_NUMBERS:
        return MostlyNumbers(choices)
    return Categorical(choices)


class Ordinal(Categorical):
    """A list of numbers, modelled by rank."""

    ordered = True

    @cached_property
    def values(self) -> list[Any]:
        return sorted(self._by_label.values())


class MostlyNumbers(Categorical):
    """Numbers by rank, then None, which tends to mean "no limit", then words."""

    ordered = True

    @cached_property
    def cells(self) -> list[Any]:
        others = [value for value in self.values if not is_number(value)]
        others.sort(key=lambda value: value is not None)
        return [*sorted(filter(is_number, self.values)), *others]


class Sample(Ordinal):
    """Numbers that were drawn. A value's cell is as wide as its share of the draws."""

    @cached_property
    def _bounds(self) -> Array:
        counts = Counter(map(self._labels.of, self.choices))
        totals = np.cumsum([0, *(counts[self._labels.of(v)] for v in self.values)])
        return totals / totals[-1]

    def _level_at(self, units: Any) -> Any:
        return np.searchsorted(self._bounds[1:-1], units, side="right")

    def _centre_of(self, level: Any) -> Any:
        return (self._bounds[level] + self._bounds[level + 1]) / 2
