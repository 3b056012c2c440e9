"""Repeat `benchmarks.compare` on more rows, with the closest peers."""

from functools import partial

from benchmarks.compare import close_contenders, run_and_report
from benchmarks.tasks import REPORTED, enlarged

LARGER = {name: partial(enlarged, make_task) for name, make_task in REPORTED.items()}

if __name__ == "__main__":
    run_and_report("larger", LARGER, close_contenders(), __doc__)
