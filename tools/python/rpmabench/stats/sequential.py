# SPDX-License-Identifier: BSD-3-Clause
"""An interval for the centre of paired differences that may be looked at after every round.

An ordinary interval is wrong sooner or later if it is looked at often enough. A confidence sequence
is not: with the chance of 1 - alpha, it holds the truth after all rounds at once. Two are laid over
each other here, each with half of alpha:

- The sequence of the t-test (Lai, 1976; Wang and Ramdas, 2023) is narrow after few rounds, but
  one wild round widens it for long.
- The sequence of the sign test (Robbins, 1970) needs ten rounds or more, and a wild one counts
  no more than any other. It assumes nothing of the noise.

The order within a round is random, so the differences are symmetric about the change, and their
mean and their median are the same thing.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# A system with two usual levels can give the same difference several times in a row by luck.
FEWEST_ROUNDS = 6
# Of the normal prior on the change, in units of the noise. It suits a decision near 8 rounds.
PRIOR_PRECISION = 0.25
# The rule of outliers.py in its place gives a larger error, by a sixth where tails are heavy.
TRIMMED_SHARE = 0.2


class Bounds(NamedTuple):
    low: float
    high: float


UNBOUNDED = Bounds(-math.inf, math.inf)


def trimmed_mean(values: Sequence[float]) -> float:
    cut = int(len(values) * TRIMMED_SHARE)
    return statistics.fmean(sorted(values)[cut : len(values) - cut])


def t_sequence(differences: Sequence[float], alpha: float) -> Bounds:
    """The means against which the t-test's Bayes factor is still under 1 / alpha."""
    count = len(differences)
    precision = count + PRIOR_PRECISION
    level = (alpha**2 * PRIOR_PRECISION / precision) ** (1 / count)
    room = level * precision - PRIOR_PRECISION
    if room <= 0:
        return UNBOUNDED
    mean = statistics.fmean(differences)
    variance = statistics.fmean((value - mean) ** 2 for value in differences)
    margin = math.sqrt(variance * precision * (1 - level) / room)
    return Bounds(mean - margin, mean + margin)


def log_odds_against_fair(heads: int, tosses: int) -> float:
    """The logarithm of the Bayes factor of a coin of any bias, by Jeffreys' prior."""
    log_beta = (
        math.lgamma(heads + 0.5) + math.lgamma(tosses - heads + 0.5) - math.lgamma(tosses + 1)
    )
    return tosses * math.log(2) + log_beta - math.log(math.pi)


def sign_sequence(differences: Sequence[float], alpha: float) -> Bounds:
    """The medians that do not have too few of the differences on one side."""
    ordered, count = sorted(differences), len(differences)
    for beyond in reversed(range(count // 2)):
        if log_odds_against_fair(beyond, count) >= -math.log(alpha):
            return Bounds(ordered[beyond], ordered[-1 - beyond])
    return UNBOUNDED


def bounds(differences: Sequence[float], alpha: float) -> Bounds | None:
    """None until there are enough rounds."""
    if len(differences) < FEWEST_ROUNDS:
        return None
    by_t, by_sign = t_sequence(differences, alpha / 2), sign_sequence(differences, alpha / 2)
    both = Bounds(max(by_t.low, by_sign.low), min(by_t.high, by_sign.high))
    if both == UNBOUNDED:
        return None
    # Where they do not overlap, the noise is not what the t-test takes it for.
    return both if both.low <= both.high else by_sign
