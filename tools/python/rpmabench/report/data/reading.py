# SPDX-License-Identifier: BSD-3-Clause
"""Makes the figures of one run or of several."""

from collections.abc import Sequence
from dataclasses import replace

from rpmabench.drivers import driver_of
from rpmabench.model import suite
from rpmabench.model.durability import Durability
from rpmabench.model.measurement import Measurement, Run, Skip, State
from rpmabench.model.media import Memory
from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.model.sizing import Question
from rpmabench.report import units
from rpmabench.report.data import ranking
from rpmabench.report.data.figure import (
    SYNCED,
    Cell,
    Figure,
    Line,
    caveats_of,
    medium_of,
    method_name,
)

LONE_TAILS = ("lat_p50_us", "lat_p99_us", "lat_p99.9_us")
DURABLE_STORES = ("pmem_memset_nodrain", "pmem_memset-nt")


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


def differs(ran: Point, planned: Point) -> bool:
    """A job file of one's own is meant to, and a job with a range of sizes has no one size."""
    if Point.block_size_bytes not in ran:
        planned = planned.without(Point.block_size_bytes)
    return ran.description != planned.description and Point.template not in planned


def point_warnings(run: Run, point: str) -> list[str]:
    found, planned = [], run.points[point]
    for m in run.measurements.get(point, []):
        if m.state is not State.DONE and not m.is_needless:
            found.append(f"{m.state}: {m.cause}")
        if m.skip is Skip.SATURATED:
            found.append(f"not run: {m.cause}")
        if differs(m.ran, planned):
            found.append(f"it ran as: {m.ran.description}")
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


def telling_variant(series: suite.Series, spec: suite.Figure) -> str:
    """Without the settings that all lines have. A search names each that it might have varied."""
    variants = [own.variant.split() for own in spec.series]
    return " ".join(w for w in series.variant.split() if not all(w in own for own in variants))


def line_of(runs: list[Run], source: int, spec: suite.Figure, series: suite.Series) -> Line:
    run = runs[source]
    points = [run.ran(point) for point in series.points.values()]
    names = list(dict.fromkeys(map(method_name, points)))
    if len(names) > 1:
        # The axis tells the methods apart.
        names = list(dict.fromkeys(driver_of(point).words(point, {}).work for point in points))
    variant = telling_variant(series, spec) if run.about.is_advice else series.variant
    name, label = f"{series.family} {variant}".strip() or units.listed(names), ""
    if len(runs) > 1:
        # If all are emulated, the figure says so once.
        stands_out = run.emulated and not all(other.emulated for other in runs)
        label = labels(runs)[source] + (", emulated" if stands_out else "")
        name += f" ({label})"
    cells = {
        metric: {x: cell(run, point, metric) for x, point in series.points.items()}
        for metric in spec.metrics
    }
    return Line(name, series.family, series.variant, source, cells, run, series.points, label)


def as_asked(spec: suite.Figure, question: Question) -> suite.Figure:
    """A ladder draws the percentile that its budget is for."""
    if not spec.is_ladder or question.metric in spec.metrics or not question.is_asked:
        return spec
    usual = Question().metric
    metrics = tuple(name.replace(usual, question.metric) for name in spec.metrics)
    return replace(spec, metrics=tuple(dict.fromkeys([question.metric, *metrics])))


def with_more_metrics(spec: suite.Figure, done: Sequence[Measurement], points: int) -> suite.Figure:
    """A write that waits for an fsync is shown with that first. A lone point gets tails."""
    syncs = (f"sync_{name.removeprefix('write_')}" for name in spec.metrics if "lat_" in name)
    tails = LONE_TAILS if points == 1 and "lat_mean_us" in spec.metrics else ()
    wanted = [*tails, "sync_lat_mean_us", *syncs]
    known = [name for name in wanted if any(name in m.values for m in done)]
    is_synced = "lat_mean_us" in spec.metrics and any(SYNCED in m.values for m in done)
    first = [SYNCED] if is_synced else []
    return replace(spec, metrics=tuple(dict.fromkeys([*first, *spec.metrics, *known])))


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
        name = f"{spec.id}-{first + 1}" if is_taken else spec.id
        found.append(ranking.ranked(Figure(spec, name, lines, question)))
    return found


def ceilings(runs: list[Run]) -> dict[Memory, float]:
    """The best bandwidth in Gb/s of libpmem's own local writes, to DRAM and to PMem."""
    best: dict[Memory, float] = {}
    for run in runs:
        for name, point in run.points.items():
            if point.known(Point.store_method) in DURABLE_STORES:
                for value in run.samples(name, "store_gb_s"):
                    best[medium_of(point)] = max(best.get(medium_of(point), 0), value * 8)
    return best
