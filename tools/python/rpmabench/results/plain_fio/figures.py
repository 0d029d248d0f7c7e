# SPDX-License-Identifier: BSD-3-Clause
"""The figures that draw a folder of fio's results. Every point is in at least one."""

from collections.abc import Collection, Mapping

from rpmabench.model.point import Point
from rpmabench.model.suite import Figure, FigureKind
from rpmabench.results import gathering
from rpmabench.results.plain_fio.identity import BESIDE

AXES = ("block_size_bytes", "threads", "iodepth")
METRICS = ("lat_mean_us", "iops", "bw_gbit_s")
SYNC_METRIC = "sync_lat_mean_us"
# They often spell out the block size, so they part lines only where nothing else does.
LAST_RESORT = ("job", BESIDE)


def names_of(points: Mapping[str, Point], axis: str) -> dict[str, str]:
    """The fewest words that tell apart the points at one place on the axis."""
    rows = {name: point.values for name, point in points.items()}
    telling = sorted(
        set(gathering.differing([p.values for p in points.values()])) - {axis, *LAST_RESORT}
    )
    for key in LAST_RESORT:
        if len({tuple(map(row.get, [*telling, axis])) for row in rows.values()}) < len(rows):
            telling.append(key)
    return {
        name: " ".join(f"{key}={row[key]}" for key in telling if key in row)
        or str(row.get("readwrite", "fio"))
        for name, row in rows.items()
    }


def figure(points: Mapping[str, Point], axis: str, metrics: tuple[str, ...]) -> Figure:
    if axis in AXES:
        points = {name: point for name, point in points.items() if axis in point.values}
        places = gathering.rising_places(points, axis)
    else:
        places = {name: str(point.values.get(axis, "fio")) for name, point in points.items()}
    name = axis.removesuffix("_bytes")
    title = "fio results by " + name.replace("_", " ")
    series = gathering.series_of(places, names_of(points, axis))
    return Figure(name, title, "", FigureKind.LINES, metrics, axis, series)


def figures_of(points: Mapping[str, Point], measured: Collection[str]) -> tuple[Figure, ...]:
    """measured has the metrics that any point gave."""
    known = {
        axis: {point.values[axis] for point in points.values() if axis in point.values}
        for axis in AXES
    }
    axes = [axis for axis in AXES if len(known[axis]) > 1] or [a for a in AXES[:1] if known[a]]
    rest = {name: point for name, point in points.items() if not point.values.keys() & axes}
    metrics = (*METRICS, SYNC_METRIC) if SYNC_METRIC in measured else METRICS
    found = [figure(points, axis, metrics) for axis in axes]
    return (*found, figure(rest, "job", metrics)) if rest else tuple(found)
