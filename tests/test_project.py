"""The rules of docs/contributing.md on imports and on the oldest versions."""

import ast
import re
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "sklearn_hpo"


def imports():
    """Yield each source file's path in the package, with each name that it imports."""
    for path in sorted(PACKAGE.rglob("*.py")):
        package = ".".join(path.parent.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                prefix = ""
            elif isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                prefix = resolve_name(module, package) + "."
            else:
                continue
            for alias in node.names:
                yield path.relative_to(PACKAGE), (prefix + alias.name).split(".")


def layer_of(path):
    return Path(path.parts[0]).stem


def test_folders_import_only_from_those_above():
    manual = (ROOT / "docs" / "contributing.md").read_text()
    layers = [*re.findall(r"^\| `(\w+)(?:/|\.py)` \|", manual, re.M), "__init__"]
    assert set(layers) == {layer_of(path) for path, _ in imports()}
    upward = [
        f"{path} imports {'.'.join(name)}"
        for path, name in imports()
        if name[0] == PACKAGE.name
        and layer_of(path) != "__init__"
        and name[1] not in layers[: layers.index(layer_of(path)) + 1]
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("library", "home"),
    [("sklearn", "sklearn_internals.py"), ("joblib", "execution/joblib_internals.py")],
)
def test_private_imports_stay_in_one_file(library, home):
    importers = {
        path.as_posix()
        for path, name in imports()
        if name[0] == library
        and any(re.match(r"_[^_]|externals$", part) for part in name)
    }
    assert importers == {home}


def test_oldest_versions_are_the_lower_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = project["dependencies"] + extras["plot"] + extras["dask"] + extras["test"]
    lines = (ROOT / ".ci" / "oldest.txt").read_text().splitlines()
    pinned = [line for line in lines if line and not line.startswith("#")]

    def versions(requirements, operator):
        return {
            requirement.name: Version(clause.version)
            for requirement in map(Requirement, requirements)
            for clause in requirement.specifier
            if clause.operator == operator
        }

    assert versions(pinned, "==") == versions(wanted, ">=")
