# SPDX-License-Identifier: BSD-3-Clause
"""Bars, for a figure whose axis has one place, or has names that no line should join."""

import math
import textwrap

from matplotlib import figure as canvas
from matplotlib.axes import Axes

from rpmabench.model.metrics import METRICS
from rpmabench.model.suite import X
from rpmabench.report import units
from rpmabench.report.data.figure import PUBLISHED, SHORT_CAVEATS, Cell, Figure, Line
from rpmabench.report.drawing import plots
from rpmabench.report.drawing.plots import CAVEAT_COLOUR, Styles

MOST_BARS = 48
BAR_IN, FRAME_IN = 0.22, 0.85
# Names longer than this leave no room for two panels side by side.
SHORT_NAME = 30
LONGEST_NAME = 44


def suit(figure: Figure) -> bool:
    has_no_order = len(figure.xs) == 1 or any(isinstance(x, str) for x in figure.xs)
    return has_no_order and 0 < len(figure.places_with_values) <= MOST_BARS


def name_of(figure: Figure, line: Line, x: X) -> str:
    parts = [figure.x_text(x)] if len(figure.xs) > 1 else []
    parts += [line.name] if len(figure.lines) > 1 or not parts else []
    return textwrap.fill(": ".join(parts), LONGEST_NAME, max_lines=2, placeholder="…")


def draw_bar(axes: Axes, place: int, cell: Cell, own: str, colour: str) -> None:
    if cell.mean is None:
        axes.annotate("–", (0, place), (3, 0), textcoords="offset points", va="center")
        return
    fill = "none" if cell.too_few else colour
    edge = CAVEAT_COLOUR if cell.caveats else colour
    axes.barh(place, cell.mean, 0.7, color=fill, edgecolor=edge, xerr=cell.margin or None)
    # A large count has its own suffix, as the axis beneath it may be in thousands.
    count = plots.short_number(units.rounded(cell.mean))
    text = units.quantity(cell.mean, own) if own in units.SCALES else count
    # The text stands clear of a ceiling just past the bar.
    is_near = cell.ceiling and cell.ceiling.value < 1.5 * cell.mean
    end = max(cell.mean + (cell.margin or 0), cell.ceiling.value if cell.ceiling and is_near else 0)
    text = f"({text})" if cell.too_few else text
    axes.annotate(text, (end, place), (4, 0), textcoords="offset points", va="center", fontsize=8.5)


def draw_metric(axes: Axes, figure: Figure, metric: str, styles: Styles) -> None:
    bars = [
        (line, line.cells.get(metric, {}).get(x, Cell())) for line, x in figure.places_with_values
    ]
    ends = plots.draw_ceilings(axes, enumerate(cell for _, cell in bars), across=True)
    own = METRICS[metric].unit
    for place, (line, cell) in enumerate(bars):
        colour = styles.of(figure, line)["color"]
        draw_bar(
            axes, place, cell, own, plots.paler(colour, 0.7) if line.source == PUBLISHED else colour
        )
        ends.append((cell.mean or 0) + (cell.margin or 0))
        for caveat in cell.caveats:
            (key,) = axes.plot([], [], "s", mfc="none", mec=CAVEAT_COLOUR, zorder=plots.ON_TOP)
            key.set(label=SHORT_CAVEATS[caveat], gid=plots.NAMED)
    axes.set(xlim=(0, 1.4 * max(ends) or 1), ylim=(len(bars) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=4)
    axes.grid(False, axis="y")
    plots.label_axis(axes.xaxis, figure.metric_title(metric), own, ends)


def draw(figure: Figure, sentence: str, styles: Styles) -> canvas.Figure:
    names = [name_of(figure, line, x) for line, x in figure.places_with_values]
    metrics = figure.spec.metrics
    columns = min(len(metrics), 2 if max(map(len, names)) <= SHORT_NAME else 1)
    drawing, panels = plots.sheet(len(metrics), columns)
    bar_in = BAR_IN * (1.4 if any("\n" in name for name in names) else 1)
    drawing.set_figheight(math.ceil(len(metrics) / columns) * (FRAME_IN + bar_in * len(names)))
    for number, (axes, metric) in enumerate(zip(panels, metrics, strict=True)):
        draw_metric(axes, figure, metric, styles)
        axes.set_xlabel(textwrap.fill(axes.get_xlabel(), 44 // columns))
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(axis="y", length=0, labelleft=number % columns == 0)
    return plots.finish(drawing, figure.spec.title, figure.emulated, sentence)
