"""Repeat `benchmarks.compare` on more rows, with the closest peers."""

from functools import partial

from benchmarks.compare import CLOSE, all_contenders, run_and_report
from benchmarks.tasks import REPORTED, enlarged

LARGER = {name: partial(enlarged, make_task) for name, make_task in REPORTED.items()}

if __name__ == "__main__":
    field = {name: c for name, c in all_contenders().items() if name in CLOSE}
    run_and_report("larger", LARGER, field, __doc__)
