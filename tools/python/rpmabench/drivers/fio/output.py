# SPDX-License-Identifier: BSD-3-Clause
"""Reads fio's JSON. Every figure that comes from fio is derived here."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from rpmabench.drivers.base import Unusable
from rpmabench.model import metrics
from rpmabench.model.measurement import Histogram
from rpmabench.model.metrics import LATENCIES, PERCENTILES, Values
from rpmabench.model.terms import Direction
from rpmabench.util.document import Damaged, Node

# Under this name, unified_rw_reporting gives all directions together.
MIXED = "mixed"
SYNC = "sync_lat"
MAX_COUNT = 1 << 56
# Jobs that ran for at least this share of the longest one's time ended together.
TOGETHER = 0.99


@dataclass(frozen=True)
class Latency:
    """One kind of latency, in one direction of one job. None is what fio did not measure."""

    mean_ns: float | None
    max_ns: float | None
    percentiles_ns: dict[float, float]
    bins: Counter[int]


@dataclass(frozen=True)
class Part:
    """One direction of one job."""

    direction: str
    ios: int
    iops: float
    bytes_per_s: float
    latencies: dict[str, Latency]
    runtime_ms: float = 0
    # The jobs of one phase start together. A stonewall begins the next phase.
    phase: int = 0


def last_document(text: str) -> Node:
    """fio may print text before its JSON, and with --status-interval several documents."""
    starts = [match.start() for match in re.finditer(r"^\{", text, re.MULTILINE)]
    try:
        return Node(json.JSONDecoder().raw_decode(text, starts[-1])[0])
    except (IndexError, ValueError, RecursionError) as error:
        raise Damaged("it holds no complete JSON") from error


def jobs_of(document: Node) -> list[Node]:
    jobs = document["client_stats"] if "client_stats" in document else document["jobs"]
    return [job for job in jobs.elements() if job["jobname"].text() != "All clients"]


def read_latency(stat: Node) -> Latency:
    printed, bins = stat.get("percentile", {}), stat.get("bins", {})
    try:
        percentiles = {float(key): ns for key in printed.table() if (ns := printed.measured(key))}
        counts = Counter({int(ns): int(count) for ns, count in bins.table().items()})
        if max(map(abs, [*counts, *counts.values()]), default=0) > MAX_COUNT:
            raise OverflowError
    except (ValueError, TypeError, OverflowError) as error:
        raise stat.wrong("made of numbers") from error
    return Latency(stat.measured("mean"), stat.measured("max"), percentiles, +counts)


def latency_of(stats: Node, name: str) -> Latency:
    """fio 2.x counts in µs, and its bins are slots of a table, not times."""
    if f"{name}_ns" in stats or name not in stats:
        return read_latency(stats.get(f"{name}_ns", {}))
    us = read_latency(Node(stats[name].table() | {"bins": {}}, stats[name].place))
    return Latency(
        us.mean_ns and us.mean_ns * 1000,
        us.max_ns and us.max_ns * 1000,
        {percent: time * 1000 for percent, time in us.percentiles_ns.items()},
        Counter(),
    )


def ios_of(stats: Node) -> int:
    """The first versions of fio 2.x give only a rate and a time."""
    if "total_ios" in stats or "clat" not in stats:
        if not 0 <= (ios := stats["total_ios"].whole()) <= MAX_COUNT:
            raise stats["total_ios"].wrong("a count")
        return ios
    return round((stats.measured("iops") or 0) * (stats.measured("runtime") or 0) / 1000)


def rates_of(stats: Node, job: Node) -> tuple[float, float, float]:
    """IOPS, bytes a second, and the milliseconds that they are over. fio counts the reads that
    check a job of writes (verify_backlog), and does not time them: they share the writes' time."""
    own_ms = stats.measured("runtime") or 0
    if not own_ms and (shared_ms := job.get(Direction.WRITE, {}).measured("runtime")):
        moved_bytes = stats.measured("io_bytes") or 0
        return 1000 * ios_of(stats) / shared_ms, 1000 * moved_bytes / shared_ms, shared_ms
    bytes_per_s = stats.measured("bw_bytes") or (stats.measured("bw") or 0) * 1024
    return stats.measured("iops") or 0, bytes_per_s, own_ms


def parts_of(job: Node, directions: Iterable[str], phase: int = 0) -> list[Part]:
    parts = []
    for direction in directions:
        stats = job[direction]
        if not (ios := ios_of(stats)):
            continue
        iops, bytes_per_s, runtime = rates_of(stats, job)
        if not iops or not bytes_per_s:
            kind = "I/O" if direction == MIXED else direction
            raise Unusable(f"fio gives no rate for its {ios:,} {kind}s; raise runtime")
        latencies = {name: latency_of(stats, name) for name in LATENCIES}
        parts.append(Part(direction, ios, iops, bytes_per_s, latencies, runtime, phase))
    return parts


def over_whole_time(parts: Sequence[Part]) -> list[Part]:
    """A job that ends early has a high rate, but only for a part of the time. Its work is spread
    over the time of the longest job of each phase, as in fio's own sum for a group."""
    longest_ms: dict[int, float] = {}
    for part in parts:
        longest_ms[part.phase] = max(longest_ms.get(part.phase, 0), part.runtime_ms)
    whole_ms = sum(longest_ms.values())
    spread = []
    for part in parts:
        share = part.runtime_ms / whole_ms if part.runtime_ms else 1
        if share >= TOGETHER:
            share = 1
        spread.append(replace(part, iops=part.iops * share, bytes_per_s=part.bytes_per_s * share))
    return spread


def merged(parts: Sequence[Part], name: str) -> Histogram:
    """Empty unless every part has a histogram: some of the I/Os would not stand for all."""
    bins: Counter[int] = Counter()
    if all(part.latencies[name].bins for part in parts):
        for part in parts:
            bins.update(part.latencies[name].bins)
    return Histogram.of(bins)


def latency_values(parts: Sequence[Part], name: str) -> Values:
    """A lone part keeps fio's own percentiles. Those of several come from their histograms."""
    values: Values = {}
    stats = [part.latencies[name] for part in parts]
    ios = sum(part.ios for part in parts)
    if all(stat.mean_ns for stat in stats):
        shares = zip(stats, (part.ios / ios for part in parts), strict=True)
        values[f"{name}_mean_us"] = sum((s.mean_ns or 0) / 1000 * share for s, share in shares)
    printed = stats[0].percentiles_ns if len(parts) == 1 else {}
    lacking = any(percent not in printed for percent in PERCENTILES)
    histogram = merged(parts, name) if lacking else Histogram()
    for percent in PERCENTILES:
        if percent in printed:
            values[metrics.percentile_name(name, percent)] = printed[percent] / 1000
        elif histogram.counts:
            values[metrics.percentile_name(name, percent)] = histogram.percentile_us(percent)
    if all(stat.max_ns for stat in stats):
        values[f"{name}_max_us"] = max(stat.max_ns or 0 for stat in stats) / 1000
    return values


def sync_values(jobs: Sequence[Node]) -> Values:
    """Of fsync, fdatasync and sync_file_range, which fio times apart from the writes."""
    parts, is_counted = [], True
    for job in jobs:
        stats = job.get("sync", {})
        latency = read_latency(stats.get("lat_ns", {}))
        # total_ios counts only fsync. Older versions print no N, and only json+ has bins.
        counts = stats.get("lat_ns", {}).measured("N"), latency.bins.total()
        ios = int(next(filter(None, counts), stats.measured("total_ios") or 0))
        if ios or latency.mean_ns:
            is_counted &= ios > 0
            parts.append(Part("sync", ios or 1, 0, 0, {SYNC: latency}))
    if not parts:
        return {}
    values = latency_values(parts, SYNC)
    return values | {"sync_ios": sum(part.ios for part in parts)} if is_counted else values


def with_syncs(values: Values, jobs: Sequence[Node]) -> Values:
    """fio's latency of a write leaves out the sync that follows, which may be most of the wait."""
    values = values | sync_values(jobs)
    if "write_lat_mean_us" in values and "sync_lat_mean_us" in values:
        values["synced_lat_mean_us"] = values["write_lat_mean_us"] + values["sync_lat_mean_us"]
    return values


def pooled_values(parts: Sequence[Part]) -> Values:
    parts = over_whole_time(parts)
    values: Values = {
        "ios": sum(part.ios for part in parts),
        "iops": sum(part.iops for part in parts),
        "bw_gbit_s": sum(part.bytes_per_s for part in parts) * 8 / 1e9,
    }
    for name in LATENCIES:
        values |= latency_values(parts, name)
    return values


def check_errors(jobs: Sequence[Node]) -> None:
    for job in jobs:
        if error := job.get("error", 0).whole():
            raise Unusable(f"fio's job '{job['jobname'].text()}' ended with error {error}")


def values_of_parts(parts: Sequence[Part], whole: Sequence[Part]) -> tuple[Values, Histogram]:
    """The figures of each direction, and those of the parts that stand for the whole."""
    if not whole:
        raise Unusable("no I/O completed; check the job's size and offset, or raise runtime")
    pooled = pooled_values(whole)
    values = dict(pooled)
    for direction in metrics.DIRECTIONS:
        if own := [part for part in parts if part.direction == direction]:
            own_values = pooled if own == whole else pooled_values(own)
            values |= metrics.for_direction(direction, own_values)
    return values, merged(whole, "lat")


def parts_in_phases(jobs: Sequence[Node], stonewalled: Collection[str]) -> list[Part]:
    """fio's output shows no stonewall, but the job that has one starts a new group."""
    groups = [job.get("groupid", 0).whole() for job in jobs]
    named = zip(groups, (job.get("jobname", "").text() for job in jobs), strict=True)
    walls = {group for group, name in named if name in stonewalled}
    return [
        part
        for job, group in zip(jobs, groups, strict=True)
        for part in parts_of(job, Direction, sum(wall <= group for wall in walls))
    ]


def values_of(jobs: Sequence[Node], stonewalled: Collection[str] = ()) -> tuple[Values, Histogram]:
    """The figures of these jobs' reads, writes and syncs, and the histogram of total latency."""
    check_errors(jobs)
    parts = parts_in_phases(jobs, stonewalled)
    values, histogram = values_of_parts(parts, parts)
    return with_syncs(values, jobs), histogram


def runtime_ms(jobs: Sequence[Node]) -> float:
    """How long the longest of them measured; 0 if fio does not say."""
    times = (job[way].measured("runtime") or 0 for job in jobs for way in Direction)
    return max(times, default=0)


def fairness(shares: Sequence[float]) -> float:
    """Jain's index: 1 if all are equal, 1/n if one has everything."""
    return sum(shares) ** 2 / (len(shares) * sum(share**2 for share in shares))
