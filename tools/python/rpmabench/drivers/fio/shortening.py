# SPDX-License-Identifier: BSD-3-Clause
"""Fits a job into less time than its point asks for. tools/host/preload/early_end.h ends it."""

from collections.abc import Mapping
from dataclasses import replace

from rpmabench.model.allowance import Allowance
from rpmabench.model.measurement import Caveat
from rpmabench.model.point import Point
from rpmabench.util.document import Scalar

TICKS_IN_USUAL_TIME = 60
# Of the time: the most that a ramp may take to settle, and what it gets if that cannot be seen.
MOST_RAMP, BLIND_RAMP = 2 / 3, 1 / 3
# Options that set the pace, so that the rate does not show a warm-up.
PACE_OPTIONS = ("arrival_rate", "rate", "rate_iops", "thinktime", "latency_target")


def pace_options(point: Point) -> list[str]:
    return [option for option in PACE_OPTIONS if option in point.values]


def is_paced(point: Point) -> bool:
    return bool(point.offered_iops or pace_options(point))


def shortened(point: Point, allowance: Allowance) -> Point:
    """A fault keeps the times that were set for it. Another fio cannot be ended early."""
    has_timed_fault = Point.fault_at_s in point or Point.fault_for_s in point
    full_s = point.ramp_time_s + point.runtime_s
    if has_timed_fault or full_s <= allowance.usual_s:
        return point
    ramp_s = min(point.ramp_time_s, BLIND_RAMP * allowance.usual_s)
    if allowance.most_s is None or point.fio or point.fault or point.template:
        runtime_s = min(point.runtime_s, allowance.usual_s - ramp_s)
        return point.given(Point.ramp_time_s, ramp_s).given(Point.runtime_s, runtime_s)
    most_s = min(allowance.most_s, full_s)
    if not is_paced(point):
        ramp_s = min(point.ramp_time_s, MOST_RAMP * most_s)
    point = point.given(Point.ramp_time_s, ramp_s).given(Point.runtime_s, most_s)
    early_end = replace(allowance, most_s=most_s)
    return replace(point, wishes=replace(point.wishes, early_end=early_end))


def host_keys(point: Point) -> dict[str, object]:
    allowance = point.wishes.early_end
    if allowance is None or allowance.most_s is None:
        return {}
    tick_s = allowance.usual_s / TICKS_IN_USUAL_TIME
    times_s = (tick_s, allowance.most_s, point.ramp_time_s if is_paced(point) else 0)
    numbers = [*(round(1000 * time_s) for time_s in times_s), allowance.least_ios]
    return {"early_end": ",".join(map(str, numbers))}


def with_real_ramp(ran: Point, notes: Mapping[str, Scalar]) -> Point:
    ramp_ms = str(notes.get("ramp_ms", ""))
    return ran.given(Point.ramp_time_s, int(ramp_ms) / 1000) if ramp_ms.isdecimal() else ran


def caveats(planned: Point, ran: Point, notes: Mapping[str, Scalar]) -> list[Caveat]:
    """After its whole ramp, a point is no less settled than in a full run."""
    was_cut = ran.ramp_time_s < 0.95 * planned.ramp_time_s
    return [Caveat.UNSETTLED] if was_cut and notes.get("settled") == "no" else []
