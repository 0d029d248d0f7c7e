# SPDX-License-Identifier: BSD-3-Clause
"""What a host says of itself. tools/host/facts.sh gathers it."""

# ruff: noqa: RUF009
# told() makes a field, and no default.

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from rpmabench.model import kernel_line
from rpmabench.model.media import DEVICES, Memory
from rpmabench.model.pcie import Lanes, Pcie
from rpmabench.model.terms import Ddio, Worded

P = ParamSpec("P")
T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)

# The facts that tell one build of the programs that measure from another.
BUILD_FACTS = ("engines_sha256", "fio_sha256", "mem_sha256")
# The facts that say which machine it is. Pages and summaries show them only on request.
NAMING_FACTS = ("hostname", "local_address", "source_addresses", "gid")


class Domain(StrEnum):
    """How far data must have come to survive a loss of power."""

    CPU_CACHE = "cpu_cache"  # eADR
    MEMORY_CONTROLLER = "memory_controller"  # ADR


class Bus(StrEnum):
    """What provides a DAX device's memory."""

    NFIT = "nfit"  # NVDIMMs, which the firmware lists in ACPI's table of that name
    CXL = "cxl"
    E820 = "e820"  # DRAM that memmap= sets aside
    HMEM = "hmem"  # soft-reserved RAM
    VIRTIO = "virtio"
    OTHER = "other"  # such as a device tree's


class Problem(StrEnum):
    """Why a device cannot be used."""

    MISSING = "missing"
    WRONG_KIND = "wrong_kind"
    NOT_WRITABLE = "not_writable"
    NOT_DAX = "not_dax"
    SYSTEM_RAM = "system_ram"
    MOUNTED = "mounted"
    UNREADABLE = "unreadable"
    HOLDS_DATA = "holds_data"
    # Data that wipefs does not know, such as an application's log.
    HOLDS_POOL = "holds_pool"


class Fabric(StrEnum):
    INFINIBAND = "ib"
    ROCE = "roce"
    IWARP = "iwarp"


class PackageManager(Worded):
    APT = "apt", "apt-get install"
    DNF = "dnf", "dnf install"
    ZYPPER = "zypper", "zypper install"


@dataclass(frozen=True)
class Lines:
    """A host's facts as it printed them. What it could not tell is absent."""

    found: Mapping[str, str]
    prefix: str = ""

    def text(self, key: str) -> str:
        return self.found.get(self.prefix + key, "")

    def whole(self, key: str) -> int | None:
        """The kernel says -1 for a node that it does not know."""
        return int(self.text(key)) if self.text(key).isdecimal() else None

    def leading_number(self, key: str) -> float | None:
        """As in "100 Gb/sec (4X EDR)" and "4: ACTIVE"."""
        match = re.match(r"\d+(\.\d+)?", self.text(key))
        return float(match[0]) if match else None

    def flag(self, key: str, true: str = "yes", false: str = "no") -> bool | None:
        return {true: True, false: False}.get(self.text(key))

    def is_yes(self, key: str) -> bool:
        return self.text(key) == "yes"

    def part(self, key: str, pattern: str) -> str:
        match = re.search(pattern, self.text(key))
        return match[1] if match else ""

    def if_told(self, key: str, read: Callable[["Lines", str], T]) -> T | None:
        return read(self, key) if self.text(key) else None

    def names_with(self, start: str, value: str) -> list[str]:
        """Of the keys that start so and have this value, the rest of each."""
        keys = (key for key in self.found if key.startswith(start))
        return [key.removeprefix(start) for key in keys if self.found[key] == value]

    def numbers(self, key: str) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.text(key))))

    def table(self, key: str) -> dict[int, int]:
        """As in "0:3 26:3"."""
        pairs = re.findall(r"(\d+):(\d+)", self.text(key))
        return {int(name): int(value) for name, value in pairs}

    def member(self, key: str, kind: type[E]) -> E | None:
        return next((member for member in kind if member == self.text(key)), None)


def told(read: Callable[Concatenate[Lines, P], T], *arguments: P.args, **named: P.kwargs) -> T:
    """A field of a record, and how it is read from a host's lines."""
    return cast(T, field(metadata={"read": lambda lines: read(lines, *arguments, **named)}))


class Part:
    """A record of some of a host's facts."""

    @classmethod
    def read(cls, lines: Lines) -> Self:
        return cls(*(own.metadata["read"](lines) for own in fields(cast(Any, cls))))


@dataclass(frozen=True)
class MemoryFacts(Part):
    # What is wrong with it, as a token and in words.
    problem_code: Problem | None = told(Lines.member, "problem_code", Problem)
    problem: str = told(Lines.text, "problem")
    size_bytes: int | None = told(Lines.whole, "size_bytes")
    align_bytes: int | None = told(Lines.whole, "align_bytes")
    numa_node: int | None = told(Lines.whole, "numa_node")
    domain: Domain | None = told(Lines.member, "persistence_domain", Domain)
    bus: Bus | None = told(Lines.member, "bus", Bus)
    volatile: bool = told(Lines.is_yes, "volatile")
    # What it holds that is not ours: the kind of a PMDK pool, or libblkid's name for a signature.
    holds: str = told(Lines.text, "holds")
    dirty_shutdowns: int | None = told(Lines.whole, "dirty_shutdowns")
    # Of a drive, or of those under a folder. Each is empty if it is unknown.
    model: str = told(Lines.text, "model")
    write_cache: str = told(lambda lines: lines.text("write_cache").replace("_", " "))
    file_system: str = told(Lines.text, "file_system")
    # A mount option under which a sync does not reach the drive's medium.
    unsafe_option: str = told(Lines.text, "unsafe_option")


NO_MEMORY = MemoryFacts.read(Lines({}))
PORT_ACTIVE = 4
# By the names of GID types in sysfs.
ROCE_VERSIONS = {"IB/RoCE v1": 1, "RoCE v2": 2}


def roce_version_of(lines: Lines) -> int | None:
    return lines.whole("default_roce_version") or ROCE_VERSIONS.get(lines.text("gid_type"))


def source_addresses_of(lines: Lines) -> tuple[str, ...]:
    return tuple((lines.text("source_addresses") or lines.text("local_address")).split())


@dataclass(frozen=True)
class LinkFacts(Part):
    interface: str = told(Lines.text, "interface")
    address: str = told(Lines.text, "local_address")
    # An initiator's own addresses, from which it reaches the targets.
    source_addresses: tuple[str, ...] = told(source_addresses_of)
    device: str = told(Lines.text, "device")
    port: str = told(Lines.text, "port")
    nic: str = told(Lines.text, "nic")
    driver: str = told(Lines.text, "driver")
    is_software: bool = told(Lines.is_yes, "software_rdma")
    fabric: Fabric | None = told(Lines.member, "transport", Fabric)
    state: str = told(Lines.text, "link_state")
    is_active: bool = told(lambda lines: lines.leading_number("link_state") == PORT_ACTIVE)
    rate_gbit_s: float | None = told(Lines.leading_number, "link_rate")
    # InfiniBand's name for the rate of a lane, such as EDR.
    rate_name: str = told(Lines.part, "link_rate", r"X (\w+)\)")
    # As the interface gives it. On Ethernet, the rate above is rounded from this.
    speed_mbit_s: int | None = told(Lines.whole, "link_speed_mbit_s")
    # Of a bond's fastest member. One connection uses one member.
    member_speed_mbit_s: int | None = told(Lines.whole, "bond_member_speed_mbit_s")
    mtu: int | None = told(Lines.whole, "mtu")
    rdma_mtu: int | None = told(Lines.whole, "rdma_mtu")
    gid_type: str = told(Lines.text, "gid_type")
    roce_version: int | None = told(roce_version_of)
    numa_node: int | None = told(Lines.whole, "nic_numa_node")
    on_demand_paging: bool | None = told(Lines.flag, "on_demand_paging")
    # How many RDMA reads one connection may have in flight: those it sends, and those it serves.
    max_reads_sent: int | None = told(Lines.whole, "max_qp_init_rd_atom")
    max_reads_served: int | None = told(Lines.whole, "max_qp_rd_atom")
    default_tos: int | None = told(Lines.whole, "default_tos")
    # The driver sends this, whatever a program asks for.
    forced_tos: int | None = told(Lines.whole, "forced_tos")
    # The card's priority for each DSCP; None if that cannot be read.
    dscp_priorities: Mapping[int, int] | None = told(Lines.if_told, "dscp_priorities", Lines.table)
    # A VLAN's priority for each of the kernel's own.
    vlan_priorities: Mapping[int, int] = told(Lines.table, "vlan_priorities")
    # The priorities that have priority flow control; None if that cannot be read.
    pfc: tuple[int, ...] | None = told(Lines.if_told, "pfc", Lines.numbers)
    # Two ways in which a ConnectX card may reorder writes. None if it could not be read.
    forces_relaxed_ordering: bool | None = told(
        Lines.flag, "write_ordering", "relaxed", "per_region"
    )
    adaptive_routing: bool | None = told(Lines.flag, "adaptive_routing", "on", "off")
    # The path of the program that reads those two, if it is installed, and whether it got through.
    firmware_tool: str = told(Lines.text, "firmware_tool")
    firmware_answers: bool = told(Lines.is_yes, "firmware_answers")


def lanes_of(lines: Lines, prefix: str) -> Lanes | None:
    speed, width = lines.leading_number(f"{prefix}speed_gt_s"), lines.whole(f"{prefix}width")
    return Lanes(speed, width) if speed and width else None


def pcie_of(lines: Lines) -> Pcie | None:
    current, possible = lanes_of(lines, "pcie."), lanes_of(lines, "pcie.max_")
    # No RDMA card has one lane at most. A function inside a chipset says so, and has no such link.
    if not current or (possible and possible.width == 1):
        return None
    return Pcie(
        current=current,
        possible=possible,
        narrowest=lanes_of(lines, "pcie.narrowest_") or current,
        max_payload_bytes=lines.whole("pcie.max_payload_bytes"),
    )


@dataclass(frozen=True)
class SoftwareFacts(Part):
    rpmabench: str = told(Lines.text, "rpmabench")
    protocol: int | None = told(Lines.whole, "protocol")
    fio: str = told(Lines.text, "fio")
    # It is our own build, and not the system's.
    fio_is_private: bool = told(Lines.is_yes, "fio_private")
    engines_load: bool = told(Lines.is_yes, "engines_ok")
    # Why they do not.
    engines_message: str = told(Lines.text, "engines")
    # Without it they serve only volatile memory. None if that is not known.
    engines_have_libpmem: bool | None = told(Lines.flag, "engines_have_libpmem")
    has_numactl: bool = told(Lines.is_yes, "has.numactl")
    # rpmabench-seconds.so. None if that is not known.
    has_seconds: bool | None = told(Lines.flag, "has.seconds_library")
    # The kernel's RDMA stack is NVIDIA's own.
    is_ofed: bool = told(Lines.is_yes, "ofed")
    # The flags that this perftest has; empty where it lacks one.
    relaxed_ordering_flag: str = told(Lines.text, "perftest.relaxed_ordering_flag")
    ipv6_flag: str = told(Lines.text, "perftest.ipv6_flag")
    tos_flag: str = told(Lines.text, "perftest.tos_flag")
    package_manager: PackageManager | None = told(Lines.member, "package_manager", PackageManager)
    # Of those that the drivers need, as it was asked for them.
    programs: list[str] = told(Lines.names_with, "has.", "yes")
    missing_engines: list[str] = told(Lines.names_with, "has.engine.", "no")

    def has(self, program: str) -> bool:
        return program in self.programs


def devices_of(lines: Lines) -> Mapping[Memory, MemoryFacts]:
    return {kind: MemoryFacts.read(Lines(lines.found, f"{kind}.")) for kind in DEVICES}


def to_record(lines: Lines) -> Mapping[str, str]:
    recorded = {key: value for key, value in lines.found.items() if key != "boot_id"}
    recorded["kernel_command_line"] = kernel_line.without_secrets(lines.text("kernel_command_line"))
    return {key: value for key, value in recorded.items() if value}


@dataclass(frozen=True)
class HostFacts(Part):
    # All of them, to store and to show. Decisions rest on the fields below.
    recorded: Mapping[str, str] = told(to_record)
    hostname: str = told(Lines.text, "hostname")
    link: LinkFacts = told(LinkFacts.read)
    pcie: Pcie | None = told(pcie_of)
    software: SoftwareFacts = told(SoftwareFacts.read)
    devices: Mapping[Memory, MemoryFacts] = told(devices_of)
    ddio: Ddio | None = told(Lines.member, "ddio", Ddio)
    # While DDIO is off, a card's hints may still steer its writes into the cache.
    ddio_takes_hints: bool = told(lambda lines: lines.text("ddio_tph") != "off")
    has_ddio: bool = told(lambda lines: lines.text("cpu_vendor") in ("", "intel"))
    is_locked_down: bool = told(lambda lines: lines.text("lockdown") not in ("", "none"))
    is_root: bool = told(lambda lines: lines.whole("uid") == 0)
    is_privileged: bool = told(Lines.is_yes, "privileged")
    can_read_kernel_log: bool | None = told(Lines.flag, "kernel_log_readable")
    # None for no limit.
    memlock_kib: int | None = told(Lines.whole, "memlock_kib")
    governor: str = told(Lines.text, "governor")
    # None if that is not known.
    is_virtual_machine: bool | None = told(Lines.flag, "virtual_machine")
    # If several of the pair's hosts run on this one's kernel, the name of the first of them.
    shared_machine: str = told(Lines.text, "shared_machine")
    memory_side_cache_bytes: int | None = told(Lines.whole, "memory_side_cache_bytes")
    numa_nodes: int = told(lambda lines: lines.whole("numa_nodes") or 1)
    # Those that have memory and no CPU, such as CXL memory in the mode system-ram.
    nodes_without_cpu: tuple[int, ...] = told(Lines.numbers, "nodes_without_cpu")
    nodes_without_memory: tuple[int, ...] = told(Lines.numbers, "nodes_without_memory")
    # Of each node that has CPUs and memory.
    socket_of_node: Mapping[int, int] = told(Lines.table, "node_sockets")
    cores_per_socket: int | None = told(Lines.whole, "cores_per_socket")
    firewall: str = told(Lines.text, "firewall")
    # Differs after each boot, and so is not recorded.
    boot_id: str = told(Lines.text, "boot_id")

    @staticmethod
    def of(found: Mapping[str, str]) -> "HostFacts":
        return HostFacts.read(Lines(found))

    def memory(self, kind: Memory | None) -> MemoryFacts:
        return self.devices.get(kind, NO_MEMORY) if kind else NO_MEMORY

    def can_pin_to(self, node: int) -> bool:
        """A job's threads and buffers go on one node, so it needs both CPUs and memory."""
        return node not in (*self.nodes_without_cpu, *self.nodes_without_memory)


def shared_machines(identities: Mapping[str, str]) -> dict[str, str]:
    """For each host whose identity is also another's, the name of the first that has it."""
    alike = {
        name: [other for other in identities if identities[other] == own]
        for name, own in identities.items()
        if own
    }
    return {name: names[0] for name, names in alike.items() if len(names) > 1}


def with_shared_machines(hosts: Mapping[str, HostFacts]) -> dict[str, HostFacts]:
    """Containers on one machine differ in all but the id of its boot, which is not stored."""
    found = dict(hosts)
    for name, first in shared_machines({name: own.boot_id for name, own in hosts.items()}).items():
        recorded = {**hosts[name].recorded, "shared_machine": first}
        found[name] = replace(hosts[name], recorded=recorded, shared_machine=first)
    return found


UNKNOWN_HOST = HostFacts.of({})
