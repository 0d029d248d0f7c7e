# SPDX-License-Identifier: BSD-3-Clause
"""A figure's lines and cells: means over repeats, their intervals, and their warnings."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from rpmabench.compare.row import Comparison
from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Words
from rpmabench.limits import Limit
from rpmabench.model import suite
from rpmabench.model.durability import Durability
from rpmabench.model.measurement import Caveat, Measurement, Run, Skip, State
from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.model.sizing import Question, rate_text
from rpmabench.model.suite import FigureKind, X
from rpmabench.model.terms import Memory
from rpmabench.report import units
from rpmabench.stats import intervals
from rpmabench.util import inputs

AXIS_TITLES = {
    Point.block_size_bytes.name: "block size",
    Point.step.name: "time in the capture, s",
    Point.cpu_load_pct.name: "target CPU load, %",
    Point.offered_iops.name: "offered I/Os a second",
    Point.iodepth.name: "depth",
    Point.nvm_threads.name: "threads on NVM",
    Point.template.name: "job",
    Point.scale.name: "depth scale",
    "working_set_bytes": "working set",
    Point.size_bytes.name: "size",
    "persist_bytes": "size",
    "traffic_pct": "traffic of the other threads, %",
}
COUNTED_AXES = {Point.threads.name: "thread", Point.targets.name: "target"}
# For a legend, or the end of a sentence.
SHORT_CAVEATS = {
    Caveat.MISSED_RATE: "missed its rate",
    Caveat.STREAM_RULES: "too small for STREAM's rules",
    Caveat.CUT_SHORT: "cut short",
    Caveat.LOST_TARGET: "lost a target",
}
# The source of a line that was published, and not measured.
PUBLISHED = -1
USUAL_SIZE_BYTES = 4096
LONE_TAILS = ("lat_p50_us", "lat_p99_us", "lat_p99.9_us")
DURABLE_STORES = ("pmem_memset_nodrain", "pmem_memset-nt")


class Ceiling(NamedTuple):
    value: float
    limit: Limit


@dataclass
class Cell:
    mean: float | None = None
    margin: float | None = None  # half the 95% confidence interval
    too_few: bool = False
    warnings: list[str] = field(default_factory=list)
    caveats: Sequence[Caveat] = ()
    # The gate's row for it, against the baseline.
    change: Comparison | None = None
    # The nearest, in the cell's own metric.
    ceiling: Ceiling | None = None

    @staticmethod
    def of(samples: Sequence[float]) -> "Cell":
        margin = intervals.of_mean(samples).margin if len(samples) > 1 else None
        return Cell(statistics.fmean(samples) if samples else None, margin)


@dataclass
class Line:
    name: str
    family: str
    variant: str
    source: int  # the number of its folder
    cells: dict[str, dict[X, Cell]]
    run: Run | None = None
    points: Mapping[X, str] = field(default_factory=dict)

    @property
    def first_point(self) -> Point | None:
        """As it ran."""
        return next((self.run.ran(point) for point in self.points.values() if self.run), None)


class Measured(NamedTuple):
    """A point of a line that has values."""

    line: Line
    run: Run
    x: X
    point: str

    @property
    def first(self) -> Measurement:
        return self.run.done(self.point)[0]

    @property
    def repeats(self) -> list[Measurement]:
        return self.run.done(self.point)

    def mean(self, metric: str) -> float | None:
        samples = self.run.samples(self.point, metric)
        return statistics.fmean(samples) if samples else None


@dataclass(frozen=True)
class Figure:
    spec: suite.Figure
    # The figure's id, made unique among those of all folders.
    name: str
    lines: Sequence[Line]
    question: Question = field(default_factory=Question)
    # Of the places on an axis of names, if it is not the one in which the lines have them.
    order: Sequence[X] = ()

    @cached_property
    def xs(self) -> list[X]:
        cells = [item for line in self.lines for row in line.cells.values() for item in row.items()]
        if self.spec.kind is FigureKind.STEADY:
            cells = [(x, cell) for x, cell in cells if cell.mean is not None]
        found = dict.fromkeys([*self.order, *(x for x, _ in cells)])
        return list(found) if any(isinstance(x, str) for x in found) else sorted(found)

    @property
    def emulated(self) -> bool:
        return any(line.run and line.run.emulated for line in self.lines)

    @property
    def axis_title(self) -> str:
        return AXIS_TITLES.get(self.spec.axis, self.spec.axis.replace("_", " "))

    def x_text(self, x: X) -> str:
        if isinstance(x, int) and self.spec.axis.endswith("_bytes"):
            return inputs.size_text(x)
        if isinstance(x, int) and self.spec.is_ladder:
            return rate_text(x)
        return f"{x:g}" if isinstance(x, float) else str(x)

    @property
    def lines_in_pairs(self) -> list[Line]:
        """A series of one run is followed by the same series of the others."""
        series = [(line.family, line.variant) for line in self.lines]
        return sorted(self.lines, key=lambda line: series.index((line.family, line.variant)))

    @property
    def places_with_values(self) -> list[tuple[Line, X]]:
        lines = self.lines_in_pairs
        return [
            (line, x)
            for x in self.xs
            for line in lines
            if any(row.get(x, Cell()).mean is not None for row in line.cells.values())
        ]

    @property
    def usual_x(self) -> X:
        """The place that stands for the figure where only one is shown."""
        is_by_size = self.spec.axis == Point.block_size_bytes.name
        return USUAL_SIZE_BYTES if is_by_size and USUAL_SIZE_BYTES in self.xs else self.xs[0]

    def of_run(self, run: Run) -> "Figure":
        return replace(self, lines=[line for line in self.lines if line.run is run])

    def metric_title(self, metric: str) -> str:
        is_beside_offer = self.spec.is_ladder and metric == "iops"
        return "IOPS delivered" if is_beside_offer else METRICS[metric].title

    def place(self, x: X) -> str:
        """Such as "depth 8"."""
        if self.spec.axis in COUNTED_AXES and isinstance(x, int):
            return units.counted(x, COUNTED_AXES[self.spec.axis])
        title, _, unit = self.axis_title.partition(", ")
        return f"{title} {self.x_text(x)} {unit}".strip()

    def name_of(self, item: Measured) -> str:
        """A point's line and place, as far as they tell it from the others."""
        if len(self.xs) == 1:
            return item.line.name
        return f"{item.line.name}, {self.place(item.x)}"

    def measured(self) -> list[Measured]:
        return [
            Measured(line, line.run, x, point)
            for line in self.lines
            for x, point in line.points.items()
            if line.run and line.run.done(point)
        ]


def words_of(m: Measurement) -> Words:
    return driver_of(m.ran).words(m.ran, m.values)


def method_name(point: Point) -> str:
    return driver_of(point).words(point, {}).name


def caveats_of(measurements: Iterable[Measurement]) -> list[Caveat]:
    return list(dict.fromkeys(caveat for m in measurements for caveat in m.caveats))


def marked(text: str, measurements: Iterable[Measurement]) -> str:
    """A text that rests on these measurements, with what its reader must know of them."""
    caveats = [SHORT_CAVEATS[caveat] for caveat in caveats_of(measurements)]
    return f"{text} ({', '.join(caveats)})" if caveats else text


def labels(runs: Sequence[Run]) -> list[str]:
    """Names that tell the folders apart: their labels, or else their names or their paths."""
    for names in (
        [run.label for run in runs],
        [run.folder.resolve().name for run in runs],
        [str(run.folder) for run in runs],
    ):
        if len(set(names)) == len(runs):
            return names
    return [f"{run.label} #{number}" for number, run in enumerate(runs, 1)]


def point_warnings(run: Run, point: str) -> list[str]:
    found, planned = [], run.points[point]
    for m in run.measurements.get(point, []):
        if m.state is not State.DONE and not m.is_needless:
            found.append(f"{m.state}: {m.cause}")
        if m.skip is Skip.SATURATED:
            found.append(f"not run: {m.cause}")
        # A job file of one's own is meant to differ from the plan.
        if m.ran.describe() != planned.describe() and Point.template not in planned:
            found.append(f"it ran as: {m.ran.describe()}")
        if m.values.get("retransmits") or m.values.get("rdma_errors"):
            found.append("packets were sent again, or the NIC counted errors")
        found += [caveat.value for caveat in m.caveats]
        # For an emulated pair this holds everywhere, and the figure says it once.
        is_open = m.verdict and m.verdict.durability is Durability.NOT_ESTABLISHED
        if m.verdict and m.verdict.doubt and is_open and not run.emulated:
            found.append(f"durability not established: {m.verdict.doubt.value}")
    return list(dict.fromkeys(found))


def cell(run: Run, point: str, metric: str) -> Cell:
    samples = run.samples(point, metric)
    result = Cell.of(samples)
    result.warnings, result.caveats = point_warnings(run, point), caveats_of(run.done(point))
    if samples and not all(m.has_enough_ios(metric) for m in run.done(point)):
        result.too_few = True
        result.warnings.append(
            f"too few samples: this percentile needs {METRICS[metric].ios_needed:,} I/Os, so it is "
            "in brackets, and drawn as an open marker"
        )
    return result


def line_of(runs: list[Run], source: int, spec: suite.Figure, series: suite.Series) -> Line:
    run = runs[source]
    methods = dict.fromkeys(method_name(run.ran(point)) for point in series.points.values())
    name = f"{series.family} {series.variant}".strip() or ", ".join(methods)
    if len(runs) > 1:
        # If all are emulated, the figure says so once.
        stands_out = run.emulated and not all(other.emulated for other in runs)
        name += f" ({labels(runs)[source]}{', emulated' if stands_out else ''})"
    cells = {
        metric: {x: cell(run, point, metric) for x, point in series.points.items()}
        for metric in spec.metrics
    }
    return Line(name, series.family, series.variant, source, cells, run, series.points)


def as_asked(spec: suite.Figure, question: Question) -> suite.Figure:
    """A ladder draws the percentile that its budget is for."""
    if not spec.is_ladder or question.metric in spec.metrics or not question.is_asked:
        return spec
    usual = Question().metric
    metrics = tuple(name.replace(usual, question.metric) for name in spec.metrics)
    return replace(spec, metrics=tuple(dict.fromkeys([question.metric, *metrics])))


def with_more_metrics(spec: suite.Figure, done: Sequence[Measurement], points: int) -> suite.Figure:
    """A write that waits for an fsync also takes the sync's latency. A lone point gets tails."""
    syncs = (f"sync_{name.removeprefix('write_')}" for name in spec.metrics if "lat_" in name)
    tails = LONE_TAILS if points == 1 and "lat_mean_us" in spec.metrics else ()
    wanted = [*tails, "sync_lat_mean_us", *syncs]
    known = [name for name in wanted if any(name in m.values for m in done)]
    return replace(spec, metrics=tuple(dict.fromkeys([*spec.metrics, *known])))


def figures(runs: list[Run], question: Question | None = None) -> list[Figure]:
    """Figures that several folders share are drawn as one."""
    question = question or Question()
    shared: dict[tuple[str, ...], list[tuple[int, suite.Figure]]] = {}
    for source, run in enumerate(runs):
        for spec in (as_asked(own, question) for own in run.about.suite.figures):
            shared.setdefault((spec.id, spec.axis, *spec.metrics), []).append((source, spec))
    found: list[Figure] = []
    for parts in shared.values():
        series = [(source, own) for source, spec in parts for own in spec.series]
        done = [m for n, own in series for p in own.points.values() for m in runs[n].done(p)]
        points = sum(len(own.points) for _, own in series)
        first, spec = parts[0][0], with_more_metrics(parts[0][1], done, points)
        is_taken = any(figure.name == spec.id for figure in found)
        lines = [line_of(runs, source, spec, own) for source, own in series]
        found.append(
            Figure(spec, f"{spec.id}-{first + 1}" if is_taken else spec.id, lines, question)
        )
    return found


def medium_of(point: Point) -> Memory:
    return Memory.DRAM if point.memory is Memory.DRAM else Memory.PMEM


def ceilings(runs: list[Run]) -> dict[Memory, float]:
    """The best bandwidth in Gb/s of libpmem's own local writes, to DRAM and to PMem."""
    best: dict[Memory, float] = {}
    for run in runs:
        for name, point in run.points.items():
            if point.known(Point.store_method) in DURABLE_STORES:
                for value in run.samples(name, "store_gb_s"):
                    best[medium_of(point)] = max(best.get(medium_of(point), 0), value * 8)
    return best
