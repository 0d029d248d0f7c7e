# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench mem` on the target: its own memory, with no network."""

import statistics
from dataclasses import dataclass

from rpmabench.drivers import base
from rpmabench.drivers.base import Driver, Output, Unavailable, Unusable, Words, Work
from rpmabench.model.allowance import Allowance
from rpmabench.model.measurement import Caveat, Reading, Skip, Timeline
from rpmabench.model.media import Memory
from rpmabench.model.metrics import METRICS, STREAM_KERNELS, Values
from rpmabench.model.pair import Target
from rpmabench.model.point import AnySetting, Point
from rpmabench.model.rig import Rig
from rpmabench.model.setting import Value, between, one_of, own_setting
from rpmabench.model.suite import FigureKind
from rpmabench.model.terms import MemTest
from rpmabench.util import document, inputs
from rpmabench.util.document import Damaged, Node

RUNTIME_S = 5.0
# How slowly it may get its memory ready: allocating a file, and touching every page.
SLOWEST_SET_UP_BYTES_S = 200e6
PERSIST_METHODS = ("clwb", "clflushopt", "clflush", "non-temporal", "pmem_persist")


def whole_lines(value: object, where: str) -> int:
    size = inputs.size_bytes(value, where)
    if size % 64 or size > 1 << 20:
        raise inputs.InputError(f"{where}: '{value}' is not a multiple of 64, up to 1 MiB")
    return size


WORKING_SET = own_setting("working_set_bytes", inputs.size_bytes, 1 << 30, ("working_set",))
TRAFFIC = own_setting("traffic", one_of(["read", "write"]), "read")
TRAFFIC_PCT = own_setting("traffic_pct", between(0, 100), 100)
TRAFFIC_THREADS = own_setting("traffic_threads", between(1, 1023), None)
PERSIST_METHOD = own_setting("persist_method", one_of(PERSIST_METHODS), "clwb")
PERSIST_BYTES = own_setting("persist_bytes", whole_lines, 64)


@dataclass(frozen=True)
class Test:
    # The words that choose it on the command line.
    arguments: tuple[str, ...]
    # Its settings, and their flags.
    flags: dict[AnySetting, str]
    metrics: tuple[str, ...]
    work: str
    # Of the figure that draws a whole sweep, and the setting along its axis.
    title: str
    axis: AnySetting
    # The name of the setting that says how it works.
    way: str = ""
    note: str = ""
    kind: FigureKind = FigureKind.LINES
    # Drawn as well, where they were measured.
    tails: tuple[str, ...] = ()

    @property
    def fields(self) -> dict[AnySetting, str]:
        """The settings that a row of its output tells, each with its field. The axis is first."""
        told = (s for s in (self.axis, *self.flags) if s not in (Point.size_bytes, Point.pool))
        flags = {setting: self.flags[setting] for setting in told}
        return {s: SIZE_FIELDS.get(flag, flag[2:].replace("-", "_")) for s, flag in flags.items()}


# Any other field has the name of its flag.
SIZE_FIELDS = {"--size": "size_bytes", "--bytes": "persist_bytes"}
COMMON: tuple[AnySetting, ...] = (Point.test, Point.memory, Point.runtime_s, Point.memory_node)
SIZE: dict[AnySetting, str] = {Point.size_bytes: "--size"}
THREADS: dict[AnySetting, str] = {Point.threads: "--threads", **SIZE}
TESTS = {
    MemTest.STORE: Test(
        ("store",),
        {Point.store_method: "--method", Point.node: "--node", **THREADS},
        ("store_gb_s",),
        "sequential stores",
        "Sequential stores",
        Point.threads,
        Point.store_method.name,
    ),
    MemTest.STREAM: Test(
        ("stream",),
        {Point.stores: "--stores", Point.pool: "--pool", **THREADS},
        tuple(f"{kernel}_gb_s" for kernel in STREAM_KERNELS),
        "STREAM kernels",
        "STREAM",
        Point.threads,
        note="Threads take one core each, and only then the cores' other hyper-threads.",
    ),
    MemTest.CONTEND: Test(
        ("contend",),
        {Point.copy: "--copy", Point.nvm_threads: "--nvm-threads", Point.pool: "--pool", **THREADS},
        ("sum_gb_s", "dram_gb_s", "nvm_gb_s"),
        "copies in memory",
        "NVM threads beside DRAM threads",
        Point.nvm_threads,
        kind=FigureKind.CONTENTION,
    ),
    MemTest.IDLE: Test(
        ("latency",),
        {WORKING_SET: "--size"},
        ("latency_ns",),
        "dependent random loads",
        "Idle latency",
        WORKING_SET,
        tails=("latency_p99_ns", "latency_p99.9_ns"),
    ),
    MemTest.LOADED: Test(
        ("latency", "--loaded"),
        {TRAFFIC: "--traffic", TRAFFIC_PCT: "--traffic-pct", TRAFFIC_THREADS: "--threads", **SIZE},
        ("latency_ns", "traffic_gb_s"),
        "dependent random loads beside other threads' traffic",
        "Latency under load",
        TRAFFIC_PCT,
    ),
    MemTest.PERSIST: Test(
        ("latency", "--persist"),
        {PERSIST_METHOD: "--method", PERSIST_BYTES: "--bytes", **SIZE},
        ("persist_ns",),
        "persisted stores at random places",
        "The time to persist",
        PERSIST_BYTES,
        PERSIST_METHOD.name,
    ),
}
# Those that a point has at their defaults too, in the order that its id has them.
SPELT_OUT: dict[MemTest, tuple[AnySetting, ...]] = {
    MemTest.STORE: (Point.threads, Point.runtime_s, Point.store_method, Point.node),
    MemTest.STREAM: (Point.threads, Point.runtime_s, Point.stores, Point.pool),
    MemTest.CONTEND: (Point.threads, Point.runtime_s, Point.copy, Point.nvm_threads),
    MemTest.IDLE: (Point.runtime_s, WORKING_SET),
    MemTest.LOADED: (Point.runtime_s, TRAFFIC, TRAFFIC_PCT),
    MemTest.PERSIST: (Point.runtime_s, PERSIST_METHOD, PERSIST_BYTES),
}
OF_TESTS = tuple({setting: None for test in TESTS.values() for setting in test.flags})


def command(
    arguments: list[str], kind: Memory, target: Target, node: int | None = None
) -> list[str]:
    """On File System DAX it has a file of its own, so that it can run beside a server.
    DRAM comes from the given node, or else from the one that the pair file gives the target."""
    path = target.path_of(kind)
    if kind.record.is_folder:
        path += ".local"
    where = [f"--path={path}", "--overwrite"] if path else []
    node = target.memory_node if node is None else node
    if kind.record.is_ram and node is not None:
        where = [f"--memory-node={node}"]
    return ["rpmabench-mem", *arguments, *where, "--json"]


def first_result(text: str) -> Node:
    results = document.parse(text)["results"].elements()
    if not results:
        raise Damaged("it holds no result")
    return results[0]


def numbers(row: Node) -> list[float]:
    return [item.number() for item in row.elements()]


def load_values(text: str, runtime_s: float) -> Values:
    """The local load's rate while the remote job was measured, which is just before it ended."""
    result = first_result(text)
    rates, interval_s = numbers(result["timeline_gb_s"]), result.measured("interval_s")
    if not rates or not interval_s:
        raise Unusable("the local load measured nothing; raise runtime")
    return {"store_gb_s": statistics.median(rates[-max(1, int(runtime_s / interval_s)) :])}


def read_timeline(stored: Node) -> Timeline:
    dram, nvm = (list(map(numbers, stored[key].elements())) for key in ("dram_gb_s", "nvm_gb_s"))
    return Timeline(stored["interval_s"].number(), dram, nvm)


def read_row(point: Point, row: Node) -> Reading:
    if cause := row.get("skipped", "").text():
        raise Unavailable(cause, Skip.BY_THE_TOOL)
    values = {key: item.number() for key, item in row.items() if key in METRICS}
    if not any(value > 0 for value in values.values()):
        raise Unusable("rpmabench mem measured nothing; raise runtime")
    timeline = read_timeline(row["timeline"]) if "timeline" in row else None
    caveats = () if row.get("by_stream_rules", True).flag() else (Caveat.STREAM_RULES,)
    return Reading(point, values, caveats=caveats, timeline=timeline)


def point_of(output: Node, row: Node) -> Point:
    """The settings of one row of a sweep. The three kinds of latency differ in their axes."""
    name = output["test"].text()
    kinds = (kind for kind, own in TESTS.items() if own.arguments[0] == name)
    if not (test := next((k for k in kinds if TESTS[k].fields[TESTS[k].axis] in row), None)):
        raise row.wrong(f"a row of `rpmabench mem {name}`")
    memory, is_file = output["medium"].member(Memory), output["is_plain_file"].flag()
    values: dict[str, Value] = {"tool": "mem", Point.test.name: test, Point.memory.name: memory}
    if is_file:
        values["file"] = "not PMem"
    if output.get("pool", False).flag():
        values[Point.pool.name] = 1
    if memory.record.is_ram and not is_file:
        values[Point.memory_node.name] = output["numa_node"].whole()
    for setting, field in TESTS[test].fields.items():
        assert setting.read
        try:
            values[setting.name] = setting.read(row[field].scalar(), row[field].place)
        except inputs.InputError as error:
            raise Damaged(str(error)) from error
    return Point(values)


def flags_of(point: Point, target: Target) -> list[str]:
    found = []
    for setting, flag in TESTS[point.test].flags.items():
        value = point.known(setting)
        if value is None:
            continue
        if setting is WORKING_SET and base.share_bytes(value, 1, target) < value:
            raise Unavailable(f"the working set is over the {target.name}'s max_size")
        if setting is Point.size_bytes:
            value = base.share_bytes(value, 1, target)
        if setting is not Point.pool:
            found.append(f"{flag}={value}")
        elif value:
            found.append(flag)
    return [*found, f"--time={point.runtime_s}", "--skip-if-short"]


class Mem(Driver):
    settings = (*COMMON, *OF_TESTS)
    counts_packets = False
    needs_link = False

    def complete(self, given: Point, where: str) -> Point:
        given = given.unless_given(Point.runtime_s, RUNTIME_S)
        if given.local_threads:
            # A local load with no remote writes beside it.
            given = given.given(Point.threads, given.local_threads)
        for setting in OF_TESTS:
            if setting not in TESTS[given.test].flags:
                given = given.without(setting)
        if given.test is MemTest.CONTEND and not given.pool:
            given = given.without(Point.pool)
        if not given.memory.record.is_ram:
            # A device is on its own node.
            given = given.without(Point.memory_node)
        return self.spelt_out(given, (Point.test, Point.memory, *SPELT_OUT[given.test]))

    def expected_s(self, point: Point) -> float:
        return point.runtime_s

    def check_point(self, point: Point) -> None:
        if point.memory.record.is_drive:
            raise Unavailable("mem measures memory; for a drive, give method=direct")
        if point.pool and point.memory.record.is_ram:
            raise Unavailable("a pool needs a file, and cannot be in DRAM")

    def prepare(self, point: Point, rig: Rig) -> Work:
        target = rig.pair.target
        kind = base.memory_kind(point.memory, target, needs_file=bool(point.pool))
        arguments = [*TESTS[point.test].arguments, *flags_of(point, target)]
        line = command(arguments, kind, target, point.memory_node)
        # It pins its own threads.
        side = base.job_side(rig, "client", target, line, {"node": None})
        size = point.known(Point.size_bytes) or point.known(WORKING_SET) or 0
        return Work([side], kind, point.runtime_s + size / SLOWEST_SET_UP_BYTES_S)

    def read(self, point: Point, output: Output) -> Reading:
        if output.conditions.allowed_s:
            point = self.shortened(point, Allowance(output.conditions.allowed_s))
        with output.reading("client.out") as text:
            return read_row(point, first_result(text))

    def words(self, ran: Point, values: Values) -> Words:
        test = TESTS[ran.test]
        way = str(ran.values.get(test.way, ""))
        return Words(way or str(ran.test), test.work, way, test.note)

    def usual_metrics(self, point: Point) -> tuple[str, ...]:
        return TESTS[point.test].metrics
