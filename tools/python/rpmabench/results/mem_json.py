# SPDX-License-Identifier: BSD-3-Clause
"""Reads what `rpmabench mem --json` printed as if it were a run, so that it can be drawn."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rpmabench.drivers import mem
from rpmabench.drivers.base import Unavailable, Unusable
from rpmabench.model.measurement import Measurement, Run, State
from rpmabench.model.point import Point
from rpmabench.model.suite import Figure
from rpmabench.results import gathering, migration
from rpmabench.util import document, inputs
from rpmabench.util.document import Damaged, Node
from rpmabench.util.user_files import MAX_FILE_BYTES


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


def line_name(point: Point, keys: Collection[str]) -> str:
    own = [(key, point.values[key]) for key in keys if key in point.values]
    words = [value if isinstance(value, str) else f"{key}={value}" for key, value in own]
    return " ".join(words) or str(point.memory)


def figures_of(points: Mapping[str, Point], measured: Collection[str]) -> Iterator[Figure]:
    for kind, test in mem.TESTS.items():
        if own := {name: point for name, point in points.items() if point.test is kind}:
            axis = test.axis.name
            rows = [point.values for point in own.values()]
            keys = [key for key in gathering.differing(rows) if key != axis]
            names = {name: line_name(point, keys) for name, point in own.items()}
            series = gathering.series_of(gathering.rising_places(own, axis), names)
            metrics = (*test.metrics, *(tail for tail in test.tails if tail in measured))
            yield Figure(kind.value, test.title, "", test.kind, metrics, axis, series)


def measurement_of(output: Node, row: Node) -> Measurement:
    """A row that was skipped says so before it is asked for settings, which it may lack."""
    bare = Measurement(repeat=0, state=State.DONE, **vars(mem.read_row(Point({}), row)))
    return replace(bare, ran=mem.point_of(output, row))


def read(path: Path) -> Run:
    """A file, or a folder of them."""
    gathered = gathering.Gathering()
    for file in json_files(path):
        try:
            output = load(file)
            inputs.check_format(output["format"].scalar(), file)
            migration.of_mem(output)
            for row in output["results"].elements():
                try:
                    gathered.found.append(measurement_of(output, row))
                except (Unavailable, Unusable) as reason:
                    if (note := f"rows of {file.name}: {reason}") not in gathered.left_out:
                        gathered.left_out.append(note)
        except Damaged as error:
            gathered.problems.append(f"{file.name}: {error}")
    return gathered.run(path, "Local memory", figures_of, "result of `rpmabench mem`")
