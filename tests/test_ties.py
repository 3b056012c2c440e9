"""What a search says when its scores are equal."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_hpo import HyperbandSearchCV, Real, TPESearchCV
from tests.estimators import BRACKET_SEARCHES, Formula, make_search
from tests.searching import ROWS, every_search


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
@pytest.mark.parametrize(("most", "advice"), [(1, "min_resources=3"), (3, "Use Bayes")])
def test_rungs_on_which_all_tie_get_advice(kind, most, advice):
    model = Formula(lambda a, effort: a * (effort > most), effort=9)
    search = make_search(kind, model, {"a": Real(0, 1)}, resource="effort", cv=2)
    with pytest.warns(UserWarning, match=f"all scores were equal.*{advice}") as caught:
        search.fit(ROWS)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("function", "least"),
    [
        (lambda a, effort: a * effort, 1),
        (lambda a, effort: a * (effort > 3), 3),
    ],
    ids=["none does", "only three rows do"],
)
def test_other_ties_get_no_advice(function, least):
    model, space = Formula(function, effort=9), {"a": Real(0, 1)}
    search = make_search(BRACKET_SEARCHES[0], model, space, resource="effort", cv=2)
    assert search.set_params(min_resources=least).fit(ROWS).min_resources_ == least


@every_search
def test_a_search_in_which_all_tie_says_so(kind):
    model = Formula(lambda a, effort: effort, effort=9)
    size = {"resource": "effort"} if kind in BRACKET_SEARCHES else {"n_iter": 9}
    with pytest.warns(UserWarning, match="All candidates scored the same") as caught:
        kind(model, {"a": Real(0, 1)}, cv=2, **size).fit(ROWS)
    assert [warning.filename for warning in caught] == [__file__]


def test_the_warning_of_a_nested_search_names_the_callers_line():
    search = TPESearchCV(Formula(lambda a: 1), {"a": Real(0, 1)}, cv=2, n_iter=9)
    with pytest.warns(UserWarning, match="All candidates scored the same") as caught:
        cross_val_score(make_pipeline(search), ROWS, cv=2)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.filterwarnings("error:All candidates scored")
@pytest.mark.parametrize(
    ("function", "refit"),
    [(lambda a: 1, lambda results: 0), (lambda a: 1 / (a > 0), True)],
    ids=["another rule picks", "one fails"],
)
def test_a_tie_that_is_not_the_whole_story_gets_no_warning(function, refit):
    search = TPESearchCV(Formula(function), {"a": range(12)}, cv=2, refit=refit)
    assert np.nansum(search.fit(ROWS).cv_results_["mean_test_score"]) >= 11


@pytest.mark.parametrize("kind", BRACKET_SEARCHES)
def test_a_resource_that_changes_no_score_is_named(kind):
    model = Formula(lambda a, effort: a, effort=27)
    with pytest.warns(UserWarning, match="No score changed as 'effort' grew") as caught:
        kind(model, {"a": Real(0, 1)}, resource="effort", cv=2).fit(ROWS)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lambda a, effort: a * min(effort, 2), {"resource": "effort"}),
        (lambda a, effort: a, {"resource": "effort", "min_resources": 9}),
        (lambda a, effort: a, {"min_resources": 1, "factor": 2}),
    ],
    ids=["one rung shows it", "too few are promoted", "rows always count"],
)
def test_a_resource_that_may_matter_gets_no_warning(function, options):
    model, space = Formula(function, effort=27), {"a": Real(0, 1)}
    search = HyperbandSearchCV(model, space, cv=2, **options).fit(ROWS)
    assert len(search.n_resources_) > 1
