# SPDX-License-Identifier: BSD-3-Clause
"""A figure's own drawing: a panel for each metric, along its axis."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import figure as canvas
from matplotlib import ticker
from matplotlib.axes import Axes

from rpmabench.model.measurement import Caveat
from rpmabench.model.media import Memory
from rpmabench.model.metrics import METRICS
from rpmabench.model.suite import FigureKind, X
from rpmabench.report import units
from rpmabench.report.data.figure import SHORT_CAVEATS, Cell, Figure, medium_of
from rpmabench.report.drawing import bars, plots
from rpmabench.report.drawing.plots import CAVEAT_COLOUR, LIMIT_COLOUR, NAMED, ON_TOP, Styles
from rpmabench.results import steady

CAVEAT_MARKERS = {
    Caveat.MISSED_RATE: "o",
    Caveat.STREAM_RULES: "s",
    Caveat.CUT_SHORT: "D",
    Caveat.LOST_TARGET: "v",
    Caveat.KERNEL_WARNED: "^",
    Caveat.UNSETTLED: ">",
    Caveat.UNVERIFIED: "<",
}
# How many characters of labels fit along an axis.
AXIS_CHARACTERS = 56


class Threshold(NamedTuple):
    value: float
    name: str
    dashes: str


def x_axis(axes: Axes, figure: Figure) -> dict[X, float]:
    xs = figure.planned_xs
    if figure.spec.is_ladder and len(xs) == 1:
        # From one planned rate, a search goes up by doubling.
        xs = [x for x in figure.xs if math.log2(float(x) / float(xs[0])).is_integer()]
    are_names = any(isinstance(x, str) for x in xs)
    places = {x: float(n if are_names else x) for n, x in enumerate(figure.xs)}
    values = list(places.values())
    evenly = figure.spec.kind in (FigureKind.STEADY, FigureKind.TIMELINE, FigureKind.CONTENTION)
    if not evenly and values and min(values) > 0 and max(values) >= 8 * min(values):
        axes.set_xscale("log", base=2)
        axes.xaxis.set_minor_locator(ticker.NullLocator())
    longest = max((len(figure.x_text(x)[:24]) for x in xs), default=1)
    most = plots.MOST_TICKS if are_names else min(plots.MOST_TICKS, AXIS_CHARACTERS // longest)
    shown = xs[:: math.ceil(len(xs) / most) or 1]
    is_crowded = are_names and len(shown) * (longest + 1) > AXIS_CHARACTERS
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_crowded else {}
    axes.set_xticks([places[x] for x in shown], [figure.x_text(x)[:24] for x in shown], **slant)
    if are_names or (len(xs) > 1 and not evenly):
        axes.update_datalim([(value, 1) for value in values], updatey=False)
    return places


def draw_caveats(axes: Axes, points: Iterable[tuple[float, float, Sequence[Caveat]]]) -> None:
    """Rings the points that cannot be taken at face value."""
    everything = list(points)
    for caveat, marker in CAVEAT_MARKERS.items():
        if places := [(x, y) for x, y, caveats in everything if caveat in caveats]:
            ring: dict[str, Any] = {"marker": marker, "ms": 9, "mfc": "none", "mec": CAVEAT_COLOUR}
            name = SHORT_CAVEATS[caveat]
            axes.plot(*np.transpose(places), ls="", label=name, gid=NAMED, zorder=ON_TOP, **ring)


def draw_line(
    axes: Axes, name: str, cells: dict[float, Cell], style: dict[str, Any], with_band: bool
) -> list[float]:
    """The band is how far the last rounds may spread in steady state."""
    rows = sorted((x, c.mean, c.margin or 0, c.too_few) for x, c in cells.items())
    x, y, margin, unsure = map(np.array, zip(*rows, strict=True))
    if len(x) > plots.MOST_MARKERS:
        style["marker"] = ""
    axes.plot(x, np.where(unsure, np.nan, y), label=name, gid=NAMED, **style)
    if unsure.any():
        faint: dict[str, Any] = {"markerfacecolor": "none", "linewidth": 0.9, "alpha": 0.8}
        axes.plot(x, y, **style | faint)
    if margin.any():
        axes.vlines(x, np.maximum(y - margin, y / 10), y + margin, color=style["color"], lw=1)
    if with_band and len(x) >= steady.WINDOW:
        mean, half = y[-steady.WINDOW :].mean(), steady.MAX_RANGE / 2
        band = x[-steady.WINDOW :], mean * (1 - half), mean * (1 + half)
        axes.fill_between(*band, color=style["color"], alpha=0.12, linewidth=0)
    draw_caveats(axes, ((place, c.mean or 0, c.caveats) for place, c in cells.items()))
    return list(y)


def levels(figure: Figure, metric: str, ceilings: dict[Memory, float]) -> list[Threshold]:
    """The budget of a ladder, or what the target's own writes reach."""
    budget_us = figure.question.budget_us
    if figure.spec.is_ladder and metric == figure.question.metric and budget_us:
        return [Threshold(budget_us, f"the budget, {units.exact_latency(budget_us)}", "--")]
    if metric != "bw_gbit_s":
        return []
    writers = [item.first.ran for item in figure.measured() if item.first.verdict]
    media = {medium_of(point) for point in writers}
    return [
        Threshold(
            gbit_s, f"local writes to {medium.record.title}", ":" if medium.record.is_ram else "-."
        )
        for medium, gbit_s in ceilings.items()
        if medium in media
    ]


def draw_metric(
    axes: Axes, figure: Figure, metric: str, styles: Styles, ceilings: dict[Memory, float]
) -> None:
    places, values = x_axis(axes, figure), []
    with_band = figure.spec.kind is FigureKind.STEADY and metric == "iops"
    for line in figure.lines:
        own = line.cells.get(metric, {})
        if cells := {places[x]: cell for x, cell in own.items() if cell.mean is not None}:
            values += draw_line(axes, line.name, cells, styles.of(figure, line), with_band)
    if not values:
        axes.text(0.5, 0.5, "not measured", transform=axes.transAxes, ha="center")
        axes.set(yticks=[], ylabel=figure.metric_title(metric))
        return
    rows = (line.cells.get(metric, {}) for line in figure.lines)
    marks = ((places[x], cell) for row in rows for x, cell in row.items() if x in places)
    values += plots.draw_ceilings(axes, marks)
    for level in levels(figure, metric, ceilings):
        look: dict[str, Any] = {"color": LIMIT_COLOUR, "lw": 1, "ls": level.dashes}
        axes.axhline(level.value, label=level.name, gid=NAMED, zorder=ON_TOP, **look)
        values.append(level.value)
    plots.scale_y(axes, figure.metric_title(metric), METRICS[metric].unit, values)


def draw(
    figure: Figure, sentence: str, styles: Styles, ceilings: dict[Memory, float]
) -> canvas.Figure:
    metrics = figure.spec.metrics
    if bars.suit(figure):
        return bars.draw(figure, sentence, styles)
    if not figure.places_with_values:
        metrics = metrics[:1]
    drawing, panels = plots.sheet(len(metrics))
    for axes, metric in zip(panels, metrics, strict=True):
        draw_metric(axes, figure, metric, styles, ceilings)
    panels[-1].set_xlabel(figure.axis_title)
    return plots.finish(drawing, figure.spec.title, figure.emulated, sentence)
