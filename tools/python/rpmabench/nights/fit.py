# SPDX-License-Identifier: BSD-3-Clause
"""The fit of a series: its segments, and the steps and drifts that they make."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from rpmabench.nights import drifts, modes, noise, steps
from rpmabench.nights.drifts import Ramp
from rpmabench.nights.noise import SMALLEST_VARIANCE, Floats
from rpmabench.nights.series import Series
from rpmabench.nights.wander import Criterion
from rpmabench.stats import intervals

# The chance of a false step, and of a false drift, in all series together: one history in fifty.
ALPHA = 0.02
FEWEST_NIGHTS = steps.FEWEST_NIGHTS
# A month: the most nights that the level beside a step, or before the last night, is taken from.
NEARBY_NIGHTS = 30
# Empirical, in deviance. It is multiplied by the autocorrelation of the residuals.
AUTOCORRELATION_PENALTY = 20


class Kind(StrEnum):
    STEP = "step"
    DRIFT = "drift"
    # The last night alone. The next one will show whether it was a step.
    UNCONFIRMED = "unconfirmed"


class Fitted(NamedTuple):
    """A fitted value at a night."""

    night: int
    value: float


@dataclass(frozen=True)
class Shift:
    kind: Kind
    before: Fitted
    after: Fitted
    # Of the 95% interval of the difference.
    margin: float


@dataclass(frozen=True)
class Segment:
    """Nights with no step between them."""

    whole: Series
    ramp: Ramp | None

    @cached_property
    def series(self) -> Series:
        return self.whole.without_outliers()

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

    def detrended(self, series: Series, night: float) -> Floats:
        """The values that these nights would have had on that one, given its drift."""
        ahead = self.shape(series.nights) - self.shape(np.array([night]))
        return series.means - self.rise * ahead

    def around(self, night: float) -> Floats:
        """Its nearest nights, detrended to that one."""
        row = int(np.searchsorted(self.series.nights, night))
        start = max(min(row - NEARBY_NIGHTS // 2, len(self.series) - NEARBY_NIGHTS), 0)
        return self.detrended(self.series[start : start + NEARBY_NIGHTS], night)

    def variance_factor_at(self, night: float) -> float:
        """The variance of its level there, in those of a night."""
        nights = min(len(self.series), NEARBY_NIGHTS)
        return 1 / nights + float(self.shape(np.array([night]))[0]) ** 2 * self.leverage

    @property
    def latest_residuals(self) -> Floats:
        values = self.around(self.whole.nights[-1])
        return values - float(values.mean())

    def corners(self) -> list[Fitted]:
        """Of the line that draws it."""
        first, last = self.series.nights[[0, -1]]
        nights = sorted({first, last, *(self.ramp or ())})
        return [Fitted(int(at), level_of(self.detrended(self.series, at))) for at in nights]


@dataclass(frozen=True)
class Findings:
    shifts: Sequence[Shift] = ()
    # For each segment, the corners of its line.
    lines: Sequence[Sequence[Fitted]] = ()
    outlying_nights: Sequence[int] = ()


def level_of(values: Floats) -> float:
    """The mean, or of several modes the most frequent."""
    within = modes.deviation(values)
    return modes.densest(values, within) if within else float(values.mean())


def margin_of(sides: Sequence[Floats], variance_factor: float, confidence: float = 0.95) -> float:
    """variance_factor is the variance of an estimate, over that of one night about its mean."""
    residuals = np.concatenate([side - side.mean() for side in sides])
    freedom = max(len(residuals) - len(sides), 1)
    variance = max(float(residuals @ residuals) / freedom, SMALLEST_VARIANCE)
    error = math.sqrt(
        variance * variance_factor * noise.variance_inflation(noise.autocorrelation([residuals]))
    )
    return intervals.t_interval(0, error, freedom, confidence).high


def step_between(left: Segment, right: Segment) -> Shift:
    last, first = int(left.series.nights[-1]), int(right.whole.nights[0])
    before, after = left.around(last), right.around(first)
    level, size = float(before.mean()), float(after.mean() - before.mean())
    margin = margin_of(
        [before, after], left.variance_factor_at(last) + right.variance_factor_at(first)
    )
    if within := modes.deviation(np.concatenate([before, after - size])):
        level = modes.densest(before, within)
        size = modes.size_of_step(before, after, within)
        usual = [
            side[np.abs(side - middle) < modes.JUMP * within]
            for side, middle in ((before, level), (after, level + size))
        ]
        if all(map(len, usual)):
            margin = margin_of(usual, sum(1 / len(side) for side in usual))
    return Shift(Kind.STEP, Fitted(last, level), Fitted(first, level + size), margin)


def drift_of(segment: Segment) -> Iterator[Shift]:
    if segment.ramp:
        first, last = map(int, segment.ramp)
        values = segment.detrended(segment.series, first)
        before = Fitted(first, level_of(values))
        after = Fitted(last, before.value + segment.rise)
        yield Shift(Kind.DRIFT, before, after, margin_of([values], segment.leverage))


def unconfirmed(segment: Segment, alpha: float) -> Iterator[Shift]:
    last = Fitted(int(segment.whole.nights[-1]), float(segment.whole.means[-1]))
    if last.night > segment.series.nights[-1]:
        usual, variance_factor = (
            segment.around(last.night),
            1 + segment.variance_factor_at(last.night),
        )
        expected = Fitted(int(segment.series.nights[-1]), float(usual.mean()))
        by_repeats = -special.ndtri(alpha / 2) * math.sqrt(
            segment.whole.within_variance[-1] * variance_factor
        )
        if abs(last.value - expected.value) > max(
            margin_of([usual], variance_factor, 1 - alpha), by_repeats
        ):
            yield Shift(Kind.UNCONFIRMED, expected, last, margin_of([usual], variance_factor))


def segments_of(series: Series, criterion: Criterion) -> list[Segment]:
    parts = steps.segments(series, criterion._replace(alpha=criterion.alpha / len(series)))
    return [Segment(part, drifts.ramp_in(part, criterion)) for part in parts]


def fit_all(everything: Sequence[Series]) -> list[list[Segment]]:
    """The segments of each series. They share the chance of a false alarm.

    One series hardly shows whether its pair wanders, but all of them together do. If so, those in
    which something was found are fitted again, and must show more.
    """
    criterion = Criterion(ALPHA / max(len(everything), 1))
    fits = [segments_of(series, criterion) for series in everything]
    if not (autocorrelation := noise.autocorrelation([fit[-1].latest_residuals for fit in fits])):
        return fits
    criterion = criterion._replace(extra_penalty=AUTOCORRELATION_PENALTY * autocorrelation)
    return [
        segments_of(series, criterion) if len(fit) > 1 or fit[0].ramp else fit
        for series, fit in zip(everything, fits, strict=True)
    ]


def findings_in(series: Series, segments: Sequence[Segment], series_count: int) -> Findings:
    if len(series) < FEWEST_NIGHTS:
        return Findings()
    shifts = [step_between(left, right) for left, right in pairwise(segments)]
    shifts += [shift for segment in segments for shift in drift_of(segment)]
    shifts += unconfirmed(segments[-1], ALPHA / series_count / len(series))
    odd = np.setdiff1d(series.nights, np.concatenate([own.series.nights for own in segments]))
    return Findings(shifts, [own.corners() for own in segments], odd.astype(int).tolist())


def findings_of(everything: Sequence[Series]) -> list[Findings]:
    fits = zip(everything, fit_all(everything), strict=True)
    return [findings_in(series, segments, len(everything)) for series, segments in fits]
