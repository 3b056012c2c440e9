"""Spaces in which many settings give one model, and it leads for a while."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_hpo import BayesSearchCV, BOHBSearchCV, Real, TPESearchCV
from sklearn_hpo.samplers.tpe import TPESampler
from sklearn_hpo.schedulers.plateau import lowered, rung_plateaus
from tests.estimators import Formula
from tests.searching import ONE_SPLIT, ROWS

NAN = np.nan


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (BayesSearchCV, {}),
        (TPESearchCV, {}),
        (BOHBSearchCV, {"resource": "effort", "n_cycles": 2}),
    ],
)
def test_a_peak_is_found_among_settings_that_trail_a_plateau(kind, options):
    def score(a, b, c, effort):
        if a < 0.7:
            return 0.0
        return 0.15 - abs(a - 0.9) - np.hypot(b - 0.2, c - 0.75) - 0.01 / effort

    model, space = Formula(score, effort=27), dict.fromkeys("abc", Real(0, 1))
    searches = (
        kind(model, space, cv=ONE_SPLIT, random_state=seed, **options).fit(ROWS)
        for seed in range(5)
    )
    assert np.median([search.best_score_ for search in searches]) > 0


#: The fold scores of each candidate, and the means that the sampler is told.
TABLES = {
    "a plateau": ([[8, 8], [2, 2], [8, 8], [8, 8], [3, 3]], [3, 2, 3, 3, 3]),
    "two ties": ([[8, 8], [2, 2], [8, 8], [3, 3]], [8, 2, 8, 3]),
    "a small share": ([[8, 8]] * 3 + [[2, 2]] * 5, [8] * 3 + [2] * 5),
    "equal means": ([[8, 8], [9, 7], [7, 9], [2, 2]], [8, 8, 8, 2]),
    "another leads": ([[8, 8]] * 3 + [[9, 9], [2, 2]], [8, 8, 8, 9, 2]),
}


@pytest.fixture
def race(monkeypatch):
    """Search a table's rows and one more, and return the last evidence too."""

    def run(table, racing):
        told = []
        monkeypatch.setattr(TPESampler, "suggest", lambda *a: told.append(a[2]) or ())
        search = TPESearchCV(
            Formula(lambda a: a),
            {"a": range(len(table) + 1)},
            scoring=lambda model, X: table[model.score_ % len(table)][X[0, 0]],
            cv=len(table[0]),
            initial_params=[{"a": a} for a in range(len(table))],
            n_iter=len(table) + 1,
            n_initial_points=1,
            n_points=1,
            racing=racing,
        ).fit(np.arange(len(table[0]))[:, None])
        return search.cv_results_, told[-1]

    return run


@pytest.mark.parametrize(("table", "means"), TABLES.values(), ids=TABLES)
def test_only_the_sampler_is_told_less_and_only_of_a_plateau(race, table, means):
    results, evidence = race(table, racing=False)
    assert_array_equal(evidence.scores, means)
    assert_array_equal(results["mean_test_score"][:-1], np.mean(table, axis=1))


def test_a_pruned_row_that_ties_on_its_folds_is_part_of_a_plateau(race):
    # The first row makes the last fold look easy, so that a tie there looks poor.
    results, evidence = race([[8, 0, 0, 12], *[[9, 9, 9, 8]] * 3], racing=True)
    assert results["status"][3] == "pruned"
    assert_array_equal(evidence.scores, [5, *[(5 + 8.75) / 2] * 3])


def test_ties_on_the_top_rung_alone_are_no_plateau():
    scores, resources = np.array([1, 2, 3, 4, 5, 9, 9, 9.0]), np.repeat([1, 3], [5, 3])
    assert not rung_plateaus(scores, resources).any()
    assert rung_plateaus(scores[1:], resources[1:]).sum() == 3


def test_each_rung_has_its_own_plateau():
    rungs = {
        1: ([NAN, NAN, NAN], [NAN, NAN, NAN]),
        3: ([1, 1, 1], [1, 1, 1]),
        9: ([6, 2, 6, NAN, 6, 3], [5, 2, 5, NAN, 5, 3]),
        27: ([5, 7, 7], [5, 7, 7]),
        81: ([9, 9, 9], [5, 5, 5]),
    }
    scores, expected = np.hstack(list(rungs.values()))
    resources = np.repeat(list(rungs), [len(given) for given, _ in rungs.values()])
    assert_array_equal(lowered(scores, rung_plateaus(scores, resources)), expected)
