# SPDX-License-Identifier: BSD-3-Clause
"""Has the shell run one point, and judges what it left."""

import shutil
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from rpmabench.drivers import driver_of
from rpmabench.hosts import marks
from rpmabench.hosts.faults import Injection
from rpmabench.hosts.marks import Said
from rpmabench.hosts.power import Cutter
from rpmabench.hosts.shell import Failure, Shell
from rpmabench.hosts.steps import Prepared, hold_sides
from rpmabench.model.measurement import About, Measurement, State
from rpmabench.model.plan import Plan
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.results import events
from rpmabench.results import folder as results
from rpmabench.util.document import Scalar
from rpmabench.util.inputs import CheckFailed

MOST_RETRIES = 9
MOST_STRANGERS_NAMED = 10


def note(text: str) -> None:
    """On a terminal, it takes the place of the line of progress."""
    start = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{start}  {text}", file=sys.stderr)


def empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def in_short(strangers: list[str]) -> str:
    named, rest = strangers[:MOST_STRANGERS_NAMED], strangers[MOST_STRANGERS_NAMED:]
    return ", ".join(named) + (f" and {len(rest)} more" if rest else "")


def check_held(shell: Shell, failure: Failure | None) -> None:
    """Without its hosts, no later point could run either."""
    if failure and failure.side.startswith("hold-"):
        said = marks.sort_out(shell.work, failure.side)
        raise CheckFailed(
            f"cannot hold the {failure.side.removeprefix('hold-')}: {said.text or 'no answer'}\n"
            "The pair is out of reach; run the same command again to go on."
        )


def reported_facts(said: dict[str, Said]) -> dict[str, Scalar]:
    """The measured side's go by their own names, and any other's after that side's."""
    return {
        key if side == "client" else f"{side}_{key}": value
        for side, words in said.items()
        for key, value in words.facts.items()
    }


@dataclass(frozen=True)
class Attempt:
    shell: Shell
    about: About
    rig: Rig
    # The plan's folder.
    folder: Path
    prepared: Prepared
    # For a point with a fault.
    cutter: Cutter | None = None

    def run_sides(self, repeat: int) -> tuple[Failure | None, dict[str, Said]]:
        empty(self.folder)
        step, fault = self.prepared.step, self.prepared.fault
        injection = fault and self.cutter and Injection(self.cutter, self.folder, fault)
        plan = Plan(self.rig.pair, self.folder, step, hold_sides(self.rig))
        failure = self.shell.run(plan, repeat, injection.play if injection else None)
        check_held(self.shell, failure)
        sides = [*step.sides, *step.on_cue, *step.afterwards]
        said = {side.name: marks.sort_out(self.folder, side.name) for side in sides}
        if injection and injection.problem and not failure:
            said["client"].errors.append(injection.problem)
        for side in sides:
            if strangers := list(said[side.name].strangers):
                note(f"the {side.host.name} turned away {in_short(strangers)}")
        for name in self.prepared.hooks:
            if (self.folder / f"{name}.out").exists():
                (self.folder / f"{name}.out").rename(self.folder / f"{name}.log")
        # A tool may take the host's signal for a good end.
        needed = [side.name for side in sides if not side.expendable]
        stopped = (Failure(name, 0) for name in needed if said[name].errors)
        return next(stopped, failure), said

    def cause_of(self, failure: Failure, said: dict[str, Said]) -> str:
        """A server may fail only because its client gave up, so what that said comes first."""
        if failure.side in self.prepared.hooks:
            return f"the {failure.side} command failed; see {failure.side}.log"
        own = said[failure.side]
        if not own.messages:
            # fio and perftest print some of their errors on stdout.
            printed = (self.folder / f"{failure.side}.out").read_text(errors="replace")
            own = replace(own, messages=f"\n{printed}".partition("\n{")[0].splitlines())
        cause = marks.cause_of(failure, own, self.prepared.step.limit_s)
        if failure.side != "client" and said["client"].text:
            return f"client: {said['client'].text}; {cause}"
        return cause

    def measure(self, point: Point, repeat: int) -> Measurement:
        start_unix_s = time.time()
        failure, said = self.run_sides(repeat)
        retries = 0
        while failure and retries < MOST_RETRIES:
            if not any(driver_of(point).lost_a_race(words.text) for words in said.values()):
                break
            retries += 1
            failure, said = self.run_sides(repeat)
        conditions = self.prepared.conditions
        bare = Measurement(
            repeat=repeat,
            state=State.DONE,
            ran=point,
            start_unix_s=start_unix_s,
            end_unix_s=time.time(),
            retries=retries,
            conditions=replace(conditions, notes={**conditions.notes, **reported_facts(said)}),
        )
        if failure:
            cause = self.cause_of(failure, said)
            return replace(bare, state=State.FAILED, cause=cause)
        measurement = results.with_output(bare, self.folder, "", self.about)
        if measurement.state is State.UNREADABLE:
            return replace(measurement, state=State.FAILED)
        for target in events.lost_unplanned(measurement.events):
            note(f"the {target} was lost, and the point went on without it")
        return measurement
