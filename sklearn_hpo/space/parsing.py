"""From the ways in which users spell a parameter's values to a dimension."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from sklearn_hpo.space.dimensions import (
    Categorical,
    Dimension,
    Integer,
    Real,
    is_number,
)
from sklearn_hpo.space.distributions import Continuous, Discrete
from sklearn_hpo.space.identity import is_estimator
from sklearn_hpo.space.lists import Draws, from_list

# An object with `rvs` alone cannot be inverted, so this many draws stand in for it.
N_DRAWS = 2000

OTHER_LIBRARIES = {
    "skopt": "scikit-optimize",
    "optuna": "Optuna",
    "hyperopt": "hyperopt",
    "ray": "Ray Tune",
}


def parse_dimension(name: str, spelling: Any) -> Dimension:
    """Return the dimension that `spelling` means, or raise an error naming `name`."""
    try:
        dimension = _parse(spelling)
        dimension.check()
        # The choices of an inner search's space are spaces.
        if isinstance(dimension, Categorical) and "param_distributions" not in name:
            _refuse_inner_ranges(dimension.values)
    except ValueError as error:
        raise ValueError(f"Invalid values for parameter {name!r}: {error}") from None
    return dimension


def _refuse_inner_ranges(choices: list[Any]) -> None:
    """Refuse a range inside a choice, which the estimator would get as it is."""
    for choice in choices:
        if is_estimator(choice):
            members = choice.get_params().values()
        elif isinstance(choice, dict | frozendict | list | tuple):
            members = choice.values() if isinstance(choice, Mapping) else choice
        else:
            continue
        for member in members:
            if isinstance(member, Dimension):
                raise ValueError(
                    f"{member!r} lies inside a {type(choice).__name__}, where it "
                    "cannot be searched. Move it to a key of its own, such as "
                    "'model__C', or list whole values, such as "
                    "[(n,) for n in range(4, 50)] or [{0: 1, 1: w} for w in (1, 2, 4)]."
                )


def refuse_other_libraries(spelling: Any) -> None:
    """Raise an error that shows our spelling of another library's object."""
    library = OTHER_LIBRARIES.get(type(spelling).__module__.partition(".")[0])
    if library is not None:
        raise ValueError(
            f"objects of {library} are not read. Write {_translate(spelling)} "
            "instead, after `from sklearn_hpo import Real, Integer, Categorical`."
        )


def _translate(foreign: Any) -> str:
    choices = getattr(foreign, "categories", getattr(foreign, "choices", None))
    if choices is not None:
        return repr(Categorical(list(choices)))
    if not hasattr(foreign, "low"):
        return (
            "Real(low, high), Real(low, high, 'log-uniform'), Integer(low, high) or a "
            "list"
        )
    kind = Integer if type(foreign).__name__.startswith("Int") else Real
    log = getattr(foreign, "log", getattr(foreign, "prior", None) == "log-uniform")
    step = getattr(foreign, "step", None)
    if kind is Integer and step == 1:
        step = None
    prior = "log-uniform" if log else "uniform"
    return repr(kind(foreign.low, foreign.high, prior, step=step))


def _parse(spelling: Any) -> Dimension:
    refuse_other_libraries(spelling)
    if type(spelling) is Categorical:  # its list may have changed since it was read
        return Categorical(spelling.choices)
    if isinstance(spelling, Dimension):
        return spelling
    if hasattr(spelling, "rvs"):
        return _parse_distribution(spelling)
    if hasattr(spelling, "icdf"):
        raise ValueError(
            "a distribution needs an `rvs` method, as in RandomizedSearchCV. Write "
            "Real(low, high), or one such as scipy.stats.norm(0, 1), in lower case."
        )
    if isinstance(spelling, range) and spelling and spelling.step > 0:
        return Integer(spelling[0], spelling[-1], step=spelling.step)
    if isinstance(spelling, tuple) and (bounds := _parse_bounds(spelling)):
        return bounds
    has_prior = isinstance(spelling, list) and len(spelling) in (3, 4)
    if has_prior and _parse_bounds(tuple(spelling)):
        raise ValueError(
            f"a list holds choices. For a range write {tuple(spelling)!r}, in round "
            "brackets."
        )
    if isinstance(spelling, set | frozenset):
        raise ValueError("a set has no fixed order. Write a list, in square brackets.")
    if isinstance(spelling, Iterator):
        raise ValueError("an iterator can be read only once. Wrap it in list(...).")
    if isinstance(spelling, np.ndarray) and spelling.ndim == 0:
        spelling = spelling.item()
    single = isinstance(spelling, str | bytes | Mapping) or hasattr(spelling, "fit")
    if single or not isinstance(spelling, Iterable):
        return Categorical([spelling])
    return _parse_choices(list(spelling))


def _parse_choices(choices: list[Any]) -> Dimension:
    for choice in choices:
        refuse_other_libraries(choice)
    return from_list(choices)


def _parse_bounds(spelling: tuple[Any, ...]) -> Dimension | None:
    """Read `(low, high, prior)`. None means that the tuple lists choices.

    scikit-optimize allows a base after the prior, and all bases give the same values.
    """
    numbers = spelling[:2] + spelling[3:]
    if len(spelling) not in (2, 3, 4) or not all(map(is_number, numbers)):
        return None
    low, high, *rest = spelling
    whole = isinstance(low, Integral) and isinstance(high, Integral)
    kind = Integer if whole else Real
    if not rest and low < high:
        raise ValueError(
            f"{spelling!r} is two choices to scikit-learn and a range to "
            f"scikit-optimize. Write [{low}, {high}] for the choices, "
            f"{kind(low, high)!r} for the range, or [{spelling!r}] for one tuple."
        )
    if rest and isinstance(rest[0], str) and ("uniform" in rest[0] or rest[0] == "log"):
        return kind(low, high, rest[0])
    return None


def _parse_distribution(distribution: Any) -> Dimension:
    if not (hasattr(distribution, "ppf") and hasattr(distribution, "cdf")):
        state = np.random.RandomState(0)
        draws = [distribution.rvs(random_state=state) for _ in range(N_DRAWS)]
        return Draws(draws) if all(map(is_number, draws)) else _parse_choices(draws)
    if not hasattr(distribution, "pmf"):
        return Continuous(distribution)
    discrete = Discrete(distribution)
    if getattr(getattr(distribution, "dist", None), "name", None) == "randint":
        discrete.check()
        low, high = distribution.support()
        return Integer(int(low), int(high))
    return discrete
