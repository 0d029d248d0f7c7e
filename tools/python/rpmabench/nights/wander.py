# SPDX-License-Identifier: BSD-3-Clause
"""Tells a step or a drift from a level that merely wanders.

A series is fitted with a shape and without it, each time under the kind of noise that suits it
best: independent nights, or those and a wander of some strength. A cosine transform makes the
terms of all these kinds independent, so each fit is one weighted least-squares line.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from rpmabench.nights.noise import SMALLEST_VARIANCE, Floats
from rpmabench.nights.series import Series

# The variance of a wander's nightly move, over that of the independent noise.
STRENGTHS = np.array([0, 0.01, 0.03, 0.1, 0.3, 1, 4, 30])
# The share of its shift that a wander keeps from one night to the next.
MEMORY = 0.95
# Prices are in deviance: twice the logarithm of the likelihood that a fit must gain.
WANDER_PRICE = 2
SLOPE_PRICE = 6


class Bar(NamedTuple):
    """What a shape must pass."""

    # That of luck making one.
    chance: float
    # Deviance on top of its usual price, where the other series are seen to wander.
    surcharge: float = 0


class Weight(NamedTuple):
    """What speaks for a shape."""

    # Its size, in standard errors.
    t: float
    # How much better it explains the series than any wander does.
    deviance: float
    # It fits best with no wander and no slope beside it.
    is_plain: bool


@cache
def spectra(count: int) -> Floats:
    """For each kind of noise, the variance of each term of the transform but the mean."""
    waves = np.sin(np.pi * np.arange(1, count) / (2 * count)) ** 2
    return np.asarray(1 + STRENGTHS[:, None] / ((1 - MEMORY) ** 2 + 4 * MEMORY * waves))


def weigh(series: Series, shape: Floats, or_a_slope: bool) -> Weight:
    """With or_a_slope, both fits may also have a steady slope."""
    count, variances = len(series), spectra(len(series))
    terms = fft.dct(np.array([series.means, shape, series.nights]), norm="ortho")[:, 1:]
    # For each kind of noise, the products of the values, the shape and the slope with each other.
    products = np.einsum("ik,jk,sk->sij", terms, terms, 1 / variances)
    prices = np.log(variances).sum(axis=1) + WANDER_PRICE * (STRENGTHS > 0)
    if or_a_slope:
        along = products[:, :, 2:] * products[:, 2:, :] / products[:, 2:, 2:]
        products = np.concatenate([products, products - along])
        prices = np.concatenate([prices, prices + SLOPE_PRICE])
    explained = products[:, 0, 1] ** 2 / products[:, 1, 1]
    left = np.maximum([products[:, 0, 0], products[:, 0, 0] - explained], count * SMALLEST_VARIANCE)
    without, with_it = (count - 1) * np.log(left) + prices
    best = np.argmin(with_it)
    t = math.sqrt(explained[best] / left[1, best] * (count - 2))
    centred = shape - shape.mean()
    if by_repeats := math.sqrt(centred**2 @ series.explained):
        t = min(t, abs(centred @ series.means) / by_repeats)
    return Weight(t, float(without.min() - with_it[best]), bool(best == 0))
