# SPDX-License-Identifier: BSD-3-Clause
"""The threads of a test of contention in memory, over time."""

import textwrap

import numpy as np
from matplotlib import figure as canvas
from matplotlib.axes import Axes

from rpmabench.model.measurement import Timeline
from rpmabench.model.metrics import METRICS
from rpmabench.report.data.figure import Figure
from rpmabench.report.drawing import plots
from rpmabench.report.drawing.plots import COLOURS, NAMED

NVM_COLOUR, DRAM_COLOUR = COLOURS[3], COLOURS[4]
# The study of contention shows these numbers of threads on NVM.
SHOWN_THREADS = (1, 6, 16)


def draw_timeline(axes: Axes, timeline: Timeline) -> None:
    for metric, threads, colour in (
        ("dram_gb_s", timeline.dram_gb_s, DRAM_COLOUR),
        ("nvm_gb_s", timeline.nvm_gb_s, NVM_COLOUR),
    ):
        for rates in threads:
            times = np.arange(len(rates)) * timeline.interval_s
            axes.plot(times, rates, color=colour, lw=1, label=METRICS[metric].title, gid=NAMED)


def thread_timelines(figure: Figure) -> canvas.Figure | None:
    """A row for each line, and a column for the split that is nearest to each of the study's."""
    rows: dict[str, dict[int, Timeline]] = {}
    for item in figure.measured():
        if (timeline := item.first.timeline) and timeline.nvm_gb_s:
            rows.setdefault(item.line.name, {})[len(timeline.nvm_gb_s)] = timeline
    if not rows:
        return None
    measured = np.unique([count for row in rows.values() for count in row])
    counts = sorted({int(measured[np.abs(measured - n).argmin()]) for n in SHOWN_THREADS})
    drawing, panels = plots.sheet(len(rows) * len(counts), len(counts))
    drawing.set_figheight(0.4 + 1.45 * len(rows))
    places = [(name, count) for name in rows for count in counts]
    for axes, (name, count) in zip(panels, places, strict=True):
        if count in rows[name]:
            draw_timeline(axes, rows[name][count])
        axes.set_title(f"{name[:30]}\n{count} on NVM", loc="left", fontsize=8.5)
        axes.set_ylabel("GB/s" if count == counts[0] else "")
    top = 1.08 * max(axes.get_ylim()[1] for axes in panels)
    for axes in panels:
        axes.set_ylim(0, top)
    for axes in panels[-len(counts) :]:
        axes.set_xlabel(textwrap.fill("time while all threads run, s", 60 // len(counts)))
    return plots.finish(drawing, "Each thread's bandwidth over time", figure.emulated)
