# SPDX-License-Identifier: BSD-3-Clause
"""What every driver does, and what they share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

from rpmabench.model.allowance import Allowance
from rpmabench.model.durability import Writes
from rpmabench.model.measurement import Conditions, Reading, Skip
from rpmabench.model.media import Memory
from rpmabench.model.metrics import Values
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.model.plan import Ending, PlannedFault, Side, host_command
from rpmabench.model.point import SETTINGS, AnySetting, Point
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Direction
from rpmabench.util import document
from rpmabench.util.document import Damaged, Scalar

HUGE_PAGE_BYTES = 2 << 20


class Unavailable(Exception):
    """The point is skipped: this pair, or the tool on it, cannot run it."""

    def __init__(self, cause: str, skip: Skip = Skip.UNAVAILABLE) -> None:
        super().__init__(cause)
        self.skip = skip


class Unusable(Exception):
    """The point has failed: its tool ran, and says that it measured nothing or met an error."""


@dataclass(frozen=True)
class Work:
    """A point on one rig. The side named "client" comes last, and is the one that is measured."""

    sides: Sequence[Side]
    memory_kind: Memory | None
    # How long it takes at most, if nothing hangs.
    longest_s: float
    notes: Mapping[str, Scalar] = field(default_factory=dict)
    fault: PlannedFault | None = None

    @property
    def files(self) -> dict[str, str]:
        return {name: text for side in self.sides for name, text in side.files.items()}


@dataclass(frozen=True)
class Words:
    """What a page calls a point. A sentence reads "WORK of 4 KiB, by WAY"."""

    # For a legend, such as "APM" or "ib_read_lat".
    name: str
    # A plural, such as "random writes" or "SEND ping-pongs".
    work: str
    # Empty if there is nothing to say.
    way: str = ""
    # A sentence that a reader of the figures needs.
    note: str = ""


@dataclass(frozen=True)
class Output:
    """The folder of one repeat of a point."""

    folder: Path
    # What messages call it.
    name: str
    pair: Pair | None = None
    conditions: Conditions = field(default_factory=Conditions)

    @property
    def target(self) -> Target | None:
        return self.pair.target if self.pair else None

    @contextmanager
    def blaming(self, file: str) -> Iterator[None]:
        """Puts the file's name to any damage that is found."""
        try:
            yield
        except Damaged as error:
            raise Damaged(f"{Path(self.name, file)}: {error}") from error

    @contextmanager
    def reading(self, file: str) -> Iterator[str]:
        with self.blaming(file):
            yield document.read_text(self.folder / file)

    def texts(self, pattern: str) -> dict[str, str]:
        found = {}
        for path in sorted(self.folder.glob(pattern)):
            with self.reading(path.name) as text:
                found[path.name] = text
        return found


class Driver(ABC):
    """Owns all about one tool: its settings, programs, duration, sides, output and words."""

    # Those that it takes, beside "tool": Point's, or its own from `own_setting`.
    settings: tuple[AnySetting, ...]
    # It passes on each key that is no setting, as an option of fio.
    takes_fio_options = False
    # Those that its sides run, and that a host may lack.
    programs: tuple[str, ...] = ()
    # What to install for them.
    package = ""
    # Its I/Os cross the link, so the hosts' RDMA counters say something about the point.
    counts_packets = True
    needs_link = True
    # The memory that it always uses, whatever the pair has.
    memory: Memory | None = None
    # It measures bare verbs in this direction, as a baseline for the engines.
    baseline: Direction | None = None
    # How much of a round trip one of its latencies is.
    round_trips = 1.0

    @abstractmethod
    def complete(self, given: Point, where: str) -> Point:
        """Adds defaults and drops what the tool ignores, so that equal work is one point."""

    @abstractmethod
    def expected_s(self, point: Point) -> float:
        """How long it measures, as far as that is known without the hosts."""

    @abstractmethod
    def prepare(self, point: Point, rig: Rig) -> Work:
        """Raises Unavailable if the rig lacks what the point needs."""

    @abstractmethod
    def read(self, point: Point, output: Output) -> Reading:
        """Raises Damaged, Unusable, or Unavailable if the tool itself skipped the point."""

    def check_point(self, point: Point) -> None:  # noqa: B027
        """Raises Unavailable if no pair could run it. A sweep may pass through such points, so
        they are skipped and not refused."""

    def shortened(self, point: Point, allowance: Allowance) -> Point:
        """What to prepare in its place, to fit into this time. If nothing changes, the point."""
        fits = point.runtime_s <= allowance.usual_s
        return point if fits else point.given(Point.runtime_s, round(allowance.usual_s, 3))

    def words(self, ran: Point, values: Values) -> Words:
        """The values are those that were measured, if any."""
        return Words(ran.tool, "I/Os", ran.tool)

    def usual_metrics(self, point: Point) -> tuple[str, ...]:
        """What a sweep draws and the gate compares, where no suite says."""
        return ("lat_mean_us", "iops", "bw_gbit_s")

    def foreseen(self, point: Point) -> Point:
        """The point as it will run, as far as that is known without the hosts."""
        return point

    def takes(self, given: Point, key: str) -> bool | None:
        """Whether a user's setting counts. None leaves it to a look at the completed point."""
        return None

    def check_programs(self, rig: Rig, hosts: Sequence[Host]) -> None:
        for host, program in product(hosts, self.programs):
            if not rig.of(host).software.has(program):
                raise Unavailable(f"the {host.name} lacks {self.package or program}")

    def declares(self, key: str) -> bool:
        if key in by_name(self.settings):
            return True
        return self.takes_fio_options and key not in SETTINGS

    def planned_writes(self, work: Work, target: Target) -> Writes | None:
        """What the sides will write, if the tool promises anything for it."""
        return None

    def lost_a_race(self, messages: str) -> bool:
        """Whether a failure is a known race in the tool, which another try gets past."""
        return False

    def spelt_out(self, given: Point, first: tuple[AnySetting, ...]) -> Point:
        """The settings that this driver takes. Those named come first, at their defaults too."""
        values = {name: setting.default for name, setting in by_name(first).items()}
        for key, value in given.values.items():
            if not self.declares(key):
                continue
            setting = by_name(self.settings).get(key)
            if setting is None or setting.spelt_out or value != setting.default:
                values[key] = value
        return Point(values)


@cache
def by_name(settings: tuple[AnySetting, ...]) -> Mapping[str, AnySetting]:
    return {setting.name: setting for setting in (Point.tool, *settings)}


def job_side(
    rig: Rig,
    name: str,
    host: Host,
    command: Sequence[str],
    given: Mapping[str, object] | None = None,
    files: Mapping[str, str] | None = None,
    ready: int = 0,
    ending: Ending = Ending.ITSELF,
) -> Side:
    """A side that runs under `rpmabench host job`, which tools/host/job.sh describes."""
    link = rig.of(host).link
    keys = {"side": name, "device": link.device, "port": link.port, "interface": link.interface}
    usual = {**keys, "node": rig.numa_node(host), "follow_cpu": 1 if is_server(name) else None}
    given = {**usual, **(given or {})}
    line = host_command(host, "job", given, command)
    return Side(name, host, line, ready, ending, files or {}, barrier="barrier" in given)


def side_name(host: Host) -> str:
    """target and initiator run server and client, target2 runs server2, and so on."""
    if isinstance(host, Target):
        return "server" + host.name.removeprefix("target")
    return "client" + host.name.removeprefix("initiator")


def is_server(side: str) -> bool:
    return re.fullmatch(r"server\d*", side) is not None


def is_client(side: str) -> bool:
    return side.startswith("client")


def allowed_addresses(rig: Rig, initiators: Sequence[Host]) -> str:
    """Those that a server lets in: where the hosts' routes start, and what the pair file says."""
    addresses: list[str] = []
    for host in initiators:
        if not (own := list(filter(None, [*rig.of(host).link.source_addresses, host.address]))):
            raise Unavailable(
                f"the {host.name}'s address is not known, so no server can tell it from a "
                "stranger; give it an address in the pair file"
            )
        addresses += own
    return ",".join(dict.fromkeys(addresses))


def memory_kind(wanted: Memory, target: Target, needs_file: bool = False) -> Memory:
    kind = wanted.among(target.memory, needs_file)
    if kind.record.place and kind not in target.memory:
        lacking = kind if wanted.record.place or needs_file else wanted.record.title
        raise Unavailable(f"the pair file gives the {target.name} no {lacking}")
    return kind


def share_bytes(size_bytes: int, shares: int, target: Target) -> int:
    """A size, made smaller if the pair file limits the sum."""
    most = target.max_size_bytes // shares
    if not most:
        return size_bytes
    whole_pages = most - most % HUGE_PAGE_BYTES
    return min(size_bytes, whole_pages or most)
