# SPDX-License-Identifier: BSD-3-Clause
"""The configurations that are correct on a pair: families, and the knobs that each of them has."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from rpmabench import drivers
from rpmabench.drivers.base import Unavailable
from rpmabench.hosts.steps import Planner
from rpmabench.model import durability
from rpmabench.model.durability import Doubt
from rpmabench.model.media import DEVICES, Memory, is_ram
from rpmabench.model.methods import WRITE_METHODS, Flusher, Method
from rpmabench.model.point import MAX_DEPTH, Point
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Commit, Polling, Transport
from rpmabench.suite.settings import Given
from rpmabench.util.inputs import InputError, round_up

# The first of each knob is where the search starts. A deep queue costs little at an offered load.
DEPTHS = (128, 32, 8, 1)
BATCHES = (MAX_DEPTH, 1)
COMMITS = (Commit.CHECKSUM, Commit.TAIL, Commit.ROTATING)
# What only a power cut can check. A candidate may rest on it, and the answer says so.
ACCEPTED = {None, *durability.CLAIMS, Doubt.NO_DOMAIN}
WITHOUT_RDMA: Sequence[Given] = (
    {"memory": Memory.DISK, "method": Method.DIRECT},
    {"memory": Memory.DISK, "method": Method.NVMEOF, "fabric": "tcp"},
)
# A drive takes only whole blocks.
BLOCK_BYTES = 4096


@dataclass(frozen=True)
class Demands:
    """What every candidate must do."""

    # The I/O, and whatever else the user has set. These go before the search's own.
    settings: Given
    appends: bool
    # How many hosts may be lost, with commits going on and nothing lost.
    survive: int
    allows_ram: bool


class Candidate(NamedTuple):
    """Its family's number, and the place of each knob."""

    family: int
    places: tuple[int, ...]

    def turned(self, knob: int, place: int) -> "Candidate":
        return self._replace(places=(*self.places[:knob], place, *self.places[knob + 1 :]))


def media_of(rig: Rig, allows_ram: bool) -> list[Memory]:
    """A whole drive is overwritten, so only --set chooses one."""
    named = [kind for kind in DEVICES if kind in rig.pair.target.memory]
    media = [Memory.PMEM] if rig.pair.has_pmem else []
    media += [kind for kind in named if kind.record.is_folder and not kind.record.is_pmem]
    return [*media, Memory.DRAM] if allows_ram else media


def families_of(rig: Rig, demands: Demands) -> Iterator[Given]:
    """These settings decide most of a configuration's cores, and of its latency."""
    named = Point(demands.settings).known(Point.memory)
    for memory, method in itertools.product(
        [named] if named else media_of(rig, demands.allows_ram), WRITE_METHODS
    ):
        family: Given = {Point.memory.name: memory, Point.method.name: method}
        if demands.appends:
            if method.record.mode is None:
                continue
            family |= {Point.method.name: Method.AOF, Point.mode.name: method.record.mode}
        if method.record.flusher is Flusher.CPU:
            yield from (family | {Point.busy_wait_polling.name: polling} for polling in Polling)
        else:
            yield family


def outlives(lost_hosts: int, point: Point, rig: Rig) -> bool:
    """Whichever machines are lost, a quorum of targets is left, and so is a copy of each write."""
    hosts = [rig.of(target) for target in rig.pair.targets[: point.targets]]
    quorum = point.quorum or point.targets
    to_lose_a_write = durability.fewest_machines(quorum, hosts)
    to_stop_commits = durability.fewest_machines(point.targets - quorum + 1, hosts)
    return lost_hosts < min(to_lose_a_write, to_stop_commits)


def quorums_of(rig: Rig, survive: int) -> list[Given]:
    """The fewest targets come first. A larger quorum than needed is never faster."""
    counts = range(2 * survive + 1, len(rig.pair.targets) + 1)
    sizes = ((count, size) for count in counts for size in range(survive + 1, count - survive + 1))
    found = [Point({Point.targets.name: count, Point.quorum.name: size}) for count, size in sizes]
    fewest = {point.targets: point for point in reversed(found) if outlives(survive, point, rig)}
    return [dict(fewest[count].values) for count in sorted(fewest)] or [dict(found[0].values)]


class Space:
    def __init__(self, rig: Rig, demands: Demands) -> None:
        self.rig, self.demands = rig, demands
        self.families = list(families_of(rig, demands))
        self.knobs: list[Sequence[Given]] = [
            [{Point.commit.name: commit} for commit in COMMITS] if demands.appends else [{}],
            [{Point.iodepth.name: depth} for depth in DEPTHS],
            [{Point.batch.name: batch} for batch in BATCHES],
            quorums_of(rig, demands.survive),
            # The default is librpma, wherever that works.
            [{}, {Point.transport.name: Transport.VERBS}],
        ]
        # Of each candidate that was looked at: why it is not correct here, or nothing.
        self.objections: dict[Candidate, str] = {}

    def point(self, candidate: Candidate) -> Point:
        """At the needed rate."""
        settings = dict(self.families[candidate.family])
        for knob, place in zip(self.knobs, candidate.places, strict=True):
            settings |= knob[place]
        return drivers.completed(Point(settings | self.demands.settings), "advise")

    def medium_of(self, point: Point) -> Memory | None:
        """Raises Unavailable if the pair cannot run it, or its method is not correct there."""
        point = replace(point, wishes=replace(point.wishes, correct_method=True))
        return Planner(self.rig, Path(), 0).prepare("", point).conditions.memory_kind

    def objection(self, candidate: Candidate) -> str:
        """Empty if it can run here, and is as safe as was asked."""
        try:
            point = self.point(candidate)
            kind = self.medium_of(point)
        except (InputError, Unavailable) as cause:
            return str(cause)
        if not outlives(self.demands.survive, point, self.rig):
            return f"its quorum does not outlive the loss of {self.demands.survive} hosts"
        if is_ram(kind):
            return "" if self.demands.allows_ram else "DRAM outlives no power cut; give --volatile"
        targets = map(self.rig.of, self.rig.pair.targets[: point.targets])
        doubts = {durability.memory_doubt(kind, facts) for facts in targets} - ACCEPTED
        return next((doubt.value for doubt in Doubt if doubt in doubts), "")

    def correct(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """What the user has set can make several the same, and then the first stands for them."""
        found: dict[str, Candidate] = {}
        for candidate in candidates:
            if candidate not in self.objections:
                self.objections[candidate] = self.objection(candidate)
            if not self.objections[candidate]:
                found.setdefault(self.point(candidate).make_id(), candidate)
        return list(found.values())

    def starts(self) -> list[Candidate]:
        places = (0,) * len(self.knobs)
        return self.correct([Candidate(family, places) for family in range(len(self.families))])

    def variations(self, candidate: Candidate, knob: int) -> list[Candidate]:
        places = range(len(self.knobs[knob]))
        return self.correct([candidate, *(candidate.turned(knob, place) for place in places)])

    def without_rdma(self) -> list[Point]:
        """The target's own disk, and NVMe/TCP to it, as far as the pair can run them."""
        own = Point(self.demands.settings).without(Point.memory)
        least, _, most = str(own.values.get("bsrange", own.block_size_bytes)).partition("-")
        size_bytes = round_up((int(least) + int(most or least)) // 2, BLOCK_BYTES)
        settings = {key: value for key, value in own.values.items() if key != "bsrange"}
        settings |= {Point.block_size_bytes.name: size_bytes, Point.iodepth.name: DEPTHS[0]}
        settings.setdefault(Point.readwrite.name, "write")
        found = []
        for path in WITHOUT_RDMA:
            with suppress(InputError, Unavailable):
                point = drivers.completed(Point(settings | path), "advise")
                self.medium_of(point)
                found.append(point)
        return found
