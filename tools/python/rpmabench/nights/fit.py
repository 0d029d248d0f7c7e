# SPDX-License-Identifier: BSD-3-Clause
"""The fit of a series: its stretches, and the steps and drifts that they make."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from rpmabench.nights import drifts, noise, steps, usual_levels
from rpmabench.nights.drifts import Ramp
from rpmabench.nights.noise import SMALLEST_VARIANCE, Floats
from rpmabench.nights.series import Series
from rpmabench.nights.wander import Bar
from rpmabench.stats import intervals

# For steps and for drifts, in all series together.
FALSE_ALARM_CHANCE = 0.02
FEWEST_NIGHTS = steps.FEWEST_NIGHTS
# The level beside a step, or before the last night, is taken from at most so many nights.
NEARBY_NIGHTS = 30
# In deviance, for series whose nights pass on all of their stray.
WANDER_SURCHARGE = 20


class Kind(StrEnum):
    STEP = "step"
    DRIFT = "drift"
    # The last night alone. The next one will show whether it was a step.
    UNCONFIRMED = "unconfirmed"


class Place(NamedTuple):
    """A fitted value at a night."""

    night: int
    value: float


@dataclass(frozen=True)
class Shift:
    kind: Kind
    before: Place
    after: Place
    # Of the 95% interval of the difference.
    margin: float


@dataclass(frozen=True)
class Stretch:
    """Nights with no step between them."""

    whole: Series
    ramp: Ramp | None

    @cached_property
    def series(self) -> Series:
        return self.whole.without_odd_nights()

    def shape(self, nights: Floats) -> Floats:
        """From 0 to 1 along its drift, less the mean of that."""
        if self.ramp is None:
            return np.zeros(len(nights))
        return np.asarray(self.ramp.at(nights) - self.ramp.at(self.series.nights).mean())

    @cached_property
    def leverage(self) -> float:
        """The variance of its rise, in those of a night."""
        return 1 / float(np.sum(self.shape(self.series.nights) ** 2)) if self.ramp else 0

    @cached_property
    def rise(self) -> float:
        return float(self.shape(self.series.nights) @ self.series.means) * self.leverage

    def flattened(self, series: Series, night: float) -> Floats:
        """The values that these nights would have had on that one, given its drift."""
        ahead = self.shape(series.nights) - self.shape(np.array([night]))
        return series.means - self.rise * ahead

    def around(self, night: float) -> Floats:
        """Its nearest nights, flattened to that one."""
        row = int(np.searchsorted(self.series.nights, night))
        start = max(min(row - NEARBY_NIGHTS // 2, len(self.series) - NEARBY_NIGHTS), 0)
        return self.flattened(self.series[start : start + NEARBY_NIGHTS], night)

    def doubt_at(self, night: float) -> float:
        """The variance of its level there, in those of a night."""
        nights = min(len(self.series), NEARBY_NIGHTS)
        return 1 / nights + float(self.shape(np.array([night]))[0]) ** 2 * self.leverage

    @property
    def latest_residuals(self) -> Floats:
        values = self.around(self.whole.nights[-1])
        return values - float(values.mean())

    def corners(self) -> list[Place]:
        """Of the line that draws it."""
        first, last = self.series.nights[[0, -1]]
        nights = sorted({first, last, *(self.ramp or ())})
        return [Place(int(at), level_of(self.flattened(self.series, at))) for at in nights]


@dataclass(frozen=True)
class Findings:
    shifts: Sequence[Shift] = ()
    # For each stretch, the corners of its line.
    lines: Sequence[Sequence[Place]] = ()
    odd_nights: Sequence[int] = ()


def level_of(values: Floats) -> float:
    """The mean, or of several usual levels the most usual."""
    within = usual_levels.deviation(values)
    return usual_levels.densest(values, within) if within else float(values.mean())


def margin_of(sides: Sequence[Floats], doubt: float, confidence: float = 0.95) -> float:
    """doubt is the variance of an estimate, in those of a night about the mean of its side."""
    residuals = np.concatenate([side - side.mean() for side in sides])
    freedom = max(len(residuals) - len(sides), 1)
    variance = max(float(residuals @ residuals) / freedom, SMALLEST_VARIANCE)
    error = math.sqrt(variance * doubt * noise.excess(noise.memory([residuals])))
    return intervals.t_interval(0, error, freedom, confidence).high


def step_between(left: Stretch, right: Stretch) -> Shift:
    last, first = int(left.series.nights[-1]), int(right.whole.nights[0])
    before, after = left.around(last), right.around(first)
    level, size = float(before.mean()), float(after.mean() - before.mean())
    margin = margin_of([before, after], left.doubt_at(last) + right.doubt_at(first))
    if within := usual_levels.deviation(np.concatenate([before, after - size])):
        level = usual_levels.densest(before, within)
        size = usual_levels.size_of_step(before, after, within)
        usual = [
            side[np.abs(side - middle) < usual_levels.JUMP * within]
            for side, middle in ((before, level), (after, level + size))
        ]
        if all(map(len, usual)):
            margin = margin_of(usual, sum(1 / len(side) for side in usual))
    return Shift(Kind.STEP, Place(last, level), Place(first, level + size), margin)


def drift_of(stretch: Stretch) -> Iterator[Shift]:
    if stretch.ramp:
        first, last = map(int, stretch.ramp)
        values = stretch.flattened(stretch.series, first)
        before = Place(first, level_of(values))
        after = Place(last, before.value + stretch.rise)
        yield Shift(Kind.DRIFT, before, after, margin_of([values], stretch.leverage))


def unconfirmed(stretch: Stretch, chance: float) -> Iterator[Shift]:
    last = Place(int(stretch.whole.nights[-1]), float(stretch.whole.means[-1]))
    if last.night > stretch.series.nights[-1]:
        usual, doubt = stretch.around(last.night), 1 + stretch.doubt_at(last.night)
        expected = Place(int(stretch.series.nights[-1]), float(usual.mean()))
        by_repeats = -special.ndtri(chance / 2) * math.sqrt(stretch.whole.explained[-1] * doubt)
        if abs(last.value - expected.value) > max(
            margin_of([usual], doubt, 1 - chance), by_repeats
        ):
            yield Shift(Kind.UNCONFIRMED, expected, last, margin_of([usual], doubt))


def stretches_of(series: Series, bar: Bar) -> list[Stretch]:
    parts = steps.stretches(series, bar._replace(chance=bar.chance / len(series)))
    return [Stretch(part, drifts.ramp_in(part, bar)) for part in parts]


def fit_all(everything: Sequence[Series]) -> list[list[Stretch]]:
    """The stretches of each series. They share the chance of a false alarm.

    One series hardly shows whether its pair wanders, but all of them together do. If so, those in
    which something was found are fitted again, and must show more.
    """
    bar = Bar(FALSE_ALARM_CHANCE / max(len(everything), 1))
    fits = [stretches_of(series, bar) for series in everything]
    if not (memory := noise.memory([fit[-1].latest_residuals for fit in fits])):
        return fits
    bar = bar._replace(surcharge=WANDER_SURCHARGE * memory)
    return [
        stretches_of(series, bar) if len(fit) > 1 or fit[0].ramp else fit
        for series, fit in zip(everything, fits, strict=True)
    ]


def findings_in(series: Series, stretches: Sequence[Stretch], series_count: int) -> Findings:
    if len(series) < FEWEST_NIGHTS:
        return Findings()
    shifts = [step_between(left, right) for left, right in pairwise(stretches)]
    shifts += [shift for stretch in stretches for shift in drift_of(stretch)]
    shifts += unconfirmed(stretches[-1], FALSE_ALARM_CHANCE / series_count / len(series))
    odd = np.setdiff1d(series.nights, np.concatenate([own.series.nights for own in stretches]))
    return Findings(shifts, [own.corners() for own in stretches], odd.astype(int).tolist())


def findings_of(everything: Sequence[Series]) -> list[Findings]:
    fits = zip(everything, fit_all(everything), strict=True)
    return [findings_in(series, stretches, len(everything)) for series, stretches in fits]
