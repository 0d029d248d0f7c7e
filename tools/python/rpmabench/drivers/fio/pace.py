# SPDX-License-Identifier: BSD-3-Clause
"""The rates that final job files ask for, and whether they were delivered."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rpmabench.drivers.fio import claims
from rpmabench.drivers.fio.claims import JobFiles
from rpmabench.drivers.fio.jobfile import Job
from rpmabench.model import sizing
from rpmabench.model.metrics import Values
from rpmabench.model.terms import Direction

READS, WRITES = frozenset([Direction.READ]), frozenset([Direction.WRITE])
BOTH = READS | WRITES
# A rate is delivered if no more than this share is lacking, beside what chance explains.
SHORTFALL = 0.02
# Random arrivals may bring this many standard deviations fewer I/Os than their mean.
DEVIATIONS = 4
# What each thread may lose to the start and the end of the measured time.
EDGE_IOS = 2


@dataclass(frozen=True)
class Demand:
    """What all threads of one job ask for, in some directions together."""

    directions: frozenset[Direction]
    # None if it is a closed loop, or if fio must work the rate out.
    iops: float | None
    threads: int
    is_random: bool = False


def directions_of(job: Job) -> frozenset[Direction]:
    pattern = claims.pattern_of(job).partition(":")[0].removeprefix("rand")
    reads_pct = job.whole("rwmixread", 100 - (job.whole("rwmixwrite", 50) or 0))
    if pattern == "read" or (pattern == "rw" and reads_pct == 100):
        return READS
    return BOTH if pattern == "rw" and reads_pct != 0 else WRITES


def rate_iops(job: Job, direction: Direction) -> int | None:
    """fio takes READS,WRITES, where the last value stands for those that follow. `rate` wins."""

    def own(option: str) -> int | None:
        parts = job.text(option).split(",")
        text = parts[0] if direction is Direction.READ else parts[:2][-1]
        return replace(job, options={**job.options, option: text}).size_bytes(option)

    return None if own("rate") else own("rate_iops")


def demands_of(job: Job, initiators: int) -> Iterator[Demand]:
    threads = (job.whole("numjobs", 1) or 0) * initiators
    if arrivals := sizing.rate_of(job.text("arrival_rate")):
        is_random = job.text("arrival") == "poisson"
        yield Demand(directions_of(job), float(arrivals * threads) or None, threads, is_random)
        return
    for direction in directions_of(job):
        iops = (rate_iops(job, direction) or 0) * threads or None
        yield Demand(frozenset([direction]), iops, threads, job.text("rate_process") == "poisson")


def demands(files: JobFiles) -> list[Demand]:
    """Empty if the jobs do not all run at once, as their rates then do not add up."""
    if claims.thread_count(files.clients) is None:
        return []
    return [demand for job in files.clients for demand in demands_of(job, files.initiators)]


def offered_iops(asked: Sequence[Demand]) -> float | None:
    """None unless every I/O is paced."""
    rates = [demand.iops for demand in asked]
    return round(sum(filter(None, rates)), 3) if rates and all(rates) else None


def falls_short(paced: Sequence[Demand], delivered_iops: float, runtime_s: float) -> bool:
    expected_ios = sum(demand.iops or 0 for demand in paced) * runtime_s
    slack_ios = SHORTFALL * expected_ios + EDGE_IOS * sum(demand.threads for demand in paced)
    if any(demand.is_random for demand in paced):
        slack_ios += DEVIATIONS * math.sqrt(expected_ios)
    return delivered_iops * runtime_s < expected_ios - slack_ios


def was_missed(asked: Sequence[Demand], values: Values, runtime_s: float) -> bool:
    """Each direction is held to its own rate too, so that reads cannot make up for writes."""
    for directions in (READS, WRITES, BOTH):
        paced = [demand for demand in asked if demand.iops and demand.directions <= directions]
        delivered_iops = sum(values.get(f"{way}_iops", 0) for way in directions)
        if falls_short(paced, delivered_iops, runtime_s):
            return True
    return False
