"""Journals of code that an installer put in place, wherever that is."""

import hashlib
import importlib
import os
import shutil
import sys

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from sklearn_hpo import TPESearchCV
from sklearn_hpo.journal import installs, libraries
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
FROM_FOLDER = '{"url": "file:///project", "dir_info": {}}'
FROM_WHEEL = '{"url": "file:///mine.whl", "archive_info": {}}'


def forget():
    """Do what a new process would."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "mine"]:
        del sys.modules[name]
    installs._info.cache_clear()
    installs.direct_hashes.cache_clear()
    importlib.invalidate_caches()


@pytest.fixture
def site(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path / "site"
    forget()


def install(site, files, origin=None, listed=True):
    info = {"mine-1.dist-info/direct_url.json": origin} if origin else {}
    record = "".join(
        f"{path},sha256={hashlib.sha256(text.encode()).hexdigest()},1\n"
        for path, text in (files if listed else {}).items()
    )
    for path, text in {**files, **info, "mine-1.dist-info/RECORD": record}.items():
        (site / path).parent.mkdir(exist_ok=True)
        (site / path).write_text(text)
    forget()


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


@pytest.mark.parametrize(
    ("name", "path"),
    [("mine", "mine/__init__.py"), ("mine", "mine.py"), ("mine.part", "mine/part.py")],
)
def test_an_opaque_library_may_be_installed_anywhere(site, name, path):
    install(site, {path: LOCKING_SCORER})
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
@pytest.mark.parametrize("make", [scorer_of, through_the_module])
def test_a_new_build_of_the_same_version_starts_afresh(site, monkeypatch, origin, make):
    folders = (*libraries._folders(), os.path.normcase(site))
    monkeypatch.setattr(libraries, "_folders", lambda: folders)
    install(site, package(1))  # with no origin, it is named as 0.2.7 named it
    first = run(site, make()).cv_results_
    for script in "#!/one/python", "#!/another/python":
        install(site, package(1) | {"../bin/mine": script}, origin)
        np.testing.assert_equal(run(site, make()).cv_results_, first)
    install(site, package(2), origin)
    with pytest.warns(UserWarning, match="starts afresh"):
        assert run(site, make()).best_score_ == 2


def test_a_package_of_conda_came_from_an_index(site):
    install(site, package(1), FROM_FOLDER)
    (site / "mine-1.dist-info/INSTALLER").write_text("conda")
    source = "mine", str(site / "mine/__init__.py")
    assert installs.is_recorded(*source)
    assert not (installs.direct_hashes(*source) or installs.is_from_folder(*source))


def test_a_package_may_be_installed_in_a_zip(site, monkeypatch):
    install(site, package(1), FROM_WHEEL)
    monkeypatch.syspath_prepend(shutil.make_archive(site.parent / "app", "zip", site))
    assert "app.zip" in scorer_of().__code__.co_filename
    assert run(site, scorer_of()).best_score_ == 1
