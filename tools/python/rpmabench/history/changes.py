# SPDX-License-Identifier: BSD-3-Clause
"""A history: each metric of each point over the nights, and its changes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rpmabench.history import detect, tracked
from rpmabench.history.detect import Findings, Kind, Shift
from rpmabench.history.nights import Night, Nights
from rpmabench.history.tracked import Subject
from rpmabench.inputs import InputError
from rpmabench.model.metrics import METRICS, Metric
from rpmabench.ratios import percent
from rpmabench.results import differences
from rpmabench.results.differences import Difference


@dataclass(frozen=True)
class Change:
    subject: Subject
    name: str
    kind: Kind
    # Numbers of nights. For a step, the last at the old level and the first at the new one.
    # For a drift, its first and its last.
    from_night: int
    to_night: int
    before: float
    after: float
    change_pct: float
    low_pct: float
    high_pct: float
    # Later changes have brought the metric back.
    is_undone: bool
    differences: list[Difference]

    @property
    def metric(self) -> Metric:
        return METRICS[self.subject.metric]

    @property
    def is_worse(self) -> bool:
        return (self.change_pct > 0) != self.metric.higher_is_better

    @property
    def night(self) -> int:
        """When it began."""
        return self.from_night if self.kind is Kind.DRIFT else self.to_night

    @property
    def pct_a_night(self) -> float:
        return percent(math.log1p(self.change_pct / 100) / (self.to_night - self.from_night))


@dataclass(frozen=True)
class Series:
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
    series: list[Series]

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
    def too_short(self) -> list[Series]:
        return [own for own in self.series if len(own.measured) < detect.FEWEST_NIGHTS]

    def worse_within(self, last_nights: int) -> list[Change]:
        first = len(self.nights) - last_nights
        return [c for c in self.changes if c.is_worse and not c.is_undone and c.to_night >= first]


def offset_of(subject: Subject) -> int:
    """A count that may be 0 is followed as one more, as in the gate."""
    return int(METRICS[subject.metric].may_be_zero)


def value_of(subject: Subject, logarithm: float) -> float:
    return max(math.exp(logarithm) - offset_of(subject), 0)


def is_undone(shift: Shift, findings: Findings, threshold_pct: float) -> bool:
    """At some later night, under half of it was left, and no more than noise or the threshold."""
    size = shift.after.value - shift.before.value
    negligible = min(max(math.log1p(threshold_pct / 100), shift.margin), abs(size) / 2)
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
        set_ups = (nights[end.night].set_up_of(subject) for end in (before, after))
        yield Change(
            subject=subject,
            name=name,
            kind=shift.kind,
            from_night=before.night,
            to_night=after.night,
            before=value_of(subject, before.value),
            after=value_of(subject, after.value),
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
            found[subject][number] = [x for x in samples if 0 < x + offset_of(subject) < math.inf]
    return {subject: own for subject, own in found.items() if any(own.values())}


def history_of(found: Nights, threshold_pct: float) -> History:
    nights = found.in_order
    if not (by_subject := samples_by_subject(nights)):
        raise InputError("no point was measured in any of these runs; resume them, or run again")
    series = []
    for subject, name in tracked.distinct_names(by_subject).items():
        samples = by_subject[subject]
        numbers = [number for number, own in samples.items() if own]
        logs = [np.log(np.add(samples[number], offset_of(subject))) for number in numbers]
        findings = detect.findings_of(numbers, logs, len(by_subject))
        changes = list(changes_of(subject, name, findings, nights, threshold_pct))
        series.append(Series(subject, name, samples, findings, changes))
    return History(nights, found.left_out, series)
