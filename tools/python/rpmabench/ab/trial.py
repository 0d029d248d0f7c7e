# SPDX-License-Identifier: BSD-3-Clause
"""The agenda of `ab`: A and B in turn, in rounds, each point until it is decided."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rpmabench.ab import matches
from rpmabench.ab.matches import Match
from rpmabench.compare.row import FAILING, Comparison, Verdict
from rpmabench.model.measurement import About, Measurement, Run
from rpmabench.plan.agenda import Agenda, Batch, Turn, family_of, figures_only
from rpmabench.results.groups import Group, groups_of

A, B = 0, 1
# The chance that any interval of a whole trial ever misses the truth.
ALPHA = 0.05


@dataclass(eq=False)
class Bout:
    """Matches that are measured together: mostly one, but all the rungs of a ladder."""

    matches: list[Match] = field(default_factory=list)
    # The ids of its points on each side, in the order of their suite.
    points: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))


def bouts_of(sides: Sequence[About], groups: Sequence[Mapping[str, Group]]) -> list[Bout]:
    """Where a setting makes two points of one side into one, their matches share a bout."""
    a_points, b_points = (about.suite.points for about in sides)
    pairs = list(dict.fromkeys(matches.counterparts(sides[A].suite, sides[B].suite)))
    joined: dict[tuple[int, str], set[tuple[int, str]]] = {}
    for a, b in pairs:
        ends = (A, family_of(a_points[a])), (B, family_of(b_points[b]))
        union = {family for end in ends for family in joined.get(end, {end})}
        joined |= dict.fromkeys(union, union)
    bouts: dict[tuple[int, str], Bout] = {}

    def bout_of(side: int, name: str) -> Bout:
        family = family_of(sides[side].suite.points[name])
        return bouts.setdefault(min(joined[side, family]), Bout())

    for side, about in enumerate(sides):
        for name in about.suite.points:
            bout_of(side, name).points[side].append(name)
    firsts = {(a_points[a].group(), b_points[b].group()): a for a, b in pairs}
    for (key_a, key_b), name in firsts.items():
        bout_of(A, name).matches.append(Match(groups[A][key_a], groups[B][key_b]))
    return list(bouts.values())


def news_of(row: Comparison) -> str:
    if row.change_pct is None:
        return f"{row.point}: {row.verdict}"
    news = f"{row.point}: {row.metric} {row.change_pct:+.1f}%"
    if row.low_pct is not None:
        news += f" ({row.low_pct:+.1f}% to {row.high_pct:+.1f}%)"
    return news if matches.needs_rounds(row) else f"{news} {row.verdict}"


class Trial(Agenda):
    # Half a round from before an interruption would be set against the other half from after it.
    needs_whole_batches = True

    def __init__(
        self,
        sides: Sequence[About],
        limits: Mapping[str, float],
        most_rounds: int,
        chance: random.Random,
        is_slow_to_switch: bool = False,
    ) -> None:
        """If it is slow to switch, a round has all points of one side, and then the other's."""
        super().__init__(sides)
        self.limits, self.most_rounds = limits, most_rounds
        self.chance, self.is_slow_to_switch = chance, is_slow_to_switch
        self.groups = [groups_of(Run(Path(), about, {})) for about in sides]
        self.bouts = bouts_of(sides, self.groups)
        self.alpha = ALPHA / sum(len(bout.matches) for bout in self.bouts)
        self.bout_of = {name: bout for bout in self.bouts for name in bout.points[A]}

    def note(self, turn: Turn, measurement: Measurement) -> None:
        super().note(turn, measurement)
        group = self.groups[turn.side][self.point(turn).group()]
        group.measurements.append(figures_only(measurement))

    def rows_of(self, bout: Bout) -> list[Comparison]:
        return [row for own in bout.matches for row in own.rows(self.limits, self.alpha)]

    def rows(self) -> list[Comparison]:
        return [row for bout in self.bouts for row in self.rows_of(bout)]

    def is_open(self, bout: Bout) -> bool:
        """One row that is worse decides its point."""
        for own in bout.matches:
            rows = own.rows(self.limits, self.alpha)
            is_worse = any(row.verdict is Verdict.REGRESSION for row in rows)
            if not is_worse and any(map(matches.needs_rounds, rows)):
                return True
        return False

    def orders(self) -> Iterator[tuple[int, int]]:
        """Of each two rounds, a coin chooses which one A starts, so neither side is first more."""
        while True:
            yield from self.chance.sample([(A, B), (B, A)], 2)

    def stages(self) -> Iterator[Sequence[Batch]]:
        bouts = self.bouts
        shared, own = self.orders(), {bout: self.orders() for bout in bouts}

        def batch(some: Sequence[Bout], order: Sequence[int], number: int) -> Batch:
            return [
                Turn(name, number, side)
                for side in order
                for bout in some
                for name in bout.points[side]
            ]

        for number in range(1, self.most_rounds + 1):
            if self.is_slow_to_switch:
                yield [batch(bouts, next(shared), number)]
            else:
                yield [batch([bout], next(own[bout]), number) for bout in bouts]
            if not (bouts := list(filter(self.is_open, bouts))):
                return

    def news(self, batch: Batch) -> list[str]:
        """Of each point, the row that decides it, or else the first that it is waiting for."""
        bouts = dict.fromkeys(self.bout_of[turn.point] for turn in batch if turn.side == A)
        lines = []
        for own in (own for bout in bouts for own in bout.matches):
            if rows := own.rows(self.limits, self.alpha):
                row = min(
                    rows, key=lambda r: (r.verdict not in FAILING, not matches.needs_rounds(r))
                )
                lines.append(f"round {batch[0].repeat}  {news_of(row)}")
        return lines
