# SPDX-License-Identifier: BSD-3-Clause
"""The settings of appends and of replication, which the driver of the librpma engines takes."""

from collections.abc import Sequence

from rpmabench.drivers.base import Unavailable
from rpmabench.model.pair import Target
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig

ONLY_WRITES = ("write", "randwrite")
OWN_SETTINGS = {s.name for s in (Point.mode, Point.commit, Point.quorum, Point.busy_targets)}


def complete(given: Point) -> Point:
    """Drops what changes nothing, and puts the rest in one order."""
    if not given.method.record.appends and OWN_SETTINGS.isdisjoint(given.values):
        return given
    point = given.without(Point.mode).without(Point.commit)
    if given.method.record.appends:
        point = point.given(Point.mode, given.mode).given(Point.commit, given.commit)
        if point.readwrite in ONLY_WRITES and not point.streams:
            point = point.given(Point.readwrite, "write")
    if point.quorum == point.targets:
        point = point.without(Point.quorum)
    if not point.cpu_load_pct or (point.busy_targets or 0) >= point.targets:
        point = point.without(Point.busy_targets)
    return point


def check_point(point: Point) -> None:
    if point.quorum and point.quorum > point.targets:
        raise Unavailable(f"a quorum of {point.quorum} needs as many targets; raise targets")
    if point.method.record.appends and point.readwrite not in ONLY_WRITES:
        raise Unavailable("a log is only appended to, and this point reads")
    if point.targets > 1 and point.readwrite not in ONLY_WRITES:
        raise Unavailable("a job with several targets only writes, and this point reads")
    if point.targets > 1 and point.server_template:
        raise Unavailable("several targets need rpmabench's own server; remove --server")


def check_pair(point: Point, rig: Rig) -> None:
    count = len(rig.pair.targets)
    if point.targets > count:
        fix = "add a [[target]] for each to the pair file"
        if rig.pair.virtual:
            fix = "it boots up to 3, if it is not up already"
        raise Unavailable(f"it needs {point.targets} targets, and the pair has {count}; {fix}")


def busy_targets(point: Point, rig: Rig) -> Sequence[Target]:
    """Those that get the CPU load. They are the last, as the first one's CPU is measured."""
    return rig.pair.targets[-(point.busy_targets or point.targets) :]
