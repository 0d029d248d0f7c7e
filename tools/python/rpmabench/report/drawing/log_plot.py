# SPDX-License-Identifier: BSD-3-Clause
"""Draws the latency logs that a job asked fio for."""

import textwrap

import numpy as np
from matplotlib import figure as canvas
from matplotlib.axes import Axes

from rpmabench.model.suite import X
from rpmabench.model.terms import Direction
from rpmabench.report import units
from rpmabench.report.data import latency_log
from rpmabench.report.data.figure import Figure, Measured, marked
from rpmabench.report.data.latency_log import Course
from rpmabench.report.drawing import plots
from rpmabench.report.drawing.plots import MOST_PANELS, NAMED, Styles, finish, sheet
from rpmabench.results.folder import point_folder
from rpmabench.util.document import Damaged


def draw_courses(
    axes: Axes, figure: Figure, courses: list[tuple[Measured, Course]], styles: Styles
) -> None:
    values = []
    for item, course in courses:
        style = styles.of(figure, item.line)
        style.update(markersize=2, linewidth=1)
        name = item.line.name
        if sum(other is item for other, _ in courses) > 1:
            name += f", {course.direction}s"
            if course.direction is Direction.READ:
                style["color"] = plots.paler(style["color"], 0.55)
        # A window between two gaps would not show without a marker.
        is_known = np.pad(np.isfinite(course.latency_us), 1)
        style["markevery"] = list(is_known[1:-1] & ~is_known[:-2] & ~is_known[2:])
        name = marked(name, [item.first])
        axes.plot(course.time_s, course.latency_us, label=name, gid=NAMED, **style)
        values += [float(np.nanmin(course.latency_us)), float(np.nanmax(course.latency_us))]
    kinds = dict.fromkeys("highest" if course.is_highest else "mean" for _, course in courses)
    plots.scale_y(axes, f"{' or '.join(kinds)} latency", units.MICROSECONDS.name, values)
    axes.set_xlim(left=0)


def latency_over_time(figure: Figure, styles: Styles) -> tuple[canvas.Figure | None, list[str]]:
    """A panel for each x whose points have a log. Also says which logs could not be read."""
    found: dict[X, list[tuple[Measured, Course]]] = {}
    problems = []
    for item in figure.measured():
        try:
            courses = latency_log.read(point_folder(item.run.folder, item.point, item.first.repeat))
        except Damaged as error:
            problems.append(f"No latency over time for {item.point}: {error}.")
            continue
        for course in courses:
            found.setdefault(item.x, []).append((item, course))
    xs = [x for x in figure.xs if x in found]
    if not xs:
        return None, problems
    sentence = "In the first repeat. A gap is a time in which no I/O completed."
    if len(xs) > MOST_PANELS:
        sentence += f" These are {MOST_PANELS} of {len(xs)} places on the axis."
        xs = [xs[round(place)] for place in np.linspace(0, len(xs) - 1, MOST_PANELS)]
    drawing, panels = sheet(len(xs))
    for axes, x in zip(panels, xs, strict=True):
        draw_courses(axes, figure, found[x], styles)
        lone = f"{axes.lines[0].get_label()}, " if len(axes.lines) == 1 else ""
        axes.set_title(textwrap.fill(f"{lone}{figure.place(x)}"[:160], 60), loc="left")
    panels[-1].set_xlabel("time in the point, s")
    return finish(drawing, "Latency over time", figure.emulated, sentence), problems
