# SPDX-License-Identifier: BSD-3-Clause
"""A run as rows: one for each point and repeat."""

import csv
from collections.abc import Sequence
from typing import TextIO

from rpmabench.limits import Judge
from rpmabench.model.measurement import Caveat, Measurement, Run, State
from rpmabench.model.point import Point
from rpmabench.results import state_file
from rpmabench.util.document import Scalar

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
Row = dict[str, Scalar | None]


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
    if run.about.overridden:
        row["overridden"] = "; ".join(run.about.overridden)
    return row


def rows_of(run: Run, others: Sequence[Run] = ()) -> list[Row]:
    """A result of the suite `memory` among the others tells what the target's memory can take."""
    judge = Judge(run, others)
    return [
        row_of(run, point_id, measurement, judge)
        for point_id, measurements in run.measurements.items()
        for measurement in measurements
        if measurement.state is not State.MISSING
    ]


def rows_of_several(runs: Sequence[Run]) -> list[Row]:
    """Nights often share a label, so each row also says which run it is from."""
    rows = []
    for run in runs:
        origin: Row = {"folder": str(run.folder)}
        if run.about.start:
            origin["run_start"] = run.about.start
        origin |= {f"tag.{name}": value for name, value in run.about.tags.items()}
        rows += [origin | row for row in rows_of(run, runs)]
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
