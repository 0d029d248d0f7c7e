# SPDX-License-Identifier: BSD-3-Clause
"""Reads one side's samples: its host's counters and CPU ticks, and the engine's own timing."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rpmabench.model.measurement import CpuSpan, Histogram
from rpmabench.model.metrics import Values
from rpmabench.results.counters import Changes, has_stopped
from rpmabench.util.document import Damaged

# Room for a sample that came a little late.
SLACK_S = 0.1
MOST_DIGITS = 16


class CpuSample(NamedTuple):
    uptime_s: float
    # Of all CPUs, in the hundredths of a second of /proc/stat.
    busy_ticks: float
    kernel_ticks: float
    irq_ticks: float
    steal_ticks: float


class CpuUse(NamedTuple):
    """Of a whole host, in percent of one core."""

    busy_pct: float
    kernel_pct: float
    irq_pct: float
    steal_pct: float


def counters_at(samples: str, moment: str) -> dict[str, int]:
    lines = (line.split() for line in samples.splitlines())
    items = (item.partition("=") for words in lines if words[:1] == [moment] for item in words[1:])
    return {name: int(value) for name, _, value in items if value.isdecimal()}


def counter_changes(samples: str) -> Changes:
    """A counter that went down was reset, and tells nothing."""
    before, after = counters_at(samples, "before"), counters_at(samples, "after")
    return {
        name: None if has_stopped(name, after[name]) else after[name] - count
        for name, count in before.items()
        if after.get(name, -1) >= count
    }


def kernel_warnings(samples: str) -> list[str]:
    """Without the time that each begins with."""
    return re.findall(r"(?m)^kernel +(?:\[[ \d.]+\] *)?(.*)", samples)


def cpu_sample(line: str) -> CpuSample:
    try:
        uptime_s, user, nice, system, _, _, irq, softirq, *rest = map(float, line.split()[1:])
    except ValueError as error:
        raise Damaged(f"'{line}' is not a sample of the CPU") from error
    kernel = system + irq + softirq
    return CpuSample(uptime_s, user + nice + kernel, kernel, irq + softirq, sum(rest[:1]))


def cpu_samples(samples: str) -> list[CpuSample]:
    return [cpu_sample(line) for line in samples.splitlines() if line.startswith("cpu ")]


def in_runtime(rows: Sequence[CpuSample], runtime_s: float) -> list[CpuSample]:
    """The measured time ends with the side."""
    return [row for row in rows if row.uptime_s >= rows[-1].uptime_s - runtime_s - SLACK_S]


def of_server(rows: Sequence[CpuSample], runtime_s: float) -> list[CpuSample]:
    """The last sample may fall after the client has left."""
    rows = in_runtime(rows, runtime_s)
    return rows[:-1] if len(rows) > 3 else rows


def of_client(rows: Sequence[CpuSample], runtime_s: float) -> list[CpuSample]:
    """Where only one sample is in the runtime, the one before that counts too."""
    own = in_runtime(rows, runtime_s)
    return own if len(own) > 1 else list(rows[-2:])


def under_load(rows: Sequence[CpuSample], runtime_s: float) -> list[CpuSample]:
    """A client's last sample follows its end, and so counts only where there is no other pair."""
    own = in_runtime(rows, runtime_s)
    return own[:-1] if len(own) > 2 else own


def cpu_use(rows: Sequence[CpuSample]) -> CpuUse | None:
    """From the first sample to the last."""
    if len(rows) < 2 or (length_s := rows[-1].uptime_s - rows[0].uptime_s) <= 0:
        return None
    ticks = zip(rows[0][1:], rows[-1][1:], strict=True)
    return CpuUse(*((last - first) / length_s for first, last in ticks))


def cpu_spans(rows: Sequence[CpuSample], runtime_s: float) -> tuple[CpuSpan, ...]:
    """The hosts share no clock, so this is right to within one sample."""
    if not rows:
        return ()
    start_s = rows[-1].uptime_s - runtime_s
    return tuple(
        CpuSpan(max(0, round(a.uptime_s - start_s, 2)), length_s, busy_ticks / length_s)
        for a, b in pairwise(of_server(rows, runtime_s))
        if (length_s := round(b.uptime_s - a.uptime_s, 2)) > 0
        and (busy_ticks := b.busy_ticks - a.busy_ticks) >= 0
    )


def wire_sums(samples: str) -> Counter[str]:
    """The engines' lines "wire job=N wait_ns=W total_ns=T sum_ns=S NS=COUNT...", added up."""
    sums: Counter[str] = Counter()
    for line in samples.splitlines():
        for item in line.split()[1:] if line.startswith("wire ") else ():
            key, _, count = item.partition("=")
            if not count.isdecimal() or max(len(key), len(count)) > MOST_DIGITS:
                raise Damaged(f"'{item[:60]}' is not a count of the engine's")
            sums[key] += int(count)
    return sums


def wait_values(sums: Counter[str], role: str) -> Values:
    if not sums["total_ns"]:
        return {}
    return {f"{role}_wait_pct": 100 * sums["wait_ns"] / sums["total_ns"]}


def wire_values(sums: Counter[str]) -> Values:
    bins = Counter({int(key): count for key, count in sums.items() if key.isdecimal() and count})
    if not bins:
        return {}
    histogram = Histogram.of(bins)
    return {
        "wire_ios": bins.total(),
        "wire_lat_mean_us": sums["sum_ns"] / bins.total() / 1000,
        "wire_lat_p50_us": histogram.percentile_us(50),
        "wire_lat_p99_us": histogram.percentile_us(99),
    }
