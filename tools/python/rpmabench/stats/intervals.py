# SPDX-License-Identifier: BSD-3-Clause
"""Confidence intervals from Student's t distribution."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtrit


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


def t_interval(
    estimate: float, standard_error: float, degrees_of_freedom: float, confidence: float = 0.95
) -> Interval:
    margin = standard_error * float(stdtrit(degrees_of_freedom, (1 + confidence) / 2))
    return Interval(estimate, estimate - margin, estimate + margin)


def of_mean(samples: Sequence[float]) -> Interval:
    """The 95% interval of a mean. It takes two samples or more."""
    error = statistics.stdev(samples) / math.sqrt(len(samples))
    return t_interval(statistics.fmean(samples), error, len(samples) - 1)


def of_ratio(own: Sequence[float], peer: Sequence[float]) -> Interval:
    """The 95% interval of a ratio, where each sample is divided by its neighbour in time."""
    logs = [math.log(ours / theirs) for ours, theirs in zip(own, peer, strict=True)]
    return Interval(*map(math.exp, of_mean(logs)))
