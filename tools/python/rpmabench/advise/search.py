# SPDX-License-Identifier: BSD-3-Clause
"""The agenda of `advise`.

It gives each family a short try, and drops those that are clearly worse. It turns the knobs of the
others, one at a time. The best two are then measured in turn, as `ab` does, until one is better or
they are as good. Last come the loss of a target, their capacities, and the paths without RDMA.
"""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rpmabench.advise import figures
from rpmabench.advise.space import Candidate, Space
from rpmabench.model.allowance import Allowance
from rpmabench.model.measurement import About
from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.model.sizing import MAX_IOPS, Preference, Question
from rpmabench.model.suite import Figure, Series, X
from rpmabench.model.terms import Fault
from rpmabench.plan import bisection
from rpmabench.plan.agenda import Batch, Repeats, Turn
from rpmabench.plan.budget import Deadline, Task
from rpmabench.results import choice
from rpmabench.results.choice import Entry
from rpmabench.stats import sequential

Stages = Iterator[Sequence[Batch]]

# The hosts sample their CPUs twice a second, so a shorter try could not tell its cores.
LEAST_TRY_S = 3
# A try takes twice the time that its percentile needs: a third is its ramp, and arrivals vary.
TRY_MARGIN = 2


class Phase(NamedTuple):
    # It starts nothing after this share of the time,
    end: float
    # nor unless so many tries still fit: its own next ones, and those that the answer needs.
    tries: int


SEARCH, FINAL, CAPACITY = Phase(0.55, 9), Phase(0.75, 5), Phase(0.9, 2)
# A family is clearly worse past these ratios to the best, which its knobs are unlikely to mend.
MOST_CORES_RATIO, MOST_LATENCY_RATIO = 1.25, 3
# A second pass finds what only two knobs together can give.
PASSES = 2
MOST_FINAL_ROUNDS, ALPHA = 10, 0.05
# The last two are as good if neither can be better by this ratio.
AS_GOOD_RATIO = 1.05
# With --prefer headroom: the steps of the rate, each until it fails, and how many of the families
# that got furthest have their capacity found.
GROWTHS = (2, 1.25)
MOST_CLIMBERS = 4


def try_s(question: Question, rate: int) -> float:
    return max(LEAST_TRY_S, TRY_MARGIN * METRICS[question.metric].ios_needed / rate)


def is_settled(first: Entry, second: Entry, rounds: int) -> bool:
    """By the last rounds, in which the two were measured side by side."""
    pairs = zip(first.costs()[-rounds:], second.costs()[-rounds:], strict=False)
    bounds = sequential.bounds([math.log(b / a) for a, b in pairs if a and b], ALPHA)
    if bounds is None:
        return False
    return bounds.low > 0 or bounds.high < 0 or max(map(abs, bounds)) < math.log(AS_GOOD_RATIO)


class Search(Repeats):
    def __init__(
        self, about: About, space: Space, deadline: Deadline, chance: random.Random
    ) -> None:
        super().__init__(about)
        self.space, self.deadline = space, deadline
        self.question = about.suite.question
        self.need = self.question.need_iops or 0
        self.start_s, self.chance = deadline.clock(), chance
        # Each that this command has tried, by its configuration's digest.
        self.tried: dict[str, Candidate] = {}

    def has_time(self, phase: Phase) -> bool:
        used_s, limit_s = self.deadline.clock() - self.start_s, self.deadline.end - self.start_s
        each_s = used_s / max(1, sum(map(len, self.rungs.values())))
        return used_s < phase.end * limit_s and used_s + phase.tries * each_s <= limit_s

    def task(self, turn: Turn) -> Task:
        point = self.point(turn)
        time_s = try_s(self.question, point.offered_iops or self.need)
        return Task(point, allowance=None if point.fault else Allowance(time_s))

    def add(self, figure: Figure, line: Series, x: X, point: Point) -> list[Batch]:
        """Nothing is to be measured if it has been."""
        if (name := point.make_id()) in self.rungs:
            return []
        self.grow(self.suite.with_point(figure, line, x, point))
        return [[Turn(name, 1)]]

    def tries(self, candidates: Iterable[Candidate], rate: int) -> list[Batch]:
        batches = []
        for candidate in candidates:
            point = self.space.point(candidate).given(Point.offered_iops, rate)
            self.tried.setdefault(point.ladder(), candidate)
            batches += self.add(
                figures.candidates(self.question), figures.line_of(point), rate, point
            )
        return batches

    def knows(self, entry: Entry) -> bool:
        return entry.ladder.configuration.digest() in self.tried

    def candidate(self, entry: Entry) -> Candidate:
        return self.tried[entry.ladder.configuration.digest()]

    def ranking(self, rate: int, question: Question) -> list[Entry]:
        entries = choice.entries_of(self.rungs_so_far(), question, rate)
        return choice.ranked(filter(self.knows, entries))

    def family_bests(self, rate: int, question: Question) -> list[Entry]:
        by_family: dict[int, list[Entry]] = {}
        for entry in self.ranking(rate, question):
            by_family.setdefault(self.candidate(entry).family, []).append(entry)
        return choice.ranked(choice.ranked(own)[0] for own in by_family.values())

    @staticmethod
    def may_win(entry: Entry, best: Entry, question: Question) -> bool:
        to_beat_us = best.latency_us
        if best.meets and question.prefer is Preference.CORES:
            if entry.cost > MOST_CORES_RATIO * best.cost:
                return False
            to_beat_us = question.budget_us or entry.latency_us
        return entry.latency_us <= MOST_LATENCY_RATIO * to_beat_us

    def tuning(
        self, starts: Sequence[Candidate], rate: int, question: Question, passes: int
    ) -> Stages:
        yield self.tries(starts, rate)
        for knob in [*range(len(self.space.knobs))] * passes:
            bests = self.family_bests(rate, question)
            for entry in bests:
                if self.may_win(entry, bests[0], question) and self.has_time(SEARCH):
                    yield self.tries(self.space.variations(self.candidate(entry), knob), rate)

    def outgrowing(self) -> Stages:
        """Raises the rate while any family carries it, as other knobs are best near the limit.

        Each rate is a further pass over the knobs.
        """
        by_latency = replace(self.question, prefer=Preference.LATENCY)
        rate, carried, growths = self.need, 0, list(GROWTHS)
        starts = self.space.starts()
        able: list[Candidate] = []
        while growths and 0 < rate <= MAX_IOPS and self.has_time(SEARCH):
            yield from self.tuning(starts, rate, by_latency, 1)
            if leaders := [own for own in self.family_bests(rate, by_latency) if own.meets]:
                starts, carried = list(map(self.candidate, leaders)), rate
                able = [*starts, *able]
            else:
                growths.pop(0)
            rate = round(carried * growths[0]) if growths else 0
        climbers = list(dict.fromkeys(able))[:MOST_CLIMBERS]
        yield self.tries(climbers, self.need)
        yield from self.climbing(climbers)

    def again(self, entry: Entry) -> Turn:
        name = entry.ladder.series.points[self.need]
        return Turn(name, len(self.rungs[name]) + 1)

    def final(self) -> Stages:
        """If one of the two falls back, the next takes its place, and the count starts anew."""
        rivals: set[Candidate] = set()
        rounds = 0
        while two := [e for e in self.ranking(self.need, self.question)[:2] if e.meets]:
            if rivals != set(map(self.candidate, two)):
                rivals, rounds = set(map(self.candidate, two)), 0
            if len(two) == 1 or self.question.prefer is Preference.HEADROOM:
                is_over = rounds > 0
            else:
                is_over = rounds >= MOST_FINAL_ROUNDS or (
                    rounds > 0 and is_settled(two[0], two[1], rounds)
                )
            if is_over or not self.has_time(FINAL):
                return
            self.chance.shuffle(two)
            yield [[self.again(entry)] for entry in two]
            rounds += 1

    def climbing(self, candidates: Sequence[Candidate]) -> Stages:
        while self.has_time(CAPACITY):
            batches = []
            for entry in self.ranking(self.need, self.question):
                if self.candidate(entry) in candidates:
                    is_open = entry.ladder.limit is None
                    rate = (
                        2 * entry.capacity_iops if is_open else bisection.rate_between(entry.ladder)
                    )
                    if rate and rate <= MAX_IOPS:
                        batches += self.tries([self.candidate(entry)], rate)
            if not batches:
                return
            yield batches

    def losing_a_target(self, winner: Point) -> list[Batch]:
        point = winner.given(Point.fault, Fault.END)
        return self.add(figures.loss(self.question), figures.line_of(winner), Fault.END, point)

    def without_rdma(self) -> list[Batch]:
        figure, line = figures.without_rdma(self.question), Series("", "", {})
        points = self.space.without_rdma()
        return [batch for own in points for batch in self.add(figure, line, own.method, own)]

    def stages(self) -> Stages:
        yield self.repeats_of(list(self.suite.points))
        # Whatever an earlier command has repeated, a new point is planned once.
        self.sides = [replace(self.sides[0], repeats=1)]
        if self.question.prefer is Preference.HEADROOM:
            yield from self.outgrowing()
        else:
            yield from self.tuning(self.space.starts(), self.need, self.question, PASSES)
        yield from self.final()
        ranking = choice.finally_ranked(self.rungs_so_far(), self.question)
        best = [entry for entry in ranking[:2] if entry.meets and self.knows(entry)]
        if best and self.question.survive:
            yield self.losing_a_target(self.space.point(self.candidate(best[0])))
        yield from self.climbing([self.candidate(entry) for entry in best])
        yield self.without_rdma()
