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


def require_fit(found: Findings, needs_link: bool = True) -> None:
    fatal = [
        (host, finding)
        for host, finding in obstacles(found)
        if needs_link or finding.check in (*BASIC_CHECKS, *MEMORY_CHECKS)
    ]
    if not fatal:
        return
    lines = ["the pair is not fit to measure:"]
    for host, finding in fatal:
        lines += [f"  {in_words(host, finding)}", f"    fix: {finding.fix}"]
    if any(finding.check not in BASIC_CHECKS for _, finding in fatal):
        lines.append("To go on in spite of a finding, give its name to --ignore.")
    is_bad_input = any(finding.check in MEMORY_CHECKS for _, finding in fatal)
    raise (InputError if is_bad_input else CheckFailed)("\n".join(lines))


def keep_foreign_data(found: Findings, touched: Collection[str]) -> None:
    """Refuses to go on if the Device DAX of one of these targets holds data that is not ours."""
    lines = [
        f"\n  {in_words(host, finding)}\n    fix: {finding.fix}"
        for host, finding in at_level(found, Level.FATAL)
        if finding.check is Check.POOL and host in touched
    ]
    if lines:
        raise InputError(f"nothing was written:{''.join(lines)}")
