# SPDX-License-Identifier: BSD-3-Clause
"""The agenda of `run --until`: each point is repeated until its 95% interval is narrow enough."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from rpmabench.model.measurement import About, Measurement, Run, State
from rpmabench.model.metrics import METRICS
from rpmabench.plan.agenda import Agenda, Batch, Turn, family_of, figures_only
from rpmabench.results.groups import Group, groups_of

# The 97.5th percentile of Student's t, from 1 degree of freedom on. `run` does without scipy.
T_975 = (
    *(12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228),
    *(2.201, 2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093, 2.086),
    *(2.080, 2.074, 2.069, 2.064, 2.060, 2.056, 2.052, 2.048, 2.045, 2.042),
)


def margin_pct(samples: Sequence[float]) -> float:
    """Half the width of the 95% interval of their mean. Past the table, it is up to 4% too wide."""
    if len(samples) < 2:
        return math.inf
    t = T_975[min(len(samples) - 1, len(T_975)) - 1]
    error = statistics.stdev(samples) / math.sqrt(len(samples))
    return 100 * t * error / statistics.fmean(samples) if error else 0


def settled_margin_pct(samples: Sequence[float]) -> float:
    """A few values can lie close by luck, so it must have been as narrow one repeat earlier."""
    return max(margin_pct(samples), margin_pct(samples[:-1]))


def width_pct(group: Group) -> float:
    """Of its widest metric. Tails and counters may never settle, and count only if that is all."""
    samples = {name: group.samples(name) for name in [*group.metrics, *group.undrawn_metrics()]}
    measured = [name for name in samples if samples[name]]
    steady = [name for name in measured if not METRICS[name].noisy]
    return max((settled_margin_pct(samples[name]) for name in steady or measured), default=0)


class UntilNarrow(Agenda):
    def __init__(self, about: About, wanted_pct: float, most_repeats: int) -> None:
        super().__init__([about])
        self.wanted_pct, self.most_repeats = wanted_pct, max(most_repeats, about.repeats)
        self.groups = groups_of(Run(Path(), about, {}))
        self.families: dict[str, list[str]] = defaultdict(list)
        for name, point in about.suite.points.items():
            self.families[family_of(point)].append(name)

    def note(self, turn: Turn, measurement: Measurement) -> None:
        super().note(turn, measurement)
        self.groups[self.point(turn).group()].measurements.append(figures_only(measurement))

    def too_wide(self, points: Sequence[str]) -> dict[str, float]:
        """By each point's description. One that has failed is not repeated any more."""
        own = self.sides[0].suite.points
        groups = [self.groups[key] for key in dict.fromkeys(own[name].group() for name in points)]
        if any(group.having(State.FAILED) for group in groups):
            return {}
        widths = {group.name: width_pct(group) for group in groups}
        return {name: width for name, width in widths.items() if width > self.wanted_pct}

    def still_too_wide(self) -> dict[str, float]:
        return {k: v for own in self.families.values() for k, v in self.too_wide(own).items()}

    def stages(self) -> Iterator[Sequence[Batch]]:
        for repeat in range(1, self.most_repeats + 1):
            batches = [
                [Turn(name, repeat) for name in points]
                for points in self.families.values()
                if repeat <= self.sides[0].repeats_of(points[0]) or self.too_wide(points)
            ]
            if not batches:
                return
            yield batches

    def news(self, batch: Batch) -> list[str]:
        if batch[0].repeat < 3:
            return []
        groups = (self.groups[key] for key in dict.fromkeys(self.point(t).group() for t in batch))
        widths = {group.name: width_pct(group) for group in groups if group.having(State.DONE)}
        return [
            f"repeat {batch[0].repeat}  ±{width:.1f}%  {name}"
            for name, width in widths.items()
            if math.isfinite(width)
        ]
