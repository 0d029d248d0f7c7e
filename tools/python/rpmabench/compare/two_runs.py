# SPDX-License-Identifier: BSD-3-Clause
"""Judges one run against one other: which changes are both real and large.

Each row is a one-sided t-test. Its scatter is that of the repeats, and on top of it how far the
other points moved between the two runs. Holm's method bounds the chance of any false alarm.

A fault often makes a point unsteady as well as slow, and its own scatter then hides it from that
test. If nothing had changed, NEW would scatter as BASE does. So a point whose whole interval is
past the threshold is also tested against BASE's scatter alone, with a share of the chance.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from rpmabench.compare import odd_repeats, other_points, thresholds
from rpmabench.compare.other_points import Move
from rpmabench.compare.row import Comparison, Verdict
from rpmabench.model.metrics import METRICS
from rpmabench.stats import ratios, scatter
from rpmabench.stats.scatter import NO_SCATTER, Scatter

# The chance of any false alarm in a run is at most the sum of these.
POOLED_ALPHA = 0.025
BASE_ALONE_ALPHA = 0.015
FEWEST_REPEATS = 3
FEWEST_TO_TEST = 2
MOST_REPEATS = 1000
# With too few points to show how far runs differ, a regression must pass its threshold by this.
UNSEEN_SHIFT_PCT = 5
# A metric that is this many times worse needs no repeats to fail.
GROSS_FACTOR, GROSS_NOISY_FACTOR = 3, 100


@dataclass
class Evidence:
    row: Comparison
    # Logarithms, without the odd repeats.
    base: list[float]
    new: list[float]
    # Of one repeat.
    pooled: Scatter = NO_SCATTER
    base_alone: Scatter = NO_SCATTER
    # Of the change, from whatever else differs between two runs.
    between_runs: Scatter = NO_SCATTER

    @property
    def levels(self) -> tuple[float, float]:
        return statistics.fmean(self.base), statistics.fmean(self.new)

    @property
    def change(self) -> float:
        before, after = self.levels
        return after - before

    def of_change(self, of_repeat: Scatter) -> Scatter:
        return of_repeat.times(1 / len(self.base) + 1 / len(self.new))

    def in_all(self, of_repeat: Scatter) -> Scatter:
        return self.of_change(of_repeat).plus(self.between_runs)


def evidence_of(row: Comparison) -> Evidence:
    base, new = row.logs()
    kept_base = odd_repeats.set_aside(row, "BASE", base, new)
    return Evidence(row, kept_base, odd_repeats.set_aside(row, "NEW", new, base))


def weigh_repeats(evidence: Sequence[Evidence]) -> None:
    by_metric = defaultdict(list)
    for item in evidence:
        by_metric[item.row.metric].append(item)
    for items in by_metric.values():
        pooled = scatter.moderate([scatter.of_repeats(item.base, item.new) for item in items])
        base_alone = scatter.moderate([scatter.of_repeats(item.base) for item in items])
        for item, both, own in zip(items, pooled, base_alone, strict=True):
            item.pooled, item.base_alone = both, own


def moves_of(evidence: Sequence[Evidence]) -> list[Move]:
    """One for each point, because the metrics of a point move together."""
    firsts = {(item.row.point, item.row.group): item for item in reversed(evidence)}.values()
    return [Move(own.row.sign * own.change, own.of_change(own.pooled).variance) for own in firsts]


def weigh_other_points(evidence: Sequence[Evidence]) -> None:
    """The steady metrics are one family. Each noisy one is its own, and moves no less than they."""
    families = defaultdict(list)
    for item in evidence:
        families[item.row.metric if METRICS[item.row.metric].noisy else ""].append(item)
    steady = other_points.spread(moves_of(families.get("", [])))
    for items in families.values():
        moves = moves_of(items)
        limit = other_points.at_most(moves, thresholds.usual_pct(items[0].row.metric))
        shown = max(other_points.spread(moves), steady)
        confidence = 1 - POOLED_ALPHA / len(evidence)
        between_runs = min(shown, limit, key=lambda own: own.margin(confidence))
        for item in items:
            item.between_runs = between_runs


def repeats_to_see(threshold_pct: float, variance: float, alpha: float) -> int:
    """Repeats on each side at which a change of twice the threshold is found nine times in ten."""
    effect = 2 * ratios.of_percent(max(threshold_pct, 0.5))
    needed = 2 * variance * (float(special.ndtri(alpha) + special.ndtri(0.1)) / effect) ** 2
    return max(FEWEST_REPEATS, math.ceil(needed) + 1)


def ask_for(row: Comparison, repeats: int) -> None:
    row.verdict, row.repeats_needed = Verdict.INCONCLUSIVE, repeats
    sides = (("BASE", row.base), ("NEW", row.new))
    short = [f"{name} has {len(values)}" for name, values in sides if len(values) < repeats]
    row.detail = f"needs {repeats} repeats, and {' and '.join(short)}"


def explain_doubt(item: Evidence, row_count: int) -> None:
    row = item.row
    if item.between_runs.variance > item.of_change(item.pooled).variance:
        moved_pct = ratios.percent(math.sqrt(item.between_runs.variance))
        row.detail = f"the points moved by about {moved_pct:.1f}% between these runs"
    else:
        needed = repeats_to_see(row.threshold_pct, item.pooled.variance, POOLED_ALPHA / row_count)
        had = min(len(row.base), len(row.new))
        ask_for(row, max(min(max(needed, 2 * had), MOST_REPEATS), had + 1))


def decide(item: Evidence, pooled_p: float, base_alone_p: float, points: int, rows: int) -> None:
    row = item.row
    row.estimate(*item.levels, item.in_all(item.pooled).margin())
    row.p_adjusted = pooled_p
    is_plain = row.worse_range_pct[0] > row.threshold_pct and base_alone_p < BASE_ALONE_ALPHA
    row.decide(pooled_p < POOLED_ALPHA or is_plain)
    if row.verdict is Verdict.REGRESSION:
        is_near = row.worse_pct < row.threshold_pct + UNSEEN_SHIFT_PCT
        if is_near and points < other_points.FEWEST_POINTS:
            row.verdict = Verdict.INCONCLUSIVE
            row.detail = "too few other points show how far two runs differ by themselves"
    elif min(len(row.base), len(row.new)) < FEWEST_REPEATS:
        ask_for(row, FEWEST_REPEATS)
    elif row.verdict is Verdict.INCONCLUSIVE:
        explain_doubt(item, rows)


def decide_if_gross(item: Evidence) -> None:
    """With one or two repeats, the t-test can pass any change."""
    row, metric = item.row, METRICS[item.row.metric]
    factor = GROSS_NOISY_FACTOR if metric.noisy else GROSS_FACTOR
    is_gross = not metric.may_be_zero and row.sign * item.change > math.log(factor)
    has_few = min(len(row.base), len(row.new)) < FEWEST_REPEATS
    is_open = row.verdict is Verdict.INCONCLUSIVE
    if is_open and has_few and is_gross and row.worse_pct > row.threshold_pct:
        row.verdict, row.repeats_needed = Verdict.REGRESSION, None
        row.detail = f"over {factor} times worse, which fails with any number of repeats"


def judge(comparisons: Sequence[Comparison]) -> None:
    """Gives a verdict to each comparison that has none."""
    everything = [evidence_of(row) for row in comparisons if row.verdict is None]
    tested = []
    for item in everything:
        if min(len(item.base), len(item.new)) >= FEWEST_TO_TEST:
            tested.append(item)
        else:
            item.row.estimate(*item.levels)
            ask_for(item.row, FEWEST_REPEATS)
    weigh_repeats(tested)
    weigh_other_points(tested)
    pooled = scatter.holm([own.in_all(own.pooled).chance_of(own.change) for own in tested])
    base_alone = scatter.holm([own.in_all(own.base_alone).chance_of(own.change) for own in tested])
    points = len(moves_of(tested))
    for item, pooled_p, base_alone_p in zip(tested, pooled, base_alone, strict=True):
        decide(item, pooled_p, base_alone_p, points, len(tested))
    for item in everything:
        decide_if_gross(item)
