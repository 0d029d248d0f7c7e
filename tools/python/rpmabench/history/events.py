# SPDX-License-Identifier: BSD-3-Clause
"""What changed for a point, and events: the changes of one time, most likely with one cause."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rpmabench.history.tracked import Subject
from rpmabench.limits import Limit
from rpmabench.model.metrics import METRICS, Metric
from rpmabench.nights.fit import Kind
from rpmabench.results.differences import Difference
from rpmabench.stats.ratios import percent

# A step that is under this many of its margins is too near the noise to be dated to the night.
CLEAR_MARGINS = 5
VAGUE_NIGHTS = 2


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


@dataclass
class Event:
    kind: Kind
    # Those of its clearest change.
    from_night: int
    to_night: int
    changes: list[Change] = field(default_factory=list)
    limits: list[LimitChange] = field(default_factory=list)

    def takes(self, kind: Kind, from_night: int, to_night: int, leeway: int) -> bool:
        shared = min(self.to_night, to_night) - max(self.from_night, from_night)
        if kind is Kind.DRIFT:
            longer = max(self.to_night - self.from_night, to_night - from_night)
            return self.kind is kind and 2 * shared >= longer
        return self.kind is kind and shared + leeway > 0

    @property
    def largest_pct(self) -> float:
        return max((abs(change.change_pct) for change in self.changes), default=0)

    @property
    def is_undone(self) -> bool:
        return bool(self.changes) and all(change.is_undone for change in self.changes)

    @property
    def differences(self) -> list[Difference]:
        """Each thing once, as the clearest change has it."""
        found: dict[str, Difference] = {}
        items: list[Change | LimitChange] = [*self.changes, *self.limits]
        for item in items:
            for difference in item.differences:
                found.setdefault(difference.what, difference)
        return list(found.values())

    def by_point(self, is_worse: bool) -> dict[str, list[Change]]:
        """Largest first, by the points' names."""
        found = defaultdict(list)
        for change in sorted(self.changes, key=lambda change: -abs(change.change_pct)):
            if change.is_worse == is_worse:
                found[change.name].append(change)
        return dict(found)


def clarity(change: Change) -> float:
    return 2 * abs(change.change_pct) / max(change.high_pct - change.low_pct, 1e-9)


def event_for(events: list[Event], kind: Kind, nights: tuple[int, int], leeway: int) -> Event:
    for allowed in range(leeway + 1):
        for event in events:
            if event.takes(kind, *nights, allowed):
                return event
    events.append(Event(kind, *nights))
    return events[-1]


def events_of(changes: Iterable[Change], limits: Sequence[LimitChange] = ()) -> list[Event]:
    """Largest first."""
    events: list[Event] = []
    for change in sorted(changes, key=clarity, reverse=True):
        leeway = VAGUE_NIGHTS if clarity(change) < CLEAR_MARGINS else 0
        nights = change.from_night, change.to_night
        event_for(events, change.kind, nights, leeway).changes.append(change)
    for limit in limits:
        event_for(events, Kind.STEP, (limit.from_night, limit.to_night), 0).limits.append(limit)
    return sorted(events, key=lambda event: -event.largest_pct)
