# SPDX-License-Identifier: BSD-3-Clause
"""perftest's tools, as the baseline of what the link itself can do."""

import math
import re
from abc import abstractmethod

from rpmabench.drivers import base
from rpmabench.drivers.base import Driver, Output, Unavailable, Unusable, Words, Work
from rpmabench.model import metrics
from rpmabench.model.allowance import Allowance
from rpmabench.model.measurement import Reading
from rpmabench.model.media import Memory
from rpmabench.model.metrics import Values
from rpmabench.model.pair import Host
from rpmabench.model.point import Point, Wishes
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Direction
from rpmabench.util.document import Damaged, Scalar

FIRST = (Point.block_size_bytes, Point.threads, Point.iodepth, Point.iterations)
FEWEST_ITERATIONS = 5
MOST_ITERATIONS = 100_000_000
MOST_EMULATED_ITERATIONS = 2000
# perftest's own two limits on how seldom it asks for a completion.
MOST_MODERATED_BYTES = 8192
MOST_IOS_FOR_A_COMPLETION = 100
# With so many, three quarters of the depth stay in flight.
COMPLETIONS_IN_A_QUEUE = 4
# For estimates of time.
USUAL_RATE_GBIT_S = 100.0
ROUND_TRIP_S = 2e-6
# iWARP, or a few switches, make a round trip this many times as long.
SLOWEST_FACTOR = 5
# With RDMA CM, perftest connects twice, and the client can come before the server listens again.
# This is librdmacm's name for the event that it then gets.
RACE_EVENT = "RDMA_CM_EVENT_REJECTED"
RESULT_TABLE = re.compile(r"^\s*#bytes.*\n(?:\D.*\n)*?\s*(\d[\d.\s]*?) *\t*\n", re.MULTILINE)


def iteration_s(point: Point, rate_gbit_s: float) -> float:
    return ROUND_TRIP_S + point.block_size_bytes * 8 / (rate_gbit_s * 1e9)


def link_rate_gbit_s(rig: Rig) -> float:
    rates = (rig.of(host).link.rate_gbit_s for host in (rig.pair.target, rig.pair.initiator))
    return min(filter(None, rates), default=USUAL_RATE_GBIT_S)


def ios_for_a_completion(point: Point) -> int:
    """Left alone, perftest asks for one in min(100, depth), and drains its queue to get it."""
    if point.block_size_bytes > MOST_MODERATED_BYTES:
        return 1
    return max(1, min(point.iodepth // COMPLETIONS_IN_A_QUEUE, MOST_IOS_FOR_A_COMPLETION))


def optional_flags(point: Point, rig: Rig) -> tuple[list[str], dict[str, Scalar]]:
    """The flags that not every perftest has, and what the result records of them."""
    target, initiator = (rig.of(host).software for host in (rig.pair.target, rig.pair.initiator))
    flags: list[str] = []
    notes: dict[str, Scalar] = {}
    # The engines must not use relaxed ordering, so a fair baseline does not either.
    if target.relaxed_ordering_flag and initiator.relaxed_ordering_flag:
        flags.append(target.relaxed_ordering_flag)
    notes["relaxed_ordering"] = "off" if flags else "perftest's default"
    if (tos := rig.pair.tos if point.tos is None else point.tos) is not None:
        if not (target.tos_flag and initiator.tos_flag):
            raise Unavailable("this perftest cannot set the ToS")
        flags.append(f"{target.tos_flag}={tos}")
        notes["tos"] = tos
    if ":" in rig.pair.target.address:
        if not (target.ipv6_flag and initiator.ipv6_flag):
            raise Unavailable("this perftest cannot connect to an IPv6 address")
        flags.append(target.ipv6_flag)
    return flags, notes


class Perftest(Driver):
    """Its one program is the tool that runs on both hosts."""

    settings = (*FIRST, Point.tos)
    package = "perftest"
    memory = Memory.DRAM
    # How many its result table has.
    columns: int

    def __init__(self, program: str, work: str, baseline: Direction | None) -> None:
        self.programs, self.work, self.baseline = (program,), work, baseline

    @abstractmethod
    def flags(self, point: Point, rig: Rig) -> list[str]: ...

    @abstractmethod
    def values(self, row: list[float]) -> Values: ...

    def notes(self, point: Point, rig: Rig) -> dict[str, Scalar]:
        """What the result records of its flags."""
        return {}

    def complete(self, given: Point, where: str) -> Point:
        """Unless iterations are given, the point lasts as long as fio's beside it."""
        duration_s = None if Point.iterations in given else given.runtime_s
        return Point(self.spelt_out(given, FIRST).values, Wishes(duration_s=duration_s))

    def words(self, ran: Point, values: Values) -> Words:
        return Words(ran.tool, self.work, ran.tool)

    def expected_s(self, point: Point) -> float:
        iterations = point.iterations * point.threads
        return point.wishes.duration_s or iterations * iteration_s(point, USUAL_RATE_GBIT_S)

    def shortened(self, point: Point, allowance: Allowance) -> Point:
        if self.expected_s(point) <= allowance.usual_s:
            return point
        return Point(point.values, Wishes(duration_s=allowance.usual_s))

    def iterations(self, point: Point, rig: Rig) -> int:
        """For each queue pair."""
        count = point.iterations
        if point.wishes.duration_s:
            count = round(point.wishes.duration_s / iteration_s(point, link_rate_gbit_s(rig)))
        if rig.emulated:
            count = min(count, MOST_EMULATED_ITERATIONS) // point.threads
        return max(FEWEST_ITERATIONS, min(count, MOST_ITERATIONS))

    def prepare(self, point: Point, rig: Rig) -> Work:
        target, initiator = rig.pair.target, rig.pair.initiator
        self.check_programs(rig, [target, initiator])
        flags, notes = optional_flags(point, rig)

        def command(host: Host) -> list[str]:
            link = rig.of(host).link
            words = [point.tool, f"--ib-dev={link.device}", f"--ib-port={link.port}", "-R", "-F"]
            return [*words, f"--size={point.block_size_bytes}", *self.flags(point, rig), *flags]

        server = {"listeners": 1, "allow": base.allowed_addresses(rig, [initiator])}
        sides = [
            base.job_side(rig, "server", target, command(target), server, ready=1),
            base.job_side(rig, "client", initiator, [*command(initiator), target.address]),
        ]
        each_s = iteration_s(point, link_rate_gbit_s(rig))
        estimate_s = point.wishes.duration_s or point.iterations * point.threads * each_s
        return Work(sides, Memory.DRAM, SLOWEST_FACTOR * estimate_s, notes | self.notes(point, rig))

    def lost_a_race(self, messages: str) -> bool:
        return RACE_EVENT in messages

    def read(self, point: Point, output: Output) -> Reading:
        with output.reading("client.out") as text:
            table = RESULT_TABLE.search(text)
            row = [float(word) for word in re.findall(r"\d+\.?\d*", table[1])] if table else []
            if len(row) < self.columns:
                raise Damaged("it holds no result table")
        values = {name: value for name, value in self.values(row).items() if value > 0}
        if values.keys() <= {"ios"} or "ios" not in values:
            raise Unusable(f"{point.tool} measured nothing; raise runtime or iterations")
        # The table counts the iterations of all queue pairs.
        ran = self.foreseen(point)
        ran = ran.given(Point.iterations, int(values["ios"]) // ran.threads)
        if self.baseline:
            values |= metrics.for_direction(self.baseline, values)
        return Reading(ran, values)


class Latency(Perftest):
    """Columns: bytes, iterations, least, most, median, mean, deviation, 99% and 99.9%, in µs."""

    columns = 9

    def flags(self, point: Point, rig: Rig) -> list[str]:
        """With --duration, it would print no percentiles."""
        return [f"--iters={self.iterations(point, rig)}"]

    def values(self, row: list[float]) -> Values:
        """It drops its slowest samples, so its "most" is not the highest latency."""
        percentiles = {"lat_p50_us": row[4], "lat_p99_us": row[7], "lat_p99.9_us": row[8]}
        return {"ios": row[1], "lat_mean_us": row[5], **percentiles}

    def foreseen(self, point: Point) -> Point:
        """It has one queue pair and one I/O in flight, whatever the point says."""
        return point.given(Point.threads, 1).given(Point.iodepth, 1)


class PingPong(Latency):
    round_trips = 0.5

    def words(self, ran: Point, values: Values) -> Words:
        action = f"{self.baseline or 'send'} to each other in turn"
        note = f"In {ran.tool} the hosts {action}, and it gives half a round trip."
        return Words(ran.tool, self.work, ran.tool, note)


class Bandwidth(Perftest):
    """Columns: bytes, iterations, peak and mean Gb/s, and millions of messages a second."""

    columns = 5

    def flags(self, point: Point, rig: Rig) -> list[str]:
        if point.wishes.duration_s:
            # It measures between two margins, in whole seconds.
            length = [f"--duration={math.ceil(point.wishes.duration_s) + 2}", "--margin=1"]
        else:
            length = [f"--iters={self.iterations(point, rig)}"]
        shape = [f"--qp={point.threads}", f"--tx-depth={point.iodepth}"]
        if not rig.as_published:
            shape.append(f"--cq-mod={ios_for_a_completion(point)}")
        return [*length, *shape, "--report_gbits"]

    def notes(self, point: Point, rig: Rig) -> dict[str, Scalar]:
        return {} if rig.as_published else {"cq_mod": ios_for_a_completion(point)}

    def values(self, row: list[float]) -> Values:
        iops = row[4] * 1e6
        # Some versions print two decimals, which is nothing at emulated speed.
        bandwidth = row[3] if row[3] >= 1 else iops * row[0] * 8 / 1e9
        return {"ios": row[1], "bw_gbit_s": bandwidth, "iops": iops}


DRIVERS = (
    Latency("ib_read_lat", "reads", Direction.READ),
    PingPong("ib_write_lat", "writes", Direction.WRITE),
    # What a message costs, such as GPSPM's request and its answer.
    PingPong("ib_send_lat", "SEND ping-pongs", None),
    Bandwidth("ib_read_bw", "reads", Direction.READ),
    Bandwidth("ib_write_bw", "writes", Direction.WRITE),
)
