"""Plots of regret against time."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.results import TIMES, Results

X_LABEL = "wall time, relative to random search"
N_COLUMNS = 3


def _draw(
    ax: Axes, results: Results, ours: list[str], peers: list[str], rows: np.ndarray
) -> None:
    for name in ours + peers:
        curve = np.nanmean(results.curves(name)[rows], axis=0)
        end = np.nanmean(results.time(name)[rows])
        last_gain = TIMES[curve.argmin()]
        shown = np.isfinite(curve) & (max(end, last_gain) >= TIMES)
        style = (
            {"linewidth": 2.2} if name in ours else {"linewidth": 1, "linestyle": "--"}
        )
        (line,) = ax.plot(
            TIMES[shown], curve[shown], label=results.labels[name], **style
        )
        ax.plot(
            end, np.nanmean(results.regret(name)[rows]), "o", color=line.get_color()
        )
    highest = max(np.nanmean(results.regret(name)[rows]) for name in ours + peers)
    ax.set(xscale="log", xlim=(0.03, None), ylim=(0, max(1.5, 1.1 * highest)))
    ax.grid(alpha=0.3)


def _save(figure: Figure, path: Path) -> None:
    figure.supxlabel(X_LABEL)
    figure.supylabel("mean regret")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def plot_overall(
    results: Results, ours: list[str], peers: list[str], path: Path
) -> None:
    figure = Figure((9, 5.5), layout="constrained")
    _draw(figure.subplots(), results, ours, peers, np.arange(len(results.cells)))
    _save(figure, path)


def plot_by_task(
    results: Results, ours: list[str], peers: list[str], path: Path
) -> None:
    tasks = list(dict.fromkeys(results.tasks))
    n_rows = -(-len(tasks) // N_COLUMNS)
    figure = Figure((11, 1.2 + 2.6 * n_rows), layout="constrained")
    for position, task in enumerate(tasks, 1):
        ax = figure.add_subplot(n_rows, N_COLUMNS, position, title=task)
        _draw(ax, results, ours, peers, results.tasks == task)
    _save(figure, path)
