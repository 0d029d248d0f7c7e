# SPDX-License-Identifier: BSD-3-Clause
"""The gate's rule: a night is slow if it lies far above what the nights before it forecast.

With y the logarithm of a night's cost, so that higher is worse:

    level      = median(y of the last 10 nights)
    deviation² = mean((y[t] - y[t-1])² of the last 30 nights, less the 2 largest) / 2
    tonight is slow if y - level > max(7.5 * deviation, threshold)

The deviation is von Neumann's, from successive differences. A step adds one large difference and
an outlier two, so neither blinds the rule. Only the series' own nights enter into it.

The constants suit the published nightly results of Asterinas, netperf, OpenTelemetry,
mountpoint-s3, Minetest, Django and MongoDB, on which bars from 7 to 8 do about equally well.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rpmabench.nights.noise import Floats

FEWEST_NIGHTS = 5
LEVEL_NIGHTS, DEVIATION_NIGHTS = 10, 30
TRIMMED_DIFFERENCES = 2
# Real nights have heavy tails: a bar from the normal distribution would be passed every week.
BAR_DEVIATIONS = 7.5
# A few nights can agree by luck. The deviation of n nights is taken to be at least this over n.
LEAST_DEVIATION = 0.1
# A slowdown is new for so many nights, and is not found a second time after them.
NEW_NIGHTS = 2
# A rise must have come this far within those nights. A slower one is a wander, or the history's.
JUMP_SHARE = 0.75
# Two jumps are to the same mode if they differ by less than this share.
SAME_MODE_SHARE = 0.1
# A mode is the pair's own if this share of all series has shown it.
COMMON_SHARE = 0.6
# In fewer nights, a series misses a mode of one night in eight more often than one time in 15.
NIGHTS_TO_SHOW_A_MODE = 20


class Forecast(NamedTuple):
    level: float
    deviation: float
    # The least rise that is slow.
    bar: float


class Slowdown(NamedTuple):
    # The index of its first night.
    start: int
    before: Forecast
    rise: float

    def holds(self, cost: float, threshold: float) -> bool:
        return cost - self.before.level > max(threshold, self.before.bar / 2)


def forecast(past: Floats, threshold: float) -> Forecast:
    latest = past[-DEVIATION_NIGHTS:]
    squares = np.sort(np.diff(latest) ** 2)[:-TRIMMED_DIFFERENCES]
    deviation = max(math.sqrt(squares.mean() / 2), LEAST_DEVIATION / len(latest))
    level = float(np.median(past[-LEVEL_NIGHTS:]))
    return Forecast(level, deviation, max(BAR_DEVIATIONS * deviation, threshold))


def slowdowns(costs: Floats, threshold: float) -> list[Slowdown]:
    """Those that stand on the last night, oldest first. An old one outlasts a single good night."""
    standing: list[Slowdown] = []
    for night in range(FEWEST_NIGHTS, len(costs)):
        standing = [
            own
            for own in standing
            if own.holds(costs[night], threshold)
            or (night - own.start >= NEW_NIGHTS and own.holds(costs[night - 1], threshold))
        ]
        if standing and night - standing[-1].start < NEW_NIGHTS:
            continue
        expected = forecast(costs[:night], threshold)
        rise, jump = costs[night] - expected.level, costs[night] - costs[:night][-NEW_NIGHTS:].min()
        if rise > expected.bar and jump > JUMP_SHARE * expected.bar:
            standing.append(Slowdown(night, expected, rise))
    return [own for own in standing if own.holds(costs[-1], threshold)]


def returns_of(past: Floats, rise: float) -> set[int]:
    """The nights on which a series fell by that much, counted back from the last."""
    falls = np.diff(past[::-1][:DEVIATION_NIGHTS])
    return set(np.flatnonzero(np.abs(falls - rise) < SAME_MODE_SHARE * rise))


def is_a_known_mode(slowdown: Slowdown, costs: Floats, everything: Sequence[Floats]) -> bool:
    """Most series have come back from that very jump. This one was there, or is too short."""
    start, _, rise = slowdown
    distances = np.abs(costs[:start][-DEVIATION_NIGHTS:] - costs[start])
    if start >= NIGHTS_TO_SHOW_A_MODE and distances.min() > SAME_MODE_SHARE * rise:
        return False
    nights = [returns_of(other[: start - len(costs)], rise) for other in everything]
    # One night that disturbed them all is no mode.
    return len(set().union(*nights)) > 1 and sum(map(bool, nights)) >= COMMON_SHARE * len(nights)
