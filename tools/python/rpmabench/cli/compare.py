# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench compare`: the regression gate."""

import argparse
import sys
from functools import partial
from pathlib import Path

from rpmabench.cli import folder_options, gate_options, parsing
from rpmabench.cli.question import add_budget_options, question_of
from rpmabench.compare import thresholds
from rpmabench.nights import folders
from rpmabench.util import packages
from rpmabench.util.inputs import InputError


def parser() -> argparse.ArgumentParser:
    description = (
        "Judges NEW against the nights before it, or against one other run.\n"
        "Exits 1 if a point could not be compared, or is worse both surely and by much.\n"
        "Exits 2 if a result is damaged."
    )
    made = parsing.command_parser(
        "compare",
        description,
        "nights nights/2026-03-19\n  rpmabench compare base new --threshold iops=3 --junit r.xml",
    )
    add = made.add_argument
    add(
        "base",
        nargs="+",
        type=Path,
        metavar="BASE",
        help="a folder of runs, or one run or folder of fio's JSON, or one of those for each night",
    )
    add("new", type=Path, metavar="NEW", help="the result to judge")
    gate_options.add_to(made)
    add_budget_options(made)
    folder_options.add_to(made)
    return made


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    limits = thresholds.read(options.threshold)
    packages.require("numpy", "scipy")
    from rpmabench.compare import base_nights, gate

    read = partial(folder_options.read, options=options)
    new = read(options.new)
    if len(options.base) > 1 or folders.holds_runs(options.base[0]):
        nights, left_out = base_nights.read(options.base, new, read)
        for cause in left_out:
            print(f"rpmabench: left out: {cause}", file=sys.stderr)
        judged = [new]
    else:
        nights = [read(options.base[0])]
        judged = [*nights, new]
    outcome = gate.of_nights(nights, new, question_of(options, [new, nights[-1]]), limits)
    folder_options.explain_mismatch(nights[-1], new)
    status = gate_options.show(outcome, options)
    if damage := [f"{run.folder}: {problem}" for run in judged for problem in run.damage()]:
        raise InputError(
            "a result is damaged; resume its run to mend it:\n  " + "\n  ".join(damage)
        )
    return status
