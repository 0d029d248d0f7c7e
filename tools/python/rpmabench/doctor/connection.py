# SPDX-License-Identifier: BSD-3-Clause
"""The check that facts cannot replace: a real connection, with flushed writes by each method."""

from collections.abc import Iterator
from dataclasses import replace

from rpmabench.drivers import driver_of
from rpmabench.hosts import steps
from rpmabench.hosts.attempt import Attempt
from rpmabench.hosts.shell import Shell
from rpmabench.model.finding import Check, Finding, Level
from rpmabench.model.measurement import About, Measurement, State
from rpmabench.model.media import Memory
from rpmabench.model.methods import WRITE_METHODS, Method
from rpmabench.model.pair import DdioRule, Hooks
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.model.suite import Suite
from rpmabench.model.terms import Polling
from rpmabench.util.inputs import CheckFailed

GRACE_S = 60
CONNECT_TIMEOUT_S = 30


def probe(method: Method) -> Point:
    """A few writes to DRAM, which changes nothing on the target."""
    given = (
        Point({"connect_timeout": CONNECT_TIMEOUT_S})
        .given(Point.method, method)
        .given(Point.memory, Memory.DRAM)
        .given(Point.busy_wait_polling, Polling.SLEEP)
        .given(Point.size_bytes, 1 << 20)
        .given(Point.ramp_time_s, 0)
        .given(Point.runtime_s, 0.2)
    )
    return driver_of(given).complete(given, "doctor")


def untouched(rig: Rig) -> Rig:
    """The pair without its hooks, its memory and its leave to switch DDIO."""
    targets = tuple(
        replace(target, hooks=Hooks(), memory={}, ddio=DdioRule.UNKNOWN)
        for target in rig.pair.targets
    )
    return replace(rig, pair=replace(rig.pair, targets=targets, hooks=Hooks()))


def finding_of(measurement: Measurement) -> Finding:
    method = measurement.ran.method.record.title
    if measurement.state is not State.DONE:
        fix = "see docs/troubleshooting.md; rping tells whether RDMA works at all"
        return Finding(Level.FATAL, Check.CONNECTION, f"{method}: {measurement.cause}", fix)
    text = f"{method} wrote and flushed"
    if measurement.conditions and "transport" in measurement.conditions.notes:
        text += f", through {measurement.conditions.notes['transport']}"
    return Finding(Level.OK, Check.CONNECTION, text)


def findings(shell: Shell, rig: Rig) -> Iterator[Finding]:
    rig, folder = untouched(rig), shell.work / "connection"
    points = {method.value: probe(method) for method in WRITE_METHODS}
    about = About(label="", suite=Suite("", "", False, (), points), pair=rig.pair, hosts=rig.facts)
    planner = steps.Planner(rig, folder, GRACE_S)
    try:
        for name, point in points.items():
            attempt = Attempt(shell, about, rig, folder, planner.prepare(name, point))
            yield finding_of(attempt.measure(point, 1))
    except CheckFailed as error:
        text = f"not tried: {str(error).splitlines()[0]}"
        yield Finding(
            Level.WARNING, Check.CONNECTION, text, "run doctor again when the pair is free"
        )
