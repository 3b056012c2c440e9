"""Run BayesSearchCV and TPESearchCV beside their peers, and write the report."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.pipeline import Pipeline

from benchmarks import contenders, report, runner
from benchmarks.contenders import Contender
from benchmarks.report import Target
from benchmarks.results import BASELINE, Results, bootstrap, mean
from benchmarks.sections import table
from benchmarks.tasks import REPORTED, TUNING, Task
from sklearn_hpo import BayesSearchCV, TPESearchCV

N_CANDIDATES = 50
# Our searches go on this far, to be compared with slower peers at equal time.
N_PROLONGED = 150

OURS = {"bayes": BayesSearchCV, "tpe": TPESearchCV}
PEERS = {
    BASELINE: ("RandomizedSearchCV", contenders.random_search),
    "halving": ("HalvingRandomSearchCV", contenders.halving),
    "skopt": ("scikit-optimize", contenders.scikit_optimize),
    "optuna-tpe": ("OptunaSearchCV, TPE", contenders.optuna_search),
    "optuna-gp": ("OptunaSearchCV, GP", contenders.optuna_gp),
    "optuna-median": ("Optuna TPE, median pruner", contenders.optuna_median),
    "optuna-hyperband": ("Optuna TPE, Hyperband pruner", contenders.optuna_hyperband),
}
# The closest contenders run every seed. The others take two thirds of a seed's time.
CLOSE = {*OURS, BASELINE, "optuna-tpe", "optuna-median", "optuna-hyperband"}
FEW_SEEDS = 4
SPEED_UP_GOALS = {
    "bayes": dict.fromkeys(PEERS, 3) | {"optuna-gp": 6, "skopt": 15},
    "tpe": {"optuna-tpe": 3, "optuna-median": 2, "optuna-hyperband": 2},
}


def all_contenders() -> dict[str, Contender]:
    field = {name: Contender(*peer, N_CANDIDATES) for name, peer in PEERS.items()}
    for name, kind in OURS.items():
        label, search = kind.__name__, partial(contenders.with_n_iter, kind)
        field[name] = Contender(label, search, N_PROLONGED, cut=N_CANDIDATES)
        field[f"{name}-no-racing"] = Contender(
            f"{label}, racing off", partial(search, racing=False), N_CANDIDATES
        )
        field[f"{name}-no-reuse"] = Contender(
            f"{label}, prefix reuse off",
            partial(contenders.without_reuse, kind),
            N_CANDIDATES,
            applies=lambda task: isinstance(task.estimator, Pipeline),
        )
    for name in field.keys() - CLOSE:
        field[name] = replace(field[name], max_seeds=FEW_SEEDS)
    return field


def close_contenders() -> dict[str, Contender]:
    return {name: one for name, one in all_contenders().items() if name in CLOSE}


def _targets(results: Results, name: str, peers: list[str]) -> list[Target]:
    regret, held_out, labels = results.regret, results.held_out, results.labels
    best = min(peers, key=lambda peer: np.nanmean(regret(peer)))
    best_held_out = max(peers, key=lambda peer: np.nanmean(held_out(peer)))
    at_equal_time = results.regret_at(name, results.time(best))
    target = partial(Target, labels[name], at_least=False)
    return [
        *report.speed_up_targets(results, name, SPEED_UP_GOALS[name]),
        target(
            f"regret at equal time, over that of the best peer ({labels[best]})",
            bootstrap(np.divide, at_equal_time, regret(best)),
            0.5,
        ),
        target(
            "regret, less that of the best peer", mean(regret(name) - regret(best)), 0
        ),
        target(
            f"held-out gain, less the best of a peer ({labels[best_held_out]})",
            mean(held_out(name) - held_out(best_held_out)),
            0,
            at_least=True,
        ),
        target("time, relative to random search", mean(results.time(name)), 0.6),
        target(
            "regret, less that of random search",
            mean(regret(name) - regret(BASELINE)),
            0,
        ),
    ]


def _ablations(results: Results, ours: list[str]) -> tuple[str, ...]:
    rows = []
    for name in ours:
        for variant in results.among([f"{name}-no-racing", f"{name}-no-reuse"]):
            ran = ~np.isnan(results.time(variant))
            fits = [results.raw(each, "n_fits") for each in (variant, name)]
            times = [results.time(each) for each in (variant, name)]
            rows.append(
                [
                    results.labels[variant],
                    len(set(results.tasks[ran])),
                    bootstrap(np.divide, *times),
                    bootstrap(np.divide, *fits),
                    mean(results.regret(variant) - results.regret(name)),
                ]
            )
    header = [
        "Search",
        "Tasks",
        "Time over default",
        "Fits over default",
        "Regret less default",
    ]
    return ("### Where the gain comes from", table(header, rows)) if rows else ()


def run_and_report(
    section: str,
    tasks: dict[str, Callable[[], Task]],
    field: dict[str, Contender],
    description: str,
) -> None:
    """Do what the command line asks, and rewrite a section of the report."""
    benchmark = runner.Benchmark(section, tasks, field, TUNING["svm-glass"])
    args = runner.read_options(benchmark, description)
    results = runner.run(benchmark, args)
    ours, peers = results.among(list(OURS)), results.among(list(PEERS))
    report.write_report(
        benchmark.name,
        results,
        ours,
        peers,
        [target for name in ours for target in _targets(results, name, peers)],
        intro=f"Figures are at {N_CANDIDATES} candidates unless they say otherwise.",
        extra=_ablations(results, ours),
        docs=args.docs,
    )


if __name__ == "__main__":
    run_and_report("compare", REPORTED, all_contenders(), __doc__)
