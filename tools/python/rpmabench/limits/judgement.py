# SPDX-License-Identifier: BSD-3-Clause
"""What is said of one measurement's limit."""

from dataclasses import dataclass
from enum import StrEnum

from rpmabench.model.metrics import number
from rpmabench.model.point import AnySetting
from rpmabench.util.document import Scalar


class Limit(StrEnum):
    LINK = "link"
    PCIE = "pcie"
    DEPTH = "depth"
    READS = "reads_in_flight"
    OVERLOAD = "overload"
    INITIATOR_CPU = "initiator_cpu"
    TARGET_CPU = "target_cpu"
    MEMORY = "memory"
    DISK = "disk"
    NETWORK = "network"
    UNKNOWN = "unknown"

    @property
    def title(self) -> str:  # type: ignore[override]
        return TITLES[self]


TITLES = {
    Limit.LINK: "the link",
    Limit.PCIE: "PCIe",
    Limit.DEPTH: "the number of I/Os in flight",
    Limit.READS: "the card's reads in flight",
    Limit.OVERLOAD: "too many threads or I/Os in flight",
    Limit.INITIATOR_CPU: "the initiator's CPU",
    Limit.TARGET_CPU: "the target's CPU",
    Limit.MEMORY: "the target's memory",
    Limit.DISK: "the target's disk",
    Limit.NETWORK: "pauses or losses in the network",
    Limit.UNKNOWN: "unknown",
}


@dataclass(frozen=True)
class Ceiling:
    """The most that one part of the pair lets a point do."""

    limit: Limit
    iops: float
    gbit_s: float
    # What was measured, as a share of it.
    share: float
    # What it was worked out from.
    basis: str
    # What would raise it: more of these settings, or something else.
    settings: tuple[AnySetting, ...]
    advice: str

    def __str__(self) -> str:
        rate = f"{number(self.gbit_s)} Gb/s" if self.gbit_s >= 1 else f"{self.iops:,.0f} IOPS"
        return f"{self.share:.0%} of the {rate} that {self.basis} can do"


@dataclass(frozen=True)
class Judgement:
    limited_by: Limit
    # The ceiling that limits it, or where none does, the lowest.
    nearest: Ceiling | None
    # The evidence, and what to try, each as a clause. Either is empty if there is nothing to say.
    reason: str = ""
    advice: str = ""
    # It is above a ceiling of the hardware, so the figure or the facts are wrong.
    is_suspect: bool = False

    @property
    def share(self) -> float | None:
        return self.nearest.share if self.nearest else None

    def fields(self) -> dict[str, Scalar]:
        """As the export names them."""
        found: dict[str, Scalar] = {"limited_by": self.limited_by}
        if self.share is not None:
            found["limit_share"] = round(self.share, 3)
        if self.is_suspect:
            found["suspect"] = True
        return found


def changed(before: Limit, after: Limit) -> str:
    """Empty unless both are known, and differ."""
    if before is after or Limit.UNKNOWN in (before, after):
        return ""
    return f"its limit was {before.title}, and is now {after.title}"
