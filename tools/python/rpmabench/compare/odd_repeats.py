# SPDX-License-Identifier: BSD-3-Clause
"""Finds the repeat that something else disturbed. Values are logarithms."""

import math
import statistics
from collections.abc import Sequence

from rpmabench.compare.row import Comparison
from rpmabench.model.metrics import number
from rpmabench.stats import ratios

FEWEST_REPEATS = 3
# At most one repeat in so many is odd, and one may always be.
ONE_IN = 5
ODD_DEVIATIONS = 8
# A repeat that is nearer to the others than this does no harm.
LEAST_ODD_PCT = 3


def suspects(logs: Sequence[float]) -> list[int]:
    """The places of those that lie farthest from the median."""
    if len(logs) < FEWEST_REPEATS:
        return []
    middle = statistics.median(logs)
    by_distance = sorted(range(len(logs)), key=lambda place: -abs(logs[place] - middle))
    return by_distance[: max(len(logs) // ONE_IN, 1)]


def without(logs: Sequence[float], places: Sequence[int]) -> list[float]:
    return [value for place, value in enumerate(logs) if place not in places]


def deviation(logs: Sequence[float]) -> float:
    mean = statistics.fmean(logs)
    return math.sqrt(sum((value - mean) ** 2 for value in logs) / max(len(logs) - 1, 1))


def places(logs: Sequence[float], peers: Sequence[float] = ()) -> list[int]:
    """Of the odd ones. peers are more repeats that scatter alike, such as the other side's."""
    if not (far := suspects(logs)):
        return []
    rest = without(logs, far)
    scatter = max(deviation(rest), deviation(without(peers, suspects(peers)) or rest))
    # Two repeats often agree by luck.
    deviations = ODD_DEVIATIONS if len(rest) > 2 else 2 * ODD_DEVIATIONS
    bar = max(deviations * scatter, ratios.of_percent(LEAST_ODD_PCT))
    return sorted(place for place in far if abs(logs[place] - statistics.fmean(rest)) > bar)


def kept(logs: Sequence[float]) -> list[float]:
    return without(logs, places(logs))


def set_aside(
    row: Comparison, side: str, logs: Sequence[float], peers: Sequence[float] = ()
) -> list[float]:
    """Names the odd repeats of one side in the row, and returns the others."""
    odd = places(logs, peers)
    for place in odd:
        value = number(ratios.value_of(row.metric, logs[place]))
        row.caveats.append(f"{side}'s repeat {place + 1} is odd at {value}, and is left out")
    return without(logs, odd)
