# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench doctor`."""

import argparse
import json

from rpmabench.cli import parsing
from rpmabench.cli.options import add_pair_options, pair_of
from rpmabench.doctor import connection, examine
from rpmabench.doctor.examine import Findings
from rpmabench.hosts import shell, survey
from rpmabench.model import durability
from rpmabench.model.finding import Level
from rpmabench.model.media import DEVICES, Memory
from rpmabench.model.pair import Pair
from rpmabench.model.rig import Rig
from rpmabench.util.table import text_table


def parser() -> argparse.ArgumentParser:
    description = (
        "Says whether a pair is fit to measure, and how to mend it. It connects, and writes to\n"
        "the target's DRAM by each method. It changes nothing."
    )
    made = parsing.command_parser("doctor", description, "--pair lab.toml")
    add_pair_options(made)
    made.add_argument("--json", action="store_true", help="print the findings and facts as JSON")
    return made


def print_findings(pair: Pair, found: Findings) -> None:
    for host in pair.hosts:
        rows = []
        for finding in found[host.name]:
            rows.append(["", finding.level, finding.check, finding.text])
            if finding.fix:
                rows.append(["", "", "", f"fix: {finding.fix}"])
        print(f"{host.name} ({host.ssh})\n{text_table(rows)}")


def method_rows(rig: Rig) -> list[dict[str, str]]:
    """For each medium that all targets have, or else for DRAM."""
    targets = rig.pair.targets
    kinds = [kind for kind in DEVICES if all(kind in target.memory for target in targets)]
    return [
        {
            "memory": kind,
            "method": method,
            "durability": verdict.durability,
            "durability_cause": verdict.doubt.value if verdict.doubt else "",
        }
        for kind in kinds or [Memory.DRAM]
        for method, verdict in durability.method_verdicts(rig, kind).items()
    ]


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    pair = pair_of(options)
    with shell.started() as runner:
        hosts = survey.take(runner, pair)
        rig, found = Rig(pair, hosts.facts), examine.examine(pair, hosts)
        if not examine.obstacles(found):
            tried = connection.findings(runner, rig)
            found[pair.initiator.name] += [examine.with_override(f, pair) for f in tried]
    is_fit = not examine.at_level(found, Level.FATAL)
    methods = [] if examine.obstacles(found) else method_rows(rig)
    if options.json:
        rows = [{"host": name, **vars(f)} for name, findings in found.items() for f in findings]
        facts = {name: host.recorded for name, host in hosts.facts.items()}
        facts |= {name: {"error": error} for name, error in hosts.errors.items()}
        result = {"fit": is_fit, "emulated": rig.emulated, "findings": rows, "hosts": facts}
        print(json.dumps(result | {"methods": methods}, indent=1))
    else:
        print_findings(pair, found)
        if methods:
            print(f"durable writes\n{text_table([['', *row.values()] for row in methods])}")
        verdict = "The pair is fit to measure." if is_fit else "The pair is not fit to measure."
        print(f"{verdict} It is emulated." if rig.emulated else verdict)
    return 0 if is_fit else 1
