# SPDX-License-Identifier: BSD-3-Clause
"""What the data says, in sentences: the first screen's answers, and each figure's verdicts."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

from rpmabench.drivers import driver_of
from rpmabench.model.measurement import Measurement, Run
from rpmabench.model.media import Memory
from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.model.suite import FigureKind
from rpmabench.model.terms import Direction, Flush
from rpmabench.report import units
from rpmabench.report.data.figure import SYNCED, USUAL_SIZE_BYTES, Figure, marked, mean, medium_of
from rpmabench.report.data.ways import WAYS, Way, way_of
from rpmabench.report.words import failover, log_findings
from rpmabench.report.words.description import memory_name
from rpmabench.results import steady

# As shares of a line's peak.
SATURATED, FALLEN = 0.95, 0.9
FEWEST_ON_THE_WIRE = 500
SWEPT_AXES = (Point.block_size_bytes.name, Point.threads.name, Point.iodepth.name)
# A point with one of these does not answer the plain question.
UNUSUAL = (
    Point.cpu_load_pct,
    Point.local_threads,
    Point.streams,
    Point.fio,
    Point.split,
    Point.targets,
)


def is_one_at_a_time(point: Point, size_bytes: int = USUAL_SIZE_BYTES) -> bool:
    shape = [point.known(s) for s in (Point.threads, Point.iodepth, Point.block_size_bytes)]
    is_usual = point.flush is Flush.BATCH and not any(setting in point for setting in UNUSUAL)
    return shape == [1, 1, size_bytes] and is_usual


def is_flat_out(run: Run, point: str) -> bool:
    """No rate held it back, and nothing is wrong with it."""
    return not any(m.caveats or "offered_iops" in m.values for m in run.done(point))


def is_timed(run: Run, point: str) -> bool:
    """The engine timed enough of its I/Os on the wire for their mean to stand beside fio's."""
    done = run.done(point)
    return bool(done) and all(m.values.get("wire_ios", 0) >= FEWEST_ON_THE_WIRE for m in done)


def look_up(run: Run, metric: str, fits: Callable[[Point], bool]) -> float | None:
    """Of the first point that does one 4 KiB I/O at a time, and fits."""
    usual = (name for name in run.points if is_one_at_a_time(run.ran(name)))
    if METRICS[metric].counted_by == "wire_ios":
        usual = (name for name in list(usual) if is_timed(run, name))
    points = (name for name in usual if fits(run.ran(name)) and is_flat_out(run, name))
    # A write that a sync follows has not ended before that has.
    metrics = [SYNCED, metric] if metric == "lat_mean_us" else [metric]
    return next(filter(None, (mean(run, name, own) for name in points for own in metrics)), None)


def random_writes(run: Run, metric: str, medium: Memory) -> dict[Way, float]:
    def fits(way: Way, point: Point) -> bool:
        is_wanted = point.known(Point.readwrite) == "randwrite" and way_of(point) == way
        return is_wanted and medium_of(point) is medium

    return {way: value for way in WAYS if (value := look_up(run, metric, partial(fits, way)))}


def read_latency_us(run: Run, metric: str) -> float | None:
    """From DRAM if that was measured, as perftest reads DRAM."""

    def is_read(point: Point) -> bool:
        return point.known(Point.readwrite) == "randread" and way_of(point) is not None

    from_dram = look_up(run, metric, lambda p: is_read(p) and p.memory.record.is_ram)
    return from_dram or look_up(run, metric, is_read)


def against(us: float, base_us: float, base: str) -> str:
    return f"{units.latency(us)} against {units.latency(base_us)} {base}, {us / base_us:.2f} times"


def overhead(run: Run) -> Iterator[tuple[str, str]]:
    def is_baseline(point: Point) -> bool:
        return driver_of(point).baseline is Direction.READ

    base_us, own_us = look_up(run, "lat_mean_us", is_baseline), read_latency_us(run, "lat_mean_us")
    if base_us and own_us:
        text = f"A 4 KiB read takes {against(own_us, base_us, 'by perftest')} as long."
        if wire_us := read_latency_us(run, "wire_lat_mean_us"):
            text += f" Without fio's share it takes {units.latency(wire_us)}"
            text += f", {wire_us / base_us:.2f} times as long."
        yield "What is the overhead over perftest?", text


def shape_of(figure: Figure, gbit_s: dict[float, float]) -> str:
    """How a line of bandwidth ends."""
    top = max(gbit_s, key=lambda x: gbit_s[x])
    peak = units.quantity(gbit_s[top], "Gb/s")
    knee = min(x for x, value in gbit_s.items() if value >= SATURATED * gbit_s[top])
    low = min((x for x in gbit_s if x >= top), key=lambda x: gbit_s[x])
    if (kept := gbit_s[low] / gbit_s[top]) < FALLEN:
        fall = f"{1 - kept:.0%} lower at {figure.place(low)}"
        return f"peaks at {figure.place(top)} with {peak}, and is {fall}"
    how = "is still rising at" if knee == max(gbit_s) else "levels off from"
    return f"{how} {figure.place(knee)}, with {peak}"


def saturation(figures: list[Figure], run: Run) -> Iterator[str]:
    """For each way to write durably, the line that peaks highest."""
    best: dict[str, tuple[float, str]] = {}
    for figure in (figure for figure in figures if figure.spec.axis in SWEPT_AXES):
        for line in (line for line in figure.lines if line.run is run):
            cells = line.cells.get("bw_gbit_s", {})
            values = {x: c.mean for x, c in cells.items() if c.mean and not isinstance(x, str)}
            point = line.first_point
            writes = any(run.samples(name, "write_ios") for name in line.points.values())
            is_free = all(is_flat_out(run, name) for name in line.points.values())
            if not point or not way_of(point) or point.memory.record.is_ram:
                continue
            if writes and is_free and len(values) > 1:
                name = f"{way_of(point)} to {medium_of(point).record.title}"
                found = max(values.values()), f"{name} {shape_of(figure, values)}."
                best[name] = max(best.get(name, found), found)
    return (text for _, text in best.values())


def lone_point(run: Run) -> Iterator[tuple[str, str]]:
    """A run of one point, such as one's own job file, has nothing to compare."""
    if len(run.points) != 1:
        return
    (point,) = run.points
    iops, mean_us = mean(run, point, "iops"), mean(run, point, "lat_mean_us")
    if not iops or not mean_us:
        return
    text = f"It does {units.digits(iops)} IOPS, at a mean latency of {units.latency(mean_us)}"
    synced_us, sync_us = mean(run, point, SYNCED), mean(run, point, "sync_lat_mean_us")
    if synced_us and sync_us:
        text = (
            f"It does {units.digits(iops)} IOPS. A write and its sync take "
            f"{units.latency(synced_us)} on average, of which the sync takes "
            f"{units.latency(sync_us)}"
        )
    yield "How fast is it?", marked(text, run.done(point)) + "."


def write_costs(run: Run) -> Iterator[tuple[str, str]]:
    """The ways are compared on the first medium that has several, and RAM comes last."""
    media = sorted(Memory, key=lambda medium: medium.record.is_ram)
    times_us = {own: us for own in media if (us := random_writes(run, "lat_mean_us", own))}
    ram_us = next((us for medium, us in times_us.items() if medium.record.is_ram), {})
    costs = [
        f"A 4 KiB {way} write to {medium.record.title} takes "
        f"{against(us[way], ram_us[way], 'to DRAM')} as long."
        for medium, us in times_us.items()
        if us is not ram_us and (way := next((way for way in us if way in ram_us), None))
    ]
    if costs:
        yield "What does durability cost?", "\n".join(costs)
    if not (medium := max(times_us, key=lambda own: len(times_us[own]) > 1, default=None)):
        return
    write = f"4 KiB write to {medium.record.title}"
    if len(methods := list(dict.fromkeys(way.method.record.title for way in times_us[medium]))) > 1:
        (first, first_us), *others = times_us[medium].items()
        parts = [f"{way} {units.latency(us)} ({us / first_us:.2f} times)" for way, us in others]
        text = f"For a {write}, {first} takes {units.latency(first_us)}, {', '.join(parts)}."
        yield f"{units.listed(methods, 'or')}?", text
    if cpu := random_writes(run, "target_cpu_pct", medium):
        parts = [f"{value:.0f}% of a core by {way}" for way, value in cpu.items()]
        yield "How busy is the target's CPU?", f"One {write} at a time takes {units.listed(parts)}."


def answers(run: Run, figures: list[Figure]) -> list[tuple[str, str]]:
    found = [*lone_point(run), *write_costs(run), *overhead(run)]
    if knees := list(saturation(figures, run)):
        found.append(("Where does bandwidth saturate?", "\n".join(knees)))
    of_logs = log_findings.answers(run, [figure.best for figure in figures])
    return [*failover.answers(run, figures), *found, *of_logs]


def steady_verdict(name: str, rounds: list[Measurement]) -> str:
    if objection := steady.objection([m.values["iops"] for m in rounds]):
        text = f"{name}: steady state was NOT reached in {len(rounds)} rounds: {objection}"
        return marked(text, rounds) + "."
    window = [m.values for m in rounds[-steady.WINDOW :]]
    text = f"{statistics.fmean(values['iops'] for values in window):,.0f} IOPS"
    if all("lat_mean_us" in values for values in window):
        mean_us = statistics.fmean(values["lat_mean_us"] for values in window)
        text += f", mean latency (ART) {units.latency(mean_us)}"
    return marked(f"{name}: steady at round {len(rounds)}: {text}", rounds[-steady.WINDOW :]) + "."


def steady_verdicts(figure: Figure) -> Iterator[str]:
    for line in figure.lines:
        done = [m for point in line.points.values() if line.run for m in line.run.done(point)]
        done = [m for m in done if "iops" in m.values]
        for repeat in sorted({m.repeat for m in done}):
            name = f"{line.name}, repeat {repeat}" if repeat > 1 else line.name
            yield steady_verdict(name, [m for m in done if m.repeat == repeat])


def contention_verdicts(figure: Figure) -> Iterator[str]:
    for line in figure.lines:
        sums = {x: cell.mean for x, cell in line.cells.get("sum_gb_s", {}).items() if cell.mean}
        if (alone := sums.pop(0, None)) and sums:
            split = max(sums, key=lambda x: sums[x])
            verdict = "a split beats" if sums[split] > alone else "no split beats"
            yield (
                f"{line.name}: {verdict} DRAM alone. The best, with {split} on NVM, moves "
                f"{units.quantity(sums[split], 'GB/s')} against {units.quantity(alone, 'GB/s')}."
            )


def fabric_verdicts(figure: Figure) -> Iterator[str]:
    """What each remote path adds to direct access in the same run, at the first x."""
    first = [item for item in figure.measured() if item.x == figure.xs[0]]
    direct = [item for item in first if item.first.ran.method.record.is_local]
    for item in (item for item in first if not any(item is other for other in direct)):
        bases = [other for other in direct if other.run is item.run]
        bases.sort(key=lambda other: other.line.variant != item.line.variant)
        own_us, base_us = item.mean("lat_mean_us"), bases[0].mean("lat_mean_us") if bases else None
        if own_us and base_us:
            gap = units.latency(abs(own_us - base_us))
            how = f"adds {gap} to" if own_us >= base_us else f"takes {gap} less than"
            text = f"At {figure.place(item.x)}, {item.line.name} {how} direct's mean of "
            text += units.latency(base_us)
            if memory_name(item.first) != memory_name(bases[0].first):
                text += ", but on other memory"
            yield marked(text, [*item.repeats, *bases[0].repeats]) + "."


def verdicts(figure: Figure) -> list[str]:
    by_kind = {FigureKind.STEADY: steady_verdicts, FigureKind.CONTENTION: contention_verdicts}
    if figure.spec.kind is FigureKind.ALTERNATIVES:
        return list(failover.unplanned_losses(figure))  # the page opens with its steps
    own = by_kind.get(figure.spec.kind, fabric_verdicts)
    best = figure.best
    return [*failover.unplanned_losses(figure), *own(best), *log_findings.verdicts(best)]
