# SPDX-License-Identifier: BSD-3-Clause
"""Latency over time as heat maps: of the engines' seconds, and of fio's latency logs."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import colors, ticker
from matplotlib import figure as canvas
from matplotlib.axes import Axes

from rpmabench.model.measurement import Measurement, Second
from rpmabench.report import units
from rpmabench.report.data import course, latency_log
from rpmabench.report.data.figure import Figure, marked
from rpmabench.report.drawing import plots
from rpmabench.report.drawing.plots import CAVEAT_COLOUR, COLOURS, NAMED
from rpmabench.report.words.seconds import Timed, name_of
from rpmabench.results.folder import point_folder
from rpmabench.util.document import Damaged

MOST_MAPS = 2
MOST_ROWS = 48
# A row spans at least this ratio, so that none falls between two of the histogram's buckets.
LEAST_ROW_RATIO = 1.14
SHADES = colors.LinearSegmentedColormap.from_list("shades", ["#b5d3ea", "#3f8fc5", "#08306b"])
PERCENTILE_COLOURS = {50: COLOURS[4], 99: COLOURS[1]}
TARGET_COLOURS = [COLOURS[2], COLOURS[3], COLOURS[6], COLOURS[7], COLOURS[5]]


def draw_latency(axes: Axes, title: str, seconds: Sequence[Second], counted: str) -> None:
    """Each column's shades add up to what was counted in its time."""
    histograms = [second.histogram for second in seconds]
    ends_us = [max(h.latency_ns[end], 1) / 1000 for h in histograms if h.counts for end in (0, -1)]
    low_us, high_us = min(ends_us) / 1.5, max(ends_us) * 1.3
    rows = min(MOST_ROWS, int(np.log(high_us / low_us) / np.log(LEAST_ROW_RATIO)))
    edges_us = np.geomspace(low_us, high_us, rows + 1)
    columns = [np.histogram(h.latency_ns, edges_us * 1000, weights=h.counts)[0] for h in histograms]
    counts = np.ma.masked_equal(np.transpose(columns), 0)
    edges_s = course.edges_s(seconds)
    norm = colors.LogNorm(1, max(counts.max(), 10))
    mesh = axes.pcolormesh(edges_s, edges_us, counts, cmap=SHADES, norm=norm, rasterized=True)
    for percent, colour in PERCENTILE_COLOURS.items():
        values_us, name = course.percentiles_us(seconds, percent), f"p{percent}"
        axes.stairs(values_us, edges_s, baseline=None, color=colour, lw=1.3, label=name, gid=NAMED)
    span_us = [low_us, high_us * 1.6]
    plots.logarithmic(axes.yaxis, axes.set_yscale, span_us)
    plots.label_axis(axes.yaxis, "latency", units.MICROSECONDS.name, span_us)
    axes.set(ylim=span_us, xlim=(edges_s[0], edges_s[-1]))
    axes.grid(False)
    axes.set_title(textwrap.fill(title[:160], 60), loc="left")
    scale = axes.figure.colorbar(mesh, ax=axes, pad=0.02, aspect=14, label=counted)
    scale.ax.yaxis.set_major_formatter(plots.short_number)
    scale.ax.yaxis.set_minor_locator(ticker.NullLocator())


def draw_events(axes: Axes, found: course.Course) -> None:
    if stalls := found.stalls:
        tops = np.array(stalls.starts_s) + 0.5, [axes.get_ylim()[1] / 1.3] * len(stalls.starts_s)
        axes.plot(*tops, "v", ms=4, color=CAVEAT_COLOUR, label="periodic stall", gid=NAMED)
    if start := found.start:
        axes.axvline(start.length_s, color="black", ls=":", label="settled", gid=NAMED)


def draw_cpu(axes: Axes, m: Measurement) -> None:
    for number, (name, spans) in enumerate(m.target_cpu.items()):
        middles_s = [span.start_s + span.length_s / 2 for span in spans]
        colour = TARGET_COLOURS[number % len(TARGET_COLOURS)]
        look = {"color": colour, "ls": "-" if number < len(TARGET_COLOURS) else "--", "lw": 1.2}
        (line,) = axes.plot(middles_s, [span.busy_pct for span in spans], gid=NAMED)
        line.update(look | {"label": f"CPU of {name}"})
    axes.set(ylabel="CPU, %\nof a core", ylim=(0, max(110, 1.1 * axes.get_ylim()[1])))


def draw(figure: Figure, points: Sequence[Timed]) -> canvas.Figure | None:
    if not (shown := points[:MOST_MAPS]):
        return None
    heights_in = [own for t in shown for own in ([1.9, 0.7] if t.repeat.target_cpu else [1.9])]
    drawing, panels = plots.stacked_sheet(heights_in)
    free = iter(panels)
    for timed in shown:
        axes = lowest = next(free)
        draw_latency(axes, name_of(figure, timed), timed.repeat.seconds, "I/Os")
        draw_events(axes, timed.course)
        if timed.repeat.target_cpu:
            lowest = next(free)
            lowest.sharex(axes)
            axes.tick_params(labelbottom=False)
            draw_cpu(lowest, timed.repeat)
        lowest.set_xlabel("time after the ramp, s")
    sentence = f"The {len(shown)} of {len(points)} points that vary most."
    is_all = len(shown) == len(points)
    return plots.finish(
        drawing, "Latency in each second", figure.emulated, "" if is_all else sentence
    )


def draw_logs(figure: Figure) -> tuple[canvas.Figure | None, list[str]]:
    """Also says which logs could not be read."""
    logs: dict[str, list[Second]] = {}
    problems = []
    for item in figure.measured():
        try:
            found = latency_log.read(point_folder(item.run.folder, item.point, item.first.repeat))
        except Damaged as error:
            problems.append(f"No latency over time for {item.point}: {error}.")
            continue
        name = marked(figure.name_of(item), [item.first])
        logs |= {f"{name}: {what}": windows for what, windows in found.items()}
    if not logs:
        return None, problems
    shown = sorted(logs, key=lambda title: -course.spread(logs[title]))[: plots.MOST_PANELS]
    drawing, panels = plots.stacked_sheet([1.9] * len(shown))
    for axes, title in zip(panels, shown, strict=True):
        draw_latency(axes, title, logs[title], "entries")
    panels[-1].set_xlabel("time in the point, s")
    sentence = "In the first repeat. A gap is a time in which no I/O completed."
    if len(shown) < len(logs):
        sentence += f" These are the {len(shown)} of {len(logs)} logs that vary most."
    return plots.finish(drawing, "Latency over time", figure.emulated, sentence), problems
