# SPDX-License-Identifier: BSD-3-Clause
"""How far a night strays when nothing has changed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from rpmabench.stats import outliers

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# Tools round their figures, so equal values do not mean that there is no noise.
SMALLEST_VARIANCE = 0.001**2
NEARBY_NIGHTS = 9
ODD_DEVIATIONS = 3.5
JUMP_DEVIATIONS = 4.5
# At most one night in so many is odd. If more stand out, they are what this series is like.
ONE_ODD_IN = 14


def typical_share(degrees_of_freedom: Floats | float) -> Floats:
    """The median of a sample's variance, as a share of the true one."""
    return np.asarray(special.chdtri(degrees_of_freedom, 0.5) / degrees_of_freedom)


def of_one_repeat(counts: Floats, variances: Floats) -> Floats:
    """For each night, the variance of a repeat around that time. A fault can raise it for good."""
    known = np.flatnonzero(counts > 1)
    if not len(known):
        return np.zeros(len(counts))
    own = variances[known] / typical_share(counts[known] - 1)
    return np.interp(np.arange(len(counts)), known, ndimage.median_filter(own, NEARBY_NIGHTS))


def from_neighbours(means: Floats) -> float:
    """The variance that neighbouring nights show, without the jumps of steps and odd nights."""
    squares = np.diff(means) ** 2
    rough = max(float(np.median(squares) / typical_share(1)), SMALLEST_VARIANCE)
    return max(float(squares[squares <= JUMP_DEVIATIONS**2 * rough].mean()) / 2, SMALLEST_VARIANCE)


def odd_nights(means: Floats) -> Flags:
    """Those that lie far above, or far below, both of the two nearest nights."""
    before = np.concatenate([means[2:3], means[:-1]])
    after = np.concatenate([means[1:], means[-3:-2]])
    beyond = np.maximum(means - np.maximum(before, after), np.minimum(before, after) - means)
    # The last night is not counted among them, as it may be the first of a step.
    suspects = [*outliers.suspects(beyond[:-1].tolist(), len(means) // ONE_ODD_IN), len(means) - 1]
    is_far = beyond > ODD_DEVIATIONS * np.sqrt(from_neighbours(means))
    return np.asarray(is_far & np.isin(np.arange(len(means)), suspects))


def memory(residuals: Sequence[Floats]) -> float:
    """The share of its stray that a night passes on to the next, beyond what luck would show."""
    shares = [own[1:] @ own[:-1] / total for own in residuals if (total := own @ own)]
    if not shares:
        return 0
    return max(float(np.mean(shares) - sum(map(len, residuals)) ** -0.5), 0)


def excess(share: float) -> float:
    """Nights that remember each other are worth fewer independent ones, by this factor."""
    return (1 + share) / (1 - share)
