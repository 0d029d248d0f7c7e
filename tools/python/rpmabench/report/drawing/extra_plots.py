# SPDX-License-Identifier: BSD-3-Clause
"""The drawings that follow a figure's own: curves, histograms and courses over time."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib import figure as canvas
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from rpmabench.model.measurement import Measurement
from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.model.suite import FigureKind
from rpmabench.report import units
from rpmabench.report.data.figure import Figure, Measured, caveats_of, marked
from rpmabench.report.drawing import (
    heat_map,
    main_plot,
    memory_plots,
    paths,
    plots,
    replays,
    timelines,
)
from rpmabench.report.drawing.plots import COLOURS, MOST_PANELS, NAMED, Styles, finish, sheet

MICROSECONDS = units.MICROSECONDS.name
HISTOGRAM_BARS = 70
LOAD_AXES = (Point.threads.name, Point.iodepth.name)
# A ladder with more lines than this is drawn again, with a panel for each series.
MOST_LINES_TOGETHER = 6
# Where a label may stand beside its point, in typographic points, with its alignment.
LABEL_PLACES = [
    (5, -3, "left", "top"),
    (-4, 3, "right", "bottom"),
    (5, 3, "left", "bottom"),
    (-4, -3, "right", "top"),
]


class Load(NamedTuple):
    item: Measured
    iops: float
    latency_us: float


def loads_of(figure: Figure) -> list[Load]:
    means = [(item, item.mean("iops"), item.mean("lat_mean_us")) for item in figure.measured()]
    return [Load(item, iops, us) for item, iops, us in means if iops and us]


def load_name(load: Load) -> str:
    point = load.item.first.ran
    return f"{point.known(Point.threads) or '?'}×{point.known(Point.iodepth) or '?'}"


def picked(loads: list[Load]) -> dict[str, Load]:
    """The three points that get a histogram. The middle one is nearest to half the top rate."""
    ranked = sorted(loads, key=lambda load: load.iops)
    if not ranked:
        return {}
    # Past saturation all have one rate, so the least latency among those counts.
    top = min((x for x in ranked if x.iops >= 0.99 * ranked[-1].iops), key=lambda x: x.latency_us)
    middle = min(ranked, key=lambda load: abs(load.iops - (ranked[0].iops + top.iops) / 2))
    names = {id(middle): "middle", id(ranked[0]): "lowest", id(top): "highest"}
    return {names[id(load)]: load for load in ranked if id(load) in names}


def label_loads(
    drawing: canvas.Figure, axes: Axes, loads: list[Load], colours: dict[int, str]
) -> None:
    """Labels each point that has room. The picked ones come first, and are bold."""
    plots.lay_out(drawing)
    places = axes.transData.transform([(load.iops, load.latency_us) for load in loads])
    markers = [Bbox.from_bounds(x - 3, y - 3, 6, 6) for x, y in places]
    names = {id(load): name for name, load in picked(loads).items()}
    taken: list[Bbox] = []
    for load in sorted(loads, key=lambda load: id(load) not in names):
        name = names.get(id(load))
        for dx, dy, across, up in LABEL_PLACES:
            look: dict[str, Any] = {"ha": across, "va": up, "fontweight": "bold" if name else None}
            label = axes.annotate(
                f"{load_name(load)}, {name}" if name else load_name(load),
                (load.iops, load.latency_us),
                (dx, dy),
                textcoords="offset points",
                fontsize=8,
                color=colours[id(load.item.line)],
                bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.3},
                **look,
            )
            box = label.get_window_extent().padded(1)
            is_inside = axes.bbox.x0 < box.x0 and box.x1 < drawing.bbox.x1
            if is_inside and not box.count_overlaps(taken if name else taken + markers):
                taken.append(box)
                break
            label.remove()


def draw_against(axes: Axes, figure: Figure, styles: Styles, rate: str, latency: str) -> None:
    means = ((item, item.mean(rate), item.mean(latency)) for item in figure.measured())
    points = [(item, x, y) for item, x, y in means if x is not None and y]
    for line in figure.lines:
        if own := [(x, y) for item, x, y in points if item.line is line]:
            axes.plot(*np.transpose(own), label=line.name, gid=NAMED, **styles.of(figure, line))
    main_plot.draw_caveats(axes, ((x, y, caveats_of(item.repeats)) for item, x, y in points))
    plots.scale(axes.xaxis, axes.set_xscale, [x for _, x, _ in points])
    plots.scale_y(axes, METRICS[latency].title, METRICS[latency].unit, [y for _, _, y in points])
    axes.set_xlabel(", ".join(filter(None, [METRICS[rate].title, METRICS[rate].unit])))


def loaded_latency(figure: Figure, styles: Styles) -> canvas.Figure | None:
    """Of memory, against the bandwidth that other threads drew meanwhile."""
    if not {"traffic_gb_s", "latency_ns"} <= set(figure.spec.metrics) or len(figure.measured()) < 2:
        return None
    drawing, (axes,) = sheet(1)
    draw_against(axes, figure, styles, "traffic_gb_s", "latency_ns")
    return finish(drawing, "Latency against the bandwidth drawn", figure.emulated)


def latency_against_throughput(figure: Figure, styles: Styles) -> canvas.Figure | None:
    if len(loads := loads_of(figure)) < 2:
        return None
    drawing, (axes,) = sheet(1)
    draw_against(axes, figure, styles, "iops", "lat_mean_us")
    if figure.spec.kind is not FigureKind.DEMAND:
        return finish(drawing, "Latency against throughput", figure.emulated)
    plots.grow(drawing, 1)
    axes.margins(x=0.12)
    finish(drawing, "Demand intensity curve", figure.emulated, "A label is threads × depth.")
    label_loads(drawing, axes, loads, {id(x): styles.of(figure, x)["color"] for x in figure.lines})
    return drawing


def distribution(figure: Figure, styles: Styles) -> canvas.Figure | None:
    """The share of I/Os that were slower than each latency, at 4 KiB or else the first x."""
    x = figure.usual_x if figure.xs else 0
    items = [item for item in figure.measured() if item.x == x and item.first.histogram.counts]
    if not items:
        return None
    drawing, (axes,) = sheet(1)
    spans, least_pct = [], 1.0
    for item in items:
        histogram = item.first.histogram
        slower_pct = 100 * np.cumsum(histogram.counts[::-1])[::-1] / sum(histogram.counts)
        latency_us = np.array(histogram.latency_ns) / 1000
        style = styles.of(figure, item.line)
        style["markevery"] = [-1]
        name = marked(item.line.name, [item.first])
        axes.plot(latency_us, slower_pct, label=name, gid=NAMED, **style)
        spans += [latency_us[0], latency_us[-1]]
        least_pct = min(least_pct, slower_pct[-1])
    plots.scale(axes.xaxis, axes.set_xscale, spans)
    plots.label_axis(axes.xaxis, "latency", MICROSECONDS, spans)
    plots.scale(axes.yaxis, axes.set_yscale, [least_pct, 100])
    axes.set_ylabel("I/Os at least this slow, %")
    sentence = "In the first repeat. Each line ends at its slowest I/O."
    if len(items) == 1:
        sentence = f"{marked(items[0].line.name, [items[0].first])}. {sentence}"
    where = f" at {figure.place(x)}" if len(figure.xs) > 1 else ""
    return finish(drawing, f"Latency distribution{where}", figure.emulated, sentence)


def draw_histogram(axes: Axes, m: Measurement, edges: Any) -> list[str]:
    """Returns the words for the mean and the maximum that it has marked."""
    latency_us = np.array(m.histogram.latency_ns) / 1000
    shares_pct = np.array(m.histogram.counts) / sum(m.histogram.counts) * 100
    axes.stairs(np.histogram(latency_us, edges, weights=shares_pct)[0], edges, fill=True)
    axes.patches[-1].set_color(plots.paler(COLOURS[0], 0.3))
    plots.scale(axes.xaxis, axes.set_xscale, [edges[0], edges[-1]])
    plots.label_axis(axes.xaxis, "", MICROSECONDS, [edges[0], edges[-1]])
    axes.set(ylabel="I/Os, %", xlim=(edges[0], edges[-1]))
    right = plots.right_axes(axes, "cumulative, %", 104)
    curve = [latency_us[0], *latency_us], [0, *np.cumsum(shares_pct)]
    right.plot(*curve, color=COLOURS[1], label="cumulative", gid=NAMED, drawstyle="steps-post")
    words = []
    for name, metric, dashes in (("mean", "lat_mean_us", "--"), ("maximum", "lat_max_us", ":")):
        if value_us := m.values.get(metric):
            right.axvline(value_us, color="black", lw=1.1, ls=dashes, label=name, gid=NAMED)
            words.append(f"{name} {units.latency(value_us)}")
    return words


def demand_histograms(figure: Figure) -> canvas.Figure | None:
    picks = picked([load for load in loads_of(figure) if load.item.first.histogram.counts])
    if not picks:
        return None
    firsts = [load.item.first for load in picks.values()]
    ends = [m.histogram.latency_ns[end] / 1000 for m in firsts for end in (0, -1)]
    ends += [m.values["lat_max_us"] for m in firsts if "lat_max_us" in m.values]
    edges = np.geomspace(max(min(ends), 1e-3) * 0.8, max(*ends, 1e-3) * 1.2, HISTOGRAM_BARS)
    drawing, panels = sheet(len(picks))
    plots.grow(drawing, 0.2 * len(picks))
    for axes, (name, load) in zip(panels, picks.items(), strict=True):
        m = load.item.first
        words = [f"{m.values['iops']:,.0f} IOPS", *draw_histogram(axes, m, edges)]
        where = f"{name} rate: {load.item.line.name[:40]}, {figure.place(load.item.x)}"
        axes.set_title(f"{where}\n{marked(', '.join(words), [m])}", loc="left")
        axes.set_xlabel("")
    plots.label_axis(panels[-1].xaxis, "latency", MICROSECONDS, [edges[0], edges[-1]])
    return finish(drawing, "Response time histograms", figure.emulated, "In the first repeat.")


def zoom_to_budget(axes: Axes, figure: Figure, metric: str) -> None:
    """Past saturation, latency is only the length of the backlog, and would flatten the rest."""
    cells = [cell for line in figure.lines for cell in line.cells[metric].values()]
    values, budget_us = [cell.mean for cell in cells if cell.mean], figure.question.budget_us
    if budget_us and values and (least_us := min(values)) < budget_us:
        span_us = [least_us / 1.3, budget_us * 25]
        plots.scale_y(axes, figure.metric_title(metric), MICROSECONDS, span_us)
        axes.set_ylim(*span_us)


def ladder_by_series(figure: Figure) -> canvas.Figure | None:
    """Here a colour is a configuration, as a panel has only one series."""
    families = list(dict.fromkeys(line.family for line in figure.lines))
    metric = figure.question.metric
    is_crowded = len(figure.lines) > MOST_LINES_TOGETHER and 1 < len(families) <= MOST_PANELS
    fit = len(figure.lines) <= plots.MOST_LEGEND_ENTRIES
    if not is_crowded or not fit or metric not in figure.spec.metrics:
        return None
    parts = []
    for family in families:
        lines = [
            replace(line, family="", name=line.name.removeprefix(family).strip() or family)
            for line in figure.lines
            if line.family == family
        ]
        parts.append(replace(figure, lines=lines))
    drawing, panels = sheet(len(families))
    for axes, family, part in zip(panels, families, parts, strict=True):
        main_plot.draw_metric(axes, part, metric, Styles(parts), {})
        axes.set_title(family[:60], loc="left")
        zoom_to_budget(axes, figure, metric)
    panels[-1].set_xlabel(figure.axis_title)
    return finish(drawing, "Each series by itself", figure.emulated)


def draw(figure: Figure, styles: Styles) -> tuple[dict[str, canvas.Figure], list[str]]:
    """The drawings by the ends of their files' names, and what could not be drawn."""
    kind, metrics = figure.spec.kind, figure.spec.metrics
    found: dict[str, canvas.Figure | None] = {**timelines.draw(figure)}
    if figure.spec.is_ladder:
        found["series"] = ladder_by_series(figure)
    found["time"], problems = heat_map.draw_logs(figure)
    figure = figure.best
    if kind is FigureKind.DEMAND:
        found["curve"] = latency_against_throughput(figure, styles)
        found["histograms"] = demand_histograms(figure)
    elif kind is FigureKind.CONTENTION:
        found["threads"] = memory_plots.thread_timelines(figure)
    elif kind is FigureKind.LINES and figure.spec.axis in LOAD_AXES and len(figure.xs) > 1:
        found["load"] = latency_against_throughput(figure, styles)
    elif (
        kind in (FigureKind.LINES, FigureKind.ALTERNATIVES, FigureKind.METHODS)
        and "lat_mean_us" in metrics
    ):
        found["distribution"] = distribution(figure, styles)
    found["loaded"] = loaded_latency(figure, styles)
    found["paths"] = paths.draw(figure, styles)
    found["streams"] = replays.draw_streams(figure)
    found["scales"] = replays.draw_summary(figure, styles)
    return {name: drawing for name, drawing in found.items() if drawing}, problems
