# SPDX-License-Identifier: BSD-3-Clause
"""A point in which a target was lost: its rate and latency over time, with the events marked."""

from matplotlib import figure as canvas
from matplotlib.axes import Axes

from rpmabench.model.measurement import Happening, Measurement
from rpmabench.model.terms import Fault
from rpmabench.report.data import course
from rpmabench.report.data.figure import Figure, Measured, marked
from rpmabench.report.drawing import heat_map, plots
from rpmabench.report.drawing.plots import CAVEAT_COLOUR, COLOURS, ON_TOP
from rpmabench.report.words import failover

MOST_TIMELINES = 4

# The client's reaction follows its cause at once, and is dashed so that both show.
EVENT_LOOKS = {
    Happening.FAULT: (CAVEAT_COLOUR, "-"),
    Happening.LOST: (COLOURS[4], "--"),
    Happening.BACK: (COLOURS[6], "-"),
    Happening.JOINING: (COLOURS[3], "--"),
    Happening.LIVE: (COLOURS[2], "-"),
}


def draw_events(strip: Axes, panels: list[Axes], m: Measurement) -> None:
    """The strip has a row for each kind of event of each target."""
    rows = list(dict.fromkeys((event.target, event.kind) for event in m.events))
    for event in m.events:
        colour, dashes = EVENT_LOOKS[event.kind]
        strip.plot(event.time_s, rows.index((event.target, event.kind)), "o", color=colour, ms=5)
        for axes in panels:
            axes.axvline(event.time_s, color=colour, ls=dashes, lw=1, zorder=ON_TOP)
    strip.set_yticks(range(len(rows)), [f"{target}: {kind.words}" for target, kind in rows])
    strip.set_ylim(len(rows) - 0.5, -0.5)
    strip.tick_params(labelbottom=False, length=0, labelsize=8.5)
    strip.spines[:].set_visible(False)


def draw_point(figure: Figure, item: Measured, m: Measurement) -> canvas.Figure:
    kinds = len({(event.target, event.kind) for event in m.events})
    drawing, (strip, latency, rate) = plots.stacked_sheet([0.15 * kinds + 0.1, 1.5, 1.1])
    edges_s = course.edges_s(m.seconds)
    heat_map.draw_latency(latency, "", m.seconds, "I/Os")
    rates = [sum(s.histogram.counts) / s.length_s if s.length_s else 0 for s in m.seconds]
    rate.stairs(rates, edges_s, fill=True, color=plots.paler(COLOURS[0], 0.6))
    plots.label_axis(rate.yaxis, "IOPS", "", rates)
    rate.set_xlabel("time after the ramp, s")
    latency.tick_params(labelbottom=False)
    draw_events(strip, [latency, rate], m)
    for axes in (strip, latency, rate):
        axes.set_xlim(edges_s[0], edges_s[-1])
    sentence = f"Repeat {m.repeat} of this point had the longest pause of its kind."
    return plots.finish(drawing, marked(figure.name_of(item), [m]), figure.emulated, sentence)


def draw(figure: Figure) -> dict[str, canvas.Figure]:
    """The longest pause for each run and kind of fault, by the end of its file's name."""
    worst: dict[tuple[int, Fault | None], failover.Loss] = {}
    for loss in failover.losses([figure]):
        if any(second.histogram.counts for second in loss.repeat.seconds):
            worst.setdefault((loss.item.line.source, loss.repeat.ran.fault), loss)
    shown = list(worst.values())[:MOST_TIMELINES]
    return {f"timeline-{number}": draw_point(*loss) for number, loss in enumerate(shown, 1)}
