# SPDX-License-Identifier: BSD-3-Clause
"""How long commits pause when one of three targets falls silent, on the NIC of known latency.

The host's own interruptions only ever lengthen a run's longest pause, while a pause that the loss
causes is in every run. So the least of the runs is judged, and their median is shown too.
"""

import itertools
import json
import statistics
import sys
from pathlib import Path

from bench.wire import TRANSPORTS, on_nic
from rpmabench.util.table import markdown_table

RATE = 200_000
LIMIT_US = 1000
MODES = ("hw", "sw")
SILENCE = {"NIC_ODD_SERVER": "3", "NIC_ODD_LIFE": "1000"}


def longest_pause_us(build: Path, mode: str, transport: str, falls_silent: bool) -> float:
    job = {
        "name": "job",
        "ioengine": "librpma_aof_client",
        "serverip": "127.0.0.1,127.0.0.2,127.0.0.3",
        "quorum": 2,
        "mode": mode,
        "transport": transport,
        "rw": "write",
        "bs": 256,
        "iodepth": 32,
        "arrival_rate": RATE,
        "runtime": "400ms",
        "output-format": "json",
        **dict.fromkeys(("thread", "time_based", "counters"), 1),
    }
    command = ["fio", *(f"--{key}={value}" for key, value in job.items())]
    done = on_nic(build, command, SILENCE if falls_silent else None)
    if json.loads(done.stdout)["jobs"][0]["total_err"] != int(falls_silent):
        sys.exit(f"the job did not lose the targets that it should have:\n{done.stderr}")
    commits = done.stderr.partition(": commits ")[2].splitlines()[0]
    return float(json.loads(commits)["longest_pause_ns"]) / 1000


def least_and_median(pauses_us: list[float]) -> str:
    return f"{min(pauses_us):,.0f} ({statistics.median(pauses_us):,.0f})"


def compare(build: Path, rounds: int) -> list[str]:
    """Prints the table, and returns what missed its target."""
    heading = f"longest pause in µs at {RATE:,} appends a second: least (median)"
    rows, missed = [[heading, "undisturbed", "one of three falls silent"]], []
    for mode, transport in itertools.product(MODES, TRANSPORTS):
        calm, disturbed = [], []
        for _ in range(rounds):
            calm.append(longest_pause_us(build, mode, transport, falls_silent=False))
            disturbed.append(longest_pause_us(build, mode, transport, falls_silent=True))
        cells = [f"{mode}, {transport}", least_and_median(calm), least_and_median(disturbed)]
        if min(disturbed) > min(calm) + LIMIT_US:
            cells[-1] += f", over {LIMIT_US:,} more"
            missed.append(f"the pause at a loss: {cells[0]}")
        rows.append(cells)
    print(markdown_table(rows), end="\n\n", flush=True)
    return missed
