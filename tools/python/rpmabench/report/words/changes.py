# SPDX-License-Identifier: BSD-3-Clause
"""What the gate says of each later run against the earliest, for the top and for the tables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from rpmabench.compare import gate
from rpmabench.compare.outcome import Outcome
from rpmabench.compare.row import Comparison, Verdict
from rpmabench.model.measurement import Run
from rpmabench.model.metrics import METRICS
from rpmabench.model.sizing import Question
from rpmabench.report.data import reading
from rpmabench.report.data.figure import Figure
from rpmabench.report.words import tables
from rpmabench.util.inputs import InputError

COLUMNS = ["verdict", "point", "metric", "before", "after", "change", "note"]
# The classes of the page's style.
LOOKS = {
    Verdict.REGRESSION: "worse strong",
    Verdict.MISSING: "worse",
    Verdict.FAILED: "worse",
    Verdict.MINOR: "worse",
    Verdict.IMPROVEMENT: "better strong",
}


class Judged(NamedTuple):
    run: Run
    # Such as "tonight against last-night".
    subject: str
    outcome: Outcome

    @property
    def rows(self) -> list[Comparison]:
        """All but those that are ok, the worst first."""
        return [row for row in self.outcome.worst_first if row.verdict is not Verdict.OK]


def look_of(row: Comparison) -> str:
    return LOOKS.get(row.verdict, "") if row.verdict else ""


def change_text(row: Comparison) -> str:
    if row.change_pct is None:
        return ""
    interval = "" if row.low_pct is None else f" ({row.low_pct:+z.1f} to {row.high_pct:+z.1f})"
    return f"{row.change_pct:+z.1f}%{interval}"


def texts_of(row: Comparison) -> list[str]:
    levels = (row.base_value, row.new_value)
    return [
        str(row.verdict),
        row.point,
        METRICS[row.metric].title if row.metric else "",
        *(tables.value_text(level, row.metric) for level in levels),
        change_text(row),
        "; ".join(filter(None, [row.detail, *row.caveats])),
    ]


def baseline(runs: Sequence[Run]) -> Run:
    """The one that started first. Where a start is not known, the one that was named first."""
    try:
        return min(runs, key=lambda run: datetime.fromisoformat(run.about.start).timestamp())
    except ValueError:
        return runs[0]


def measured_groups(run: Run) -> set[str]:
    return {point.group() for name, point in run.points.items() if run.done(name)}


def of_runs(runs: list[Run], question: Question) -> Iterator[Judged]:
    """A run that shares no point with the baseline is only drawn beside it."""
    base = baseline(runs)
    names = dict(zip(map(id, runs), reading.labels(runs), strict=True))
    for run in runs:
        if run is not base and measured_groups(run) & measured_groups(base):
            # The gate refuses to judge hardware against emulation.
            with suppress(InputError):
                outcome = gate.of_runs(base, run, question)
                yield Judged(run, f"{names[id(run)]} against {names[id(base)]}", outcome)


def put_in_cells(judged: Judged, figures: Sequence[Figure]) -> None:
    """The rounds of a run to steady state are judged together, so no cell gets their change."""
    rows = {(row.group, row.metric): row for row in judged.outcome.rows}
    for item in (item for figure in figures for item in figure.measured()):
        if item.run is judged.run and not (point := item.run.points[item.point]).round:
            for metric, cells in item.line.cells.items():
                cells[item.x].change = rows.get((point.group(), metric))
