"""Repeat `benchmarks.compare` with every log-uniform range made uniform."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from benchmarks import contenders, report, runner
from benchmarks.compare import N_CANDIDATES, OURS, PEERS, close_contenders
from benchmarks.contenders import Contender, Entry
from benchmarks.families import Branch
from benchmarks.sections import write_section
from benchmarks.tasks import REPORTED, TUNING, Task
from sklearn_hpo import Categorical
from sklearn_hpo.space import zoom


def _flattened(branch: Branch) -> Branch:
    return {
        name: one if isinstance(one, Categorical) else replace(one, prior="uniform")
        for name, one in branch.items()
    }


def with_uniform_ranges(make_task: Callable[[], Task]) -> Task:
    task = make_task()
    if isinstance(task.space, list):
        return replace(task, space=[_flattened(branch) for branch in task.space])
    return replace(task, space=_flattened(task.space))


def without_zoom(kind: type, entry: Entry) -> None:
    with patch.object(zoom, "MAX_STRENGTH", 0):
        contenders.with_n_iter(kind, entry)


def main() -> None:
    tasks = {name: partial(with_uniform_ranges, one) for name, one in REPORTED.items()}
    field = close_contenders()
    plain = {
        f"{name}-no-zoom": Contender(
            f"{kind.__name__}, zoom off", partial(without_zoom, kind), N_CANDIDATES
        )
        for name, kind in OURS.items()
    }
    benchmark = runner.Benchmark("uniform", tasks, field | plain, TUNING["svm-glass"])
    args = runner.read_options(benchmark, __doc__)
    results = runner.run(benchmark, args)
    ours, peers, variants = (results.among(list(one)) for one in (OURS, PEERS, plain))
    text = "\n\n".join(
        [
            f"Figures are at {N_CANDIDATES} candidates. {report.setup(results)}",
            report.summary(results, ours, peers, variants),
            report.regret_by_task(results, ours + variants + peers),
        ]
    )
    print(text)
    write_section(benchmark.name, text, args.docs / "benchmarks.md")


if __name__ == "__main__":
    main()
