# SPDX-License-Identifier: BSD-3-Clause
"""A replay: the capture's streams and depth over time, and a summary for each scale of depth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib import figure as canvas

from rpmabench.model import workload
from rpmabench.model.measurement import Histogram, Measurement
from rpmabench.model.metrics import METRICS, Values
from rpmabench.model.point import Point
from rpmabench.model.suite import FigureKind
from rpmabench.report.data.figure import Cell, Figure, Line, caveats_of
from rpmabench.report.drawing import main_plot, plots
from rpmabench.report.drawing.plots import COLOURS, NAMED, Styles

# Black is left for the depth, and grey for the other streams.
STREAM_COLOURS = [plots.paler(colour, share) for share in (0.3, 0.7) for colour in COLOURS[:6]]
QOS, QOS_PERCENT = "lat_p99.999_us", 99.999
SUMMED = ("iops", "lat_mean_us", QOS)


def steps_of(figure: Figure) -> dict[float, Point]:
    """As they were planned, by their time in the capture, and at the lowest scale."""
    lines = [line for line in figure.lines if figure.spec.axis == Point.step.name]
    found = [
        {float(x): line.run.points[point] for x, point in line.points.items()}
        for line in lines
        if line.run and line.points
    ]
    return min(found, key=lambda steps: next(iter(steps.values())).scale or 1, default={})


def draw_streams(figure: Figure) -> canvas.Figure | None:
    steps = steps_of(figure)
    if len(steps) < 2 or not all(point.streams for point in steps.values()):
        return None
    mixes = [workload.mix_of(point.streams or "") for point in steps.values()]
    streams = list(dict.fromkeys(stream for mix in mixes for stream in mix))
    weights = np.array([[mix.get(stream, 0) for mix in mixes] for stream in streams], float)
    shares_pct = 100 * weights / weights.sum(axis=0)
    order = np.argsort(-shares_pct.sum(axis=1), kind="stable")
    shown, others = order[: len(STREAM_COLOURS)], order[len(STREAM_COLOURS) :]
    layers = {streams[n].name: shares_pct[n] for n in shown}
    if len(others):
        layers[f"{len(others)} more"] = shares_pct[others].sum(axis=0)
    times_s = list(steps)
    edges_s = [*times_s, 2 * times_s[-1] - times_s[-2]]
    drawing, (axes,) = plots.sheet(1)
    below = np.zeros(len(steps))
    for (name, layer), colour in zip(layers.items(), [*STREAM_COLOURS, COLOURS[-1]], strict=False):
        look = {"color": colour, "linewidth": 0, "label": name, "gid": NAMED}
        axes.stairs(below + layer, edges_s, baseline=below, fill=True, **look)
        below = below + layer
    axes.set(xlabel=figure.axis_title, ylabel="share of the I/Os, %", ylim=(0, 100))
    axes.set_xlim(edges_s[0], edges_s[-1])
    depths = [point.threads * point.iodepth / (point.scale or 1) for point in steps.values()]
    right = plots.right_axes(axes, "I/Os in flight", 1.05 * max(depths))
    right.stairs(depths, edges_s, baseline=None, color="black", lw=1.6, label="depth", gid=NAMED)
    return plots.finish(drawing, "The capture's streams and depth over time", emulated=False)


def whole_replay(steps: Sequence[Measurement]) -> Values:
    """Of all I/Os of one repeat. The steps are equally long."""
    ios = [m.values["ios"] for m in steps]
    values = {"ios": sum(ios), "iops": float(np.mean([m.values["iops"] for m in steps]))}
    if all("lat_mean_us" in m.values for m in steps):
        values["lat_mean_us"] = np.average([m.values["lat_mean_us"] for m in steps], weights=ios)
    if all(m.histogram.counts for m in steps):
        values[QOS] = Histogram.sum_of(m.histogram for m in steps).percentile_us(QOS_PERCENT)
    return values


def summed_cells(line: Line) -> dict[str, Cell]:
    """A repeat that lacks a step is another workload, and is left out."""
    done = [m for point in line.points.values() if line.run for m in line.run.done(point)]
    repeats = [[m for m in done if m.repeat == repeat] for repeat in {m.repeat for m in done}]
    sums = [whole_replay(steps) for steps in repeats if len(steps) == len(line.points)]
    cells = {}
    for metric in SUMMED:
        cell = cells[metric] = Cell.of([values[metric] for values in sums if metric in values])
        cell.too_few = any(values["ios"] < METRICS[metric].ios_needed for values in sums)
        cell.caveats = caveats_of(done)
        cell.warnings = [caveat.value for caveat in cell.caveats]
    return cells


def by_scale(figure: Figure) -> Figure | None:
    """Lines that differ only in their scale become one."""
    if figure.spec.axis != Point.step.name:
        return None
    lines: dict[tuple[int, str], Line] = {}
    for own in figure.lines:
        if not own.run or not (point := own.first_point):
            continue
        name = " ".join(own.name.replace(f"scale={point.scale}", "").split())
        name = f"all steps {name}".strip() if name[:1] in ("", "(") else name
        empty = Line(name, own.family, own.variant, own.source, {}, own.run)
        line = lines.setdefault((own.source, name), empty)
        for metric, cell in summed_cells(own).items():
            line.cells.setdefault(metric, {})[point.scale or 1] = cell
    spec = replace(figure.spec, kind=FigureKind.LINES, axis=Point.scale.name, metrics=SUMMED)
    summary = Figure(replace(spec, title="The whole replay"), figure.name, list(lines.values()))
    return summary if summary.places_with_values else None


def draw_summary(figure: Figure, styles: Styles) -> canvas.Figure | None:
    summary = by_scale(figure)
    if not summary or len(summary.places_with_values) < 2:
        return None
    sentence = "Over all I/Os of all steps, with each step's depth multiplied by the scale."
    return main_plot.draw(summary, sentence, styles, {})
