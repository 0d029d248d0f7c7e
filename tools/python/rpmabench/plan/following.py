# SPDX-License-Identifier: BSD-3-Clause
"""Follows an agenda: has the sittings measure what they do not hold yet, while there is time."""

import math
import sys
import time
from collections.abc import Callable, Sequence

from rpmabench.model.measurement import Measurement, State
from rpmabench.plan import progress
from rpmabench.plan.agenda import Agenda, Batch, Turn
from rpmabench.plan.progress import ProgressLine
from rpmabench.plan.sitting import Sitting


class Deadline:
    """Tells whether more work would end in time, by how the plan has compared with the clock."""

    def __init__(self, limit_s: float | None) -> None:
        self.end = math.inf if limit_s is None else time.monotonic() + limit_s
        self.planned_s = self.taken_s = 0.0

    def allows(self, planned_s: float) -> bool:
        """The first batch always runs, so that each command gets further."""
        if not self.planned_s:
            return True
        return time.monotonic() + planned_s * self.taken_s / self.planned_s <= self.end

    def add(self, planned_s: float, taken_s: float) -> None:
        self.planned_s += planned_s
        self.taken_s += taken_s


class Following:
    def __init__(
        self,
        agenda: Agenda,
        sittings: Sequence[Sitting],
        deadline: Deadline,
        turn_to: Callable[[int], None] = lambda side: None,
    ) -> None:
        """turn_to is called with the side of each point, before that is measured."""
        self.agenda, self.sittings = agenda, sittings
        self.deadline, self.turn_to = deadline, turn_to
        # The turns of the last stage that there was no time for.
        self.left_undone: list[Turn] = []
        self.has_measured = False

    def note(self, turn: Turn, measurement: Measurement) -> None:
        self.sittings[turn.side].tally.add(turn.point, measurement)
        self.agenda.note(turn, measurement)

    def count(self, batch: Batch) -> None:
        for side, sitting in enumerate(self.sittings):
            sitting.count([turn.point for turn in batch if turn.side == side], batch[0].repeat)

    def lacking(self, batch: Batch) -> list[Turn]:
        """Notes the others."""
        stored = {turn: self.sittings[turn.side].stored(turn.point, turn.repeat) for turn in batch}
        lacking = [turn for turn in batch if stored[turn] is None]
        if lacking and self.agenda.needs_whole_batches:
            return list(batch)
        for turn, measurement in stored.items():
            if measurement:
                self.note(turn, measurement)
        if not lacking:
            self.count(batch)
        return lacking

    def expected_s(self, turn: Turn) -> int:
        return progress.expected_s(self.agenda.point(turn), self.sittings[turn.side].station.pair)

    def take(self, turn: Turn, line: ProgressLine) -> bool:
        """Returns whether it was run, and not skipped."""
        sitting = self.sittings[turn.side]
        measurement = sitting.skipped(turn.point, turn.repeat, self.agenda.needless(turn))
        was_run = measurement is None
        if measurement is None:
            self.turn_to(turn.side)
            # Where sides take turns, the news of each batch is the record of progress.
            if len(self.sittings) == 1 or sys.stderr.isatty():
                line.show(progress.label_of(self.agenda.point(turn)))
            measurement = sitting.measure(turn.point, turn.repeat)
        sitting.store(turn.point, measurement)
        self.note(turn, measurement)
        line.advance(was_run)
        if measurement.state is State.FAILED:
            line.close()
            print(f"  failed: {measurement.cause}", file=sys.stderr)
        return was_run

    def take_all(self, batch: Batch, turns: Sequence[Turn], line: ProgressLine) -> None:
        started = time.monotonic()
        ran = [turn for turn in turns if self.take(turn, line)]
        self.deadline.add(sum(map(self.expected_s, ran)), time.monotonic() - started)
        self.has_measured |= bool(ran)
        self.count(batch)
        for news in self.agenda.news(batch):
            line.close()
            print(news, file=sys.stderr)

    def run_stage(self, batches: Sequence[Batch]) -> None:
        waiting = [(batch, turns) for batch in batches if (turns := self.lacking(batch))]
        line = ProgressLine([self.expected_s(turn) for _, turns in waiting for turn in turns])
        try:
            for batch, turns in waiting:
                if self.left_undone or not self.deadline.allows(sum(map(self.expected_s, turns))):
                    self.left_undone += turns
                else:
                    self.take_all(batch, turns, line)
        finally:
            line.close()

    def run(self) -> None:
        for sitting in self.sittings:
            sitting.begin()
        for batches in self.agenda.stages():
            self.run_stage(batches)
            if self.left_undone:
                break
        for sitting in self.sittings:
            sitting.end()
