# SPDX-License-Identifier: BSD-3-Clause
"""What changed for one point."""

import math
from dataclasses import dataclass

from rpmabench.history.tracked import Subject
from rpmabench.limits import Limit
from rpmabench.model.metrics import METRICS, Metric
from rpmabench.nights.fit import Kind
from rpmabench.results.differences import Difference
from rpmabench.stats.ratios import percent


@dataclass(frozen=True)
class Change:
    subject: Subject
    name: str
    kind: Kind
    # Numbers of nights. For a step, the last at the old level and the first at the new one.
    # For a drift, its first and its last.
    from_night: int
    to_night: int
    before: float
    after: float
    change_pct: float
    low_pct: float
    high_pct: float
    # Later changes have brought the metric back.
    is_undone: bool
    differences: list[Difference]

    @property
    def metric(self) -> Metric:
        return METRICS[self.subject.metric]

    @property
    def is_worse(self) -> bool:
        return (self.change_pct > 0) != self.metric.higher_is_better

    @property
    def night(self) -> int:
        """When it began."""
        return self.from_night if self.kind is Kind.DRIFT else self.to_night

    @property
    def pct_a_night(self) -> float:
        return percent(math.log1p(self.change_pct / 100) / (self.to_night - self.from_night))


@dataclass(frozen=True)
class LimitChange:
    point_id: str
    name: str
    # The last night with the old limit, and the first with the new one.
    from_night: int
    to_night: int
    before: Limit
    after: Limit
    differences: list[Difference]
