"""Points that cover the space evenly, without looking at any score."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import qmc

from sklearn_hpo.samplers.base import Location
from sklearn_hpo.space.dimensions import Array
from sklearn_hpo.space.space import Branch, Space

BITS = 30
BLOCK = 64
# Past this many columns, some of Sobol's are high and low in step with an earlier one
# for 16 points or more, which is all of a short search. So the later ones are shuffled.
N_UNTIED = 5
# The length of a shuffled run. Longer leaves fewer in step, and a short start uneven.
RUN = 8


def quasi_random(space: Space, rng: np.random.Generator) -> Iterator[Location]:
    """Yield Sobol' points without end, from each branch in turn."""
    streams = [
        _sobol(branch, rng.integers(2**BITS, size=branch.n_dims))
        for branch in space.branches
    ]
    while True:
        for index, stream in enumerate(streams):
            yield index, next(stream)


def _sobol(branch: Branch, shift: np.ndarray) -> Iterator[Array]:
    # A digital shift randomises the sequence and keeps its evenness. Unlike SciPy's
    # scrambling it costs nothing to set up, and is the same in every SciPy version.
    engine = qmc.Sobol(max(branch.n_dims, 1), scramble=False, bits=BITS)
    rng = np.random.default_rng(shift)
    while True:
        digits = (engine.random(BLOCK)[:, : branch.n_dims] * 2**BITS).astype(np.int64)
        for run in np.split(digits[:, N_UNTIED:], BLOCK // RUN):
            rng.permuted(run, axis=0, out=run)
        yield from branch.snap(((digits ^ shift) + 0.5) / 2**BITS)
