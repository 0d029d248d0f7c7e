# SPDX-License-Identifier: BSD-3-Clause
"""A run's measurements by point, with the metrics by which each point is judged."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from rpmabench.drivers import driver_of
from rpmabench.model.measurement import Caveat, Measurement, Run, Skip, State
from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.results import steady

# fio's latency of a write leaves out the sync that follows it, which can be nearly all the wait.
SYNC_MEAN = "sync_lat_mean_us"
SYNC_LATENCIES = [name for name in METRICS if name.startswith("sync_lat_")]


@dataclass
class Group:
    """One point of a run. The rounds of a run to steady state count as one."""

    # With no round.
    point: Point
    name: str
    measurements: list[Measurement] = field(default_factory=list)
    # The metrics that the suite draws of it.
    metrics: dict[str, None] = field(default_factory=dict)
    # It is a rung of a ladder, whose capacity has a row of its own.
    is_rung: bool = False

    @property
    def key(self) -> str:
        return self.point.group()

    @property
    def caveats(self) -> list[Caveat]:
        return list(dict.fromkeys(caveat for m in self.measurements for caveat in m.caveats))

    @property
    def is_past_saturation(self) -> bool:
        """Then it is no missing point: the rates below it speak for it."""
        return any(m.skip is Skip.SATURATED for m in self.measurements)

    @property
    def compared(self) -> list[str]:
        """In overload, latency only tells how long the point ran."""
        is_overloaded = self.is_rung and Caveat.MISSED_RATE in self.caveats
        return ["iops"] if is_overloaded else list(self.metrics)

    def having(self, *states: State) -> list[Measurement]:
        return [m for m in self.measurements if m.state in states]

    def has_any(self, metric: str) -> bool:
        return any(metric in m.values for m in self.having(State.DONE))

    def caveats_of(self, metric: str) -> list[str]:
        """A target that never catches up, for one, gives no time for it."""
        found, done = [caveat.value for caveat in self.caveats], self.having(State.DONE)
        if 0 < (lacking := sum(metric not in m.values for m in done)) < len(done):
            found.append(f"{lacking} of {len(done)} measurements have no value for it")
        return found

    def undrawn_metrics(self) -> list[str]:
        """Those that are compared though no figure names them."""
        syncs = [
            name
            for drawn in self.metrics
            if (name := f"sync_{drawn.removeprefix('write_')}") in SYNC_LATENCIES
        ]
        found = [name for name in [SYNC_MEAN, *syncs] if self.has_any(name)]
        if self.having(State.DONE) and not any(map(self.has_any, self.metrics)):
            # The figure names only metrics that this point's tool does not give.
            found += driver_of(self.point).usual_metrics(self.point)
        return found

    def samples(self, metric: str) -> list[float]:
        """One for each repeat that has enough I/Os for it."""
        by_repeat = defaultdict(list)
        for m in self.having(State.DONE):
            if metric in m.values and m.has_enough_ios(metric):
                by_repeat[m.repeat].append(m.values[metric])
        return [statistics.fmean(values[-steady.WINDOW :]) for values in by_repeat.values()]


def groups_of(run: Run) -> dict[str, Group]:
    """Of the planned points. Those that a run has added have no match in another."""
    groups: dict[str, Group] = {}
    by_point, suite = {}, run.about.suite.as_planned()
    for point_id, point in suite.points.items():
        whole = point.without(Point.round)
        group = by_point[point_id] = groups.setdefault(
            point.group(), Group(whole, whole.description)
        )
        group.measurements += run.measurements.get(point_id, [])
    for figure in suite.figures:
        for point_id in (name for series in figure.series for name in series.points.values()):
            by_point[point_id].metrics |= dict.fromkeys(figure.metrics)
            by_point[point_id].is_rung |= figure.is_ladder
    for group in groups.values():
        group.metrics |= dict.fromkeys(group.undrawn_metrics())
    return groups
