# SPDX-License-Identifier: BSD-3-Clause
"""Follows an agenda: has the sittings measure what they do not hold yet, while there is time."""

import sys
from collections.abc import Callable, Sequence

from rpmabench.model.measurement import Measurement, State
from rpmabench.plan import progress
from rpmabench.plan.agenda import Agenda, Batch, Turn
from rpmabench.plan.budget import Deadline, Task
from rpmabench.plan.progress import ProgressLine
from rpmabench.plan.sitting import Sitting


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
        if any(turn.again for turn in batch):
            return list(batch)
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

    def tasks(self, turns: Sequence[Turn]) -> list[Task]:
        return [self.agenda.task(turn) for turn in turns if self.can_run(turn)]

    def can_run(self, turn: Turn) -> bool:
        return turn.point not in self.sittings[turn.side].unavailable

    def take(self, turn: Turn, line: ProgressLine) -> None:
        sitting, task = self.sittings[turn.side], self.agenda.task(turn)
        started = self.deadline.clock()
        measurement = sitting.skipped(turn.point, turn.repeat, self.agenda.needless(turn))
        was_run = measurement is None
        if measurement is None:
            self.turn_to(turn.side)
            # Where sides take turns, the news of each batch is the record of progress.
            if len(self.sittings) == 1 or sys.stderr.isatty():
                line.show(progress.label_of(task.point))
            measurement = sitting.measure(turn.point, turn.repeat, self.deadline.allowance(task))
            self.has_measured = True
        sitting.store(turn.point, measurement)
        self.note(turn, measurement)
        if self.can_run(turn):
            line.advance(was_run)
            taken_s = self.deadline.clock() - started
            self.deadline.add(task, measurement if was_run else None, taken_s)
        if measurement.state is State.FAILED:
            line.close()
            print(f"  failed: {measurement.cause}", file=sys.stderr)

    def take_all(self, batch: Batch, turns: Sequence[Turn], line: ProgressLine) -> None:
        for turn in turns:
            self.take(turn, line)
        self.count(batch)
        for news in self.agenda.news(batch):
            line.close()
            print(news, file=sys.stderr)

    def run_stage(self, batches: Sequence[Batch]) -> None:
        waiting = [(batch, turns) for batch in batches if (turns := self.lacking(batch))]
        line = ProgressLine(self.deadline.plan(self.tasks([t for _, own in waiting for t in own])))
        try:
            for batch, turns in waiting:
                if self.left_undone or not self.deadline.allows(self.tasks(turns)):
                    self.left_undone += turns
                else:
                    self.take_all(batch, turns, line)
        finally:
            line.close()

    def run(self) -> None:
        for sitting in self.sittings:
            sitting.begin()
        for batches in self.agenda.stages():
            for sitting, about in zip(self.sittings, self.agenda.sides, strict=True):
                sitting.adopt(about)
            self.run_stage(batches)
            if self.left_undone:
                break
        for sitting in self.sittings:
            sitting.end()
