# SPDX-License-Identifier: BSD-3-Clause
"""A figure's values as tables, in units and digits that suit them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rpmabench.compare.row import Comparison
from rpmabench.model.metrics import METRICS, number
from rpmabench.report import units
from rpmabench.report.data.figure import (
    BEST_FEW,
    PUBLISHED,
    Cell,
    Figure,
    Line,
    Measured,
    labelled,
    marked,
    settings_of,
)
from rpmabench.report.units import Unit
from rpmabench.results.gathering import differing

NOTHING = "–"
INITIATOR_COLUMNS = ("iops", "bw_gbit_s", "lat_mean_us", "lat_p99_us")


class TableCell(NamedTuple):
    text: str
    # The value with more digits, in the unit of the export.
    exact: str
    # The numbers of its warnings.
    marks: list[int]
    change: Comparison | None = None


class ValueRow(NamedTuple):
    name: str
    # The warnings that all its cells have.
    marks: list[int]
    cells: list[TableCell]


@dataclass(frozen=True)
class ValueTable:
    title: str
    # Above the names of the rows.
    corner: str
    columns: list[str]
    rows: list[ValueRow]


class Listing(NamedTuple):
    """A table of plain texts. The first of each row is its name."""

    caption: str
    columns: list[str]
    rows: list[list[str]]
    note: str = ""
    # Its cells are clauses, and not numbers.
    is_wordy: bool = False
    # How many rows show. The others open on a click.
    shown: int | None = None


class Opening(NamedTuple):
    """What the top of a page says of a run: a sentence or two, and one table."""

    # Questions, each with its answer.
    answers: list[tuple[str, str]]
    table: Listing
    # What was measured.
    sentence: str = ""


def exact_text(cell: Cell) -> str:
    if cell.mean is None:
        return NOTHING
    if cell.too_few:
        return f"({number(cell.mean)})"
    return number(cell.mean) + (f" ± {number(cell.margin)}" if cell.margin else "")


def rounded_text(cell: Cell, own: str, shared: Unit | None) -> str:
    if cell.mean is None:
        return NOTHING
    unit = shared or units.suited(own, [cell.mean])
    margin = None if cell.too_few or not cell.margin else cell.margin / unit.size
    text = units.with_margin(cell.mean / unit.size, margin) + ("" if shared else f" {unit.name}")
    return f"({text})" if cell.too_few else text


def row_of(name: str, cells: list[TableCell]) -> ValueRow:
    """A warning for every value of a row stands once, by its name."""
    counted = [cell for cell in cells if cell.exact] or cells
    common = [mark for cell in counted[:1] for mark in cell.marks]
    common = [mark for mark in common if len(counted) > 1 and all(mark in c.marks for c in counted)]
    return ValueRow(
        name, common, [c._replace(marks=[n for n in c.marks if n not in common]) for c in cells]
    )


def table(figure: Figure, metric: str, notes: dict[str, int]) -> ValueTable:
    """Beside published values, ours have the unit and the digits that those were printed with."""
    own, xs = METRICS[metric].unit, figure.planned_xs
    lines = [line for line in figure.lines_in_pairs if metric in line.cells]
    as_published = any(line.source == PUBLISHED for line in lines)
    means = [cell.mean for line in lines for cell in line.cells[metric].values() if cell.mean]
    unit = Unit(own, 1) if as_published else units.shared(own, means)

    def shown(cell: Cell) -> TableCell:
        return TableCell(
            exact_text(cell) if as_published else rounded_text(cell, own, unit),
            "" if cell.mean is None else f"{exact_text(cell)} {own}".strip(),
            [notes.setdefault(warning, len(notes) + 1) for warning in cell.warnings],
            cell.change,
        )

    rows = [
        row_of(own.short_name, [shown(own.cells[metric].get(x, Cell())) for x in xs])
        for own in lines
    ]
    title = ", ".join(filter(None, [figure.metric_title(metric), unit and unit.name]))
    return ValueTable(title, figure.axis_title, [figure.x_text(x) for x in xs], rows)


def side_by_side(figure: Figure, tables: list[ValueTable]) -> ValueTable:
    """Tables of one column each, as the columns of one."""
    rows = []
    for line in figure.lines_in_pairs:
        found = (next((r for r in own.rows if r.name == line.short_name), None) for own in tables)
        cells = [row.cells[0] if row else TableCell(NOTHING, "", []) for row in found]
        rows.append(row_of(line.short_name, cells))
    (x,) = figure.xs
    title = "The values" if x == "" else f"At {figure.place(x)}"
    return ValueTable(title, "", [own.title for own in tables], rows)


def of_figures(figures: Sequence[Figure]) -> tuple[list[ValueTable], list[str]]:
    """One table for each metric, and the warnings that their cells refer to by number.

    The figures after the first are worked out from it, and their tables have their titles.
    """
    notes: dict[str, int] = {}
    found = []
    for figure in figures:
        tables = [table(figure, metric, notes) for metric in figure.spec.metrics]
        if len(figure.xs) == 1 and len(tables) > 1:
            tables = [side_by_side(figure, tables)]
        prefix = "" if figure is figures[0] else f"{figure.spec.title}: "
        found += [
            replace(own, title=labelled(prefix + own.title, figure.emulated)) for own in tables
        ]
    return found, list(notes)


def value_text(value: float | None, metric: str) -> str:
    return NOTHING if value is None else units.quantity(value, METRICS[metric].unit)


def mean_text(item: Measured, metric: str) -> str:
    """In brackets if it rests on too few I/Os."""
    text = value_text(item.mean(metric), metric)
    is_sure = text == NOTHING or all(m.has_enough_ios(metric) for m in item.repeats)
    return text if is_sure else f"({text})"


def configurations(figure: Figure) -> Iterator[Listing]:
    """What each rank stands for, in a column for each setting that differs."""
    lines: dict[int, Line] = {}
    for line in (line for line in figure.lines if line.rank):
        lines.setdefault(line.rank, line)
    if not lines:
        return
    settings = list(map(settings_of, lines.values()))
    keys = differing(settings)
    columns, order = ["", *keys], "the highest rate that they carry, and then by cost"
    rows = [
        [f"#{n}", *(own.get(key, NOTHING) for key in keys)] for n, own in enumerate(settings, 1)
    ]
    if not figure.spec.is_ladder:
        metric, x = figure.spec.metrics[0], figure.usual_x
        columns.insert(1, figure.metric_title(metric))
        order = f"{figure.metric_title(metric)} at {figure.place(x)}"
        for row, line in zip(rows, lines.values(), strict=True):
            row.insert(1, value_text(line.cells[metric].get(x, Cell()).mean, metric))
    caption = f"The best {BEST_FEW} of {len(rows)} configurations, by {order}"
    yield Listing(caption, columns, rows, shown=BEST_FEW)


def initiators(figure: Figure) -> list[Listing]:
    rows = []
    for m in (item.first for item in figure.measured() if item.first.initiators):
        for host, values in {**m.initiators, "sum": m.values}.items():
            texts = [value_text(values.get(metric), metric) for metric in INITIATOR_COLUMNS]
            fairness = units.digits(values["fairness"]) if "fairness" in values else ""
            rows.append([marked(m.ran.description, [m]), host, *texts, fairness])
    titles = [METRICS[metric].title for metric in INITIATOR_COLUMNS]
    columns = ["point", "initiator", *titles, "fairness (Jain)"]
    return [Listing("Each initiator, in the first repeat", columns, rows)] if rows else []
