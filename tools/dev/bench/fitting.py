# SPDX-License-Identifier: BSD-3-Clause
"""How close `run --max-time` comes to a full run, in a tenth of its time.

Both are the real command and the real fio, on a simulated NIC with a warm-up, noise and stalls.
"""

import tempfile
import time
from pathlib import Path

from bench.harness import Bench, Table
from stand_in import StandInPair

NIC = {
    "latency_ns": 20_000,
    "warm_up_ns": 100_000_000,
    "noise_pct": 10,
    "stall_at_ns": 1_500_000_000,
    "stall_ns": 2_000_000,
    "stall_every_ns": 4_000_000_000,
}
TIMES = ("--set=ramp_time=5", "--set=runtime=20")
# The most that a figure may differ from the full run's, for this share of the points.
MARGINS = {"lat_mean_us": 0.02, "lat_p99_us": 0.10}
LEAST_SHARE = 0.95
MOST_OVERRUN = 0.05

Figures = dict[int, dict[str, float]]


def measure(folder: Path, points: int, *options: str) -> tuple[Figures, float]:
    """Returns each point's figures by its block size, and how long the command took."""
    folder.mkdir()
    pair = StandInPair(folder)
    pair.use_real_client(**NIC)
    sizes = ",".join(f"{number + 1}k" for number in range(points))
    started = time.monotonic()
    pair.run("--sweep", f"bs={sizes}", *TIMES, *options, timeout=None)
    taken_s = time.monotonic() - started
    return {row["block_size_bytes"]: row for row in pair.rows()}, taken_s


def table(bench: Bench) -> Table:
    points = bench.rounds
    with tempfile.TemporaryDirectory() as folder:
        full, full_s = measure(Path(folder, "full"), points)
        short, short_s = measure(Path(folder, "short"), points, f"--max-time={full_s / 10:.1f}")
    yield ["figure (simulated NIC)", "points within the margin", "least and most error"]
    for metric, margin in MARGINS.items():
        errors = [short[size][metric] / full[size][metric] - 1 for size in full]
        within = sum(abs(error) <= margin for error in errors)
        if within < LEAST_SHARE * points:
            bench.missed.append(f"{metric} of a fitted run")
        spread = f"{min(errors):+.1%} to {max(errors):+.1%}"
        yield [f"{metric} ±{margin:.0%}", f"{within} of {points}", spread]
    verdict = bench.judge("a fitted run's time", abs(short_s / (full_s / 10) - 1), MOST_OVERRUN)
    yield ["time", "", f"{short_s:.1f} s of the full run's {full_s:.0f} s{verdict}"]
