# SPDX-License-Identifier: BSD-3-Clause
"""The variance, the outliers and the autocorrelation of the residuals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from rpmabench.stats import outliers

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# Tools round their figures, so equal values do not mean that there is no noise.
SMALLEST_VARIANCE = 0.001**2
# Empirical: the width of the running median that smooths the repeats' variances.
NEARBY_NIGHTS = 9
# The usual cut for a robust z-score (Iglewicz and Hoaglin, 1993).
OUTLIER_DEVIATIONS = 3.5
# Empirical: a larger difference between two nights is a step's or an outlier's.
JUMP_DEVIATIONS = 4.5
# One in a fortnight.
ONE_OUTLIER_IN = 14


def median_variance_ratio(degrees_of_freedom: Floats | float) -> Floats:
    """The median of a sample's variance, as a share of the true one."""
    return np.asarray(special.chdtri(degrees_of_freedom, 0.5) / degrees_of_freedom)


def repeat_variances(counts: Floats, variances: Floats) -> Floats:
    """For each night, the variance of a repeat around that time. A fault can raise it for good."""
    known = np.flatnonzero(counts > 1)
    if not len(known):
        return np.zeros(len(counts))
    own = variances[known] / median_variance_ratio(counts[known] - 1)
    return np.interp(np.arange(len(counts)), known, ndimage.median_filter(own, NEARBY_NIGHTS))


def successive_variance(means: Floats) -> float:
    """Von Neumann's estimate, without the differences that steps and outliers make."""
    squares = np.diff(means) ** 2
    rough = max(float(np.median(squares) / median_variance_ratio(1)), SMALLEST_VARIANCE)
    return max(float(squares[squares <= JUMP_DEVIATIONS**2 * rough].mean()) / 2, SMALLEST_VARIANCE)


def outlying_nights(means: Floats) -> Flags:
    """Those that lie far above, or far below, both of the two nearest nights."""
    before = np.concatenate([means[2:3], means[:-1]])
    after = np.concatenate([means[1:], means[-3:-2]])
    beyond = np.maximum(means - np.maximum(before, after), np.minimum(before, after) - means)
    # The last night is not counted among them, as it may be the first of a step.
    suspects = [
        *outliers.suspects(beyond[:-1].tolist(), len(means) // ONE_OUTLIER_IN),
        len(means) - 1,
    ]
    is_far = beyond > OUTLIER_DEVIATIONS * np.sqrt(successive_variance(means))
    return np.asarray(is_far & np.isin(np.arange(len(means)), suspects))


def autocorrelation(residuals: Sequence[Floats]) -> float:
    """At lag 1: the mean over the series, less one standard error, and at least 0."""
    each = [own[1:] @ own[:-1] / total for own in residuals if (total := own @ own)]
    if not each:
        return 0
    return max(float(np.mean(each) - sum(map(len, residuals)) ** -0.5), 0)


def variance_inflation(correlation: float) -> float:
    """Of the mean of an AR(1) process, over that of independent values."""
    return (1 + correlation) / (1 - correlation)
