# SPDX-License-Identifier: BSD-3-Clause
"""One go at a result folder: it measures single points, and stores each."""

import shutil
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from rpmabench.doctor import examine
from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Unavailable
from rpmabench.hosts import attempt
from rpmabench.hosts.attempt import Attempt
from rpmabench.hosts.steps import Planner, Prepared
from rpmabench.model.allowance import Allowance
from rpmabench.model.measurement import About, Measurement, Skip, State
from rpmabench.model.media import Place
from rpmabench.model.point import Point
from rpmabench.plan import resume
from rpmabench.plan.needless import Needless
from rpmabench.plan.station import Station
from rpmabench.results import folder as results
from rpmabench.results import run_file, state_file
from rpmabench.util.inputs import CheckFailed

REPLACED = "replaced"
LEAST_FREE_BYTES = 1 << 20


@dataclass
class Tally:
    """Of the whole folder, and not only of this sitting."""

    done: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: Counter[tuple[Skip | None, str]] = field(default_factory=Counter)

    def add(self, point_id: str, measurement: Measurement) -> None:
        if measurement.state is State.DONE:
            self.done += 1
        elif measurement.state is State.FAILED:
            self.failed.append(point_id)
        elif not measurement.is_needless:
            self.skipped[measurement.skip, measurement.cause] += 1


def check_space(out: Path) -> None:
    if shutil.disk_usage(out).free < LEAST_FREE_BYTES:
        raise CheckFailed(
            f"the disk that holds {out} is full; make room, and run the same command again to go on"
        )


class Sitting:
    def __init__(
        self, out: Path, wanted: About, station: Station, grace_s: float, keeps_label: bool = False
    ) -> None:
        """Writes nothing yet. With keeps_label, a run that is resumed keeps its own."""
        self.out, self.station, self.tally = out, station, Tally()
        rig = station.rig
        about = replace(
            wanted, emulated=rig.emulated, hosts=rig.facts, overridden=station.overridden()
        )
        if earlier := resume.earlier_run(out, about.suite, rig.pair):
            label = earlier.label if keeps_label else about.label
            about = resume.resumed(out, earlier, replace(about, label=label))
        self.about = about
        self.prepared: dict[str, Prepared] = {}
        self.unavailable: dict[str, Unavailable] = {}
        self.planner = Planner(rig, station.folder, grace_s, bool(about.suite.reference))
        self.prepare(about.suite.points)

    def prepare(self, points: Mapping[str, Point]) -> None:
        for point_id, point in points.items():
            try:
                self.prepared[point_id] = self.planner.prepare(point_id, point)
            except Unavailable as cause:
                self.unavailable[point_id] = cause
        self.keep_foreign_data()

    def keep_foreign_data(self) -> None:
        counts = [
            self.about.suite.points[name].targets
            for name, prepared in self.prepared.items()
            if (kind := prepared.conditions.memory_kind) and kind.record.place is Place.DEVICE
        ]
        touched = self.station.pair.targets[: max(counts, default=0)]
        examine.keep_foreign_data(self.station.findings, [target.name for target in touched])

    def begin(self) -> None:
        self.out.mkdir(exist_ok=True)
        check_space(self.out)
        run_file.write(self.out, self.about)
        shutil.rmtree(self.out / REPLACED, ignore_errors=True)

    def adopt(self, wanted: About) -> None:
        """Takes in the points that an agenda has added."""
        points = wanted.suite.points
        if not (new := {name: points[name] for name in points.keys() - self.about.suite.points}):
            return
        fewer = dict.fromkeys(new, wanted.repeats) if wanted.repeats < self.about.repeats else {}
        fewer |= self.about.fewer_repeats
        self.about = replace(self.about, suite=wanted.suite, fewer_repeats=fewer)
        self.prepare(new)
        run_file.write(self.out, self.about)

    def end(self) -> None:
        run_file.write(self.out, replace(self.about, end=resume.now()))

    def count(self, points: list[str], repeat: int) -> None:
        """Makes this repeat of these points a part of the result, if it was not planned as one."""
        if all(repeat <= self.about.repeats_of(name) for name in points):
            return
        counts = {name: self.about.repeats_of(name) for name in self.about.suite.points}
        counts |= {name: max(counts[name], repeat) for name in points}
        most = max(counts.values())
        fewer = {name: count for name, count in counts.items() if count < most}
        self.about = replace(self.about, repeats=most, fewer_repeats=fewer)
        run_file.write(self.out, self.about)

    def stored(self, point_id: str, repeat: int) -> Measurement | None:
        """What needs no second try. A point that the pair could not run does, if it now can."""
        earlier = results.read_measurement(self.out, self.about, point_id, repeat)
        is_final = earlier.is_needless or earlier.skip is Skip.BY_THE_TOOL
        if obstacle := self.unavailable.get(point_id):
            is_final |= (earlier.skip, earlier.cause) == (obstacle.skip, str(obstacle))
        return earlier if earlier.state is State.DONE or is_final else None

    def skipped(self, point_id: str, repeat: int, needless: Needless | None) -> Measurement | None:
        if unavailable := self.unavailable.get(point_id):
            skip, cause = unavailable.skip, str(unavailable)
        elif needless:
            skip, cause = needless
        else:
            return None
        attempt.empty(self.station.folder)
        return Measurement(
            repeat=repeat,
            state=State.SKIPPED,
            ran=self.about.suite.points[point_id],
            cause=cause,
            skip=skip,
            start_unix_s=time.time(),
            end_unix_s=time.time(),
        )

    def within(self, point_id: str, allowance: Allowance | None) -> Prepared:
        point = self.about.suite.points[point_id]
        if not allowance or (short := driver_of(point).shortened(point, allowance)) is point:
            return self.prepared[point_id]
        prepared = self.planner.prepare(point_id, short)
        allowed_s = round(allowance.usual_s, 3)
        return replace(prepared, conditions=replace(prepared.conditions, allowed_s=allowed_s))

    def measure(self, point_id: str, repeat: int, allowance: Allowance | None) -> Measurement:
        check_space(self.out)
        prepared, station = self.within(point_id, allowance), self.station
        once = Attempt(
            station.shell, self.about, station.rig, station.folder, prepared, station.cutter
        )
        try:
            measurement = once.measure(self.about.suite.points[point_id], repeat)
        except (CheckFailed, OSError):
            check_space(self.out)
            raise
        if measurement.state is State.FAILED:
            check_space(self.out)
        return measurement

    def store(self, point_id: str, measurement: Measurement) -> None:
        """A point appears by one rename."""
        state_file.write(self.station.folder, measurement)
        place = results.point_folder(self.out, point_id, measurement.repeat)
        place.parent.mkdir(parents=True, exist_ok=True)
        if place.exists():
            place.rename(self.out / REPLACED)
        self.station.folder.rename(place)
        shutil.rmtree(self.out / REPLACED, ignore_errors=True)
