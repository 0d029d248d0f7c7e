# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench export`."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from rpmabench.cli import folder_options, parsing
from rpmabench.history import github_action
from rpmabench.model.measurement import Run
from rpmabench.results import export

# Whether higher is better in each.
GITHUB_FORMATS = {"github-smaller": False, "github-bigger": True}


def parser() -> argparse.ArgumentParser:
    description = (
        "Prints one row for each point and repeat. Units are in the column names.\n"
        "With several folders, a row also has its run's folder, start and tags."
    )
    made = parsing.command_parser(
        "export",
        description,
        "results --format csv >results.csv\n"
        "  rpmabench export tonight --format github-smaller >latency.json",
    )
    add = made.add_argument
    add("folders", nargs="+", type=Path, metavar="DIR", help="runs, or folders of fio's JSON")
    add(
        "--format",
        choices=["csv", "json", *GITHUB_FORMATS],
        default="csv",
        type=str.lower,
        help="default: csv. The last two are for github-action-benchmark: the mean of each "
        "metric of which smaller, or bigger, is better",
    )
    add("--json", action="store_true", help="the same as --format json")
    folder_options.add_to(made)
    return made


def runs_in(options: argparse.Namespace) -> Iterator[Run]:
    for folder in options.folders:
        run = folder_options.read(folder, options)
        place = f"{folder}: " if len(options.folders) > 1 else ""
        for problem in run.damage():
            print(f"rpmabench: {place}{problem}", file=sys.stderr)
        yield run


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    runs, are_several = runs_in(options), len(options.folders) > 1
    if options.format in GITHUB_FORMATS:
        entries = []
        for run in runs:
            prefix = f"{run.folder}: " if are_several else ""
            entries += github_action.entries_of(run, GITHUB_FORMATS[options.format], prefix)
        print(json.dumps(entries, indent=1))
        return 0
    rows = export.rows_of_several(list(runs)) if are_several else export.rows_of(next(runs))
    if options.json or options.format == "json":
        print(json.dumps(rows, indent=1))
    else:
        export.write_csv(rows, sys.stdout)
    return 0
