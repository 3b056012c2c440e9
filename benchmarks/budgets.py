"""Run HyperbandSearchCV and BOHBSearchCV beside their peers, and write the report."""

from functools import partial

from benchmarks import budget_contenders, contenders, report, runner
from benchmarks.budget_contenders import refit_by_rungs
from benchmarks.contenders import Contender
from benchmarks.results import BASELINE
from benchmarks.slow_tasks import SLOW, svm_hotels
from sklearn_hpo import BOHBSearchCV, HyperbandSearchCV

# As many as one cycle of Hyperband draws for four rungs: 27 + 12 + 6 + 4.
PER_CYCLE = 49
# Our searches go on for this many cycles, to be compared with slower peers.
N_PROLONGED = 3

OURS = {
    name: Contender(
        kind.__name__,
        partial(budget_contenders.brackets, kind),
        N_PROLONGED,
        cut=PER_CYCLE,
        refit=refit_by_rungs,
    )
    for name, kind in [("hyperband", HyperbandSearchCV), ("bohb", BOHBSearchCV)]
}
PEERS = {
    BASELINE: Contender("RandomizedSearchCV", contenders.random_search, 50),
    "halving": Contender("HalvingRandomSearchCV", budget_contenders.halving, PER_CYCLE),
    "optuna-hyperband": Contender(
        "Optuna TPE, Hyperband pruner",
        budget_contenders.optuna_hyperband,
        PER_CYCLE,
        refit=refit_by_rungs,
    ),
}
SPEED_UP_GOALS = {
    "hyperband": {BASELINE: 10},
    "bohb": {BASELINE: 10, "halving": 2, "optuna-hyperband": 2},
}


def main() -> None:
    benchmark = runner.Benchmark(
        "budgets", SLOW, OURS | PEERS, partial(svm_hotels, 540)
    )
    args = runner.read_options(benchmark, __doc__)
    results = runner.run(benchmark, args)
    ours, peers = results.among(list(OURS)), results.among(list(PEERS))
    targets = [
        target
        for name in ours
        for target in report.speed_up_targets(results, name, SPEED_UP_GOALS[name])
    ]
    intro = (
        f"Random search tries {PEERS[BASELINE].size} candidates, and the others "
        f"{PER_CYCLE}, which is one cycle of ours."
    )
    report.write_report(
        benchmark.name, results, ours, peers, targets, intro=intro, docs=args.docs
    )


if __name__ == "__main__":
    main()
