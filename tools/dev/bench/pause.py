# SPDX-License-Identifier: BSD-3-Clause
"""How long commits pause when one of three targets falls silent, on the NIC of known latency.

The host's own interruptions only ever lengthen a run's longest pause, while a pause that the loss
causes is in every run. So the least of the runs is judged, and their median is shown too.
"""

import itertools
import statistics
import sys

from bench.harness import LATENCY_NS, THREE_TARGETS, TRANSPORTS, Bench, Table, engine

RATE = 200_000
LIMIT_US = 1000
MODES = ("hw", "sw")
SILENCE = {"ODD_SERVER": 3, "ODD_LIFE": 1000}
APPENDS = engine("aof_client", serverip=THREE_TARGETS, quorum=2, rw="write", bs=256, iodepth=32)
LOAD = {"arrival_rate": RATE, "runtime": "400ms", "time_based": 1, "counters": 1}


def longest_pause_us(bench: Bench, mode: str, transport: str, falls_silent: bool) -> float:
    job = {**APPENDS, **LOAD, "mode": mode, "transport": transport}
    done = bench.fio(job, {"LATENCY_NS": LATENCY_NS, **(SILENCE if falls_silent else {})})
    if done.job["total_err"] != int(falls_silent):
        sys.exit(f"the job did not lose the targets that it should have:\n{done.stderr}")
    return done.said("commits")["longest_pause_ns"] / 1000


def least_and_median(pauses_us: list[float]) -> str:
    return f"{min(pauses_us):,.0f} ({statistics.median(pauses_us):,.0f})"


def table(bench: Bench) -> Table:
    heading = f"longest pause in µs at {RATE:,} appends a second: least (median)"
    yield [heading, "undisturbed", "one of three falls silent"]
    for mode, transport in itertools.product(MODES, TRANSPORTS):
        calm, disturbed, name = [], [], f"{mode}, {transport}"
        for _ in range(bench.rounds):
            calm.append(longest_pause_us(bench, mode, transport, falls_silent=False))
            disturbed.append(longest_pause_us(bench, mode, transport, falls_silent=True))
        verdict = bench.judge(f"the pause at a loss: {name}", min(disturbed), min(calm) + LIMIT_US)
        yield [name, least_and_median(calm), least_and_median(disturbed) + verdict]
