# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench compare`: the regression gate."""

import argparse
from pathlib import Path

from rpmabench import inputs, packages
from rpmabench.cli import folder_options, gate_options
from rpmabench.cli.question import add_budget_options, question_of
from rpmabench.compare import thresholds
from rpmabench.inputs import InputError


def parser() -> argparse.ArgumentParser:
    description = (
        "Exits 1 if a point could not be compared, or is worse both significantly and by much.\n"
        "Exits 2 if a result is damaged."
    )
    made = inputs.command_parser(
        "compare", description, "base new --threshold iops=3 --junit r.xml"
    )
    add = made.add_argument
    add("base", type=Path, metavar="BASE", help="the baseline: a run, or a folder of fio's JSON")
    add("new", type=Path, metavar="NEW", help="the result to judge")
    gate_options.add_to(made)
    add_budget_options(made)
    folder_options.add_to(made)
    return made


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    limits = thresholds.read(options.threshold)
    packages.require("numpy", "scipy")
    from rpmabench.compare import gate

    base, new = (folder_options.read(path, options) for path in (options.base, options.new))
    folder_options.explain_mismatch(base, new)
    outcome = gate.of_runs(base, new, question_of(options, [new, base]), limits)
    status = gate_options.show(outcome, options)
    if damage := [f"{run.folder}: {problem}" for run in (base, new) for problem in run.damage()]:
        raise InputError(
            "a result is damaged; resume its run to mend it:\n  " + "\n  ".join(damage)
        )
    return status
