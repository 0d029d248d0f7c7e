# SPDX-License-Identifier: BSD-3-Clause
"""A card's PCIe link, and how much data it can carry."""

from dataclasses import dataclass

# The share of the bits that is data, by GT/s: 8b/10b, then 128b/130b, and from 64 on FLITs.
CODING = {2.5: 8 / 10, 5: 8 / 10, 8: 128 / 130, 16: 128 / 130, 32: 128 / 130}
FLIT_CODING = 242 / 256
# Each packet's header, sequence number, CRC and framing.
PACKET_OVERHEAD_BYTES = 24
# What most servers set. It is assumed where the register could not be read.
USUAL_PAYLOAD_BYTES = 256


@dataclass(frozen=True)
class Lanes:
    speed_gt_s: float
    width: int

    def __str__(self) -> str:
        return f"{self.speed_gt_s:g} GT/s x{self.width}"

    @property
    def gbit_s(self) -> float:
        """In each direction, with the packets' overhead still in it."""
        return self.speed_gt_s * self.width * CODING.get(self.speed_gt_s, FLIT_CODING)


@dataclass(frozen=True)
class Pcie:
    current: Lanes
    # What the card could do.
    possible: Lanes | None
    # The slowest link between the card and the CPU, which may be the card's own.
    narrowest: Lanes
    max_payload_bytes: int | None

    @property
    def payload_bytes(self) -> int:
        return self.max_payload_bytes or USUAL_PAYLOAD_BYTES

    @property
    def data_gbit_s(self) -> float:
        """Of large transfers."""
        share = self.payload_bytes / (self.payload_bytes + PACKET_OVERHEAD_BYTES)
        return self.narrowest.gbit_s * share

    @property
    def remedy(self) -> str:
        if self.narrowest.gbit_s < self.current.gbit_s:
            return f"move the card out from under the PCIe bridge that runs at {self.narrowest}"
        if self.possible and self.current.gbit_s < self.possible.gbit_s:
            return f"reseat the card, or move it to a PCIe slot of {self.possible}, which it can do"
        return "use a card with a faster PCIe interface, as this one runs at its best"
