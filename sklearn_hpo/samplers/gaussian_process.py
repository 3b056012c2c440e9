"""Gaussian process regression with a Matérn 5/2 kernel, as pure functions of arrays.

Equation numbers are those of Rasmussen and Williams, *Gaussian Processes for Machine
Learning* (2006).

Glossary
--------
X : (n, d) points, each column with a range of about 1.
y : (n,) targets, of about unit variance.
ordered : (d,) whether a column is a number. In any other column, two points are at
    distance 0 if equal and 1 if not.
known_noise : (n,) variance that each target has beyond the learnt noise.
theta : (d + 2,) logarithms of the length scales, the amplitude and the noise variance.
r2 : squared distances, in length scales.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from sklearn_hpo.samplers.base import Mask
from sklearn_hpo.space.dimensions import Array

# The variance of an unknown constant mean: how far a branch may lie from the others.
MEAN_VARIANCE = 0.5
# Log-normal priors as (median, deviation of the logarithm). The length scales' median
# grows with the root of the dimension (Hvarfner et al. 2024); shorter explores more.
LENGTH_PRIOR = (0.25, 1.0)
CATEGORY_LENGTH_PRIOR = 2.0
AMPLITUDE_PRIOR = (1.0, 1.0)
NOISE_PRIOR = (0.003, 1.5)
# The least noise variance: smaller resolves an optimum finer, and is less stable.
MIN_NOISE = 1e-6
# L-BFGS iterations for each refit, which starts from the last: fit against speed.
N_STEPS = 6


def matern52(r2: Array) -> tuple[Array, Array]:
    """Return the correlation (eq. 4.17) and its derivative with respect to `r2`."""
    s = np.sqrt(5 * r2)
    decay = np.exp(-s)
    linear = (1 + s) * decay
    return linear + (5 / 3) * r2 * decay, (-5 / 6) * linear


def squared_gaps(X: Array, ordered: Mask) -> Array:
    """Return the squared distance of each pair in each column, as (n * n, d)."""
    gaps = (X[:, None] - X[None]).reshape(len(X) ** 2, X.shape[1])
    return np.where(ordered, gaps * gaps, gaps != 0)


def _factor(correlation: Array, theta: Array, known_noise: Array) -> Array:
    """Return the lower Cholesky factor of the targets' covariance."""
    amplitude, noise = np.exp(theta[-2:])
    covariance = amplitude * correlation + MEAN_VARIANCE
    covariance.flat[:: len(covariance) + 1] += noise + known_noise
    return lapack.dpotrf(covariance, lower=True, clean=True)[0]


def negative_log_likelihood(
    theta: Array, gaps: Array, y: Array, known_noise: Array
) -> tuple[float, Array]:
    """Return minus the log marginal likelihood (eq. 5.8) and its gradient (eq. 5.9)."""
    n = len(y)
    precisions = np.exp(-2 * theta[:-2])
    amplitude, noise = np.exp(theta[-2:])
    correlation, slope = matern52((gaps @ precisions).reshape(n, n))
    factor = _factor(correlation, theta, known_noise)
    whiten = lapack.dtrtri(factor, lower=True)[0]
    inverse = whiten.T @ whiten
    alpha = inverse @ y
    value = y @ alpha / 2 + np.log(factor.diagonal()).sum() + n * np.log(2 * np.pi) / 2
    weights = inverse - alpha[:, None] * alpha
    gradient = np.empty(len(theta))
    gradient[:-2] = -amplitude * precisions * ((weights * slope).ravel() @ gaps)
    gradient[-2] = amplitude * np.vdot(weights, correlation) / 2
    gradient[-1] = noise * weights.trace() / 2
    return float(value), gradient


def prior(ordered: Mask) -> tuple[Array, Array]:
    """Return the mean and the deviation of theta's normal prior."""
    length, deviation = LENGTH_PRIOR
    lengths = np.where(ordered, length, length * CATEGORY_LENGTH_PRIOR)
    medians = [*lengths * np.sqrt(len(ordered)), AMPLITUDE_PRIOR[0], NOISE_PRIOR[0]]
    deviations = [*[deviation] * len(ordered), AMPLITUDE_PRIOR[1], NOISE_PRIOR[1]]
    return np.log(medians), np.array(deviations)


def fit_theta(
    start: Array, X: Array, ordered: Mask, y: Array, known_noise: Array
) -> Array:
    """Move `start` towards the most probable theta."""
    gaps = squared_gaps(X, ordered)
    centre, deviation = prior(ordered)

    def loss(theta: Array) -> tuple[float, Array]:
        value, gradient = negative_log_likelihood(theta, gaps, y, known_noise)
        z = (theta - centre) / deviation
        return value + float(z @ z) / 2, gradient + z / deviation

    low, high = centre - 5 * deviation, centre + 5 * deviation
    low[-1], high[-1] = np.log(MIN_NOISE), 0.0
    return minimize(
        loss,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=list(zip(low, high, strict=True)),
        options={"maxiter": N_STEPS},
    ).x


def correlation(A: Array, B: Array, ordered: Mask, theta: Array) -> Array:
    """Return the kernel between the rows of A and of B, at unit amplitude."""
    scales = np.exp(-theta[:-2])
    numeric = scales * ordered
    r2 = cdist(A * numeric, B * numeric, "sqeuclidean")
    for column in np.flatnonzero(~ordered):
        r2 += (A[:, column, None] != B[:, column]) * scales[column] ** 2
    return matern52(r2)[0]


@dataclass(frozen=True)
class Posterior:
    """The process, given targets at some points."""

    X: Array
    ordered: Mask
    theta: Array
    #: The inverse of the Cholesky factor, and the targets times it.
    whiten: Array
    white_y: Array

    @classmethod
    def given(
        cls, X: Array, ordered: Mask, y: Array, known_noise: Array, theta: Array
    ) -> Posterior:
        """Condition on `y` at the first rows of X.

        Any further rows are pending: each is believed to score its predicted mean,
        which leaves all means as they are and takes away the uncertainty around it.
        """
        n, n_pending = len(y), len(X) - len(y)
        known_noise = np.concatenate([known_noise, np.zeros(n_pending)])
        factor = _factor(correlation(X, X, ordered, theta), theta, known_noise)
        whiten = lapack.dtrtri(factor, lower=True)[0]
        white_y = np.concatenate([whiten[:n, :n] @ y, np.zeros(n_pending)])
        return cls(X, ordered, theta, whiten, white_y)

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and deviation of the noiseless function (eqs. 2.25, 2.26)."""
        amplitude = np.exp(self.theta[-2])
        cross = amplitude * correlation(points, self.X, self.ordered, self.theta)
        white = (cross + MEAN_VARIANCE) @ self.whiten.T
        variance = amplitude + MEAN_VARIANCE - np.einsum("ij,ij->i", white, white)
        return white @ self.white_y, np.sqrt(np.maximum(variance, 1e-12))
