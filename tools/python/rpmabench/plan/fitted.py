# SPDX-License-Identifier: BSD-3-Clause
"""The agenda of `run --max-time`: the most telling points first, and then the neediest again."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rpmabench.model.allowance import ENDLESS_IOS
from rpmabench.model.measurement import About, Caveat, Measurement, State
from rpmabench.model.metrics import METRICS
from rpmabench.model.suite import Suite
from rpmabench.plan import bisection
from rpmabench.plan.agenda import Batch, Repeats, Turn, family_of
from rpmabench.plan.budget import Budget, Range, Task

# A point is measured again in the place of its first try, which must be worth that loss. The
# second factor is for the last of the time.
WORTHWHILE_GROWTHS = (2, 1.2)


def depths(count: int) -> list[int]:
    """For each place on an axis, when it is reached: both ends first, and then by halving."""
    found = [0] * count
    spans, depth = [(0, count - 1)], 1
    while spans := [(low, high) for low, high in spans if high - low > 1]:
        halves = []
        for low, high in spans:
            middle = (low + high) // 2
            found[middle] = depth
            halves += [(low, middle), (middle, high)]
        spans, depth = halves, depth + 1
    return found


def most_telling_first(suite: Suite) -> list[str]:
    """Each figure gets the ends of one line, then of the next, and only then what lies between.

    The rungs of a ladder and the rounds to steady state stay together, and in their order.
    """
    ranks: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    family = {name: family_of(point) for name, point in suite.points.items()}
    for figure_number, figure in enumerate(suite.figures):
        for line_number, line in enumerate(figure.series):
            for name, depth in zip(line.points.values(), depths(len(line.points)), strict=True):
                ranks[family[name]].append((depth, line_number, figure_number))
    first_rank = {own: (min(found), order) for order, (own, found) in enumerate(ranks.items())}
    return sorted(suite.points, key=lambda name: first_rank[family[name]])


def least_ios(suite: Suite) -> dict[str, int]:
    """What each point needs for the highest percentile that is drawn of it, or asked about."""
    found: dict[str, int] = defaultdict(int)
    for figure in suite.figures:
        names = [*figure.metrics, *([suite.question.metric] if figure.is_ladder else [])]
        needed = max((METRICS[name].ios_needed for name in names), default=0)
        for name in (name for line in figure.series for name in line.points.values()):
            found[name] = max(found[name], needed)
    return found


class Shortened(NamedTuple):
    """A measurement that had less time than its point asks for. The neediest sorts first."""

    has_settled: bool
    has_its_tails: bool
    is_steady: bool
    taken_s: float
    turn: Turn


class Fitted(Repeats):
    def __init__(self, about: About, budget: Budget) -> None:
        super().__init__(about)
        self.budget, self.least_ios = budget, least_ios(about.suite)
        self.shortened: dict[tuple[str, int], Shortened] = {}

    def grow(self, suite: Suite) -> None:
        super().grow(suite)
        self.least_ios = least_ios(suite)

    def task(self, turn: Turn) -> Task:
        return Task(self.point(turn), ENDLESS_IOS if turn.again else self.least_ios[turn.point])

    def note(self, turn: Turn, measurement: Measurement) -> None:
        super().note(turn, measurement)
        self.shortened.pop((turn.point, turn.repeat), None)
        conditions = measurement.conditions
        if measurement.state is State.DONE and conditions and conditions.allowed_s:
            self.shortened[turn.point, turn.repeat] = Shortened(
                Caveat.UNSETTLED not in measurement.caveats,
                measurement.values.get("ios", ENDLESS_IOS) >= self.least_ios[turn.point],
                conditions.notes.get("steady") != "no",
                (measurement.end_unix_s or 0) - (measurement.start_unix_s or 0),
                turn._replace(again=True),
            )

    def worth_another_try(self, growth: float) -> list[Turn]:
        """As many as can each have so much more time than before, or all that they ask for."""
        chosen: list[Turn] = []
        share_s = 0.0
        for own in sorted(self.shortened.values()):
            full_s = Range.of(self.point(own.turn)).full_s + self.budget.start_up_s
            wanted_s = max(share_s, min(growth * own.taken_s, full_s))
            if (len(chosen) + 1) * wanted_s <= self.budget.left_s:
                chosen.append(own.turn)
                share_s = wanted_s
        return chosen

    def stages(self) -> Iterator[Sequence[Batch]]:
        step = [Task(point) for point in bisection.likely_rungs(self.suite)] * self.sides[0].repeats
        steps_left = bisection.USUAL_STEPS
        planned = self.repeats_of(most_telling_first(self.suite))
        for batches in itertools.chain([planned], self.closing_in()):
            self.budget.reserved = step * max(0, steps_left)
            steps_left -= 1
            yield batches
            if not self.budget.allows(step):
                break
        self.budget.reserved = []
        for growth in WORTHWHILE_GROWTHS:
            yield [[turn] for turn in self.worth_another_try(growth)]
