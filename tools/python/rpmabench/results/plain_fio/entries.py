# SPDX-License-Identifier: BSD-3-Clause
"""One entry of a document's list of jobs: what fio counted, whatever the options say."""

from dataclasses import dataclass
from typing import Any

from rpmabench.drivers.fio import jobfile, output
from rpmabench.drivers.fio.output import MIXED
from rpmabench.model import fingerprint
from rpmabench.model.metrics import DIRECTIONS
from rpmabench.results.plain_fio.documents import Repeating
from rpmabench.results.private_points import SECRET_OPTIONS
from rpmabench.util.document import Damaged, Node

# In a shorter job, starting and stopping hide how many threads ran.
MIN_TELLING_MS = 100
# What fio prints while it has no estimate of the time that is left.
NO_ETA = 2**31 - 1
MAX_OPTION_CHARACTERS = 4096


@dataclass(frozen=True)
class Traffic:
    """Of one direction."""

    ios: int
    size_bytes: float | None
    runtime_ms: float


@dataclass(frozen=True)
class Entry:
    """One thread, or with group_reporting several."""

    node: Node
    name: str
    group: int
    # Of the server, in client/server mode.
    hostname: str
    port: int
    options: dict[str, str]
    # Of the directions that had any.
    traffic: dict[str, Traffic]
    # The sum over its threads. Older versions do not print it.
    thread_time_ms: float | None
    # The depth that fio saw, rounded down to a power of two, and at most 64.
    seen_depth: int | None
    elapsed_s: float
    is_still_running: bool
    is_steady: bool

    @property
    def server(self) -> tuple[str, int]:
        return self.hostname, self.port

    @property
    def ios(self) -> int:
        return sum(way.ios for way in self.traffic.values())

    @property
    def has_begun(self) -> bool:
        return bool(self.ios or self.node.get("error", 0).value)

    @property
    def runtime_ms(self) -> float:
        return max((way.runtime_ms for way in self.traffic.values()), default=0)

    def busy_threads(self, in_turn: bool = False) -> float | None:
        """How many ran on average. in_turn says that one direction followed the other."""
        times_ms = [way.runtime_ms for way in self.traffic.values()]
        span_ms = sum(times_ms) if in_turn else self.runtime_ms
        if not self.thread_time_ms or span_ms < MIN_TELLING_MS:
            return None
        return self.thread_time_ms / span_ms


def option_pairs(options: Node) -> list[tuple[str, str]]:
    """In fio's order. A flag has no value, and fio 3.33 does not print it at all."""
    table: dict[str, Any] = options.table()
    pairs = table.pairs if isinstance(table, Repeating) else table.items()
    found = []
    for key, value in pairs:
        if value is not None:
            text = str(Node(value, f"{options.place}.{key}").scalar())
            if len(text) > MAX_OPTION_CHARACTERS:
                raise Damaged(f"{options.place}.{key} is over the limit of 4,096 characters")
            if key in SECRET_OPTIONS:
                text = fingerprint.of(text)
            found.append((jobfile.ALIASES.get(key, key), text or "1"))
    return found


def directions_in(job: Node) -> list[str]:
    """unified_rw_reporting=both prints the directions, and their sum as well."""
    if MIXED in job and not any(way in job for way in DIRECTIONS):
        return [MIXED]
    # It is damage that reads or writes are missing. Trims came later.
    return [way for way in DIRECTIONS if way != "trim" or way in job]


def traffic_of(stats: Node) -> Traffic:
    size = stats.measured("io_bytes")
    # Until io_kbytes came, late in 2.x, io_bytes was in KiB.
    if size and "clat" in stats and "io_kbytes" not in stats:
        size *= 1024
    return Traffic(output.ios_of(stats), size, stats.measured("runtime") or 0)


def seen_depth_of(job: Node) -> int | None:
    levels = job.get("iodepth_level", {})
    depths = {"1": 1, "2": 2, "4": 4, "8": 8, "16": 16, "32": 32, ">=64": 64}
    return max((depth for key, depth in depths.items() if levels.measured(key)), default=None)


def entry_of(job: Node) -> Entry:
    traffic = {way: traffic_of(job[way]) for way in directions_in(job)}
    return Entry(
        node=job,
        name=job["jobname"].text(),
        group=job.get("groupid", 0).whole(),
        hostname=job.get("hostname", "").text(),
        port=job.get("port", 0).whole(),
        options=dict(option_pairs(job.get("job options", {}))),
        traffic={way: counted for way, counted in traffic.items() if counted.ios},
        thread_time_ms=job.measured("job_runtime"),
        seen_depth=seen_depth_of(job),
        elapsed_s=job.measured("elapsed") or 0,
        is_still_running=(job.measured("eta") or NO_ETA) < NO_ETA,
        is_steady=bool(job.get("steadystate", {}).measured("attained")),
    )
