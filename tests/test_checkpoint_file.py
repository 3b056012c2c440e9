"""The journal on disk: cut, damaged, newer, full, locked, and of version 1."""

import importlib
import json
import logging
import math
import shutil
import signal
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from sklearn_hpo import HyperbandSearchCV, Real, TPESearchCV
from sklearn_hpo.journal import libraries
from sklearn_hpo.journal.checkpoint import open_checkpoint
from sklearn_hpo.journal.journal import Journal
from sklearn_hpo.schedulers.records import Outcome, Status
from sklearn_hpo.search import resuming
from tests.estimators import BRACKET_SEARCHES
from tests.long_runs import X, every_class, fits, probe_search, table, y

VERSION_1 = Path(__file__).parent / "data" / "journal_v1.jsonl"


def finished(kind, tmp_path):
    """Return a search that has run, and its journal."""
    search = probe_search(kind, tmp_path, checkpoint=tmp_path / "journal").fit(X, y)
    (path,) = search.checkpoint.iterdir()
    return search, path


@every_class
def test_a_journal_cut_at_any_byte_resumes_to_the_same_table(kind, tmp_path):
    search, path = finished(kind, tmp_path)
    content, expected, whole = path.read_bytes(), table(search), fits(tmp_path)

    @settings(max_examples=15, deadline=None, derandomize=True, database=None)
    @given(st.integers(0, len(content)))
    def resume(n_bytes):
        path.write_bytes(content[:n_bytes])
        (tmp_path / "fits").write_text("")
        assert table(search.fit(X, y)) == expected
        n_kept = max(content[:n_bytes].count(b"\n") - 1, 0)
        assert fits(tmp_path) == whole[n_kept:]
        assert (
            len(list(map(json.loads, path.read_bytes().splitlines()))) == len(whole) + 1
        )

    resume()


@every_class
def test_half_a_parallel_journal_resumes_without_its_models(kind, tmp_path):
    forest = ExtraTreesRegressor(n_estimators=3, random_state=0)
    search = probe_search(kind, None, 1, forest, {"max_features": Real(0.1, 1)})
    if kind in BRACKET_SEARCHES:
        search.set_params(resource="n_estimators", min_resources=1)
    with parallel_config(backend="threading"):
        expected = table(search.set_params(n_jobs=3, checkpoint=tmp_path).fit(X, y))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert table(search.set_params(n_jobs=1).fit(X, y)) == expected


def test_every_cut_keeps_exactly_the_whole_lines(tmp_path):
    content = b"".join(VERSION_1.read_bytes().splitlines(keepends=True)[:2])
    name = json.loads(content.splitlines()[0])["fingerprint"]
    for n_bytes in range(len(content) + 1):
        (tmp_path / f"{name}.jsonl").write_bytes(content[:n_bytes])
        with open_checkpoint(tmp_path, journal := Journal(name, 0, 0)):
            assert len(journal.outcomes) == max(content[:n_bytes].count(b"\n") - 1, 0)
        assert (tmp_path / f"{name}.jsonl").read_bytes().endswith(b"\n")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"fold": 1', '"fold": 2', 1), "damaged at line 3"),
        (lambda text: text.replace("\n", "\n\0\0\n", 1), "damaged at line 2"),
        (lambda text: text.replace("\n", "\n[]\n", 1), "damaged at line 2"),
        (lambda text: text.replace('"seed": 0', '"seed": 1'), "damaged at line 1"),
        (lambda text: "somebody's notes", "damaged at line 1"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade"),
        (lambda text: VERSION_1.read_text(), "another search's journal"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_left_as_it_is(damage, message, tmp_path):
    search, path = finished(HyperbandSearchCV, tmp_path)
    path.write_text(content := damage(path.read_text()) + '{"torn')
    with pytest.raises(ValueError, match=message):
        search.fit(X, y)
    assert path.read_text() == content


@every_class
def test_a_full_disk_loses_nothing(kind, tmp_path):
    resource = pytest.importorskip("resource")
    search = probe_search(kind, checkpoint=tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with pytest.raises(OSError, match="make room, then fit again"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
        try:
            search.fit(X, y)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
    (path,) = tmp_path.iterdir()
    kept = path.read_bytes().rpartition(b"\n")[0]
    assert search.cv_results_["n_splits_evaluated"].sum() == kept.count(b"\n") > 5
    assert table(search.fit(X, y)) == table(probe_search(kind).fit(X, y))
    assert path.read_bytes().startswith(kept)


def test_a_failed_flush_is_reported_and_keeps_the_results(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr("os.fsync", fail)
    search = probe_search(TPESearchCV, checkpoint=tmp_path)
    with pytest.warns(UserWarning, match="may lack its latest fits.*Input/output"):
        search.fit(X, y)
    assert table(search) == table(probe_search(TPESearchCV).fit(X, y))


def test_a_second_writer_is_refused(tmp_path):
    search, path = finished(TPESearchCV, tmp_path)
    content = path.read_bytes()
    with (
        open_checkpoint(path.parent, Journal(path.stem, 0, 0)),
        pytest.raises(RuntimeError, match="Another search is writing"),
    ):
        search.fit(X, y)
    assert path.read_bytes() == content
    assert search.fit(X, y).stop_reason_ == "n_iter"


def test_a_file_is_refused_as_the_directory(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="must be a directory"):
        probe_search(TPESearchCV, checkpoint=tmp_path / "file").fit(X, y)


def test_scores_survive_as_strict_json(tmp_path):
    scores = {"a": 0.1 + 0.2, "b": -math.inf, "c": None, "é\n": math.nan}
    outcome = Outcome(Status.FAILED, math.nan, scores, 1e-320, error="one\ntwo \udc80")
    with open_checkpoint(tmp_path, Journal("name", 1, 2)) as checkpoint:
        checkpoint.append(("x", 0, None), outcome)
    for line in (tmp_path / "name.jsonl").read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)
    with open_checkpoint(tmp_path, journal := Journal("name", 0, 0)):
        assert repr(journal) == repr(Journal("name", 1, 2, {("x", 0, None): outcome}))


@pytest.mark.parametrize("names", ["a a-b a-b-c", "a a-b-c", "a-b a-b-c"])
def test_a_journal_follows_its_fingerprint_through_the_releases(names, tmp_path):
    for fold, name in enumerate(names.split()):
        with open_checkpoint(tmp_path, journal := Journal(name, 0, 0)) as checkpoint:
            assert len(journal.outcomes) == fold
            checkpoint.append(("x", fold, None), Outcome(Status.FAILED))
        assert [path.stem for path in tmp_path.iterdir()] == [name]


def test_a_new_name_in_the_header_spares_the_first_fit(tmp_path):
    for seed in range(12):  # for checksums of several lengths
        folder = tmp_path / str(seed)
        with open_checkpoint(folder, Journal("old", seed, 0)) as checkpoint:
            checkpoint.append(("x", 0, None), Outcome(Status.FAILED))
        for former_names in (lambda: ["old"]), list:
            with open_checkpoint(folder, journal := Journal("new", 0, 0), former_names):
                assert list(journal.outcomes) == [("x", 0, None)]


def test_a_journal_that_differs_in_a_suffix_is_left_with_a_warning(tmp_path):
    with open_checkpoint(tmp_path, Journal("a-b", 0, 0)) as checkpoint:
        checkpoint.append(("x", 0, None), Outcome(Status.FAILED))
    with (
        pytest.warns(UserWarning, match="starts afresh"),
        open_checkpoint(tmp_path, journal := Journal("a-c", 0, 0)),
    ):
        assert not journal.outcomes
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a-b", "a-c"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("suffix", ["", "-0123456789abcdef"])
def test_a_version_1_journal_still_resumes(suffix, tmp_path, monkeypatch):
    # The true fingerprint holds the libraries' versions, so the stored one stands in.
    name = json.loads(VERSION_1.read_text().splitlines()[0])["fingerprint"]
    monkeypatch.setattr(resuming, "fingerprint", lambda *_: name + suffix)
    shutil.copy(VERSION_1, tmp_path / f"{name}.jsonl")
    space = {"x": [0.25, 0.5, 0.75, 1.0]}
    search = probe_search(
        TPESearchCV,
        tmp_path,
        space=space,
        racing=False,
        fit_timeout=1,
        checkpoint=tmp_path,
    )
    results = search.fit(X, y).cv_results_
    assert not fits(tmp_path)
    assert [path.stem for path in tmp_path.glob("*.jsonl")] == [name + suffix]
    search.fit(X, y)
    assert not fits(tmp_path)
    assert dict(zip(results["param_x"], results["status"], strict=True)) == {
        0.25: "complete",
        0.5: "complete",
        0.75: "crashed",
        1.0: "timeout",
    }
    assert search.best_score_ == pytest.approx(-0.05)


def list_libraries_in(monkeypatch, folders):
    monkeypatch.setattr(libraries, "_listed_folders", lambda: tuple(folders))
    monkeypatch.setattr(libraries, "_folders", cache(libraries._folders.__wrapped__))


def test_a_standard_library_that_is_listed_by_a_link_is_one(tmp_path, monkeypatch):
    def scorer(model, X, y):
        logging.getLogger("scorer").debug("scoring")
        return model.score(X, y)

    packages = [one for one in libraries._listed_folders() if "-packages" in one]
    list_libraries_in(monkeypatch, packages)
    search = TPESearchCV(Ridge(), {"alpha": [1, 2]}, checkpoint=tmp_path)
    with monkeypatch.context() as formerly:
        formerly.setattr(libraries, "by_folder", libraries.as_formerly)
        expected = search.fit(X, y).cv_results_
    (former,) = tmp_path.iterdir()
    for _ in range(2):  # the times show that no fit is run again
        np.testing.assert_equal(search.fit(X, y).cv_results_, expected)
    assert not former.exists()
    monkeypatch.setattr(libraries, "were_told_otherwise", lambda: False)
    np.testing.assert_equal(search.fit(X, y).cv_results_, expected)
    best = search.best_score_
    assert search.set_params(scoring=scorer).fit(X, y).best_score_ == best


def test_a_header_with_no_room_for_its_new_name_stays_as_it_is(tmp_path):
    for seed in range(20):  # the new checksum is longer about one time in four
        folder = tmp_path / str(seed)
        with open_checkpoint(folder, Journal("a" * 32, seed, 0)) as checkpoint:
            checkpoint.append(("{}", 0, None), Outcome(Status.COMPLETE, 1.0, 1.0))
        records = map(json.loads, checkpoint.path.read_text().splitlines())
        lines = [json.dumps(one, separators=(",", ":")) + "\n" for one in records]
        checkpoint.path.write_bytes("".join(lines).encode())
        for _ in range(2):
            journal = Journal("b" * 32, seed, 0)
            with open_checkpoint(folder, journal, lambda: ["a" * 32]):
                assert len(journal.outcomes) == 1


def test_a_project_inside_its_environment_is_no_library(tmp_path, monkeypatch):
    (tmp_path / "inside_the_prefix.py").write_text(
        "SCALE = 1\ndef scorer(model, X, y): return SCALE"
    )
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("inside_the_prefix")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    list_libraries_in(monkeypatch, [*libraries._listed_folders(), sys.prefix])
    options = {"checkpoint": tmp_path / "journal", "scoring": module.scorer}
    search = probe_search(TPESearchCV, tmp_path, **options)
    with libraries.told(libraries.as_formerly):
        search.fit(X, y)
    n_fits = len(fits(tmp_path))
    assert (search.fit(X, y).best_score_, len(fits(tmp_path))) == (1, n_fits)
    module.SCALE = 2
    assert search.fit(X, y).best_score_ == 2


def test_a_url_is_no_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="local directory"):
        TPESearchCV(Ridge(), {"alpha": [1]}, checkpoint="s3://bucket/run").fit(X, y)
    assert not list(tmp_path.iterdir())
