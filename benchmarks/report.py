"""The tables that the live benchmarks share."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks import plots
from benchmarks.results import Estimate, Results, mean
from benchmarks.sections import table, write_section

LIBRARIES = ["scikit-learn", "optuna", "scikit-optimize", "lightgbm"]
# A difference under this many standard errors is noise.
NOISE = 2


@dataclass(frozen=True)
class Target:
    """A measured figure, which should be at least `goal`, or at most."""

    search: str
    what: str
    measured: Estimate
    goal: float
    at_least: bool

    def row(self) -> list[object]:
        margin = (self.measured.value - self.goal) * (1 if self.at_least else -1)
        met = "yes" if margin >= 0 else "**no**"
        if abs(margin) < NOISE * self.measured.error:
            met += ", within noise"
        goal = f"{'≥' if self.at_least else '≤'} {self.goal:g}"
        return [self.search, self.what, goal, self.measured, met]


def speed_up_targets(
    results: Results, name: str, goals: dict[str, float]
) -> list[Target]:
    labels = results.labels
    return [
        Target(
            labels[name],
            f"speed-up over {labels[peer]}",
            results.speed_up(name, peer),
            goals[peer],
            at_least=True,
        )
        for peer in results.among(list(goals))
    ]


def setup(results: Results) -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"{len(results.cells)} (task, seed) cells of {len(set(results.tasks))} tasks, "
        f"on a machine with {os.cpu_count()} {platform.machine()} cores. "
        f"Python {platform.python_version()}, {libraries}."
    )


def summary(
    results: Results, ours: list[str], peers: list[str], variants: Sequence[str] = ()
) -> str:
    header = ["Search", "Cells", "Regret", "Time", "Scored fits", "Held-out gain"]
    header += [f"Speed-up of {results.labels[name]}" for name in ours]
    rows = [
        [
            results.labels[name],
            np.isfinite(results.time(name)).sum(),
            mean(results.regret(name)),
            mean(results.time(name)),
            f"{np.nanmean(results.raw(name, 'n_fits')):.0f}",
            mean(results.held_out(name)),
            *(results.speed_up(own, name) if name in peers else "" for own in ours),
        ]
        for name in (*ours, *variants, *peers)
    ]
    return table(header, rows)


def regret_by_task(results: Results, names: list[str]) -> str:
    rows = [
        [task, *(mean(results.regret(name)[results.tasks == task]) for name in names)]
        for task in dict.fromkeys(results.tasks)
    ]
    return table(["Task", *(results.labels[name] for name in names)], rows)


def _tasks_lost(results: Results, excess: np.ndarray) -> str:
    """Name the tasks with a positive mean excess, in bold if it is more than noise."""
    lost = []
    for task in dict.fromkeys(results.tasks):
        gap = mean(excess[results.tasks == task])
        if gap.value > 1e-9:
            lost.append(f"**{task}**" if gap.value > NOISE * gap.error else task)
    return ", ".join(lost) or "none"


def _peer_wins(results: Results, ours: list[str], peers: list[str]) -> str:
    rows = []
    for name in ours:
        for peer in peers:
            at_end, at_time = (
                results.regret(name),
                results.regret_at(name, results.time(peer)),
            )
            lost = [
                _tasks_lost(results, own - results.regret(peer))
                for own in (at_end, at_time)
            ]
            rows.append([results.labels[name], results.labels[peer], *lost])
    return table(
        ["Search", "Peer", "Peer wins at the end", "Peer wins at equal time"], rows
    )


def write_report(
    section: str,
    results: Results,
    ours: list[str],
    peers: list[str],
    targets: list[Target],
    *,
    intro: str,
    extra: tuple[str, ...] = (),
    docs: Path,
) -> None:
    """Rewrite a section of benchmarks.md and its two plots, and print the text."""
    overall, by_task = f"images/{section}.png", f"images/{section}-tasks.png"
    plots.plot_overall(results, ours, peers, docs / overall)
    plots.plot_by_task(results, ours, peers, docs / by_task)
    parts = [
        f"{intro} {setup(results)}",
        f"![Mean regret against time]({overall})",
        summary(results, ours, peers),
        "### Targets",
        table(
            ["Search", "Figure", "Target", "Measured", "Met"],
            [t.row() for t in targets],
        ),
        *extra,
        "### Regret by task",
        regret_by_task(results, ours + peers),
        f"![Regret against time on each task]({by_task})",
        "### Where a peer wins",
        "The peer's mean regret is lower on these tasks; "
        f"in bold, by more than {NOISE} standard errors.",
        _peer_wins(results, ours, peers),
    ]
    text = "\n\n".join(parts)
    print(text)
    write_section(section, text, docs / "benchmarks.md")
