# SPDX-License-Identifier: BSD-3-Clause
"""How far a point moves from one run to the next by itself, as the other points show it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rpmabench.stats import ratios
from rpmabench.stats.scatter import NO_SCATTER, Scatter

FEWEST_POINTS = 4
# A point stands apart if it is this unlikely among the others, and this many deviations of the
# repeats away from them. It has then changed, and says nothing about luck.
APART_CHANCE = 0.002
APART_DEVIATIONS = 4.5
# Three points say so little that their chance alone would hide a fourth.
MOST_DEVIATIONS = 10


class Move(NamedTuple):
    """Of one point between the runs. It is positive for the worse."""

    size: float
    # The part of its variance that the repeats explain.
    variance: float


def alike(sizes: NDArray[np.float64], least_variance: float) -> NDArray[np.float64]:
    """The half that lies closest together, and then the nearest others until one stands apart."""
    half = max(math.ceil(len(sizes) / 2), FEWEST_POINTS - 1)
    ordered = np.sort(sizes)
    first = int(np.argmin(ordered[half - 1 :] - ordered[: len(sizes) - half + 1]))
    middle = ordered[first : first + half].mean()
    nearest_first = sizes[np.argsort(np.abs(sizes - middle))]
    for count in range(half, len(sizes)):
        kept = nearest_first[:count]
        by_luck = min(-special.stdtrit(count - 1, APART_CHANCE), MOST_DEVIATIONS) * kept.std(ddof=1)
        bar = max(by_luck, APART_DEVIATIONS * math.sqrt(least_variance))
        if abs(nearest_first[count] - kept.mean()) > bar:
            return kept
    return sizes


def spread(moves: Sequence[Move]) -> Scatter:
    """How far the moves differ from each other, beyond what their repeats explain."""
    if len(moves) < FEWEST_POINTS:
        return NO_SCATTER
    sizes, variances = np.transpose(moves)
    explained = float(np.median(variances))
    kept = alike(sizes, explained)
    return Scatter(max(float(kept.var(ddof=1)) - explained, 0), len(kept) - 1)


def at_most(moves: Sequence[Move], usual_pct: float) -> Scatter:
    """A fault can slow all points, each by another amount, and that spread must not excuse it.

    Luck goes both ways, so a run is taken to move by no more than usual_pct, unless the points
    that got better show more.
    """
    variance = 2 * ratios.of_percent(usual_pct) ** 2
    if len(better := [move.size for move in moves if move.size < 0]) > 1:
        variance = max(variance, float(np.median(better) / special.ndtri(0.75)) ** 2)
    return Scatter(variance, math.inf)
