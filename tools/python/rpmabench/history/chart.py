# SPDX-License-Identifier: BSD-3-Clause
"""Draws one metric of one point over the nights, at a size that a phone can show."""

import io
import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rpmabench.history.changes import Course
from rpmabench.model.metrics import METRICS
from rpmabench.nights.fit import Kind
from rpmabench.report import units
from rpmabench.stats import intervals, ratios

MEASURED, FITTED, WORSE, BETTER = "#0072B2", "#1a1a1a", "#B34700", "#00785A"
STYLE: Any = {"font.size": 9.5, "svg.fonttype": "none", "svg.hashsalt": "rpmabench"}
STYLE |= {"axes.grid": True, "grid.alpha": 0.3, "axes.spines.top": False}
STYLE |= {"axes.spines.right": False, "font.family": "sans-serif"}
CROWDED_NIGHTS = 90
# So that noise of a tenth of a percent does not fill the chart.
LEAST_SPAN = 0.05


class TimeAxis(NamedTuple):
    """Where each night lies on the axis: at its start, or else at its number."""

    places: Sequence[float]
    is_dated: bool
    emulated: bool


def time_axis_of(starts: Sequence[datetime | None], emulated: bool) -> TimeAxis:
    known = [start for start in starts if start]
    if len(known) < len(starts):
        return TimeAxis(range(1, len(starts) + 1), False, emulated)
    return TimeAxis(dates.date2num(known), True, emulated)  # type: ignore[no-untyped-call]


def interval_of(samples: Sequence[float]) -> intervals.Interval:
    if len(samples) > 1:
        return intervals.of_mean(samples)
    return intervals.Interval(samples[0], math.nan, math.nan)


def draw_nights(axes: Axes, series: Course, places: Sequence[float], unit_size: float) -> None:
    nights = series.measured
    x = np.array([places[night] for night in nights])
    mean, low, high = np.transpose([interval_of(series.samples[n]) for n in nights]) / unit_size
    is_odd = np.isin(nights, series.findings.outlying_nights)
    size = 1.8 if len(places) > CROWDED_NIGHTS else 3.5
    # One line with gaps, as a line for each night would make a large file.
    bars = np.column_stack([np.maximum(low, 0), high, np.full(len(x), math.nan)])
    axes.plot(np.repeat(x, 3), bars.ravel(), color=MEASURED, alpha=0.35, linewidth=size / 3)
    axes.plot(x[~is_odd], mean[~is_odd], "o", color=MEASURED, markersize=size, markeredgewidth=0)
    axes.plot(x[is_odd], mean[is_odd], "o", color=MEASURED, markersize=4.5, fillstyle="none")
    lacking = [places[night] for night, own in series.samples.items() if not own]
    along_the_axis = axes.get_xaxis_transform()
    axes.plot(lacking, [0.03] * len(lacking), "x", color=WORSE, ms=4.5, transform=along_the_axis)
    bottom, top = axes.get_ylim()
    middle = float(np.median(mean))
    axes.set_ylim(
        max(min(bottom, middle * (1 - LEAST_SPAN)), 0), max(top, middle * (1 + LEAST_SPAN))
    )


def draw_findings(axes: Axes, series: Course, places: Sequence[float], unit_size: float) -> None:
    for corners in series.findings.lines:
        nights = range(corners[0].night, corners[-1].night + 1)
        fitted = np.interp(nights, *np.transpose(corners))
        y = [ratios.value_of(series.subject.metric, value) / unit_size for value in fitted]
        axes.plot([places[night] for night in nights], y, color=FITTED, linewidth=1)
    for change in series.changes:
        colour = WORSE if change.is_worse else BETTER
        first, last = places[change.from_night], places[change.to_night]
        if change.kind is Kind.DRIFT:
            axes.axvspan(first, last, color=colour, alpha=0.1, linewidth=0)
        elif change.kind is Kind.STEP:
            axes.axvline((first + last) / 2, color=colour, linestyle="--", linewidth=1.2)


def label_time(axes: Axes, time_axis: TimeAxis) -> None:
    first, last = time_axis.places[0], time_axis.places[-1]
    margin = (last - first) * 0.03 or 2
    axes.set_xlim(first - margin, last + margin)
    if time_axis.is_dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        formats = ["%Y", "%b", "%-d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
        zero_formats = ["", "%Y", "%-d %b", "%-d %b", "%H:%M", "%H:%M:%S"]
        formatter = dates.ConciseDateFormatter(  # type: ignore[no-untyped-call]
            locator, formats=formats, zero_formats=zero_formats, show_offset=False
        )
        axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        axes.xaxis.set_major_formatter("no. {x:.0f}")


def label_values(axes: Axes) -> None:
    axes.yaxis.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 5, 10]))
    if axes.get_ylim()[1] >= 1e4:
        axes.yaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    else:
        axes.ticklabel_format(axis="y", style="plain", useOffset=False)


def svg_of(series: Course, time_axis: TimeAxis) -> bytes:
    metric = METRICS[series.subject.metric]
    unit = units.suited(metric.unit, (x for own in series.samples.values() for x in own))
    title = ", ".join(filter(None, [metric.title, unit.name]))
    with mpl.rc_context(STYLE):
        figure = Figure((4.4, 2.3))
        axes = figure.add_axes((0.15, 0.11, 0.82, 0.77))
        draw_nights(axes, series, time_axis.places, unit.size)
        draw_findings(axes, series, time_axis.places, unit.size)
        label_time(axes, time_axis)
        label_values(axes)
        figure.text(0.01, 0.93, f"{title} (emulated)" if time_axis.emulated else title, size=10.5)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return image.getvalue()
