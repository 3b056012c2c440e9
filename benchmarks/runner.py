"""Run contenders on (task, seed) cells, and keep each run so that a rerun resumes."""

import argparse
import gc
import json
import random
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import optuna
from joblib import Parallel, delayed
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

from benchmarks import DOCS, RUNS
from benchmarks.contenders import Contender, Entry
from benchmarks.logbook import Logbook
from benchmarks.results import BASELINE, Results, Run
from benchmarks.tasks import Task

# Enough for every sampler to leave its random start, and so load all its code.
WARM_UP_SIZE = 14
_warm: set[str] = set()


@dataclass(frozen=True)
class Benchmark:
    name: str
    tasks: dict[str, Callable[[], Task]]
    contenders: dict[str, Contender]
    warm_up_task: Callable[[], Task]


def measure(contender: Contender, task: Task, seed: int) -> Run:
    """Time one search, and then judge its winner with the clock stopped."""
    gc.collect()
    log = Logbook(task)
    pick = contender.search(Entry(task, log.scorer, log.file, seed, contender.size))
    seconds = log.seconds()

    candidates = log.candidates()
    counted = candidates[: contender.cut]
    if len(counted) < len(candidates):
        seconds = max(c.seconds for c in counted)
    if pick is None:
        complete = [c for c in candidates if len(c.scores) == len(task.folds)]
        means = [np.mean([c.scores[i] for i in sorted(c.scores)]) for c in complete]
        curve = [(c.seconds, mean) for c, mean in zip(complete, means, strict=True)]
        best = np.argmax([mean if at <= seconds else -np.inf for at, mean in curve])
        pick, score = complete[best].params, means[best]
    else:
        options = {"cv": task.folds, "scoring": task.scoring, "error_score": "raise"}
        score = cross_val_score(task.model(pick), task.X, task.y, **options).mean()
        curve = [(seconds, score)]
    winner = contender.refit(task, pick)
    held_out = get_scorer(task.scoring)(winner, *task.held_out)
    return Run(seconds, sum(c.n_fits for c in counted), score, held_out, sorted(curve))


def _run_cell(
    benchmark: Benchmark, task_name: str, seed: int, paths: dict[str, Path]
) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    task, names = benchmark.tasks[task_name](), list(paths)
    # Tasks that shared a random state would share their luck.
    rng = random.Random(f"{task_name}-{seed}")
    random_state = rng.randrange(2**31)
    # A machine that slows down or speeds up must not favour one contender.
    rng.shuffle(names)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        task.model({}).fit(*task.rows(task.folds[0][0]))
        for name in names:
            contender, run = benchmark.contenders[name], None
            if contender.applies(task):
                if name not in _warm:
                    small = replace(contender, size=min(contender.size, WARM_UP_SIZE))
                    measure(small, benchmark.warm_up_task(), random_state)
                    _warm.add(name)
                run = asdict(measure(contender, task, random_state))
            paths[name].parent.mkdir(parents=True, exist_ok=True)
            unfinished = paths[name].with_suffix(".part")
            unfinished.write_text(json.dumps(run))
            unfinished.replace(paths[name])
    print(f"seed {seed}: {task_name}", flush=True)


def read_options(benchmark: Benchmark, description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    for option, names in [
        ("--tasks", benchmark.tasks),
        ("--contenders", benchmark.contenders),
    ]:
        parser.add_argument(option, nargs="+", choices=names, default=list(names))
    parser.add_argument("--seeds", type=int, default=5, help="how many, from 0")
    parser.add_argument(
        "--workers", type=int, default=1, help="single-threaded processes"
    )
    parser.add_argument(
        "--runs", type=Path, default=RUNS, help="where raw logs are kept"
    )
    parser.add_argument(
        "--docs", type=Path, default=DOCS, help="where benchmarks.md is"
    )
    parser.add_argument("--report-only", action="store_true", help="start no run")
    return parser.parse_args()


def run(benchmark: Benchmark, args: argparse.Namespace) -> Results:
    """Do the runs that are missing, and return the cells that have every contender."""
    asked = {BASELINE, *args.contenders}
    chosen = {name: c for name, c in benchmark.contenders.items() if name in asked}
    cells = {
        (task, seed): {
            name: args.runs
            / benchmark.name
            / f"{name}-{c.size}"
            / f"{task}-{seed}.json"
            for name, c in chosen.items()
            if seed < c.max_seeds
        }
        for seed in range(args.seeds)
        for task in args.tasks
    }
    if not args.report_only:
        Parallel(args.workers, batch_size=1)(
            delayed(_run_cell)(benchmark, *cell, missing)
            for cell, paths in cells.items()
            if (missing := {name: p for name, p in paths.items() if not p.exists()})
        )
    finished = {
        cell: {
            name: Run(**fields)
            for name, path in paths.items()
            if (fields := json.loads(path.read_text()))
        }
        for cell, paths in cells.items()
        if all(path.exists() for path in paths.values())
    }
    if not finished:
        raise SystemExit(f"No (task, seed) under {args.runs} has all these contenders.")
    return Results(finished, {name: c.label for name, c in chosen.items()})
