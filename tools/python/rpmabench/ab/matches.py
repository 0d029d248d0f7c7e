# SPDX-License-Identifier: BSD-3-Clause
"""Which point of B is set against which of A, and the gate's rows for the rounds of the two."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from rpmabench.compare import match
from rpmabench.compare.row import Comparison, Verdict
from rpmabench.model.suite import Suite
from rpmabench.results.groups import Group
from rpmabench.stats import ratios, sequential
from rpmabench.util.inputs import InputError


def counterparts(a: Suite, b: Suite) -> Iterator[tuple[str, str]]:
    """The ids of the points that have the same place in the two suites' figures."""
    for figure_a, figure_b in zip(a.figures, b.figures, strict=True):
        places_a, places_b = (
            [list(series.points.values()) for series in figure.series]
            for figure in (figure_a, figure_b)
        )
        if list(map(len, places_a)) != list(map(len, places_b)):
            raise InputError(
                f"with --a and --b, figure {figure_a.id} has other lines or points for A than for "
                "B; give both sides a value of each setting, or choose figures with --only"
            )
        for own_a, own_b in zip(places_a, places_b, strict=True):
            yield from zip(own_a, own_b, strict=True)


def by_round(group: Group, metric: str) -> dict[int, float]:
    rounds = defaultdict(list)
    for measurement in group.measurements:
        rounds[measurement.repeat].append(measurement)
    samples = {n: replace(group, measurements=own).samples(metric) for n, own in rounds.items()}
    return {n: own[0] for n, own in samples.items() if own and ratios.has_log(metric, own[0])}


def judge(row: Comparison, alpha: float) -> None:
    """Its base and new have one value for each round."""
    base, new = row.logs(row.base), row.logs(row.new)
    differences = [after - before for before, after in zip(base, new, strict=True)]
    row.verdict, row.detail = Verdict.INCONCLUSIVE, f"{len(differences)} rounds"
    if not differences:
        return
    level, change = sequential.trimmed_mean(base), sequential.trimmed_mean(differences)
    bounds = sequential.bounds(differences, alpha)
    if bounds is None:
        row.estimate(level, level + change)
        row.detail += ", too few"
        return
    row.estimate(level, level + min(max(change, bounds.low), bounds.high))
    row.low_pct, row.high_pct = map(ratios.percent, bounds)
    row.decide(is_sure=not bounds.low <= 0 <= bounds.high)
    # More rounds can rule out what is still possible.
    if row.verdict is not Verdict.REGRESSION and row.worse_range_pct[1] > row.threshold_pct:
        row.verdict = Verdict.INCONCLUSIVE


def needs_rounds(row: Comparison) -> bool:
    """It is not yet worse, better or within the threshold, and more rounds can change that."""
    if row.change_pct is None or row.verdict in (Verdict.REGRESSION, Verdict.IMPROVEMENT):
        return False
    return row.verdict is Verdict.INCONCLUSIVE or row.worse_range_pct[0] < -row.threshold_pct


@dataclass(frozen=True)
class Match:
    a: Group
    b: Group

    @property
    def name(self) -> str:
        return self.a.name if self.a.name == self.b.name else f"{self.a.name} -> {self.b.name}"

    def rows(self, limits: Mapping[str, float], alpha: float) -> list[Comparison]:
        """alpha is the chance of a wrong interval that its rows share."""
        a, b = self.a, self.b
        if not a.measurements or not b.measurements:
            return [Comparison(self.name, verdict=Verdict.INCONCLUSIVE, detail="0 rounds")]
        a = replace(a, name=self.name, metrics=a.metrics | dict.fromkeys(a.undrawn_metrics()))
        rows = match.rows_of(a, b, limits)
        for row in (row for row in rows if row.verdict is None):
            before, after = by_round(a, row.metric), by_round(b, row.metric)
            rounds = sorted(before.keys() & after.keys())
            row.base, row.new = [before[n] for n in rounds], [after[n] for n in rounds]
            judge(row, alpha / len(rows))
        return rows
