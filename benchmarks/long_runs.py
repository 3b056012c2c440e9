"""Measure kills, worker use, the time budget, memory and the cost of a checkpoint.

Run `python -m benchmarks.long_runs [PART ...]` on Linux.
"""

import argparse
import multiprocessing
import random
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import DOCS
from benchmarks.peak_memory import peak_memory
from benchmarks.sections import table, write_section
from benchmarks.sleeper import RACING_SEARCHES, SEARCHES, SPACE, Sleeper, X, y
from benchmarks.worker_use import start_workers, worker_use
from sklearn_hpo import HyperbandSearchCV

KILLS_A_SEARCH = 25
BUDGET_SECONDS = 10


def build(kind, sleeper, length, **options):
    """Return a search of `length` cycles, or 20 times as many candidates."""
    if kind in RACING_SEARCHES:
        options["n_iter"] = length and 20 * length
    else:
        options.update(n_cycles=length, min_resources=80)
    return kind(sleeper, SPACE, refit=False, random_state=0, **options)


def timed(search):
    start = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - start


def scores(search):
    columns = search.cv_results_.items()
    return {name: list(map(repr, c)) for name, c in columns if "_time" not in name}


def kill_and_resume(search, delay):
    """Kill a search after `delay` seconds and finish it. Tell if it was running."""
    child = multiprocessing.get_context("fork").Process(target=search.fit, args=(X, y))
    child.start()
    child.join(delay)
    child.kill()
    child.join()
    search.fit(X, y)
    return child.exitcode < 0


def kills():
    rows, rng = [], random.Random(0)
    for kind in SEARCHES:
        with TemporaryDirectory() as folder:
            log = Path(folder, "log")
            search = build(kind, Sleeper(seconds=0.001, log=str(log)), 1)
            seconds, expected = timed(search), scores(search)
            n_fits = len(log.read_text().splitlines())
            same, repeats = [], []
            while len(same) < KILLS_A_SEARCH:
                log.unlink()
                with TemporaryDirectory() as search.checkpoint:
                    if kill_and_resume(search, rng.uniform(0, seconds)):
                        same.append(scores(search) == expected)
                        repeats.append(len(log.read_text().splitlines()) - n_fits)
        name = f"`{kind.__name__}`"
        rows.append([name, len(same), sum(same), "all", max(repeats), "at most 1"])
    header = ["Search", "Kills", "Tables as if never killed", "Target"]
    return (
        "Each run has one fit in flight, gets `kill -9` at a random moment, and is "
        "resumed.\n\n" + table([*header, "Most fits repeated", "Target"], rows)
    )


class Straggler(Sleeper):
    def duration(self, X):
        return 3 * BUDGET_SECONDS if self.a == 1 else self.seconds


def budget():
    rows = []
    for kind in SEARCHES:
        search = build(kind, Sleeper(0.1), None, time_budget=BUDGET_SECONDS)
        seconds = timed(search)
        off = f"{seconds / BUDGET_SECONDS - 1:+.1%}"
        start_workers(8)
        search.set_params(estimator=Straggler(0.1), n_jobs=8)
        held_up = timed(search.set_params(initial_params=[{"a": 0}, {"a": 1}]))
        times = [f"{seconds:.2f} s", off, "within 3%", f"{held_up:.2f} s"]
        rows.append([f"`{kind.__name__}`", *times])
    header = [f"`time_budget={BUDGET_SECONDS}`, 0.1 s fits", "Ended after", "Off by"]
    slow = f"With 8 workers, and a candidate whose fits take {3 * BUDGET_SECONDS} s"
    return table([*header, "Target", slow], rows)


def checkpoint_cost():
    costs = []
    for _ in range(7):
        search = build(HyperbandSearchCV, Sleeper(), 10)
        plain = timed(search)
        with TemporaryDirectory() as search.checkpoint:
            extra = timed(search) - plain
        n_fits = search.cv_results_["n_splits_evaluated"].sum()
        costs.append(1000 * extra / n_fits)
    figure = f"{statistics.median(costs):.2f} ms"
    return table(
        ["What a checkpoint adds to a fit", "Figure", "Target"],
        [[f"Median of {len(costs)} pairs of {n_fits} fits", figure, "under 1 ms"]],
    )


# Worker use comes last, since its idle workers would share pages with other processes.
PARTS = {
    "kills": kills,
    "time-budget": budget,
    "checkpoint": checkpoint_cost,
    "memory": peak_memory,
    "workers": worker_use,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {list(PARTS)}; default: all")
    parser.add_argument("--docs", type=Path, default=DOCS)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"no such part: {sorted(unknown)}. Choose from {list(PARTS)}.")
    for name, measure in PARTS.items():
        if name in (arguments.parts or PARTS):
            text = measure()
            print(text, end="\n\n", flush=True)
            write_section(f"long-runs-{name}", text, arguments.docs / "benchmarks.md")


if __name__ == "__main__":
    main()
