# SPDX-License-Identifier: BSD-3-Clause
"""Closes in on a ladder's capacity, by rungs between its last good one and its first bad one."""

import math

from rpmabench.model.measurement import Run
from rpmabench.model.point import Point
from rpmabench.model.suite import Figure, Suite
from rpmabench.results import capacity
from rpmabench.results.capacity import Ladder, Outcome

# It ends when the two rungs are this close.
NARROWEST_RATIO = 1.025
# That is what the rungs of the suite `capacity` take, which are about √2 apart.
USUAL_STEPS = 4


def rate_between(ladder: Ladder) -> int | None:
    """None if they are close, or if something but the load has ended the ladder."""
    good, bad = ladder.highest, ladder.limit
    if not good or not bad or bad.outcome not in (Outcome.MISSED, Outcome.OVER_BUDGET):
        return None
    low, high = good.offered_iops, bad.offered_iops
    middle = round(float(f"{math.sqrt(low * high):.3g}"))
    return middle if high > NARROWEST_RATIO * low and low < middle < high else None


def with_rung(suite: Suite, figure: Figure, ladder: Ladder, rate: int) -> tuple[Suite, str]:
    """Returns the new point's id too."""
    point = suite.points[next(iter(ladder.series.points.values()))].given(Point.offered_iops, rate)
    return suite.with_point(figure, ladder.series, rate, point), point.make_id()


def next_rungs(run: Run) -> tuple[Suite, list[str]]:
    """The suite with one more rung on each ladder that is still open, and their ids."""
    suite, added = run.about.suite, []
    for figure in suite.figures:
        for ladder in capacity.ladders_of(run, figure, suite.question):
            if rate := rate_between(ladder):
                suite, name = with_rung(suite, figure, ladder, rate)
                added.append(name)
    return suite, list(dict.fromkeys(added))


def likely_rungs(suite: Suite) -> list[Point]:
    """For a plan's duration: a point that stands for the next rung of each ladder."""
    lines = (line for figure in suite.figures if figure.is_ladder for line in figure.series)
    return [suite.points[min(line.points.values())] for line in lines] if suite.bisects else []
