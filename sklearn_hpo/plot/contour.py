"""The score over a pair of parameters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from sklearn_hpo.inspection.importances import shares
from sklearn_hpo.inspection.surrogate import Surrogate, fit_surrogates
from sklearn_hpo.inspection.trials import Trials
from sklearn_hpo.plot.canvas import PLAIN, add_legend, axes_or_new
from sklearn_hpo.plot.marks import draw_marks, kinds_of
from sklearn_hpo.plot.param_axis import ParamAxis
from sklearn_hpo.space.dimensions import Array

# Grid lines along a range, and settings of the other parameters to average over.
# More of either gives a finer picture, slowly.
RESOLUTION = 40
N_OTHERS = 32
N_SHADES = 12
# Light throughout, so that every mark shows against it.
SHADES = LinearSegmentedColormap.from_list("scores", ["ivory", "#d9f0a3", "#41ab5d"])


def plot_contour(
    search: Any, x: str | None = None, y: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the estimated score over two parameters, with the candidates on top.

    The estimate comes from the forest of `param_importances`, averaged over settings
    of the other parameters that the search tried. Far from any candidate it is a guess.

    Parameters
    ----------
    search : fitted search
        Any of the four searches. Of a list of dicts, the plot shows the dict with the
        best score among those in which both parameters vary.

    x, y : str, default=None
        The parameters. None takes the most important one that is left.

    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib Axes
    """
    trials = Trials(search)
    surrogates = fit_surrogates(trials)
    named = [name for name in (x, y) if name is not None]
    index = _choose_branch(trials, surrogates, named)
    surrogate = surrogates[index]
    by_importance = shares({index: surrogate}) if len(named) < 2 else {}
    spare = (name for name in by_importance if name not in named)
    across = ParamAxis(trials, next(spare) if x is None else x, branch=index)
    up = ParamAxis(trials, next(spare) if y is None else y, branch=index)

    x_units, x_positions = _grid_lines(surrogate, across)
    y_units, y_positions = _grid_lines(surrogate, up)
    surface = _partial_dependence(surrogate, {across.name: x_units, up.name: y_units})

    ax = axes_or_new(ax, height=4.8)
    across.set_up(ax, "x")
    up.set_up(ax, "y")
    shades = ax.contourf(x_positions, y_positions, surface, N_SHADES, cmap=SHADES)
    label = f"estimated mean test {trials.objective}"
    if surrogate.floor is not None:
        label += f"\n(scores below {surrogate.floor:.4g} count as that)"
    ax.figure.colorbar(shades, ax=ax).set_label(label, **PLAIN)
    rows = across.rows
    positions = across.spread(rows), up.spread(rows, seed=1)
    draw_marks(ax, *positions, rows, kinds_of(trials), trials.winner)
    ax.use_sticky_edges = False  # leave a margin for marks at the end of a range
    ax.margins(0.02)
    add_legend(ax, n_columns=5)
    return ax


def _choose_branch(
    trials: Trials, surrogates: dict[int, Surrogate], named: list[str]
) -> int:
    free = {index: list(model.branch.free) for index, model in surrogates.items()}
    fitting = [i for i in free if len(free[i]) >= 2 and set(named) <= set(free[i])]
    if not fitting or len(set(named)) < len(named):
        raise ValueError(
            "A contour needs two different parameters that vary in the same dict"
            f"{f', unlike {named}' if named else ''}. Those that vary are "
            f"{' or '.join(map(str, free.values()))}. For one, use plot_slices."
        )
    ranks = trials.results[f"rank_test_{trials.objective}"]
    return min(fitting, key=lambda i: ranks[trials.placements[i].rows].min())


def _grid_lines(surrogate: Surrogate, param: ParamAxis) -> tuple[Array, Array]:
    """Return units along a dimension, and their coordinates in the plot."""
    dimension = surrogate.branch.free[param.name]
    if param.categories:
        units = np.array(list(dimension.levels()))
    else:
        units = np.unique(dimension.snap(np.linspace(0, 1, RESOLUTION)))
    positions = param.positions([dimension.value_at(unit) for unit in units])
    order = positions.argsort(kind="stable")  # choices may be listed in any order
    if param.categories:  # two lines each, so that a category is a flat band
        edges = positions[order, None] + [-0.499, 0.499]
        return np.repeat(units[order], 2), edges.ravel()
    return units[order], positions[order]


def _partial_dependence(surrogate: Surrogate, lines: dict[str, Array]) -> Array:
    """Return the mean prediction at each crossing of the lines, a row for each y."""
    names = list(surrogate.branch.free)
    tried = np.random.default_rng(0).permutation(surrogate.points)
    others = tried[: N_OTHERS if len(names) > 2 else 1]
    mesh = np.stack(np.meshgrid(*lines.values()), axis=-1)
    points = np.tile(others[:, None, None, :], (1, *mesh.shape[:2], 1))
    points[..., [names.index(name) for name in lines]] = mesh
    scores = surrogate.predict(points.reshape(-1, len(names)))
    return scores.reshape(points.shape[:-1]).mean(axis=0)
