# SPDX-License-Identifier: BSD-3-Clause
"""The events that are no change of speed: points that fail or vanish, or have another lapse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rpmabench.compare import lapses
from rpmabench.compare.lapses import Lapse, Spell
from rpmabench.history.nights import Night
from rpmabench.results import differences
from rpmabench.results.differences import Difference

NOT_PLANNED = {Lapse.MISSING: "the run has no point with these settings"}


@dataclass(frozen=True)
class Setback:
    """The points that had one lapse on the same nights."""

    lapse: Lapse
    spell: Spell
    # Their names, by their ids.
    points: dict[str, str]
    # These two are the first point's, on its first night.
    cause: str
    differences: list[Difference]


def setbacks_of(nights: Sequence[Night], names: Mapping[str, str]) -> list[Setback]:
    """The latest first. names are those of the points, by their ids."""
    found: dict[tuple[Lapse, Spell], Setback] = {}
    for point_id, name in names.items():
        causes = [night.lapses.get(point_id, NOT_PLANNED) for night in nights]
        for lapse in Lapse:
            for spell in lapses.spells(lapse, causes):
                good, bad = nights[spell.last_good], nights[spell.first]
                # Of a point that did not run, nothing but the run's own set-up is known.
                has_run = point_id if bad.circumstances.get(point_id) else ""
                changed = differences.between(good.set_up_of(has_run), bad.set_up_of(has_run))
                first = Setback(lapse, spell, {}, causes[spell.first][lapse], changed)
                found.setdefault((lapse, spell), first).points[point_id] = name
    return sorted(found.values(), key=lambda own: -own.spell.first)
