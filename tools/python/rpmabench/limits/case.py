# SPDX-License-Identifier: BSD-3-Clause
"""All that is known of one measurement when its ceilings are worked out."""

from dataclasses import dataclass, field

from rpmabench.limits.judgement import Ceiling, Limit
from rpmabench.limits.local import OwnRates
from rpmabench.model.facts import HostFacts
from rpmabench.model.metrics import Values
from rpmabench.model.point import AnySetting, Point


@dataclass(frozen=True)
class Port:
    """A host's RDMA port, and the share of the point's I/Os whose data crosses it each way."""

    host: str
    facts: HostFacts
    read_share: float
    write_share: float
    connections: int
    # How many RDMA reads its card lets one connection have in flight, in this host's role.
    max_reads: int | None

    @property
    def identity(self) -> tuple[str, str]:
        return self.facts.hostname or self.host, self.facts.link.address

    @property
    def busier_share(self) -> float:
        """Links carry both directions at once."""
        return max(self.read_share, self.write_share)


@dataclass(frozen=True)
class Case:
    point: Point
    values: Values
    iops: float
    # The mean, where sizes are mixed.
    io_bytes: float
    # The share of the bytes that were written.
    write_share: float
    # Empty if the point does not use the network.
    ports: tuple[Port, ...]
    # The most, over all threads and initiators. None if its threads differ.
    in_flight: int | None
    # The job set its own rate, and got it.
    is_paced: bool
    # What the run's other points, and other runs on its target, have shown.
    unloaded_us: float | None = None
    best_iops: float = 0
    own: OwnRates = field(default_factory=OwnRates)

    @property
    def gbit_s(self) -> float:
        return self.iops * self.io_bytes * 8 / 1e9

    def ceiling(
        self, limit: Limit, share: float, basis: str, *settings: AnySetting, advice: str = ""
    ) -> Ceiling:
        return Ceiling(
            limit, self.iops / share, self.gbit_s / share, share, basis, settings, advice
        )
