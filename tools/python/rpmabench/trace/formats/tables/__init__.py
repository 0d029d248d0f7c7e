# SPDX-License-Identifier: BSD-3-Clause
"""Captures with one I/O in each row: CSV, and the aligned columns of biosnoop and its like."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from rpmabench.trace import numbers, parallel
from rpmabench.trace.formats.tables import cells, clock, layouts, operations, units
from rpmabench.trace.formats.tables.cells import Cells
from rpmabench.trace.lines import Lines, matching
from rpmabench.trace.records import SECTOR_BYTES, Batch, Floats, Ints
from rpmabench.trace.request import Operation, Request, Role, note

SAMPLE_LINES = 200


def recognizes(start: Lines) -> bool:
    start = cells.one_row_to_a_line(start)
    return cells.find_shape(start.text()[:SAMPLE_LINES].to_pylist()) is not None


def in_bytes(rows: Cells, plain: Role, sectors: Role) -> Ints:
    if sectors in rows.columns:
        return numbers.whole(rows.columns[sectors], rows.lines, sectors, SECTOR_BYTES)
    return numbers.whole(rows.columns[plain], rows.lines, plain)


def latencies(rows: Cells) -> Floats:
    """NaN where there is none: for an I/O that got no response, a cell is empty or negative."""
    is_given = pc.not_equal(rows.columns[Role.LATENCY], "").to_numpy(zero_copy_only=False)
    given = rows.where(is_given)
    result = np.full(len(is_given), np.nan)
    result[is_given] = numbers.real(given.columns[Role.LATENCY], given.lines, "latency")
    return np.where(result < 0, np.nan, result)


def times(rows: Cells) -> Floats:
    column = rows.columns[Role.TIME]
    if matching(column[:1], numbers.DATE).any():
        return numbers.dates_s(column, rows.lines)
    if clock.holds_times_of_day(column):
        return clock.since_midnight_s(column, rows.lines)
    return numbers.real(column, rows.lines, "time")


def batch_of(
    rows: Cells, layout: layouts.Layout, codes: operations.Codes, scale: units.Scale
) -> Batch:
    operation = codes.decode(rows.columns[Role.OP], rows.lines)
    keep = operation != Operation.OTHER
    rows, write = rows.where(keep), operation[keep] == Operation.WRITE
    # A flush may be a write of nothing, at sector -1.
    size_bytes = in_bytes(rows, Role.SIZE, Role.SECTORS)
    keep = size_bytes > 0
    rows = rows.where(keep)
    time_s = times(rows) * scale.time_s if Role.TIME in rows.columns else None
    latency_s = None
    if Role.LATENCY in rows.columns and scale.latency_s is not None:
        latency_s = latencies(rows) * scale.latency_s
        if time_s is not None and layout.times_are_ends:
            time_s = clock.starts_s(rows.columns[Role.TIME], time_s, np.nan_to_num(latency_s))
    return Batch(
        write[keep],
        in_bytes(rows, Role.OFFSET, Role.SECTOR),
        size_bytes[keep],
        time_s=time_s,
        latency_s=latency_s,
        device=rows.columns.get(Role.DEVICE),
        process=rows.columns.get(Role.PROCESS),
    )


def read(blocks: Iterator[Lines], request: Request) -> Iterator[Batch]:
    blocks = map(cells.one_row_to_a_line, blocks)
    start = next(blocks)
    shape = cells.find_shape(start.text()[:SAMPLE_LINES].to_pylist())
    assert shape
    losses = [cells.lost_ios(start.where(slice(shape.skipped_lines)))]
    start = start.where(slice(shape.skipped_lines, None))
    layout = layouts.find_layout(start, shape, request)
    no_rows = cells.NO_ROW
    if layout.heading:  # it comes again where files were joined
        no_rows += f"|^\ufeff?{re.escape(shape.heading_line.strip())}" + r"\s*$"

    def rows_of(lines: Lines) -> Cells:
        is_other = matching(lines.text(), no_rows)
        if lost := cells.lost_ios(lines.where(is_other)):
            losses.append(lost)
        return cells.split(lines.where(~is_other), shape, layout.columns)

    sample = rows_of(start)
    codes = operations.find_codes(sample.columns[Role.OP], request, layout.has_blank_operations)
    scale = units.find_scale(sample, layout, request)
    batches = itertools.chain(
        [batch_of(sample, layout, codes, scale)],
        parallel.map_ahead(lambda lines: batch_of(rows_of(lines), layout, codes, scale), blocks),
    )
    has_clock = Role.TIME in sample.columns and clock.holds_times_of_day(sample.columns[Role.TIME])
    yield from clock.across_midnights(batches) if has_clock else batches
    if lost := sum(losses):
        note(f"the tracer lost {lost:,} I/Os, which are missing here; give it a larger buffer")
