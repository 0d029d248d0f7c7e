# SPDX-License-Identifier: BSD-3-Clause
"""Chooses the RDMA link of a pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rpmabench.model.offers import LinkOffer
from rpmabench.util.inputs import CheckFailed


@dataclass(frozen=True)
class Route:
    """One way to join all hosts."""

    # By the host's name, the first target's first.
    ends: Mapping[str, LinkOffer]

    @property
    def first(self) -> LinkOffer:
        return next(iter(self.ends.values()))

    def merits(self) -> dict[str, float]:
        """The weightiest first, each under the reason that it gives to prefer this link."""
        links = [end.link for end in self.ends.values()]
        return {
            "it is up": all(link.is_active for link in links),
            "all hosts are on its subnet": len({e.network.network for e in self.ends.values()})
            == 1,
            "it has RDMA cards": not any(link.is_software for link in links),
            "it is faster": min(link.rate_gbit_s or 0 for link in links),
            "it has IPv4, which every perftest takes": self.first.network.version == 4,
        }

    def __str__(self) -> str:
        link = self.first.link
        speed = "software RDMA" if link.is_software else f"{link.rate_gbit_s or 0:g} Gb/s"
        return f"{self.first.network.network} ({link.device} on {link.interface}, {speed})"


def nearest(start: LinkOffer, offers: Sequence[LinkOffer]) -> LinkOffer | None:
    """On the same subnet, or else on one that a router may join to it."""
    kind = (start.link.fabric, start.network.version)
    alike = [offer for offer in offers if (offer.link.fabric, offer.network.version) == kind]
    return max(
        alike,
        key=lambda o: (
            o.network.ip in start.network.network,
            o.link.is_active,
            o.link.rate_gbit_s or 0,
        ),
        default=None,
    )


def routes(offers: Mapping[str, Sequence[LinkOffer]]) -> list[Route]:
    """The best first."""
    for host, own in offers.items():
        if not own:
            raise CheckFailed(
                f"the {host} has no RDMA port with an IP address; 'rdma link' there lists the "
                "ports, and 'ip address add' gives one an address"
            )
    first, *others = offers
    found = []
    for start in offers[first]:
        ends = {host: end for host in others if (end := nearest(start, offers[host]))}
        if len(ends) == len(others):
            found.append(Route({first: start, **ends}))
    if not found:
        raise CheckFailed("the hosts share no kind of RDMA link; compare their 'rdma link'")
    return sorted(found, key=lambda route: list(route.merits().values()), reverse=True)


def explanation(ranked: Sequence[Route]) -> list[str]:
    best, *others = ranked
    lines = [f"Link: {best}" + ("" if others else ", the only one")]
    if len({end.network.network for end in best.ends.values()}) > 1:
        lines.append("  The hosts are on different subnets, so a router must join them.")
    for other in others:
        better = (why for why, merit in best.merits().items() if merit > other.merits()[why])
        lines.append(f"  in place of {other}, as {next(better, 'it comes first, and is as good')}")
    return lines
