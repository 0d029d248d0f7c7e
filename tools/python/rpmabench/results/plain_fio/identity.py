# SPDX-License-Identifier: BSD-3-Clause
"""The point that a job is a repeat of. Every option counts, but for those known not to matter."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from rpmabench.drivers.fio import jobfile
from rpmabench.drivers.fio.jobfile import Job
from rpmabench.model.point import SETTINGS, Point
from rpmabench.model.setting import Shown, Value
from rpmabench.results.plain_fio import shape
from rpmabench.results.plain_fio.jobs import ReportedJob
from rpmabench.util import inputs

IRRELEVANT = {
    # Names, and what is logged.
    *("name", "description", "write_iolog", "per_job_logs", "bwavgtime", "iopsavgtime"),
    *("write_bw_log", "write_iops_log", "write_lat_log", "write_hist_log"),
    # How the result is printed.
    *("group_reporting", "unified_rw_reporting", "percentile_list", "significant_figures"),
    *("lat_percentiles", "clat_percentiles", "slat_percentiles", "unit_base", "disk_util"),
    *("stats", "error_dump", "verify_dump", "verify_state_save", "job_start_clock_id"),
    # What happens before and after the job. Jobs that run beside it are counted by themselves.
    *("stonewall", "new_group", "unlink", "exec_postrun", "allow_file_create"),
    "allow_mounted_write",
    # Repeats often differ in it on purpose.
    "randseed",
}
IRRELEVANT_PREFIX = "log_"
# The columns that stand for an option, and have another name.
COLUMNS = {
    "name": ("job",),
    "rw": ("readwrite",),
    "ioengine": ("engine",),
    "bs": ("block_size_bytes", "block_size_given"),
    "numjobs": ("threads", "threads_given"),
    "iodepth": ("iodepth", "iodepth_given"),
}
OPTION_OF = {column: option for option, columns in COLUMNS.items() for column in columns}
SIZES = ("size", "io_size", "filesize", "offset", "offset_increment")
TIMES = ("runtime", "ramp_time", "startdelay")
BESIDE, DISKS, UNCERTAIN = "beside", "disks", "uncertain"


def option_names(given: Collection[str]) -> set[str]:
    """The user may name an option, its alias or its column."""
    return {OPTION_OF.get(name, jobfile.ALIASES.get(name, name)) for name in given}


def matters(option: str, ignored: Collection[str]) -> bool:
    return not (option in IRRELEVANT or option.startswith(IRRELEVANT_PREFIX) or option in ignored)


def spelling(job: Job, option: str) -> str:
    """One for each value: 1g is 1024m, and 1m is 60."""
    if option in SIZES and (size := job.size_bytes(option)) is not None:
        short = inputs.size_text(size)
        return short if re.fullmatch(r"\d+(\.5)?[KMG]", short) and size < 1 << 46 else str(size)
    if option in TIMES and (seconds := job.seconds(option)) is not None:
        return f"{seconds:.12g}s"
    return job.text(option)


def column_of(option: str) -> str:
    """An engine's option must not pass for a setting that means something else."""
    setting = SETTINGS.get(option)
    is_taken = setting and (setting.shown is Shown.NEVER or not setting.read or option == "fio")
    return f"option.{option}" if is_taken else option


def shape_values(job: ReportedJob) -> dict[str, Value | None]:
    threads = shape.threads(job)
    size, depth = shape.block_size(job, threads), shape.depth(job, threads.are_of_several_jobs)
    asked_depth = job.sure.text("iodepth")
    return {
        "block_size_bytes": size,
        "block_size_given": None if size else job.sure.text("bs"),
        "threads": threads.number,
        "threads_given": None if threads.number else job.sure.text("numjobs"),
        "iodepth": depth,
        "iodepth_given": None if shape.size_of(job, asked_depth) == depth else asked_depth,
        "group": "several jobs" if threads.are_of_several_jobs else None,
    }


def doubts(
    job: ReportedJob, values: Mapping[str, Value | None], ignored: Collection[str]
) -> Iterator[str]:
    if job.is_blind:
        yield f"fio printed no options for this job of group {job.first.group}"
    if values["readwrite"] and not shape.pattern(job) and "rw" not in ignored:
        yield "random or sequential"
    for option, choices in sorted(job.open.items()):
        is_settled = option in COLUMNS and values[COLUMNS[option][0]] is not None
        if matters(option, ignored) and not (shape.pattern(job) if option == "rw" else is_settled):
            yield f"{option}={' or '.join(choice or 'unset' for choice in choices)}"


def own_point(job: ReportedJob, ignored: Collection[str]) -> Point:
    values: dict[str, Value | None] = {
        "tool": "fio",
        "readwrite": shape.pattern(job) or shape.bare_directions(job),
        "job": job.sure.name,
        "engine": None if job.is_blind else shape.only(job.choices("ioengine", "psync")),
    }
    for option in sorted(job.sure.options):
        if matters(option, ignored) and option not in COLUMNS:
            values.setdefault(column_of(option), spelling(job.sure, option))
    values |= shape_values(job)
    if job.first.hostname:
        names = " ".join(sorted({hostname for hostname, _ in job.servers}))
        values["server"] = names
        values["servers"] = len(job.servers) if len(job.servers) > 1 else None
    values[UNCERTAIN] = "; ".join(doubts(job, values, ignored))
    kept = {key: value for key, value in values.items() if OPTION_OF.get(key, key) not in ignored}
    return Point({key: value for key, value in kept.items() if value})


def points_of(jobs: Sequence[ReportedJob], ignored: Collection[str]) -> list[Point]:
    """Jobs of one group run at the same time, so each is part of the others' conditions."""
    points = [own_point(job, ignored) for job in jobs]
    groups: dict[int, list[str]] = {}
    for job, point in zip(jobs, points, strict=True):
        groups.setdefault(job.first.group, []).append(point.digest())
    found = []
    for job, point in zip(jobs, points, strict=True):
        values, digests = dict(point.values), groups[job.first.group]
        if len(digests) > 1 and BESIDE not in ignored:
            mark = hashlib.sha256(" ".join(sorted(digests)).encode()).hexdigest()[:6]
            values[BESIDE] = f"{len(digests) - 1} #{mark}"
        found.append(Point(values))
    return found
