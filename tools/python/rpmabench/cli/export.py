# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench export`: a run as rows, one for each point and repeat."""

import argparse
import csv
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from rpmabench.cli import folder_options, parsing
from rpmabench.history import github_action
from rpmabench.limits import Judge, judges_of
from rpmabench.model.measurement import Caveat, Measurement, Run, State
from rpmabench.model.point import Point
from rpmabench.results import state_file
from rpmabench.util.document import Scalar

# Whether higher is better in each.
GITHUB_FORMATS = {"github-smaller": False, "github-bigger": True}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
Row = dict[str, Scalar | None]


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


def row_of(run: Run, point_id: str, measurement: Measurement, judge: Judge) -> Row:
    row: Row = {"label": run.label, "emulated": run.about.emulated, "point": point_id}
    row |= {"repeat": measurement.repeat, "state": measurement.state, "cause": measurement.cause}
    row |= measurement.ran.without(Point.template_text).without(Point.server_template_text).values
    row |= state_file.circumstances(measurement)
    row |= measurement.values
    if judgement := judge.of(measurement):
        row |= judgement.fields()
    if Caveat.STREAM_RULES in measurement.caveats:
        row["by_stream_rules"] = False
    if measurement.caveats:
        row["caveats"] = "; ".join(caveat.value for caveat in measurement.caveats)
    if run.about.is_loopback:
        row["loopback"] = True
    if run.about.overridden:
        row["overridden"] = "; ".join(run.about.overridden)
    return row


def rows_of(run: Run, judge: Judge | None = None) -> list[Row]:
    judge = judge or Judge(run)
    return [
        row_of(run, point_id, measurement, judge)
        for point_id, measurements in run.measurements.items()
        for measurement in measurements
        if measurement.state is not State.MISSING
    ]


def rows_of_several(runs: Sequence[Run]) -> list[Row]:
    """Nights often share a label, so each row also says which run it is from."""
    rows = []
    for run, judge in zip(runs, judges_of(runs), strict=True):
        origin: Row = {"folder": str(run.folder)}
        if run.about.start:
            origin["run_start"] = run.about.start
        origin |= {f"tag.{name}": value for name, value in run.about.tags.items()}
        rows += [origin | row for row in rows_of(run, judge)]
    return rows


def as_text(cell: Scalar | None) -> Scalar | None:
    """A spreadsheet runs text that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip(" \n").startswith(FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def write_csv(rows: list[Row], file: TextIO) -> None:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.writer(file)
    writer.writerow(map(as_text, columns))
    writer.writerows([as_text(row.get(column)) for column in columns] for row in rows)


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
    rows = rows_of_several(list(runs)) if are_several else rows_of(next(runs))
    if options.json or options.format == "json":
        print(json.dumps(rows, indent=1))
    else:
        write_csv(rows, sys.stdout)
    return 0
