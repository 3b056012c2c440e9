"""The models look closer at the low end of a wide uniform range, and only there."""

from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hpo import BayesSearchCV, Categorical, Integer, Real
from sklearn_hpo.space.space import Branch
from tests.searching import candidates, racing_searches, search_formula

NORMAL = NormalDist()
UNITS = np.linspace(0, 1, 101)[:, None]
WIDE = [
    Real(1e-3, 100),
    Real(1e-300, 1),
    Real(0.01, 100, step=0.01),
    Integer(1, 10**5),
    stats.uniform(1e-3, 100),
    stats.randint(1, 5000),
    np.linspace(0.01, 100, 2000),
]
OTHERS = [
    SimpleNamespace(rvs=NORMAL.samples, cdf=NORMAL.cdf, ppf=NORMAL.inv_cdf),
    SimpleNamespace(
        rvs=stats.expon.rvs, cdf=stats.expon.cdf, ppf=lambda q: -np.log(1 - q)
    ),
    Real(0.01, 1),
    Real(0, 1000),
    Real(-1000, -1e-3),
    Real(1e-3, 100, "log-uniform"),
    Integer(10, 1000),
    stats.uniform(0, 1000),
    stats.loguniform(1e-3, 100),
    stats.expon(1e-3),
    stats.norm(),
    np.logspace(-3, 3, 2000),
    np.linspace(1e-3, 100, 20),
    [*range(1, 2000), np.inf],
    Categorical(range(1, 2000)),
]


@pytest.mark.parametrize("spelling", WIDE)
def test_a_wide_range_is_enlarged_and_restored(spelling):
    branch = Branch({"a": spelling})
    enlarged = branch.zoom.enlarge(UNITS)
    assert enlarged[1] > 0.05 and enlarged[50] < 0.95
    assert_allclose(branch.zoom.restore(enlarged), UNITS)
    assert branch.zoom.restore(enlarged)[[0, -1]].tolist() == [[0], [1]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spelling", OTHERS)
def test_any_other_dimension_is_modelled_as_it_is(spelling):
    branch, points = Branch({"a": spelling, "b": WIDE[0]}), np.tile(UNITS, 2)
    assert (branch.zoom.enlarge(points)[:, :1] == UNITS).all()


@racing_searches
@pytest.mark.parametrize("spelling", [Real(1e-4, 100), stats.uniform(1e-4, 100)])
def test_a_winner_near_the_low_end_is_found(kind, spelling):
    def closeness(a, b):
        return -abs(np.log(a / 0.2)) - abs(b - 0.7)

    space = {"a": spelling, "b": Real(0, 1)}
    searches = (
        search_formula(kind, closeness, space, 40, random_state=seed)
        for seed in range(5)
    )
    assert np.median([search.best_score_ for search in searches]) > -0.25


@pytest.mark.parametrize("best", [60, 100])
def test_a_winner_in_the_middle_or_at_the_top_is_still_found(best):
    space = {"a": Real(1e-9, 100)}
    search = search_formula(BayesSearchCV, lambda a: -abs(a - best), space, 30)
    assert search.best_params_["a"] == pytest.approx(best, abs=0.5)


@racing_searches
def test_the_quasi_random_draws_stay_uniform(kind):
    space = {"a": Real(1e-3, 100)}
    search = search_formula(kind, lambda a: -a, space, 60, n_initial_points=60)
    drawn = [params["a"] for params in candidates(search)]
    assert stats.kstest(drawn, stats.uniform(0, 100).cdf).pvalue > 0.5
