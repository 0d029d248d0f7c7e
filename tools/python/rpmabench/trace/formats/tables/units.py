# SPDX-License-Identifier: BSD-3-Clause
"""Finds the units of a table's times and latencies, says which it took, or refuses to guess."""

import re
import statistics
from dataclasses import dataclass

from rpmabench.trace import numbers
from rpmabench.trace.formats.tables import clock
from rpmabench.trace.formats.tables.cells import Cells
from rpmabench.trace.formats.tables.layouts import Layout
from rpmabench.trace.lines import matching
from rpmabench.trace.request import UNITS_S, Request, Role, note
from rpmabench.util.inputs import InputError

# The years 2000 to 2040 in Unix time. Windows counts in 100 ns, from 1601.
DATES_S = (946_684_800, 2_208_988_800)
WINDOWS_EPOCH_S = -11_644_473_600
MAX_USUAL_LATENCY_S = 10


@dataclass(frozen=True)
class Scale:
    """The seconds in one unit of each column."""

    time_s: float
    latency_s: float | None  # None if the latencies are of no use


def first_values(sample: Cells, role: Role) -> list[float]:
    cells = [cell.replace(",", ".") for cell in sample.columns[role][:200].to_pylist()]
    return [float(cell) for cell in cells if re.fullmatch(r"\d+\.?\d*([eE][+-]?\d+)?", cell)]


def unit_as_date(time: float) -> str | None:
    for unit, unit_s in UNITS_S.items():
        if DATES_S[0] <= time * unit_s + (WINDOWS_EPOCH_S if unit == "100ns" else 0) < DATES_S[1]:
            return unit
    return None


def time_unit(sample: Cells, layout: Layout) -> tuple[str, str]:
    """The unit, and the reason for it."""
    column, values = sample.columns[Role.TIME], first_values(sample, Role.TIME)
    if unit := layout.unit_in_heading(Role.TIME):
        return unit, "the heading says"
    as_date = unit_as_date(min(values, default=0))
    has_fractions = matching(column, r"[.,]\d").any() and any(value % 1 for value in values)
    published = layout.published
    if published and published.unit:
        # FIU's clock starts at boot, so it can look like any date.
        fits = as_date in (None, published.unit) or published.unit == "ns"
        if fits and (published.unit == "s" or not has_fractions):
            return published.unit, f"{published.name}'s traces have them"
        if not has_fractions:
            raise InputError(
                f"{sample.lines.path}: has {published.name}'s columns, whose times are in "
                f"{published.unit}, but its times look like dates in {as_date}; give --time-unit"
            )
    if as_date:
        return as_date, "that makes them dates"
    if matching(column, r"[.,]\d").any():
        return "s", "they have decimals"
    raise InputError(
        f"{sample.lines.path}: nothing shows the unit of its times; "
        f"give --time-unit, as one of {', '.join(UNITS_S)}"
    )


def latency_unit(sample: Cells, layout: Layout, request: Request, of_times: str) -> str:
    if request.latency_unit:
        return request.latency_unit
    if unit := layout.unit_in_heading(Role.LATENCY):
        note(f"taking latencies in {unit}, as the heading says; --latency-unit changes that")
        return unit
    usual_s = statistics.median(first_values(sample, Role.LATENCY) or [0]) * UNITS_S[of_times]
    if usual_s > MAX_USUAL_LATENCY_S and not request.time_unit:
        raise InputError(
            f"{sample.lines.path}: in {of_times}, like its times, an I/O would take {usual_s:g} s; "
            "give --latency-unit"
        )
    note(f"taking latencies in {of_times}, like the times; --latency-unit changes that")
    return of_times


def find_scale(sample: Cells, layout: Layout, request: Request) -> Scale:
    if Role.TIME not in sample.columns:
        return Scale(1, None)
    if not request.needs_times and not layout.times_are_ends:
        return Scale(1, None)  # the times only put the rows in order
    column, lines = sample.columns[Role.TIME], sample.lines
    lines.refuse(matching(column, numbers.ROUNDED), f"its time {numbers.ROUNDED_CAUSE}")
    if matching(column, r",\d{3}$").any() and not matching(column, r"^0,|,(\d\d?|\d{4,})$").any():
        is_unclear = matching(column, numbers.THOUSANDS) & matching(column, r"^\d+$").any()
        lines.refuse(is_unclear, f"its time {numbers.THOUSANDS_CAUSE}")
    are_dates = matching(column[:1], numbers.DATE).any() or clock.holds_times_of_day(column)
    if are_dates or request.time_unit:
        unit = request.time_unit or "s"
    else:
        unit, reason = time_unit(sample, layout)
        note(f"taking times in {unit}, as {reason}; --time-unit changes that")
    latency_s = None
    if Role.LATENCY in sample.columns and (request.needs_depths or layout.times_are_ends):
        latency_s = UNITS_S[latency_unit(sample, layout, request, unit)]
    return Scale(1 if are_dates else UNITS_S[unit], latency_s)
