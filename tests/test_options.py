"""Who wins, what comes first and when a search ends."""

import numpy as np
import pytest
from scipy import stats
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor

from sklearn_hpo import BayesSearchCV, Integer, Real
from tests.estimators import BRACKET_SEARCHES, Formula, make_search
from tests.searching import (
    ROWS,
    candidates,
    every_search,
    full_rows,
    racing_searches,
    search_formula,
    sized_search,
)

UNIT = {"a": Real(0, 1)}


def up(model, X, y=None):
    return model.score_ + 0.01 * np.sin(X[0, 0] * (1 + 9 * model.score_))


def down(model, X, y=None):
    return -up(model, X)


def both(model, X, y=None):
    return {"up": up(model, X), "down": down(model, X)}


several_metrics = pytest.mark.parametrize("scoring", [{"up": up, "down": down}, both])


def search_metrics(kind, scoring, **options):
    return search_formula(kind, lambda a: a, UNIT, 20, 4, scoring=scoring, **options)


@every_search
@several_metrics
@pytest.mark.parametrize(
    "options",
    [{"refit": "up"}, {"objective": "up"}, {"objective": "up", "refit": False}],
)
def test_the_objective_steers_and_chooses(kind, scoring, options):
    search = search_metrics(kind, scoring, **options)
    alone = search_metrics(kind, up)
    assert search.cv_results_["params"] == alone.cv_results_["params"]
    assert (search.objective_, search.multimetric_) == ("up", True)
    assert search.best_score_ == alone.best_score_
    assert kind in BRACKET_SEARCHES or "pruned" in search.cv_results_["status"]
    if search.refit:
        assert search.score(ROWS) == up(search.best_estimator_, ROWS)


@every_search
@several_metrics
def test_another_metric_can_choose_the_winner_among_whole_rows(kind, scoring):
    search = search_metrics(kind, scoring, objective="up", refit="down")
    assert candidates(search) == candidates(search_metrics(kind, up, racing=False))
    assert "pruned" not in search.cv_results_["status"]
    means = search.cv_results_["mean_test_down"][full_rows(search)]
    assert search.best_score_ == means.max()
    assert search.score(ROWS) == down(search.best_estimator_, ROWS)


@every_search
@several_metrics
def test_a_callable_refit_chooses_among_the_complete_rows(kind, scoring):
    def worst(results):
        assert set(results["status"]) == {"complete"}
        return results["mean_test_up"].argmin()

    search = search_metrics(kind, scoring, objective="up", refit=worst)
    assert "pruned" not in search.cv_results_["status"]
    means = search.cv_results_["mean_test_up"]
    assert means[search.best_index_] == means[full_rows(search)].min()
    assert search.best_estimator_.params == search.best_params_
    assert not hasattr(search, "best_score_")
    assert search.score(ROWS) == up(search.best_estimator_, ROWS)


@every_search
def test_racing_can_be_forced_on_with_a_callable_refit(kind):
    search = search_metrics(kind, up, refit=lambda results: 0, racing=True)
    assert "pruned" in search.cv_results_["status"]


@every_search
@several_metrics
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "as in objective='up'"),
        ({"refit": False}, "which of the metrics"),
        ({"refit": len}, "which of the metrics"),
        ({"objective": "upp"}, "'upp'.* is not one of"),
        ({"objective": "up", "refit": "upp"}, "'upp' was passed"),
    ],
)
def test_an_unclear_objective_is_an_early_error(kind, scoring, options, message):
    tried = set()
    with pytest.raises(ValueError, match=message):
        search_formula(
            kind, lambda a: tried.add(a) or a, UNIT, 50, 4, scoring=scoring, **options
        )
    assert len(tried) < 5


@every_search
@pytest.mark.parametrize("scoring", [None, "r2", up])
def test_an_objective_without_several_metrics_is_an_error(kind, scoring):
    with pytest.raises(ValueError, match="scoring has just one"):
        search_metrics(kind, scoring, objective="up")


@every_search
def test_a_score_that_is_no_number_is_an_error(kind):
    with pytest.raises(ValueError, match="scoring must return a number, got 'high'"):
        search_metrics(kind, lambda model, X: "high")


@every_search
def test_an_own_setting_at_the_centre_of_a_log_range_is_tried_once(kind):
    space = {"a": Real(0.01, 100, "log-uniform")}
    search = sized_search(kind, Formula(lambda a: a, a=1.0), space, cv=4).fit(ROWS)
    first, second = candidates(search)[:2]
    assert first == {"a": 1.0} != pytest.approx(second)


@every_search
def test_initial_params_come_first_exactly_and_once(kind):
    space = {"a": Real(1e-4, 1, "log-uniform"), "b": stats.norm(), "n": Integer(1, 9)}
    first, second = {"a": 0.003, "b": 1.7, "n": 9}, {"a": 1e-4, "b": -0.3}
    model = Formula(lambda a, b, n: a, n=2)
    search = sized_search(
        kind, model, space, cv=4, initial_params=[first, first, second]
    )
    tried = candidates(search.fit(ROWS))
    assert tried[:2] == [first, {**second, "n": 2}] and len(tried) == 10


@every_search
@pytest.mark.parametrize("value", [1, 1.0])
def test_initial_params_find_the_dict_of_their_type(kind, value):
    space = [{"a": Real(0.1, 1)}, {"a": Integer(1, 4)}]
    for dicts in space, space[::-1]:
        search = search_formula(kind, lambda a: a, dicts, initial_params={"a": value})
        assert repr(candidates(search)[0]["a"]) == repr(value)


@every_search
@pytest.mark.parametrize("value", [20, 2.5, "auto"])
def test_initial_params_in_a_cut_tail_or_a_gap_are_refused(kind, value):
    space = {"a": stats.poisson(3)}
    with pytest.raises(ValueError, match=f"a={value!r} is outside"):
        search_formula(kind, lambda a: a, space, initial_params={"a": value})


@every_search
def test_initial_params_that_find_no_room_are_a_warning(kind):
    initial = [{"a": n / 10} for n in range(8)]
    with pytest.warns(
        UserWarning, match="last 3 of initial_params. Raise n_(iter|cyc)"
    ):
        search_formula(kind, lambda a: a, UNIT, 5, initial_params=initial)


@every_search
def test_dicts_that_find_no_room_are_a_warning(kind):
    dicts = [{"a": Real(n, n + 0.5)} for n in range(8)]
    with pytest.warns(UserWarning, match="3 of the 8 dicts.*Raise n_(iter|cyc)"):
        search_formula(kind, lambda a: a, dicts, 5)


@racing_searches
def test_initial_params_that_patience_cuts_off_are_a_warning(kind):
    initial = [{"a": n / 10} for n in range(5)]
    with pytest.warns(UserWarning, match="last 2 of initial_params. Raise patience"):
        search_formula(kind, lambda a: -a, UNIT, initial_params=initial, patience=2)


@every_search
def test_a_share_is_not_taken_for_a_count(kind):
    def first(initial):
        tree = DecisionTreeRegressor(max_features=1.0, ccp_alpha=0)
        space = {"m__max_features": Integer(1, 3), "m__ccp_alpha": Real(0, 1)}
        search = make_search(kind, Pipeline([("m", tree)]), space, 1, cv=2)
        search.set_params(initial_params=initial).fit(np.eye(8), np.arange(8))
        return search.cv_results_["params"][0]

    assert first([{}]) == {"m__max_features": 2, "m__ccp_alpha": 0.0}
    assert first([{"m__max_features": 1}])["m__max_features"] == 1
    assert first([{"m__max_features": 3.0}])["m__max_features"] == 3
    with pytest.raises(ValueError, match=r"max_features=1, .* not the same as 1\.0"):
        first([{"m__max_features": 1.0}])


@every_search
@pytest.mark.parametrize(
    ("initial", "message"),
    [
        ([{"a": 0}, {"a": 2}], r"initial_params\[1\] .* a=2 is outside Real\(0, 1\)"),
        ({"b": 0}, r"'b' is not one of \['a'\]"),
        ([0.5], "must be a list of dicts"),
    ],
)
def test_initial_params_must_lie_in_the_space(kind, initial, message):
    with pytest.raises((ValueError, TypeError), match=message):
        search_formula(kind, lambda a: a, UNIT, initial_params=initial)


@every_search
def test_stop_reason_names_the_budget(kind):
    reason = search_formula(kind, lambda a: a, UNIT).stop_reason_
    assert reason == ("n_cycles" if kind in BRACKET_SEARCHES else "n_iter")


@racing_searches
@pytest.mark.parametrize("n_iter", [None, 100])
@pytest.mark.parametrize("racing", [True, False])
def test_patience_counts_candidates_since_the_best(kind, n_iter, racing):
    search = search_formula(
        kind, lambda a: round(a, 1), UNIT, n_iter, 4, patience=6, racing=racing
    )
    assert search.stop_reason_ == "patience"
    assert len(candidates(search)) == search.best_index_ + 1 + 6


@racing_searches
def test_a_search_that_only_patience_ends_shows_no_time_left(kind, capsys):
    search = search_formula(kind, lambda a: 0, UNIT, None, patience=2, verbose=1)
    assert search.stop_reason_ == "patience" and "<" not in capsys.readouterr().err


@racing_searches
def test_a_search_with_no_end_is_refused(kind):
    with pytest.raises(ValueError, match="Set n_iter, time_budget or patience"):
        search_formula(kind, lambda a: a, UNIT, None)


def test_each_acquisition_makes_its_own_way_to_the_optimum():
    paths = set()
    for acquisition in ("ei", "pi", "ucb"):
        search = search_formula(
            BayesSearchCV,
            lambda a: -((a - 0.3) ** 2),
            UNIT,
            20,
            acquisition=acquisition,
        )
        assert search.best_params_["a"] == pytest.approx(0.3, abs=0.02)
        paths.add(repr(candidates(search)))
    assert len(paths) == 3


@racing_searches
@pytest.mark.parametrize("n_points", [1, 7])
def test_a_proposal_sees_the_results_up_to_n_points_back(kind, n_points):
    def tried(function):
        options = {"n_points": n_points, "n_initial_points": 5}
        return candidates(search_formula(kind, function, UNIT, 20, **options))

    plain = tried(lambda a: -abs(a - 0.3))
    upset = tried(lambda a: 9 if a == plain[4]["a"] else -abs(a - 0.3))
    assert upset[: 4 + n_points] == plain[: 4 + n_points]
    assert upset[4 + n_points] != plain[4 + n_points]


@every_search
def test_a_sole_metric_of_a_function_is_the_objective(kind):
    options = {"scoring": lambda model, X: {"own": model.score_}, "refit": False}
    search = search_formula(kind, lambda a: a, {"a": [1, 3, 2]}, **options)
    assert (search.objective_, search.best_score_) == ("own", 3)


@every_search
def test_a_sole_metric_in_a_list_is_the_objective(kind):
    options = {"scoring": {"own": lambda model, X: model.score_}, "refit": False}
    search = search_formula(kind, lambda a: a, {"a": [1, 2]}, **options)
    assert (search.objective_, search.best_params_) == ("own", {"a": 2})
