"""The folds on which a rung compares its candidates, when a bracket search races.

A small resource misjudges a candidate by more than the choice of fold does. So the
other folds would cost as much again each, and add little.
"""

import numpy as np

# A rung takes further folds until they hold this many test rows. Fewer make for ties on
# tiny data; more are slower there, and pick no better.
MIN_TEST_ROWS = 100
GOLDEN_RATIO = (1 + 5**0.5) / 2


def rung_folds(resource: int, max_resources: int, test_sizes: list[int]) -> list[int]:
    """Return as large a share of the folds as `resource` is of the full one.

    A higher rung has the folds of a lower one, so that training can be continued. They
    are spread evenly, in case the data is sorted, and begin with the last, which in a
    time series is the most like the refit.
    """
    n_folds = len(test_sizes)
    order = np.argsort(np.arange(n_folds)[::-1] * GOLDEN_RATIO % 1, kind="stable")
    by_share = -(-n_folds * resource // max_resources)  # rounded up
    by_rows = np.searchsorted(np.cumsum(np.take(test_sizes, order)), MIN_TEST_ROWS) + 1
    return sorted(order[: max(by_share, int(by_rows))].tolist())
