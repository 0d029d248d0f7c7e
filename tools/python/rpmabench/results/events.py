# SPDX-License-Identifier: BSD-3-Clause
"""What befell a point's targets, and what that cost.

The run writes what it did to the file "events", as "MS TARGET KIND". The client tells the rest
among its samples: "member MS NUMBER KIND", "pause NS" and "open NS".
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rpmabench.model.measurement import Event, Happening, Second
from rpmabench.model.metrics import FAULT_PHASES, METRICS, Values
from rpmabench.results import seconds
from rpmabench.util.document import Damaged

NAME = "events"
# By the first word of a client's line. Of several jobs, the longest counts.
DURATIONS = {"pause": "longest_pause_us", "open": "log_open_us"}
# The run's clock and the client's start at the same I/O, and the news of that takes a moment.
SKEW_S = 0.5


@dataclass
class Told:
    """By one client."""

    events: list[Event] = field(default_factory=list)
    durations: list[tuple[str, float]] = field(default_factory=list)


def append(folder: Path, time_s: float, target: str, kind: Happening) -> None:
    with (folder / NAME).open("a") as file:
        print(round(time_s * 1000), target, kind, file=file)


def read_event(line: str) -> Event:
    try:
        time_ms, target, kind = line.split()
        if target.isdecimal():
            target = "target" if target == "1" else f"target{target}"
        return Event(int(time_ms) / 1000, target, Happening(kind))
    except (ValueError, OverflowError) as error:
        raise Damaged(f"'{line[:60]}' is not an event") from error


def of_run(text: str) -> list[Event]:
    return list(map(read_event, text.splitlines()))


def of_client(samples: str) -> Told:
    told = Told()
    for line in samples.splitlines():
        kind, _, rest = line.partition(" ")
        if kind == "member":
            told.events.append(read_event(rest))
        elif kind in DURATIONS:
            if not rest.isdecimal() or not math.isfinite(float(rest)):
                raise Damaged(f"'{line[:60]}' is not a time")
            told.durations.append((DURATIONS[kind], float(rest) / 1000))
    return told


def outage(events: Sequence[Event]) -> tuple[Event, float] | None:
    """The planned fault, and when its target last came to count again; infinity if it did not."""
    fault = next((event for event in events if event.kind is Happening.FAULT), None)
    if fault is None:
        return None
    later = [e for e in events if e.target == fault.target and e.time_s >= fault.time_s - SKEW_S]
    if any(event.kind is Happening.LOST for event in later):
        last = [e for e in later if e.kind not in (Happening.FAULT, Happening.BACK)][-1]
        return fault, last.time_s if last.kind is Happening.LIVE else math.inf
    # The client never set it aside, so it counts as soon as it answers.
    return fault, next((e.time_s for e in later if e.kind is Happening.BACK), math.inf)


def phase_of(second: Second, start_s: float, end_s: float) -> str:
    before, during, after = FAULT_PHASES
    if second.start_s + second.length_s <= start_s:
        return before
    return during if second.start_s <= end_s else after


def fault_values(events: Sequence[Event], each_second: Sequence[Second]) -> Values:
    if not (found := outage(events)):
        return {}
    (fault, end_s), values = found, {}
    for phase in FAULT_PHASES:
        if own := [s for s in each_second if phase_of(s, fault.time_s, end_s) == phase]:
            histogram = seconds.merged(own).histogram
            if sum(histogram.counts) >= METRICS["lat_p99_us"].ios_needed:
                values[f"lat_p99_{phase}_us"] = histogram.percentile_us(99)
    joins = [e.time_s for e in events if (e.target, e.kind) == (fault.target, Happening.JOINING)]
    starts_s = [time_s for time_s in joins if fault.time_s <= time_s]
    # Events are timed in milliseconds, and what took less is not 0.
    if starts_s and math.isfinite(end_s):
        values["catch_up_us"] = max(1, round((end_s - starts_s[0]) * 1000)) * 1000
    return values


def duration_values(clients: Sequence[Told]) -> Values:
    """Sorted, the longest of each name comes last, and stays."""
    return dict(sorted(item for told in clients for item in told.durations))


def lost_unplanned(events: Sequence[Event]) -> list[str]:
    """The targets that were set aside with no fault of the run's to explain it."""
    faults_s = {event.target: event.time_s for event in events if event.kind is Happening.FAULT}
    lost = (event for event in events if event.kind is Happening.LOST)
    return sorted({e.target for e in lost if e.time_s < faults_s.get(e.target, math.inf) - SKEW_S})
