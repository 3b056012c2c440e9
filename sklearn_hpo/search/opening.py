"""The candidates that a search tries before any random one."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from sklearn_hpo.evaluation.pipelines import configure
from sklearn_hpo.schedulers.records import Row
from sklearn_hpo.search.problem import Problem
from sklearn_hpo.space.space import Candidate, Space


def first_guesses(problem: Problem) -> Iterator[Candidate]:
    """Yield the centre of each branch, then the estimator as it stands.

    People write ranges around values that they trust, so a centre beats most random
    points, and sets a high bar for racing. With several branches the estimator is
    mostly a placeholder, and is left out.
    """
    space = problem.space
    for index in range(len(space.branches)):
        yield space.nearest(index, {})
    if len(space.branches) == 1:
        yield own_settings(problem.estimator, space, 0, {})


def own_settings(
    estimator: Any, space: Space, index: int, given: Mapping[str, Any]
) -> Candidate:
    """Return a branch's candidate that is most like the estimator with `given` set."""
    first = space.nearest(index, {**estimator.get_params(), **given})
    parents = {
        parent: value
        for parent, value in first.params.items()
        if any(name.startswith(f"{parent}__") for name in first.params)
    }
    if not parents:
        return first
    estimator = configure(estimator, parents)
    return space.nearest(index, {**estimator.get_params(), **parents, **given})


def default_candidates(estimator: Any, space: Space) -> Iterator[Candidate]:
    """Yield each branch's candidate that is most like the estimator as it stands."""
    return (own_settings(estimator, space, i, {}) for i in range(len(space.branches)))


def initial_candidates(
    estimator: Any, space: Space, initial_params: Any, resource: str | None
) -> list[Candidate]:
    """Return the candidates that `initial_params` asks for.

    They may hold the `resource`, as an earlier search's `best_params_` does.
    """
    if isinstance(initial_params, Mapping):
        initial_params = [initial_params]
    candidates = []
    for position, given in enumerate(initial_params or ()):
        if not isinstance(given, Mapping):
            raise TypeError(
                f"initial_params must be a list of dicts, and holds {given!r}."
            )
        given = {name: value for name, value in given.items() if name != resource}
        try:
            index = space.branch_of(given)
        except ValueError as error:
            raise ValueError(
                f"initial_params[{position}] is not in the space: {error}. Change it, "
                "or widen the space."
            ) from None
        candidates.append(own_settings(estimator, space, index, given))
    return candidates


def warn_of_untried(initial: list[Candidate], rows: list[Row], limit: str) -> None:
    """Warn if the parameter `limit` left no room for some of `initial_params`."""
    untried = {one.key for one in initial} - {row.candidate.key for row in rows}
    if untried:
        warnings.warn(
            f"The search ended before the last {len(untried)} of initial_params. "
            f"Raise {limit} to try them.",
            UserWarning,
            stacklevel=5,
        )
