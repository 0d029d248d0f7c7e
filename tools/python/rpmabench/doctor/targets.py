# SPDX-License-Identifier: BSD-3-Clause
"""The checks of a target: its memory, and DDIO."""

import shlex
from collections.abc import Iterator

from rpmabench import inputs
from rpmabench.doctor import fixes
from rpmabench.doctor.finding import Check, Finding, Level, judge
from rpmabench.model.facts import Domain, HostFacts
from rpmabench.model.pair import DdioRule, Target
from rpmabench.model.terms import DAX, Ddio, Memory

LEAST_ALIGN_BYTES = 2 << 20


def domain_finding(kind: Memory, facts: HostFacts) -> Finding:
    memory = facts.memory(kind)
    text = f"{kind}: {memory.domain or 'unknown'}"
    if memory.dirty_shutdowns:
        text += f"; {memory.dirty_shutdowns} shutdowns may have lost data"
    if memory.is_cxl:
        fix = "ask the platform's maker about Global Persistent Flush; run rpmabench verify"
        return Finding(Level.WARNING, Check.DOMAIN, f"{text}, as Linux says of all CXL memory", fix)
    fix = "ndctl list -R; look for ADR in the BIOS"
    return judge(memory.domain is not None, Level.WARNING, Check.DOMAIN, text, fix)


def pool_finding(path: str, holds: str) -> Finding:
    what = f"a {holds} pool" if holds.startswith("pmem") else f"data of the kind {holds}"
    text = f"{shlex.quote(path)} holds {what}, which a run on it would destroy"
    fix = "name another device; if its data may go, give --ignore pool"
    return Finding(Level.FATAL, Check.POOL, text, fix)


def dax_findings(kind: Memory, path: str, facts: HostFacts) -> Iterator[Finding]:
    memory = facts.memory(kind)
    if memory.holds:
        yield pool_finding(path, memory.holds)
    if kind is Memory.DEVDAX:
        align_bytes = memory.align_bytes or 0
        fix = "ndctl create-namespace -f -e NAMESPACE -m devdax -a 2M (this erases it)"
        text = inputs.size_text(align_bytes)
        yield judge(align_bytes >= LEAST_ALIGN_BYTES, Level.WARNING, Check.ALIGNMENT, text, fix)
    else:
        paging = facts.link.on_demand_paging
        text = {True: "yes", False: "no", None: "unknown"}[paging]
        fix = "use Device DAX: ndctl create-namespace -m devdax"
        yield judge(bool(paging), Level.WARNING, Check.PAGING, text, fix)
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
        yield Finding(Level.FATAL, check, text, fixes.memory(kind, path))
        return
    text = f"{shlex.quote(path)}, {(memory.size_bytes or 0) >> 20} MiB"
    if memory.volatile:
        yield Finding(Level.WARNING, check, f"{text}, is RAM", "name memory that keeps its data")
    else:
        yield Finding(Level.OK, check, text)
    if kind in DAX:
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


def ddio_finding(target: Target, facts: HostFacts) -> Finding:
    declared = target.ddio.declared
    if target.ddio is DdioRule.SWITCH:
        return switch_finding(facts)
    if facts.ddio and declared and facts.ddio is not declared:
        return Finding(
            Level.FATAL, Check.DDIO, f"is {facts.ddio}, not {declared}", 'set ddio = "switch"'
        )
    if any(facts.memory(kind).domain is Domain.CPU_CACHE for kind in DAX):
        return Finding(Level.OK, Check.DDIO, "does not matter, with eADR")
    if facts.ddio is Ddio.OFF:
        text = "off, but a card's TLP processing hints can still steer its writes into the cache"
        fix = 'set ddio = "switch", which turns those off too'
        is_sure = not facts.ddio_takes_hints
        return judge(is_sure, Level.WARNING, Check.DDIO, "off" if is_sure else text, fix)
    if declared is Ddio.OFF:
        return Finding(Level.OK, Check.DDIO, "off, as the pair file declares; it cannot be read")
    text = f"{facts.ddio or declared or 'unknown'}: APM writes are not known to be durable"
    fix = 'set ddio = "switch" in the pair file, or turn it off in the BIOS and set ddio = "off"'
    if not facts.has_ddio:
        fix = 'this CPU has no DDIO; if its maker says that I/O skips the cache, set ddio = "off"'
    return Finding(Level.WARNING, Check.DDIO, text, fix)


def findings(target: Target, facts: HostFacts) -> Iterator[Finding]:
    for kind, path in target.memory.items():
        yield from memory_findings(kind, path, facts)
    yield ddio_finding(target, facts)
