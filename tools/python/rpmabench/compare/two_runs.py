# SPDX-License-Identifier: BSD-3-Clause
"""Judges one run against one other, which can show only a large slowdown.

The deviation of a row's change is the largest that these show: BASE's repeats, the scaled median
absolute deviation of the other points' changes, and, as luck goes both ways, a seventh of the most
that any of them improved. NEW's repeats are no part of it, because a fault often makes a point
unsteady as well as slow. A row fails past a bar:

    bar = 18%                           if the deviation is at most 3%: the pair is quiet
        = min(20 * deviation, 3 times)  if it is more, or unknown

The constants come from the published nights that nights/forecast.py names. Even where their points
agreed to 1%, one of twenty points jumped by over 15% on one night in seven, and came back.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy import special

from rpmabench.compare.row import Comparison
from rpmabench.model.metrics import METRICS
from rpmabench.stats import intervals

QUIET_DEVIATION = 0.03
BAR_DEVIATIONS = 20
LUCKIEST_DEVIATIONS = 7
# The lowest and the highest bar, as factors. Tails and pauses scatter far more.
STEADY_BARS, NOISY_BARS = (1.18, 3), (1.5, 100)
FEWEST_REPEATS = FEWEST_OTHER_POINTS = 3
# The median absolute deviation of the standard normal distribution.
NORMAL_MAD = float(special.ndtri(0.75))


class Sides(NamedTuple):
    row: Comparison
    # Logarithms, without the odd repeats.
    base: list[float]
    new: list[float]

    @property
    def levels(self) -> tuple[float, float]:
        return statistics.fmean(self.base), statistics.fmean(self.new)

    def standard_error(self, repeats: Sequence[float]) -> float:
        """Of the change, if both sides scatter as these repeats do."""
        return statistics.stdev(repeats) * math.sqrt(1 / len(self.base) + 1 / len(self.new))


def sides_of(row: Comparison) -> Sides:
    base = row.usual_logs("BASE", row.base, row.new)
    return Sides(row, base, row.usual_logs("NEW", row.new, row.base))


def deviation_of(changes: Sequence[float]) -> float:
    middle = statistics.median(changes)
    return statistics.median(abs(change - middle) for change in changes) / NORMAL_MAD


def bar_for(metric: str, deviation: float) -> float:
    lowest, highest = map(math.log, NOISY_BARS if METRICS[metric].noisy else STEADY_BARS)
    return lowest if deviation <= QUIET_DEVIATION else min(BAR_DEVIATIONS * deviation, highest)


def judge_row(sides: Sides, others: Sequence[float]) -> None:
    """others are the changes of the other points, each positive for the worse."""
    row = sides.row
    between = [deviation_of(others)] if len(others) >= FEWEST_OTHER_POINTS else []
    of_base = [sides.standard_error(sides.base)] if len(row.base) >= FEWEST_REPEATS else []
    repeated = [own for own in (sides.base, sides.new) if len(own) > 1]
    margin = None
    if errors := [*between, *map(sides.standard_error, repeated)]:
        freedom = sum(len(own) - 1 for own in repeated) + (len(others) - 1 if between else 0)
        margin = intervals.t_interval(0, max(errors), freedom).high
    row.estimate(*sides.levels, margin)
    luckiest = -min(others, default=0) / LUCKIEST_DEVIATIONS
    deviation = max(*between, *of_base, luckiest) if between or of_base else math.inf
    row.judge_by_bar(bar_for(row.metric, deviation))


def judge(comparisons: Sequence[Comparison]) -> None:
    """Gives a verdict to each comparison that has none."""
    everything = [sides_of(row) for row in comparisons if row.verdict is None]
    for is_noisy in (False, True):
        family = [own for own in everything if METRICS[own.row.metric].noisy == is_noisy]
        # The metrics of a point move together, so its first speaks for it.
        changes: dict[tuple[str, str], float] = {}
        for own in family:
            before, after = own.levels
            changes.setdefault((own.row.point, own.row.group), own.row.sign * (after - before))
        for own in family:
            point = own.row.point, own.row.group
            judge_row(own, [change for other, change in changes.items() if other != point])
