# SPDX-License-Identifier: BSD-3-Clause
"""What a host says of itself. tools/host/facts.sh gathers it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TypeVar

from rpmabench.model import kernel_line
from rpmabench.model.media import DEVICES, Memory
from rpmabench.model.pcie import Lanes, Pcie
from rpmabench.model.terms import Ddio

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


class PackageManager(StrEnum):
    APT = "apt"
    DNF = "dnf"
    ZYPPER = "zypper"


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

    def names_with(self, value: str) -> list[str]:
        """Of the keys with the prefix, what follows it in those that have this value."""
        keys = (key for key in self.found if key.startswith(self.prefix))
        return [key.removeprefix(self.prefix) for key in keys if self.found[key] == value]

    def numbers(self, key: str) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.text(key))))

    def table(self, key: str) -> dict[int, int]:
        """As in "0:3 26:3"."""
        pairs = re.findall(r"(\d+):(\d+)", self.text(key))
        return {int(name): int(value) for name, value in pairs}

    def member(self, key: str, kind: type[E]) -> E | None:
        return next((member for member in kind if member == self.text(key)), None)


@dataclass(frozen=True)
class MemoryFacts:
    # What is wrong with it, as a token and in words.
    problem_code: Problem | None
    problem: str
    size_bytes: int | None
    align_bytes: int | None
    numa_node: int | None
    domain: Domain | None
    bus: Bus | None
    volatile: bool
    # What it holds that is not ours: the kind of a PMDK pool, or libblkid's name for a signature.
    holds: str
    dirty_shutdowns: int | None
    # Of a drive, or of those under a folder. Each is empty if it is unknown.
    model: str
    write_cache: str
    file_system: str
    # A mount option under which a sync does not reach the drive's medium.
    unsafe_option: str

    @staticmethod
    def of(lines: Lines) -> "MemoryFacts":
        return MemoryFacts(
            problem_code=lines.member("problem_code", Problem),
            problem=lines.text("problem"),
            size_bytes=lines.whole("size_bytes"),
            align_bytes=lines.whole("align_bytes"),
            numa_node=lines.whole("numa_node"),
            domain=lines.member("persistence_domain", Domain),
            bus=lines.member("bus", Bus),
            volatile=bool(lines.flag("volatile")),
            holds=lines.text("holds"),
            dirty_shutdowns=lines.whole("dirty_shutdowns"),
            model=lines.text("model"),
            write_cache=lines.text("write_cache").replace("_", " "),
            file_system=lines.text("file_system"),
            unsafe_option=lines.text("unsafe_option"),
        )


NO_MEMORY = MemoryFacts.of(Lines({}))
PORT_ACTIVE = 4
# By the names of GID types in sysfs.
ROCE_VERSIONS = {"IB/RoCE v1": 1, "RoCE v2": 2}


@dataclass(frozen=True)
class LinkFacts:
    interface: str
    address: str
    # An initiator's own addresses, from which it reaches the targets.
    source_addresses: tuple[str, ...]
    device: str
    port: str
    nic: str
    driver: str
    is_software: bool
    fabric: Fabric | None
    state: str
    is_active: bool
    rate_gbit_s: float | None
    # InfiniBand's name for the rate of a lane, such as EDR.
    rate_name: str
    # As the interface gives it. On Ethernet, the rate above is rounded from this.
    speed_mbit_s: int | None
    # Of a bond's fastest member. One connection uses one member.
    member_speed_mbit_s: int | None
    mtu: int | None
    rdma_mtu: int | None
    gid_type: str
    roce_version: int | None
    numa_node: int | None
    on_demand_paging: bool | None
    # How many RDMA reads one connection may have in flight: those it sends, and those it serves.
    max_reads_sent: int | None
    max_reads_served: int | None
    default_tos: int | None
    # The driver sends this, whatever a program asks for.
    forced_tos: int | None
    # The card's priority for each DSCP; None if that cannot be read.
    dscp_priorities: Mapping[int, int] | None
    # A VLAN's priority for each of the kernel's own.
    vlan_priorities: Mapping[int, int]
    # The priorities that have priority flow control; None if that cannot be read.
    pfc: tuple[int, ...] | None
    # Two ways in which a ConnectX card may reorder writes. None if it could not be read.
    forces_relaxed_ordering: bool | None
    adaptive_routing: bool | None
    # The path of the program that reads those two, if it is installed, and whether it got through.
    firmware_tool: str
    firmware_answers: bool

    @staticmethod
    def of(lines: Lines) -> "LinkFacts":
        gid_type, dscp = lines.text("gid_type"), "dscp_priorities"
        rate_name = re.search(r"X (\w+)\)", lines.text("link_rate"))
        return LinkFacts(
            interface=lines.text("interface"),
            address=lines.text("local_address"),
            source_addresses=tuple(
                (lines.text("source_addresses") or lines.text("local_address")).split()
            ),
            device=lines.text("device"),
            port=lines.text("port"),
            nic=lines.text("nic"),
            driver=lines.text("driver"),
            is_software=bool(lines.flag("software_rdma")),
            fabric=lines.member("transport", Fabric),
            state=lines.text("link_state"),
            is_active=lines.leading_number("link_state") == PORT_ACTIVE,
            rate_gbit_s=lines.leading_number("link_rate"),
            rate_name=rate_name[1] if rate_name else "",
            speed_mbit_s=lines.whole("link_speed_mbit_s"),
            member_speed_mbit_s=lines.whole("bond_member_speed_mbit_s"),
            mtu=lines.whole("mtu"),
            rdma_mtu=lines.whole("rdma_mtu"),
            gid_type=gid_type,
            roce_version=lines.whole("default_roce_version") or ROCE_VERSIONS.get(gid_type),
            numa_node=lines.whole("nic_numa_node"),
            on_demand_paging=lines.flag("on_demand_paging"),
            max_reads_sent=lines.whole("max_qp_init_rd_atom"),
            max_reads_served=lines.whole("max_qp_rd_atom"),
            default_tos=lines.whole("default_tos"),
            forced_tos=lines.whole("forced_tos"),
            dscp_priorities=lines.table(dscp) if lines.text(dscp) else None,
            vlan_priorities=lines.table("vlan_priorities"),
            pfc=lines.numbers("pfc") if lines.text("pfc") else None,
            forces_relaxed_ordering=lines.flag("write_ordering", "relaxed", "per_region"),
            adaptive_routing=lines.flag("adaptive_routing", "on", "off"),
            firmware_tool=lines.text("firmware_tool"),
            firmware_answers=bool(lines.flag("firmware_answers")),
        )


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
class SoftwareFacts:
    rpmabench: str
    protocol: int | None
    fio: str
    # It is our own build, and not the system's.
    fio_is_private: bool
    engines_load: bool
    # Why they do not.
    engines_message: str
    # Without it they serve only volatile memory. None if that is not known.
    engines_have_libpmem: bool | None
    has_numactl: bool
    # rpmabench-seconds.so. None if that is not known.
    has_seconds: bool | None
    # The kernel's RDMA stack is NVIDIA's own.
    is_ofed: bool
    has_nvme_rdma: bool
    has_nvmet_rdma: bool
    # The flags that this perftest has; empty where it lacks one.
    relaxed_ordering_flag: str
    ipv6_flag: str
    tos_flag: str
    package_manager: PackageManager | None
    # Of those that the drivers need, as it was asked for them.
    programs: frozenset[str]
    missing_engines: list[str]

    @staticmethod
    def of(lines: Lines) -> "SoftwareFacts":
        return SoftwareFacts(
            rpmabench=lines.text("rpmabench"),
            protocol=lines.whole("protocol"),
            fio=lines.text("fio"),
            fio_is_private=bool(lines.flag("fio_private")),
            engines_load=bool(lines.flag("engines_ok")),
            engines_message=lines.text("engines"),
            engines_have_libpmem=lines.flag("engines_have_libpmem"),
            has_numactl=bool(lines.flag("has.numactl")),
            has_seconds=lines.flag("has.seconds_library"),
            is_ofed=bool(lines.flag("ofed")),
            has_nvme_rdma=bool(lines.flag("has.nvme_rdma")),
            has_nvmet_rdma=bool(lines.flag("has.nvmet_rdma")),
            relaxed_ordering_flag=lines.text("perftest.relaxed_ordering_flag"),
            ipv6_flag=lines.text("perftest.ipv6_flag"),
            tos_flag=lines.text("perftest.tos_flag"),
            package_manager=lines.member("package_manager", PackageManager),
            programs=frozenset(Lines(lines.found, "has.").names_with("yes")),
            missing_engines=Lines(lines.found, "has.engine.").names_with("no"),
        )

    def has(self, program: str) -> bool:
        return program in self.programs


def to_record(found: Mapping[str, str]) -> dict[str, str]:
    recorded = {key: value for key, value in found.items() if key != "boot_id"}
    if "kernel_command_line" in recorded:
        recorded["kernel_command_line"] = kernel_line.without_secrets(found["kernel_command_line"])
    return {key: value for key, value in recorded.items() if value}


@dataclass(frozen=True)
class HostFacts:
    # All of them, to store and to show. Decisions rest on the fields below.
    recorded: Mapping[str, str]
    hostname: str
    link: LinkFacts
    pcie: Pcie | None
    software: SoftwareFacts
    devices: Mapping[Memory, MemoryFacts] = field(repr=False)
    ddio: Ddio | None
    # While DDIO is off, a card's hints may still steer its writes into the cache.
    ddio_takes_hints: bool
    has_ddio: bool
    is_locked_down: bool
    is_root: bool
    is_privileged: bool
    can_read_kernel_log: bool | None
    # None for no limit.
    memlock_kib: int | None
    governor: str
    # None if that is not known.
    is_virtual_machine: bool | None
    # If several of the pair's hosts run on this one's kernel, the name of the first of them.
    shared_machine: str
    memory_side_cache_bytes: int | None
    numa_nodes: int
    # Those that have memory and no CPU, such as CXL memory in the mode system-ram.
    nodes_without_cpu: tuple[int, ...]
    nodes_without_memory: tuple[int, ...]
    # Of each node that has CPUs and memory.
    socket_of_node: Mapping[int, int]
    cores_per_socket: int | None
    firewall: str
    # Differs after each boot, and so is not recorded.
    boot_id: str

    @staticmethod
    def of(found: Mapping[str, str]) -> "HostFacts":
        lines = Lines(found)
        return HostFacts(
            recorded=to_record(found),
            hostname=lines.text("hostname"),
            link=LinkFacts.of(lines),
            pcie=pcie_of(lines),
            software=SoftwareFacts.of(lines),
            devices={kind: MemoryFacts.of(Lines(found, f"{kind}.")) for kind in DEVICES},
            ddio=lines.member("ddio", Ddio),
            ddio_takes_hints=lines.text("ddio_tph") != "off",
            has_ddio=lines.text("cpu_vendor") in ("", "intel"),
            is_locked_down=lines.text("lockdown") not in ("", "none"),
            is_root=lines.whole("uid") == 0,
            is_privileged=bool(lines.flag("privileged")),
            can_read_kernel_log=lines.flag("kernel_log_readable"),
            memlock_kib=lines.whole("memlock_kib"),
            governor=lines.text("governor"),
            is_virtual_machine=lines.flag("virtual_machine"),
            shared_machine=lines.text("shared_machine"),
            memory_side_cache_bytes=lines.whole("memory_side_cache_bytes"),
            numa_nodes=lines.whole("numa_nodes") or 1,
            nodes_without_cpu=lines.numbers("nodes_without_cpu"),
            nodes_without_memory=lines.numbers("nodes_without_memory"),
            socket_of_node=lines.table("node_sockets"),
            cores_per_socket=lines.whole("cores_per_socket"),
            firewall=lines.text("firewall"),
            boot_id=lines.text("boot_id"),
        )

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
