# SPDX-License-Identifier: BSD-3-Clause
"""Puts a figure's configurations in order, where it has too many to take in."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rpmabench.model import suite
from rpmabench.model.metrics import METRICS
from rpmabench.report.data.figure import Cell, Figure, Line, settings_of
from rpmabench.results import capacity
from rpmabench.results.capacity import Ladder
from rpmabench.results.gathering import differing

# Colours and dashes can each show one setting. With more, fewer lines can be told apart.
MOST_SETTINGS = 2
MOST_LINES, MOST_LINES_OF_MANY_SETTINGS = 36, 12


def is_crowded(series: Sequence[Line | suite.Series]) -> bool:
    has_many = len(differing(list(map(settings_of, series)))) > MOST_SETTINGS
    count = len({(own.family, own.variant) for own in series})
    return count > (MOST_LINES_OF_MANY_SETTINGS if has_many else MOST_LINES)


def by_capacity(ladder: Ladder) -> tuple[float, ...]:
    """The highest rate first, then the cheapest, and then the lowest latency."""
    if not (rung := ladder.highest):
        return (math.inf,)
    point, cpu_pct = ladder.configuration, rung.mean("target_cpu_pct") or 0
    cost = cpu_pct // capacity.CPU_TIE_PCT, point.threads, point.iodepth
    return -rung.offered_iops, *cost, rung.worst(ladder.question.metric) or math.inf


def order_of(figure: Figure, line: Line) -> tuple[float, ...]:
    """By the first metric at the usual place. A value with a caveat follows those without."""
    if figure.spec.is_ladder and line.run:
        alone = replace(figure.spec, series=(suite.Series("", "", line.points),))
        ladders = capacity.ladders_of(line.run, alone, figure.question)
        return min(map(by_capacity, ladders), default=(math.inf,))
    metric = figure.spec.metrics[0]
    cell = line.cells[metric].get(figure.usual_x, Cell())
    if cell.mean is None:
        return (math.inf,)
    return len(cell.caveats), -cell.mean if METRICS[metric].higher_is_better else cell.mean


def ranked(figure: Figure) -> Figure:
    """A configuration that several runs have takes the place of its best."""
    if figure.spec.kind is not suite.FigureKind.LINES or not is_crowded(figure.lines):
        return figure
    ranks: dict[tuple[str, str], int] = {}
    for line in sorted(figure.lines, key=lambda line: order_of(figure, line)):
        ranks.setdefault((line.family, line.variant), len(ranks) + 1)
    lines = [replace(line, rank=ranks[line.family, line.variant]) for line in figure.lines]
    lines.sort(key=lambda line: (line.rank, order_of(figure, line)))
    return replace(figure, lines=lines, order=figure.xs)
