# SPDX-License-Identifier: BSD-3-Clause
"""What a host could bring to a pair. tools/host/offer-facts.sh gathers it."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from rpmabench.model.facts import Lines, LinkFacts, MemoryFacts
from rpmabench.model.media import Memory


@dataclass(frozen=True)
class LinkOffer:
    # An address on an RDMA port, with the length of its prefix.
    network: ipaddress.IPv4Interface | ipaddress.IPv6Interface
    link: LinkFacts


@dataclass(frozen=True)
class PlaceOffer:
    kind: Memory
    path: str
    memory: MemoryFacts


@dataclass(frozen=True)
class Offers:
    links: list[LinkOffer]
    places: list[PlaceOffer]

    @staticmethod
    def of(found: Mapping[str, str]) -> "Offers":
        offers = Offers([], [])
        for number in count(1):
            lines = Lines(found, f"offer.{number}.")
            if not (where := lines.text("where")):
                break
            if kind := lines.member("kind", Memory):
                memory = MemoryFacts.read(Lines(found, f"{lines.prefix}{kind}."))
                offers.places.append(PlaceOffer(kind, where, memory))
            elif lines.text("kind") == "link":
                offers.links.append(LinkOffer(ipaddress.ip_interface(where), LinkFacts.read(lines)))
        return offers
