# SPDX-License-Identifier: BSD-3-Clause
"""Wire latency beside fio's and perftest's, and the parts of a durable write that it shows."""

import statistics
from collections.abc import Iterator

from rpmabench.drivers import driver_of
from rpmabench.model.measurement import Run
from rpmabench.model.point import Point
from rpmabench.model.terms import Flush, Polling
from rpmabench.report import units
from rpmabench.report.data.figure import USUAL_SIZE_BYTES, Figure, Measured, marked
from rpmabench.report.data.ways import Way, way_of
from rpmabench.report.words import findings, tables
from rpmabench.report.words.tables import NOTHING, Listing

STATISTICS = ("mean", "p50", "p99")
WIRE, TOTAL = "wire_lat_mean_us", "lat_mean_us"


def row_of(item: Measured) -> list[str]:
    """perftest times its I/Os from the doorbell too, and there is no fio above it."""
    driver, texts = driver_of(item.first.ran), []
    for name in STATISTICS:
        own, wire = (tables.mean_text(item, f"{kind}_{name}_us") for kind in ("lat", "wire_lat"))
        texts += [own, NOTHING] if driver.baseline else [wire, own]
    share = "" if driver.round_trips == 1 else f", {driver.round_trips:g} of a round trip"
    return [marked(item.line.name + share, item.repeats), *texts]


def beside_fio(figure: Figure) -> Iterator[Listing]:
    if TOTAL not in figure.spec.metrics or not figure.xs:
        return
    x = figure.usual_x
    items = [item for item in figure.measured() if item.x == x and item.mean(TOTAL)]
    timed = [item for item in items if findings.is_timed(item.run, item.point)]
    if timed:
        baselines = [item for item in items if driver_of(item.first.ran).baseline]
        yield Listing(
            "Wire latency beside fio's" + (f", at {figure.place(x)}" if len(figure.xs) > 1 else ""),
            ["", *(f"{name}, {clock}" for name in STATISTICS for clock in ("wire", "fio"))],
            list(map(row_of, [*baselines, *timed])),
        )


def split_at(run: Run, size_bytes: int) -> Iterator[list[str]]:
    """A row of parts for each way, from the points that do one I/O of this size at a time."""
    points = {
        name: run.ran(name)
        for name in run.points
        if findings.is_timed(run, name)
        and findings.is_one_at_a_time(run.ran(name).without(Point.flush), size_bytes)
        and findings.is_flat_out(run, name)
    }

    def mean_us(name: str, metric: str = WIRE) -> float:
        return statistics.fmean(run.samples(name, metric))

    def only(name: str, direction: str) -> bool:
        return run.samples(name, "ios") == run.samples(name, f"{direction}_ios")

    writes: dict[Way, str] = {}
    for name, point in points.items():
        is_durable = point.flush in (Flush.BATCH, Flush.EACH) and not point.memory.record.is_ram
        if (way := way_of(point)) and is_durable and only(name, "write"):
            first = points[next(iter(writes.values()), name)]
            if (point.memory, point.readwrite) == (first.memory, first.readwrite):
                writes.setdefault(way, name)
    reads_us = [mean_us(name) for name in points if only(name, "read")]
    if not reads_us:
        return
    round_trip_us = min(reads_us)
    for way, name in writes.items():
        sleeps = way.polling is Polling.SLEEP
        # A sleeping thread's flush is known only from a thread that spins.
        if awake := writes.get(way._replace(polling=Polling.SPIN)) if sleeps else name:
            wake_up = units.latency(mean_us(name) - mean_us(awake)) if sleeps else NOTHING
            flush_us, total_us = mean_us(awake) - round_trip_us, mean_us(name, TOTAL)
            before = map(units.latency, (round_trip_us, flush_us))
            after = map(units.latency, (total_us - mean_us(name), total_us))
            yield [str(way), *before, wake_up, *after]


def durable_write(run: Run) -> Iterator[Listing]:
    """At 4 KiB, or else at the smallest size for which the run has the points."""
    sizes = {size for name in run.points if (size := run.ran(name).known(Point.block_size_bytes))}
    for size_bytes in sorted(sizes, key=lambda size: (size != USUAL_SIZE_BYTES, size)):
        if not (rows := list(split_at(run, size_bytes))):
            continue
        yield Listing(
            f"Where the time of a durable write of {units.size(size_bytes)} goes",
            ["", "round trip", "flush", "target's wake-up", "tool", "in all"],
            rows,
            "The round trip is the wire latency of the fastest read of that size, and the flush is "
            "what a write adds to it on the wire. The wake-up is what a sleeping thread adds to "
            "one that spins. The tool is what fio and the engine add to the wire. Each part is a "
            "difference between two measurements, so a small one can come out below 0.",
        )
        return
