# SPDX-License-Identifier: BSD-3-Clause
"""Each ceiling is a function of a case, which yields nothing where the facts do not tell."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from rpmabench.limits.case import Case
from rpmabench.limits.judgement import Ceiling, Limit
from rpmabench.model import wire
from rpmabench.model.methods import WRITE_METHODS, Flusher
from rpmabench.model.metrics import number
from rpmabench.model.pcie import PACKET_OVERHEAD_BYTES
from rpmabench.model.point import Point
from rpmabench.model.terms import Commit, Flush, NvmeFabric, Polling

# A CPU's ceiling is void if the same threads reached more than this many times it elsewhere.
MOST_SAVED_BY_DEPTH = 1.5


def link(case: Case) -> Iterator[Ceiling]:
    if case.point.known(Point.fabric) is NvmeFabric.TCP:
        return  # its packets are not RDMA's
    if len({port.identity for port in case.ports}) == 1:
        return  # with both roles on one port, the card loops the packets back
    for port in case.ports:
        facts = port.facts.link
        rate, most = wire.rate_gbit_s(facts), wire.data_gbit_s(facts, case.io_bytes)
        if not rate or not most:
            continue
        basis = f"the {port.host}'s link of {rate:.3g} Gb/s"
        advice = "use a faster link, or a second one"
        if wire.payload_bytes(facts) < min(case.io_bytes, wire.LARGEST_RDMA_MTU):
            advice = "raise the MTU for a little more, or use a faster link"
        share = case.gbit_s * port.busier_share / most
        # A connection stays on one member of a bond.
        reached = port.connections * (facts.member_speed_mbit_s or math.inf) / 1000
        if reached < rate:
            basis = (
                f"{reached:g} Gb/s of the {port.host}'s bond, with one member for each connection,"
            )
            yield case.ceiling(Limit.LINK, share * rate / reached, basis, Point.threads)
        else:
            yield case.ceiling(Limit.LINK, share, basis, advice=advice)


def pcie(case: Case) -> Iterator[Ceiling]:
    for port in case.ports:
        if slot := port.facts.pcie:
            data_share = wire.data_share(case.io_bytes, slot.payload_bytes, PACKET_OVERHEAD_BYTES)
            share = case.gbit_s * port.busier_share / (slot.narrowest.gbit_s * data_share)
            basis = f"the {port.host}'s PCIe link of {slot.narrowest}"
            yield case.ceiling(
                Limit.PCIE, share, basis, advice=f"on the {port.host}, {slot.remedy}"
            )


def memory(case: Case) -> Iterator[Ceiling]:
    if case.own.memory_gbit_s and case.write_share:
        # A local load writes to the same memory.
        written = case.gbit_s * case.write_share + 8 * case.values.get("store_gb_s", 0)
        basis = "the target's memory, by its best local writes,"
        advice = "interleave more modules, or write larger blocks in sequence"
        yield case.ceiling(Limit.MEMORY, written / case.own.memory_gbit_s, basis, advice=advice)


def disk(case: Case) -> Iterator[Ceiling]:
    """A point on the target itself is what shows these rates, and would be at them by itself."""
    if not case.ports or not case.write_share:
        return
    if gbit_s := case.own.disk_gbit_s:
        share = case.gbit_s * case.write_share / gbit_s
        basis = "the target's disk, by its best local writes,"
        yield case.ceiling(Limit.DISK, share, basis, advice="use a faster disk")
    if (sync_us := case.own.sync_us) and case.in_flight:
        point = case.point
        has_tail = point.method.record.appends and point.commit is not Commit.CHECKSUM
        syncs, advice = (2, "commit by a checksum, which takes one sync") if has_tail else (1, "")
        # At best, all that is in flight shares each sync.
        share = case.iops * case.write_share * syncs * sync_us / 1e6 / case.in_flight
        basis = f"the target's disk, at {number(sync_us)} µs for each sync,"
        settings = (Point.iodepth,) if case.in_flight > 1 else ()
        yield case.ceiling(Limit.DISK, share, basis, *settings, advice=advice)


def cpu_ceiling_holds(case: Case, busy: float) -> bool:
    """A deeper queue makes each I/O cheaper, so threads that never wait may still do much more."""
    return busy > 0 and case.best_iops <= MOST_SAVED_BY_DEPTH * case.iops / busy


def initiator_cpu(case: Case) -> Iterator[Ceiling]:
    busy = 1 - case.values.get("initiator_wait_pct", 100) / 100
    if cpu_ceiling_holds(case, busy):
        basis = "the initiator's threads, if they never waited,"
        yield case.ceiling(Limit.INITIATOR_CPU, busy, basis, Point.threads, Point.batch)


def target_busy_share(case: Case) -> float:
    """A thread that spins is always on its CPU, so that its CPU time says nothing."""
    point = case.point
    if "target_wait_pct" in case.values:
        return 1 - case.values["target_wait_pct"] / 100
    sleeps = point.known(Point.busy_wait_polling) is Polling.SLEEP
    if not sleeps or point.cpu_load_pct or point.local_threads:
        return 0
    initiators = max(1, len(case.ports) - point.targets)
    # The time is that of all the host's CPUs, with the interrupts that wake the threads.
    return min(1, case.values.get("target_cpu_pct", 0) / 100 / (point.threads * initiators))


def target_cpu(case: Case) -> Iterator[Ceiling]:
    is_served = case.point.flusher is Flusher.CPU and case.write_share and case.ports
    if is_served and cpu_ceiling_holds(case, busy := target_busy_share(case)):
        basis = "the target's threads, if they never waited,"
        able = (m.record for m in WRITE_METHODS if not m.record.obstacle_on(case.point.memory))
        by_card = " or ".join(own.title for own in able if own.flusher is Flusher.CARD)
        advice = f"use {by_card}, which needs no CPU on the target" if by_card else ""
        yield case.ceiling(Limit.TARGET_CPU, busy, basis, Point.threads, Point.batch, advice=advice)


def reads_per_io(case: Case) -> float:
    """The RDMA reads on one connection. A flush that the card serves is one, and covers a batch."""
    point, method = case.point, case.point.known(Point.method)
    if method and not method.record.has_engines:
        return 0
    flushes = 0.0
    if method and point.flusher is Flusher.CARD:
        flushes = {Flush.EACH: 1, Flush.BATCH: 1 / point.batch}.get(point.flush, 0)
    return (1 - case.write_share) / point.targets + case.write_share * flushes


def in_flight(case: Case) -> Iterator[Ceiling]:
    """By Little's law. Of a thread's queue, only as much is in flight as the card lets out."""
    if not case.in_flight or not case.unloaded_us:
        return
    point, each = case.point, f"at {number(case.unloaded_us)} µs each"
    share = case.iops * case.unloaded_us / 1e6 / case.in_flight
    reads = point.iodepth * reads_per_io(case)
    most = min((port.max_reads for port in case.ports if port.max_reads), default=math.inf)
    if reads < most:
        basis = f"{case.in_flight} I/Os in flight, {each},"
        yield case.ceiling(Limit.DEPTH, share, basis, Point.iodepth, Point.threads)
        return
    basis = f"the card's {most} reads or flushes on each connection, {each},"
    shares_flushes = case.write_share and point.flush is Flush.BATCH
    settings = (Point.threads, Point.batch) if shares_flushes else (Point.threads,)
    yield case.ceiling(Limit.READS, share * reads / most, basis, *settings)


@dataclass(frozen=True)
class Rule:
    # From this share of the ceiling on, a figure is at it.
    near: float
    # Past this share, a ceiling of the hardware makes the figure suspect, and any other is void.
    beyond: float
    is_hardware: bool = False


CEILINGS = (link, pcie, memory, disk, target_cpu, initiator_cpu, in_flight)
RULES = {
    Limit.LINK: Rule(near=0.9, beyond=1.03, is_hardware=True),
    # Descriptors, completions and flow control take their part, and the payload may be assumed.
    Limit.PCIE: Rule(near=0.85, beyond=1.06, is_hardware=True),
    Limit.MEMORY: Rule(near=0.85, beyond=1.15),
    Limit.DISK: Rule(near=0.75, beyond=1.15),
    Limit.TARGET_CPU: Rule(near=0.9, beyond=1),
    Limit.INITIATOR_CPU: Rule(near=0.9, beyond=1),
    # I/Os in flight together get in each other's way a little, or share a doorbell and a flush.
    Limit.DEPTH: Rule(near=0.75, beyond=1.5),
    Limit.READS: Rule(near=0.75, beyond=1.5),
}
