# SPDX-License-Identifier: BSD-3-Clause
"""What the earlier nights lead one to expect of the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rpmabench.nights import noise
from rpmabench.nights.fit import NEARBY_NIGHTS, Stretch
from rpmabench.nights.noise import SMALLEST_VARIANCE, Floats
from rpmabench.stats import scatter
from rpmabench.stats.scatter import Scatter

# The scatter is learnt from so many nights, if need be from before the last step too.
ENOUGH_NIGHTS = 14
FEWEST_TO_MODERATE = 4
ODD_CONFIDENCE = 0.998
# An earlier stray is like tonight's if it is within these factors of it.
ALIKE = (0.5, 3)
COMMON_SHARE = 0.25


class Strays(NamedTuple):
    """How far each of the latest nights lay from the fit."""

    nights: Floats
    sizes: Floats
    # The levels and slopes that were fitted to them.
    fitted: int

    def scatter_without(self, rows: Sequence[int]) -> Scatter:
        kept = np.delete(self.sizes, rows)
        freedom = max(len(kept) - self.fitted, 1)
        return Scatter(max(float(kept.var()) * len(kept) / freedom, SMALLEST_VARIANCE), freedom)

    @property
    def suspects(self) -> list[int]:
        """The rows that may be odd."""
        farthest = np.argsort(-np.abs(self.sizes - np.median(self.sizes)))
        return list(farthest[: noise.most_odd(len(self.sizes))])


@dataclass(frozen=True)
class Expectation:
    level: float
    # Of tonight about that level.
    scatter: Scatter
    # The nights since the last step that the level is taken from.
    nights: list[int]
    odd_nights: list[int]
    # How far each night lay from the fit.
    strays: dict[int, float]

    @property
    def deviation(self) -> float:
        return math.sqrt(self.scatter.variance)

    def nights_like(self, stray: float) -> set[int]:
        low, high = (factor * stray for factor in ALIKE)
        return {night for night, own in self.strays.items() if low <= own <= high}


def strays_of(stretches: Sequence[Stretch]) -> Strays:
    nights: list[float] = []
    sizes: list[float] = []
    fitted = 0
    for stretch in reversed(stretches):
        latest = stretch.whole[len(nights) - NEARBY_NIGHTS :]
        end = stretch.whole.nights[-1]
        nights[:0] = latest.nights
        sizes[:0] = stretch.flattened(latest, end) - stretch.around(end).mean()
        fitted += 2 if stretch.ramp else 1
        if len(nights) >= ENOUGH_NIGHTS:
            break
    return Strays(np.array(nights), np.array(sizes), fitted)


def odd_rows(strays: Strays, common_variance: float) -> list[int]:
    """A night is not odd for one point if the other points stray as far."""
    variance, freedom = strays.scatter_without(strays.suspects)
    bar = Scatter(max(variance, common_variance), freedom).margin(ODD_CONFIDENCE)
    far = np.abs(strays.sizes - np.median(strays.sizes)) > bar
    return [row for row in strays.suspects if far[row]]


def expectation(
    last: Stretch, strays: Strays, odd: list[int], of_night: Scatter, memory: float
) -> Expectation:
    end = last.whole.nights[-1]
    nights, sizes = np.delete(strays.nights, odd), np.delete(strays.sizes, odd)
    since = nights >= min(last.whole.nights[0], nights[-1])
    usual = sizes[since].mean()
    level = last.around(end).mean() + usual + memory * (sizes[-1] - usual)
    return Expectation(
        level=float(level),
        scatter=of_night.times(1 + last.doubt_at(end)),
        nights=nights[since].astype(int).tolist(),
        odd_nights=sorted(strays.nights[odd].astype(int).tolist()),
        strays=dict(
            zip(strays.nights.astype(int).tolist(), abs(strays.sizes - usual), strict=True)
        ),
    )


def expectations(fits: Sequence[Sequence[Stretch]]) -> list[Expectation]:
    """Takes series that scatter in like ways, so that each can borrow from the others."""
    strays = [strays_of(fit) for fit in fits]
    common = float(np.median([own.scatter_without(own.suspects).variance for own in strays]))
    odd = [odd_rows(own, common) for own in strays]
    pairs = list(zip(strays, odd, strict=True))
    scatters = [own.scatter_without(rows) for own, rows in pairs]
    scatters = scatter.moderate(scatters, FEWEST_TO_MODERATE)
    kept = [np.delete(own.sizes, rows) for own, rows in pairs]
    memory = noise.memory([sizes - sizes.mean() for sizes in kept])
    return [
        expectation(fit[-1], own, rows, of_night, memory)
        for fit, (own, rows), of_night in zip(fits, pairs, scatters, strict=True)
    ]


def precedents(family: Sequence[Expectation], own: Expectation, stray: float) -> list[int]:
    """The nights that strayed about as far as tonight, if they are too many to be odd.

    Real nights stray far more often than a bell curve allows, and one series is too short to show
    how often. So a night counts if any series strayed by as many of its own deviations, or if many
    of the series have at some time strayed by as much.
    """
    found = [other.nights_like(stray / own.deviation * other.deviation) for other in family]
    by_as_much = [nights for other in family if (nights := other.nights_like(stray))]
    if len(by_as_much) > COMMON_SHARE * len(family):
        found += by_as_much
    alike = sorted(set().union(*found))
    return alike if len(alike) > noise.most_odd(len(own.strays)) else []
