# SPDX-License-Identifier: BSD-3-Clause
"""Judges one run against the nights before it, by the rule of nights/forecast.py."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rpmabench.compare import two_runs
from rpmabench.compare.row import Comparison, Verdict
from rpmabench.nights import forecast
from rpmabench.nights.forecast import FEWEST_NIGHTS, LEVEL_NIGHTS, NEW_NIGHTS
from rpmabench.nights.noise import Floats
from rpmabench.stats import outliers, ratios

# Half the width of the interval that a row shows.
INTERVAL_DEVIATIONS = 2


class Record(NamedTuple):
    """A row, with the values of its repeats on each earlier night, by that night's number."""

    row: Comparison
    past: Mapping[int, Sequence[float]]


def against_one_night(record: Record) -> Comparison:
    """Too few nights show nothing of how they vary. The middle one is at least not odd."""
    row = record.row
    best_first = sorted(record.past.values(), key=lambda own: row.sign * statistics.median(own))
    row.base = list(best_first[(len(best_first) - 1) // 2])
    if len(record.past) > 1:
        row.caveats.append(f"under {FEWEST_NIGHTS} nights have it, so the base is the middle one")
    return row


def costs_of(record: Record) -> Floats:
    """Each night's mean logarithm, and last NEW's, with the sign that makes higher worse."""
    row = record.row
    repeats = [outliers.kept(row.logs(own)) for own in record.past.values()]
    repeats.append(row.usual_logs("NEW", row.new))
    return np.array([row.sign * statistics.fmean(own) for own in repeats])


def judge_row(
    row: Comparison, costs: Floats, everything: Sequence[Floats], names: Sequence[str]
) -> None:
    """A row with a slowdown is set against the nights before that began."""
    slowdowns = forecast.slowdowns(costs, row.threshold)
    past = costs[: slowdowns[-1].start if slowdowns else -1]
    expected = forecast.forecast(past, row.threshold)
    row.base = [ratios.value_of(row.metric, row.sign * cost) for cost in past[-LEVEL_NIGHTS:]]
    margin = INTERVAL_DEVIATIONS * expected.deviation
    row.estimate(row.sign * expected.level, row.sign * costs[-1], margin)
    row.judge_by_bar(forecast.BAR_DEVIATIONS * expected.deviation)
    if not slowdowns:
        if row.verdict is Verdict.REGRESSION:
            row.verdict, row.detail = Verdict.INCONCLUSIVE, "it has crept up; see the history"
        return

    age = len(costs) - len(past)
    excused = NEW_NIGHTS if forecast.is_a_known_mode(slowdowns[-1], costs, everything) else 0
    if age <= excused:
        row.verdict = Verdict.INCONCLUSIVE
        row.detail = "most points have jumped as far before, and came back"
    elif slowdowns[0].start < len(names):
        row.since = names[slowdowns[0].start]
        row.detail = f"worse since {row.since}"
        if age > excused + NEW_NIGHTS or row.verdict is not Verdict.REGRESSION:
            row.verdict = Verdict.STANDING


def judge(records: Sequence[Record], names: Sequence[str]) -> None:
    """Gives each row a verdict. names are those of the nights, by their numbers."""
    two_runs.judge([against_one_night(r) for r in records if len(r.past) < FEWEST_NIGHTS])
    records = [record for record in records if record.row.verdict is None]
    everything = list(map(costs_of, records))
    for (row, past), costs in zip(records, everything, strict=True):
        judge_row(row, costs, everything, [names[night] for night in past])
