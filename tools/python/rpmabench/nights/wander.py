# SPDX-License-Identifier: BSD-3-Clause
"""Tells a step or a drift from a level that merely wanders.

A series is fitted with a shape and without it, each time with the ratio q of the package's model
that suits it best. A cosine transform nearly diagonalizes the covariance of an AR(1) process, so
each fit is one weighted least-squares line (Whittle's likelihood).
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from rpmabench.nights.noise import SMALLEST_VARIANCE, Floats
from rpmabench.nights.series import Series

# The values of q that are tried: from no wander to nearly a random walk, about 3 times apart.
VARIANCE_RATIOS = np.array([0, 0.01, 0.03, 0.1, 0.3, 1, 4, 30])
# Empirical: phi, at which a wander halves in a fortnight.
AR_COEFFICIENT = 0.95
# Penalties are in deviance. The wander's is Akaike's for one parameter, and the slope's empirical.
WANDER_PENALTY = 2
SLOPE_PENALTY = 6


class Criterion(NamedTuple):
    """What a shape must pass."""

    alpha: float
    # Deviance on top of its usual penalty, where the other series are seen to wander.
    extra_penalty: float = 0


class Evidence(NamedTuple):
    """What speaks for a shape."""

    # Its size, in standard errors.
    t: float
    # How much better it explains the series than any wander does.
    deviance: float
    # It fits best with no wander and no slope beside it.
    is_plain: bool


@cache
def spectra(count: int) -> Floats:
    """For each q, the variance of each term of the transform but the mean."""
    waves = np.sin(np.pi * np.arange(1, count) / (2 * count)) ** 2
    return np.asarray(
        1 + VARIANCE_RATIOS[:, None] / ((1 - AR_COEFFICIENT) ** 2 + 4 * AR_COEFFICIENT * waves)
    )


def evidence_for(series: Series, shape: Floats, or_a_slope: bool) -> Evidence:
    """With or_a_slope, both fits may also have a steady slope."""
    count, variances = len(series), spectra(len(series))
    terms = fft.dct(np.array([series.means, shape, series.nights]), norm="ortho")[:, 1:]
    # For each q, the products of the values, the shape and the slope with each other.
    products = np.einsum("ik,jk,sk->sij", terms, terms, 1 / variances)
    penalties = np.log(variances).sum(axis=1) + WANDER_PENALTY * (VARIANCE_RATIOS > 0)
    if or_a_slope:
        along = products[:, :, 2:] * products[:, 2:, :] / products[:, 2:, 2:]
        products = np.concatenate([products, products - along])
        penalties = np.concatenate([penalties, penalties + SLOPE_PENALTY])
    explained = products[:, 0, 1] ** 2 / products[:, 1, 1]
    left = np.maximum([products[:, 0, 0], products[:, 0, 0] - explained], count * SMALLEST_VARIANCE)
    without, with_it = (count - 1) * np.log(left) + penalties
    best = np.argmin(with_it)
    t = math.sqrt(explained[best] / left[1, best] * (count - 2))
    centred = shape - shape.mean()
    if by_repeats := math.sqrt(centred**2 @ series.within_variance):
        t = min(t, abs(centred @ series.means) / by_repeats)
    return Evidence(t, float(without.min() - with_it[best]), bool(best == 0))
