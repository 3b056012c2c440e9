"""Parameters whose winning value lies at an end of its range."""

from typing import Any

from sklearn_hpo.space.dimensions import Dimension
from sklearn_hpo.space.space import Space

# The share of a range, at each end, that counts as its edge. A wider one would more
# often name a parameter that does not matter and landed there by chance.
EDGE = 0.02


def params_on_edge(search: Any) -> dict[str, str]:
    """Map each parameter that won at an end of its range to "low" or "high".

    Only ranges and lists of three or more numbers count. A search without a winner
    has no such parameter.
    """
    if not hasattr(search, "best_index_"):
        return {}
    space = Space(search.param_distributions)
    winner = search.cv_results_["params"][search.best_index_]
    # Hyperband adds its resource to the setting.
    searched = {name for branch in space.branches for name in branch.dimensions}
    winner = {name: value for name, value in winner.items() if name in searched}
    try:
        dimensions = space.branches[space.branch_of(winner)].dimensions
    except ValueError:  # an `rvs` that ignores its seed has drawn other values by now
        return {}
    ends = {name: _end_at(dimensions[name], value) for name, value in winner.items()}
    return {name: end for name, end in ends.items() if end is not None}


def _end_at(dimension: Dimension, value: Any) -> str | None:
    unit = dimension.locate(value)
    if unit is None or not dimension.numeric or dimension.n_levels < 3:
        return None
    if unit <= EDGE or value == dimension.value_at(0.0):
        return "low"
    return "high" if unit >= 1 - EDGE or value == dimension.value_at(1.0) else None
