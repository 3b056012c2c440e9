"""The schedulers, driven directly by simulated workers that finish in any order."""

import math
import random
import weakref
from collections import Counter
from functools import partial
from itertools import groupby, islice, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_hpo import Integer, Real
from sklearn_hpo.samplers.acquisition import ACQUISITIONS
from sklearn_hpo.samplers.bayes import BayesSampler
from sklearn_hpo.samplers.proposer import Proposer
from sklearn_hpo.samplers.tpe import TPESampler
from sklearn_hpo.schedulers.brackets import bracket_table, resource_levels
from sklearn_hpo.schedulers.hyperband import Hyperband
from sklearn_hpo.schedulers.racing import Racing
from sklearn_hpo.schedulers.records import FAILURES, Outcome, Status, StopReason
from sklearn_hpo.space.space import Space

N_FOLDS = 3
PLANE = {"x": Real(0, 1), "y": Real(0, 1)}
SPACES = [PLANE, {"x": Integer(0, 4), "y": [0, 0.5, 1]}, [PLANE, {"x": [0, 1], "y": 0}]]
MAX_FAILURES = 20
# The planned rows alone, even if none of them is complete.
NO_STAND_INS = {"max_failures": 0}

Bayes = partial(BayesSampler, acquisition=ACQUISITIONS["ei"])

quick = settings(derandomize=True, deadline=None, database=None, max_examples=25)
seeds = st.integers(0, 10**6)
workers = st.integers(2, 40)
spaces = st.sampled_from(SPACES)
samplers = st.sampled_from([None, TPESampler, Bayes])
failure_rates = st.sampled_from([0, 0.05, 0.4])
with_and_without_racing = pytest.mark.parametrize("races", [True, False])


def proposer(space, sampler, seed):
    space = Space(space)
    return Proposer(space, seed, (), sampler and sampler(space), 4)


def hyperband(space=PLANE, sampler=None, seed=0, most=9, factor=3, **options):
    table = bracket_table(resource_levels(1, most, factor), factor)
    options = {"n_cycles": 1, "n_points": 4, "racing": False, **options}
    options.setdefault("max_failures", MAX_FAILURES)
    source = proposer(space, sampler, seed)
    return Hyperband(source, [1000] * N_FOLDS, table, factor=factor, **options)


def racing(space, sampler, seed, **options):
    options = {"n_iter": 20, "n_points": 4, "racing": True, "patience": None, **options}
    return Racing(proposer(space, sampler, seed), [10] * N_FOLDS, **options)


def world(failure_rate=0):
    """Return outcomes as a fixed function of the fit: noisy, and with many ties."""

    def outcome_of(fit):
        row = fit.row
        rng = random.Random(f"{row.candidate.key} {row.resource} {fit.fold}")
        if rng.random() < failure_rate:
            return Outcome(rng.choice(FAILURES), error="It failed.")
        x, y = row.candidate.params["x"], row.candidate.params["y"]
        score = rng.gauss(fit.fold / 10, 0.1) - abs(x - 0.3) - abs(y - 0.6)
        return Outcome(Status.COMPLETE, round(score * 16) / 16)

    return outcome_of


def drive(scheduler, outcome_of, n_workers=1, seed=0, hurry=0):
    """Run to the end, asking for a winner's fits first a share `hurry` of the time."""
    rng, running, started = random.Random(seed), [], set()
    while scheduler.stop_reason is None:
        sources = [scheduler.wanted_for_a_winner()] if rng.random() < hurry else []
        for fits in [*sources, scheduler.wanted()]:
            fresh = (fit for fit in fits if fit not in running)
            for fit in islice(fresh, n_workers - len(running)):
                key = fit.row.index, fit.row.resource, fit.fold
                assert key not in started, "a fit is run twice"
                started.add(key)
                running.append(fit)
        assert running, "the scheduler is stuck"
        fit = running.pop(rng.randrange(len(running)))
        scheduler.record(fit, outcome_of(fit))
    return scheduler


def step(scheduler, outcome_of, n_fits):
    for _ in range(n_fits):
        fit = next(scheduler.wanted())
        scheduler.record(fit, outcome_of(fit))


def get_a_winner(scheduler, outcome_of):
    fits = []
    while (fit := next(scheduler.wanted_for_a_winner(), None)) is not None:
        scheduler.record(fit, outcome_of(fit))
        fits.append(fit)
    return fits


def describe(rows):
    return [
        (
            (row.bracket, row.rung, row.index),
            (row.candidate.key, row.resource, row.status),
            {fold: (o.status, repr(o.score)) for fold, o in row.outcomes.items()},
        )
        for row in rows
    ]


def summary(scheduler):
    return describe(scheduler.cut_short()), scheduler.stop_reason


def mean(row):
    return np.mean([outcome.score for outcome in row.outcomes.values()])


@quick
@with_and_without_racing
@given(spaces, samplers, failure_rates, st.integers(1, 6), workers, seeds)
def test_hyperband_ignores_the_order_of_outcomes(
    races, space, sampler, rate, n_points, n_workers, seed
):
    def run(n_workers):
        options = {"n_cycles": 2, "n_points": n_points, "racing": races}
        scheduler = hyperband(space, sampler, seed, **options)
        return summary(drive(scheduler, world(rate), n_workers, seed))

    assert run(n_workers) == run(1)


@quick
@given(spaces, samplers, failure_rates, st.integers(1, 6), workers, seeds, st.data())
def test_racing_ignores_the_order_of_outcomes(
    space, sampler, rate, n_points, n_workers, seed, data
):
    options = {
        "racing": data.draw(st.sampled_from([True, True, False])),
        "patience": data.draw(st.sampled_from([None, 6])),
    }

    def run(n_workers):
        scheduler = racing(space, sampler, seed, n_points=n_points, **options)
        return summary(drive(scheduler, world(rate), n_workers, seed))

    assert run(n_workers) == run(1)


@pytest.mark.parametrize("space", SPACES[::2])
@pytest.mark.parametrize("make", [racing, partial(hyperband, n_cycles=2, racing=True)])
def test_a_gaussian_process_ignores_the_order_of_outcomes(make, space):
    serial, parallel = (drive(make(space, Bayes, 0), world(0.05), n) for n in (1, 9))
    assert summary(serial) == summary(parallel)
    assert Status.PRUNED in {row.status for row in serial.settled}


@quick
@with_and_without_racing
@given(spaces, samplers, failure_rates, workers, seeds)
def test_more_cycles_start_with_fewer(races, space, sampler, rate, n_workers, seed):
    planned = partial(hyperband, space, sampler, seed, racing=races, **NO_STAND_INS)
    short, long = (
        drive(planned(n_cycles=n), world(rate), n_workers, n) for n in (1, 2)
    )
    assert describe(long.settled[: len(short.settled)]) == describe(short.settled)


@quick
@given(spaces, samplers, failure_rates, st.integers(1, 19), workers, seeds)
def test_more_iterations_start_with_fewer(
    space, sampler, rate, n_iter, n_workers, seed
):
    short, long = (
        drive(racing(space, sampler, seed, n_iter=n), world(rate), n_workers, n)
        for n in (n_iter, 20)
    )
    assert describe(long.settled[:n_iter]) == describe(short.settled)


@quick
@with_and_without_racing
@given(st.integers(1, 30), st.integers(2, 5), failure_rates, workers, seeds)
def test_exactly_the_best_of_each_rung_move_up(
    races, most, factor, rate, n_workers, seed
):
    def merit(row):
        loss = math.inf if row.status in FAILURES else -mean(row)
        return row.status in (Status.TIMEOUT, Status.CRASHED), loss, row.index

    scheduler = hyperband(
        seed=seed, most=most, factor=factor, racing=races, **NO_STAND_INS
    )
    rows = drive(scheduler, world(rate), n_workers, seed).cut_short()
    table = bracket_table(resource_levels(1, most, factor), factor)
    brackets = groupby(rows, lambda row: row.bracket)
    for planned, (_, bracket) in zip(table, brackets, strict=True):
        rungs = [list(rung) for _, rung in groupby(bracket, lambda row: row.rung)]
        assert [(len(rung), rung[0].resource) for rung in rungs] == [
            (rung.n_candidates, rung.n_resources) for rung in planned
        ]
        for lower, upper in pairwise(rungs):
            best = sorted(lower, key=merit)[: len(lower) // factor]
            assert [row.index for row in upper] == sorted(row.index for row in best)


def evidence_by_candidate(outcome_of):
    class Spy:
        def __init__(self, space):
            pass

        def suggest(self, history, evidence, rng):
            seen[len(history.points)] = evidence
            return iter(())

    seen = {}
    drive(hyperband(sampler=Spy, n_points=2), outcome_of, 5)
    return seen


def test_the_sampler_sees_every_rung_and_how_far_it_is_from_the_full_one():
    seen = evidence_by_candidate(
        lambda fit: Outcome(Status.COMPLETE, fit.row.resource + fit.row.index / 64)
    )
    assert list(seen) == list(range(4, 17))
    # This one is the second bracket's third, so its second is still under way.
    evidence = seen[11]
    assert evidence.candidates.tolist() == [*range(9), 6, 7, 8, 8, 9]
    resources = np.array([1] * 9 + [3] * 3 + [9, 3])
    assert np.array_equal(evidence.scores, resources + evidence.candidates / 64)
    assert 27**evidence.shortfalls == pytest.approx(9 / resources)
    assert 27**evidence.next_shortfall == pytest.approx(9 / 3)
    assert evidence.pending.tolist() == [10]


def test_the_sampler_sees_failures_but_not_a_resource_where_all_fail():
    def outcome_of(fit):
        if fit.row.resource == 1 or fit.row.index == 1:
            return Outcome(Status.FAILED, error="It failed.")
        return Outcome(Status.COMPLETE, fit.row.index)

    evidence = evidence_by_candidate(outcome_of)[11]
    assert evidence.candidates.tolist() == [0, 1, 2, 2, 9]
    assert np.array_equal(evidence.scores, [0, np.nan, 2, 2, 9], equal_nan=True)
    assert evidence.pending.tolist() == [10]


@pytest.mark.parametrize("status", FAILURES)
def test_a_plain_failure_is_seen_only_by_draws_for_a_rung_no_larger(status):
    def outcome_of(fit):
        if fit.row.index == 1:
            return Outcome(status, error="It failed.")
        return Outcome(Status.COMPLETE, fit.row.index)

    seen = evidence_by_candidate(outcome_of)
    assert 1 in seen[8].candidates
    assert (1 in seen[11].candidates) == (status is not Status.FAILED)
    assert seen[11].pending.tolist() == [10]


def test_a_dict_that_hangs_on_the_smallest_rung_is_owed_no_tries_on_larger_ones():
    def outcome_of(fit):
        if fit.row.candidate.branch == 1:
            return Outcome(Status.TIMEOUT, error="It hung.")
        return Outcome(Status.COMPLETE, fit.row.candidate.params["x"])

    space = [{"x": Real(0, 1), "y": y} for y in (0, 1)]
    rows = drive(hyperband(space, Bayes), outcome_of, 1).settled
    assert {row.resource for row in rows if row.candidate.branch == 1} == {1}


def test_workers_go_on_to_later_brackets_while_a_rung_waits():
    counts = Counter(fit.row.bracket for fit in hyperband().wanted())
    assert counts == {0: 9 * N_FOLDS, 1: 5 * N_FOLDS, 2: 3 * N_FOLDS}


@pytest.mark.parametrize("size", [1, 2, 8, 9, 10, 14, 17, 18, 40])
def test_a_finite_space_is_tried_once_and_ends_the_search(size):
    space = {"x": list(range(size)), "y": 0}
    scheduler = drive(hyperband(space, Bayes, n_cycles=None), world(), 7)
    entered = [row.candidate.params["x"] for row in scheduler.settled if not row.rung]
    assert sorted(entered) == space["x"]
    assert scheduler.settled[-1].status is Status.COMPLETE
    assert scheduler.stop_reason is StopReason.EXHAUSTED


def test_a_model_is_freed_once_its_candidate_cannot_move_up():
    class Model:
        def __init__(self, row):
            self.index = row.index

    scheduler, outcome_of, alive = hyperband(most=27), world(), weakref.WeakSet()
    most_alive = 0
    while scheduler.stop_reason is None:
        fit = next(scheduler.wanted())
        if fit.row.rung:
            assert fit.row.models[fit.fold].index == fit.row.index
        model = Model(fit.row)
        alive.add(model)
        scheduler.record(fit, outcome_of(fit), model)
        del model
        most_alive = max(most_alive, len(alive))
    # Of 27, the 9 that lead and the one that is still running.
    assert most_alive == 10 * N_FOLDS - 1
    assert not alive


@quick
@given(spaces, samplers, failure_rates, st.integers(1, 12), seeds, st.floats(0.02, 1))
def test_fast_tracking_only_adds_full_rows(
    space, sampler, rate, n_workers, seed, hurry
):
    calm = drive(hyperband(space, sampler, seed, **NO_STAND_INS), world(rate))
    hurried = drive(
        hyperband(space, sampler, seed), world(rate), n_workers, seed, hurry
    )
    planned = hurried.settled[: len(calm.settled)]
    assert describe(planned) == describe(calm.settled)
    rows = hurried.cut_short()
    assert set(hurried.settled) <= set(rows)
    assert all(row.resource == 9 for row in rows if row not in planned)
    places = [(row.bracket, row.rung, row.index) for row in rows]
    assert places == sorted(set(places))


@quick
@given(spaces, samplers, failure_rates, st.integers(1, 12), seeds, st.floats(0, 1))
def test_a_hurried_race_prunes_only_what_trails_a_complete_row(
    space, sampler, rate, n_workers, seed, hurry
):
    scheduler = hyperband(space, sampler, seed, n_cycles=2, racing=True)
    rows = drive(scheduler, world(rate), n_workers, seed, hurry).cut_short()
    assert set(scheduler.settled) <= set(rows)
    complete = [row for row in rows if row.status is Status.COMPLETE]
    assert all(len(row.outcomes) == N_FOLDS for row in complete)
    for row in rows:
        assert not row.models
        if row.status is Status.PRUNED:
            assert row.resource == 9 and mean(row) < max(map(mean, complete))


def test_only_otherwise_idle_workers_run_ahead_of_the_top_rungs_verdicts():
    fits = list(hyperband(racing=True).wanted())
    first = list(dict.fromkeys(fits))
    assert [fit.row.bracket for fit in first] == [0] * 9 + [1] * 5 + [2] * 3 * N_FOLDS
    assert len({fit.row for fit in first[14:17]}) == 3


def run_all_but_the_first_fit(scheduler, outcome_of):
    held = next(scheduler.wanted())
    while fit := next((fit for fit in scheduler.wanted() if fit != held), None):
        scheduler.record(fit, outcome_of(fit), "model")


def test_rows_that_wait_for_their_verdict_hold_a_winner_and_no_models():
    scheduler = hyperband(racing=True)
    run_all_but_the_first_fit(scheduler, world())
    assert not list(scheduler.wanted_for_a_winner())
    finals = [row for row in scheduler.cut_short() if row.resource == 9]
    assert [(row.status, row.models) for row in finals] == [(Status.COMPLETE, {})] * 4


@pytest.mark.parametrize("n_early", range(N_FOLDS + 1))
def test_a_fast_tracked_row_is_the_one_that_promotion_reaches(n_early):
    def steady(fit):
        ran.append((fit.row.index, fit.row.resource, fit.fold))
        return Outcome(Status.COMPLETE, fit.row.candidate.params["x"])

    ran, scheduler = [], hyperband()
    step(scheduler, steady, 9 * N_FOLDS)
    early = list(scheduler.wanted_for_a_winner())
    for fit in early[:n_early]:
        scheduler.record(fit, steady(fit))
    rows = drive(scheduler, steady).cut_short()
    assert rows == scheduler.settled
    assert rows[9 + 3] is early[0].row
    assert len(set(ran)) == len(ran) == len(rows) * N_FOLDS


def later_is_better(fit):
    return Outcome(Status.COMPLETE, fit.row.index)


def test_a_new_leader_does_not_start_a_second_full_row():
    scheduler = hyperband()
    step(scheduler, later_is_better, N_FOLDS)
    running = list(scheduler.wanted_for_a_winner())
    step(scheduler, later_is_better, 3 * N_FOLDS)
    assert list(scheduler.wanted_for_a_winner()) == running


@pytest.mark.parametrize("n_rows", [0, 1, 5, 9, 10, 11, 12])
def test_the_shortest_way_to_a_winner_is_the_leaders_full_row(n_rows):
    scheduler = hyperband()
    step(scheduler, later_is_better, n_rows * N_FOLDS)
    assert len(get_a_winner(scheduler, later_is_better)) == N_FOLDS
    *others, winner = scheduler.cut_short()
    assert [row.status for row in others] == [Status.SUBSAMPLED] * n_rows
    assert (winner.status, winner.resource) == (Status.COMPLETE, 9)
    assert winner.index == max((row.index for row in others), default=0)


def test_a_race_hurries_only_its_first_complete_row():
    scheduler = racing(PLANE, None, 0)
    assert len(get_a_winner(scheduler, later_is_better)) == N_FOLDS


@with_and_without_racing
@pytest.mark.parametrize("sampler", [None, Bayes])
def test_the_hunt_for_a_winner_gives_up(sampler, races):
    scheduler = hyperband(sampler=sampler, n_cycles=None, racing=races)
    get_a_winner(scheduler, world(failure_rate=1))
    assert sum(row.resource == 9 for row in scheduler.cut_short()) == MAX_FAILURES
    assert max(row.index for row in scheduler.cut_short() if row.bracket == 0) == 8


@with_and_without_racing
@pytest.mark.parametrize("n_workers", [1, 7])
def test_dropped_candidates_stand_in_when_all_that_moved_up_fail(n_workers, races):
    def outcome_of(fit):
        row = fit.row
        fails = row.resource == 9 and row.index != 5
        return Outcome(Status.FAILED) if fails else later_is_better(fit)

    planned = drive(hyperband(racing=races, **NO_STAND_INS), outcome_of).settled
    rows = drive(hyperband(racing=races), outcome_of, n_workers).settled
    assert describe(rows[: len(planned)]) == describe(planned)
    assert [(row.index, row.status) for row in rows[len(planned) :]] == [
        (7, Status.FAILED),
        (6, Status.FAILED),
        (5, Status.COMPLETE),
    ]


def test_an_error_to_be_raised_ends_the_hunt_for_a_winner():
    fatal = Outcome(Status.FAILED, exception=ValueError())
    assert len(get_a_winner(hyperband(), lambda fit: fatal)) == 1
