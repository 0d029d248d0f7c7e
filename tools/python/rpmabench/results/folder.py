# SPDX-License-Identifier: BSD-3-Clause
"""Reads a result folder. Each number is derived from the raw files, every time."""

from dataclasses import replace
from pathlib import Path

from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Output, Unavailable, Unusable
from rpmabench.model import durability
from rpmabench.model.facts import UNKNOWN_HOST
from rpmabench.model.hidden import revealed
from rpmabench.model.measurement import About, Conditions, Measurement, Run, State
from rpmabench.results import run_file, sampled, state_file
from rpmabench.util import document
from rpmabench.util.document import Damaged


def point_folder(folder: Path, point: str, repeat: int) -> Path:
    return folder / "points" / Path(revealed(point)).name / str(repeat)


def with_output(bare: Measurement, folder: Path, name: str, about: About) -> Measurement:
    """Reads the output of a point whose sides ended well. It is done only if that is usable."""
    driver = driver_of(bare.ran)
    output = Output(folder, name, about.pair, bare.conditions or Conditions())
    try:
        done = replace(bare, **vars(driver.read(bare.ran, output)))
        done = sampled.added_to(done, output, driver.counts_packets)
    except Damaged as error:
        return replace(bare, state=State.UNREADABLE, cause=str(error))
    except Unusable as error:
        return replace(bare, state=State.FAILED, cause=str(error))
    except Unavailable as error:
        return replace(bare, state=State.SKIPPED, cause=str(error), skip=error.skip)
    if not done.writes:
        return done
    names = [host.name for host in about.pair.targets] if about.pair else ["target"]
    facts = [about.hosts.get(name, UNKNOWN_HOST) for name in names[: bare.ran.targets]]
    verdict = durability.assess_all(
        done.writes, output.conditions.ddio, facts, bool(about.emulated)
    )
    return replace(done, verdict=verdict)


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
