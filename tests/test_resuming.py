"""`warm_start` and `checkpoint` repeat no fit, and reuse no stale score."""

import json
import pickle
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import Pipeline

from sklearn_hpo import HyperbandSearchCV, Real, TPESearchCV
from sklearn_hpo.search.resuming import MAX_UNASKED_OBJECTS
from tests.estimators import RACING_SEARCHES, SEARCHES, Formula
from tests.long_runs import (
    SPACE,
    Probe,
    X,
    ctrl_c_expected,
    every_class,
    fits,
    output_of,
    posix_only,
    probe_search,
    set_trap,
    table,
    y,
)


def lengthen(search):
    if type(search) in RACING_SEARCHES:
        return search.set_params(n_iter=2 * search.n_iter)
    return search.set_params(n_cycles=2 * search.n_cycles)


def run_whole(kind, tmp_path, length=1, **options):
    """Return the table and the fits of a search that nothing disturbs."""
    folder = tmp_path / "whole"
    folder.mkdir()
    return table(probe_search(kind, folder, length, **options).fit(X, y)), fits(folder)


@every_class
@pytest.mark.parametrize("how", ["warm_start", "switched on later", "checkpoint"])
def test_a_resumed_search_is_one_longer_run(kind, how, tmp_path):
    search = probe_search(kind, tmp_path, warm_start=how == "warm_start")
    if how == "checkpoint":
        search = clone(search.set_params(checkpoint=tmp_path / "journal").fit(X, y))
    else:
        search = pickle.loads(pickle.dumps(search.fit(X, y))).set_params(
            warm_start=True
        )
    n_first = len(fits(tmp_path))
    lengthen(search).set_params(time_budget=1e6).fit(X, y)
    assert (table(search), fits(tmp_path)) == run_whole(kind, tmp_path, 2)
    assert len(set(fits(tmp_path))) == len(fits(tmp_path)) > n_first


@every_class
def test_warm_start_after_ctrl_c_repeats_only_the_fit_cut_short(kind, tmp_path):
    set_trap(tmp_path, "ctrl-c", nth=11)
    search = probe_search(kind, tmp_path)
    with ctrl_c_expected():
        search.fit(X, y)
    expected, whole = run_whole(kind, tmp_path)
    assert table(search.set_params(warm_start=True).fit(X, y)) == expected
    assert fits(tmp_path) == whole[:11] + whole[10:]


KILL_EACH = """
    import json, multiprocessing, os, signal
    from tests.estimators import SEARCHES
    from tests.long_runs import X, probe_search, table, y

    for kind in SEARCHES:
        folder = os.path.abspath(kind.__name__)
        search = probe_search(kind, folder, checkpoint="journal")
        fork = multiprocessing.get_context("fork")
        child = fork.Process(target=search.fit, args=(X, y))
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        print(json.dumps(table(search.fit(X, y))))
"""


@posix_only
def test_kill_9_costs_only_the_fit_in_flight(tmp_path):
    for kind in SEARCHES:
        (tmp_path / kind.__name__).mkdir()
        set_trap(tmp_path / kind.__name__, "kill", nth=11)
    no_threads = {  # Python warns of a fork beside OpenBLAS's or PyArrow's
        "OPENBLAS_NUM_THREADS": "1",
        "JE_ARROW_MALLOC_CONF": "background_thread:false",
    }
    lines = output_of(tmp_path, KILL_EACH, **no_threads).splitlines()
    for kind, line in zip(SEARCHES, lines, strict=True):
        expected, whole = run_whole(kind, tmp_path / kind.__name__)
        assert json.loads(line) == expected
        assert fits(tmp_path / kind.__name__) == whole[:11] + whole[10:]


def edited_probe(factor):
    """Return the class as it would be after an edit to its source."""
    namespace = {"Probe": Probe, "__name__": "__main__"}
    source = (
        "class Edited(Probe):\n  def predict(self, X): return {} * X[:, 0] * self.x"
    )
    exec(source.format(factor), namespace)
    return namespace["Edited"]


SCORERS = [
    lambda model, X, y: -np.abs(model.predict(X) - y).mean(),
    lambda model, X, y: -np.abs(model.predict(X) - y).max(),
]
CHANGES = {
    "X": lambda search, _: {"X": X + (np.arange(len(X)) == 70)[:, None]},
    "y": lambda search, _: {"y": y[::-1]},
    "folds": lambda search, _: search.set_params(cv=KFold(3, shuffle=True)),
    "scorer": lambda search, _: search.set_params(scoring="r2"),
    "lambda": lambda search, _: search.set_params(scoring=SCORERS[1]),
    "class": lambda search, _: search.set_params(
        estimator=edited_probe(2)(search.estimator.folder)
    ),
    "space": lambda search, _: search.set_params(param_distributions={"x": Real(0, 2)}),
    "version": lambda _, patch: patch.setattr(sklearn, "__version__", "1.99.0"),
}


@every_class
@pytest.mark.parametrize("change", CHANGES)
def test_no_stale_score_is_reused(kind, change, tmp_path, monkeypatch):
    search = probe_search(
        kind,
        estimator=edited_probe(1)(str(tmp_path)),
        scoring=SCORERS[0],
        checkpoint=tmp_path / "journal",
        warm_start=True,
    )
    search.set_params(
        **{"n_iter": 3} if kind in RACING_SEARCHES else {"min_resources": 30}
    )
    search.fit(X, y)
    (journal,) = search.checkpoint.iterdir()
    content, n_before = journal.read_bytes(), len(fits(tmp_path))

    changed = CHANGES[change](search, monkeypatch)
    data = {"X": X, "y": y, **(changed if isinstance(changed, dict) else {})}
    with pytest.warns(UserWarning, match="starts afresh") as heard:
        search.fit(**data)
    assert heard[0].filename == __file__
    n_run = search.cv_results_["n_splits_evaluated"].sum()
    assert len(fits(tmp_path)) - n_before == n_run
    assert journal.read_bytes() == content
    assert len(list(search.checkpoint.iterdir())) == 2


@every_class
def test_the_clones_of_a_nested_cv_share_a_directory(kind, tmp_path):
    search = probe_search(kind, tmp_path, refit=True)
    expected = cross_val_score(search, X, y, cv=2)
    search.set_params(checkpoint=tmp_path / "journal")
    np.testing.assert_array_equal(cross_val_score(search, X, y, cv=2), expected)
    assert len(list(search.checkpoint.iterdir())) == 2
    n_fits = len(fits(tmp_path))
    np.testing.assert_array_equal(cross_val_score(search, X, y, cv=2), expected)
    assert len(fits(tmp_path)) == n_fits + 2  # the refits


@every_class
@pytest.mark.parametrize(
    ("cv", "random_state"),
    [
        (KFold(3, shuffle=True), None),
        (ShuffleSplit(3), 0),
        (KFold(3, shuffle=True, random_state=np.random.RandomState(0)), 0),
        (3, np.random.RandomState(0)),
    ],
)
def test_drawn_seeds_are_kept(kind, cv, random_state, tmp_path):
    search = probe_search(
        kind,
        tmp_path,
        cv=cv,
        random_state=random_state,
        checkpoint=tmp_path / "journal",
    )
    expected, n_fits = table(search.fit(X, y)), len(fits(tmp_path))
    (journal,) = search.checkpoint.iterdir()
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-5]))
    assert table(search.fit(X, y)) == expected
    assert len(fits(tmp_path)) == n_fits + 5


def test_a_checkpoint_added_to_a_warm_search_gets_its_earlier_fits(tmp_path):
    search = probe_search(TPESearchCV, tmp_path, warm_start=True, random_state=None)
    search.fit(X, y).set_params(checkpoint=tmp_path / "journal").fit(X, y)
    assert table(clone(search).fit(X, y)) == table(search)
    assert len(fits(tmp_path)) == len(set(fits(tmp_path)))


def scorer_holding(obj):
    return lambda model, X, y: model.score(X) + (obj is None)


@pytest.mark.parametrize("option", ["warm_start", "checkpoint"])
def test_what_cannot_be_fingerprinted_stops_only_resuming(option, tmp_path):
    search = probe_search(TPESearchCV, scoring=scorer_holding(threading.Lock()))
    assert search.fit(X, y).stop_reason_ == "n_iter"
    search.set_params(**{option: tmp_path if option == "checkpoint" else True})
    with pytest.raises(TypeError, match=r"Cannot fingerprint the scorer .*lock"):
        search.fit(X, y)
    assert not list(tmp_path.iterdir())


def test_a_search_that_does_not_ask_to_resume_gives_up_on_a_costly_fingerprint():
    n_read = []

    class Item:
        def __reduce__(self):
            n_read.append(1)
            return int, ()

    items = [Item() for _ in range(2 * MAX_UNASKED_OBJECTS)]
    search = probe_search(TPESearchCV, scoring=scorer_holding(items)).fit(X, y)
    assert 0 < len(n_read) <= MAX_UNASKED_OBJECTS
    with pytest.warns(UserWarning, match="last fit ran without it"):
        search.set_params(warm_start=True).fit(X, y)


def test_a_splitter_that_is_given_a_seed_gets_a_journal_of_its_own(tmp_path):
    for cv in KFold(3, shuffle=True), KFold(3, shuffle=True, random_state=0):
        search = probe_search(TPESearchCV, cv=cv, checkpoint=tmp_path).fit(X, y)
    expected = cross_val_score(Probe(**search.best_params_), X, y, cv=cv).mean()
    assert search.best_score_ == expected


def test_an_estimator_that_two_dicts_share_shifts_no_scores_in_a_clone(tmp_path):
    shared = Ridge()
    space = [{"m": [shared], "m__alpha": alpha} for alpha in (1, 2)]
    space.append({"m": [Ridge(fit_intercept=False)], "m__alpha": 2})
    pipeline = Pipeline([("m", DummyRegressor())])
    search = TPESearchCV(pipeline, space, racing=False, checkpoint=tmp_path)
    first, second = (one.fit(X, y).cv_results_ for one in (search, clone(search)))
    assert list(first["mean_test_score"]) == list(second["mean_test_score"])


@every_class
def test_a_search_of_nothing_but_failures_is_run_afresh(kind, tmp_path):
    def grumbles(x):
        warnings.warn("slow", UserWarning, stacklevel=1)
        return x

    search = probe_search(kind, estimator=Formula(grumbles), checkpoint=tmp_path)
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(ValueError, match="slow"),
    ):
        search.fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        assert search.fit(X, y).best_score_ > 0


class Hungry(Probe):
    """Fails on over `limit` rows, as long as its folder holds a file named short."""

    def __init__(self, folder=None, x=0.5, limit=0):
        super().__init__(folder, x)
        self.limit = limit

    def fit(self, X, y=None):
        if len(X) > self.limit and Path(self.folder, "short").exists():
            raise MemoryError
        return super().fit(X, y)


@every_class
@pytest.mark.parametrize(
    ("limit", "space"),
    [(101, SPACE), (40, SPACE), (0, [{"x": [1, 2]}, {"x": [2, 3]}])],
    ids=["one fold fails", "small rungs work", "dicts overlap"],
)
def test_a_search_that_ended_with_no_winner_retries_its_failures(
    kind, limit, space, tmp_path
):
    options = {"estimator": Hungry(str(tmp_path), limit=limit), "space": space}
    search = probe_search(kind, cv=4, checkpoint=tmp_path / "journal", **options)
    (tmp_path / "short").touch()
    with pytest.raises(ValueError, match="MemoryError"):
        search.fit(X, y)
    (tmp_path / "short").unlink()
    assert table(search.fit(X, y)) == table(
        search.set_params(checkpoint=None).fit(X, y)
    )


@every_class
@pytest.mark.filterwarnings("ignore:Scoring failed for each of the first")
def test_a_mended_refit_metric_is_scored_again(kind, tmp_path):
    def second(model, X, y):
        return float(Path(model.folder, "needed").read_text()) * model.x

    scoring = {"first": Probe.score, "second": second}
    options = {"scoring": scoring, "objective": "first", "refit": "second"}
    search = probe_search(kind, tmp_path, checkpoint=tmp_path, **options)
    with pytest.raises(ValueError, match="No candidate has a finite score"):
        search.fit(X, y)
    (tmp_path / "needed").write_text("2")
    assert search.fit(X, y).best_score_ == pytest.approx(2 * search.best_params_["x"])


def test_a_misspelt_refit_metric_loses_no_fit(tmp_path):
    def both(model, X, y):
        return {"up": model.x, "down": -model.x}

    options = {"scoring": both, "objective": "up", "warm_start": True}
    search = probe_search(TPESearchCV, tmp_path, **options).fit(X, y)
    before = fits(tmp_path)
    with pytest.raises(ValueError, match="refit"):
        search.set_params(refit="dwon").fit(X, y)
    search.set_params(refit=False).fit(X, y)
    assert fits(tmp_path) == before


def test_metrics_that_are_named_by_numbers_are_resumed(tmp_path):
    def by_class(model, X, y):
        return {"all": model.x, 0: 2 * model.x, np.int64(1): 3 * model.x}

    options = {"scoring": by_class, "objective": "all", "checkpoint": tmp_path}
    search = probe_search(TPESearchCV, **options)
    assert table(search.fit(X, y)) == table(search.fit(X, y))


@every_class
def test_mended_failures_do_not_come_back_after_a_short_run(kind, tmp_path):
    search = probe_search(kind, estimator=Hungry(str(tmp_path)), checkpoint=tmp_path)
    (tmp_path / "short").touch()
    with pytest.raises(ValueError, match="MemoryError"):
        search.fit(X, y)
    (tmp_path / "short").unlink()
    search.set_params(time_budget=1e-9).fit(X, y)
    search.set_params(time_budget=None).fit(X, y)
    assert "failed" not in search.cv_results_["status"]


def test_a_warm_start_does_not_write_mended_failures_again(tmp_path):
    options = {"checkpoint": tmp_path, "initial_params": [{"x": 0.1}, {"x": 0.2}]}
    search = probe_search(TPESearchCV, tmp_path, warm_start=True, **options)
    for x in (0.1, 0.2):
        set_trap(tmp_path, "raise", x=x)
    with pytest.warns(FitFailedWarning):
        search.fit(X, y)
    for x in (0.1, 0.2):
        set_trap(tmp_path, "nothing", x=x)
    search.set_params(error_score="raise", time_budget=1e-9).fit(X, y)
    search.set_params(error_score=np.nan, time_budget=None).fit(X, y)
    assert "failed" not in search.cv_results_["status"]


@pytest.mark.parametrize("kind", RACING_SEARCHES)
def test_a_search_that_is_stopped_before_a_winner_replays_its_failures(kind, tmp_path):
    search = probe_search(kind, tmp_path, warm_start=True)
    set_trap(tmp_path, "raise", x=0.5)
    set_trap(tmp_path, "ctrl-c", nth=5)
    with ctrl_c_expected():
        search.fit(X, y)
    n_failed = sum(x == 0.5 for x, *_ in fits(tmp_path))
    with pytest.warns(FitFailedWarning):
        search.fit(X, y)
    assert sum(x == 0.5 for x, *_ in fits(tmp_path)) == n_failed > 0


def test_a_checkpoint_takes_up_the_fits_of_a_warm_start(tmp_path, capsys):
    search = probe_search(TPESearchCV, tmp_path, warm_start=True, racing=False)
    folder = tmp_path / "journal"
    for n_iter, checkpoint in (2, folder), (5, None), (6, folder):
        search.set_params(n_iter=n_iter, checkpoint=checkpoint).fit(X, y)
    clone(search).set_params(verbose=1).fit(X, y)
    assert len(fits(tmp_path)) == 6 * 3
    assert "18 fits to reuse" in capsys.readouterr().out


def interrupt_the_replay(search, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn_hpo.samplers.tpe.TPESampler.suggest", interrupt)
    with pytest.raises(KeyboardInterrupt):
        search.set_params(n_iter=30).fit(X, y)


def test_ctrl_c_during_a_replay_keeps_the_earlier_results(monkeypatch):
    search = probe_search(TPESearchCV, warm_start=True).fit(X, y)
    before = table(search), search.best_params_
    interrupt_the_replay(search, monkeypatch)
    assert (table(search), search.best_params_) == before
    assert search.stop_reason_ == "interrupted"


@pytest.mark.filterwarnings("ignore:warm_start=True, but")
def test_ctrl_c_during_a_replay_keeps_no_results_of_other_data(monkeypatch, tmp_path):
    search = probe_search(TPESearchCV, warm_start=True, checkpoint=tmp_path, refit=True)
    best = search.fit(X, y).best_score_
    assert search.fit(X**2, y).best_score_ != best
    interrupt_the_replay(search, monkeypatch)
    assert search.best_score_ == best and not hasattr(search, "best_estimator_")


def test_ctrl_c_keeps_a_new_winner_that_came_before_the_replay_ended(tmp_path):
    search = probe_search(TPESearchCV, tmp_path, warm_start=True).fit(X, y)
    set_trap(tmp_path, "ctrl-c", x=0.31)
    with ctrl_c_expected():
        search.set_params(initial_params=[{"x": 0.3}, {"x": 0.31}]).fit(X, y)
    assert search.best_params_ == {"x": 0.3}


@every_class
def test_a_checkpointed_search_outlives_a_second_fit_that_is_refused(kind, tmp_path):
    search = probe_search(kind, checkpoint=tmp_path).fit(X, y)
    expected = table(search)
    with pytest.raises(ValueError, match="n_jobs"):
        search.set_params(n_jobs=0).fit(X, y)
    assert table(search) == expected


def test_an_error_brings_back_no_table_that_lacks_the_new_rows(tmp_path):
    search = probe_search(TPESearchCV, tmp_path, warm_start=True, racing=False)
    search.set_params(n_iter=2, error_score="raise").fit(X, y)
    set_trap(tmp_path, "raise", nth=20)
    with pytest.raises(ValueError, match="trapped"):
        search.set_params(n_iter=9).fit(X, y)
    assert not hasattr(search, "cv_results_")


@pytest.mark.filterwarnings("error:Scoring failed for each of the first")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_mended_scorer_is_not_warned_of_again(tmp_path):
    def scorer(model, X, y):
        return float(Path(model.folder, "needed").read_text()) * model.x

    search = probe_search(TPESearchCV, tmp_path, checkpoint=tmp_path, scoring=scorer)
    with pytest.raises(UserWarning, match="FileNotFoundError"):
        search.fit(X, y)
    (tmp_path / "needed").write_text("2")
    assert search.fit(X, y).best_score_ > 0


@every_class
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_search_saved_with_skops_goes_on(kind, tmp_path):
    skops = pytest.importorskip("skops.io")
    set_trap(tmp_path, "raise", x=0.5)
    search = probe_search(kind, tmp_path, warm_start=True).fit(X, y)
    saved, n_fits = skops.dumps(search), len(fits(tmp_path))
    loaded = skops.loads(saved, trusted=skops.get_untrusted_types(data=saved))
    assert table(loaded) == table(search)
    assert table(loaded.fit(X, y)) == table(search)
    assert len(fits(tmp_path)) == n_fits


@every_class
@pytest.mark.filterwarnings("error")
def test_an_earlier_winner_that_is_passed_by_is_named(kind):
    search = probe_search(kind, initial_params={"x": 0.3}, warm_start=True).fit(X, y)
    lengthen(search).fit(X, y)
    with pytest.warns(UserWarning, match=r"earlier run .* with \{'x': 0\.3\}"):
        search.set_params(initial_params=None).fit(X, y)


@pytest.mark.filterwarnings("error:An earlier run", "ignore:The search ended before")
def test_what_was_run_ahead_of_a_stop_by_patience_is_no_earlier_winner():
    options = {"initial_params": [{"x": 0.5}, {"x": 0.9}, {"x": 0.3}], "racing": False}
    search = probe_search(TPESearchCV, warm_start=True, **options).fit(X, y)
    assert search.set_params(patience=1).fit(X, y).best_params_ == {"x": 0.5}


@pytest.mark.filterwarnings("error")
def test_an_earlier_winner_that_a_small_rung_drops_is_named():
    def scorer(model, X, y):
        return -model.x if model.level_ else model.x

    class Shy(Probe):
        def fit(self, X, y):
            self.level_ = len(X) < 90
            return self

    options = {"estimator": Shy(), "scoring": scorer, "warm_start": True}
    search = probe_search(HyperbandSearchCV, initial_params={"x": 1.0}, **options)
    search.set_params(min_resources=90, n_cycles=2).fit(X, y)
    with pytest.warns(UserWarning, match="earlier run scored 1 with"):
        search.set_params(min_resources=10).fit(X, y)


@pytest.mark.filterwarnings("error")
def test_the_objective_names_no_earlier_winner_if_it_picks_none():
    options = {"initial_params": {"x": 0.3}, "warm_start": True}
    search = probe_search(TPESearchCV, refit=lambda results: 0, **options).fit(X, y)
    assert search.set_params(initial_params=None).fit(X, y).best_index_ == 0
