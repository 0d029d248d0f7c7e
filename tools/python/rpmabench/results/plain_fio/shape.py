# SPDX-License-Identifier: BSD-3-Clause
"""A job's pattern, block size, threads and depth: its options, checked against its counters.

None is what cannot be known.
"""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from rpmabench.drivers.fio import claims
from rpmabench.drivers.fio import numbers as fio_numbers
from rpmabench.drivers.fio.jobfile import Job
from rpmabench.drivers.fio.output import MIXED
from rpmabench.results.plain_fio.jobs import ReportedJob

T = TypeVar("T")

DIRECTIONS_OF = {
    "read": {"read"},
    "write": {"write"},
    "trim": {"trim"},
    "rw": {"read", "write"},
    "trimwrite": {"trim", "write"},
}
DEFAULT_BLOCK_BYTES = 4096
SYNCHRONOUS_ENGINES = (*claims.SYNCHRONOUS_ENGINES, "vsync", "splice", "ftruncate", "falloc")
# These take the place of rw and bs.
OWN_PATTERNS = ("read_iolog", "streams")
# These keep a job from reaching its depth.
BRAKES = ("rate", "rate_iops", "thinktime", "latency_target", "arrival_rate", "fsync", "fdatasync")


class Threads(NamedTuple):
    number: int | None
    # They are of several jobs, and fio printed the options of only the last.
    are_of_several_jobs: bool = False


def only(values: Iterable[T]) -> T | None:
    found = set(values)
    return found.pop() if len(found) == 1 else None


def size_of(job: ReportedJob, text: str) -> int | None:
    """fio reads counts as it reads sizes, so a depth may be 1k."""
    return fio_numbers.size_bytes(text, job.sure.text("kb_base"))


def numbers(job: ReportedJob, option: str) -> list[int | None]:
    return [size_of(job, text) for text in job.choices(option, "1")]


def fits_directions(job: ReportedJob, pattern: str) -> bool:
    expected = DIRECTIONS_OF.get(pattern.partition(":")[0].removeprefix("rand"))
    done = job.directions
    if expected is None or done <= {MIXED}:
        return True
    if job.may_have("verify", "verify_pattern"):
        return done <= expected | {"read", "trim"}
    return done <= expected if job.may_have("rwmixread", "rwmixwrite") else done == expected


def pattern(job: ReportedJob) -> str | None:
    if job.is_blind or job.may_have(*OWN_PATTERNS):
        return None
    asked = (claims.pattern_of(Job("", {"rw": text})) for text in job.choices("rw", "read"))
    one_sided = {"0", "100"} & {*job.choices("rwmixread"), *job.choices("rwmixwrite")}
    return only(text for text in asked if fits_directions(job, text) or one_sided)


def bare_directions(job: ReportedJob) -> str | None:
    """For a job of which only the counters are known."""
    return next((name for name, ways in DIRECTIONS_OF.items() if ways == job.directions), None)


def threads(job: ReportedJob) -> Threads:
    """On each server."""
    if max(job.servers.values()) > 1:
        return Threads(only(job.servers.values()))
    busy = job.first.busy_threads(in_turn=job.verifies_afterwards)
    asked = None if job.is_blind else only(numbers(job, "numjobs"))
    if busy is None:
        return Threads(asked)
    counted = round(busy) if abs(busy - round(busy)) <= min(0.05 * busy, 0.4) else None
    if asked is None or (counted == 1 and job.may_not_inherit("numjobs")):
        return Threads(counted)
    return Threads(counted, True) if busy > asked + 0.5 else Threads(asked)


def asked_depth(job: ReportedJob) -> int | None:
    """fio cannot have seen more I/Os in flight than the depth allowed."""
    seen = job.first.seen_depth or 1
    depths = [depth for depth in numbers(job, "iodepth") if depth is None or depth >= seen]
    tells_depth = job.sure.engine not in (*SYNCHRONOUS_ENGINES, "null") and job.first.seen_depth
    if tells_depth and seen < 64 and job.may_not_inherit("iodepth") and not job.may_have(*BRAKES):
        depths = [d for d in depths if d is None or d < 2 * seen or job.first.ios < 4 * d]
    return None if job.is_blind else only(depths)


def depth(job: ReportedJob, is_of_several_jobs: bool) -> int | None:
    if job.may_have("latency_target"):
        return only(entry.node.get("latency_depth", 0).whole() for entry in job.entries) or None
    seen = job.first.seen_depth
    is_offloaded = job.sure.text("io_submit_mode") == "offload"
    # The default engine is synchronous on Linux, and not on Windows.
    engines = job.choices("ioengine", "psync" if seen else "")
    is_synchronous = set(engines) <= set(SYNCHRONOUS_ENGINES) and not job.is_blind
    waits = job.sure.engine in claims.CLIENT_ENGINES and claims.depth_of(job.sure) == 1
    if (is_synchronous or waits) and not is_offloaded and (seen or 1) == 1:
        return 1
    return None if is_of_several_jobs and "iodepth" in job.first.options else asked_depth(job)


def asked_sizes(job: ReportedJob) -> set[int | None]:
    """Each size that bs names, for any direction."""
    texts = (part for text in job.choices("bs") for part in re.split("[,:-]", text))
    return {size_of(job, text) if text else DEFAULT_BLOCK_BYTES for text in texts}


def varying_sizes(job: ReportedJob) -> set[int | None]:
    """The ends of bsrange, and the sizes of bssplit."""
    texts = [text for option in ("bsrange", "bssplit") for text in job.choices(option) if text]
    parts = (part.partition("/")[0] for text in texts for part in re.split("[,:-]", text))
    return {size_of(job, part) for part in parts if part}


def block_size(job: ReportedJob, threads: Threads) -> int | None:
    varying = varying_sizes(job)
    # A mean of several sizes is no block size, even if it is a round number.
    must_be_asked = bool(varying) or threads.are_of_several_jobs
    asked = varying or asked_sizes(job)
    has_several = {"bsrange", "bssplit"} & job.sure.options.keys() and len(varying) > 1
    counted = [way for entry in job.entries for way in entry.traffic.values() if way.size_bytes]
    if job.may_have(*OWN_PATTERNS):
        return None
    if not counted:
        return None if job.is_blind else only(asked)
    # I/Os that are in flight when the ramp ends count among the bytes, and not among the I/Os.
    in_flight = max(depth or 1 for depth in numbers(job, "iodepth")) * (threads.number or 1)
    found = []
    for way in counted:
        mean = (way.size_bytes or 0) / way.ios
        slack = 0 if has_several else min(max(0.01, (in_flight + 1) / way.ios), 0.25)
        guesses = [2 ** round(math.log2(mean))] if job.is_blind and mean >= 1 else []
        near = [size for size in (*asked, *guesses) if size and abs(mean / size - 1) <= slack]
        nearest = min(near, key=lambda size: abs(mean - size), default=None)
        is_exact = mean.is_integer() and not must_be_asked
        found.append(nearest or (int(mean) if is_exact else None))
    return only(found)
