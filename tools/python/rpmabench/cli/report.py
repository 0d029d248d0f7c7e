# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench report`."""

import argparse
import sys
from pathlib import Path

from rpmabench.cli import folder_options, parsing
from rpmabench.cli.question import add_budget_options, question_of
from rpmabench.util import packages


def parser() -> argparse.ArgumentParser:
    description = "Writes report.html, and figures/ with SVG and PNG files. Prints the page's path."
    made = parsing.command_parser("report", description, "tonight last-night --reference")
    made.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="runs, or the JSON of fio or of mem"
    )
    made.add_argument("--reference", action="store_true", help="add the studies' published values")
    made.add_argument("--out", type=Path, metavar="DIR", help="where (default: the first DIR)")
    add_budget_options(made)
    made.add_argument("--need", metavar="RATE", help="I/Os a second to carry, such as 200k")
    folder_options.add_to(made)
    return made


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    packages.require("jinja2", "matplotlib", "numpy", "scipy")
    from rpmabench.report import page

    runs = [folder_options.read(folder, options) for folder in options.folders]
    for problem in (problem for run in runs for problem in run.damage()):
        print(f"rpmabench: left out: {problem}", file=sys.stderr)
    first = options.folders[0]
    folder = options.out or (first if first.is_dir() else first.parent)
    print(page.write(runs, folder, options.reference, question_of(options, runs)))
    return 0
