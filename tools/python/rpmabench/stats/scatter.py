# SPDX-License-Identifier: BSD-3-Clause
"""How far values stray by luck, and the chance that luck made a change. Values are logarithms."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from rpmabench.stats import intervals

CONFIDENCE = 0.96
FEWEST_TO_MODERATE = 10
MOST_PRIOR_DF = 30.0
SMALLEST_VARIANCE = 1e-12


class Scatter(NamedTuple):
    variance: float
    degrees_of_freedom: float

    def times(self, factor: float) -> "Scatter":
        return Scatter(self.variance * factor, self.degrees_of_freedom)

    def plus(self, other: "Scatter") -> "Scatter":
        """Of a sum. Its degrees of freedom are Satterthwaite's."""
        total = self.variance + other.variance
        doubt = sum(part.variance**2 / part.degrees_of_freedom for part in (self, other))
        return Scatter(total, total**2 / doubt)

    def margin(self, confidence: float = CONFIDENCE) -> float:
        error = math.sqrt(self.variance)
        return intervals.t_interval(0, error, self.degrees_of_freedom, confidence).high

    def chance_of(self, change: float) -> float:
        """Of a change at least this large, in the same direction."""
        return float(special.stdtr(self.degrees_of_freedom, -abs(change) / self.variance**0.5))


NO_SCATTER = Scatter(0, math.inf)


def of_repeats(*sides: Sequence[float]) -> Scatter:
    """Of one repeat about the mean of its side."""
    freedom = sum(len(side) - 1 for side in sides)
    variance = sum(float(np.var(side)) * len(side) for side in sides) / freedom
    return Scatter(max(variance, SMALLEST_VARIANCE), freedom)


def moderate(scatters: Sequence[Scatter], fewest: int = FEWEST_TO_MODERATE) -> list[Scatter]:
    """Draws each variance towards the common one, as far as they are alike (Smyth, 2004)."""
    if len(scatters) < fewest:
        return list(scatters)
    variances, freedoms = np.transpose(scatters)
    logs = np.log(variances) - special.digamma(freedoms / 2) + np.log(freedoms / 2)
    excess = float(logs.var(ddof=1) - special.polygamma(1, freedoms / 2).mean())

    def gap(df: float) -> float:
        return float(special.zeta(2, df / 2)) - excess

    are_unlike = gap(MOST_PRIOR_DF) < 0
    prior_df = scipy.optimize.brentq(gap, 1e-6, MOST_PRIOR_DF) if are_unlike else MOST_PRIOR_DF
    prior = math.exp(logs.mean() + special.digamma(prior_df / 2) - math.log(prior_df / 2))
    return [
        Scatter((prior_df * prior + df * variance) / (prior_df + df), prior_df + df)
        for variance, df in scatters
    ]


def holm(chances: Sequence[float]) -> list[float]:
    """Each chance, raised for the number of tries that luck had."""
    adjusted, running = [1.0] * len(chances), 0.0
    for rank, index in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        running = adjusted[index] = min(1, max(running, (len(chances) - rank) * chances[index]))
    return adjusted
