# SPDX-License-Identifier: BSD-3-Clause
"""Turns a point into a step of the plan: its driver's sides, and what goes around them."""

from dataclasses import dataclass, replace
from pathlib import Path

from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Unavailable, Work
from rpmabench.model import durability
from rpmabench.model.durability import DdioState, Doubt
from rpmabench.model.measurement import Conditions, Skip
from rpmabench.model.pair import DdioRule, Hooks, Host, Target
from rpmabench.model.plan import (
    CONTROLLER,
    Ending,
    PlannedFault,
    Side,
    Step,
    host_command,
    launcher,
)
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Ddio, Fault

HOOK_LIMIT_S = 600
DDIO_LIMIT_S = 60
NEEDS_DDIO = {Ddio.ON: Skip.NEEDS_DDIO_ON, Ddio.OFF: Skip.NEEDS_DDIO_OFF}


@dataclass(frozen=True)
class Prepared:
    step: Step
    conditions: Conditions
    # The names of the sides that are hooks, whose output is a log.
    hooks: frozenset[str]
    fault: PlannedFault | None = None


def hold_sides(rig: Rig, removes_files: bool = True) -> list[Side]:
    """They keep other runs off each machine, and undo our changes there when we are gone.

    Where hosts share a machine, the first takes its lock, and the others start once it has.
    """
    sides, locked = [], set()
    for host in rig.pair.hosts:
        follows = rig.machine_of(host) in locked
        locked.add(rig.machine_of(host))
        given: dict[str, object] = {} if follows else {"lock": 1}
        if isinstance(host, Target):
            if removes_files:
                given |= {kind: path for kind, path in host.memory.items() if kind.record.is_folder}
            given["ddio_device"] = rig.ddio_device(host)
        command = host_command(host, "hold", given)
        sides.append(Side(f"hold-{host.name}", host, command, ready=1, follows=follows))
    return sides


def ddio_sides(rig: Rig, state: Ddio) -> list[Side]:
    sides = []
    for target in rig.pair.targets:
        if device := rig.ddio_device(target):
            command = host_command(target, "ddio", {"device": device, "state": state})
            name = f"{target.name}-ddio"
            sides.append(
                Side(name, target, command, 0, Ending.FIRST, {}, "/dev/null", DDIO_LIMIT_S)
            )
    return sides


def with_ddio(fault: PlannedFault, rig: Rig, state: Ddio) -> PlannedFault:
    """A boot undoes the switch, so that comes before the target's new server."""
    if fault.kind is not Fault.POWER or not fault.comeback:
        return fault
    own = [side for side in ddio_sides(rig, state) if side.host == fault.target]
    again = [replace(side, name=f"{side.name}-back") for side in own]
    return replace(fault, comeback=[*again, *fault.comeback])


def hook_sides(rig: Rig, point_id: str, folder: Path) -> tuple[list[Side], list[Side]]:
    """Those before the point, and those after it. This machine's are the outermost."""
    places: list[tuple[Host, Hooks, str]] = [(CONTROLLER, rig.pair.hooks, "")]
    places += [(target, target.hooks, f"{target.name}-") for target in rig.pair.targets]
    before: list[Side] = []
    after: list[Side] = []
    for host, hooks, prefix in places:
        variables = [f"RPMABENCH_POINT={point_id}"]
        if host is CONTROLLER:
            variables.append(f"RPMABENCH_POINT_DIR={folder}")
        for name, script, sides in (
            ("before_point", hooks.before_point, before),
            ("after_point", hooks.after_point, after),
        ):
            if script:
                command = host_command(host, "hook", {}, ["env", *variables, "sh", "-c", script])
                side = Side(prefix + name, host, command, ending=Ending.FIRST, limit_s=HOOK_LIMIT_S)
                sides.append(side)
    return before, after[::-1]


def check_ddio(point: Point, ddio: DdioState, rig: Rig) -> None:
    """A point runs with DDIO as it is, unless it or the study behind it is about DDIO."""
    wanted = point.ddio or Ddio.ON
    target = rig.of(rig.pair.target)
    is_about_ddio = point.wishes.ddio or (rig.as_published and ddio.state and target.has_ddio)
    if is_about_ddio and ddio.state is not wanted:
        state = f"has it {ddio.state}" if ddio.state else "does not say how it is set"
        cause = f"it needs DDIO {wanted}, and this pair cannot switch it and {state}"
        raise Unavailable(cause, NEEDS_DDIO[wanted])


def check_durable(point: Point, work: Work, ddio: DdioState, rig: Rig) -> None:
    """The engines take the server's word for direct write to PMem, so it must not be false."""
    if writes := driver_of(point).planned_writes(work, rig.pair.target):
        verdict = durability.assess_all(writes, ddio, map(rig.of, rig.pair.targets), rig.emulated)
        if verdict.doubt is Doubt.DDIO_ON:
            can_switch = all(own.ddio is DdioRule.SWITCH for own in rig.pair.targets)
            skip = Skip.UNAVAILABLE if can_switch or point.wishes.ddio else Skip.NEEDS_DDIO_OFF
            method = point.persistency.record.title
            raise Unavailable(f"{method} writes would not be durable: {verdict.doubt.value}", skip)


def listing(work: Work) -> str:
    """The file "sides" of a result: each command as it ran."""
    lines = []
    for side in work.sides:
        words = side.command.removeprefix(f"{launcher(side.host)} ")
        lines.append(f"{side.name} {side.host.name} {side.ready} {side.ending} {words}\n")
    return "".join(lines)


@dataclass(frozen=True)
class Planner:
    rig: Rig
    # Where a point is while it runs.
    folder: Path
    # How long a side may take past its time, before it counts as hung.
    grace_s: float
    # The suite reproduces a study that set DDIO for each series.
    as_published: bool = False

    def prepare(self, point_id: str, point: Point) -> Prepared:
        """Raises Unavailable."""
        rig = replace(self.rig.with_first_targets(point.targets), as_published=self.as_published)
        wanted = point.ddio or Ddio.ON
        driver_of(point).check_point(point)
        work = driver_of(point).prepare(point, rig)
        ddio = DdioState.worst_of(DdioState.of(t, rig.of(t), wanted) for t in rig.pair.targets)
        check_durable(point, work, ddio, rig)
        check_ddio(point, ddio, rig)
        before, after = hook_sides(rig, point_id, self.folder)
        *others, measured = work.sides
        measured = replace(measured, files={**measured.files, "sides": listing(work)})
        sides = [*before, *ddio_sides(rig, wanted), *others, measured]
        fault = work.fault and with_ddio(work.fault, rig, wanted)
        limit_s = int(work.longest_s + self.grace_s) + 1
        return Prepared(
            Step(sides, limit_s, after, pause=bool(fault), on_cue=fault.comeback if fault else ()),
            Conditions(ddio, work.memory_kind, work.notes),
            frozenset(side.name for side in (*before, *after)),
            fault,
        )
