# SPDX-License-Identifier: BSD-3-Clause
"""What the seconds of a figure's points show: the worst, stalls, and an unsettled start."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rpmabench.model.measurement import Measurement
from rpmabench.report import units
from rpmabench.report.data import course
from rpmabench.report.data.course import Course
from rpmabench.report.data.figure import Figure, Measured, marked

MOST_SENTENCES = 5
EVEN_SHARE = 0.1


class Timed(NamedTuple):
    item: Measured
    repeat: Measurement
    course: Course


def of_figure(figure: Figure, seen: set[tuple[int, str]]) -> list[Timed]:
    """The most notable first, each with its most notable repeat. Adds its points to those seen."""
    found = []
    for item in figure.measured():
        if (item.line.source, item.point) in seen:
            continue
        seen.add((item.line.source, item.point))
        # Where a target was lost, that explains the course, and the timeline shows it.
        calm = [m for m in item.repeats if not m.events]
        if own := [Timed(item, m, c) for m in calm if (c := course.of_seconds(m.seconds))]:
            found.append(max(own, key=lambda timed: timed.course.rank))
    return sorted(found, key=lambda timed: timed.course.rank, reverse=True)


def name_of(figure: Figure, timed: Timed) -> str:
    repeat = f", repeat {timed.repeat.repeat}" if len(timed.item.repeats) > 1 else ""
    return marked(figure.name_of(timed.item) + repeat, [timed.repeat])


def events(found: Course) -> Iterator[str]:
    if stalls := found.stalls:
        yield (
            f"a stall of about {units.rough_latency(stalls.length_us)} comes every "
            f"{stalls.period_s:.3g} s ({len(stalls.starts_s)} times)"
        )
    if silent_s := found.silent_s:
        count = units.counted(len(silent_s), "second")
        yield f"no I/O completed in {count}, first at {silent_s[0]:.0f} s"
    if start := found.start:
        early = f"was {units.latency(start.mean_us)}" if start.mean_us else "is unknown"
        yield (
            f"the first {start.length_s:.0f} s had not settled: their mean latency {early}, "
            f"against {units.latency(start.later_mean_us)} later. Raise ramp_time by as much"
        )


def worst_second(figure: Figure, points: Sequence[Timed]) -> Iterator[str]:
    if not (worsts := [(own.course.worst, own) for own in points if own.course.worst]):
        return
    worst, timed = max(worsts, key=lambda pair: pair[0].excess)
    if worst.excess < 1 + EVEN_SHARE:
        yield f"Even the worst second has a p99 within {EVEN_SHARE:.0%} of a usual second's."
        return
    yield (
        f"The worst second began {worst.start_s:.0f} s into {name_of(figure, timed)}: its p99 was "
        f"{units.rough_latency(worst.p99_us)}, against {units.rough_latency(worst.usual_p99_us)} "
        "in a usual second."
    )


def sentences(figure: Figure, points: Sequence[Timed]) -> list[str]:
    found = list(worst_second(figure, points))
    notable = [(own, text) for own in points if (text := "; ".join(events(own.course)))]
    found += [f"{name_of(figure, own)}: {text}." for own, text in notable[:MOST_SENTENCES]]
    if more := notable[MOST_SENTENCES:]:
        found.append(
            f"Stalls or an unsettled start show in {units.counted(len(more), 'more point')}."
        )
    return found
