# SPDX-License-Identifier: BSD-3-Clause
"""Reads what `rpmabench mem --json` printed as if it were a run, so that it can be drawn."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rpmabench.drivers import mem
from rpmabench.drivers.base import Unavailable, Unusable
from rpmabench.model.measurement import About, Measurement, Run, State
from rpmabench.model.media import Memory
from rpmabench.model.point import AnySetting, Point
from rpmabench.model.setting import Value
from rpmabench.model.suite import Figure, FigureKind, Series, Suite, X
from rpmabench.model.terms import MemTest
from rpmabench.util import document, inputs
from rpmabench.util.document import Damaged, Node
from rpmabench.util.inputs import InputError
from rpmabench.util.user_files import MAX_FILE_BYTES

TITLE = "Local memory"
# By the field "memory". A file that is not on DAX is in the page cache, which is DRAM.
MEMORIES = {"Device DAX": Memory.DEVDAX, "File System DAX": Memory.FSDAX}
PLAIN_FILE = "a file, not PMem"


@dataclass(frozen=True)
class Drawing:
    title: str
    # The setting that each field of a row stands for. The first is the axis.
    fields: Mapping[str, AnySetting]
    more_metrics: tuple[str, ...] = ()
    kind: FigureKind = FigureKind.LINES

    @property
    def axis(self) -> str:
        return next(iter(self.fields.values())).name


DRAWINGS = {
    MemTest.STORE: Drawing(
        "Sequential stores",
        {"threads": Point.threads, "method": Point.store_method, "node": Point.node},
    ),
    MemTest.STREAM: Drawing("STREAM", {"threads": Point.threads, "stores": Point.stores}),
    MemTest.CONTEND: Drawing(
        "NVM threads beside DRAM threads",
        {"nvm_threads": Point.nvm_threads, "copy": Point.copy, "threads": Point.threads},
        kind=FigureKind.CONTENTION,
    ),
    MemTest.IDLE: Drawing(
        "Idle latency", {"size_bytes": mem.WORKING_SET}, ("latency_p99_ns", "latency_p99.9_ns")
    ),
    MemTest.LOADED: Drawing(
        "Latency under load",
        {"traffic_pct": mem.TRAFFIC_PCT, "traffic": mem.TRAFFIC, "threads": mem.TRAFFIC_THREADS},
    ),
    MemTest.PERSIST: Drawing(
        "The time to persist", {"persist_bytes": mem.PERSIST_BYTES, "method": mem.PERSIST_METHOD}
    ),
}


def json_files(path: Path) -> list[Path]:
    found = [path] if path.is_file() else sorted(path.glob("*.[jJ][sS][oO][nN]"))
    return [each for each in found if each.is_file()]


def load(path: Path) -> Node:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Damaged("it is over the limit of 16 MiB")
    root = document.read_json(path)
    if not {"test", "cache_bytes", "results"} <= root.table().keys():
        raise Damaged("it is not what `rpmabench mem --json` prints")
    return root


def is_mem_json(path: Path) -> bool:
    """Of a file, or of a folder with such a file at its top."""
    for each in json_files(path):
        with suppress(Damaged):
            return bool(load(each))
    return False


def test_of(root: Node, row: Node) -> MemTest:
    if root["test"].text() != "latency":
        return root["test"].member(MemTest)
    if "persist_bytes" in row:
        return MemTest.PERSIST
    return MemTest.IDLE if "size_bytes" in row else MemTest.LOADED


def point_of(root: Node, row: Node) -> Point:
    test, memory = test_of(root, row), root["memory"].text()
    values: dict[str, Value] = {
        Point.tool.name: "mem",
        Point.test.name: test,
        Point.memory.name: MEMORIES.get(memory, Memory.DRAM),
    }
    if memory == PLAIN_FILE:
        values["file"] = "not PMem"
    if root.get("pool", False).flag():
        values[Point.pool.name] = 1
    if memory == "DRAM":
        values[Point.memory_node.name] = root["numa_node"].whole()
    for field, setting in DRAWINGS[test].fields.items():
        assert setting.read
        try:
            values[setting.name] = setting.read(row[field].scalar(), row[field].place)
        except InputError as error:
            raise Damaged(str(error)) from error
    return Point(values)


def figure_of(test: MemTest, points: Mapping[str, Point], measured: set[str]) -> Figure:
    drawing = DRAWINGS[test]
    rows = [point.values for point in points.values()]
    keys = dict.fromkeys(key for row in rows for key in row if key != drawing.axis)
    telling = [key for key in keys if len({row.get(key) for row in rows}) > 1]
    lines: dict[str, dict[X, str]] = defaultdict(dict)
    for name, point in sorted(points.items(), key=lambda item: int(item[1].values[drawing.axis])):
        own = [(key, point.values[key]) for key in telling if key in point.values]
        words = [value if isinstance(value, str) else f"{key}={value}" for key, value in own]
        lines[" ".join(words) or point.memory][point.values[drawing.axis]] = name
    return Figure(
        id=test.value,
        title=drawing.title,
        note="",
        kind=drawing.kind,
        metrics=(*mem.TESTS[test].metrics, *(m for m in drawing.more_metrics if m in measured)),
        axis=drawing.axis,
        series=tuple(Series(str(family), "", line) for family, line in lines.items()),
    )


def figures_of(points: Mapping[str, Point], measured: set[str]) -> Iterator[Figure]:
    for test in DRAWINGS:
        if own := {name: point for name, point in points.items() if point.test is test}:
            yield figure_of(test, own, measured)


def read(path: Path) -> Run:
    """A file, or a folder of them. The same row in several files is its repeats."""
    found: dict[str, list[Measurement]] = defaultdict(list)
    problems: list[str] = []
    left_out: list[str] = []
    for file in json_files(path):
        try:
            root = load(file)
            inputs.check_format(root["format"].scalar(), file)
            for row in root["results"].elements():
                try:
                    reading = mem.read_row(Point({}), row)
                except (Unavailable, Unusable) as reason:
                    left_out.append(f"rows of {file.name}: {reason}")
                    continue
                point = point_of(root, row)
                repeats = found[point.make_id()]
                repeats.append(
                    Measurement(
                        repeat=len(repeats) + 1,
                        state=State.DONE,
                        ran=point,
                        values=reading.values,
                        caveats=reading.caveats,
                        timeline=reading.timeline,
                    )
                )
        except Damaged as error:
            problems.append(f"{file.name}: {error}")
    left_out = list(dict.fromkeys(left_out))
    if not found:
        detail = "".join(f"\n  {note}" for note in (*problems, *left_out))
        raise InputError(f"{path} holds no result of `rpmabench mem`{detail}")
    points = {name: repeats[0].ran for name, repeats in found.items()}
    measured = {name for repeats in found.values() for each in repeats for name in each.values}
    suite = Suite(TITLE, "", False, tuple(figures_of(points, measured)), points)
    about = About(label=path.stem if path.is_file() else path.resolve().name, suite=suite)
    return Run(path, about, dict(found), tuple(problems), tuple(left_out))
