# SPDX-License-Identifier: BSD-3-Clause
"""Reads a result folder. Each number is derived from the raw files, every time."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Output, Unavailable, Unusable
from rpmabench.model import durability
from rpmabench.model.durability import DdioState
from rpmabench.model.facts import UNKNOWN_HOST
from rpmabench.model.hidden import revealed
from rpmabench.model.measurement import About, Caveat, Event, Measurement, Run, State
from rpmabench.results import events, run_file, sampled, state_file
from rpmabench.util import document
from rpmabench.util.document import Damaged


def point_folder(folder: Path, point: str, repeat: int) -> Path:
    return folder / "points" / Path(revealed(point)).name / str(repeat)


def loss_caveats(bare: Measurement, happened: Sequence[Event]) -> list[Caveat]:
    """The engines also count the targets that are lost at the end, which has no time."""
    at_the_end = bare.conditions.notes.get("targets_lost", 0) if bare.conditions else 0
    is_unexplained = str(at_the_end) not in (("0", "1") if bare.ran.fault else ("0",))
    return [Caveat.LOST_TARGET] if is_unexplained or events.lost_unplanned(happened) else []


def with_warnings(measurement: Measurement, warnings: Sequence[str]) -> Measurement:
    """The first that has words is a note. The sides' samples hold them all."""
    if not warnings:
        return measurement
    if conditions := measurement.conditions:
        first = next((line for line in warnings if "cut here" not in line), warnings[0])
        shown = "".join(filter(str.isprintable, first))
        conditions = replace(conditions, notes={**conditions.notes, "kernel_warning": shown})
    caveats = (*measurement.caveats, Caveat.KERNEL_WARNED)
    return replace(measurement, conditions=conditions, caveats=caveats)


def with_output(bare: Measurement, folder: Path, name: str, about: About) -> Measurement:
    """Reads the output of a point whose sides ended well. It is done only if that is usable."""
    driver, conditions = driver_of(bare.ran), bare.conditions
    output = Output(folder, name, about.pair)
    if conditions:
        own = (conditions.memory_kind, conditions.notes, conditions.allowed_s)
        output = Output(folder, name, about.pair, *own)
    try:
        reading = driver.read(bare.ran, output)
        beside = sampled.read(output, reading.ran, driver.counts_packets)
    except Damaged as error:
        return replace(bare, state=State.UNREADABLE, cause=str(error))
    except Unusable as error:
        return replace(bare, state=State.FAILED, cause=str(error))
    except Unavailable as error:
        return replace(bare, state=State.SKIPPED, cause=str(error), skip=error.skip)
    verdict = None
    if reading.writes:
        ddio = conditions.ddio if conditions else DdioState()
        names = [host.name for host in about.pair.targets] if about.pair else ["target"]
        facts = [about.hosts.get(name, UNKNOWN_HOST) for name in names[: bare.ran.targets]]
        verdict = durability.assess_all(reading.writes, ddio, facts, bool(about.emulated))
    done = replace(
        bare,
        ran=reading.ran,
        verdict=verdict,
        values=reading.values | beside.values,
        caveats=(*reading.caveats, *loss_caveats(bare, beside.events)),
        histogram=reading.histogram,
        initiators=reading.initiators,
        timeline=reading.timeline,
        seconds=beside.seconds,
        target_cpu=beside.target_cpu,
        events=beside.events,
    )
    return with_warnings(done, beside.kernel_warnings)


def read_measurement(folder: Path, about: About, point_id: str, repeat: int) -> Measurement:
    point = about.suite.points[point_id]
    here = point_folder(folder, point_id, repeat)
    name = f"points/{here.parent.name}/{repeat}"
    if not (here / state_file.NAME).exists():
        return Measurement(repeat=repeat, state=State.MISSING, ran=point, cause="it has not run")
    try:
        stored = document.read_json(here / state_file.NAME)
        bare = state_file.from_json(stored, point, repeat, about)
    except Damaged as error:
        cause = f"{name}/{state_file.NAME}: {error}"
        return Measurement(repeat=repeat, state=State.UNREADABLE, ran=point, cause=cause)
    return with_output(bare, here, name, about) if bare.state is State.DONE else bare


def read_run(folder: Path) -> Run:
    about = run_file.read(folder)
    measurements = {
        point_id: [
            read_measurement(folder, about, point_id, repeat)
            for repeat in range(1, about.repeats_of(point_id) + 1)
        ]
        for point_id in about.suite.points
    }
    return Run(folder, about, measurements)
