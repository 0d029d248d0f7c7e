# SPDX-License-Identifier: BSD-3-Clause
"""The morning's summary: how the history differs from what it was one night earlier."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from rpmabench.history import changes, forms
from rpmabench.history.changes import History
from rpmabench.history.events import VAGUE_NIGHTS, Change, Event
from rpmabench.history.nights import Nights
from rpmabench.nights.fit import Kind
from rpmabench.results import differences
from rpmabench.results.differences import Difference
from rpmabench.util import table
from rpmabench.util.inputs import InputError

NEW, STILL_WRONG, MENDED, SET_UP = "New", "Still wrong", "Mended", "Set-up changes"
MOST_LINES, MOST_DIFFERENCES = 5, 2


def wrong_yesterday(history: History) -> list[Change]:
    # There may be no earlier night, or none with a value.
    with suppress(InputError):
        earlier = changes.history_of(Nights(history.nights[:-1], []), history.threshold_pct)
        return earlier.worse_within(len(earlier.nights))
    return []


def was_known(change: Change, known: Sequence[Change]) -> bool:
    """One more night can move a change's date a little."""
    earliest = change.from_night - VAGUE_NIGHTS
    return any(own.subject == change.subject and own.to_night > earliest for own in known)


def with_set_up(words: str, changed: Sequence[Difference]) -> str:
    shown = "; ".join(forms.shortened(str(item)) for item in changed[:MOST_DIFFERENCES])
    more = f"; and {len(changed) - MOST_DIFFERENCES} more" if changed[MOST_DIFFERENCES:] else ""
    return f"{words} (changed then: {shown}{more})" if changed else words


def moved(history: History, event: Event, some: Sequence[Change]) -> str:
    return f"{history.in_common(event, some)}: {forms.size_range(some)}"


def of_setbacks(history: History) -> Iterator[tuple[str, str]]:
    last = len(history.nights) - 1
    for setback in history.setbacks:
        words = forms.setback_words(history, setback)
        if setback.spell.mended == last:
            yield MENDED, words
        elif setback in history.standing_setbacks:
            words += f": {forms.shortened(setback.cause)}"
            if setback.spell.first == last:
                yield NEW, words
            else:
                yield STILL_WRONG, with_set_up(words, setback.differences)


def of_changes(history: History) -> Iterator[tuple[str, str]]:
    known = wrong_yesterday(history)
    recovering = {change.subject for change in history.unconfirmed if not change.is_worse}
    for event in history.events:
        worse = [change for change in event.changes if change.is_worse]
        if standing := [change for change in worse if not change.is_undone]:
            words, since = moved(history, event, standing), history.night_names[standing[0].night]
            if event.kind is Kind.DRIFT:
                words += f", drifting since {since}"
            else:
                words = with_set_up(f"{words} since {since}", event.differences)
            if all(change.subject in recovering for change in standing):
                words += ", but better in the last night"
            is_old = any(was_known(change, known) for change in standing)
            yield STILL_WRONG if is_old else NEW, words
        if mended := [change for change in worse if change.is_undone and was_known(change, known)]:
            since = history.night_names[mended[0].night]
            yield MENDED, f"{moved(history, event, mended)} from {since}, and now back"
    for event in history.last_night:
        if worse := [change for change in event.changes if change.is_worse]:
            yield NEW, f"{moved(history, event, worse)}, so far in the last night alone"


def of_set_up(history: History) -> Iterator[tuple[str, str]]:
    set_ups = [night.set_up for night in history.nights[-2:]]
    for item in differences.between(set_ups[0], set_ups[-1]):
        yield SET_UP, forms.shortened(str(item))


def sections(history: History) -> dict[str, list[str]]:
    """The lines under each heading that has any."""
    found: dict[str, list[str]] = {NEW: [], STILL_WRONG: [], MENDED: [], SET_UP: []}
    for heading, line in [*of_setbacks(history), *of_changes(history), *of_set_up(history)]:
        found[heading].append(forms.one_line(line).replace(" -> ", " → "))
    for lines in found.values():
        if more := lines[MOST_LINES:]:
            lines[MOST_LINES:] = [f"and {len(more)} more"]
    return {heading: lines for heading, lines in found.items() if lines}


def headline(history: History, found: dict[str, list[str]]) -> str:
    if NEW in found:
        words = "there is a new problem"
    elif STILL_WRONG in found:
        words = "no new problem, but some remain"
    elif history.nights[-1].lacking:
        words = f"measurements are lacking ({history.nights[-1].lacking_text})"
    elif len(history.too_short) == len(history.series):
        words = "too few nights to find a change"
    else:
        words = "no problem"
    emulated = " (emulated)" if history.emulated else ""
    return f"{history.night_names[-1]}{emulated}: {words}."


def as_markdown(history: History, found: dict[str, list[str]]) -> str:
    parts = [f"**{table.markdown_text(f'{history.title}, {headline(history, found)}')}**"]
    for heading, lines in found.items():
        parts += [f"{heading}:", "\n".join(f"- {table.markdown_text(line)}" for line in lines)]
    parts.append(table.markdown_text(" ".join([forms.summary(history), *forms.cautions(history)])))
    return "\n\n".join(parts) + "\n"
