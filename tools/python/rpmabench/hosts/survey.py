# SPDX-License-Identifier: BSD-3-Clause
"""Asks each host of a pair for its facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rpmabench import drivers
from rpmabench.hosts import marks
from rpmabench.hosts.shell import Shell
from rpmabench.model.facts import HostFacts, with_shared_machines
from rpmabench.model.offers import Offers
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.model.plan import Plan, Side, Step, host_command
from rpmabench.util.inputs import CheckFailed

LIMIT_S = 120


@dataclass(frozen=True)
class Survey:
    """Each host is in one of the two."""

    facts: dict[str, HostFacts]
    errors: dict[str, str]


def facts_side(host: Host, given: Mapping[str, object]) -> Side:
    return Side(host.name, host, host_command(host, "facts", given), stdin="/dev/null")


def side_for(host: Host, pair: Pair) -> Side:
    given: dict[str, object] = {"role": "initiator", "address": pair.target.address}
    given["targets"] = ",".join(target.address for target in pair.targets)
    if isinstance(host, Target):
        given = {"role": "target", "address": host.address}
        given |= {kind.value: path for kind, path in host.memory.items()}
    given["programs"] = ",".join(drivers.PROGRAMS)
    given["fio_engines"] = ",".join(drivers.FIO_ENGINES)
    return facts_side(host, given)


def ask(shell: Shell, pair: Pair, sides: Sequence[Side]) -> dict[str, dict[str, str]]:
    """What each side printed, by its name."""
    shell.run(Plan(pair, shell.work, Step(sides, LIMIT_S, together=True)))
    answers = {}
    for side in sides:
        lines = (shell.work / f"{side.name}.out").read_text(errors="replace").splitlines()
        answers[side.name] = dict(line.split("\t", 1) for line in lines if "\t" in line)
    return answers


def offers(shell: Shell, pair: Pair) -> dict[str, Offers]:
    """For a pair that has no addresses yet."""
    sides = [facts_side(host, {"offers": 1}) for host in pair.hosts]
    answers = ask(shell, pair, sides)
    for name, found in answers.items():
        if not found:
            raise CheckFailed(f"the {name} did not answer: {marks.sort_out(shell.work, name).text}")
    return {name: Offers.of(found) for name, found in answers.items()}


def take(shell: Shell, pair: Pair) -> Survey:
    survey = Survey({}, {})
    for name, found in ask(shell, pair, [side_for(host, pair) for host in pair.hosts]).items():
        facts = HostFacts.of(found)
        if facts.software.rpmabench:
            survey.facts[name] = facts
        else:
            survey.errors[name] = marks.sort_out(shell.work, name).text or "no answer"
    return Survey(with_shared_machines(survey.facts), survey.errors)
