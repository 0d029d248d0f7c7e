# SPDX-License-Identifier: BSD-3-Clause
"""A history in words, for a terminal and for the page, and as JSON."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from rpmabench import limits
from rpmabench.history.changes import NIGHTS_MISSED, History
from rpmabench.history.events import Change, Event, LimitChange
from rpmabench.history.setbacks import Setback
from rpmabench.nights import fit
from rpmabench.nights.fit import Kind
from rpmabench.report import units
from rpmabench.results.differences import Difference
from rpmabench.util import inputs

MOST_DIFFERENCES = 4
MOST_POINTS = 6
MOST_NAMED_NIGHTS = 3
MOST_CHARACTERS = 200


def one_line(text: str) -> str:
    """A tag or a fact must not move the cursor, or start a line that a CI system obeys."""
    return "".join(c if c.isprintable() else " " for c in " ".join(text.split()))


def shortened(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"


def when(history: History, event: Event | Change) -> str:
    first, last = (history.night_names[n] for n in (event.from_night, event.to_night))
    if event.kind is Kind.UNCONFIRMED:
        return f"only the last night, {last}"
    if event.kind is Kind.DRIFT:
        words = f"drift from {first} to {last}"
    elif event.to_night - event.from_night > 1:
        words = f"step after {first}, by {last}"
    else:
        words = f"step on {last}"
    return f"{words}, since undone" if event.is_undone else words


def title(history: History, event: Event) -> str:
    words = when(history, event)
    return words[0].upper() + words[1:]


def size_range(changes: Sequence[Change]) -> str:
    least, most = (f"{pick(abs(c.change_pct) for c in changes):,.1f}%" for pick in (min, max))
    sizes = most if least == most else f"{least} to {most}"
    return f"{sizes} {'worse' if changes[0].is_worse else 'better'}"


def sides(event: Event) -> list[list[Change]]:
    """Its changes for the worse, and those for the better, as far as it has any."""
    both = ([c for c in event.changes if c.is_worse == is_worse] for is_worse in (True, False))
    return [changes for changes in both if changes]


def what_moved(history: History, event: Event) -> str:
    parts = [f"{history.in_common(event, own)}: {size_range(own)}" for own in sides(event)]
    return "; ".join(parts) or f"the limit of {units.counted(len(event.limits), 'point')} changed"


def values(history: History, change: Change) -> str:
    before, after = (units.quantity(x, change.metric.unit) for x in (change.before, change.after))
    remarks = [f"{change.low_pct:+,.1f}% to {change.high_pct:+,.1f}%"]
    if change.kind is Kind.DRIFT:
        remarks.append(f"{change.pct_a_night:+.2f}% a night")
    if history.emulated:
        remarks.append("emulated")
    return f"from {before} to {after} ({', '.join(remarks)})"


def caveats(history: History, point_id: str, first_night: int = 0) -> list[str]:
    """Those of a point from that night on, each with its nights."""
    nights = defaultdict(list)
    for name, night in zip(
        history.night_names[first_night:], history.nights[first_night:], strict=True
    ):
        for caveat in night.caveats.get(point_id, ()):
            nights[caveat].append(name)
    return [
        f"On {units.listed(names)}, {caveat.value}."
        if len(names) <= MOST_NAMED_NIGHTS
        else f"On {len(names)} nights from {names[0]} to {names[-1]}, {caveat.value}."
        for caveat, names in nights.items()
    ]


def caveats_of(history: History, change: Change) -> list[str]:
    return caveats(history, change.subject.point_id, change.from_night)


def limit_words(change: LimitChange) -> str:
    return f"{change.name}: {limits.changed(change.before, change.after)}"


def headline(change: Change) -> str:
    return one_line(f"{size_range([change])}: {change.metric.title} of {change.name}")


def setback_words(history: History, setback: Setback) -> str:
    _, first, mended = setback.spell
    since = history.night_names[first]
    if mended is None:
        nights = f"since {since}"
    else:
        nights = f"from {since}, mended on {history.night_names[mended]}"
    return one_line(f"{history.points_of(setback)}: {setback.lapse.words} {nights}")


def summary(history: History) -> str:
    names, events = history.night_names, history.events
    span = units.counted(len(names), "night")
    if history.is_dated:
        span += f", {names[0]} to {names[-1]}" if len(names) > 1 else f", {names[0]}"
    if history.emulated:
        span += " (emulated)"
    judged = units.counted(len(history.series) - len(history.too_short), "metric")
    if len(history.too_short) == len(history.series) and not history.setbacks:
        return (
            f"{span}: too few to find a change, which takes {fit.FEWEST_NIGHTS}. "
            "For two runs, use rpmabench compare."
        )
    if not (count := len(events) + len(history.setbacks)):
        return f"{span}: no step or drift in {judged}."
    worse = sum(any(change.is_worse for change in event.changes) for event in events)
    worse += len(history.setbacks)
    return f"{span}: {units.counted(count, 'event')} in {judged}, {worse} for the worse."


def cautions(history: History) -> list[str]:
    """What the list of changes does not cover."""
    found = []
    if not history.is_dated and len(history.nights) > 1:
        undated = next(night.folder for night in history.nights if not night.start)
        found.append(f"{undated} does not say when it ran, so nights are in the order given.")
    if 0 < len(history.too_short) < len(history.series):
        few = units.counted(len(history.too_short), "metric")
        found.append(f"Not judged yet: {few} with under {fit.FEWEST_NIGHTS} nights.")
    if history.nights[-1].lacking:
        found.append(f"Measurements of the last night: {history.nights[-1].lacking_text}.")
    counts = Counter(caveat for own in history.nights[-1].caveats.values() for caveat in own)
    for caveat, count in counts.items():
        found.append(f"For {units.counted(count, 'point')} of the last night, {caveat.value}.")
    latest = len(history.nights) - 1
    if ended := sum(0 < latest - own.measured[-1] <= NIGHTS_MISSED for own in history.series):
        found.append(f"No value in the last night: {units.counted(ended, 'metric')}.")
    return found


def problems(history: History) -> list[str]:
    damage = (f"{night.folder}: {item}" for night in history.nights for item in night.damage)
    return [*history.left_out, *damage]


def entry(heading: str, details: Sequence[str], differences: Sequence[Difference]) -> list[str]:
    lines = [*details, *(f"Set-up: {shortened(str(d))}" for d in differences[:MOST_DIFFERENCES])]
    if more := differences[MOST_DIFFERENCES:]:
        lines.append(f"and {len(more)} more in the set-up")
    return [one_line(heading), *(f"    {one_line(line)}" for line in lines)]


def lines_of(history: History, event: Event) -> list[str]:
    """Each point with the metric that moved most."""
    points = [own for is_worse in (True, False) for own in event.by_point(is_worse).values()]
    lines = []
    for largest, *_ in points[:MOST_POINTS]:
        lines.append(f"{largest.name}: {largest.metric.title} {values(history, largest)}")
        lines += caveats_of(history, largest)
    if points[MOST_POINTS:]:
        lines.append(f"and {units.counted(len(points[MOST_POINTS:]), 'more point')}")
    lines += map(limit_words, event.limits)
    return entry(f"{title(history, event)}: {what_moved(history, event)}", lines, event.differences)


def as_text(history: History, page: Path) -> str:
    lines = []
    for own in history.setbacks:
        lines += entry(setback_words(history, own), [shortened(own.cause)], own.differences)
    for event in history.events + history.last_night:
        lines += lines_of(history, event)
    lines += map(one_line, [summary(history), *cautions(history), f"Page: {page}"])
    return "\n".join(lines)


def day_of(history: History, number: int) -> str | None:
    start = history.nights[number].start
    return start.date().isoformat() if start else None


def night_json(history: History, number: int) -> dict[str, object]:
    night = history.nights[number]
    return {"folder": str(night.folder), "start": night.start and night.start.isoformat()}


def change_json(history: History, change: Change) -> dict[str, object]:
    stored: dict[str, object] = {
        "point": change.subject.point_id,
        "name": change.name,
        "metric": change.subject.metric,
        "kind": change.kind,
        "date": day_of(history, change.night),
        "change_pct": change.change_pct,
        "low_pct": change.low_pct,
        "high_pct": change.high_pct,
        "before": change.before,
        "after": change.after,
        "worse": change.is_worse,
        "undone": change.is_undone,
        "emulated": history.emulated,
        "from": night_json(history, change.from_night),
        "to": night_json(history, change.to_night),
        "differences": list(map(str, change.differences)),
        "caveats": caveats_of(history, change),
    }
    if change.kind is Kind.DRIFT:
        stored["pct_a_night"] = change.pct_a_night
    return stored


def event_json(history: History, event: Event) -> dict[str, object]:
    place_of = {id(change): place for place, change in enumerate(history.changes)}
    return {
        "kind": event.kind,
        "from": night_json(history, event.from_night),
        "to": night_json(history, event.to_night),
        "summary": what_moved(history, event),
        "changes": sorted(place_of[id(change)] for change in event.changes),
        "limits": [
            {"point": own.point_id, "name": own.name, "before": own.before, "after": own.after}
            for own in event.limits
        ],
        "differences": list(map(str, event.differences)),
    }


def setback_json(history: History, setback: Setback) -> dict[str, object]:
    last_good, first, mended = setback.spell
    return {
        "kind": setback.lapse,
        "from": night_json(history, last_good),
        "to": night_json(history, first),
        "mended": None if mended is None else night_json(history, mended),
        "summary": setback_words(history, setback),
        "points": list(setback.points),
        "cause": setback.cause,
        "differences": list(map(str, setback.differences)),
    }


def as_json(history: History, page: Path) -> str:
    stored = {
        "format": inputs.FORMAT,
        "emulated": history.emulated,
        "page": str(page),
        "changes": [change_json(history, change) for change in history.changes],
        "unconfirmed": [change_json(history, change) for change in history.unconfirmed],
        "events": [event_json(history, event) for event in history.events],
        "setbacks": [setback_json(history, setback) for setback in history.setbacks],
        "metrics_judged": len(history.series) - len(history.too_short),
        "nights": [
            night_json(history, number) | {"lacking": night.lacking}
            for number, night in enumerate(history.nights)
        ],
        "left_out": problems(history),
    }
    return json.dumps(stored, indent=1)
