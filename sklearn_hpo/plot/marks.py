"""How a row of the results looks, by its status."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sklearn_hpo.evaluation.subsampling import Rows
from sklearn_hpo.inspection.trials import Trials
from sklearn_hpo.space.dimensions import Array

HOLLOW: dict[str, Any] = {"marker": "o", "markerfacecolor": "white", "color": "0.4"}

#: The look of each kind of row, in the order of the legend.
LOOKS: dict[str, dict[str, Any]] = {
    "complete": {"marker": "o", "color": "tab:blue", "zorder": 2.2},
    "pruned": HOLLOW,
    "subsampled": HOLLOW,
    "off the scale": {"marker": "v", "color": "0.3"},
    "failed": {"marker": "x", "color": "tab:red"},
    "interrupted": {"marker": "+", "color": "tab:purple"},
}
WINNER: dict[str, Any] = {
    "marker": "*",
    "markersize": 16,
    "color": "gold",
    "markeredgecolor": "black",
    "zorder": 4,
    "clip_on": False,
}
# With more rows than this, marks shrink so as not to hide each other.
CROWD = 300


def kinds_of(trials: Trials) -> Any:
    """Return the key in `LOOKS` of each row. Timeouts and crashes count as failed."""
    unscored = np.isnan(trials.scores) & (trials.status != "interrupted")
    return np.where(unscored, "failed", trials.status).astype(object)


def draw_marks(
    ax: Axes, x: Array, y: Array, rows: Rows, kinds: Any, winner: int | None
) -> None:
    """Mark `rows` at (`x`, `y`). `kinds` has an entry for every row of the search."""
    size = max(2.0, 5.0 * min(1.0, CROWD / max(len(rows), 1)) ** 0.35)
    for kind, look in LOOKS.items():
        chosen = kinds[rows] == kind
        if chosen.any():
            style = {"markersize": size, "markeredgewidth": size / 5, **look}
            ax.plot(x[chosen], y[chosen], linestyle="none", label=kind, **style)
    won = rows == winner
    if won.any():
        ax.plot(x[won], y[won], linestyle="none", label="winner", **WINNER)
