# SPDX-License-Identifier: BSD-3-Clause
"""The engine's wire latency against a bare loop of post and poll, on the NIC of known latency."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from rpmabench.intervals import of_ratio
from rpmabench.table import markdown_table

LATENCY_NS = 2000
TOLERANCE = 0.015
BARE_IOS = 20_000
ENGINE_IOS = 100_000
BARE = "bare loop"
TRANSPORTS = ("librpma", "verbs")
CONTENDERS = (BARE, *TRANSPORTS)
TITLES = {"read": "read", "write": "APM write"}


def on_nic(build: Path, command: list[str]) -> subprocess.CompletedProcess[str]:
    settings = {
        "LD_PRELOAD": str(build / "tests/libnic.so"),
        "LD_LIBRARY_PATH": str(build / "lib/rpmabench"),
        "NIC_LATENCY_NS": str(LATENCY_NS),
    }
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=300, check=False
    )
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done


def median_ns(build: Path, contender: str, direction: str) -> float:
    if contender == BARE:
        done = on_nic(build, [str(build / "tests/bare_loop"), direction, str(BARE_IOS)])
        return statistics.median(int(line) for line in done.stdout.split())
    job = {
        "name": "job",
        "ioengine": "librpma_apm_client",
        "serverip": "127.0.0.1",
        "transport": contender,
        "rw": f"rand{direction}",
        "number_ios": ENGINE_IOS,
        **dict.fromkeys(("thread", "sync", "disable_clat", "lat_percentiles", "counters"), 1),
    }
    done = on_nic(build, ["fio", *(f"--{key}={value}" for key, value in job.items())])
    wire = done.stderr.partition(": wire ")[2].splitlines()[0]
    return float(json.loads(wire)["p50_ns"])


def compare(build: Path, rounds: int) -> list[str]:
    """Prints the table, and returns what missed its target."""
    rows, missed = [[f"median ns on a NIC of {LATENCY_NS} (95% interval)", *CONTENDERS]], []
    for direction, title in TITLES.items():
        medians: dict[str, list[float]] = {contender: [] for contender in CONTENDERS}
        for turn in range(rounds):
            first = turn % len(CONTENDERS)
            for contender in CONTENDERS[first:] + CONTENDERS[:first]:
                medians[contender].append(median_ns(build, contender, direction))
        cells = [title, f"{statistics.geometric_mean(medians[BARE]):.0f}"]
        for transport in TRANSPORTS:
            ratio, low, high = of_ratio(medians[transport], medians[BARE])
            own_ns = statistics.geometric_mean(medians[transport])
            cells.append(f"{own_ns:.0f}: {ratio:.3f} ({low:.3f} to {high:.3f})")
            if abs(ratio - 1) > TOLERANCE:
                cells[-1] += f", off by over {TOLERANCE:.1%}"
                missed.append(f"the wire latency of a {title} on {transport}")
        rows.append(cells)
    print(markdown_table(rows), end="\n\n", flush=True)
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--repeat", type=int, default=15, help="rounds")
    arguments = parser.parse_args()
    if arguments.repeat < 2:
        parser.error("an interval needs --repeat 2 or more")
    missed = compare(arguments.build.resolve(), arguments.repeat)
    for what in missed:
        print(f"missed its target: {what}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
