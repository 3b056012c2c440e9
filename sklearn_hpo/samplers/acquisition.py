"""How much a point promises, from its mean, its deviation and the best mean."""

from collections.abc import Callable

import numpy as np
from scipy.special import erfcx, log_ndtr

from sklearn_hpo.space.dimensions import Array

type Acquisition = Callable[[Array, Array, float], Array]

# Deviations of optimism in the upper confidence bound: more explores more.
UCB_WIDTH = 1.5
# The gain that counts as an improvement, in deviations of the scores. With none, the
# probability of improvement favours ever smaller steps from the best point.
PI_MARGIN = 0.1


def log_expected_improvement(mean: Array, deviation: Array, best: float) -> Array:
    """Return log E[max(f - best, 0)], which stays ordered where the plain form is 0.

    The expectation is deviation * h(z), with h(z) = pdf(z) + z cdf(z). As in Ament et
    al. (2023), the density is factored out of the lower tail; h(z) = z + h(-z) then
    gives the upper one.
    """
    z = (mean - best) / deviation
    tail = np.abs(z)
    # 1 - t cdf(-t) / pdf(t) tends to 1 / t^2, and is lost to rounding for a huge t.
    near = np.minimum(tail, 1e4)
    ratio = 1 - near * np.sqrt(np.pi / 2) * erfcx(near / np.sqrt(2))
    ratio *= (1e4 / np.maximum(tail, 1e4)) ** 2
    log_h = np.log(ratio) - (tail**2 + np.log(2 * np.pi)) / 2
    above = z > 0
    log_h[above] = np.log(z[above] + np.exp(log_h[above]))
    return log_h + np.log(deviation)


def log_probability_of_improvement(mean: Array, deviation: Array, best: float) -> Array:
    """Return log P[f > best + margin]."""
    return log_ndtr((mean - best - PI_MARGIN) / deviation)


def upper_confidence_bound(mean: Array, deviation: Array, best: float) -> Array:
    """Return by how much an optimistic guess at f exceeds the best."""
    return mean + UCB_WIDTH * deviation - best


ACQUISITIONS: dict[str, Acquisition] = {
    "ei": log_expected_improvement,
    "pi": log_probability_of_improvement,
    "ucb": upper_confidence_bound,
}
