# SPDX-License-Identifier: BSD-3-Clause
"""Latency second by second: a heat map above the targets' CPU, and what it shows in words."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colors, ticker
from matplotlib import figure as canvas
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh

from rpmabench.model.measurement import Measurement
from rpmabench.report import course, plots, units
from rpmabench.report.course import Course
from rpmabench.report.data import Figure, Measured, marked
from rpmabench.report.plots import CAVEAT_COLOUR, COLOURS, NAMED

MOST_MAPS = 2
MOST_SENTENCES = 5
MOST_ROWS = 48
EVEN_SHARE = 0.1
# A row spans at least this ratio, so that none falls between two of the histogram's buckets.
LEAST_ROW_RATIO = 1.14
SHADES = colors.LinearSegmentedColormap.from_list("shades", ["#b5d3ea", "#3f8fc5", "#08306b"])
PERCENTILE_COLOURS = {50: COLOURS[4], 99: COLOURS[1]}
TARGET_COLOURS = [COLOURS[2], COLOURS[3], COLOURS[6], COLOURS[7], COLOURS[5]]


class Timed(NamedTuple):
    item: Measured
    repeat: Measurement
    course: Course


class Courses:
    """Works out each point's course once, and gives it to the first figure that has the point."""

    def __init__(self) -> None:
        self.seen: set[tuple[int, str]] = set()

    def of_figure(self, figure: Figure) -> list[Timed]:
        """The most notable first, each point with its most notable repeat."""
        found = []
        for item in figure.measured():
            if (item.line.source, item.point) in self.seen:
                continue
            self.seen.add((item.line.source, item.point))
            # Where a target was lost, that explains the course, and the timeline shows it.
            calm = [m for m in item.repeats if not m.events]
            own = [Timed(item, m, c) for m in calm if (c := course.of_seconds(m.seconds))]
            found += [max(own, key=lambda timed: timed.course.rank)] if own else []
        return sorted(found, key=lambda timed: timed.course.rank, reverse=True)


def name_of(figure: Figure, timed: Timed) -> str:
    repeat = f", repeat {timed.repeat.repeat}" if len(timed.item.repeats) > 1 else ""
    return marked(figure.name_of(timed.item) + repeat, [timed.repeat])


def events(found: Course) -> Iterator[str]:
    if stalls := found.stalls:
        yield (
            f"a stall of about {units.rough_latency(stalls.length_us)} comes every "
            f"{stalls.period_s:.3g} s ({len(stalls.starts_s)} times)"
        )
    if silent_s := found.silent_s:
        count = units.counted(len(silent_s), "second")
        yield f"no I/O completed in {count}, first at {silent_s[0]:.0f} s"
    if start := found.start:
        early = f"was {units.latency(start.mean_us)}" if start.mean_us else "is unknown"
        yield (
            f"the first {start.length_s:.0f} s had not settled: their mean latency {early}, "
            f"against {units.latency(start.later_mean_us)} later. Raise ramp_time by as much"
        )


def worst_second(figure: Figure, points: Sequence[Timed]) -> Iterator[str]:
    if not (worsts := [(own.course.worst, own) for own in points if own.course.worst]):
        return
    worst, timed = max(worsts, key=lambda pair: pair[0].excess)
    if worst.excess < 1 + EVEN_SHARE:
        yield f"Even the worst second has a p99 within {EVEN_SHARE:.0%} of a usual second's."
        return
    yield (
        f"The worst second began {worst.start_s:.0f} s into {name_of(figure, timed)}: its p99 was "
        f"{units.rough_latency(worst.p99_us)}, against {units.rough_latency(worst.usual_p99_us)} "
        "in a usual second."
    )


def sentences(figure: Figure, points: Sequence[Timed]) -> list[str]:
    found = list(worst_second(figure, points))
    notable = [(own, text) for own in points if (text := "; ".join(events(own.course)))]
    found += [f"{name_of(figure, own)}: {text}." for own, text in notable[:MOST_SENTENCES]]
    if more := notable[MOST_SENTENCES:]:
        found.append(
            f"Stalls or an unsettled start show in {units.counted(len(more), 'more point')}."
        )
    return found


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
