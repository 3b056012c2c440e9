"""The mark of a part that goes into a suffix of a fingerprint, and not into its stem.

A stem is what every release computes, and a release that covers more adds a suffix of
its own. So a journal that was written before some part was covered is still found.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any


class Since(IntEnum):
    """The releases that added a suffix, in the order of their suffixes."""

    V0_2_2 = 0
    V0_2_3 = 1
    V0_2_6 = 2
    V0_2_7 = 3
    V0_3_0 = 4


@dataclass(frozen=True)
class InSuffix:
    """A part of an object that earlier releases are blind to."""

    part: Any
    since: Since = Since.V0_2_2


def earlier_names(fingerprint: str) -> list[str]:
    """Return what earlier releases computed in its place, the latest first."""
    pieces = fingerprint.split("-")
    return ["-".join(pieces[:n]) for n in range(len(pieces) - 1, 0, -1)]
