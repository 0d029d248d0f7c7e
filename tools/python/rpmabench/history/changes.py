# SPDX-License-Identifier: BSD-3-Clause
"""A history: each metric of each point over the nights, and its changes."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from rpmabench.compare.lapses import Lapse
from rpmabench.history import common, events, tracked
from rpmabench.history.events import Change, Event, LimitChange
from rpmabench.history.nights import Night, Nights
from rpmabench.history.setbacks import Setback, setbacks_of
from rpmabench.history.tracked import Subject
from rpmabench.limits import Limit
from rpmabench.nights import fit
from rpmabench.nights.fit import Findings, Kind, Shift
from rpmabench.nights.series import Series
from rpmabench.results import differences
from rpmabench.stats import outliers, ratios
from rpmabench.stats.ratios import percent
from rpmabench.util.inputs import InputError

# A point near two limits is named for one or the other by luck, so a limit must hold this long.
LIMIT_NIGHTS = 3
# After so many nights, a point or a metric that has ended is no news.
NIGHTS_MISSED = 7


@dataclass(frozen=True)
class Course:
    """One metric of one point over the nights."""

    subject: Subject
    name: str
    # The repeats' values by the night's number. A night that planned it and got none is empty.
    samples: Mapping[int, list[float]]
    findings: Findings
    changes: list[Change]

    @property
    def measured(self) -> list[int]:
        return [night for night, own in self.samples.items() if own]


@dataclass(frozen=True)
class History:
    nights: list[Night]
    left_out: list[str]
    series: list[Course]
    limit_changes: list[LimitChange]
    setbacks: list[Setback]
    threshold_pct: float

    @property
    def title(self) -> str:
        return Counter(night.title for night in self.nights).most_common(1)[0][0]

    @property
    def emulated(self) -> bool:
        return self.nights[0].emulated

    @cached_property
    def is_dated(self) -> bool:
        return all(night.start for night in self.nights)

    @cached_property
    def night_names(self) -> list[str]:
        """As short as tells them apart: the day, or the time too, or else the folder."""
        for form in ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"):
            names = [night.start.strftime(form) for night in self.nights if night.start]
            if len(set(names)) == len(self.nights):
                return names
        return [str(night.folder) for night in self.nights]

    @cached_property
    def largest_first(self) -> list[Change]:
        everything = (change for own in self.series for change in own.changes)
        return sorted(everything, key=lambda change: -abs(change.change_pct))

    @property
    def changes(self) -> list[Change]:
        return [change for change in self.largest_first if change.kind is not Kind.UNCONFIRMED]

    @property
    def unconfirmed(self) -> list[Change]:
        return [change for change in self.largest_first if change.kind is Kind.UNCONFIRMED]

    @property
    def too_short(self) -> list[Course]:
        return [own for own in self.series if len(own.measured) < fit.FEWEST_NIGHTS]

    @cached_property
    def events(self) -> list[Event]:
        return events.events_of(self.changes, self.limit_changes)

    @cached_property
    def last_night(self) -> list[Event]:
        """What stands out in the last night alone."""
        return events.events_of(self.unconfirmed)

    @cached_property
    def standing_setbacks(self) -> list[Setback]:
        """Those that the last night still shows."""
        last, recent = self.nights[-1], len(self.nights) - NIGHTS_MISSED
        return [
            own
            for own in self.setbacks
            if own.spell.mended is None
            and (
                own.spell.first >= recent
                if own.lapse is Lapse.MISSING
                else any(last.lapses.get(point, {}).get(own.lapse) for point in own.points)
            )
        ]

    def in_common(self, event: Event, changes: Sequence[Change]) -> str:
        """What their points share, among those that were measured on both sides of the event."""
        traits = {
            own.name: self.nights[own.measured[-1]].traits.get(own.subject.point_id, {})
            for own in self.series
            if own.measured[0] <= event.from_night < own.measured[-1]
            or any(change.subject == own.subject for change in changes)
        }
        return common.described({change.name for change in changes}, traits)

    def points_of(self, setback: Setback) -> str:
        """What they share, among the points of their last good night."""
        good = self.nights[setback.spell.last_good]
        names = {own.subject.point_id: own.name for own in self.series}
        traits = {names[point]: good.traits[point] for point in good.lapses if point in names}
        return common.described(set(setback.points.values()), traits)

    def worse_within(self, last_nights: int) -> list[Change]:
        first = len(self.nights) - last_nights
        return [c for c in self.changes if c.is_worse and not c.is_undone and c.to_night >= first]


def is_undone(shift: Shift, findings: Findings, threshold_pct: float) -> bool:
    """At some later night, under half of it was left, and no more than noise or the threshold."""
    size = shift.after.value - shift.before.value
    negligible = min(max(ratios.of_percent(threshold_pct), shift.margin), abs(size) / 2)
    later = (end for line in findings.lines for end in line if end.night > shift.after.night)
    sign = math.copysign(1, size)
    return any(sign * (end.value - shift.before.value) < negligible for end in later)


def changes_of(
    subject: Subject, name: str, findings: Findings, nights: Sequence[Night], threshold_pct: float
) -> Iterator[Change]:
    for shift in findings.shifts:
        before, after = shift.before, shift.after
        size = after.value - before.value
        is_stale = shift.kind is Kind.UNCONFIRMED and after.night < len(nights) - 1
        if abs(percent(size)) < threshold_pct or is_stale:
            continue
        set_ups = (nights[end.night].set_up_of(subject.point_id) for end in (before, after))
        yield Change(
            subject=subject,
            name=name,
            kind=shift.kind,
            from_night=before.night,
            to_night=after.night,
            before=ratios.value_of(subject.metric, before.value),
            after=ratios.value_of(subject.metric, after.value),
            change_pct=percent(size),
            low_pct=percent(size - shift.margin),
            high_pct=percent(size + shift.margin),
            is_undone=is_undone(shift, findings, threshold_pct),
            differences=differences.between(*set_ups),
        )


def samples_by_subject(nights: Sequence[Night]) -> dict[Subject, dict[int, list[float]]]:
    """In the order of the latest suite. What no night measured is left out."""
    found: dict[Subject, dict[int, list[float]]] = {
        subject: {} for night in reversed(nights) for subject in night.samples
    }
    for number, night in enumerate(nights):
        for subject, samples in night.samples.items():
            found[subject][number] = [x for x in samples if ratios.has_log(subject.metric, x)]
    return {subject: own for subject, own in found.items() if any(own.values())}


def limit_changes_of(point_id: str, name: str, nights: Sequence[Night]) -> Iterator[LimitChange]:
    limits = [night.limits.get(point_id, Limit.UNKNOWN) for night in nights]
    known = [number for number, limit in enumerate(limits) if limit is not Limit.UNKNOWN]
    spells = (list(numbers) for _, numbers in groupby(known, limits.__getitem__))
    for before, after in pairwise(spell for spell in spells if len(spell) >= LIMIT_NIGHTS):
        last, first = before[-1], after[0]
        if limits[last] is not limits[first]:
            changed = differences.between(*(nights[n].set_up_of(point_id) for n in (last, first)))
            yield LimitChange(point_id, name, last, first, limits[last], limits[first], changed)


def series_of(subject: Subject, samples: Mapping[int, list[float]]) -> Series:
    numbers = [number for number, own in samples.items() if own]
    logs = ([ratios.log_of(subject.metric, x) for x in samples[number]] for number in numbers)
    return Series.of(numbers, [outliers.kept(own) for own in logs])


def history_of(found: Nights, threshold_pct: float) -> History:
    nights = found.in_order
    if not (by_subject := samples_by_subject(nights)):
        raise InputError("no point was measured in any of these runs; resume them, or run again")
    names = tracked.distinct_names(by_subject)
    all_findings = fit.findings_of([series_of(*item) for item in by_subject.items()])
    courses = []
    for (subject, samples), findings in zip(by_subject.items(), all_findings, strict=True):
        changes = list(changes_of(subject, names[subject], findings, nights, threshold_pct))
        courses.append(Course(subject, names[subject], samples, findings, changes))
    points = {subject.point_id: name for subject, name in names.items()}
    limits = [own for point in points.items() for own in limit_changes_of(*point, nights)]
    setbacks = setbacks_of(nights, points)
    return History(nights, found.left_out, courses, limits, setbacks, threshold_pct)
