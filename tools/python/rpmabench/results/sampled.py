# SPDX-License-Identifier: BSD-3-Clause
"""Puts together what all sides of a point sampled beside their tool's own output."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from rpmabench.drivers.base import Output, is_client, is_server
from rpmabench.model.measurement import Caveat, Event, Happening, Measurement, Second
from rpmabench.model.metrics import Values
from rpmabench.model.point import Point
from rpmabench.model.terms import NvmeFabric
from rpmabench.results import counters, events, samples, seconds
from rpmabench.results.events import Told
from rpmabench.results.samples import CpuSample

# These share a host with another side, and so see the same counters.
SECOND_ON_ITS_HOST = ("load", "fill", "initiator")


@dataclass(frozen=True)
class SideSamples:
    counter_changes: counters.Changes = field(default_factory=dict)
    cpu: list[CpuSample] = field(default_factory=list)
    wire: Counter[str] = field(default_factory=Counter)
    seconds: list[Second] = field(default_factory=list)
    told: Told = field(default_factory=Told)
    kernel_warnings: list[str] = field(default_factory=list)


def read_sides(output: Output) -> dict[str, SideSamples]:
    sides = {}
    for path in sorted(output.folder.glob("*.samples")):
        with output.reading(path.name) as text:
            sides[path.stem] = SideSamples(
                samples.counter_changes(text),
                samples.cpu_samples(text),
                samples.wire_sums(text),
                seconds.of_side(text),
                events.of_client(text),
                samples.kernel_warnings(text),
            )
    return sides


def read_events(output: Output, clients: Sequence[SideSamples]) -> tuple[Event, ...]:
    found = [event for own in clients for event in own.told.events]
    if (output.folder / events.NAME).exists():
        with output.reading(events.NAME) as text:
            found = events.of_run(text) + found
    return tuple(sorted(dict.fromkeys(found), key=attrgetter("time_s")))


def disturbances(rows: Sequence[CpuSample], role: str) -> Values:
    use = samples.cpu_use(rows)
    return {f"{role}_steal_pct": use.steal_pct, f"{role}_irq_pct": use.irq_pct} if use else {}


def cpu_sums(hosts: Sequence[Sequence[CpuSample]], name: str) -> Values:
    """A sum that lacks a host was not measured."""
    uses = [use for rows in hosts if (use := samples.cpu_use(rows))]
    if not uses or len(uses) < len(hosts):
        return {}
    return {
        f"{name}_cpu_pct": sum(use.busy_pct for use in uses),
        f"{name}_kernel_pct": sum(use.kernel_pct for use in uses),
    }


def cpu_values(sides: dict[str, SideSamples], runtime_s: float | None, client_role: str) -> Values:
    """Without a runtime, there is only what disturbed the first hosts over the whole point."""
    server, client = (sides.get(name, SideSamples()).cpu for name in ("server", "client"))
    server = samples.of_server(server, runtime_s or math.inf)
    values = disturbances(samples.of_client(client, runtime_s or math.inf), client_role)
    values |= disturbances(server, "target")
    if not runtime_s:
        return values
    if use := samples.cpu_use(server):
        values["target_cpu_pct"] = use.busy_pct
    servers = [samples.of_server(sides[name].cpu, runtime_s) for name in sides if is_server(name)]
    clients = [samples.under_load(sides[name].cpu, runtime_s) for name in sides if is_client(name)]
    if client_role == "target":
        return values | cpu_sums(clients, "all_targets")
    return values | cpu_sums(servers, "all_targets") | cpu_sums(clients, "initiator")


def loss_caveats(m: Measurement) -> list[Caveat]:
    """The engines also count the targets that are lost at the end, which has no time."""
    at_the_end = m.conditions.notes.get("targets_lost", 0) if m.conditions else 0
    is_unexplained = str(at_the_end) not in (("0", "1") if m.ran.fault else ("0",))
    return [Caveat.LOST_TARGET] if is_unexplained or events.lost_unplanned(m.events) else []


def with_warnings(measurement: Measurement, warnings: Sequence[str]) -> Measurement:
    """The first that has words is a note. The sides' samples hold them all."""
    if not warnings:
        return measurement
    if conditions := measurement.conditions:
        first = next((line for line in warnings if "cut here" not in line), warnings[0])
        shown = "".join(filter(str.isprintable, first))
        conditions = replace(conditions, notes={**conditions.notes, "kernel_warning": shown})
    caveats = (*measurement.caveats, Caveat.KERNEL_WARNED)
    return replace(measurement, conditions=conditions, caveats=caveats)


def added_to(m: Measurement, output: Output, crosses_link: bool) -> Measurement:
    """A client whose I/Os cross no link runs on the target."""
    sides, runtime_s = read_sides(output), m.ran.known(Point.runtime_s)
    clients = [own for name, own in sides.items() if is_client(name)]
    happened = read_events(output, clients)
    # Samples are dated from their side's end, which for a lost target's is not the point's.
    for event in happened:
        name = event.target.replace("target", "server")
        if event.kind in (Happening.FAULT, Happening.LOST) and name in sides:
            sides[name] = replace(sides[name], cpu=[])
    values = m.values | cpu_values(sides, runtime_s, "initiator" if crosses_link else "target")
    if crosses_link and m.ran.fabric is NvmeFabric.RDMA:
        hosts = [own for name, own in sides.items() if name not in SECOND_ON_ITS_HOST]
        values |= counters.values_of([own.counter_changes for own in hosts])
    wire = sum((own.wire for own in clients), Counter[str]())
    values |= samples.wire_values(wire) | samples.wait_values(wire, "initiator")
    values |= samples.wait_values(sides.get("server", SideSamples()).wire, "target")
    each_second = seconds.of_sides(own.seconds for own in clients)
    target_cpu = {
        name.replace("server", "target"): spans
        for name, own in sides.items()
        if is_server(name) and runtime_s and (spans := samples.cpu_spans(own.cpu, runtime_s))
    }
    values |= seconds.values_of(each_second) | events.fault_values(happened, each_second)
    values |= events.duration_values([own.told for own in clients])
    m = replace(m, values=values, seconds=each_second, target_cpu=target_cpu, events=happened)
    m = replace(m, caveats=(*m.caveats, *loss_caveats(m)))
    return with_warnings(m, [line for own in sides.values() for line in own.kernel_warnings])
