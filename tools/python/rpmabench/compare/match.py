# SPDX-License-Identifier: BSD-3-Clause
"""Matches the points of two results. The gate passes only what it has checked."""

from collections.abc import Iterator, Mapping, Sequence

from rpmabench.compare.row import Comparison, Verdict
from rpmabench.limits import Judge, Limit
from rpmabench.model.measurement import Run, State
from rpmabench.model.metrics import METRICS
from rpmabench.results.groups import Group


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


def rows_of(before: Group, after: Group | None, limits: Mapping[str, float]) -> list[Comparison]:
    """Of one point. Those that can be judged have no verdict yet."""
    if is_left_out(before) and is_left_out(after):
        return []
    if found := obstacle(before, after):
        return [Comparison(before.name, verdict=found[0], detail=found[1], group=before.key)]
    assert after is not None
    if before.is_past_saturation or after.is_past_saturation:
        return []
    detail = f"neither side measured {', '.join(before.metrics)}"
    missing = Comparison(before.name, verdict=Verdict.MISSING, detail=detail, group=before.key)
    return list(metric_rows(before, after, limits)) or [missing]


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
