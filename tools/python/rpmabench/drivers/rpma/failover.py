# SPDX-License-Identifier: BSD-3-Clause
"""The settings of a fault and of a log that goes on, which the librpma engines' driver takes."""

from collections.abc import Sequence
from dataclasses import replace

from rpmabench.drivers.base import Unavailable
from rpmabench.model.methods import Flusher
from rpmabench.model.pair import Target
from rpmabench.model.plan import PlannedFault, Side
from rpmabench.model.point import AnySetting, Point
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Fault
from rpmabench.util.inputs import InputError

OF_A_FAULT: tuple[AnySetting, ...] = (Point.fault_target, Point.fault_at_s, Point.fault_for_s)
SETTINGS: tuple[AnySetting, ...] = (Point.fault, *OF_A_FAULT, Point.reopen)
# The share of the runtime that comes before a fault, unless the point says.
USUAL_START = 1 / 3
FAULT_WORDS = {
    Fault.END: "the server of target {} is killed",
    Fault.SILENCE: "the server of target {} falls silent",
    Fault.POWER: "the power of target {} is cut",
}


def target_number(point: Point) -> int:
    return point.fault_target or point.targets


def start_s(point: Point) -> float:
    return USUAL_START * point.runtime_s if point.fault_at_s is None else point.fault_at_s


def complete(point: Point, where: str) -> Point:
    if not point.method.record.appends:
        point = point.without(Point.reopen)
    if not point.fault:
        for setting in OF_A_FAULT:
            point = point.without(setting)
    elif start_s(point) + (point.fault_for_s or 0) >= point.runtime_s:
        raise InputError(f"{where}: a fault must begin and end within the runtime; raise runtime")
    return point


def can_lose_a_target(point: Point) -> bool:
    return (point.quorum or point.targets) < point.targets


def check_point(point: Point) -> None:
    if (point.fault or point.reopen) and (point.fio or point.server_template):
        raise Unavailable("fault and reopen need rpmabench's own fio and server")
    if not point.fault:
        return
    if not can_lose_a_target(point):
        raise Unavailable("a fault needs a quorum that is less than the number of targets")
    if target_number(point) > point.targets:
        raise Unavailable(f"fault_target is {point.fault_target}, of {point.targets} targets")
    if point.fault is Fault.SILENCE and point.flusher is Flusher.CARD:
        method = point.persistency.record.title
        raise Unavailable(f"the NIC of a silent server still answers {method}; use fault=power")


def check_pair(point: Point, rig: Rig) -> None:
    if (point.fault or point.reopen) and len(rig.pair.initiators) > 1:
        raise Unavailable("fault and reopen need one initiator")
    if point.fault and rig.of(rig.pair.initiator).software.has_seconds is False:
        raise Unavailable("the initiator lacks rpmabench-seconds.so; run rpmabench deploy again")
    if point.fault is Fault.POWER:
        check_power(victim(point, rig), rig)


def check_power(target: Target, rig: Rig) -> None:
    if not target.power_cycle:
        raise Unavailable(f"the pair file gives the {target.name} no power_cycle")
    if obstacle := rig.goes_down_with(target, rig.pair.hosts):
        raise Unavailable(obstacle)
    if not rig.pair.may_cut_power:
        raise Unavailable(f"it would cut the {target.name}'s power; give --cut-power to allow that")


def victim(point: Point, rig: Rig) -> Target:
    return rig.pair.targets[target_number(point) - 1]


def planned(point: Point, rig: Rig, servers: Sequence[Side]) -> PlannedFault | None:
    if not point.fault:
        return None
    server = servers[target_number(point) - 1]
    is_replaced = point.fault is not Fault.SILENCE and point.fault_for_s is not None
    comeback = [replace(server, name=f"{server.name}-back")] if is_replaced else []
    target = victim(point, rig)
    return PlannedFault(
        point.fault, target, server.name, start_s(point), point.fault_for_s, comeback
    )


def sentence(point: Point) -> str:
    if point.reopen and not point.fault:
        return "The job continues a log that it has filled beforehand."
    if not point.fault:
        return ""
    what = FAULT_WORDS[point.fault].format(target_number(point))
    end = "for good" if point.fault_for_s is None else f"for {point.fault_for_s:g} s"
    return f"After {start_s(point):.3g} s, {what}, {end}."
