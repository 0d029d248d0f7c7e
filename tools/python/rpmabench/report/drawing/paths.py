# SPDX-License-Identifier: BSD-3-Clause
"""Direct access beside the fabric, at each point of a demand intensity test."""

from dataclasses import replace

from matplotlib import figure as canvas

from rpmabench.model.suite import FigureKind
from rpmabench.report.data.figure import Figure, Line, Measured
from rpmabench.report.drawing import main_plot
from rpmabench.report.drawing.plots import Styles


def in_flight(item: Measured) -> tuple[int, int]:
    point = item.first.ran
    return point.threads * point.iodepth, point.threads


def by_point(figure: Figure) -> Figure | None:
    """A line for each series, along all pairs of threads and depth. None without both paths."""
    items = sorted(figure.measured(), key=in_flight)
    are_direct = {item.first.ran.method.record.is_local for item in items}
    if figure.spec.kind is not FigureKind.DEMAND or len(are_direct) < 2:
        return None
    places = [f"{item.first.ran.threads}×{item.first.ran.iodepth}" for item in items]
    lines: dict[tuple[str, int], Line] = {}
    for item, place in zip(items, places, strict=True):
        own = item.line
        if (own.family, own.source) not in lines:
            name = own.name.replace(f" {own.variant}", "", 1) if own.variant else own.name
            lines[own.family, own.source] = Line(name, own.family, "", own.source, {}, own.run)
        for metric, cells in own.cells.items():
            row = lines[own.family, own.source].cells.setdefault(metric, {})
            row[place] = cells[item.x]
    title = "Direct against fabric, at each point"
    spec = replace(figure.spec, title=title, kind=FigureKind.LINES, axis="threads × depth")
    return Figure(spec, figure.name, list(lines.values()), order=list(dict.fromkeys(places)))


def draw(figure: Figure, styles: Styles) -> canvas.Figure | None:
    paths = by_point(figure)
    sentence = "The points are in the order of their I/Os in flight."
    return main_plot.draw(paths, sentence, styles, {}) if paths else None
