# SPDX-License-Identifier: BSD-3-Clause
"""The one rule for outliers, which repeats and nights share. Values are logarithms.

An outlier is among the few values that lie farthest from where they are expected, and is beyond a
bar of so many deviations of the others. The number is limited, as in the generalized ESD test
(Rosner, 1983): if more values stand out, they are what the series is like.
"""

import math
import statistics
from collections.abc import Collection, Sequence

from rpmabench.stats import ratios

FEWEST_REPEATS = 3
# These are empirical. The bar is high because a few repeats give only a rough deviation.
ONE_REPEAT_IN, REPEAT_DEVIATIONS = 5, 8
# A repeat that is nearer to the others than this does no harm.
LEAST_PCT = 3


def suspects(distances: Sequence[float], most: int) -> list[int]:
    """The indices of the farthest. One may always be an outlier."""
    return sorted(range(len(distances)), key=lambda index: -distances[index])[: max(most, 1)]


def without(logs: Sequence[float], indices: Collection[int]) -> list[float]:
    return [value for index, value in enumerate(logs) if index not in indices]


def suspect_repeats(logs: Sequence[float]) -> list[int]:
    if len(logs) < FEWEST_REPEATS:
        return []
    middle = statistics.median(logs)
    return suspects([abs(value - middle) for value in logs], len(logs) // ONE_REPEAT_IN)


def deviation(logs: Sequence[float]) -> float:
    """As statistics.stdev, whose exact fractions are too slow for a year of nights."""
    mean = statistics.fmean(logs)
    return math.sqrt(sum((value - mean) ** 2 for value in logs) / max(len(logs) - 1, 1))


def among_repeats(logs: Sequence[float], peers: Sequence[float] = ()) -> list[int]:
    """Their indices. peers are more repeats that scatter alike, such as the other side's."""
    if not (far := suspect_repeats(logs)):
        return []
    rest = without(logs, far)
    scatter = max(deviation(rest), deviation(without(peers, suspect_repeats(peers)) or rest))
    # Two repeats often agree by luck.
    deviations = REPEAT_DEVIATIONS if len(rest) > 2 else 2 * REPEAT_DEVIATIONS
    bar = max(deviations * scatter, ratios.of_percent(LEAST_PCT))
    return sorted(index for index in far if abs(logs[index] - statistics.fmean(rest)) > bar)


def kept(logs: Sequence[float]) -> list[float]:
    return without(logs, among_repeats(logs))
