# SPDX-License-Identifier: BSD-3-Clause
"""The figures that draw a folder of fio's results. Every point is in at least one."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from rpmabench.model.point import Point
from rpmabench.model.suite import Figure, FigureKind, Series, X
from rpmabench.results.plain_fio.identity import BESIDE

AXES = ("block_size_bytes", "threads", "iodepth")
METRICS = ("lat_mean_us", "iops", "bw_gbit_s")
SYNC_METRIC = "sync_lat_mean_us"
# They often spell out the block size, so they part lines only where nothing else does.
LAST_RESORT = ("job", BESIDE)


def names_of(points: Mapping[str, Point], axis: str) -> dict[str, str]:
    """The fewest words that tell apart the points at one place on the axis."""
    rows = {name: point.values for name, point in points.items()}
    keys = sorted({key for row in rows.values() for key in row} - {axis, *LAST_RESORT})
    telling = [key for key in keys if len({row.get(key) for row in rows.values()}) > 1]
    for key in LAST_RESORT:
        if len({tuple(map(row.get, [*telling, axis])) for row in rows.values()}) < len(rows):
            telling.append(key)
    return {
        name: " ".join(f"{key}={row[key]}" for key in telling if key in row)
        or str(row.get("readwrite", "fio"))
        for name, row in rows.items()
    }


def figure(axis: str, lines: Mapping[str, Mapping[X, str]]) -> Figure:
    name = axis.removesuffix("_bytes")
    return Figure(
        id=name,
        title="fio results by " + name.replace("_", " "),
        note="",
        kind=FigureKind.LINES,
        metrics=METRICS,
        axis=axis,
        series=tuple(Series(family, "", line) for family, line in lines.items()),
    )


def by_axis(points: Mapping[str, Point], axis: str) -> Figure:
    placed = {name: point for name, point in points.items() if axis in point.values}
    names = names_of(placed, axis)
    lines: dict[str, dict[X, str]] = defaultdict(dict)
    for name, point in sorted(placed.items(), key=lambda item: int(item[1].values[axis])):
        lines[names[name]][point.values[axis]] = name
    return figure(axis, lines)


def by_job(points: Mapping[str, Point]) -> Figure:
    names = names_of(points, "job")
    lines: dict[str, dict[X, str]] = defaultdict(dict)
    for name, point in points.items():
        lines[names[name]][str(point.values.get("job", "fio"))] = name
    return figure("job", lines)


def figures_of(points: Mapping[str, Point], measured: Collection[str]) -> tuple[Figure, ...]:
    """measured has the metrics that any point gave."""
    known = {
        axis: {point.values[axis] for point in points.values() if axis in point.values}
        for axis in AXES
    }
    axes = [axis for axis in AXES if len(known[axis]) > 1] or [a for a in AXES[:1] if known[a]]
    rest = {name: point for name, point in points.items() if not point.values.keys() & axes}
    found = [by_axis(points, axis) for axis in axes] + ([by_job(rest)] if rest else [])
    metrics = (*METRICS, SYNC_METRIC) if SYNC_METRIC in measured else METRICS
    return tuple(replace(each, metrics=metrics) for each in found)
