# SPDX-License-Identifier: BSD-3-Clause
"""What is said of one measurement's limit."""

from dataclasses import dataclass

from rpmabench.model.metrics import number
from rpmabench.model.point import AnySetting
from rpmabench.model.terms import Worded
from rpmabench.util.document import Scalar


class Limit(Worded):
    LINK = "link", "the link"
    PCIE = "pcie", "PCIe"
    DEPTH = "depth", "the number of I/Os in flight"
    READS = "reads_in_flight", "the card's reads in flight"
    OVERLOAD = "overload", "too many threads or I/Os in flight"
    INITIATOR_CPU = "initiator_cpu", "the initiator's CPU"
    TARGET_CPU = "target_cpu", "the target's CPU"
    MEMORY = "memory", "the target's memory"
    DISK = "disk", "the target's disk"
    NETWORK = "network", "pauses or losses in the network"
    UNKNOWN = "unknown", "unknown"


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
    return f"its limit was {before.words}, and is now {after.words}"
