"""Lists of choices that have an order, which the models can make use of."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_hpo.space.dimensions import Array, Categorical, Dimension, is_number

# The fewest values in order for a list that is not all numbers to count as ordered.
# Fewer uses the order of short lists too, where a misplaced None or word costs more.
MIN_IN_ORDER = 7


def from_list(choices: list[Any]) -> Dimension:
    """Return the dimension of a plain list."""
    if all(map(is_number, choices)):
        return Ordinal(choices)
    unordered = Categorical(choices)
    rest = [value for value in unordered.values if not _is_word(value)]
    if len(rest) >= MIN_IN_ORDER and (all(map(is_number, rest)) or _is_sweep(rest)):
        return OrderedChoices(choices)
    return unordered


def _is_word(choice: Any) -> bool:
    return choice is None or isinstance(choice, str)


def _is_sweep(choices: list[Any]) -> bool:
    """Tell whether these are tuples or dicts, each of whose numbers rises or falls."""
    if all(type(one) is dict and one.keys() == choices[0].keys() for one in choices):
        choices = [tuple(one[key] for key in choices[0]) for one in choices]
    if not all(type(one) is tuple and len(one) == len(choices[0]) for one in choices):
        return False
    return all(
        all(map(is_number, column)) and sorted(column) in (column, column[::-1])
        for column in map(list, zip(*choices, strict=True))
    )


class Ordinal(Categorical):
    """A list of numbers, modelled by rank."""

    ordered = numeric = True

    @cached_property
    def values(self) -> list[Any]:
        return sorted(self._by_label.values())


class OrderedChoices(Categorical):
    """Numbers or a sweep, then None, which tends to mean "no limit", then words."""

    ordered = True

    @cached_property
    def cells(self) -> list[Any]:
        rest = [value for value in self.values if not _is_word(value)]
        words = sorted(filter(_is_word, self.values), key=lambda word: word is not None)
        return (sorted(rest) if is_number(rest[0]) else rest) + words


class Draws(Ordinal):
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
