# SPDX-License-Identifier: BSD-3-Clause
"""What is to be measured next. An agenda is asked between points, and told what each one gave.

Every agenda leaves out what steady state or a saturated ladder has made needless. `Repeats` wants
a fixed number of each point, and `Fitted` the same within a time. Those of `run --until` and
`ab` go on until they have their answer.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rpmabench.model.measurement import About, Histogram, Measurement, Run
from rpmabench.model.point import Point
from rpmabench.model.suite import Suite
from rpmabench.plan import bisection
from rpmabench.plan.budget import Task
from rpmabench.plan.needless import Needless, Progress
from rpmabench.results import run_file

# Where no --max-time bounds an open question.
USUAL_MOST_REPEATS = 50


class Turn(NamedTuple):
    """One repeat of one point."""

    point: str
    repeat: int
    # The result that it belongs to. Only `ab` has a second.
    side: int = 0
    # It takes the place of what is stored.
    again: bool = False


# Turns that belong together. A limit on time ends the work only between two batches.
Batch = Sequence[Turn]


def family_of(point: Point) -> str:
    """The rungs of a ladder are repeated together, and so are the rounds to steady state."""
    return point.without(Point.round).ladder()


def figures_only(measurement: Measurement) -> Measurement:
    """Small enough to keep of every repeat."""
    return replace(measurement, histogram=Histogram(), timeline=None, seconds=(), target_cpu={})


def most_repeats(limit_s: float | None) -> int:
    return USUAL_MOST_REPEATS if limit_s is None else run_file.MAX_REPEATS


class Agenda(ABC):
    # A batch of which only a part is stored is measured again as a whole.
    needs_whole_batches = False

    def __init__(self, sides: Sequence[About]) -> None:
        self.sides = sides
        self.progress = [Progress() for _ in sides]

    @abstractmethod
    def stages(self) -> Iterator[Sequence[Batch]]:
        """Each stage is all that can be planned before the outcome of its batches is known."""

    def point(self, turn: Turn) -> Point:
        return self.sides[turn.side].suite.points[turn.point]

    def task(self, turn: Turn) -> Task:
        return Task(self.point(turn))

    def note(self, turn: Turn, measurement: Measurement) -> None:
        """It may have been measured just now, or by an earlier command."""
        self.progress[turn.side].add(self.point(turn), measurement)

    def needless(self, turn: Turn) -> Needless | None:
        return self.progress[turn.side].needless(self.point(turn), turn.repeat)

    def news(self, batch: Batch) -> list[str]:
        """What to tell the user once a batch has been measured."""
        return []


class Repeats(Agenda):
    """All points once, and then all again, so that a drift hits each of them alike."""

    def __init__(self, about: About) -> None:
        super().__init__([about])
        # Of each point with an offered load, by the repeat.
        self.rungs: dict[str, dict[int, Measurement]] = defaultdict(dict)

    @property
    def suite(self) -> Suite:
        return self.sides[0].suite

    def grow(self, suite: Suite) -> None:
        self.sides = [replace(self.sides[0], suite=suite)]

    def note(self, turn: Turn, measurement: Measurement) -> None:
        super().note(turn, measurement)
        if self.point(turn).offered_iops:
            self.rungs[turn.point][turn.repeat] = figures_only(measurement)

    def rungs_so_far(self) -> Run:
        measured = {name: list(own.values()) for name, own in self.rungs.items()}
        return Run(Path(), self.sides[0], measured)

    def repeats_of(self, points: Sequence[str]) -> list[Batch]:
        (about,) = self.sides
        return [
            [Turn(point, repeat)]
            for repeat in range(1, about.repeats + 1)
            for point in points
            if repeat <= about.repeats_of(point)
        ]

    def closing_in(self) -> Iterator[Sequence[Batch]]:
        while self.suite.bisects:
            suite, added = bisection.next_rungs(self.rungs_so_far())
            if not added:
                return
            self.grow(suite)
            yield self.repeats_of(added)

    def stages(self) -> Iterator[Sequence[Batch]]:
        yield self.repeats_of(list(self.suite.points))
        yield from self.closing_in()
