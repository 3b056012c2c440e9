"""A vertical axis of scores that the worst of them cannot flatten."""

import numpy as np
from matplotlib.axes import Axes

from sklearn_hpo.evaluation.subsampling import Rows
from sklearn_hpo.inspection.outliers import worst_ordinary
from sklearn_hpo.inspection.trials import Trials
from sklearn_hpo.plot.canvas import PLAIN
from sklearn_hpo.plot.marks import draw_marks, kinds_of
from sklearn_hpo.space.dimensions import Array

# The axis may cut this share of the ordinary scores, if that halves its length.
TAIL = 0.1
# The height of each strip below the scale, as a share of the scale.
STRIP = 0.06


class ScoreAxis:
    """The height of each row. Rows off the scale, or with no score, get a strip."""

    def __init__(self, trials: Trials, rows: Rows) -> None:
        self.trials = trials
        self.kinds = kinds_of(trials)
        self.low, self.high = _limits(trials.scores[rows])
        self.strip = STRIP * (self.high - self.low)
        self.heights = trials.scores.copy()
        self.bottom = self.low
        below = trials.scores < self.low
        self.kinds[below] = "off the scale"
        for apart in (below, np.isnan(trials.scores)):
            if apart[rows].any():
                self.bottom -= self.strip
                self.heights[apart] = self.bottom - self.strip / 2

    def draw(self, ax: Axes, x: Array, rows: Rows) -> None:
        """Mark the scores of `rows` against `x`, and set up the vertical axis."""
        draw_marks(ax, x, self.heights[rows], rows, self.kinds, self.trials.winner)
        ax.set_ylabel(f"mean test {self.trials.objective}", **PLAIN)
        ax.ticklabel_format(axis="y", useOffset=False)
        ax.set_ylim(self.bottom - self.strip, self.high + self.strip)
        if self.bottom < self.low:
            border = self.low - self.strip
            ax.axhspan(self.bottom - self.strip, border, color="0.93", zorder=0)
            # A tick beside the strips would lend their rows a score.
            ticks = ax.yaxis.get_major_locator().tick_values(*ax.get_ylim())
            ax.set_yticks([t for t in ticks if border <= t <= self.high + self.strip])


def _limits(scores: Array) -> tuple[float, float]:
    scores = scores[~np.isnan(scores)]
    if not len(scores):
        raise ValueError("No candidate has a score yet. Let the search run for longer.")
    ordinary = scores[scores >= worst_ordinary(scores)]
    low, high = ordinary.min(), ordinary.max()
    reach = 2 * (high - np.quantile(ordinary, TAIL))
    if reach:
        low = ordinary[ordinary >= high - reach].min()
    if low == high:
        margin = 0.05 * abs(high) or 1.0
        return low - margin, high + margin
    return low, high
