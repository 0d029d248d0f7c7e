# SPDX-License-Identifier: BSD-3-Clause
"""A figure's lines and cells: means over repeats, their intervals, and their warnings."""

import re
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
from rpmabench.model.measurement import Caveat, Measurement, Run
from rpmabench.model.media import Memory
from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.model.sizing import Question, rate_text
from rpmabench.model.suite import FigureKind, X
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
    Caveat.KERNEL_WARNED: "the kernel warned",
    Caveat.UNSETTLED: "had not settled",
    Caveat.UNVERIFIED: "too short to verify",
}
# The source of a line that was published, and not measured.
PUBLISHED = -1
USUAL_SIZE_BYTES = 4096
# What a write waits until it is durable, in a job that calls fsync or its kin.
SYNCED = "synced_lat_mean_us"
# Of a figure with many configurations, this many are shown.
BEST_FEW = 6
# In a series' name, each setting stands as KEY=VALUE. What comes before them has this key.
SERIES = "series"


class CeilingMark(NamedTuple):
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
    ceiling: CeilingMark | None = None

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
    # Its run's, where the page has several.
    label: str = ""
    # Its configuration's place among many, from 1. It is 0 in a figure with few.
    rank: int = 0

    @property
    def short_name(self) -> str:
        if not self.rank:
            return self.name
        return f"#{self.rank} ({self.label})" if self.label else f"#{self.rank}"

    @property
    def first_point(self) -> Point | None:
        """As it ran."""
        return next((self.run.ran(point) for point in self.points.values() if self.run), None)


def settings_of(series: Line | suite.Series) -> dict[str, str]:
    """As its name spells them."""
    lead, *rest = re.split(r"(?:^| )([\w.]+)=", f"{series.family} {series.variant}".strip())
    settings = dict(zip(rest[::2], rest[1::2], strict=True))
    return {SERIES: lead, **settings} if lead else settings


def mean(run: Run, point: str, metric: str) -> float | None:
    samples = run.samples(point, metric)
    return statistics.fmean(samples) if samples else None


class Measured(NamedTuple):
    """A point of a line that has values."""

    line: Line
    run: Run
    x: X
    point: str

    @property
    def first(self) -> Measurement:
        return self.repeats[0]

    @property
    def repeats(self) -> list[Measurement]:
        return self.run.done(self.point)

    def mean(self, metric: str) -> float | None:
        return mean(self.run, self.point, metric)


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

    @cached_property
    def planned_xs(self) -> list[X]:
        """Without the rates that a run added to a ladder, of which each line has its own."""
        if not self.spec.is_ladder:
            return self.xs
        planned = {
            x
            for line in self.lines
            for x, point in line.points.items()
            if line.run and point not in line.run.about.suite.added
        }
        return [x for x in self.xs if x in planned] or self.xs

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

    @property
    def best(self) -> "Figure":
        """With many configurations, only the best few, each with its rank in its name."""
        lines = [
            replace(line, name=f"#{line.rank} {line.name}") if line.rank else line
            for line in self.lines
            if line.rank <= BEST_FEW
        ]
        return replace(self, lines=lines)

    def of_run(self, run: Run) -> "Figure":
        return replace(self, lines=[line for line in self.lines if line.run is run])

    def metric_title(self, metric: str) -> str:
        is_beside_offer = self.spec.is_ladder and metric == "iops"
        return "IOPS delivered" if is_beside_offer else METRICS[metric].title

    def place(self, x: X) -> str:
        """Such as "depth 8"."""
        if self.spec.axis in COUNTED_AXES and isinstance(x, int):
            return units.counted(x, COUNTED_AXES[self.spec.axis])
        if isinstance(x, str):
            return f"“{x}”" if " " in x else f"{self.axis_title}={x}"
        if self.spec.is_ladder:
            return f"{self.x_text(x)} {self.axis_title}"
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


def labelled(title: str, emulated: bool) -> str:
    return f"{title} (emulated)" if emulated else title


def medium_of(point: Point) -> Memory:
    """All kinds of persistent memory count as one."""
    return Memory.PMEM if point.memory.record.is_pmem else point.memory
