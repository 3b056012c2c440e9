"""The README and the manual: their examples run, and their links lead somewhere."""

import re
import runpy
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(?P<language>\w*)\n(?P<code>.*?)^\1```$", re.M | re.S)
# A block that imports one of these is passed over where it is missing.
BLOCK_MAY_LACK = {"hyperopt", "optuna", "optuna_integration", "skopt"}
# Later blocks build on one that imports these, so the rest of the page is skipped.
PAGE_MAY_LACK = {"dask", "distributed", "lightgbm", "matplotlib", "pandas", "xgboost"}


def examples(page):
    """Yield a page's Python blocks, compiled so that tracebacks point into the page."""
    text = page.read_text()
    for block in FENCE.finditer(text):
        if block["language"] == "python":
            padding = "\n" * text.count("\n", 0, block.start("code"))
            yield compile(padding + textwrap.dedent(block["code"]), page, "exec")


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


# OptunaSearchCV warns of itself, and of a module of Optuna's that it calls.
@pytest.mark.filterwarnings("ignore:OptunaSearchCV is experimental")
@pytest.mark.filterwarnings("ignore:`optuna.terminator` module:FutureWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        try:
            exec(example, namespace)
        except ModuleNotFoundError as error:
            if error.name in PAGE_MAY_LACK:
                pytest.skip(f"{error.name} is not installed")
            if error.name not in BLOCK_MAY_LACK:
                raise


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_readme_lists_every_page():
    readme = prose(PAGES[0])
    assert [p.name for p in PAGES[1:] if f"(docs/{p.name})" not in readme] == []


def test_quickstart_prints_a_good_winner(capsys):
    runpy.run_path(str(ROOT / "docs" / "examples" / "quickstart.py"))
    printed = capsys.readouterr().out
    assert "svc__C = " in printed
    assert float(re.search(r"Held-out accuracy: (.*)", printed)[1]) > 0.95
