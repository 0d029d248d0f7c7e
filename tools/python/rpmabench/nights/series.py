# SPDX-License-Identifier: BSD-3-Clause
"""One metric of one point over the nights."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rpmabench.nights import noise
from rpmabench.nights.noise import Flags, Floats


@dataclass(frozen=True)
class Series:
    # Numbers of the nights that have a value.
    nights: Floats
    means: Floats
    # The variance of each mean that its repeats explain.
    within_variance: Floats

    @staticmethod
    def of(numbers: Sequence[int], repeats: Sequence[Sequence[float]]) -> "Series":
        counts = np.array([len(own) for own in repeats], float)
        means = [statistics.fmean(own) for own in repeats]
        squares = [
            math.fsum((value - mean) ** 2 for value in own)
            for own, mean in zip(repeats, means, strict=True)
        ]
        variances = noise.repeat_variances(counts, np.divide(squares, np.maximum(counts - 1, 1)))
        return Series(np.array(numbers, float), np.array(means), variances / counts)

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, which: slice | Flags) -> "Series":
        return Series(self.nights[which], self.means[which], self.within_variance[which])

    def without_outliers(self) -> "Series":
        return self[~noise.outlying_nights(self.means)] if len(self) > 3 else self

    def winsorized(self) -> "Series":
        """An outlier is drawn in to the range of the others, and the last one is left out.

        To leave them all out would make the rest of a rare mode look like a step.
        """
        usual = self.without_outliers()
        means = np.clip(self.means, usual.means.min(), usual.means.max())
        end = None if usual.nights[-1] == self.nights[-1] else -1
        return Series(self.nights, means, self.within_variance)[:end]


class Window(NamedTuple):
    """Noise changes over the months, so a step is judged by the nights near it."""

    series: Series
    # The nights at which a step would have enough of the window on both sides.
    first: float
    last: float


class Candidate(NamedTuple):
    """A step, or one with its return."""

    # The first night at each new level.
    nights: tuple[float, ...]
    gain: float


def windows(series: Series, width: int) -> Iterator[Window]:
    """They overlap by half, and the last ends with the series."""
    count, edge = len(series), width // 4
    for end in [*range(count, width, -width // 2), min(width, count)]:
        start = max(end - width, 0)
        first = series.nights[start + edge] if start else -math.inf
        last = series.nights[end - edge] if end < count else math.inf
        yield Window(series[start:end], first, last)
