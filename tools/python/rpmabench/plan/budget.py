# SPDX-License-Identifier: BSD-3-Clause
"""The time that a command has. A deadline stops it in time, and a budget shares the time out."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rpmabench.drivers import driver_of
from rpmabench.model.allowance import ENDLESS_IOS, Allowance
from rpmabench.model.measurement import Measurement, State
from rpmabench.model.pair import Pair
from rpmabench.model.point import Point
from rpmabench.plan import needless, progress

# No point is made shorter than this.
LEAST_S = 1.5
# What others have saved can make a point this many times as long as its share.
MOST_SHARES = 3
# To let go of the hosts.
CLEAR_UP_S = 0.5


class Task(NamedTuple):
    """A point that is waiting to be measured."""

    point: Point
    # It should not end early with fewer.
    least_ios: int = 0
    # For an agenda that sets the time of each point itself.
    allowance: Allowance | None = None


class Deadline:
    """Tells whether more work would end in time, by how the plan has compared with the clock."""

    def __init__(
        self, limit_s: float | None, pair: Pair, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.pair, self.clock = pair, clock
        self.end = math.inf if limit_s is None else clock() + limit_s
        self.planned_s = self.taken_s = 0.0

    def expected_s(self, task: Task) -> float:
        point = task.point
        if task.allowance:
            point = driver_of(point).shortened(point, task.allowance)
        return progress.expected_s(point, self.pair)

    def plan(self, tasks: Sequence[Task]) -> list[float]:
        """These come next. Returns how long each should take."""
        return list(map(self.expected_s, tasks))

    def allows(self, tasks: Sequence[Task]) -> bool:
        """The first batch always runs, so that each command gets further."""
        if not self.planned_s:
            return True
        planned_s = sum(map(self.expected_s, tasks))
        return self.clock() + planned_s * self.taken_s / self.planned_s <= self.end

    def allowance(self, task: Task) -> Allowance | None:
        """None lets it take all the time that it asks for."""
        return task.allowance

    def add(self, task: Task, measurement: Measurement | None, taken_s: float) -> None:
        """There is no measurement if it did not have to run."""
        if measurement:
            self.planned_s += self.expected_s(task)
            self.taken_s += taken_s


class Range(NamedTuple):
    """How short a point can be made, and how long it asks to be."""

    least_s: float
    full_s: float

    @staticmethod
    def of(point: Point) -> "Range":
        if needless.is_likely_needless(point):
            return Range(0, 0)
        driver = driver_of(point)
        shortest = driver.shortened(point, Allowance(LEAST_S))
        return Range(driver.expected_s(shortest), driver.expected_s(point))

    def at(self, share_s: float) -> float:
        return min(max(share_s, self.least_s), self.full_s)


class Budget(Deadline):
    """Each point gets an equal share, unless it asks for less or cannot be made so short.

    A point that ends early saves time, which later ones may take if they are not yet steady.
    """

    def __init__(
        self, limit_s: float, pair: Pair, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__(limit_s - CLEAR_UP_S, pair, clock)
        self.waiting: Counter[Range] = Counter()
        # What will come after the next plan, and needs its share too.
        self.reserved: Sequence[Task] = ()
        self.share_s = math.inf
        # What each point took beside its tool's own time. The first is a guess.
        self.start_ups, self.start_ups_s = 1, float(progress.start_up_s(pair))

    @property
    def left_s(self) -> float:
        return self.end - self.clock()

    @property
    def start_up_s(self) -> float:
        return self.start_ups_s / self.start_ups

    def cost_s(self, own: Range, share_s: float) -> float:
        return own.at(share_s) + self.start_up_s if own.full_s else 0

    def spare_s(self, share_s: float) -> float:
        """What is left at the end, if each point that waits takes this share."""
        costs_s = (count * self.cost_s(own, share_s) for own, count in self.waiting.items())
        return self.left_s - sum(costs_s)

    def fair_share_s(self) -> float:
        """The largest that fits, by bisection."""
        low, high = LEAST_S, max([LEAST_S, *(own.full_s for own in self.waiting)])
        if self.spare_s(high) >= 0:
            return math.inf
        while high - low > 0.001:
            middle = (low + high) / 2
            low, high = (middle, high) if self.spare_s(middle) >= 0 else (low, middle)
        return low

    def plan(self, tasks: Sequence[Task]) -> list[float]:
        ranges = [Range.of(task.point) for task in tasks]
        self.waiting = Counter([*ranges, *(Range.of(task.point) for task in self.reserved)])
        self.share_s = self.fair_share_s()
        return [self.cost_s(own, self.share_s) for own in ranges]

    def allows(self, tasks: Sequence[Task]) -> bool:
        """Only what would overrun by more than half of itself is left for the next command."""
        least_s = sum(self.cost_s(Range.of(task.point), LEAST_S) for task in tasks)
        return not self.planned_s or least_s / 2 <= self.left_s

    def allowance(self, task: Task) -> Allowance | None:
        fair_s = self.fair_share_s()
        # Initiators that ended at different times would not have measured the same load.
        if len(self.pair.initiators) > 1:
            return Allowance(fair_s)
        usual_s = fair_s if task.least_ios == ENDLESS_IOS else min(self.share_s, fair_s)
        if math.isinf(usual_s):
            return None
        saved_s = max(0, self.spare_s(usual_s))
        return Allowance(usual_s, min(usual_s + saved_s, MOST_SHARES * usual_s), task.least_ios)

    def add(self, task: Task, measurement: Measurement | None, taken_s: float) -> None:
        super().add(task, measurement, taken_s)
        self.waiting[Range.of(task.point)] -= 1
        if measurement and measurement.state is State.DONE:
            own_s = driver_of(task.point).expected_s(measurement.ran)
            self.start_ups += 1
            self.start_ups_s += max(0, taken_s - own_s)


def deadline_of(limit_s: float | None, repeats_until_narrow: bool, pair: Pair) -> Deadline:
    """With --until, the time limits the repeats, and each point keeps its length."""
    if limit_s is None or repeats_until_narrow:
        return Deadline(limit_s, pair)
    return Budget(limit_s, pair)
