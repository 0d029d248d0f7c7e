# SPDX-License-Identifier: BSD-3-Clause
"""A run as it may be published: with no secrets, and with its hosts going by their roles."""

import ipaddress
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from rpmabench.model.facts import NAMING_FACTS, HostFacts
from rpmabench.model.hidden import Hidden
from rpmabench.model.measurement import About, Measurement, Run
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.results.private_points import PrivatePoints

H = TypeVar("H", bound=Host)

# The facts that are a program's own words. Others hold versions, which can look like addresses.
WORDY_FACTS = ("engines", "kernel_command_line", ".problem")
# A host may have such a name. It tells nothing, and is also a word of our own messages.
COMMON_NAME = re.compile(r"(target|initiator|client|server|local|localhost|host|exec)\d?", re.I)
# The kernel's name for a device tells nothing either.
KERNELS_NAME = re.compile(r"/dev/(dax\d+\.\d+|pmem[\d.]+|nvme\d+n\d+|[sv]d[a-z]+|ram\d+)(p?\d+)?")
IPV4 = re.compile(r"(?<![\d.])(\d{1,3}\.){3}\d{1,3}(?!\.?\d)")
MAYBE_IPV6 = re.compile(r"(?<!\w)[0-9a-f]{0,4}(:[0-9a-f]{0,4}){1,6}:[0-9a-f]{1,4}(?!\w)", re.I)
# A GID as perftest prints it, a MAC address or a GUID.
HARDWARE_ADDRESS = re.compile(
    r"\b([0-9a-f]{2,3}(:[0-9a-f]{2,3}){5,}|[0-9a-f]{4}(:[0-9a-f]{4}){3,})\b", re.IGNORECASE
)
# ssh names the user and the host behind an alias, which no pair file has.
LOGIN = re.compile(r"[\w.-]+@(?=[\w<])")
SSH_HOST = re.compile(r"(@|\bto host |\bresolve hostname |\bConnection to )[\w-]+(\.[\w-]+)*")
ANY_ADDRESS = "<address>"
PAIR_OPTION = "--pair="
# Where on the controller a suite or a job file lay.
OWN_FOLDER = re.compile(r"(?<![^=,])/[^=,]*/(?=[^/]*\.(toml|fio)\b)")


def stand_in(role: str, fact: str) -> str:
    return f"<{role}>" if fact == "hostname" else f"<{role} address>"


def paths_of(host: Host) -> Iterator[tuple[str, str]]:
    yield host.rpmabench, f"<{host.name} rpmabench>"
    for kind, path in host.memory.items() if isinstance(host, Target) else ():
        if not KERNELS_NAME.fullmatch(path):
            yield path.rstrip("/"), f"<{host.name} {kind}>"


def private_words(about: About) -> Iterator[tuple[str, str]]:
    """Each with what stands for it."""
    for host in about.pair.hosts if about.pair else ():
        yield host.ssh, f"<{host.name}>"
        yield host.address, f"<{host.name} address>"
        yield host.ssh.rpartition("@")[2], f"<{host.name}>"
        yield from paths_of(host)
    for word in about.command:
        if word.startswith(PAIR_OPTION):
            yield word.removeprefix(PAIR_OPTION), "PAIR.toml"
    if about.pair:
        yield about.pair.ssh_config, "<ssh_config>"
    for role, facts in about.hosts.items():
        for key in NAMING_FACTS:
            yield facts.recorded.get(key, ""), stand_in(role, key)
        yield facts.recorded.get("hostname", "").partition(".")[0], f"<{role}>"


def hide_ipv6(match: re.Match[str]) -> str:
    """A time of day has the same look."""
    try:
        ipaddress.IPv6Address(match[0])
    except ValueError:
        return match[0]
    return ANY_ADDRESS


class Hider:
    def __init__(self, about: About) -> None:
        self.roles: dict[str, str] = {}
        for word, role in private_words(about):
            if word and not COMMON_NAME.fullmatch(word):
                for form in (word, shlex.quote(word)):
                    self.roles.setdefault(form, role)
        self.words = sorted(self.roles, key=len, reverse=True)
        # A name takes its domain with it.
        choices = "|".join(f"({re.escape(word)})" for word in self.words)
        self.known = re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])(?:\.[a-z][\w-]*)*", re.I)

    def known_words(self, text: str) -> str:
        if not self.words:
            return text
        return self.known.sub(
            lambda match: self.roles[self.words[(match.lastindex or 1) - 1]], text
        )

    def text(self, text: str) -> str:
        """Also hides addresses that the run never recorded, such as a stranger's."""
        if not text:
            return text
        text = IPV4.sub(ANY_ADDRESS, self.known_words(text))
        text = MAYBE_IPV6.sub(hide_ipv6, HARDWARE_ADDRESS.sub(ANY_ADDRESS, text))
        return LOGIN.sub("", SSH_HOST.sub(r"\1<host>", text))

    def value(self, value: str) -> str:
        return Hidden.of(value, self.text(value))

    def host(self, host: H) -> H:
        ssh, address, path = map(self.value, (host.ssh, host.address, host.rpmabench))
        return replace(host, ssh=ssh, address=address, rpmabench=path)

    def pair(self, pair: Pair) -> Pair:
        targets = tuple(
            replace(self.host(t), memory={kind: self.value(p) for kind, p in t.memory.items()})
            for t in pair.targets
        )
        return replace(
            pair,
            targets=targets,
            initiators=tuple(map(self.host, pair.initiators)),
            ssh_config=self.value(pair.ssh_config),
        )

    def facts(self, role: str, facts: HostFacts) -> HostFacts:
        recorded = dict(facts.recorded)
        for key, value in facts.recorded.items():
            if key in NAMING_FACTS:
                recorded[key] = Hidden.of(value, stand_in(role, key))
            elif key.endswith(WORDY_FACTS):
                recorded[key] = self.value(value)
        return replace(facts, recorded=recorded)

    def change(self, change: str) -> str:
        """A line of resumed_with. It may hold a name that the run has nowhere else."""
        what = change.partition(": ")[0]
        return f"{what}: changed" if what.partition(" ")[2] in NAMING_FACTS else self.text(change)

    def argument(self, word: str) -> str:
        return OWN_FOLDER.sub("", self.text(word))

    def about(self, about: About) -> About:
        return replace(
            about,
            command=(*about.command[:2], *map(self.argument, about.command[2:])),
            pair=about.pair and self.pair(about.pair),
            hosts={role: self.facts(role, facts) for role, facts in about.hosts.items()},
            overridden=tuple(map(self.text, about.overridden)),
            resumed_with=tuple(map(self.change, about.resumed_with)),
        )

    def measurement(self, measurement: Measurement) -> Measurement:
        conditions = measurement.conditions
        if conditions and conditions.notes:
            notes = {
                key: self.text(note) if isinstance(note, str) else note
                for key, note in conditions.notes.items()
            }
            conditions = replace(conditions, notes=notes)
        return replace(measurement, cause=self.text(measurement.cause), conditions=conditions)


@dataclass(frozen=True, kw_only=True)
class PublicRun(Run):
    private_points: PrivatePoints
    # None if hosts are shown.
    hider: Hider | None


def public(run: Run, show_hosts: bool) -> Run:
    """The label and the tags stay, as the user wrote them to be shown. But `ab` makes its labels
    of settings."""
    hider = None if show_hosts else Hider(run.about)
    private = PrivatePoints(hider.text if hider else None)

    def shown(measurement: Measurement) -> Measurement:
        ran, cause = private.point(measurement.ran), private.text(measurement.cause)
        measurement = replace(measurement, ran=ran, cause=cause)
        return hider.measurement(measurement) if hider else measurement

    suite = private.suite(run.about.suite)
    command = tuple(map(private.argument, run.about.command))
    about = replace(run.about, suite=suite, label=private.name(run.label), command=command)
    measurements = {
        private.id_of(point): list(map(shown, repeats))
        for point, repeats in run.measurements.items()
    }
    run = replace(run, about=hider.about(about) if hider else about, measurements=measurements)
    return PublicRun(**vars(run), private_points=private, hider=hider)


def text(run: Run, content: str) -> str:
    """For what is read from the run's folder later, such as a job file."""
    if not isinstance(run, PublicRun):
        return content
    content = run.private_points.text(content)
    return run.hider.text(content) if run.hider else content


def name(run: Run, description: str) -> str:
    """For the description of a point that was not read with the run."""
    return run.private_points.name(description) if isinstance(run, PublicRun) else description
