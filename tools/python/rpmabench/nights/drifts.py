# SPDX-License-Identifier: BSD-3-Clause
"""Finds the drift in a segment of nights that has no step: a steady slope over some of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rpmabench.nights import wander
from rpmabench.nights.noise import Floats
from rpmabench.nights.series import Series
from rpmabench.nights.steps import FAR_NIGHTS, NEAR_NIGHTS
from rpmabench.nights.wander import Criterion

Rows = NDArray[np.int64]

# All of these are empirical.
FEWEST_NIGHTS = 6
# The places that are tried for its ends.
MOST_KNOTS = 25
# In deviance: over the best wander, and for each end that is not the segment's own.
DRIFT_PENALTY, KNOT_PENALTY = 8, 6


class Ramp(NamedTuple):
    first: float
    last: float

    def at(self, nights: Floats) -> Floats:
        """0 up to its first night, and 1 from its last."""
        return np.clip((nights - self.first) / (self.last - self.first), 0, 1)


def best_ends(series: Series, firsts: Rows, lasts: Rows) -> tuple[int, int]:
    """Of all pairs of these rows. An end inside the series must pay its penalty."""
    count = len(series)
    rows, columns = np.nonzero(lasts - firsts[:, None] >= FEWEST_NIGHTS - 1)
    firsts, lasts = firsts[rows], lasts[columns]
    starts, ends = series.nights[firsts, None], series.nights[lasts, None]
    shapes = np.clip((series.nights - starts) / (ends - starts), 0, 1)
    shapes -= shapes.mean(axis=1, keepdims=True)
    centred = series.means - series.means.mean()
    left = centred @ centred - (shapes @ centred) ** 2 / (shapes**2).sum(axis=1)
    inner = (firsts > 0).astype(int) + (lasts < count - 1)
    best = np.argmin(count * np.log(np.maximum(left, 1e-12)) + 2 * KNOT_PENALTY * inner)
    return int(firsts[best]), int(lasts[best])


def likeliest(series: Series) -> tuple[Ramp, int]:
    """With the number of its ends that lie inside the series. It is placed roughly, then finely."""
    final, reach = len(series) - 1, len(series) // MOST_KNOTS
    knots = np.unique(np.linspace(0, final, MOST_KNOTS).round().astype(int))
    offsets = np.linspace(-reach, reach, MOST_KNOTS).round().astype(int)
    near = (np.unique(np.clip(end + offsets, 0, final)) for end in best_ends(series, knots, knots))
    first, last = best_ends(series, *near)
    return Ramp(series.nights[first], series.nights[last]), (first > 0) + (last < final)


def is_gradual(series: Series, ramp: Ramp) -> bool:
    """Halfway, a drift has come about half the way. A few outliers at one end have not."""
    shape = ramp.at(series.nights)
    rise, start = np.polyfit(shape, series.means, 1)
    middle = series.means[np.abs(shape - 0.5) < 0.25]
    return len(middle) > 0 and bool(abs(np.median(middle) - start - rise / 2) < abs(rise) / 4)


def ramp_in(segment: Series, criterion: Criterion) -> Ramp | None:
    """It looks at the whole segment, and then at its latest nights, which matter most."""
    count = len(segment)
    for width in [count, *(own for own in (FAR_NIGHTS, NEAR_NIGHTS) if own < count)]:
        series = segment[-width:].winsorized()
        if len(series) < FEWEST_NIGHTS:
            continue
        ramp, inner = likeliest(series)
        evidence = wander.evidence_for(series, ramp.at(series.nights), or_a_slope=False)
        is_real = (
            2 * special.stdtr(len(series) - 2, -evidence.t) * MOST_KNOTS**inner < criterion.alpha
        )
        penalty = DRIFT_PENALTY + KNOT_PENALTY * inner + criterion.extra_penalty
        if is_real and evidence.deviance > penalty and is_gradual(series, ramp):
            return ramp
    return None
