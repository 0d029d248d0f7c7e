# SPDX-License-Identifier: BSD-3-Clause
"""What one repeat of one point gave, and a run of them."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from itertools import accumulate
from pathlib import Path

from rpmabench.model.durability import DdioState, Verdict, Writes
from rpmabench.model.facts import HostFacts
from rpmabench.model.media import Memory
from rpmabench.model.metrics import CPU_METRICS, METRICS, Values
from rpmabench.model.pair import Pair
from rpmabench.model.point import Point
from rpmabench.model.suite import Suite
from rpmabench.model.terms import Worded
from rpmabench.util.document import Scalar


class State(StrEnum):
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"
    MISSING = "missing"
    UNREADABLE = "unreadable"


class Skip(StrEnum):
    """Why a point was skipped."""

    UNAVAILABLE = "unavailable"  # the pair cannot run it
    NEEDS_DDIO_ON = "needs DDIO on"
    NEEDS_DDIO_OFF = "needs DDIO off"
    BY_THE_TOOL = "by the tool"
    STEADY = "steady"  # the rounds before it reached steady state
    SATURATED = "saturated"  # a lower rate was already more than it could carry

    @property
    def is_needless(self) -> bool:
        """Earlier points have answered its question, so nothing is lacking."""
        return self in (Skip.STEADY, Skip.SATURATED)


class Caveat(Enum):
    """What a reader of the values must know. Each value is how a result words it."""

    STREAM_RULES = "the arrays are too small for STREAM's rules, so caches inflate this"
    CUT_SHORT = "the job was cut short of its runtime"
    MISSED_RATE = "it delivered less than the rate that was asked of it"
    UNSETTLED = "it had not settled when --max-time ended its ramp"
    LOST_TARGET = "a target was lost that was not meant to be"
    KERNEL_WARNED = "a host's kernel logged a warning while it ran"
    UNVERIFIED = "it made fewer writes than verify_backlog, so fio may have checked none"


@dataclass(frozen=True)
class Histogram:
    """Latencies in rising order, and how many I/Os had each."""

    latency_ns: "array[int]" = field(default_factory=lambda: array("q"))
    counts: "array[int]" = field(default_factory=lambda: array("q"))

    @staticmethod
    def of(bins: Counter[int]) -> "Histogram":
        order = sorted(bins)
        return Histogram(array("q", order), array("q", (bins[key] for key in order)))

    @staticmethod
    def sum_of(parts: Iterable["Histogram"]) -> "Histogram":
        bins: Counter[int] = Counter()
        for part in parts:
            bins.update(dict(zip(part.latency_ns, part.counts, strict=True)))
        return Histogram.of(bins)

    def percentile_us(self, percent: float) -> float:
        rank = percent / 100 * sum(self.counts)
        running = zip(self.latency_ns, accumulate(self.counts), strict=True)
        return next(ns for ns, at_most in running if at_most >= rank) / 1000


@dataclass(frozen=True)
class Second:
    """The latencies of all I/Os that completed in about one second of the measured time."""

    # From the end of the ramp.
    start_s: float
    length_s: float
    # Empty if none completed.
    histogram: Histogram


@dataclass(frozen=True)
class CpuSpan:
    """How busy a host was for a short while, on the same clock as a Second."""

    start_s: float
    length_s: float
    # Of one core.
    busy_pct: float


class Happening(Worded):
    """What can befall one of several targets. The run notes a fault and a server's return, and the
    client the rest."""

    FAULT = "fault", "the fault begins"
    LOST = "lost", "set aside"
    BACK = "back", "its server is back"
    JOINING = "joining", "catching up"
    LIVE = "live", "counts again"


@dataclass(frozen=True)
class Event:
    # On the same clock as a Second.
    time_s: float
    target: str
    kind: Happening


@dataclass(frozen=True)
class Timeline:
    """The bandwidth of each thread of `mem contend`, over time."""

    interval_s: float
    dram_gb_s: list[list[float]]
    nvm_gb_s: list[list[float]]


@dataclass(frozen=True)
class Conditions:
    """What held during a point, beside its settings."""

    ddio: DdioState = field(default_factory=DdioState)
    # The memory that the point was given.
    memory_kind: Memory | None = None
    # What the driver chose and the tools reported, such as the transport.
    notes: Mapping[str, Scalar] = field(default_factory=dict)
    # Its share of --max-time, if that was less than it asks for.
    allowed_s: float | None = None


@dataclass(frozen=True)
class Reading:
    """What a tool's output says."""

    # The point as it ran, which a template or the tool can make other than it was planned.
    ran: Point
    values: Values = field(default_factory=dict)
    writes: Writes | None = None
    caveats: tuple[Caveat, ...] = ()
    # Of total latency.
    histogram: Histogram = field(default_factory=Histogram)
    initiators: Mapping[str, Values] = field(default_factory=dict)
    timeline: Timeline | None = None


@dataclass(frozen=True, kw_only=True)
class Measurement(Reading):
    repeat: int
    state: State
    cause: str = ""
    skip: Skip | None = None
    start_unix_s: float | None = None
    end_unix_s: float | None = None
    # How often the point was started again, after a race in its tool.
    retries: int = 0
    conditions: Conditions | None = None
    # None if it did not write.
    verdict: Verdict | None = None
    seconds: Sequence[Second] = ()
    # By the target's name.
    target_cpu: Mapping[str, Sequence[CpuSpan]] = field(default_factory=dict)
    # In order of time.
    events: Sequence[Event] = ()

    @property
    def is_needless(self) -> bool:
        return self.skip is not None and self.skip.is_needless

    def has_enough_ios(self, name: str) -> bool:
        metric = METRICS[name]
        return self.values.get(metric.counted_by, 0) >= metric.ios_needed


@dataclass(frozen=True, kw_only=True)
class About:
    """All of a run but its measurements: run.json. Plain fio output knows little of it."""

    label: str
    suite: Suite
    emulated: bool | None = None
    repeats: int = 0
    version: str = ""
    # The command that gives the suite again, without --out and --repeat.
    command: tuple[str, ...] = ()
    start: str = ""
    end: str = ""
    pair: Pair | None = None
    hosts: Mapping[str, HostFacts] = field(default_factory=dict)
    # The fatal findings that the user overrode, in doctor's words.
    overridden: tuple[str, ...] = ()
    # What differed in the set-up when the run was resumed.
    resumed_with: tuple[str, ...] = ()
    # The user's notes, such as a commit.
    tags: Mapping[str, str] = field(default_factory=dict)
    # The points that stopped before `repeats`, as --until and ab let them, and how many each has.
    fewer_repeats: Mapping[str, int] = field(default_factory=dict)

    @property
    def is_advice(self) -> bool:
        """Its points are those that `advise` chose, and no suite's."""
        return self.suite.question.prefer is not None

    @property
    def is_loopback(self) -> bool:
        """The first target and the first initiator are one machine."""
        ends = [*self.pair.targets[:1], *self.pair.initiators[:1]] if self.pair else []
        machines = [self.hosts[end.name].shared_machine for end in ends if end.name in self.hosts]
        return len(machines) == 2 and machines[0] == machines[1] != ""

    def is_one_machine(self, measurement: Measurement) -> bool:
        return measurement.ran.method.record.is_local or self.is_loopback

    def cores(self, measurement: Measurement) -> float | None:
        """On all hosts. Each figure is of a whole host, so one machine counts once."""
        names = CPU_METRICS[1:] if self.is_one_machine(measurement) else CPU_METRICS
        if measurement.values.keys() >= set(names):
            return sum(measurement.values[name] for name in names) / 100
        return None

    def repeats_of(self, point: str) -> int:
        return self.fewer_repeats.get(point, self.repeats)


@dataclass(frozen=True)
class Run:
    folder: Path
    about: About
    measurements: Mapping[str, list[Measurement]]
    # Files that could not be read, and belong to no point.
    problems: tuple[str, ...] = ()
    # Files that are not damaged, and may be results, but are not read. Each with the reason.
    left_out: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.about.label

    @property
    def emulated(self) -> bool:
        return bool(self.about.emulated)

    @property
    def points(self) -> Mapping[str, Point]:
        return self.about.suite.points

    def done(self, point: str) -> list[Measurement]:
        return [m for m in self.measurements.get(point, []) if m.state is State.DONE]

    def ran(self, point: str) -> Point:
        """The point as it first ran, or else as it was planned."""
        return next((m.ran for m in self.done(point)), self.points[point])

    def samples(self, point: str, metric: str) -> list[float]:
        return [m.values[metric] for m in self.done(point) if metric in m.values]

    def damage(self) -> list[str]:
        everything = (m for repeats in self.measurements.values() for m in repeats)
        return [*self.problems, *(m.cause for m in everything if m.state is State.UNREADABLE)]
