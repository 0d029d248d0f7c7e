# SPDX-License-Identifier: BSD-3-Clause
"""The checks of a target: its memory, and what results will say of durability."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from rpmabench.doctor import fixes
from rpmabench.model import durability
from rpmabench.model.durability import DdioState, Doubt
from rpmabench.model.facts import Domain, HostFacts
from rpmabench.model.finding import Check, Finding, Level, judge
from rpmabench.model.media import Memory
from rpmabench.model.methods import WRITE_METHODS, Need
from rpmabench.model.pair import DdioRule, Target
from rpmabench.model.terms import Ddio
from rpmabench.util import inputs

LEAST_ALIGN_BYTES = 2 << 20
APPLICATION_LOG = "rpmabench-log"
VERIFY = "only a power cut can tell: run rpmabench verify"
# What to do about each doubt that results would have.
REMEDIES = {
    Doubt.NO_DOMAIN: "ndctl list -R; look for ADR in the BIOS",
    Doubt.CXL: f"ask the platform's maker about Global Persistent Flush; {VERIFY}",
    Doubt.NOT_NFIT: VERIFY,
    Doubt.VIRTUAL: VERIFY,
    Doubt.MAYBE_VIRTUAL: "install systemd-detect-virt, which is in the package systemd",
    Doubt.DDIO_ON: 'set ddio = "switch" in the pair file, or turn it off in the BIOS and set '
    'ddio = "off"',
    Doubt.DDIO_HINTS: 'set ddio = "switch", which turns those off too',
    Doubt.DDIO_DECLARED: VERIFY,
    Doubt.EADR_DECLARED: f"remove eadr from the pair file; or else {VERIFY}",
    Doubt.RELAXED: "mstconfig -d CARD set PCI_WR_ORDERING=0, and reboot; or use GPSPM",
    Doubt.ADAPTIVE: "mstconfig -d CARD set ROCE_ADAPTIVE_ROUTING_EN=0, and reboot; or use GPSPM",
    Doubt.UNKNOWN_CARD: f"use GPSPM; or else {VERIFY}",
}
REMEDIES[Doubt.DDIO_UNKNOWN] = REMEDIES[Doubt.DDIO_ON]


def doubted(check: Check, doubt: Doubt | None, text: str, otherwise: str = "") -> Finding:
    if doubt is None:
        return Finding(Level.OK, check, otherwise or text)
    return Finding(Level.WARNING, check, f"{text}: {doubt.value}", REMEDIES[doubt])


def in_doubt(need: Need) -> str:
    titles = [method.record.title for method in WRITE_METHODS if method.record.asks_for(need)]
    return f"{' and '.join(titles)} writes are not known to be durable"


def domain_finding(kind: Memory, facts: HostFacts) -> Finding:
    memory = facts.memory(kind)
    text = f"{kind} has {memory.domain}" if memory.domain else str(kind)
    if memory.dirty_shutdowns:
        text += f"; {memory.dirty_shutdowns} shutdowns may have lost data"
    return doubted(Check.DOMAIN, durability.memory_doubt(kind, facts), text)


def pool_finding(path: str, holds: str) -> Finding:
    what = f"data of the kind {holds}"
    if holds == APPLICATION_LOG:
        what = "an application's log"
    elif holds.startswith("pmem"):
        what = f"a {holds} pool"
    text = f"{shlex.quote(path)} holds {what}, which a run on it would destroy"
    fix = "name another device; if its data may go, give --ignore pool"
    return Finding(Level.FATAL, Check.POOL, text, fix)


def dax_findings(kind: Memory, path: str, facts: HostFacts) -> Iterator[Finding]:
    memory = facts.memory(kind)
    if memory.holds:
        yield pool_finding(path, memory.holds)
    if kind.record.is_only_mapped:
        align_bytes = memory.align_bytes or 0
        fix = "ndctl create-namespace -f -e NAMESPACE -m devdax -a 2M (this erases it)"
        text = inputs.size_text(align_bytes)
        yield judge(align_bytes >= LEAST_ALIGN_BYTES, Level.WARNING, Check.ALIGNMENT, text, fix)
    if kind.record.needs_paging:
        paging = facts.link.on_demand_paging
        text = {True: "yes", False: "no", None: "unknown"}[paging]
        fix = "use Device DAX: ndctl create-namespace -m devdax"
        yield judge(bool(paging), Level.WARNING, Check.PAGING, text, fix)
    if not memory.volatile:
        yield domain_finding(kind, facts)
    nic_node = facts.link.numa_node
    if memory.numa_node is not None and nic_node is not None:
        text = f"{kind} is on node {memory.numa_node}, the NIC on node {nic_node}"
        fix = f"ndctl list -U {nic_node}"
        yield judge(memory.numa_node == nic_node, Level.WARNING, Check.NUMA, text, fix)


def memory_findings(kind: Memory, path: str, facts: HostFacts) -> Iterator[Finding]:
    memory, check = facts.memory(kind), Check(kind.value)
    if memory.problem_code:
        text = f"{shlex.quote(path)} {memory.problem}"
        yield Finding(Level.FATAL, check, text, fixes.memory(kind, path, memory.problem_code))
        return
    text = f"{shlex.quote(path)}, {(memory.size_bytes or 0) >> 20} MiB"
    cache = memory.write_cache and f"its cache is {memory.write_cache}"
    text = ", ".join(filter(None, [text, memory.file_system, memory.model, cache]))
    if memory.volatile:
        fix = "name memory that keeps its data"
        yield Finding(Level.WARNING, check, f"{text}, is volatile RAM", fix)
    elif memory.unsafe_option:
        fix = f"mount it without {memory.unsafe_option}"
        yield Finding(Level.WARNING, check, f"{text}: {Doubt.UNSAFE_MOUNT.value}", fix)
    else:
        yield Finding(Level.OK, check, text)
    if kind.record.is_pmem:
        yield from dax_findings(kind, path, facts)


def switch_finding(facts: HostFacts) -> Finding:
    text = f"is {facts.ddio or 'unknown'}, and the pair file asks to switch it"
    in_the_bios = 'set it in the BIOS, and ddio = "off" in the pair file'
    if not facts.has_ddio:
        fix = "this CPU has no DDIO; remove ddio from the pair file"
    elif facts.is_locked_down:
        fix = f"Secure Boot's lockdown forbids that; turn it off, or {in_the_bios}"
    else:
        fix = f"allow 'sudo -n setpci' on Cascade Lake; on later CPUs, {in_the_bios}"
    can_switch = facts.ddio is not None and not facts.is_locked_down
    return judge(can_switch, Level.FATAL, Check.DDIO, text, fix)


def ddio_finding(target: Target, facts: HostFacts, kinds: list[Memory]) -> Finding:
    """Of the card's writes to these kinds of persistent memory."""
    declared = target.ddio.declared
    if target.ddio is DdioRule.SWITCH:
        return switch_finding(facts)
    if facts.ddio and declared and facts.ddio is not declared:
        return Finding(
            Level.FATAL, Check.DDIO, f"is {facts.ddio}, not {declared}", 'set ddio = "switch"'
        )
    ddio, domains = DdioState.of(target, facts, Ddio.OFF), [facts.memory(k).domain for k in kinds]
    if all(domain is Domain.CPU_CACHE for domain in domains):
        reason = "eADR" if kinds else "no PMem"
        return Finding(Level.OK, Check.DDIO, f"does not matter to durability, with {reason}")
    if target.declares_eadr:
        return Finding(Level.OK, Check.DDIO, "does not matter, if eADR is there as declared")
    doubt = durability.cache_doubt(ddio, Domain.MEMORY_CONTROLLER)
    finding = doubted(Check.DDIO, doubt, in_doubt(Need.NO_VOLATILE_CACHE), "off")
    if doubt is Doubt.DDIO_UNKNOWN and not facts.has_ddio:
        fix = 'this CPU has no DDIO; if its maker says that I/O skips the cache, set ddio = "off"'
        return replace(finding, fix=fix)
    return finding


def order_finding(facts: HostFacts) -> Finding:
    doubt, text = durability.order_doubt(facts.link), in_doubt(Need.ORDER)
    if doubt is Doubt.ORDER_UNKNOWN:
        fix = f"{fixes.read_firmware(facts)}; or use GPSPM"
        return Finding(Level.WARNING, Check.ORDER, f"{text}: {doubt.value}", fix)
    return doubted(Check.ORDER, doubt, text, "no relaxed ordering or adaptive routing")


def no_pmem_finding(facts: HostFacts) -> Finding:
    text = "none is named: writes go to RAM, where only copies on other targets can protect them"
    if facts.nodes_without_cpu:
        text += f"; nodes with memory and no CPU: {', '.join(map(str, facts.nodes_without_cpu))}"
    fix = "in the pair file, name PMem with devdax or fsdax, or a folder on an SSD with disk"
    return Finding(Level.WARNING, Check.PMEM, text, fix)


def findings(target: Target, facts: HostFacts) -> Iterator[Finding]:
    for kind, path in target.memory.items():
        yield from memory_findings(kind, path, facts)
    lasting = [kind for kind in target.memory if not facts.memory(kind).volatile]
    kinds = [kind for kind in lasting if kind.record.is_pmem]
    if not lasting:
        yield no_pmem_finding(facts)
    elif kinds and facts.software.engines_have_libpmem is False:
        text = "they were built without libpmem, so points on PMem will fail"
        fix = f"install libpmem's headers (RHEL 10, or on Arm: build PMDK); {fixes.DEPLOY}"
        yield Finding(Level.WARNING, Check.ENGINES, text, fix)
    if target.declares_eadr and any(facts.memory(k).domain is not Domain.CPU_CACHE for k in kinds):
        yield doubted(Check.DOMAIN, Doubt.EADR_DECLARED, "no write to PMem is known to be durable")
    yield ddio_finding(target, facts, kinds)
    if kinds and facts.link.device and not facts.link.is_software:
        yield order_finding(facts)
