"""Lists whose order, or whose frequencies, the models make use of."""

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import ParameterGrid

from sklearn_hpo import BayesSearchCV
from sklearn_hpo.inspection.edges import params_on_edge
from sklearn_hpo.space.parsing import parse_dimension
from sklearn_hpo.space.space import Space
from tests.searching import candidates, every_search, racing_searches, search_formula

DEPTHS = ["auto", None, *range(30, 0, -1)]


class LogInteger:
    def rvs(self, random_state):
        return stats.loguniform(2, 1000).rvs(random_state=random_state).astype(int)


def test_none_and_words_lie_beyond_the_numbers():
    dimension = parse_dimension("a", DEPTHS)
    assert dimension.ordered
    assert sorted(DEPTHS, key=dimension.locate) == [*range(1, 31), None, "auto"]
    assert [dimension.value_at(dimension.locate(v)) for v in DEPTHS] == DEPTHS


@pytest.mark.parametrize(
    "sweep",
    [
        [{0: w, 1: 1 - w} for w in np.linspace(0.05, 0.95, 20)],
        [{"no": 1, "yes": w} for w in range(9, 0, -1)],
        [(n, n // 2) for n in range(10, 80, 10)],
    ],
)
def test_a_sweep_of_dicts_or_tuples_keeps_its_order(sweep):
    dimension = parse_dimension("a", ["balanced", *sweep])
    assert dimension.ordered
    assert sorted(dimension.values, key=dimension.locate) == [*sweep, "balanced"]


@pytest.mark.parametrize(
    "choices",
    [
        [None, *range(6)] * 2,
        [(1, 2), *range(30)],
        [True, *range(30)],
        [(n,) for n in range(6)],
        [(n, m) for n in range(3) for m in range(3)],
        [(9,) * n for n in range(9)],
        [(n, "relu") for n in range(9)],
        [{n: 1} for n in range(9)],
        [*({0: n} for n in range(9)), 3],
        [3, *({0: n} for n in range(9))],
    ],
)
def test_other_lists_are_unordered(choices):
    assert not parse_dimension("a", choices).ordered


def test_the_grid_and_the_journals_name_keep_the_lists_own_order():
    grid = {"a": DEPTHS}
    assert [one.params for one in Space(grid).grid()] == list(ParameterGrid(grid))
    assert parse_dimension("a", DEPTHS).outline() == DEPTHS


@racing_searches
def test_none_is_searched_as_a_number_above_the_others_would_be(kind):
    def path(top):
        search = search_formula(
            kind,
            lambda a, b: -abs((a or 99) - 17) + (b or 99),
            {name: [top, *range(1, 41)] for name in "ab"},
            25,
        )
        return [(one["a"] or 99, one["b"] or 99) for one in candidates(search)]

    assert path(None) == path(99)


@pytest.mark.parametrize("best", [None, 1, 199])
def test_a_list_with_none_has_no_edge_to_widen(best):
    search = search_formula(
        BayesSearchCV,
        lambda a: float(a == best),
        {"a": [None, *range(1, 200)]},
        initial_params=[{"a": best}],
    )
    assert (search.best_params_, params_on_edge(search)) == ({"a": best}, {})


def test_drawn_numbers_keep_their_frequencies():
    dimension = parse_dimension("a", LogInteger())
    units = np.linspace(0.05, 0.95, 19)
    values = [dimension.value_at(unit) for unit in units]
    shares = stats.loguniform(2, 1000).cdf
    assert np.all(shares(values) - 0.03 < units)
    assert np.all(units < shares(np.add(values, 1)) + 0.03)
    assert list(map(dimension.locate, values)) == dimension.snap(units).tolist()
    assert (dimension.value_at(0.0), dimension.value_at(1.0)) == (
        min(dimension.choices),
        max(dimension.choices),
    )
    assert dimension.outline() == sorted(set(dimension.choices))


@every_search
def test_a_search_follows_the_prior_of_an_object_with_only_rvs(kind):
    search = search_formula(kind, lambda a: 0, {"a": LogInteger()}, 15)
    assert 20 < np.median([params["a"] for params in candidates(search)]) < 100
