# SPDX-License-Identifier: BSD-3-Clause
"""Matches the points of two results. The gate passes only what it has checked."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rpmabench.compare.row import Comparison, Verdict
from rpmabench.drivers import driver_of
from rpmabench.limits import Judge, Limit
from rpmabench.model.measurement import Caveat, Measurement, Run, Skip, State
from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.results import steady
from rpmabench.util.inputs import InputError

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
    groups: dict[str, Group] = {}
    by_point = {}
    for point_id, point in run.points.items():
        whole = point.without(Point.round)
        group = by_point[point_id] = groups.setdefault(
            point.group(), Group(whole, whole.describe())
        )
        group.measurements += run.measurements.get(point_id, [])
    for figure in run.about.suite.figures:
        for point_id in (name for series in figure.series for name in series.points.values()):
            by_point[point_id].metrics |= dict.fromkeys(figure.metrics)
            by_point[point_id].is_rung |= figure.is_ladder
    for group in groups.values():
        group.metrics |= dict.fromkeys(group.undrawn_metrics())
    return groups


def limits_of(run: Run) -> dict[str, Limit]:
    """What held each group back. Of a run to steady state, its last round speaks."""
    judge = Judge(run)
    return {
        point.group(): judgement.limited_by
        for point_id, point in run.points.items()
        if (judgement := judge.of_point(point_id))
    }


def obstacle(before: Group, after: Group | None) -> tuple[Verdict, str] | None:
    """Why the point cannot be compared at all."""
    if after is None:
        return Verdict.MISSING, "NEW has no point with these settings"
    if broken := after.having(State.FAILED, State.UNREADABLE):
        return Verdict.FAILED, broken[0].cause
    if not before.having(State.DONE) and not before.is_past_saturation:
        worst = min(before.measurements, key=lambda m: m.state is State.SKIPPED)
        return Verdict.MISSING, f"BASE has no usable value: {worst.state}: {worst.cause}"
    if not after.having(State.DONE) and not after.is_past_saturation:
        return Verdict.MISSING, after.measurements[0].cause
    if lacking := after.having(State.MISSING):
        repeats = len({m.repeat for m in after.measurements})
        ran = repeats - len({m.repeat for m in lacking})
        return Verdict.MISSING, f"NEW was cut short, at {ran} of {repeats} repeats; resume it"
    return None


def metric_rows(before: Group, after: Group, limits: Mapping[str, float]) -> Iterator[Comparison]:
    """A metric that the tool gives on neither side makes no row."""
    sides = {"BASE": before, "NEW": after}
    for metric in before.compared:
        lacking = [name for name, group in sides.items() if not group.has_any(metric)]
        if len(lacking) == len(sides):
            continue
        row = Comparison(
            before.name, metric, limits[metric], before.samples(metric), after.samples(metric)
        )
        row.group = before.key
        row.caveats = [
            f"{name}: {c}" for name, own in sides.items() for c in own.caveats_of(metric)
        ]
        thin = [name for name, group in sides.items() if not group.samples(metric)]
        if lacking:
            row.verdict, row.detail = Verdict.MISSING, f"{lacking[0]} did not measure it"
        elif thin:
            row.verdict = Verdict.INCONCLUSIVE
            needed = METRICS[metric].ios_needed
            row.detail = f"{' and '.join(thin)}: under {needed:,} I/Os, too few; raise runtime"
        yield row


def is_left_out(group: Group | None) -> bool:
    """The run was not asked for it, or its pair could not run it."""
    return group is None or len(group.having(State.SKIPPED)) == len(group.measurements)


def rows_of_groups(
    base: Mapping[str, Group], new: Mapping[str, Group], limits: Mapping[str, float]
) -> list[Comparison]:
    rows = []
    for key, before in base.items():
        after = new.get(key)
        if is_left_out(before) and is_left_out(after):
            continue
        if found := obstacle(before, after):
            rows.append(Comparison(before.name, verdict=found[0], detail=found[1], group=key))
        elif after and (before.is_past_saturation or after.is_past_saturation):
            continue
        elif after and (own := list(metric_rows(before, after, limits))):
            rows += own
        else:
            detail = f"neither side measured {', '.join(before.metrics)}"
            rows.append(Comparison(before.name, verdict=Verdict.MISSING, detail=detail, group=key))
    return rows


def rows_of(base: Run, new: Run, limits: Mapping[str, float]) -> list[Comparison]:
    if not (rows := rows_of_groups(groups_of(base), groups_of(new), limits)):
        raise InputError(f"{base.folder} has no measured point to compare with")
    return rows


def latest_groups(
    nights: Sequence[Mapping[str, Group]], new: Mapping[str, Group]
) -> dict[str, Group]:
    """For each point of the last night or of NEW, the latest night that has all that NEW has."""
    found = dict(nights[-1])
    for key in {**found, **new}:
        done = [own[key] for own in nights if key in own and own[key].having(State.DONE)]
        wanted = [name for name in new[key].metrics if new[key].has_any(name)] if key in new else []
        if done:
            found[key] = max(reversed(done), key=lambda group: sum(map(group.has_any, wanted)))
    return found
