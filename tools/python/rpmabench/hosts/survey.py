# SPDX-License-Identifier: BSD-3-Clause
"""Asks each host of a pair for its facts."""

from dataclasses import dataclass

from rpmabench import drivers
from rpmabench.hosts import marks
from rpmabench.hosts.shell import Shell
from rpmabench.model.facts import HostFacts, with_shared_machines
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.model.plan import Plan, Side, Step, host_command

LIMIT_S = 120


@dataclass(frozen=True)
class Survey:
    """Each host is in one of the two."""

    facts: dict[str, HostFacts]
    errors: dict[str, str]


def side_for(host: Host, pair: Pair) -> Side:
    given: dict[str, object] = {"role": "initiator", "address": pair.target.address}
    given["targets"] = ",".join(target.address for target in pair.targets)
    if isinstance(host, Target):
        given = {"role": "target", "address": host.address}
        given |= {kind.value: path for kind, path in host.memory.items()}
    given["programs"] = ",".join(drivers.PROGRAMS)
    given["fio_engines"] = ",".join(drivers.FIO_ENGINES)
    return Side(host.name, host, host_command(host, "facts", given), stdin="/dev/null")


def take(shell: Shell, pair: Pair, limit_s: int = LIMIT_S) -> Survey:
    step = Step([side_for(host, pair) for host in pair.hosts], limit_s, together=True)
    shell.load(Plan(pair, shell.work, [step]))
    shell.run(0)
    survey = Survey({}, {})
    for host in pair.hosts:
        lines = (shell.work / f"{host.name}.out").read_text(errors="replace").splitlines()
        facts = HostFacts.of(dict(line.split("\t", 1) for line in lines if "\t" in line))
        if facts.software.rpmabench:
            survey.facts[host.name] = facts
        else:
            survey.errors[host.name] = marks.sort_out(shell.work, host.name).text or "no answer"
    return Survey(with_shared_machines(survey.facts), survey.errors)
