# SPDX-License-Identifier: BSD-3-Clause
"""Reads a suite, and expands it into points and the figures that draw them."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rpmabench import drivers
from rpmabench.drivers import ALIASES
from rpmabench.model import workload
from rpmabench.model.media import Memory
from rpmabench.model.metrics import CAPACITY, METRICS
from rpmabench.model.pair import Pair
from rpmabench.model.point import Point
from rpmabench.model.setting import read_flag
from rpmabench.model.sizing import Question
from rpmabench.model.suite import Figure, FigureKind, Series, Suite
from rpmabench.results.steady import MAX_ROUNDS
from rpmabench.suite.axes import Axis, Tick, tick_of
from rpmabench.suite.dropped import Untaken
from rpmabench.suite.settings import Given, SettingsReader, canonical_key, without_question
from rpmabench.util import inputs, user_files
from rpmabench.util.inputs import InputError

MAX_POINTS = 100_000
QUICK_STEPS = 4
SUITE_KEYS = ["title", "reference", "dram_without_pmem", "correct_only", "bisect", "report"]
SUITE_KEYS += ["defaults", "quick", "axes", "series", "figure"]
FIGURE_KEYS = ["id", "title", "note", "kind", "metrics", "axis", "by", "series", "set", "quick"]
BUILT_IN_AXES = ["round", "step", "stream"]
POINT_METRICS = [name for name in METRICS if name != CAPACITY]
QUICK_SWEEP = {"runtime": 1, "ramp_time": 0, "size": "8M", "iterations": 500}
# What is said of each memory that takes the place of PMem.
STAND_INS = {
    Memory.DISK: "The pair has no PMem, so this runs on the target's disk, with the methods that "
    "can write to one.",
    Memory.DRAM: "The pair has no PMem, so this runs on the target's DRAM, which a power cut "
    "empties.",
}


@dataclass(frozen=True)
class Choices:
    """What the command line adds to a suite."""

    quick: bool = False
    only: Sequence[str] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    # What takes the place of PMem, for a pair that has none.
    stand_in: Memory | None = None
    # By setting: values, with commas between them, for a suite's axis.
    sweeps: Mapping[str, str] = field(default_factory=dict)


def stand_in_for(*pairs: Pair) -> Memory | None:
    if all(pair.has_pmem for pair in pairs):
        return None
    disks = [target.path_of(Memory.DISK) for pair in pairs for target in pair.targets]
    return Memory.DISK if disks and all(disks) else Memory.DRAM


def thinned(ticks: list[Tick]) -> list[Tick]:
    return ticks if len(ticks) <= 3 else [ticks[0], ticks[len(ticks) // 2], ticks[-1]]


def rising(ticks: list[Tick]) -> list[Tick]:
    """A ladder is climbed from the bottom, so that rungs past saturation can be skipped."""
    return sorted(ticks, key=lambda tick: Point(tick.settings).offered_iops or 0)


def stream_ticks(path: str) -> list[Tick]:
    _, mix = workload.load_workload(Path(path))
    return [Tick(s.name, s.name, {Point.streams.name: workload.engine_option({s: 1})}) for s in mix]


def step_ticks(path: str, quick: bool) -> list[Tick]:
    replay = workload.load_replay(Path(path))
    stride = math.ceil(len(replay.steps) / QUICK_STEPS) if quick else 1
    return [
        Tick(round(index * replay.step_s, 3), str(index + 1), {Point.step.name: index + 1})
        for index in range(0, len(replay.steps), stride)
    ]


class Expansion:
    def __init__(self, document: dict[str, Any], source: str, base: Path, choices: Choices) -> None:
        self.document, self.source, self.base, self.choices = document, source, base, choices
        self.reader = SettingsReader()
        self.points: dict[str, Point] = {}
        tables = {
            key: without_question(document.get(key, {}), f"{source}: {key}")
            for key in ("defaults", "quick")
        }
        self.defaults = self.with_quick(tables, "defaults", source)
        overrides = without_question(dict(choices.settings), "--set")
        self.overrides = self.reader.read(overrides, "--set", Path())
        self.stand_in = choices.stand_in if self.falls_back() else None
        if self.stand_in:
            self.defaults[Point.memory.name] = self.stand_in
        self.correct_only = self.flag("correct_only")
        self.untaken = Untaken()
        self.untaken.expect_each("--set", self.overrides)
        self.series = {
            name: self.settings(value, f"{source}: series.{name}")
            for name, value in user_files.table(
                document.get("series", {}), f"{source}: series"
            ).items()
        }
        self.axes = {
            name: self.read_axis(name, value, f"{source}: axes.{name}")
            for name, value in user_files.table(document.get("axes", {}), f"{source}: axes").items()
        }
        # By setting: what --sweep gave beside a suite.
        self.swept: dict[str, list[Tick]] = {}

    def fit_axes(self) -> None:
        """--sweep replaces the values of a suite's axis, and --set narrows them to one."""
        for name, values in self.choices.sweeps.items():
            read = (self.reader.read({name: v}, "--sweep", Path()) for v in values.split(","))
            ticks = {tick.x: tick for tick in (tick_of(name, settings) for settings in read)}
            key = canonical_key(name, "--sweep")
            if key in self.overrides:
                raise InputError(f"--set and --sweep both give '{name}'; remove one")
            self.swept[key] = rising(list(ticks.values()))
            self.untaken.expect("--sweep", key, (tick.settings[key] for tick in ticks.values()))
        narrowed = {key: [tick_of(key, {key: value})] for key, value in self.overrides.items()}
        for key, wanted in (narrowed | self.swept).items():
            self.axes = {name: axis.only_at(key, wanted) for name, axis in self.axes.items()}

    def flag(self, key: str) -> bool:
        return read_flag(self.document.get(key, False), f"{self.source}: {key}")

    def falls_back(self) -> bool:
        """Never in the place of a memory that someone has named."""
        allowed = self.flag("dram_without_pmem")
        swept = (canonical_key(name, "--sweep") for name in self.choices.sweeps)
        is_named = Point.memory.name in [*self.defaults, *self.overrides, *swept]
        return allowed and not is_named

    def expect_axes(self, option: str) -> None:
        for axis in self.axes.values():
            for key in axis.ticks[0].settings:
                self.untaken.expect(option, key, (tick.settings[key] for tick in axis.ticks))

    def settings(self, value: object, where: str) -> Given:
        return self.reader.read(value, where, self.base)

    def with_quick(self, table: dict[str, Any], key: str, where: str) -> Given:
        """The settings under a key, and over them those under "quick", which are always checked."""
        usual = self.settings(table.get(key, {}), f"{where}: {key}")
        quick = self.settings(table.get("quick", {}), f"{where}: quick")
        return usual | quick if self.choices.quick else usual

    def question(self) -> Question:
        usual, quick = (
            Question.read(self.document.get(key, {}), f"{self.source}: {key}: ")
            for key in ("defaults", "quick")
        )
        own = quick.over(usual) if self.choices.quick else usual
        return Question.read(self.choices.settings, "--set: ").over(own)

    def read_tick(self, option: str, value: object, where: str) -> Tick:
        if isinstance(value, dict):
            rest = {key: item for key, item in value.items() if key.lower() != "name"}
            name = str(next((item for key, item in value.items() if key not in rest), ""))
            if not name:
                raise InputError(f"{where}: a value that is a table needs a name")
            return Tick(name, name, self.settings(rest, where))
        return tick_of(option, self.settings({option: value}, where))

    def read_axis(self, name: str, value: object, where: str) -> Axis:
        axis = user_files.table(value, where, ["option", "values", "quick"])
        option = str(axis.get("option", name))
        full, quick = (
            [self.read_tick(option, item, where) for item in user_files.as_list(axis.get(key, []))]
            for key in ("values", "quick")
        )
        if not full or len({tick.x for tick in full}) < len(full):
            raise InputError(f"{where}: values must be a list with no repeats")
        if option.lower() == Point.offered_iops.name:
            full, quick = rising(full), rising(quick)
        ticks = (quick or thinned(full)) if self.choices.quick else full
        return Axis(ALIASES.get(option.lower(), option), ticks)

    def ticks(self, axis: str, settings: Given, where: str) -> list[Tick]:
        if axis in self.axes:
            return self.axes[axis].ticks
        if axis == "round":
            return [Tick(n, str(n), {Point.round.name: n}) for n in range(1, MAX_ROUNDS + 1)]
        needed = Point.replay if axis == "step" else Point.workload
        if not (path := Point(settings).known(needed)):
            raise InputError(f"{where}: the axis '{axis}' needs the setting '{needed.name}'")
        return step_ticks(path, self.choices.quick) if axis == "step" else stream_ticks(path)

    def add_point(self, settings: Given, where: str) -> str:
        given = Point(settings)
        point = drivers.completed(given, where)
        if self.correct_only:
            point = replace(point, wishes=replace(point.wishes, correct_method=True))
        self.untaken.offer(given)
        name = point.make_id()
        if name not in self.points or not self.points[name].wishes.ddio:
            self.points[name] = point
        if len(self.points) > MAX_POINTS:
            raise InputError(f"{where}: passes the limit of {MAX_POINTS:,} points; thin the axes")
        return name

    def lines(self, family: str, base: Given, axis: str, by: list[str], where: str) -> list[Series]:
        """A series' lines: one for each value of the "by" axes that changes its points."""
        lines: dict[tuple[str, ...], Series] = {}
        own = [self.axes[name] for name in (axis, *by) if name in self.axes]
        # A sweep that none of the figure's axes stands for makes more lines.
        more = [ticks for key, ticks in self.swept.items() if not any(a.sets(key) for a in own)]
        for variant in itertools.product(*(self.ticks(name, base, where) for name in by), *more):
            settings = base | {key: v for tick in variant for key, v in tick.settings.items()}
            ticks = self.ticks(axis, settings, where)
            points = {tick.x: self.add_point(settings | tick.settings, where) for tick in ticks}
            ids = tuple(points.values())
            if ids in lines:
                lines[ids] = replace(lines[ids], variant="")
            else:
                lines[ids] = Series(family, " ".join(tick.name for tick in variant), points)
        return list(lines.values())

    def series_name(self, family: str) -> str:
        """A series that --set has changed says so: its name alone would mislead."""
        own = self.series.get(family, {})
        changed = [f"{k}={v}" for k, v in self.overrides.items() if own.get(k, v) != v]
        return f"{family} ({', '.join(changed)})" if changed else family

    def without_copies(self, series: list[Series]) -> list[Series]:
        """A series that --set has turned into another one is left out."""
        seen = {tuple(line.points.values()) for line in series if line.family in self.series}
        kept = []
        for line in series:
            ids = tuple(line.points.values())
            if line.family in self.series or ids not in seen:
                seen.add(ids)
                kept.append(line)
        return kept

    def figure(self, name: str, figure: dict[str, Any]) -> Figure:
        where = f"{self.source}: figure {name}"

        def chosen(key: str, default: object, valid: Sequence[str]) -> list[str]:
            items = user_files.as_list(figure.get(key, default))
            return [inputs.choose(item, valid, f"{where}: {key}") for item in items]

        axes = [*self.axes, *BUILT_IN_AXES]
        axis = inputs.choose(figure.get("axis", ""), axes, f"{where}: axis")
        by = chosen("by", [], axes)
        own = self.with_quick(figure, "set", where)
        series = []
        families = chosen("series", list(self.series), list(self.series)) or [""]
        for family in families:
            base = self.defaults | self.series.get(family, {}) | own | self.overrides
            series += self.lines(self.series_name(family), base, axis, by, where)
        series = self.without_copies(series)
        note = inputs.text(figure.get("note", ""), f"{where}: note")
        named = (Point.memory.name in self.series.get(family, {}) | own for family in families)
        is_swept = axis in self.axes and self.axes[axis].sets(Point.memory.name)
        if self.stand_in and not (is_swept or all(named)):
            note = f"{note} {STAND_INS[self.stand_in]}".strip()
        kind = inputs.choose(figure.get("kind", FigureKind.LINES), FigureKind, f"{where}: kind")
        return Figure(
            id=name,
            title=inputs.text(figure.get("title", ""), f"{where}: title"),
            note=note,
            kind=FigureKind(kind),
            metrics=tuple(chosen("metrics", ["lat_mean_us", "bw_gbit_s"], POINT_METRICS)),
            axis=self.axes[axis].key if axis in self.axes else axis,
            series=tuple(series),
        )

    def figures(self) -> tuple[Figure, ...]:
        found: dict[str, dict[str, Any]] = {}
        for number, item in enumerate(user_files.as_list(self.document.get("figure", [])), 1):
            where = f"{self.source}: figure {number}"
            figure = user_files.table(item, where, FIGURE_KEYS)
            name = str(figure.get("id", number))
            if name in found or not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", name):
                raise InputError(f"{where}: id must be unique, of letters, digits, - and _")
            found[name] = figure
        if not found:
            raise InputError(f"{self.source}: has no [[figure]]; see docs/suites.md")
        wanted = {inputs.choose(name, found, "--only") for name in self.choices.only} or set(found)
        return tuple(self.figure(name, found[name]) for name in found if name in wanted)


def without_misfits(suite: Suite) -> Suite:
    """Less the methods that cannot write to its memory. If that is all, they stay, to say why."""
    misfits = {
        name
        for name, point in suite.points.items()
        if point.persistency.record.obstacle_on(point.memory)
    }
    return suite if len(misfits) == len(suite.points) else suite.without(misfits)


def suite_of(expansion: Expansion) -> Suite:
    document, source, choices = expansion.document, expansion.source, expansion.choices
    figures = expansion.figures()
    expansion.reader.check_fio_options()
    expansion.untaken.refuse()
    title = inputs.text(document.get("title", Path(source).stem), f"{source}: title")
    suite = Suite(
        title=f"{title}, on {expansion.stand_in.record.title}" if expansion.stand_in else title,
        reference=inputs.text(document.get("reference", ""), f"{source}: reference"),
        quick=choices.quick,
        figures=figures,
        points=expansion.points,
        question=expansion.question(),
        bisects=expansion.flag("bisect") and not choices.quick,
        writes_report=expansion.flag("report"),
    )
    if Question.read(choices.settings, "--set: ").is_asked and not suite.has_ladder:
        raise InputError(
            "--set: budget, need and percentile need a figure whose axis is offered_iops; "
            "run the suite 'capacity', or give --sweep offered_iops=10k,20k,40k first"
        )
    return without_misfits(suite) if expansion.stand_in else suite


def load(name: str, choices: Choices) -> Suite:
    path = user_files.find_file(name, "suites", Path(), "the suite")
    expansion = Expansion(user_files.read_toml(path, SUITE_KEYS), str(path), path.parent, choices)
    expansion.fit_axes()
    return suite_of(expansion)


def from_command_line(document: dict[str, Any], option: str, choices: Choices) -> Suite:
    """Its one figure has the metrics that its points' drivers propose."""
    expansion = Expansion(document, option, Path(), choices)
    expansion.expect_axes(option)
    suite = suite_of(expansion)
    usual = (drivers.driver_of(point).usual_metrics(point) for point in suite.points.values())
    metrics = tuple(dict.fromkeys(itertools.chain.from_iterable(usual)))
    return replace(suite, figures=tuple(replace(f, metrics=metrics) for f in suite.figures))


def from_sweeps(sweeps: Mapping[str, str], choices: Choices, source: str = "--sweep") -> Suite:
    """The first sweep is the x axis, and the others make the lines."""
    first, *rest = sweeps
    document = {
        "title": "Sweep of " + ", ".join(sweeps),
        "quick": QUICK_SWEEP,
        "axes": {key: {"values": values.split(",")} for key, values in sweeps.items()},
        "figure": [{"title": f"By {first}", "axis": first, "by": rest}],
    }
    return from_command_line(document, source, choices)


def from_job_files(client: str, choices: Choices) -> Suite:
    """One point, whose place on the axis is the name of the client's file."""
    document = {
        "title": f"The job {Path(client).name}",
        "quick": QUICK_SWEEP,
        "axes": {"job": {"option": Point.template.name, "values": [client]}},
        "figure": [{"title": "The job", "axis": "job"}],
    }
    return from_command_line(document, "--client", choices)
