# SPDX-License-Identifier: BSD-3-Clause
"""The engine's wire latency against bare loops of post and poll, on the NIC of known latency.

Each transport is held to a loop on the same library. The last column shows what librpma's own
calls add, which lie between the engine and the doorbell.
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from rpmabench.stats.intervals import of_ratio
from rpmabench.util.table import markdown_table

LATENCY_NS = 2000
TOLERANCE = 0.015
BARE_IOS = 20_000
ENGINE_IOS = 100_000
TRANSPORTS = ("verbs", "librpma")
TITLES = {"read": "read", "write": "APM write"}


def on_nic(
    build: Path, command: list[str], more: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    settings = {
        "LD_PRELOAD": str(build / "tests/libnic.so"),
        "LD_LIBRARY_PATH": str(build / "lib/rpmabench"),
        "NIC_LATENCY_NS": str(LATENCY_NS),
        **(more or {}),
    }
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=300, check=False
    )
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done


def bare_median_ns(build: Path, transport: str, direction: str) -> float:
    done = on_nic(build, [str(build / f"tests/bare_{transport}"), direction, str(BARE_IOS)])
    return statistics.median(int(line) for line in done.stdout.split())


def engine_median_ns(build: Path, transport: str, direction: str) -> float:
    job = {
        "name": "job",
        "ioengine": "librpma_apm_client",
        "serverip": "127.0.0.1",
        "transport": transport,
        "rw": f"rand{direction}",
        "number_ios": ENGINE_IOS,
        **dict.fromkeys(("thread", "sync", "disable_clat", "lat_percentiles", "counters"), 1),
    }
    done = on_nic(build, ["fio", *(f"--{key}={value}" for key, value in job.items())])
    wire = done.stderr.partition(": wire ")[2].splitlines()[0]
    return float(json.loads(wire)["p50_ns"])


def interval(own_ns: list[float], other_ns: list[float]) -> str:
    ratio, low, high = of_ratio(own_ns, other_ns)
    return f"{ratio:.3f} ({low:.3f} to {high:.3f})"


def compare(build: Path, rounds: int) -> list[str]:
    """Prints the table, and returns what missed its target."""
    heading = f"median ns on a NIC of {LATENCY_NS} (95% interval)"
    rows, missed = [[heading, "bare loop", "engine", "ratio", "to the loop on verbs"]], []
    for direction, title in TITLES.items():
        bare: dict[str, list[float]] = {transport: [] for transport in TRANSPORTS}
        engine: dict[str, list[float]] = {transport: [] for transport in TRANSPORTS}
        for _, transport in itertools.product(range(rounds), TRANSPORTS):
            bare[transport].append(bare_median_ns(build, transport, direction))
            engine[transport].append(engine_median_ns(build, transport, direction))
        for transport in TRANSPORTS:
            bare_ns = statistics.geometric_mean(bare[transport])
            engine_ns = statistics.geometric_mean(engine[transport])
            ratio = interval(engine[transport], bare[transport])
            if abs(engine_ns / bare_ns - 1) > TOLERANCE:
                ratio += f", off by over {TOLERANCE:.1%}"
                missed.append(f"the wire latency of the {title} on {transport}")
            figures = [f"{bare_ns:.0f}", f"{engine_ns:.0f}", ratio]
            to_verbs = interval(engine[transport], bare["verbs"])
            rows.append([f"{title}, {transport}", *figures, to_verbs])
    print(markdown_table(rows), end="\n\n", flush=True)
    return missed
