# SPDX-License-Identifier: BSD-3-Clause
"""Ranks the configurations that `advise` has tried. Its search and its page both ask here."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from rpmabench.model.measurement import Run
from rpmabench.model.sizing import Preference, Question
from rpmabench.results import capacity
from rpmabench.results.capacity import Ladder, Outcome, Rung

# The ids of the figures of a result of `advise`.
CANDIDATES, LOSS, WITHOUT_RDMA = "candidates", "loss", "without-rdma"
# Costs that are this close are a tie, which the lower latency wins.
TIE_RATIO = 1.015


@dataclass(frozen=True)
class Entry:
    """One configuration, and what it did at one rate."""

    ladder: Ladder
    rung: Rung
    # Of each repeat, on all hosts together.
    each_cores: list[float]

    @property
    def meets(self) -> bool:
        return self.rung.outcome is Outcome.CARRIED

    @property
    def is_confirmed(self) -> bool:
        return len(self.rung.repeats) > 1

    @property
    def latency_us(self) -> float:
        return self.rung.mean(self.ladder.question.metric) or math.inf

    @property
    def cores(self) -> float | None:
        return statistics.fmean(self.each_cores) if self.each_cores else None

    @property
    def capacity_iops(self) -> int:
        return self.ladder.highest.offered_iops if self.ladder.highest else 0

    def costs(self) -> list[float]:
        """Of each repeat, by what the user prefers."""
        if self.ladder.question.prefer is Preference.CORES:
            return self.each_cores
        return self.rung.samples(self.ladder.question.metric)

    @property
    def cost(self) -> float:
        if self.ladder.question.prefer is Preference.HEADROOM:
            return 1 / self.capacity_iops if self.capacity_iops else math.inf
        costs = self.costs()
        return sum(costs) / len(costs) if costs else math.inf

    @property
    def distance(self) -> tuple[bool, float]:
        """Of one that falls short: to be too slow is nearer than not to deliver the rate."""
        if self.rung.outcome is Outcome.OVER_BUDGET:
            return False, self.latency_us
        return True, -(self.rung.mean("iops") or 0)


def entries_of(run: Run, question: Question, rate: int) -> list[Entry]:
    figures = (figure for figure in run.about.suite.figures if figure.id == CANDIDATES)
    ladders = (own for figure in figures for own in capacity.ladders_of(run, figure, question))
    return [
        Entry(ladder, rung, [own for own in map(run.about.cores, rung.repeats) if own is not None])
        for ladder in ladders
        for rung in ladder.rungs
        if rung.offered_iops == rate and rung.samples("iops")
    ]


def ranked(entries: Iterable[Entry]) -> list[Entry]:
    """Those that meet the need come first, the cheapest before the others. Then the nearest."""
    entries = list(entries)
    able = [entry for entry in entries if entry.meets]
    tie = TIE_RATIO * min((entry.cost for entry in able), default=0)
    able.sort(key=lambda entry: (max(entry.cost, tie), entry.latency_us))
    return [*able, *sorted((e for e in entries if not e.meets), key=lambda entry: entry.distance)]


def finally_ranked(run: Run, question: Question) -> list[Entry]:
    """One lucky measurement does not go before a configuration that was measured again."""
    entries = entries_of(run, question, question.need_iops or 0)
    confirmed = [entry for entry in entries if entry.meets and entry.is_confirmed]
    return [*ranked(confirmed), *ranked(entry for entry in entries if entry not in confirmed)]
