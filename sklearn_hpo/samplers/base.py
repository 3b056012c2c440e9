"""What a sampler is told, and what it answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sklearn_hpo.space.dimensions import Array

type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]

#: A branch of the space and a snapped point of its unit cube.
type Location = tuple[int, Array]


@dataclass(frozen=True)
class Evidence:
    """What is known of the candidates so far, which go by their index."""

    #: Shape (n,): the candidate of each result. A failure that too small a resource may
    #: have caused is no result.
    candidates: Indices
    #: Shape (n,): higher is better; NaN for a failure. A plateau's have been lowered.
    scores: Array
    #: Shape (n,): the standard error of each score, or 0 to take it as it stands.
    errors: Array
    #: The candidates that were proposed and have no result yet.
    pending: Indices
    #: Shape (n,): how far each result's resource is below the full one, which has 0.
    #: None in a search with no resource, where no candidate has two results.
    shortfalls: Array | None = None
    #: That of the resource on which the next candidate starts.
    next_shortfall: float = 0.0

    @property
    def is_flat(self) -> bool:
        """Whether there are several scores, and those of each resource are equal."""
        scores = self.scores
        levels = np.zeros(len(scores)) if self.shortfalls is None else self.shortfalls
        spreads = (np.ptp(scores[levels == level]) for level in np.unique(levels))
        return len(scores) > 1 and not any(spreads)


@dataclass(frozen=True)
class History:
    """Where every candidate so far lies."""

    #: Shape (n_candidates,).
    branches: Indices
    #: Shape (n_candidates, the widest branch's dimensions), padded with zeros.
    points: Array


class Sampler(Protocol):
    """A model of the scores that says where to look next.

    The points that it is told and that it suggests are enlarged: see `Branch.zoom`.
    """

    def suggest(
        self, history: History, evidence: Evidence, rng: np.random.Generator
    ) -> Iterator[Location]:
        """Return locations, the most promising first. They may have been tried.

        At least one score of `evidence` is finite.
        """


def thin(ranked: Indices, limit: int, n_best: int) -> Indices:
    """Cut indices, best first, to `limit`: the `n_best` and a spread of others."""
    if len(ranked) <= limit:
        return ranked
    spread = np.linspace(n_best, len(ranked) - 1, limit - n_best).astype(np.intp)
    return np.concatenate([ranked[:n_best], ranked[spread]])


def by_merit(
    offers: dict[int, tuple[Array, Array]], precedence: Indices
) -> Iterator[Location]:
    """Merge the branches' points: the highest `precedence` first, then by merit."""
    if not offers:
        return
    branches = np.concatenate([np.full(len(m), b) for b, (_, m) in offers.items()])
    rows = np.concatenate([np.arange(len(merits)) for _, merits in offers.values()])
    merits = np.concatenate([merits for _, merits in offers.values()])
    for index in np.lexsort([-merits, -precedence[branches]]):
        branch = int(branches[index])
        yield branch, offers[branch][0][rows[index]].copy()
