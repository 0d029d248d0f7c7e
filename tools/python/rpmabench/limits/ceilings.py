# SPDX-License-Identifier: BSD-3-Clause
"""Each ceiling is a function of a case, which yields nothing where the facts do not tell."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rpmabench.limits import wire
from rpmabench.limits.case import Case
from rpmabench.limits.judgement import Ceiling, Limit
from rpmabench.model.methods import Flusher
from rpmabench.model.metrics import number
from rpmabench.model.pcie import PACKET_OVERHEAD_BYTES
from rpmabench.model.point import Point
from rpmabench.model.terms import Polling

# A CPU's ceiling is void if the same threads reached more than this many times it elsewhere.
MOST_SAVED_BY_DEPTH = 1.5


def link(case: Case) -> Iterator[Ceiling]:
    if len({port.identity for port in case.ports}) == 1:
        return  # with both roles on one port, the card loops the packets back
    for port in case.ports:
        facts = port.facts.link
        if most := wire.data_gbit_s(facts, case.io_bytes):
            basis = f"the {port.host}'s link of {wire.rate_gbit_s(facts):.3g} Gb/s"
            advice = "only a faster link, or a second one, would give more"
            if wire.payload_bytes(facts) < min(case.io_bytes, wire.LARGEST_RDMA_MTU):
                advice = "a larger MTU would give a little more, and a faster link much more"
            yield case.ceiling(Limit.LINK, case.gbit_s * port.busier_share / most, basis, advice)


def pcie(case: Case) -> Iterator[Ceiling]:
    for port in case.ports:
        if slot := port.facts.pcie:
            data_share = wire.data_share(case.io_bytes, slot.payload_bytes, PACKET_OVERHEAD_BYTES)
            share = case.gbit_s * port.busier_share / (slot.narrowest.gbit_s * data_share)
            basis = f"the {port.host}'s PCIe link of {slot.narrowest}"
            yield case.ceiling(Limit.PCIE, share, basis, f"on the {port.host}, {slot.remedy}")


def memory(case: Case) -> Iterator[Ceiling]:
    if case.memory_gbit_s and case.write_share:
        # A local load writes to the same memory.
        written = case.gbit_s * case.write_share + 8 * case.values.get("store_gb_s", 0)
        basis = "the target's memory, by its best local writes,"
        advice = "interleave more modules, or write larger blocks in sequence"
        yield case.ceiling(Limit.MEMORY, written / case.memory_gbit_s, basis, advice)


def cpu_ceiling_holds(case: Case, busy: float) -> bool:
    """A deeper queue makes each I/O cheaper, so threads that never wait may still do much more."""
    return busy > 0 and case.best_iops <= MOST_SAVED_BY_DEPTH * case.iops / busy


def initiator_cpu(case: Case) -> Iterator[Ceiling]:
    busy = 1 - case.values.get("initiator_wait_pct", 100) / 100
    if cpu_ceiling_holds(case, busy):
        basis = "the initiator's threads, if they never waited,"
        yield case.ceiling(Limit.INITIATOR_CPU, busy, basis, "raise threads, or batch")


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
        advice = "raise threads or batch, or use APM, which needs no CPU on the target"
        yield case.ceiling(Limit.TARGET_CPU, busy, basis, advice)


def depth(case: Case) -> Iterator[Ceiling]:
    if case.in_flight and case.unloaded_us:
        share = case.iops * case.unloaded_us / 1e6 / case.in_flight
        basis = f"a queue of {case.in_flight}, at {number(case.unloaded_us)} µs for each I/O,"
        yield case.ceiling(Limit.DEPTH, share, basis, "raise iodepth or threads")


@dataclass(frozen=True)
class Rule:
    ceilings: Callable[[Case], Iterator[Ceiling]]
    # From this share of the ceiling on, a figure is at it.
    near: float
    # Past this share, a ceiling of the hardware makes the figure suspect, and any other is void.
    beyond: float
    is_hardware: bool = False


RULES = {
    Limit.LINK: Rule(link, near=0.9, beyond=1.03, is_hardware=True),
    # Descriptors, completions and flow control take their part, and the payload may be assumed.
    Limit.PCIE: Rule(pcie, near=0.85, beyond=1.06, is_hardware=True),
    Limit.MEMORY: Rule(memory, near=0.85, beyond=1.15),
    Limit.TARGET_CPU: Rule(target_cpu, near=0.9, beyond=1),
    Limit.INITIATOR_CPU: Rule(initiator_cpu, near=0.9, beyond=1),
    # I/Os in flight together get in each other's way a little, or share a doorbell and a flush.
    Limit.DEPTH: Rule(depth, near=0.75, beyond=1.5),
}
