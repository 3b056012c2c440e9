"""What each spelling of a space means, and what is said of a wrong one."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.model_selection import ParameterGrid, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_hpo import Categorical, HyperbandSearchCV, Integer, Real
from sklearn_hpo.space.parsing import parse_dimension
from sklearn_hpo.space.space import Space
from tests.estimators import BRACKET_SEARCHES, Formula, make_search
from tests.searching import (
    ROWS,
    candidates,
    every_search,
    search_formula,
    sized_search,
)

X, y = load_iris(return_X_y=True)


class Die:
    """A distribution with nothing but `rvs`."""

    def rvs(self, random_state):
        return (10,) * random_state.randint(1, 4)


def values_tried(kind, spelling, n_candidates=15):
    search = search_formula(kind, lambda a: 0, {"a": spelling}, n_candidates)
    return [params["a"] for params in candidates(search)]


def never_called(**params):
    pytest.fail("An estimator was fitted.")


@every_search
@pytest.mark.parametrize(
    ("spelling", "values"),
    [
        ([10, 100], [10, 100]),
        ((False, True), [False, True]),
        ((10, 1), [10, 1]),
        ((1, 2, 3), [1, 2, 3]),
        ([1, 1.0, True, "1", 1], [1, 1.0, True, "1"]),
        (np.array([0.5, 2.0]), [0.5, 2.0]),
        (np.array(["x", "y"]), ["x", "y"]),
        ([np.ones(2), np.ones(2), np.ones(2, int)], [np.ones(2), np.ones(2, int)]),
        (range(1, 10, 4), [1, 5, 9]),
        (range(3, 0, -1), [1, 2, 3]),
        ((1, 3, "uniform"), [1, 2, 3]),
        ((1, 3, "log-uniform", 2), [1, 2, 3]),
        ((2, 3, "log", "sqrt"), [2, 3, "log", "sqrt"]),
        (Integer(1, 4, "log-uniform"), [1, 2, 3, 4]),
        (Real(0, 0.35, step=0.1), [0.0, 0.1, 0.2, 0.3]),
        (stats.randint(2, 5), [2, 3, 4]),
        (stats.binom(3, 0.4), [0, 1, 2, 3]),
        (stats.rv_discrete(values=([1, 500], [0.9, 0.1]))(), [1, 500]),
        (Die(), [(10,), (10, 10), (10, 10, 10)]),
        (Real(3, 3), [3.0]),
        ([3], [3]),
        (3, [3]),
        ("rbf", ["rbf"]),
        (None, [None]),
        ({0: 1, 1: 5}, [{0: 1, 1: 5}]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_finite_spelling_gives_each_of_its_values_once(kind, spelling, values):
    assert sorted(map(repr, values_tried(kind, spelling))) == sorted(map(repr, values))


@every_search
def test_the_estimator_gets_each_choice_as_it_is(kind):
    choices = [(5, 5), [5, 5], {0: 2}, np.arange(3), np.ones(40), None, "x", 2, len]
    got = set()
    search_formula(kind, lambda a: got.add(repr(a)) or 0, {"a": choices}, 15)
    assert got == set(map(repr, choices))


@every_search
def test_estimators_among_the_choices_are_never_altered(kind):
    models = [
        DecisionTreeClassifier(max_depth=7),
        DecisionTreeClassifier(criterion="entropy"),
    ]
    scaler = StandardScaler()
    before = pickle.dumps((models, scaler))
    pipeline = Pipeline([("scale", "passthrough"), ("model", SVC())])
    space = {"scale": [scaler, None], "model": models, "model__max_depth": [1, 3]}
    search = sized_search(kind, pipeline, space, n_train=75, cv=2).fit(X, y)
    assert pickle.dumps((models, scaler)) == before
    assert search.best_estimator_["model"].max_depth == 3
    assert search.best_estimator_["model"] not in models


@every_search
@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ((1, 10), r"\[1, 10\] for the choices, Integer\(1, 10\) for the range"),
        ((0.1, 10), r"Real\(0.1, 10\) for the range"),
        (Real(2, 1), "low is above high"),
        (Real(0, 1, "log-uniform"), "must start above 0"),
        ((0, 1, "log-uniform"), "must start above 0"),
        ([1, 9, "log-uniform", 2], "a list holds choices"),
        ([0.1, 1, "log-uniform"], r"write \(0.1, 1, 'log-uniform'\)"),
        ((1, 9, "loguniform"), "'uniform' or 'log-uniform'"),
        (Real(1, np.inf), "high must be a finite number"),
        (Real(0, 1, step=0), "step must be above 0"),
        (Integer(0.5, 2), "For floats use Real"),
        ([], "no choices"),
        ({1, 2}, "Write a list"),
        (iter([1, 2]), r"Wrap it in list\("),
        (Categorical("abc"), "must be a list"),
        ([None, Integer(1, 9)], "list of dicts"),
        (Categorical([None, Integer(1, 9)]), "list of dicts"),
        ([(Integer(4, 50),)], r"Integer\(4, 50\) lies inside a tuple"),
        ([frozendict(depth=Integer(1, 8))], "lies inside a frozendict"),
        ({"depth": Integer(1, 8)}, "inside a dict"),
        ([None, SVC(C=Real(1, 2))], "inside a SVC"),
        (Real(-7, 0, "log-uniform"), "not their logarithms"),
        (Integer(2, 32, 2), "write step=2"),
        (Real(1e-200, 1e200, "log-uniform"), "too wide"),
        (Real(-1e308, 1e308), "too wide"),
        (SimpleNamespace(icdf=None), "needs an `rvs` method"),
        (stats.loguniform, "lacks its arguments"),
        (stats.loguniform(0, 1), "Check its arguments"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bad_values_are_an_error_before_any_fit(kind, spelling, message):
    with pytest.raises(ValueError, match=f"parameter 'C': .*{message}"):
        search_formula(kind, never_called, {"C": spelling})


@every_search
@pytest.mark.parametrize("space", [None, [], [Real(0, 1)], {1: [2]}])
def test_a_space_is_dicts_with_names_for_keys(kind, space):
    with pytest.raises(TypeError, match=r"must be (a dict|strings)"):
        search_formula(kind, never_called, space)


@pytest.mark.parametrize(
    ("module", "build", "advice"),
    [
        ("skopt.space", lambda m: m.Real(0.1, 9, "log-uniform"), "9, 'log-uniform')"),
        ("skopt.space", lambda m: m.Categorical(["a"]), "Categorical(['a'])"),
        ("optuna.distributions", lambda m: m.IntDistribution(1, 5), "Integer(1, 5)"),
        ("optuna.distributions", lambda m: m.IntDistribution(1, 5, step=2), "step=2)"),
        ("skopt.space", lambda m: m.Space([]), "Integer(low, high)"),
        ("hyperopt", lambda m: m.hp.uniform("C", 0, 1), "Integer(low, high)"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_another_librarys_object_is_translated(module, build, advice):
    with pytest.raises(ValueError, match="'C'") as error:
        Space({"C": build(pytest.importorskip(module))})
    assert advice in str(error.value)


def test_an_object_of_ray_tune_is_no_constant():
    kind = type("Float", (), {"__module__": "ray.tune.search.sample"})
    with pytest.raises(ValueError, match="objects of Ray Tune are not read"):
        Space({"C": kind()})


def test_the_choices_of_an_inner_search_may_hold_ranges():
    spaces = [{"C": Real(1, 2)}, {"gamma": Real(1, 2)}]
    inner = [HyperbandSearchCV(SVC(), space) for space in spaces]
    for space in {"tuned": inner}, {"tuned__param_distributions": spaces}:
        assert Space(space).branches[0].size == 2


@every_search
@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("svc__gama", "svc__gamma"),
        ("C", "svc__C"),
        ("svm__C", "svc__C"),
        ("svc__c", "svc__C"),
        ("SVC__GAMMA", "svc__gamma"),
    ],
)
def test_a_misspelt_name_gets_the_nearest_valid_one(kind, name, nearest):
    search = make_search(kind, make_pipeline(StandardScaler(), SVC()), {name: [1, 2]})
    with pytest.raises(ValueError, match=f"'{name}'.* Did you mean '{nearest}'"):
        search.fit(X, y)


class TakesKeywords(BaseEstimator):
    """Like LightGBM's estimators, it takes more than `get_params` lists."""

    def set_params(self, **params):
        vars(self).update(params)
        return self

    def fit(self, X, y=None):
        return self

    def score(self, X, y=None):
        return self.depth * getattr(self, "rounds", 1)


@every_search
def test_a_keyword_that_get_params_does_not_list_is_accepted(kind):
    options = (
        {"resource": "rounds", "max_resources": 9} if kind in BRACKET_SEARCHES else {}
    )
    search = make_search(kind, TakesKeywords(), {"depth": [1, 3, 2]}, cv=2, **options)
    assert search.fit(ROWS).best_score_ == 3 * options.get("max_resources", 1)


@pytest.mark.parametrize(
    ("space", "resource", "meant"),
    [
        (
            [{"model__max_dept": [2]}, {"model__max_dept": [3]}],
            "model__n_estimators",
            "model__max_depth",
        ),
        (
            {"model__colsample_bynode": [1.0]},
            "model__n_estimator",
            "model__n_estimators",
        ),
    ],
)
def test_a_misspelt_keyword_of_lightgbm_gets_one_warning(space, resource, meant):
    model = pytest.importorskip("lightgbm").LGBMClassifier(verbose=-1, n_jobs=1)
    options = {"resource": resource, "max_resources": 3, "cv": 2}
    search = HyperbandSearchCV(Pipeline([("model", model)]), space, **options)
    with pytest.warns(UserWarning, match=f"Did you mean '{meant}'") as caught:
        search.fit(X, y)
    assert sum("Did you mean" in str(one.message) for one in caught) == 1


@every_search
def test_constants_cost_no_dimension(kind):
    space = {"x": Real(0, 1), "y": Real(0, 1)}
    constants = {"a": Real(3, 3), "b": [3], "c": 3, "d": "text"}
    plain, padded = (
        candidates(search_formula(kind, lambda x, y, **_: x * y, one, 15))
        for one in (space, space | constants)
    )
    assert padded == [one | {"a": 3.0, "b": 3, "c": 3, "d": "text"} for one in plain]


@every_search
@pytest.mark.parametrize("sign", [1, -1])
def test_values_at_an_end_are_plain_numbers_within_the_bounds(kind, sign):
    space = {"x": Real(1e-4, 0.2, "log-uniform"), "n": Integer(np.int64(1), 7)}
    search = search_formula(kind, lambda x, n: sign * (np.log(x) + n), space, 20)
    for params in [*search.cv_results_["params"], search.best_params_]:
        assert (type(params["x"]), type(params["n"])) == (float, int)
        assert 1e-4 <= params["x"] <= 0.2 and 1 <= params["n"] <= 7


@st.composite
def ranges(draw):
    prior = draw(st.sampled_from(["uniform", "log-uniform"]))
    least = 1e-12 if prior == "log-uniform" else -1e9
    if draw(st.booleans()):
        low = draw(st.integers(int(np.ceil(least)), 10**9))
        step = draw(st.sampled_from([None, 7]))
        return Integer(low, low + draw(st.integers(0, 10**12)), prior, step=step)
    low = draw(st.floats(least, 1e9))
    return Real(low, low + draw(st.floats(0, 1e9)), prior)


@settings(max_examples=150)
@given(ranges(), st.floats(0, 1))
def test_a_range_reaches_its_ends_and_finds_its_own_values(dimension, unit):
    assert dimension.value_at(0.0) == dimension.low
    assert 0 <= dimension.high - dimension.value_at(1.0) < (dimension.step or 1e-300)
    value = dimension.value_at(unit)
    assert dimension.low <= value <= dimension.high
    found = dimension.value_at(dimension.locate(value))
    assert found == (value if type(value) is int else pytest.approx(value, abs=1e-6))


@settings(max_examples=150)
@given(st.floats(-100, 100), st.floats(0.1, 100), st.integers(1, 50))
def test_a_computed_step_gives_the_values_of_linspace(low, length, n_steps):
    high = low + length
    dimension = Real(low, high, step=(high - low) / n_steps)
    values = [dimension.value_at(unit) for unit in dimension.levels()]
    assert values == pytest.approx(np.linspace(low, high, n_steps + 1), abs=1e-9)
    assert values[0] == low and values[-1] <= high
    assert list(map(dimension.locate, values)) == list(dimension.levels())


@pytest.mark.parametrize(
    ("dimension", "outline"),
    [
        (Real(0, 1, step=1 / 11), (0.0, 0.9090909090909091, "uniform", 11.0)),
        (Real(0, 1, step=1 / 3), (0.0, 0.9999999999999999, "uniform", 4.0)),
        (Real(0, 1, step=0.3), (0.0, 0.9, "uniform", 4.0)),
        (Integer(np.int64(1), 9, step=2), (1, 9, "uniform", 5.0)),
    ],
)
def test_a_range_names_its_journal_as_in_the_first_release(dimension, outline):
    assert repr(dimension.outline()) == repr(outline)


def test_an_end_that_was_computed_leaves_the_values_round():
    dimension = Real(0.1, 7 * 0.1, step=0.1)
    values = map(dimension.value_at, dimension.levels())
    assert list(values) == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]


def test_fine_steps_far_from_zero_are_found_again():
    dimension = Real(1e6, 1e6 + 1, step=1e-3)
    for unit in dimension.levels():
        assert dimension.locate(dimension.value_at(unit)) == unit


def test_ends_of_a_narrow_integer_type_do_not_wrap_round():
    narrow = Integer(np.uint8(0), np.uint8(255), step=np.uint8(5))
    assert narrow.rvs(9, random_state=0) == Integer(0, 255, step=5).rvs(9, 0)


@pytest.mark.parametrize(
    ("dimension", "reference"),
    [
        (Real(-1, 3), stats.uniform(-1, 4)),
        (Real(1e-3, 10, "log-uniform"), stats.loguniform(1e-3, 10)),
        (Integer(1000, 10**7, "log-uniform"), stats.loguniform(1000, 10**7)),
    ],
)
def test_draws_follow_the_prior(dimension, reference):
    assert (
        stats.kstest(dimension.rvs(2000, random_state=0), reference.cdf).pvalue > 0.01
    )


@pytest.mark.parametrize(
    "distribution", [stats.norm(5, 2), stats.poisson(30), stats.zipf(2)]
)
def test_a_distributions_shape_is_its_prior(distribution):
    dimension = parse_dimension("a", distribution)
    units = dimension.snap(np.array([0, 0.25, 0.5, 0.9, 1]))
    values = [dimension.value_at(unit) for unit in units]
    assert np.isfinite(values).all()
    assert values[1:-1] == distribution.ppf([0.25, 0.5, 0.9]).tolist()


def test_a_list_of_numbers_is_ordered_and_other_lists_are_not():
    numbers = parse_dimension("a", [100, 1, 10])
    assert [numbers.value_at(unit) for unit in (0.1, 0.5, 0.9)] == [1, 10, 100]
    assert numbers.ordered
    assert not parse_dimension("a", [100, 1, None]).ordered


def test_dimensions_work_in_randomized_search():
    space = {"a": Real(1, 2), "b": Integer(3, 4), "c": Categorical([(5,), (6,)])}
    search = RandomizedSearchCV(
        Formula(lambda a, b, c: a + b + c[0]), space, n_iter=30, cv=2, random_state=0
    )
    assert 11.5 < search.fit(ROWS).best_score_ <= 12


def test_randomized_search_gets_no_draws_from_a_bad_range():
    with pytest.raises(ValueError, match="low is above high"):
        RandomizedSearchCV(Formula(never_called), {"a": Real(2, 1)}).fit(ROWS)


def test_the_grid_is_in_parameter_grids_order():
    space = [{"b": [3, 1, 2], "a": ["y", "x"]}, {"c": range(2)}]
    assert [one.params for one in Space(space).grid()] == list(ParameterGrid(space))


@every_search
@pytest.mark.parametrize(
    "space",
    [
        {"a": [1, 2], "b": ["x", "y"]},
        [{"a": [1, 2], "b": "x"}, {"a": Integer(1, 2), "b": ["x", "y"]}],
    ],
)
def test_a_finite_space_ends_when_it_is_exhausted(kind, space):
    search = search_formula(kind, lambda a, b: a, space, 14)
    tried = sorted((params["a"], params["b"]) for params in candidates(search))
    assert tried == [(1, "x"), (1, "y"), (2, "x"), (2, "y")]
    assert search.stop_reason_ == "exhausted"


@every_search
def test_no_setting_is_tried_twice_as_the_model_closes_in(kind):
    space = {"a": Integer(1, 7), "b": Integer(1, 7)}
    search = search_formula(kind, lambda a, b: a + b, space, 45)
    assert len({(params["a"], params["b"]) for params in candidates(search)}) == 45


@every_search
def test_branches_share_one_budget_and_the_best_gets_most(kind):
    space = [{"level": level, "x": Real(0, 1)} for level in (0, 3, 1)]
    n_best = 0
    for seed in range(3):
        search = search_formula(
            kind, lambda level, x: level + x, space, 20, random_state=seed
        )
        levels = [params["level"] for params in candidates(search)]
        assert len(levels) == 20 and set(levels) == {0, 1, 3}
        assert search.best_params_["level"] == 3
        n_best += levels.count(3)
    if kind is not HyperbandSearchCV:  # it has no model
        assert n_best > (20 if kind in BRACKET_SEARCHES else 30)


@every_search
def test_choosing_among_models(kind):
    space = [
        {"model": [SVC()], "model__C": Real(0.1, 10)},
        {"model": GaussianNB(), "model__var_smoothing": [100.0]},
    ]
    pipeline = Pipeline([("model", DecisionTreeClassifier())])
    search = sized_search(kind, pipeline, space, 5, 75, cv=2).fit(X, y)
    assert isinstance(search.best_estimator_["model"], SVC)
    is_svc = [isinstance(one["model"], SVC) for one in search.cv_results_["params"]]
    assert search.cv_results_["param_model__var_smoothing"].mask.tolist() == is_svc


@every_search
@pytest.mark.parametrize(
    "space",
    [
        {"a": Integer(0, 10**18), "b": range(10**15), "c": stats.randint(0, 2**40)},
        {f"a{i}": [Real(0, 1), Integer(0, 10**6), [0, 1]][i % 3] for i in range(100)},
    ],
    ids=["wide", "100 dimensions"],
)
def test_a_vast_space_is_never_listed(kind, space):
    search = search_formula(kind, lambda **p: sum(p.values()), space, 15)
    assert len(set(map(repr, candidates(search)))) == 15


def test_every_candidate_is_found_again_by_its_key():
    shared = {"n": Integer(1, 2**62), "text": ["a, n=1", "b\n", None, (1, 2)]}
    space = Space(
        [
            {**shared, "x": Real(1e-9, 1e20, "log-uniform"), "m": [SVC(), SVC(C=2)]},
            {**shared, "x": [1, 1.0, True, "auto"], "m": np.nan},
            {**shared, "x": stats.norm(), "m": stats.poisson(4)},
            {},
        ]
    )
    rng = np.random.default_rng(0)
    for index, branch in enumerate(space.branches):
        for point in branch.snap(rng.random((20, branch.n_dims))):
            candidate = space.candidate(index, point)
            assert repr(space.find(candidate.key).params) == repr(candidate.params)
    assert space.find("x=1") is None
