# SPDX-License-Identifier: BSD-3-Clause
"""Judges one run against the nights before it.

Each row is a one-sided t-test of tonight against how the nights have varied since their last
step. Holm's method bounds the chance of any false alarm.
"""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rpmabench.compare import odd_repeats, two_runs
from rpmabench.compare.row import Comparison, Verdict
from rpmabench.model.metrics import METRICS, number
from rpmabench.nights import fit, tonight
from rpmabench.nights.series import Series
from rpmabench.nights.tonight import Expectation
from rpmabench.stats import ratios, scatter
from rpmabench.stats.scatter import Scatter

# The chance of any false alarm in a run, if its nights follow a bell curve. Real ones raise it.
ALPHA = 0.004
NAMED_NIGHTS = 3


class Record(NamedTuple):
    """A row, with the values of its repeats on each earlier night, by that night's number."""

    row: Comparison
    past: Mapping[int, Sequence[float]]

    def series(self) -> Series:
        logs = [[ratios.log_of(self.row.metric, x) for x in own] for own in self.past.values()]
        return Series.of(list(self.past), [odd_repeats.kept(own) for own in logs])


class Evidence(NamedTuple):
    row: Comparison
    expected: Expectation
    # Those of the rows that scatter in like ways.
    family: Sequence[Expectation]
    change: float
    scatter: Scatter


def against_one_night(record: Record) -> Comparison:
    """Too few nights show nothing of how they vary. The middle one is at least not odd."""
    row = record.row
    best_first = sorted(record.past.values(), key=lambda own: row.sign * statistics.median(own))
    row.base = list(best_first[(len(best_first) - 1) // 2])
    row.caveats.append(f"under {fit.FEWEST_NIGHTS} nights have it, so the base is the middle one")
    return row


def evidence_of(
    record: Record, series: Series, expected: Expectation, family: Sequence[Expectation]
) -> Evidence:
    row = record.row
    new = odd_repeats.set_aside(row, "NEW", row.logs()[1])
    means = dict(zip(record.past, series.means, strict=True))
    row.base = [ratios.value_of(row.metric, means[night]) for night in expected.nights]
    # The nights' scatter holds that of a mean of their own number of repeats.
    usual_repeats = statistics.median(map(len, record.past.values()))
    lacking = float(series.explained[-1]) * max(usual_repeats / len(new) - 1, 0)
    in_all = expected.scatter._replace(variance=expected.scatter.variance + lacking)
    level = statistics.fmean(new)
    row.estimate(expected.level, level, in_all.margin())
    return Evidence(row, expected, family, level - expected.level, in_all)


def decide(item: Evidence, chance: float, names: Sequence[str]) -> None:
    row, deviation = item.row, item.scatter.variance**0.5
    row.p_adjusted = chance
    is_rare = chance < ALPHA
    earlier = tonight.precedents(item.family, item.expected, abs(item.change)) if is_rare else []
    row.decide(is_rare and not earlier)
    if row.verdict is Verdict.INCONCLUSIVE and earlier:
        latest = ", ".join(names[night] for night in earlier[-NAMED_NIGHTS:])
        row.detail = f"points strayed as far on {len(earlier)} earlier nights, lately {latest}"
    elif row.verdict is Verdict.INCONCLUSIVE:
        row.detail = f"its nights vary by about {ratios.percent(deviation):.1f}%"


def name_nights(
    record: Record, expected: Expectation, has_step: bool, names: Sequence[str]
) -> None:
    caveats = record.row.caveats
    if has_step:
        caveats.append(f"the base is the nights since a step on {names[expected.nights[0]]}")
    for night in expected.odd_nights:
        value = number(statistics.median(record.past[night]))
        caveats.append(f"night {names[night]} is odd at {value}, and is left out")


def judge(records: Sequence[Record], names: Sequence[str]) -> None:
    """Gives each row a verdict. names are those of the nights, by their numbers."""
    two_runs.judge([against_one_night(r) for r in records if len(r.past) < fit.FEWEST_NIGHTS])
    records = [record for record in records if record.row.verdict is None]
    series = [record.series() for record in records]
    fits = fit.fit_all(series)
    families = defaultdict(list)
    for index, record in enumerate(records):
        families[METRICS[record.row.metric].noisy].append(index)
    evidence = []
    for members in families.values():
        family = tonight.expectations([fits[index] for index in members])
        for index, expected in zip(members, family, strict=True):
            evidence.append(evidence_of(records[index], series[index], expected, family))
            name_nights(records[index], expected, len(fits[index]) > 1, names)
    chances = scatter.holm([item.scatter.chance_of(item.change) for item in evidence])
    for item, chance in zip(evidence, chances, strict=True):
        decide(item, chance, names)
