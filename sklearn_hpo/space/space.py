"""A whole search space: one branch for each dict, one unit cube for each branch."""

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_hpo.space.dimensions import Array, Categorical, Dimension, Range, is_recast
from sklearn_hpo.space.identity import Labels
from sklearn_hpo.space.parsing import parse_dimension, refuse_other_libraries
from sklearn_hpo.space.zoom import Zoom


@dataclass(frozen=True, eq=False)
class Candidate:
    """One setting of the parameters, and where it lies in the space."""

    branch: int
    point: Array
    params: dict[str, Any]
    #: Equal for equal values; see `Labels`.
    labels: dict[str, str]

    @cached_property
    def key(self) -> str:
        """Text that is equal for equal settings, in any process."""
        return ", ".join(f"{name}={label}" for name, label in self.labels.items())


class Branch:
    """One dict of a space. A point has a coordinate for each of its free dimensions."""

    def __init__(self, spellings: Mapping[str, Any]) -> None:
        for name in spellings:
            if not isinstance(name, str):
                raise TypeError(f"Parameter names must be strings, unlike {name!r}.")
        #: Sorted by name, as in `ParameterGrid`, so that a dict's order is irrelevant.
        self.dimensions = {
            name: parse_dimension(name, spellings[name]) for name in sorted(spellings)
        }
        self.free = {n: d for n, d in self.dimensions.items() if d.n_levels > 1}
        self.n_dims = len(self.free)
        self.ordered = np.array([d.ordered for d in self.free.values()], dtype=bool)
        self.n_levels = np.array([d.n_levels for d in self.free.values()], dtype=float)
        self.size = math.prod(self.n_levels.tolist())

    def snap(self, points: Array) -> Array:
        """Move each row into the cube and onto a setting that exists."""
        points = np.clip(points, 0.0, 1.0)
        for column, dimension in enumerate(self.free.values()):
            points[:, column] = dimension.snap(points[:, column])
        return points

    @cached_property
    def zoom(self) -> Zoom:
        """How the models see the cube."""
        return Zoom(self.free.values())

    def snap_enlarged(self, points: Array) -> Array:
        """Snap rows that are as the models see them."""
        return self.zoom.enlarge(self.snap(self.zoom.restore(points)))

    def params_at(self, point: Array) -> dict[str, Any]:
        """Return the setting at a point."""
        units = dict(zip(self.free, point.tolist(), strict=True))
        return {n: d.value_at(units.get(n, 0.5)) for n, d in self.dimensions.items()}

    def grid(self) -> Iterator[Array]:
        """Yield the points of a finite branch, in `ParameterGrid`'s order."""
        if all(np.isfinite(self.n_levels)):
            yield from map(np.array, _product(list(self.free.values())))


def _product(dimensions: list[Dimension]) -> Iterator[tuple[float, ...]]:
    # itertools.product would first list each dimension, which may be very wide.
    if not dimensions:
        yield ()
        return
    for start in _product(dimensions[:-1]):
        for unit in dimensions[-1].levels():
            yield (*start, unit)


class Space:
    """The parsed form of `param_distributions`."""

    def __init__(self, param_distributions: Any) -> None:
        refuse_other_libraries(param_distributions)
        single = isinstance(param_distributions, Mapping)
        dicts = [param_distributions] if single else param_distributions
        if not (
            isinstance(dicts, Sequence)
            and dicts
            and all(isinstance(spellings, Mapping) for spellings in dicts)
        ):
            raise TypeError(
                "param_distributions must be a dict, or a list of dicts, from "
                f"parameter names to values. Got {param_distributions!r}."
            )
        self.branches = [Branch(spellings) for spellings in dicts]
        self.n_dims = max(branch.n_dims for branch in self.branches)
        #: An upper bound on the number of settings: branches may overlap.
        self.size = sum(branch.size for branch in self.branches)
        self._labels = Labels()
        #: The labels of each list of choices. Making them numbers the objects in order.
        self.choice_labels = [
            self._labels.of(dimension.values)
            for branch in self.branches
            for dimension in branch.dimensions.values()
            if isinstance(dimension, Categorical)
        ]

    def candidate(
        self, branch: int, point: Array, exact: Mapping[str, Any] | None = None
    ) -> Candidate:
        """Return the candidate at a point, with the `exact` values left unrounded."""
        params = {**self.branches[branch].params_at(point), **(exact or {})}
        labels = {name: self._labels.of(value) for name, value in params.items()}
        return Candidate(branch, point, params, labels)

    def grid(self) -> Iterator[Candidate]:
        """Yield the settings of the finite branches."""
        for index, branch in enumerate(self.branches):
            for point in branch.grid():
                yield self.candidate(index, point)

    def count(self, limit: int) -> int:
        """Count the distinct settings, as far as `limit`."""
        if self.size == math.inf:
            return limit
        keys: set[str] = set()
        for candidate in self.grid():
            keys.add(candidate.key)
            if len(keys) == limit:
                break
        return len(keys)

    def nearest(self, index: int, params: Mapping[str, Any]) -> Candidate:
        """Return the candidate of a branch that has those `params` that it can have.

        Its other parameters lie at the centre of their dimensions.
        """
        branch = self.branches[index]
        point = branch.snap(np.full((1, branch.n_dims), 0.5))[0]
        exact = {}
        for column, (name, dimension) in enumerate(branch.free.items()):
            unit = dimension.locate(params[name]) if name in params else None
            if unit is not None:
                point[column] = unit
                if dimension.n_levels == math.inf:
                    exact[name] = float(params[name])
        return self.candidate(index, point, exact)

    def find(self, key: str) -> Candidate | None:
        """Return the candidate that has this `key`, if there is one."""
        for index, branch in enumerate(self.branches):
            fields = (f"{re.escape(name)}=(.*)" for name in branch.dimensions)
            if match := re.fullmatch(", ".join(fields), key):
                dimensions, labels = branch.dimensions.values(), match.groups()
                values = map(self._value_of, dimensions, labels, strict=True)
                params = dict(zip(branch.dimensions, values, strict=True))
                if (candidate := self.nearest(index, params)).key == key:
                    return candidate
        return None

    def _value_of(self, dimension: Dimension, label: str) -> Any:
        if isinstance(dimension, Categorical):
            return {self._labels.of(v): v for v in dimension.values}.get(label)
        with suppress(ValueError, SyntaxError):  # another dict may have choices here
            return ast.literal_eval(label)

    def branch_of(self, params: Mapping[str, Any]) -> int:
        """Return the branch that holds `params`, or raise ValueError.

        Of several, it is one with the fewest other parameters, and then the first that
        keeps 1 and 1.0 apart, as estimators do.
        """
        misfits = [_misfits(branch, params) for branch in self.branches]
        if all(misfits):
            raise ValueError(min(misfits, key=len)[0])

        def distance(index: int) -> tuple[int, int]:
            held = self.nearest(index, params).params
            recast = (is_recast(held[name], value) for name, value in params.items())
            return len(held), sum(recast)

        return min((i for i, misfit in enumerate(misfits) if not misfit), key=distance)


def _misfits(branch: Branch, params: Mapping[str, Any]) -> list[str]:
    """Say what keeps each of `params` out of a branch."""
    misfits = []
    for name, value in params.items():
        dimension = branch.dimensions.get(name)
        if dimension is None:
            misfits.append(f"{name!r} is not one of {list(branch.dimensions)}")
        elif dimension.locate(value) is None:
            shown = dimension if isinstance(dimension, Range) else "its values"
            misfits.append(f"{name}={value!r} is outside {shown}")
    return misfits
