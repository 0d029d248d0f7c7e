# SPDX-License-Identifier: BSD-3-Clause
"""All findings of a pair, and what a command that is about to measure makes of them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from rpmabench.doctor import fixes, hosts, targets
from rpmabench.hosts.survey import Survey
from rpmabench.model.finding import BASIC_CHECKS, MEMORY_CHECKS, Check, Finding, Level
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.util.inputs import CheckFailed, InputError

# By the host's name.
Findings = dict[str, list[Finding]]


def machine_finding(host: Host, first: str, pair: Pair) -> Finding:
    roles = {isinstance(own, Target) for own in pair.hosts if own.name in (host.name, first)}
    if len(roles) > 1:
        text = f"it and the {first} are one machine: a loopback pair, whose ends share their CPUs"
    else:
        text = f"it and the {first} are one machine, so they share its CPUs and are lost together"
    return Finding(Level.WARNING, Check.MACHINE, text, "for a network's figures, use other hosts")


def host_findings(host: Host, pair: Pair, survey: Survey) -> Iterator[Finding]:
    if host.name in survey.errors:
        fix = f"ssh {host.ssh} true; {fixes.DEPLOY}"
        yield Finding(Level.FATAL, Check.REACH, survey.errors[host.name], fix)
        return
    facts = survey.facts[host.name]
    version = hosts.version_finding(facts)
    yield version
    if version.level is Level.FATAL:
        return
    yield from hosts.findings(host, facts, pair)
    target = survey.facts.get(pair.target.name)
    if target and target.link.mtu and facts.link.mtu not in (None, target.link.mtu):
        text = f"{facts.link.mtu}, the target's {target.link.mtu}"
        yield Finding(Level.WARNING, Check.MTU, text, fixes.mtu(facts, target.link.mtu))
    if facts.shared_machine not in ("", host.name):
        yield machine_finding(host, facts.shared_machine, pair)
    if isinstance(host, Target):
        yield from targets.findings(host, facts)


def with_override(finding: Finding, pair: Pair) -> Finding:
    if finding.level is Level.FATAL and finding.check in pair.ignore:
        return replace(finding, level=Level.OVERRIDDEN)
    return finding


def examine(pair: Pair, survey: Survey) -> Findings:
    return {
        host.name: [with_override(finding, pair) for finding in host_findings(host, pair, survey)]
        for host in pair.hosts
    }


def at_level(found: Findings, level: Level) -> list[tuple[str, Finding]]:
    return [(host, f) for host, findings in found.items() for f in findings if f.level is level]


def obstacles(found: Findings) -> list[tuple[str, Finding]]:
    """The fatal findings, but for the data on a device, which stops only what would write to it."""
    return [(host, f) for host, f in at_level(found, Level.FATAL) if f.check is not Check.POOL]


def in_words(host: str, finding: Finding) -> str:
    return f"{host}: {finding.check}: {finding.text}"


def with_fixes(found: list[tuple[str, Finding]]) -> str:
    return "".join(f"\n  {in_words(host, own)}\n    fix: {own.fix}" for host, own in found)


def obstacles_in_words(pair: Pair, survey: Survey) -> str:
    return with_fixes(obstacles(examine(pair, survey)))


def require_fit(found: Findings, needs_link: bool = True) -> None:
    always = (*BASIC_CHECKS, *MEMORY_CHECKS)
    fatal = [(host, f) for host, f in obstacles(found) if needs_link or f.check in always]
    if not fatal:
        return
    checks = {finding.check for _, finding in fatal}
    message = f"the pair is not fit to measure:{with_fixes(fatal)}"
    if not checks.issubset(BASIC_CHECKS):
        message += "\nTo go on in spite of a finding, give its name to --ignore."
    if checks.intersection(MEMORY_CHECKS):
        raise InputError(message)
    raise CheckFailed(message)


def keep_foreign_data(found: Findings, touched: Collection[str]) -> None:
    """Refuses to go on if the Device DAX of one of these targets holds data that is not ours."""
    fatal = at_level(found, Level.FATAL)
    if pools := [(host, f) for host, f in fatal if f.check is Check.POOL and host in touched]:
        raise InputError(f"nothing was written:{with_fixes(pools)}")
