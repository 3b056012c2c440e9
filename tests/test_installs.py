"""Journals of code that an installer put in place, wherever that is."""

import hashlib
import importlib
import itertools
import os
import shutil
import sys

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from sklearn_hpo import TPESearchCV
from sklearn_hpo.journal import fingerprint, installs, libraries
from tests.long_runs import X, y

SCORER = """
from mine.helper import level
def scorer(model, X, y): return level()
"""
LOCKING_SCORER = """
import threading
LOCK = threading.Lock()
def scorer(model, X, y):
    with LOCK:
        return model.score(X, y)
"""
MINUTES = itertools.count(10**9, 60)
FROM_FOLDER = '{"url": "file:///project", "dir_info": {}}'
FROM_WHEEL = '{"url": "file:///mine.whl", "archive_info": {}}'


def unload():
    for name in [name for name in sys.modules if name.startswith("mine")]:
        del sys.modules[name]
    importlib.invalidate_caches()


def forget():
    """Do what a new process would."""
    unload()
    installs.origin.cache_clear()
    installs._hashes.cache_clear()
    installs._first_hashes.clear()


@pytest.fixture
def site(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path / "site"
    forget()


@pytest.fixture
def own_site(site, monkeypatch):
    """The same, as one of Python's own folders."""
    folders = (*libraries._folders(), os.path.normcase(site))
    monkeypatch.setattr(libraries, "_folders", lambda: folders)
    return site


def install(site, files, origin=None, listed=True, release="mine-1", then=forget):
    folder = f"{release}.dist-info"
    info = {f"{folder}/direct_url.json": origin} if origin else {}
    record = "".join(
        f"{path},sha256={hashlib.sha256(text.encode()).hexdigest()},1\n"
        for path, text in (files if listed else {}).items()
    )
    for path, text in {**files, **info, f"{folder}/RECORD": record}.items():
        (site / path).parent.mkdir(exist_ok=True)
        (site / path).write_text(text)
    moment = next(MINUTES)
    for path in site, site / folder:
        os.utime(path, (moment, moment))
    then()


def package(level):
    helper = f"def level(): return {level}"
    return {"mine/__init__.py": SCORER, "mine/helper.py": helper}


def run(site, scorer):
    options = {"scoring": scorer, "checkpoint": site.parent / "journals"}
    return TPESearchCV(Ridge(), {"alpha": [1, 2]}, **options).fit(X, y)


def scorer_of(name="mine"):
    return importlib.import_module(name).scorer


def through_the_module():
    module = importlib.import_module("mine")
    return lambda model, X, y: module.scorer(model, X, y)


def from_within():
    def scorer(model, X, y):
        import mine

        return mine.scorer(model, X, y)

    return scorer


@pytest.mark.parametrize(
    ("name", "path"),
    [("mine", "mine/__init__.py"), ("mine", "mine.py"), ("mine.part", "mine/part.py")],
)
@pytest.mark.parametrize("origin", [None, FROM_WHEEL])
def test_an_opaque_library_may_be_installed_anywhere(site, name, path, origin):
    install(site, {path: LOCKING_SCORER}, origin)
    first, again = (run(site, scorer_of(name)).cv_results_ for _ in range(2))
    np.testing.assert_equal(again, first)  # the times show that no fit is run again


@pytest.mark.parametrize("how", [{"listed": False}, {"origin": FROM_FOLDER}])
def test_an_editable_install_or_a_build_of_a_folder_is_never_opaque(site, how):
    install(site, {"mine.py": LOCKING_SCORER}, **how)
    with pytest.raises(TypeError, match="Cannot fingerprint"):
        run(site, scorer_of())


def test_an_edit_counts_in_a_package_that_is_installed_aside(site):
    install(site, package(1))
    assert run(site, scorer_of()).best_score_ == 1
    (site / "mine/helper.py").write_text("def level(): return 2")
    forget()
    assert run(site, scorer_of()).best_score_ == 2


@pytest.mark.parametrize("origin", [FROM_FOLDER, FROM_WHEEL])
@pytest.mark.parametrize("make", [scorer_of, through_the_module, from_within])
def test_a_new_build_of_the_same_version_starts_afresh(own_site, origin, make):
    install(own_site, package(1), origin)
    first = run(own_site, make()).cv_results_
    for script in "../bin/mine", "bin/mine":  # as pip and uv list it
        install(own_site, package(1) | {script: "#!/some/python"}, origin)
        np.testing.assert_equal(run(own_site, make()).cv_results_, first)
    install(own_site, package(2), origin)
    with pytest.warns(UserWarning, match="starts afresh"):
        assert run(own_site, make()).best_score_ == 2


def test_a_journal_that_knows_no_builds_resumes(own_site, monkeypatch):
    install(own_site, package(1), FROM_WHEEL)
    with monkeypatch.context() as formerly:
        formerly.setattr(fingerprint, "own_build", lambda module_name: [])
        first = run(own_site, scorer_of()).cv_results_
    (former,) = (own_site.parent / "journals").iterdir()
    np.testing.assert_equal(run(own_site, scorer_of()).cv_results_, first)
    assert not former.exists()


@pytest.mark.filterwarnings("ignore:The search starts afresh")
@pytest.mark.parametrize(
    "builds",
    [
        [("mine-1", None), ("mine-1", FROM_WHEEL)],
        [("mine-2", FROM_WHEEL), ("mine-3", FROM_WHEEL), ("mine-1", FROM_WHEEL)],
        [("mine-1", FROM_WHEEL), ("mine-2", None)],
    ],
    ids=["a patch", "old records stay", "back to the index"],
)
@pytest.mark.parametrize("then", [forget, unload], ids=["new process", "reloaded"])
def test_each_build_gets_its_own_scores(own_site, builds, then):
    for level, (release, origin) in enumerate(builds):
        install(own_site, package(level), origin, release=release, then=then)
        assert run(own_site, scorer_of()).best_score_ == level


@pytest.mark.filterwarnings("ignore:The search starts afresh")
def test_a_search_before_the_restart_leaves_no_scores_for_the_new_build(own_site):
    install(own_site, package(1), FROM_WHEEL)
    run(own_site, scorer_of())
    install(own_site, package(2), FROM_WHEEL, then=lambda: None)
    assert run(own_site, scorer_of()).best_score_ == 1
    forget()
    assert run(own_site, scorer_of()).best_score_ == 2


def test_a_wheel_stays_the_users_own_beside_an_opaque_library(site):
    install(site, {"mine_opaque.py": LOCKING_SCORER}, release="opaque-1")
    install(site, {"mine.py": "LEVEL = 1\ndef level(): return LEVEL"}, FROM_WHEEL)
    opaque, mine = scorer_of("mine_opaque"), importlib.import_module("mine")
    for mine.LEVEL in 1, 2:
        search = run(site, lambda *given: 0 * opaque(*given) + mine.level())
        assert search.best_score_ == mine.LEVEL


def test_a_package_of_conda_came_from_an_index(site):
    install(site, package(1), FROM_FOLDER)
    (site / "mine-1.dist-info/INSTALLER").write_text("conda")
    source = "mine", str(site / "mine/__init__.py")
    assert installs.origin(*source) is installs.Origin.INDEX
    assert not installs.build(*source)


def test_a_package_may_be_installed_in_a_zip(site, monkeypatch):
    install(site, package(1), FROM_WHEEL)
    monkeypatch.syspath_prepend(shutil.make_archive(site.parent / "app", "zip", site))
    assert "app.zip" in scorer_of().__code__.co_filename
    assert run(site, scorer_of()).best_score_ == 1
