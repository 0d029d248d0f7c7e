# SPDX-License-Identifier: BSD-3-Clause
"""What a run's other points say of one: its unloaded round trip, and what more depth gives."""

import operator
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from rpmabench.limits.case import Case
from rpmabench.limits.local import LEAST_GAIN
from rpmabench.model.point import AnySetting, Point

# Points that differ only in these do the same kind of I/O.
LOAD = (Point.threads, Point.iodepth, Point.batch)
HOW_MUCH = (
    *LOAD,
    Point.offered_iops,
    Point.size_bytes,
    Point.round,
    Point.runtime_s,
    Point.ramp_time_s,
    Point.iterations,
    Point.latency_log_s,
)
HOW_MUCH_NAMES = {setting.name for setting in HOW_MUCH} | {"sync"}
# Of points this near to the fastest, the one with the least in flight is advised.
AS_FAST = 0.95


class Neighbour(NamedTuple):
    """One point, by the median of its repeats."""

    in_flight: float
    iops: float
    point: Point
    is_paced: bool


def kind_of(case: Case) -> Hashable:
    values = case.point.values
    return frozenset((key, values[key]) for key in values.keys() - HOW_MUCH_NAMES)


def kind_of_read(case: Case) -> Hashable:
    """A read from the same memory takes one round trip, whichever tool makes it."""
    is_read = case.ports and not case.write_share
    return (round(case.io_bytes), case.point.known(Point.memory)) if is_read else None


def mean_in_flight(case: Case) -> float:
    """An offered load leaves places empty. Little's law gives how many it fills; 0 if unknown."""
    if case.in_flight and case.is_paced:
        return case.iops * case.values.get("clat_mean_us", 0) / 1e6
    return case.in_flight or 0


def load_of(point: Point) -> list[int]:
    return [point.threads, point.iodepth, point.batch]


def advisable(steps: list[Neighbour]) -> Neighbour | None:
    best_iops = max((step.iops for step in steps), default=0)
    as_fast = (step for step in steps if step.iops >= AS_FAST * best_iops)
    return min(as_fast, key=lambda step: (step.in_flight, -step.iops), default=None)


class Neighbours:
    def __init__(self, points: Iterable[list[Case]]) -> None:
        """Each list has the repeats of one point."""
        self.steps: dict[Hashable, list[Neighbour]] = defaultdict(list)
        for cases in points:
            if cases and all(in_flight := [mean_in_flight(case) for case in cases]):
                iops = statistics.median(case.iops for case in cases)
                step = Neighbour(
                    statistics.median(in_flight), iops, cases[0].point, cases[0].is_paced
                )
                for kind in {kind_of(cases[0]), kind_of_read(cases[0])} - {None}:
                    self.steps[kind].append(step)

    def unloaded_us(self, case: Case) -> float | None:
        """From one I/O to the next. A point's own would put it at its ceiling by construction."""
        if not case.in_flight or case.in_flight == 1:
            return None
        for kind in (kind_of(case), kind_of_read(case)):
            lighter = [step for step in self.steps[kind] if 2 * step.in_flight <= case.in_flight]
            if lighter:
                return min(1e6 * step.in_flight / step.iops for step in lighter)
        return None

    def best_iops(self, case: Case) -> float:
        """What the same threads have done, at any depth."""
        steps = self.steps[kind_of(case)]
        return max(
            (step.iops for step in steps if step.point.threads == case.point.threads), default=0
        )

    def other_loads(self, case: Case) -> list[Neighbour]:
        """The points that ran flat out with other threads, depth or batch."""
        steps = self.steps[kind_of(case)] if case.in_flight else []
        return [s for s in steps if not s.is_paced and load_of(s.point) != load_of(case.point)]

    def faster(self, case: Case) -> list[Neighbour]:
        return [step for step in self.other_loads(case) if step.iops >= LEAST_GAIN * case.iops]

    def lighter_and_faster(self, case: Case) -> list[Neighbour]:
        """They have less in flight, and no more threads, depth or batch."""
        return [
            step
            for step in self.faster(case)
            if step.in_flight < mean_in_flight(case)
            and all(map(operator.le, load_of(step.point), load_of(case.point)))
        ]

    def untried(self, case: Case, settings: Iterable[AnySetting]) -> list[AnySetting]:
        """The settings of which no point with as much in flight has more."""
        heavier = [s.point for s in self.other_loads(case) if s.in_flight >= mean_in_flight(case)]
        return [
            setting
            for setting in settings
            if all((own.known(setting) or 1) <= (case.point.known(setting) or 1) for own in heavier)
        ]

    def more_depth_gives_nothing(self, case: Case) -> bool:
        own = case.in_flight or 0
        deeper = [step.iops for step in self.steps[kind_of(case)] if step.in_flight >= 2 * own]
        return bool(deeper) and max(deeper) < LEAST_GAIN * case.iops
