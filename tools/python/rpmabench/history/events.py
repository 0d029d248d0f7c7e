# SPDX-License-Identifier: BSD-3-Clause
"""An event is the changes that came at one time, which most likely have one cause."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rpmabench.history.change import Change, LimitChange
from rpmabench.nights.fit import Kind
from rpmabench.results.differences import Difference

# A step that is under this many of its margins is too near the noise to be dated to the night.
CLEAR_MARGINS = 5
VAGUE_NIGHTS = 2


@dataclass
class Event:
    kind: Kind
    # Those of its clearest change.
    from_night: int
    to_night: int
    changes: list[Change] = field(default_factory=list)
    limits: list[LimitChange] = field(default_factory=list)

    def takes(self, kind: Kind, from_night: int, to_night: int, leeway: int = 0) -> bool:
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
