# SPDX-License-Identifier: BSD-3-Clause
"""The real server on a real file, against fio alone with one write and sync of the same bytes.

The simulated NIC plays the client, with no latency. A batch of appends with checksums is one
request for one range, which the client's own count of flushes shows.
"""

import itertools
import json
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.wire import on_nic
from rpmabench.stats.intervals import of_ratio
from rpmabench.util.table import markdown_table

BATCH = 16
SYNCS = 50  # in a turn. Short turns let both sides meet the same load on the disk.
LEAST_BATCH_RATE, MOST_LONE_TIME = 0.9, 1.1
LEAST_DIRECT_BYTES = 4096  # O_DIRECT may refuse less, so fio then goes through the page cache
COMMON = ["fio", "--name=job", "--thread", "--clocksource=clock_gettime", "--output-format=json"]
SERVER = ["--ioengine=librpma_gpspm_server", "--serverip=127.0.0.1", "--size=1m"]


class Served(NamedTuple):
    request_ns: float
    syncs_for_a_request: float


def requests_for_a_batch(build: Path, record_bytes: int, records: int) -> float:
    def flushes(batches: int) -> int:
        job = ["--ioengine=librpma_aof_client", "--serverip=127.0.0.1", "--commit=checksum"]
        job += [
            "--rw=write",
            f"--bs={record_bytes}",
            f"--io_size={batches * records * record_bytes}",
        ]
        job += [f"--iodepth{part}={records}" for part in ("", "_batch_submit", "_batch_complete")]
        said = on_nic(build, [*COMMON, *job, "--counters=1"]).stderr
        return int(json.loads(said.partition("counters ")[2].splitlines()[0])["flushes"])

    # The difference leaves out the start of the log.
    return (flushes(2 * SYNCS) - flushes(SYNCS)) / SYNCS


def served(build: Path, file: Path, range_bytes: int) -> Served:
    nic = {"LATENCY_NS": 0, "REPORT": 1, "REQUESTS": SYNCS + 1, "REQUEST_BYTES": range_bytes}
    settings = {f"NIC_{key}": str(value) for key, value in nic.items()}
    said = on_nic(build, [*COMMON, *SERVER, f"--filename={file}"], settings).stderr
    seen = json.loads(next(line for line in said.splitlines() if line.startswith("nic {"))[4:])
    return Served(seen["serving_ns"] / SYNCS, seen["syncs"] / seen["answered"])


def alone_ns(build: Path, file: Path, write_bytes: int) -> float:
    """Its own times of the two calls, which leaves out all that fio does between them."""
    job = ["--ioengine=psync", f"--filename={file}", "--size=1m", "--rw=write", "--overwrite=1"]
    job += [f"--bs={write_bytes}", f"--io_size={write_bytes * SYNCS}", "--fdatasync=1"]
    job += [f"--direct={int(write_bytes >= LEAST_DIRECT_BYTES)}"]
    done = json.loads(on_nic(build, [*COMMON, *job]).stdout)["jobs"][0]
    return float(done["write"]["clat_ns"]["mean"] + done["sync"]["lat_ns"]["mean"])


def compare(build: Path, rounds: int) -> list[str]:
    """Prints the table, and returns what missed its target."""
    rows = [["appends to a disk", "syncs", "µs", "fio alone", "ratio (95% interval)"]]
    missed = []
    with tempfile.TemporaryDirectory(dir=build) as folder:
        file = Path(folder, "region")
        for records, record_bytes in itertools.product((BATCH, 1), (256, 4096)):
            ours, theirs = [], []
            for _ in range(rounds):
                ours.append(served(build, file, records * record_bytes))
                theirs.append(alone_ns(build, file, records * record_bytes))
            times = [each.request_ns for each in ours]
            syncs = max(each.syncs_for_a_request for each in ours)
            syncs *= requests_for_a_batch(build, record_bytes, records)
            ratio, low, high = of_ratio(theirs, times) if records > 1 else of_ratio(times, theirs)
            title = f"{records} of {record_bytes:,} B, {'rate' if records > 1 else 'time'}"
            means = [f"{statistics.geometric_mean(each) / 1000:.0f}" for each in (times, theirs)]
            rows.append([title, f"{syncs:g}", *means, f"{ratio:.2f} ({low:.2f} to {high:.2f})"])
            if syncs != 1 or (ratio < LEAST_BATCH_RATE if records > 1 else ratio > MOST_LONE_TIME):
                missed.append(f"appends to a disk: {title}")
    print(markdown_table(rows), end="\n\n", flush=True)
    return missed
