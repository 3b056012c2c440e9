"""The formulas of the samplers and of racing, against independent references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from sklearn_hpo import Real
from sklearn_hpo.samplers import acquisition
from sklearn_hpo.samplers import gaussian_process as gp
from sklearn_hpo.samplers.base import thin
from sklearn_hpo.samplers.parzen import Parzen
from sklearn_hpo.samplers.warping import warp
from sklearn_hpo.schedulers.heat import Heat
from sklearn_hpo.schedulers.records import Outcome, Row, Status
from sklearn_hpo.schedulers.standings import Standings
from sklearn_hpo.space.space import Branch

rng = np.random.default_rng(0)
ORDERED = np.array([True, True, False])
POINTS = np.column_stack([rng.random((30, 2)), rng.integers(3, size=30) / 3])
X, ELSEWHERE = POINTS[:20], POINTS[20:]
y = np.sin(5 * X[:, 0]) + X[:, 2] + 0.1 * rng.standard_normal(20)
KNOWN_NOISE = 0.05 * rng.random(20)
LENGTHS, AMPLITUDE, NOISE = [0.4, 1.3, 0.9], 1.7, 0.02
THETA = np.log([*LENGTHS, AMPLITUDE, NOISE])


def one_hot(points):
    """Spell the category so that two different ones are at distance 1."""
    columns = points[:, 2:] == np.arange(3) / 3
    return np.column_stack([points[:, :2], columns / np.sqrt(2)])


def reference_process(X, y, known_noise):
    matern = Matern([*LENGTHS, LENGTHS[2], LENGTHS[2]], nu=2.5)
    kernel = ConstantKernel(AMPLITUDE) * matern + ConstantKernel(gp.MEAN_VARIANCE)
    process = GaussianProcessRegressor(
        kernel, alpha=NOISE + known_noise, optimizer=None
    )
    return process.fit(one_hot(X), y)


def likelihood(theta):
    return gp.negative_log_likelihood(
        theta, gp.squared_gaps(X, ORDERED), y, KNOWN_NOISE
    )


def test_the_likelihood_is_scikit_learns():
    expected = reference_process(X, y, KNOWN_NOISE).log_marginal_likelihood_value_
    assert likelihood(THETA)[0] == pytest.approx(-expected)


def test_the_likelihoods_gradient_matches_finite_differences():
    steps = 1e-6 * np.eye(len(THETA))
    slopes = [
        (likelihood(THETA + h)[0] - likelihood(THETA - h)[0]) / 2e-6 for h in steps
    ]
    assert_allclose(likelihood(THETA)[1], slopes, rtol=1e-5)


def test_the_posterior_is_scikit_learns():
    posterior = gp.Posterior.given(X, ORDERED, y, KNOWN_NOISE, THETA)
    reference = reference_process(X, y, KNOWN_NOISE)
    expected = reference.predict(one_hot(ELSEWHERE), return_std=True)
    assert_allclose(posterior.predict(ELSEWHERE), expected)


def test_pending_points_count_as_scoring_their_mean():
    believed = reference_process(X, y, KNOWN_NOISE).predict(one_hot(POINTS[20:23]))
    reference = reference_process(
        POINTS[:23], [*y, *believed], np.pad(KNOWN_NOISE, (0, 3))
    )
    posterior = gp.Posterior.given(POINTS[:23], ORDERED, y, KNOWN_NOISE, THETA)
    expected = reference.predict(one_hot(ELSEWHERE), return_std=True)
    assert_allclose(posterior.predict(ELSEWHERE), expected)


def test_the_fit_learns_the_noise_and_which_column_matters():
    rng, ordered = np.random.default_rng(1), np.ones(2, dtype=bool)
    X = rng.random((80, 2))
    y = np.sin(8 * X[:, 0]) + 0.3 * rng.standard_normal(80)
    theta = gp.prior(ordered)[0]
    for _ in range(5):
        theta = gp.fit_theta(theta, X, ordered, y, np.zeros(80))
    matters, idle, _, noise = np.exp(theta)
    assert idle > 3 * matters
    assert noise == pytest.approx(0.3**2, rel=0.5)


@pytest.mark.parametrize("z", [-1e6, -2e4, -500, -40, -5, -0.3, 0, 0.3, 5])
def test_log_expected_improvement_matches_quadrature(z):
    # E[max(z + N, 0)] = pdf(z) * the integral over g > 0 of g exp(z g - g^2 / 2).
    scale = max(-z, 1)
    area, _ = integrate.quad(
        lambda u: u * np.exp(z * u / scale - (u / scale) ** 2 / 2), 0, 60
    )
    expected = np.log(2.5 * area / scale**2)
    got = acquisition.log_expected_improvement(
        np.array([1 + 2.5 * z]), np.array([2.5]), 1
    )
    assert got[0] - stats.norm.logpdf(z) == pytest.approx(
        expected, abs=1e-7 + 1e-15 * z**2
    )


@pytest.mark.parametrize("name", acquisition.ACQUISITIONS)
def test_an_acquisition_rises_with_the_mean_even_far_below_the_best(name):
    means = np.concatenate([-np.logspace(8, -2, 200), np.logspace(-2, 0.5, 50)])
    merits = acquisition.ACQUISITIONS[name](means, np.ones_like(means), 0.0)
    assert np.isfinite(merits).all() and (np.diff(merits) > 0).all()


def test_log_probability_of_improvement_is_a_normal_tail():
    mean, deviation = np.array([-30.0, 0.2, 3.0]), np.array([0.5, 1.0, 2.0])
    expected = stats.norm.logsf(1 + acquisition.PI_MARGIN, mean, deviation)
    assert_allclose(
        acquisition.log_probability_of_improvement(mean, deviation, 1), expected
    )


BRANCH = Branch({"a": Real(0, 1), "b": Real(0, 1), "c": ["x", "y", "z"]})
CENTRES = BRANCH.snap(np.array([[0.02, 0.5, 0.1], [0.7, 0.95, 0.9]]))
WIDTHS, WEIGHTS = np.array([0.1, 0.3, 0.25]), np.array([2.0, 1.0, 0.5])


def kernel(centre, column):
    mean, width = centre[column], WIDTHS[column]
    return stats.truncnorm(-mean / width, (1 - mean) / width, mean, width)


def category_chance(centre, units):
    return WIDTHS[2] / 3 + (1 - WIDTHS[2]) * (units == centre[2])


def test_the_parzen_density_is_a_mixture_of_truncated_normals():
    points = BRANCH.snap(np.random.default_rng(0).random((50, 3)))
    expected = WEIGHTS[-1] + sum(
        weight
        * kernel(centre, 0).pdf(points[:, 0])
        * kernel(centre, 1).pdf(points[:, 1])
        * (3 * category_chance(centre, points[:, 2]))
        for centre, weight in zip(CENTRES, WEIGHTS[:-1], strict=True)
    )
    parzen = Parzen(BRANCH, CENTRES, WIDTHS, WEIGHTS)
    assert_allclose(parzen.log_density(points), np.log(expected))


def test_parzen_draws_follow_that_density():
    parzen = Parzen(BRANCH, CENTRES, WIDTHS, WEIGHTS)
    draws = BRANCH.snap(parzen.sample(4000, np.random.default_rng(0)))
    shares = WEIGHTS / WEIGHTS.sum()
    for column in (0, 1):

        def cdf(x, column=column):
            return shares @ [*(kernel(centre, column).cdf(x) for centre in CENTRES), x]

        assert stats.kstest(draws[:, column], cdf).pvalue > 0.01
    units, counts = np.unique(draws[:, 2], return_counts=True)
    chances = [*(category_chance(centre, units) for centre in CENTRES), [1 / 3] * 3]
    assert stats.chisquare(counts, 4000 * shares @ chances).pvalue > 0.01


def test_thinning_keeps_the_best_and_an_even_spread_of_the_others():
    ranked = np.arange(100, 0, -1)
    assert thin(ranked, 8, 4).tolist() == [100, 99, 98, 97, 96, 65, 33, 1]


SCORES = np.array([0.95, 0.94, 0.92, 0.9, 0.8, 0.5, -1e300, np.nan])


def test_warping_keeps_the_order_and_a_dreadful_score_hides_no_leader():
    targets, _ = warp(SCORES, np.zeros(8))
    assert (np.diff(targets) < 0).all() and targets[0] - targets[1] > 0.05
    assert targets.std() == pytest.approx(1)
    assert_allclose(warp(1e-6 * SCORES, np.zeros(8))[0], targets)


def row_of(scores, status=None):
    outcomes = dict(enumerate(Outcome(Status.COMPLETE, score) for score in scores))
    return Row(0, None, outcomes=outcomes, status=status)


def standings_of(table, test_sizes):
    standings = Standings(test_sizes)
    for scores in table:
        standings.learn(row_of(scores, Status.COMPLETE))
    return standings


def test_racing_prunes_at_half_a_standard_error_of_the_six_best_rows():
    rng, K, s = np.random.default_rng(0), 400, 0.01
    # Each fold's luck is undone by the next, so a row that trails does so all along.
    luck = np.kron(rng.normal(0, s, (6, K // 2)), [1, -1])
    leaders = np.linspace(0.8, 0.82, K) + luck
    erratic = rng.normal(0.5, 10 * s, (2, K))
    standings = standings_of([erratic[0], *leaders, erratic[1]], [50] * K)
    level = leaders.mean(axis=0) - leaders.mean() + leaders.mean(axis=1).max()
    for j in 120, 200, 300:
        row = row_of(level - 0.5 * s * np.sqrt(1 / j - 1 / K))
        heat = Heat(row, list(range(K)), standings)
        assert heat.advance() is Status.PRUNED
        assert heat.n_counted == pytest.approx(j, rel=0.08)


def test_a_row_that_is_ahead_of_the_best_on_its_folds_runs_on():
    best = np.array([9, 9, 9, 13, 13.0]) * -100
    unlike = [np.array([17, 17, 17, 15, 15.0]) * -100 - shift for shift in range(5)]
    standings = standings_of([*unlike, best], [200] * 5)
    for gain, status in (10, Status.COMPLETE), (-10, Status.PRUNED):
        heat = Heat(row_of(best + gain), [3, 4, 0, 1, 2], standings)
        assert heat.advance() is status


def test_racing_learns_the_noise_of_small_and_of_erratic_folds():
    def learnt(variances, sizes):
        tables = np.random.default_rng(0).normal(0, np.sqrt(variances), (60, 6, 20))
        return np.mean([standings_of(one, sizes).variances for one in tables], axis=0)

    sizes = np.repeat([10, 40], 10)
    assert_allclose(learnt(1 / sizes, sizes), 1 / sizes, rtol=0.3)
    erratic, *steady = learnt([9] + [1] * 19, [10] * 20)
    assert erratic > 3 * max(steady)


@pytest.mark.parametrize("folds", [[0], [4], [3, 4], [0, 1, 2, 3], [0, 1, 2, 3, 4]])
def test_the_guess_at_a_pruned_rows_mean_errs_as_much_as_it_says(folds):
    rng = np.random.default_rng(0)
    standings = standings_of(rng.normal(range(5), 1, (6, 5)), [5, 10, 20, 40, 80])
    scores = rng.normal(standings.profile, np.sqrt(standings.variances), (20_000, 5))
    ran = np.isin(range(5), folds) * np.ones_like(scores)
    means, errors = standings.estimate(scores * ran, ran)
    misses = means - scores.mean(axis=1)
    assert_allclose(errors, np.sqrt(np.mean(misses**2)), rtol=0.02, atol=1e-12)
