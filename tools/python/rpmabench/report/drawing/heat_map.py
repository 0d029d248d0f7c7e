# SPDX-License-Identifier: BSD-3-Clause
"""Latency second by second: a heat map above the targets' CPU."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import colors, ticker
from matplotlib import figure as canvas
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh

from rpmabench.model.measurement import Measurement
from rpmabench.report import units
from rpmabench.report.data import course
from rpmabench.report.data.figure import Figure
from rpmabench.report.drawing import plots
from rpmabench.report.drawing.plots import CAVEAT_COLOUR, COLOURS, NAMED
from rpmabench.report.words.seconds import Timed, name_of

MOST_MAPS = 2
MOST_ROWS = 48
# A row spans at least this ratio, so that none falls between two of the histogram's buckets.
LEAST_ROW_RATIO = 1.14
SHADES = colors.LinearSegmentedColormap.from_list("shades", ["#b5d3ea", "#3f8fc5", "#08306b"])
PERCENTILE_COLOURS = {50: COLOURS[4], 99: COLOURS[1]}
TARGET_COLOURS = [COLOURS[2], COLOURS[3], COLOURS[6], COLOURS[7], COLOURS[5]]


def draw_latency(axes: Axes, timed: Timed) -> QuadMesh:
    """Each column's shades add up to the second's I/Os."""
    seconds = timed.repeat.seconds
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
    if stalls := timed.course.stalls:
        tops = np.array(stalls.starts_s) + 0.5, [high_us * 1.25] * len(stalls.starts_s)
        axes.plot(*tops, "v", ms=4, color=CAVEAT_COLOUR, label="periodic stall", gid=NAMED)
    if start := timed.course.start:
        axes.axvline(start.length_s, color="black", ls=":", label="settled", gid=NAMED)
    span_us = [low_us, high_us * 1.6]
    plots.logarithmic(axes.yaxis, axes.set_yscale, span_us)
    plots.label_axis(axes.yaxis, "latency", units.MICROSECONDS.name, span_us)
    axes.set(ylim=span_us, xlim=(edges_s[0], edges_s[-1]))
    axes.grid(False)
    return mesh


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
        scale = drawing.colorbar(draw_latency(axes, timed), ax=axes, pad=0.02, aspect=14)
        scale.set_label("I/Os")
        scale.ax.yaxis.set_major_formatter(plots.short_number)
        scale.ax.yaxis.set_minor_locator(ticker.NullLocator())
        axes.set_title(textwrap.fill(name_of(figure, timed)[:160], 60), loc="left")
        if timed.repeat.target_cpu:
            lowest = next(free)
            lowest.sharex(axes)
            axes.tick_params(labelbottom=False)
            draw_cpu(lowest, timed.repeat)
        lowest.set_xlabel("time after the ramp, s")
    sentence = f"The {len(shown)} of {len(points)} points that vary most." * (points != shown)
    return plots.finish(drawing, "Latency in each second", figure.emulated, sentence)
