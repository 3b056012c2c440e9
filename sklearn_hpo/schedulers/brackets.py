"""Hyperband's bracket table: Algorithm 1 of Li et al. (JMLR 2018), in integers.

A float logarithm would lose a bracket: log(243) / log(3) is just under 5.
"""

from dataclasses import dataclass

# The fewest settings of a small grid that get the full resource. Fewer is faster, and
# more often loses the best one on a small rung.
MIN_FINALISTS = 3


@dataclass(frozen=True)
class Rung:
    """How many candidates are trained, and on how much."""

    n_candidates: int
    n_resources: int


def resource_levels(min_resources: int, max_resources: int, factor: int) -> list[int]:
    """Return each rung's resource, rising to `max_resources` by steps of `factor`."""
    levels = [max_resources]
    while levels[0] // factor >= min_resources:
        levels.insert(0, levels[0] // factor)
    return levels


def bracket(n_candidates: int, levels: list[int], factor: int) -> list[Rung]:
    """Return the rungs of successive halving through `levels`."""
    return [
        Rung(max(n_candidates // factor**i, 1), n_resources)
        for i, n_resources in enumerate(levels)
    ]


def bracket_table(levels: list[int], factor: int) -> list[list[Rung]]:
    """Return one cycle of brackets, the most aggressive first."""
    s_max = len(levels) - 1
    table = []
    for s in range(s_max, -1, -1):
        n_candidates = -(-(s_max + 1) * factor**s // (s + 1))  # rounded up
        table.append(bracket(n_candidates, levels[s_max - s :], factor))
    return table


def n_candidates_in(table: list[list[Rung]]) -> int:
    return sum(rungs[0].n_candidates for rungs in table)


def with_at_least(n_candidates: int, table: list[list[Rung]]) -> list[list[Rung]]:
    """Repeat a cycle's brackets until they draw enough, or widen its only rung."""
    if len(table) == 1:
        return [[Rung(n_candidates, table[0][0].n_resources)]]
    return table * -(-n_candidates // n_candidates_in(table))


def only_bracket(n_candidates: int, levels: list[int], factor: int) -> list[Rung]:
    """Return the longest bracket for all of a small grid that has enough finalists.

    A cycle's first bracket may be bold, since later ones try settings like those that
    it dropped. A small grid has none left for them.
    """
    rungs = bracket(n_candidates, levels, factor)
    if len(rungs) == 1 or rungs[-1].n_candidates >= MIN_FINALISTS:
        return rungs
    return only_bracket(n_candidates, levels[1:], factor)


def shrink(rungs: list[Rung], n_candidates: int, factor: int) -> list[Rung]:
    """Refit a bracket to fewer candidates: it starts at the highest rung they fill."""
    start = max(i for i, rung in enumerate(rungs) if rung.n_candidates >= n_candidates)
    return bracket(n_candidates, [rung.n_resources for rung in rungs[start:]], factor)
