# SPDX-License-Identifier: BSD-3-Clause
"""What a job measured, and whether it ran to its end."""

from collections.abc import Sequence

from rpmabench.drivers.base import Unusable
from rpmabench.drivers.fio import WHOLE_RUNTIME, output
from rpmabench.drivers.fio.output import MIXED
from rpmabench.model.measurement import Caveat, Histogram, Measurement, State
from rpmabench.model.metrics import Values
from rpmabench.model.point import Point
from rpmabench.results.plain_fio import shape
from rpmabench.results.plain_fio.entries import Entry
from rpmabench.results.plain_fio.jobs import ReportedJob
from rpmabench.results.plain_fio.runs import Report

# With any of these, size does not say how much a job has to do.
OTHER_AMOUNTS = (
    *("io_size", "number_ios", "fill_device", "read_iolog", "nrfiles", "filesize", "zonesize"),
    *("offset", "offset_increment", "ramp_time", "verify"),
)


def values_of(job: ReportedJob, entries: Sequence[Entry]) -> tuple[Values, Histogram]:
    output.check_errors([entry.node for entry in entries])
    whole = parts = [part for e in entries for part in output.parts_of(e.node, e.traffic)]
    if job.verifies_afterwards:
        # The rates of phases that follow one another do not add up.
        whole = [part for part in parts if part.direction == "write"]
    elif all(MIXED in entry.node for entry in entries):
        whole = [part for entry in entries for part in output.parts_of(entry.node, [MIXED])]
    values, histogram = output.values_of_parts(parts, whole)
    return output.with_syncs(values, [entry.node for entry in entries]), histogram


def share_of_size(job: ReportedJob) -> float | None:
    """How much of its bytes it moved. Above 1, it went by time, though time_based is not shown."""
    size, loops = job.sure.size_bytes("size"), job.sure.whole("loops", 1)
    threads = shape.threads(job)
    moved = [way.size_bytes for entry in job.entries for way in entry.traffic.values()]
    is_plain = not job.may_have(*OTHER_AMOUNTS) and ":" not in job.sure.text("rw")
    is_plain &= "trim" not in job.directions or len(job.directions) == 1
    is_plain &= ":" not in job.sure.text("filename") and not threads.are_of_several_jobs
    if not (is_plain and size and loops and threads.number and all(moved)):
        return None
    return sum(filter(None, moved)) / (size * loops * threads.number * len(job.servers))


def early_end(job: ReportedJob, report: Report) -> str | None:
    """Where it was cut short. A job may also end before its runtime because its work is done."""
    asked_s = job.sure.seconds("runtime")
    measured_s = max(entry.runtime_ms for entry in job.entries) / 1000
    if (asked_s and measured_s >= WHOLE_RUNTIME * asked_s) or job.first.is_steady:
        return None
    share = share_of_size(job)
    is_last = not any(entry.ios and entry.group > job.first.group for entry in report.entries)
    was_stopped = is_last and (report.document.was_interrupted or job.first.is_still_running)
    if job.sure.is_on("time_based") and asked_s and not job.may_have("number_ios"):
        is_short = True
    elif share is None or job.may_not_inherit("size"):
        is_short = was_stopped
    elif share <= 1:
        # A device may be smaller than size, so falling short of that alone is not enough.
        is_short = share < WHOLE_RUNTIME and bool(asked_s or was_stopped or job.may_have("exitall"))
    else:
        is_short = was_stopped or (bool(asked_s) and share > 2)
    if not is_short:
        return None
    return f"cut short, at {measured_s:.4g} s" + (f" of {asked_s:g}" if asked_s else "")


def lost_a_target(job: ReportedJob) -> bool:
    """Our clients of several targets count each loss as an error that fio went on after."""
    has_several = any("," in addresses for addresses in job.choices("serverip"))
    return has_several and any(entry.node.measured("total_err") for entry in job.entries)


def measure(job: ReportedJob, point: Point, report: Report, source: str) -> Measurement:
    try:
        values, histogram = values_of(job, job.entries)
    except Unusable as error:
        return Measurement(repeat=0, state=State.FAILED, ran=point, cause=f"{source}: {error}")
    end = early_end(job, report)
    caveats = {Caveat.CUT_SHORT: bool(end), Caveat.LOST_TARGET: lost_a_target(job)}
    return Measurement(
        repeat=0,
        state=State.DONE,
        ran=point,
        cause=f"{source}: {end}" if end else "",
        values=values,
        caveats=tuple(caveat for caveat, holds in caveats.items() if holds),
        histogram=histogram,
    )
