# SPDX-License-Identifier: BSD-3-Clause
"""Writes a pair file, with comments on what the user may choose."""

import json
from collections.abc import Iterator, Mapping

from rpmabench.discovery.links import Route
from rpmabench.model.offers import LinkOffer, Offers, PlaceOffer
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.util.inputs import FORMAT

MIB = 1 << 20
# A folder with less room than this limits the regions to half of its room.
AMPLE_BYTES = 64 << 30
LEAST_BYTES = 64 * MIB
TARGET_CHOICES = (
    '# ddio = "off"  # if you know it; "switch" lets a run set it, on Skylake-SP and Cascade Lake',
    '# power_cycle = "COMMAND"  # cuts its power and turns it on again, for rpmabench verify',
)


def entry(key: str, value: object) -> str:
    """A string of JSON's is one of TOML's."""
    return f"{key} = {json.dumps(str(value), ensure_ascii=False)}"


def objection(place: PlaceOffer, link: LinkOffer) -> str:
    """Why it is left for the user to choose."""
    memory, record = place.memory, place.kind.record
    if memory.problem:
        return f"it {memory.problem}"
    if not record.is_folder:
        return "A RUN OVERWRITES IT" + (f", and it holds {memory.holds}" if memory.holds else "")
    if memory.volatile:
        return "a power cut empties it"
    if record.needs_paging and link.link.on_demand_paging is False:
        return "the card lacks the on-demand paging that it needs"
    return "it is nearly full" if (memory.size_bytes or 0) < LEAST_BYTES else ""


def memory_lines(offers: Offers, link: LinkOffer) -> Iterator[str]:
    """Of each kind, it names the first folder that will do."""
    named: dict[str, int] = {}
    for place in offers.places:
        if place.memory.size_bytes == 0 and not place.kind.record.is_folder:
            continue  # such as a zram that is not set up
        size_bytes = place.memory.size_bytes or 0
        size = f"{size_bytes // MIB:,} MiB; " if size_bytes else ""
        why_not = objection(place, link) or ("another choice" if place.kind in named else "")
        if why_not:
            yield f"# {entry(place.kind, place.path)}  # {size}{why_not}"
        else:
            named[place.kind] = size_bytes
            yield f"{entry(place.kind, place.path)}  # {size}a run adds one file, and removes it"
    if not named:
        yield "# With no memory named, runs use its DRAM, which a power cut empties."
    elif (room_bytes := min(named.values())) < AMPLE_BYTES:
        yield f"{entry('max_size', f'{room_bytes // 2 // MIB}MiB')}  # half of the least room above"


def host_lines(host: Host, offers: Offers, link: LinkOffer) -> Iterator[str]:
    yield entry("exec", host.exec) if host.exec else entry("ssh", host.ssh)
    if isinstance(host, Target):
        yield f"{entry('address', link.network.ip)}  # {link.link.device} on {link.link.interface}"
        yield from memory_lines(offers, link)
        yield from TARGET_CHOICES


def text_of(pair: Pair, offers: Mapping[str, Offers], route: Route) -> str:
    lines = ["# Written by rpmabench init. docs/pairs.md describes each key.", f"format = {FORMAT}"]
    if pair.ssh_config:
        lines.append(entry("ssh_config", pair.ssh_config))
    lines.append("# tos = 106  # on RoCE, the network's lossless class; this one is priority 3")
    for role, hosts in (("target", pair.targets), ("initiator", pair.initiators)):
        for host in hosts:
            lines += ["", f"[[{role}]]" if len(hosts) > 1 else f"[{role}]"]
            lines += host_lines(host, offers[host.name], route.ends[host.name])
    return "\n".join(lines) + "\n"
