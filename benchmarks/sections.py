"""Write generated Markdown into the marked sections of a page."""

from collections.abc import Iterable
from pathlib import Path

from benchmarks import DOCS


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def write_section(name: str, text: str, page: Path = DOCS / "benchmarks.md") -> None:
    """Replace what lies between `<!-- begin name -->` and `<!-- end name -->`."""
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, _, rest = page.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise ValueError(
            f"{page} has no section {name!r}: add the lines {begin} and {end}."
        )
    page.write_text(f"{before}{begin}\n{text}\n{end}{after}")
