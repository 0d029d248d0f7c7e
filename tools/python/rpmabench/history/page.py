# SPDX-License-Identifier: BSD-3-Clause
"""Writes a history as one page that needs no other file."""

import os
from collections import defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from rpmabench.history import chart, destination, forms, morning
from rpmabench.history.changes import Course, History
from rpmabench.history.nights import Night
from rpmabench.model.metrics import METRICS
from rpmabench.results import differences
from rpmabench.util import pages, workers

REPORT = "report.html"


class Chart(NamedTuple):
    series: Course
    title: str
    svg: bytes


def charts_by_point(history: History) -> dict[str, list[Chart]]:
    """The points that moved come first."""
    time_axis = chart.time_axis_of([night.start for night in history.nights], history.emulated)
    images = workers.map_all(partial(chart.svg_of, time_axis=time_axis), history.series)
    found = defaultdict(list)
    for series, image in zip(history.series, images, strict=True):
        title = METRICS[series.subject.metric].title
        found[series.name].append(Chart(series, title, image))
    moved = dict.fromkeys(change.name for change in history.largest_first)
    return {name: found[name] for name in [*moved, *found]}


def report_link(night: Night, page: Path) -> str | None:
    """One beside the page, in a folder named as the night's, is published with it, so it wins."""
    for folder in (page.parent / night.folder.absolute().name, night.folder):
        if (folder / REPORT).is_file():
            return quote(os.fsencode(os.path.relpath(folder / REPORT, page.parent)))
    return None


def write(history: History, path: Path, news: dict[str, list[str]]) -> None:
    """news are the sections of the morning's summary."""
    new_set_ups = [differences.between(a.set_up, b.set_up) for a, b in pairwise(history.nights)]
    html = pages.render(
        "history/page.html",
        mark=destination.MARK,
        history=history,
        forms=forms,
        headline=morning.headline(history, news),
        news=news,
        reports=[report_link(night, path) for night in history.nights],
        anchors={series.subject: f"chart-{n}" for n, series in enumerate(history.series, 1)},
        points=charts_by_point(history),
        nights=list(zip(history.night_names, history.nights, [[], *new_set_ups], strict=True)),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(html, encoding="utf-8", errors="replace")
