# SPDX-License-Identifier: BSD-3-Clause
"""Series whose nights jump between several modes, as when memory lands here or there.

Their mean says little. A step in them moves all the levels at once, and shows in that the nights
after it fall onto those before it when they are shifted back.
"""

import math

import numpy as np

from rpmabench.nights.noise import SMALLEST_VARIANCE, Floats
from rpmabench.nights.series import Candidate, Window

# All of these are empirical.
FEWEST_STAYS, FEWEST_JUMPS = 6, 4
FEWEST_NIGHTS = 4
# In deviations of the nights within one mode.
JUMP, LEAST_STEP, SAME_MODE = 6, 7, 2.5
# A night that has no other at its level counts as having this many.
PSEUDOCOUNT = 0.3
# In the logarithm of the likelihood that shifting back gains.
SHIFT_PENALTY = 13


def deviation(means: Floats) -> float | None:
    """Of the nights within one mode. None if there is only one mode."""
    moves = np.sort(np.abs(np.diff(means)))
    # The smallest moves stay within a mode. The first that is far larger than they are is a jump.
    counts = np.arange(max(len(moves) // 4, FEWEST_STAYS), len(moves) - FEWEST_JUMPS + 1)
    variances = np.maximum(np.cumsum(moves**2)[counts - 1] / counts / 2, SMALLEST_VARIANCE)
    before_a_jump = variances[moves[counts] > JUMP * np.sqrt(variances)]
    return math.sqrt(before_a_jump[0]) if len(before_a_jump) else None


def densest(values: Floats, within: float) -> float:
    """The mean of the largest cluster."""
    ordered = np.sort(values, axis=None)
    ends = np.searchsorted(ordered, ordered + 2 * SAME_MODE * within)
    first = int(np.argmax(ends - np.arange(len(ordered))))
    return float(ordered[first : ends[first]].mean())


def size_of_step(before: Floats, after: Floats, within: float) -> float:
    return densest(after - before[:, None], math.sqrt(2) * within)


def likelihood(means: Floats, within: float) -> float:
    """Its logarithm, under a leave-one-out Gaussian kernel density."""
    near = np.exp(-np.minimum(((means - means[:, None]) / (2 * within)) ** 2, 50))
    return float(np.log(near.sum(axis=1) - 1 + PSEUDOCOUNT).sum())


def best_shift(window: Window) -> Candidate | None:
    """The likeliest step, if it pays its penalty."""
    nights, means = window.series.nights, window.series.means
    if (within := deviation(means)) is None:
        return None
    plain, found = likelihood(means, within), []
    for cut in range(FEWEST_NIGHTS, len(means) - FEWEST_NIGHTS + 1):
        if not window.first <= nights[cut] <= window.last:
            continue
        size = size_of_step(means[:cut], means[cut:], within)
        if abs(size) > LEAST_STEP * within:
            shifted = np.concatenate([means[:cut], means[cut:] - size])
            if (gain := likelihood(shifted, within) - plain - SHIFT_PENALTY) > 0:
                found.append(Candidate((nights[cut],), gain))
    return max(found, key=lambda shift: shift.gain, default=None)
