# SPDX-License-Identifier: BSD-3-Clause
"""Reads the latency logs that fio wrote in a point's folder."""

import glob
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rpmabench.drivers.fio.claims import JobFiles
from rpmabench.drivers.fio.jobfile import Job
from rpmabench.model.measurement import Histogram, Second
from rpmabench.model.terms import Direction
from rpmabench.report.data.course import Numbers
from rpmabench.util.document import Damaged

MAX_BYTES = 256 << 20
MOST_WINDOWS = 600
# In the order of fio's numbers for them.
DIRECTIONS = (Direction.READ, Direction.WRITE)


def window_value(job: Job) -> str:
    """Later versions of fio renamed the option, and can log both values."""
    return job.text("log_window_value") or job.text("log_max_value")


def entries(path: Path, job: Job) -> Numbers:
    """Rows of the time in ms, the latency in ns and the direction."""
    columns = (0, 1, 3 if window_value(job) == "both" else 2)
    try:
        rows = np.loadtxt(path, delimiter=",", usecols=columns, ndmin=2)
    except (ValueError, OSError) as error:
        raise Damaged(f"{path.name} is not a latency log of fio") from error
    if not np.isfinite(rows).all() or (rows < 0).any():
        raise Damaged(f"{path.name} holds a time that cannot be")
    return rows


def log_files(folder: Path, job: Job) -> list[Path]:
    """With several initiators, fio adds each one's name to the end."""
    name = glob.escape(Path(job.text("write_lat_log")).name)
    found = sorted(folder.glob(f"{name}_lat.*"))
    paths = [path for path in found if path.suffix != ".fz" and path.stat().st_size]
    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise Damaged("the latency logs are over the limit of 256 MiB; set latency_log=100ms")
    if not paths:
        raise Damaged("no latency log that can be read came back")
    return paths


def windows(rows: Numbers, job: Job) -> Iterator[tuple[str, list[Second]]]:
    """Threads are merged, and so are windows where there are too many to draw."""
    time_ms = rows[:, 0]
    if job.is_on("log_unix_epoch") or job.is_on("log_alternate_epoch"):
        time_ms = time_ms - time_ms.min()
    logged_ms = job.whole("log_avg_msec", 0) or 1
    window_ms = logged_ms * max(1, np.ceil(time_ms.max() / logged_ms / MOST_WINDOWS))
    # fio makes an entry at the first completion after each window.
    places, length_s = (time_ms // window_ms).astype(int), window_ms / 1000
    kind = "highest" if window_value(job) in ("1", "max") else "mean"
    logged = f", the {kind} of each {logged_ms} ms" if job.whole("log_avg_msec", 0) else ""
    for number, direction in enumerate(DIRECTIONS):
        is_own = rows[:, 2] == number
        bins: list[Counter[int]] = [Counter() for _ in range(places.max() + 1)]
        for place, latency_ns in zip(places[is_own], rows[is_own, 1].astype(int), strict=True):
            bins[place][latency_ns] += 1
        if is_own.any():
            own = [Second(n * length_s, length_s, Histogram.of(b)) for n, b in enumerate(bins)]
            yield f"{direction}s{logged}", own


def read(folder: Path) -> dict[str, list[Second]]:
    """Each direction's windows, by what they hold. Empty if no job logs. Raises Damaged."""
    texts = {path.name: path.read_text(errors="replace") for path in folder.glob("client*.fio")}
    jobs = [job for job in JobFiles.of(texts).clients if job.text("write_lat_log")]
    if not jobs:
        return {}
    logs = {path: job for job in jobs for path in log_files(folder, job)}
    rows = np.concatenate([entries(path, job) for path, job in logs.items()])
    return dict(windows(rows, jobs[0])) if len(rows) else {}
