# SPDX-License-Identifier: BSD-3-Clause
"""The checks of any host: its link, its slot, and its software."""

import os
from collections.abc import Iterator

from rpmabench import drivers
from rpmabench.doctor import fixes, lossless
from rpmabench.model import wire
from rpmabench.model.facts import Fabric, HostFacts
from rpmabench.model.finding import Check, Finding, Level, judge
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.model.plan import PROTOCOL

ENOUGH_MEMLOCK_KIB = 8 << 20
HOPELESS_MEMLOCK_KIB = 64 << 10
BEST_RDMA_MTU = 4096
# It has room for that, and RoCE's headers.
BEST_ETHERNET_MTU = 4200
LARGE_IO_BYTES = 1 << 20
ROCE_PORT = 4791
NAME_A_NODE = "set numa_node in the pair file to the nearest that has both, by numactl --hardware"


def roce_finding(facts: HostFacts) -> Finding:
    link = facts.link
    if link.gid_type == "none":
        text = f"port {link.port} has no GID for {link.interface}, so nothing can connect"
        fix = "turn RoCE on (devlink's enable_roce); in switchdev mode, use a virtual function"
        return Finding(Level.WARNING, Check.ROCE_VERSION, text, fix)
    text, fix = f"GID type {link.gid_type or 'unknown'}", fixes.roce_version_2(facts)
    return judge(link.roce_version != 1, Level.WARNING, Check.ROCE_VERSION, text, fix)


def link_findings(facts: HostFacts, address: str, tos: int | None) -> Iterator[Finding]:
    link = facts.link
    if not link.interface:
        text = f"no interface has or reaches {address}"
        yield Finding(Level.FATAL, Check.DEVICE, text, "ip address; ip route")
        return
    if not link.device:
        text = f"{link.interface} has no RDMA device"
        yield Finding(Level.FATAL, Check.DEVICE, text, fixes.rdma_device(facts))
        return
    text = f"{link.device} port {link.port} on {link.interface}, {link.nic or 'unknown'}"
    yield Finding(Level.OK, Check.DEVICE, text)
    state = link.state or "unknown"
    yield judge(link.is_active, Level.FATAL, Check.LINK, state, fixes.link_up(facts))
    if link.fabric is Fabric.ROCE:
        yield roce_finding(facts)
        yield lossless.finding(link, tos)
    text = f"interface {link.mtu or '?'}, RDMA {link.rdma_mtu or '?'}"
    fix = fixes.mtu(facts, BEST_ETHERNET_MTU)
    if link.fabric is Fabric.INFINIBAND:
        fix = "raise the MTU of the partition in the subnet manager"
    yield judge(link.rdma_mtu == BEST_RDMA_MTU, Level.WARNING, Check.MTU, text, fix)


def slot_findings(facts: HostFacts) -> Iterator[Finding]:
    if not (slot := facts.pcie):
        return
    text = f"{slot.narrowest} carries {slot.data_gbit_s:.0f} Gb/s of data"
    link_gbit_s = wire.data_gbit_s(facts.link, LARGE_IO_BYTES) or 0
    if link_gbit_s:
        text += f", and the link {link_gbit_s:.0f}"
    yield judge(slot.data_gbit_s >= link_gbit_s, Level.WARNING, Check.PCIE, text, slot.remedy)


def firewall_findings(facts: HostFacts) -> Iterator[Finding]:
    """A card's packets never reach the kernel's filter, but those of Soft-RoCE do."""
    is_soft_roce = facts.link.is_software and facts.link.fabric is Fabric.ROCE
    if is_soft_roce and facts.firewall not in ("", "none"):
        text = f"{facts.firewall} may block UDP port {ROCE_PORT}, which Soft-RoCE needs"
        yield Finding(Level.WARNING, Check.FIREWALL, text, fixes.open_udp_port(facts, ROCE_PORT))


def memlock_finding(facts: HostFacts) -> Finding:
    limit_kib = facts.memlock_kib
    text = "unlimited" if limit_kib is None else f"{limit_kib} KiB"
    if limit_kib is None or limit_kib >= ENOUGH_MEMLOCK_KIB:
        return Finding(Level.OK, Check.MEMLOCK, text)
    level = Level.FATAL if limit_kib <= HOPELESS_MEMLOCK_KIB else Level.WARNING
    return Finding(level, Check.MEMLOCK, text, fixes.memlock(facts))


def version_finding(facts: HostFacts) -> Finding:
    text = f"rpmabench {facts.software.rpmabench}"
    if facts.software.protocol != PROTOCOL:
        return Finding(
            Level.FATAL, Check.VERSION, f"{text} cannot work with this one", fixes.DEPLOY
        )
    is_same = facts.software.rpmabench == os.environ["RPMABENCH_VERSION"]
    return judge(is_same, Level.WARNING, Check.VERSION, text, fixes.DEPLOY)


def numa_findings(host: Host, facts: HostFacts) -> Iterator[Finding]:
    if facts.numa_nodes == 1:
        return
    nic = facts.link.numa_node
    text = f"the NIC is on node {'unknown' if nic is None else nic}"
    if not facts.software.has_numactl:
        yield Finding(Level.FATAL, Check.NUMA, text, fixes.install(facts, "numactl"))
    elif host.numa_node is not None and not facts.can_pin_to(host.numa_node):
        text = f"the pair file names node {host.numa_node}, which lacks memory or CPUs"
        yield Finding(Level.FATAL, Check.NUMA, text, NAME_A_NODE)
    elif nic is not None and not facts.can_pin_to(nic):
        text += ", which lacks memory or CPUs"
        fix = f"{NAME_A_NODE}; until then nothing is pinned"
        yield judge(host.numa_node is not None, Level.WARNING, Check.NUMA, text, fix)
    elif host.numa_node is None:
        fix = "name the node with numa_node in the pair file; until then nothing is pinned"
        yield judge(nic is not None, Level.WARNING, Check.NUMA, text, fix)
    else:
        text += f", and the pair file names node {host.numa_node}"
        fix = "remove numa_node, unless that is what you want to measure"
        yield judge(nic in (None, host.numa_node), Level.WARNING, Check.NUMA, text, fix)


def memory_cache_findings(facts: HostFacts) -> Iterator[Finding]:
    if size_bytes := facts.memory_side_cache_bytes:
        text = f"what Linux calls DRAM is slower memory behind a cache of {size_bytes >> 30} GiB"
        fix = "to measure DRAM itself, leave Memory Mode (or HBM's cache mode) in the BIOS"
        yield Finding(Level.WARNING, Check.MEMORY_CACHE, text, fix)


def software_findings(host: Host, facts: HostFacts) -> Iterator[Finding]:
    software = facts.software
    if software.engines_load:
        yield Finding(Level.OK, Check.ENGINES, f"they load into {software.fio}")
    else:
        text = software.engines_message or "no fio"
        yield Finding(Level.FATAL, Check.ENGINES, text, fixes.DEPLOY)
    yield memlock_finding(facts)
    is_steady = facts.governor in ("performance", "")
    text, fix = facts.governor or "none", fixes.governor(facts)
    yield judge(is_steady, Level.WARNING, Check.GOVERNOR, text, fix)
    yield from numa_findings(host, facts)
    yield from memory_cache_findings(facts)
    yield from tool_findings(facts)
    yield from sampling_findings(facts)


def tool_findings(facts: HostFacts) -> Iterator[Finding]:
    """What the drivers need. A point that lacks it is skipped, and the others run."""
    missing = [name for name in drivers.PROGRAMS if not facts.software.has(name)]
    if missing:
        text = f"points that need these are skipped: {', '.join(missing)}"
        yield Finding(Level.WARNING, Check.PROGRAMS, text, fixes.programs(facts, missing))
    else:
        yield Finding(Level.OK, Check.PROGRAMS, ", ".join(drivers.PROGRAMS))
    has_nvme_modules = facts.software.has("nvme_rdma") and facts.software.has("nvmet_rdma")
    if facts.software.is_ofed and not has_nvme_modules:
        text = "NVMe-oF's points are skipped, as OFED was installed without its modules"
        yield Finding(Level.WARNING, Check.PROGRAMS, text, "install OFED again, with --with-nvmf")
    if engines := facts.software.missing_engines:
        text = f"points that need these are skipped: {', '.join(engines)}"
        yield Finding(Level.WARNING, Check.FIO_ENGINES, text, fixes.fio_engines(facts, engines))


def sampling_findings(facts: HostFacts) -> Iterator[Finding]:
    """What is measured beside a point's own figures."""
    is_ethernet_card = facts.link.fabric is Fabric.ROCE and not facts.link.is_software
    if is_ethernet_card and not facts.software.has("ethtool"):
        text = "without ethtool, pause frames are not counted"
        yield Finding(Level.WARNING, Check.PROGRAMS, text, fixes.install(facts, "ethtool"))
    if facts.software.has_seconds is False:
        text = "without rpmabench-seconds.so, faults cannot run, and no point has its seconds"
        yield Finding(Level.WARNING, Check.ENGINES, text, fixes.DEPLOY)
    if facts.can_read_kernel_log is False:
        text = "it cannot be read, so a driver's warnings during a point go unseen"
        fix = "allow 'sudo -n dmesg', or: sysctl kernel.dmesg_restrict=0"
        yield Finding(Level.WARNING, Check.KERNEL_LOG, text, fix)


def findings(host: Host, facts: HostFacts, pair: Pair) -> Iterator[Finding]:
    address = host.address if isinstance(host, Target) else pair.target.address
    yield from link_findings(facts, address, pair.tos)
    yield from slot_findings(facts)
    yield from firewall_findings(facts)
    yield from software_findings(host, facts)
