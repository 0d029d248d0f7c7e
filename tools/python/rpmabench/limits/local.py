# SPDX-License-Identifier: BSD-3-Clause
"""What a target's memory and disks do when the target itself writes to them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from rpmabench.model.durability import Promise
from rpmabench.model.facts import UNKNOWN_HOST
from rpmabench.model.measurement import Measurement, Run
from rpmabench.model.media import DAX, Memory

# More in flight, or more threads, have helped only if they give this many times the rate.
LEAST_GAIN = 1.1


@dataclass(frozen=True)
class OwnRates:
    """Of one medium. None is what no point has shown."""

    memory_gbit_s: float | None = None
    disk_gbit_s: float | None = None
    # Of one durable write at a time.
    sync_us: float | None = None


def machine_of(run: Run) -> Hashable:
    """A folder's size is its free space, which changes."""
    target = run.about.hosts.get("target", UNKNOWN_HOST)
    sizes = (target.memory(kind).size_bytes for kind in DAX if not kind.record.is_folder)
    return target.hostname, *sizes


def memory_gbit_s(done: Iterable[Measurement]) -> float | None:
    """While more threads still write more, it is the CPUs that are measured and not the memory."""
    by_threads: dict[int, float] = defaultdict(float)
    # A load that ran beside remote I/O does not show the best.
    for m in (m for m in done if "store_gb_s" in m.values and "iops" not in m.values):
        by_threads[m.ran.threads] = max(by_threads[m.ran.threads], 8 * m.values["store_gb_s"])
    fewer = [rate for threads, rate in by_threads.items() if threads < max(by_threads)]
    best = max(by_threads.values(), default=0)
    return best if fewer and LEAST_GAIN * max(fewer) >= best else None


def measures_a_disk(m: Measurement) -> bool:
    """The target wrote to it durably and flat out, and did nothing else."""
    is_direct = m.verdict is not None and m.verdict.promise is Promise.DEVICE
    only_writes = "write_bw_gbit_s" in m.values and "read_ios" not in m.values
    return is_direct and only_writes and "offered_iops" not in m.values


def own_rates(runs: Iterable[Run]) -> Mapping[Memory | None, OwnRates]:
    by_medium = defaultdict(list)
    for m in (m for run in runs for point in run.points for m in run.done(point)):
        by_medium[m.conditions.memory_kind if m.conditions else None].append(m)
    found = {}
    for medium, done in by_medium.items():
        direct = list(filter(measures_a_disk, done))
        lone = [m for m in direct if m.ran.threads == m.ran.iodepth == 1]
        found[medium] = OwnRates(
            memory_gbit_s(done),
            max((m.values["write_bw_gbit_s"] for m in direct), default=None),
            min((1e6 / m.values["iops"] for m in lone), default=None),
        )
    return found
