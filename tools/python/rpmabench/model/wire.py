# SPDX-License-Identifier: BSD-3-Clause
"""How much of a link's rate is left for data."""

import math

from rpmabench.model.facts import Fabric, LinkFacts

LARGEST_RDMA_MTU = 4096
# Preamble and gap 20, header 14, checksum 4.
ETHERNET_BYTES = 38
# IPv4 20, TCP 20, MPA 6 and DDP 14. They count towards the interface's MTU.
IWARP_BYTES = 60
HEADER_BYTES = {
    Fabric.INFINIBAND: 26,  # LRH 8, BTH 12, two CRCs 6
    Fabric.ROCE: ETHERNET_BYTES + 44,  # IPv4 20, UDP 8, BTH 12, CRC 4
    Fabric.IWARP: ETHERNET_BYTES + IWARP_BYTES,
}
# Up to FDR, InfiniBand's rates are those of the signal. This share of them is data.
CODING = {"SDR": 8 / 10, "DDR": 8 / 10, "QDR": 8 / 10, "FDR10": 1, "FDR": 64 / 66}


def rate_gbit_s(link: LinkFacts) -> float | None:
    if link.fabric is Fabric.INFINIBAND:
        return link.rate_gbit_s and link.rate_gbit_s * CODING.get(link.rate_name, 1)
    if link.speed_mbit_s:
        return link.speed_mbit_s / 1000
    # On Ethernet, drivers report SDR for any speed that they do not know.
    return None if link.is_software or link.rate_name == "SDR" else link.rate_gbit_s


def payload_bytes(link: LinkFacts) -> int:
    if link.fabric is Fabric.IWARP and link.mtu and link.mtu > IWARP_BYTES:
        return link.mtu - IWARP_BYTES
    return link.rdma_mtu or LARGEST_RDMA_MTU


def data_share(size_bytes: float, payload: int, header: int) -> float:
    """Of a transfer that is cut into packets."""
    return size_bytes / (size_bytes + header * math.ceil(round(size_bytes) / payload))


def data_gbit_s(link: LinkFacts, io_bytes: float) -> float | None:
    header = HEADER_BYTES[link.fabric or Fabric.ROCE]
    rate = rate_gbit_s(link)
    return rate and rate * data_share(io_bytes, payload_bytes(link), header)
