# SPDX-License-Identifier: BSD-3-Clause
"""The real server on a real file, against fio alone with one write and sync of the same bytes.

The simulated NIC plays the client, with no latency. A batch of appends with checksums is one
request for one range, which the client's own count of flushes shows.
"""

import itertools
import statistics
import tempfile
from pathlib import Path

from bench.harness import LATENCY_NS, Bench, Table, engine, ratio_text
from rpmabench.stats.intervals import of_ratio

BATCH = 16
SYNCS = 50  # in a turn. Short turns let both sides meet the same load on the disk.
LEAST_BATCH_RATE, MOST_LONE_TIME = 0.9, 1.1
LEAST_DIRECT_BYTES = 4096  # O_DIRECT may refuse less, so fio then goes through the page cache


def requests_for_a_batch(bench: Bench, record_bytes: int, records: int) -> float:
    job = engine("aof_client", commit="checksum", rw="write", bs=record_bytes, counters=1)
    depths = {f"iodepth{part}": records for part in ("", "_batch_submit", "_batch_complete")}

    def flushes(batches: int) -> float:
        options = {**job, **depths, "io_size": batches * records * record_bytes}
        return bench.fio(options, {"LATENCY_NS": LATENCY_NS}).said("counters")["flushes"]

    # The difference leaves out the start of the log.
    return (flushes(2 * SYNCS) - flushes(SYNCS)) / SYNCS


def served(bench: Bench, file: Path, range_bytes: int) -> dict[str, float]:
    nic = {"LATENCY_NS": 0, "REPORT": 1, "REQUESTS": SYNCS + 1, "REQUEST_BYTES": range_bytes}
    return bench.fio(engine("gpspm_server", size="1m", filename=file), nic).said("nic")


def alone_ns(bench: Bench, file: Path, write_bytes: int) -> float:
    """Its own times of the two calls, which leaves out all that fio does between them."""
    job = {"ioengine": "psync", "filename": file, "size": "1m", "rw": "write", "overwrite": 1}
    job |= {"bs": write_bytes, "io_size": write_bytes * SYNCS, "fdatasync": 1}
    done = bench.fio(job | {"direct": int(write_bytes >= LEAST_DIRECT_BYTES)}, {}).job
    return float(done["write"]["clat_ns"]["mean"] + done["sync"]["lat_ns"]["mean"])


def table(bench: Bench) -> Table:
    yield ["appends to a disk", "syncs", "µs", "fio alone", "ratio (95% interval)"]
    with tempfile.TemporaryDirectory(dir=bench.build) as folder:
        file = Path(folder, "region")
        for records, record_bytes in itertools.product((BATCH, 1), (256, 4096)):
            ours, theirs = [], []
            for _ in range(bench.rounds):
                ours.append(served(bench, file, records * record_bytes))
                theirs.append(alone_ns(bench, file, records * record_bytes))
            times = [each["serving_ns"] / SYNCS for each in ours]
            syncs = max(each["syncs"] / each["answered"] for each in ours)
            syncs *= requests_for_a_batch(bench, record_bytes, records)
            ratio = ratio_text(theirs, times) if records > 1 else ratio_text(times, theirs)
            title = f"{records} of {record_bytes:,} B, {'rate' if records > 1 else 'time'}"
            most_time = 1 / LEAST_BATCH_RATE if records > 1 else MOST_LONE_TIME
            if syncs != 1 or of_ratio(times, theirs).estimate > most_time:
                bench.missed.append(f"appends to a disk: {title}")
            means = [f"{statistics.geometric_mean(each) / 1000:.0f}" for each in (times, theirs)]
            yield [title, f"{syncs:g}", *means, ratio]
