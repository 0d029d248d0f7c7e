# SPDX-License-Identifier: BSD-3-Clause
"""What a point's writes promise, and whether the pair is known to keep that promise.

Each fact that a promise rests on must be present and good. One that is absent is a doubt.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, StrEnum

from rpmabench.model.facts import Bus, Domain, HostFacts, LinkFacts, Problem
from rpmabench.model.media import Memory
from rpmabench.model.methods import WRITE_METHODS, Method, Need
from rpmabench.model.pair import DdioRule, Pair, Target
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Ddio, Source


class Promise(Enum):
    """Each value is how a result words it."""

    BATCH = "a write completes durable; one flush serves each batch"
    EACH = "a write completes durable; each has its own flush"
    LOG = "an append completes when recovery would find it"
    FSYNC = "a write completes when sent, and is durable after the next fsync"
    NONE = "a write completes when sent, and is never flushed"
    DIRECT = "a write completes after the target's own CPU has flushed it"
    DEVICE = "a write completes when the device calls it durable (O_DIRECT, O_SYNC)"
    NVMEOF = "a write completes when the NVMe-oF target calls it durable (O_DIRECT, O_SYNC)"
    CACHED_SYNC = "a write passes through the page cache, and completes when it is synced (O_SYNC)"
    NO_SYNC = "a write completes with no sync: the job does not ask for it to be durable"
    DRAM = "a write completes when it is visible in the target's DRAM"
    DRAM_FSYNC = "a write completes when sent, and is visible in DRAM after the next fsync"
    UNKNOWN = "the job's engine or options make no promise that rpmabench knows"


NO_PROMISE = (Promise.NONE, Promise.NO_SYNC, Promise.DRAM, Promise.DRAM_FSYNC)
# By these, a write that has completed is in the memory of each target that answered.
HELD_BY_TARGETS = (Promise.BATCH, Promise.EACH, Promise.LOG, Promise.DRAM)
# The drivers whose cards place writes in order, and the one whose cards have settings for that.
IN_ORDER_DRIVERS = ("mlx4", "irdma", "bnxt_re", "cxgb4", "qedr")
REORDERING_DRIVER = "mlx5"


class Durability(StrEnum):
    ESTABLISHED = "established"
    NOT_ESTABLISHED = "not established"
    NOT_DURABLE = "not durable"


class Doubt(Enum):
    """Why durability is not established, the weightiest first. A value is a result's wording."""

    BY_DESIGN = "by design"
    RAM_DISK = "the block device is a RAM disk"
    RAM_FOLDER = "the folder's file system is kept in RAM"
    VOLATILE = "the DAX device is RAM, which a loss of power erases"
    CARD_ON_DRIVE = "a card's flush cannot sync a disk; only the target's CPU can"
    EMULATED = "the memory is emulated"
    UNKNOWN_JOB = "the job file leaves it open"
    UNKNOWN_METHOD = "it is not known on which targets the method is correct"
    DDIO_ON = "DDIO is on, and the target has no eADR"
    UNKNOWN_MEMORY = "the job writes to memory that the pair file does not name"
    DDIO_UNKNOWN = "DDIO is unknown, and the target has no eADR"
    NO_DOMAIN = "the target names no persistence domain"
    NOT_DAX = "the folder is not mounted with dax, so writes may stay in the page cache"
    UNSAFE_MOUNT = "the file system is mounted so that a sync need not reach the drive's medium"
    EADR_DECLARED = "the server declares eADR, which the target's firmware does not name"
    DDIO_DECLARED = "DDIO is declared off in the pair file, and cannot be read"
    DDIO_HINTS = "DDIO is off, but a card's TLP processing hints can steer writes into the cache"
    RELAXED = "the card's firmware forces relaxed ordering, under which a flush promises nothing"
    ADAPTIVE = "the card uses adaptive routing, under which a flush may pass the writes before it"
    ORDER_UNKNOWN = "the card's settings for relaxed ordering and adaptive routing are unknown"
    UNKNOWN_CARD = "the card is not of a kind that is known to keep a flush behind its writes"
    VIRTUAL = "the target is a virtual machine, whose firmware only claims that memory persists"
    MAYBE_VIRTUAL = "it is not known whether the target is a virtual machine"
    NOT_NFIT = "the memory is not known to be NVDIMMs, and Linux claims a domain for others too"
    CXL = "Linux claims a persistence domain for every CXL region, whatever the platform"
    DEVICE_CLAIMS = "the block device claims it, and nothing checks that"


# Under these, data is known to be lost.
CERTAIN_LOSS = (
    *(Doubt.BY_DESIGN, Doubt.RAM_DISK, Doubt.RAM_FOLDER, Doubt.VOLATILE),
    *(Doubt.CARD_ON_DRIVE, Doubt.DDIO_ON),
)
# Under these, the memory is only said to keep its data.
CLAIMS = (Doubt.DEVICE_CLAIMS, Doubt.CXL, Doubt.NOT_NFIT, Doubt.VIRTUAL, Doubt.MAYBE_VIRTUAL)


@dataclass(frozen=True)
class Writes:
    """What a final job file does."""

    promise: Promise
    # What makes the data durable: for a log, the method of its mode.
    method: Method | None
    memory: Memory | None
    # How many targets have a write when it completes.
    copies: int = 1
    # The server is told that it has eADR, and so leaves out flushes.
    declares_eadr: bool = False


@dataclass(frozen=True)
class DdioState:
    """DDIO during a point. Both are None if it is not known."""

    state: Ddio | None = None
    source: Source | None = None
    # It is off, but a card's hints can still steer its writes into the cache.
    takes_hints: bool = False

    @staticmethod
    def of(target: Target, facts: HostFacts, wanted: Ddio) -> "DdioState":
        if target.ddio is DdioRule.SWITCH:
            # The host reads it back after switching, and the point fails if it did not follow.
            return DdioState(wanted, Source.READ)
        if facts.ddio:
            return DdioState(
                facts.ddio, Source.READ, facts.ddio is Ddio.OFF and facts.ddio_takes_hints
            )
        declared = target.ddio.declared
        return DdioState(declared, Source.DECLARED) if declared else DdioState()

    @staticmethod
    def worst_of(states: Iterable["DdioState"]) -> "DdioState":
        """Of several targets, the one that gives APM the least."""
        order = [Ddio.ON, None, Ddio.OFF]
        return min(
            states,
            key=lambda own: (
                order.index(own.state),
                not own.takes_hints,
                own.source is Source.READ,
            ),
        )


def any_takes_hints(pair: Pair | None, hosts: Mapping[str, HostFacts]) -> bool:
    targets = [target for target in pair.targets if target.name in hosts] if pair else []
    return any(DdioState.of(own, hosts[own.name], Ddio.OFF).takes_hints for own in targets)


@dataclass(frozen=True)
class Verdict:
    promise: Promise
    # None if durability is established.
    doubt: Doubt | None
    # How it is known that the memory keeps what has reached it.
    persistence_source: Source | None = None
    # How many machines may be lost, with all their memory, while the others keep their power.
    survives_lost_hosts: int | None = None

    @property
    def durability(self) -> Durability:
        if self.doubt is None:
            return Durability.ESTABLISHED
        if self.doubt in CERTAIN_LOSS:
            return Durability.NOT_DURABLE
        return Durability.NOT_ESTABLISHED


def first_of(doubts: Mapping[Doubt, object]) -> Doubt | None:
    return next((doubt for doubt, holds in doubts.items() if holds), None)


def memory_doubt(kind: Memory | None, target: HostFacts) -> Doubt | None:
    """Whether the memory keeps what has reached it."""
    if kind is None:
        return Doubt.UNKNOWN_MEMORY
    memory, is_drive = target.memory(kind), kind.record.is_drive
    return first_of(
        {
            Doubt.BY_DESIGN: kind.record.is_ram,
            Doubt.RAM_FOLDER: memory.volatile and is_drive and kind.record.is_folder,
            Doubt.RAM_DISK: memory.volatile and is_drive,
            Doubt.VOLATILE: memory.volatile,
            Doubt.UNSAFE_MOUNT: memory.unsafe_option,
            Doubt.DEVICE_CLAIMS: is_drive,
            Doubt.NO_DOMAIN: memory.domain is None,
            Doubt.NOT_DAX: memory.problem_code is Problem.NOT_DAX,
            Doubt.CXL: memory.bus is Bus.CXL,
            Doubt.NOT_NFIT: memory.bus is not Bus.NFIT,
            Doubt.VIRTUAL: target.is_virtual_machine,
            Doubt.MAYBE_VIRTUAL: target.is_virtual_machine is None,
        }
    )


def cache_doubt(ddio: DdioState, domain: Domain | None) -> Doubt | None:
    """Whether a card's writes can stay in a cache that a loss of power empties."""
    if domain is Domain.CPU_CACHE:
        return None
    return first_of(
        {
            Doubt.DDIO_ON: ddio.state is Ddio.ON,
            Doubt.DDIO_UNKNOWN: ddio.state is None,
            Doubt.DDIO_HINTS: ddio.takes_hints,
            Doubt.DDIO_DECLARED: ddio.source is Source.DECLARED,
        }
    )


def order_doubt(link: LinkFacts) -> Doubt | None:
    """Whether APM's flush, which is a read, proves that the writes before it have arrived."""
    if link.is_software or link.driver in IN_ORDER_DRIVERS:
        return None
    return first_of(
        {
            Doubt.RELAXED: link.forces_relaxed_ordering,
            Doubt.ADAPTIVE: link.adaptive_routing,
            Doubt.UNKNOWN_CARD: link.driver != REORDERING_DRIVER,
            Doubt.ORDER_UNKNOWN: None in (link.forces_relaxed_ordering, link.adaptive_routing),
        }
    )


def persistence_source(kind: Memory | None, target: HostFacts) -> Source | None:
    doubt = memory_doubt(kind, target)
    if doubt in CLAIMS:
        return Source.CLAIMED
    return None if doubt else Source.READ


def method_doubts(writes: Writes, ddio: DdioState, target: HostFacts) -> set[Doubt | None]:
    """Whether the target is of a kind on which the method is correct."""
    if writes.method is None or (needs := writes.method.record.needs) is None:
        return {Doubt.UNKNOWN_METHOD}
    if writes.memory and writes.memory.record.is_drive:
        return {Doubt.CARD_ON_DRIVE if writes.method.record.obstacle_on(writes.memory) else None}
    domain = target.memory(writes.memory).domain
    is_declared = writes.declares_eadr and domain is not Domain.CPU_CACHE
    doubts = {
        Need.NO_VOLATILE_CACHE: None if is_declared else cache_doubt(ddio, domain),
        Need.ORDER: order_doubt(target.link),
    }
    return {Doubt.EADR_DECLARED if is_declared else None, *(doubts[need] for need in needs)}


def assess(writes: Writes, ddio: DdioState, target: HostFacts, emulated: bool) -> Verdict:
    doubts = method_doubts(writes, ddio, target) | {
        memory_doubt(writes.memory, target),
        Doubt.BY_DESIGN if writes.promise in NO_PROMISE else None,
        Doubt.UNKNOWN_JOB if writes.promise is Promise.UNKNOWN else None,
        Doubt.EMULATED if emulated else None,
    }
    return Verdict(
        writes.promise,
        next((doubt for doubt in Doubt if doubt in doubts), None),
        None if emulated else persistence_source(writes.memory, target),
        writes.copies - 1 if writes.promise in HELD_BY_TARGETS else None,
    )


def fewest_machines(copies: int, targets: Iterable[HostFacts]) -> int:
    """That can hold all copies of a write. Targets that share a machine are lost together."""
    shared = Counter(target.shared_machine for target in targets if target.shared_machine)
    machines = 0
    for _, count in shared.most_common():
        if copies > 0:
            machines += 1
            copies -= count
    return machines + max(copies, 0)


def assess_all(
    writes: Writes, ddio: DdioState, targets: Iterable[HostFacts], emulated: bool
) -> Verdict:
    """Any target may be one of those that answered, so the weakest counts."""
    targets = list(targets)
    apart = replace(writes, copies=fewest_machines(writes.copies, targets))
    verdicts = (assess(apart, ddio, target, emulated) for target in targets)
    return max(verdicts, key=lambda verdict: list(Durability).index(verdict.durability))


def method_verdicts(rig: Rig, kind: Memory) -> dict[Method, Verdict]:
    """Of each method's flushed writes on this pair, with DDIO off where it can be switched."""
    targets = rig.pair.targets
    ddio = DdioState.worst_of(DdioState.of(own, rig.of(own), Ddio.OFF) for own in targets)
    declares_eadr = any(target.declares_eadr for target in targets)

    def verdict(method: Method, emulated: bool) -> Verdict:
        writes = Writes(Promise.BATCH, method, kind, declares_eadr=declares_eadr)
        return assess_all(writes, ddio, map(rig.of, targets), emulated)

    # Emulation is the reason only where there is no other, as it would hide them all.
    on_hardware = {method: verdict(method, False) for method in WRITE_METHODS}
    return {
        method: own if own.doubt else verdict(method, rig.emulated)
        for method, own in on_hardware.items()
    }
