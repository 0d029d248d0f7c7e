# SPDX-License-Identifier: BSD-3-Clause
"""What final job files really ask for: the settings of the point, and the promise of its writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeVar

from rpmabench.drivers.fio import jobfile
from rpmabench.drivers.fio.jobfile import Job
from rpmabench.model.durability import NO_PROMISE, Promise, Writes
from rpmabench.model.media import Memory, is_ram
from rpmabench.model.methods import ENGINE_METHODS, AppendMode, Flusher, Method
from rpmabench.model.pair import Target
from rpmabench.model.point import Point
from rpmabench.model.setting import fio_value
from rpmabench.model.terms import Commit, Flush, Polling

T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)

CLIENT_ENGINES = {method.record.engine("client"): method for method in ENGINE_METHODS}
SERVER_ENGINES = tuple(method.record.engine("server") for method in ENGINE_METHODS)
PMEM_ENGINES = ("dev-dax", "libpmem")
SYNCHRONOUS_ENGINES = (*PMEM_ENGINES, "sync", "psync", "pvsync", "pvsync2", "mmap")
# These open their file with the flags that sync and direct ask for.
FILE_ENGINES = ("libaio", "io_uring", "posixaio", "sync", "psync", "pvsync", "pvsync2")
SYNC_VALUES = ("1", "sync", "dsync")
PERIODIC_FSYNC_OPTIONS = ("fsync", "fdatasync")
FSYNC_OPTIONS = (*PERIODIC_FSYNC_OPTIONS, "end_fsync", "fsync_on_close")
# The name in a job file of the link to a path that fio would misread.
LINK = "memory"
# Options that a setting stands for, and those that say nothing about the work.
DESCRIBED_OPTIONS = {
    *("ioengine", "rw", "bs", "numjobs", "iodepth", "runtime", "ramp_time", "size", "flush"),
    *("iodepth_batch", "iodepth_batch_complete_min", "iodepth_batch_complete_max"),
    *("streams", "streams_engine", "norandommap", "transport", "tos", "time_based"),
    *("serverip", "port", "filename", "thread", "create_serialize", "connect_timeout", "kb_base"),
    *("group_reporting", "disable_clat", "lat_percentiles", "percentile_list", "name"),
    *("mode", "commit", "quorum", "token"),
}
# Those that offered_iops stands for.
OFFER_OPTIONS = ("arrival_rate", "randseed")


@dataclass(frozen=True)
class JobFiles:
    """The jobs that do I/O on one initiator, and those that serve them."""

    clients: Sequence[Job]
    servers: Sequence[Job]
    initiators: int = 1
    # Any target's server is told that it has eADR.
    declares_eadr: bool = False

    @staticmethod
    def of(files: Mapping[str, str]) -> "JobFiles":
        """The files of several initiators differ only in their ports and seeds."""
        texts = [text for name, text in files.items() if name.startswith("client")] or [""]
        clients = [job for job in jobfile.parse(texts[0]) if job.engine != "cpuio"]
        servers = {
            name: [job for job in jobfile.parse(text) if job.engine in SERVER_ENGINES]
            for name, text in files.items()
            if name.startswith("server")
        }
        declares_eadr = any(job.is_on("eadr") for own in servers.values() for job in own)
        return JobFiles(clients, servers.get("server.fio", []), len(texts), declares_eadr)


def common(jobs: Sequence[Job], value: Callable[[Job], T | None]) -> T | None:
    """The value that all the jobs have, or None if they differ."""
    found = {value(job) for job in jobs}
    return found.pop() if len(found) == 1 else None


def pattern_of(job: Job) -> str:
    return job.text("rw", "read").replace("readwrite", "rw")


def block_size_of(job: Job) -> int | None:
    if job.text("bssplit") or job.text("bsrange"):
        return None
    return job.size_bytes("bs", "4k")


def depth_of(job: Job) -> int | None:
    """An engine that completes each I/O before it takes the next has a depth of 1."""
    waits = job.engine in CLIENT_ENGINES and job.text("sync") in SYNC_VALUES
    return 1 if waits or job.engine in SYNCHRONOUS_ENGINES else job.whole("iodepth", 1)


def batch_of(job: Job) -> int | None:
    """fio takes 0 for the whole depth."""
    batch, depth = job.whole("iodepth_batch", 1), depth_of(job)
    return None if batch is None or depth is None else min(batch or depth, depth)


def choice_of(job: Job, option: str, default: E) -> E | None:
    given = job.text(option, default)
    return next((member for member in type(default) if member == given), None)


def flush_of(job: Job) -> Flush | None:
    return choice_of(job, "flush", Flush.BATCH)


def polling_of(job: Job) -> Polling | None:
    return choice_of(job, "busy_wait_polling", Polling.SPIN)


def mode_of(job: Job) -> AppendMode | None:
    return choice_of(job, "mode", AppendMode.SW) if appends(job) else None


def commit_of(job: Job) -> Commit | None:
    return choice_of(job, "commit", Commit.TAIL) if appends(job) else None


def method_of(job: Job) -> Method | None:
    return CLIENT_ENGINES.get(job.engine)


def appends(job: Job) -> bool:
    method = method_of(job)
    return method is not None and method.record.appends


def persistency_of(job: Job) -> Method | None:
    if not appends(job):
        return method_of(job)
    mode = mode_of(job)
    return mode.persistency if mode else None


def replicas_of(job: Job) -> int | None:
    """None for one target."""
    count = len(job.text("serverip").split(","))
    return count if count > 1 else None


def quorum_of(job: Job) -> int | None:
    """None if all must answer."""
    quorum = job.whole("quorum", 0)
    return quorum if quorum and quorum < (replicas_of(job) or 1) else None


def thread_count(jobs: Sequence[Job]) -> int | None:
    """Unknown if the jobs do not all run at once."""
    counts = [job.whole("numjobs", 1) for job in jobs]
    if None in counts or any(job.is_on("stonewall") for job in jobs[1:]):
        return None
    return sum(filter(None, counts))


def duration_s(jobs: Sequence[Job]) -> float:
    """0 for jobs that end by their size."""
    times = [(job.seconds("runtime") or 0) + (job.seconds("ramp_time") or 0) for job in jobs]
    in_turn = any(job.is_on("stonewall") for job in jobs)
    return sum(times) if in_turn else max(times, default=0)


def memory_of(job: Job, target: Target | None, linked: Memory | None) -> Memory | None:
    """Which of the target's memories a job names. linked is the one behind the link."""
    path = job.text("filename") or job.text("filename_format")
    if path == "malloc":
        return Memory.DRAM
    if job.text("directory"):
        path = f"{job.text('directory')}/{path}"
    if path == LINK:
        return linked
    for kind, named in target.memory.items() if target else ():
        inside = kind.record.is_folder and path.startswith(f"{named.rstrip('/')}/")
        if path == named or (inside and "/../" not in path):
            return kind
    return None


def may_write(job: Job) -> bool:
    reads_only = pattern_of(job).partition(":")[0] in ("read", "randread")
    return bool(job.text("read_iolog")) or not reads_only


def rpma_promise(job: Job, memory: Memory | None) -> Promise:
    flush = flush_of(job)
    if flush is Flush.FSYNC and any(map(job.is_on, FSYNC_OPTIONS)):
        return Promise.DRAM_FSYNC if is_ram(memory) else Promise.FSYNC
    if flush in (Flush.FSYNC, Flush.NONE):
        return Promise.NONE
    if flush is None or persistency_of(job) is None:
        return Promise.UNKNOWN
    if is_ram(memory):
        return Promise.DRAM
    if appends(job):
        return Promise.LOG
    return Promise.BATCH if flush is Flush.BATCH else Promise.EACH


def block_promise(job: Job, over_fabric: bool) -> Promise:
    if job.engine not in (*PMEM_ENGINES, *FILE_ENGINES):
        return Promise.UNKNOWN
    if job.text("sync") not in SYNC_VALUES:
        return Promise.FSYNC if any(map(job.is_on, FSYNC_OPTIONS)) else Promise.NO_SYNC
    if job.engine in PMEM_ENGINES:
        return Promise.UNKNOWN if over_fabric else Promise.DIRECT
    if not job.is_on("direct") or job.is_on("buffered"):
        return Promise.CACHED_SYNC
    return Promise.NVMEOF if over_fabric else Promise.DEVICE


def weakest(promises: Sequence[Promise]) -> Promise:
    order = [*NO_PROMISE, Promise.UNKNOWN, Promise.FSYNC]
    return next((promise for promise in order if promise in promises), promises[0])


def most_demanding(methods: Sequence[Method | None]) -> Method | None:
    """The one that needs all that the others do, if that is known of any."""
    known = {m: m.record.needs for m in methods if m and m.record.needs is not None}
    if len(known) < len(set(methods)):
        return None
    return next((m for m in known if all(other in known[m] for other in known.values())), None)


def rpma_writes(files: JobFiles, target: Target | None, linked: Memory | None) -> Writes | None:
    if not (writers := list(filter(may_write, files.clients))):
        return None
    kinds = [memory_of(job, target, linked) for job in files.servers]
    memory = Memory.DRAM if Memory.DRAM in kinds else kinds[0] if len(set(kinds)) == 1 else None
    promises = [
        rpma_promise(job, memory) if job.engine in CLIENT_ENGINES else Promise.UNKNOWN
        for job in writers
    ]
    method = most_demanding([persistency_of(job) for job in writers])
    copies = min(quorum_of(job) or replicas_of(job) or 1 for job in writers)
    return Writes(weakest(promises), method, memory, copies, files.declares_eadr)


def block_writes(
    files: JobFiles, method: Method, target: Target | None, linked: Memory | None
) -> Writes | None:
    if not (writers := list(filter(may_write, files.clients))):
        return None
    over_fabric = not method.record.is_local
    # Over the fabric, a path is the initiator's own, unless it is the link.
    memory = common(writers, lambda job: memory_of(job, None if over_fabric else target, linked))
    return Writes(weakest([block_promise(job, over_fabric) for job in writers]), method, memory)


def as_in_job_files(point: Point, files: JobFiles) -> Point:
    """The point with the values of its job files. One that they leave open is taken away."""
    jobs = files.clients
    batch = common(jobs, batch_of)
    point = (
        point.given(Point.readwrite, common(jobs, pattern_of))
        .given(Point.block_size_bytes, common(jobs, block_size_of))
        .given(Point.threads, thread_count(jobs))
        .given(Point.iodepth, common(jobs, depth_of))
        .given(Point.batch, None if batch == 1 else batch)
        .given(Point.runtime_s, common(jobs, lambda job: job.seconds("runtime")) or None)
        .given(Point.ramp_time_s, common(jobs, lambda job: job.seconds("ramp_time")))
    )
    if files.servers:
        method = common(jobs, method_of)
        persistency = common(jobs, persistency_of)
        by_the_cpu = persistency and persistency.record.flusher is Flusher.CPU
        polling = common(files.servers, polling_of) if by_the_cpu else None
        point = (
            point.given(Point.method, method)
            .given(Point.flush, common(jobs, flush_of))
            .given(Point.busy_wait_polling, polling)
            .given(Point.mode, common(jobs, mode_of))
            .given(Point.commit, common(jobs, commit_of))
            .given(Point.targets, common(jobs, replicas_of))
            .given(Point.quorum, common(jobs, quorum_of))
            .given(Point.size_bytes, common(files.servers, lambda job: job.size_bytes("size")))
        )
    return with_own_options(point, jobs) if point.template else point


def with_own_options(point: Point, jobs: Sequence[Job]) -> Point:
    """Adds what a template sets by itself, such as a rate or a mix of sizes."""
    own = {}
    for option in {key: None for job in jobs for key in job.options}:
        values = {job.text(option) for job in jobs}
        is_plain = len(values) == 1 and "$" not in jobs[0].text(option)
        if is_plain and option not in DESCRIBED_OPTIONS:
            own[option] = fio_value(values.pop(), option)
    if point.offered_iops:
        own = {option: value for option, value in own.items() if option not in OFFER_OPTIONS}
    if Point.block_size_bytes not in point and (sizes := common(jobs, lambda job: job.text("bs"))):
        own["bs"] = sizes
    return replace(point, values={**point.values, **own})
