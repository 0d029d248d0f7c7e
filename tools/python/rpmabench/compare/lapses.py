# SPDX-License-Identifier: BSD-3-Clause
"""What can go wrong with a point apart from its speed, and on which nights it was so."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from rpmabench.compare.row import Comparison, Verdict
from rpmabench.model.measurement import State
from rpmabench.model.terms import Worded
from rpmabench.results.groups import Group

# A link that counts an error now and then has not begun to do so.
NIGHTS_WITHOUT_ERRORS = 10


class Lapse(Worded):
    FAILED = "failed", "failing"
    MISSING = "missing", "no longer measured"
    DURABILITY = "durability", "durability no longer established"
    ERRORS = "rdma_errors", "RDMA errors where there were none"


class Spell(NamedTuple):
    """Nights in a row with one lapse, by their numbers."""

    last_good: int
    first: int
    # The next night without it.
    mended: int | None


def causes_in(group: Group) -> dict[Lapse, str]:
    """A cause is empty where all is well. What the run does not show is absent."""
    done, broken = group.having(State.DONE), group.having(State.FAILED)
    found = {}
    if broken or done or group.is_past_saturation:
        found = {Lapse.MISSING: "", Lapse.FAILED: (broken[0].cause or "unknown") if broken else ""}
    elif absent := group.having(State.SKIPPED, State.MISSING):
        found[Lapse.MISSING] = absent[0].cause or "unknown"
    if verdicts := [m.verdict for m in done if m.verdict]:
        found[Lapse.DURABILITY] = next((own.doubt.value for own in verdicts if own.doubt), "")
    # A fault that the point asks for is meant to cause errors.
    if group.has_any(Lapse.ERRORS) and not group.point.fault:
        count = sum(m.values.get(Lapse.ERRORS, 0) for m in done)
        found[Lapse.ERRORS] = f"the cards counted {count:,.0f}" if count else ""
    return found


def spells(lapse: Lapse, nights: Sequence[Mapping[Lapse, str]]) -> Iterator[Spell]:
    """Takes the causes of each night. A point that never was well has no spell."""
    known = [number for number, causes in enumerate(nights) if lapse in causes]
    runs = [list(own) for _, own in groupby(known, lambda number: bool(nights[number][lapse]))]
    for place, own in enumerate(runs):
        if place and nights[own[0]][lapse]:
            good, later = runs[place - 1], runs[place + 1 :]
            is_habit = lapse is Lapse.ERRORS and place > 1 and len(good) < NIGHTS_WITHOUT_ERRORS
            if not is_habit:
                yield Spell(good[-1], own[0], later[0][0] if later else None)


def rows_of(runs: Sequence[Mapping[str, Group]], names: Sequence[str]) -> Iterator[Comparison]:
    """Takes the points of each run, NEW's last. One that failed or is missing has its row."""
    for key, group in runs[-1].items():
        nights = [causes_in(own[key]) if key in own else {} for own in runs]
        for lapse in (Lapse.DURABILITY, Lapse.ERRORS):
            for spell in spells(lapse, nights):
                if spell.mended is None and (cause := nights[-1].get(lapse)):
                    row = Comparison(group.name, verdict=Verdict.REGRESSION, group=key)
                    row.metric = lapse.value if lapse is Lapse.ERRORS else ""
                    row.since = names[spell.first] if spell.first < len(names) else None
                    since = f", since {row.since}" if row.since else ""
                    row.detail = f"{lapse.words}{since}: {cause}"
                    yield row
