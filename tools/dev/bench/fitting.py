# SPDX-License-Identifier: BSD-3-Clause
"""How close `run --max-time` comes to a full run, in a tenth of its time.

Both are the real command and the real fio, on a simulated NIC with a warm-up, noise and stalls.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from rpmabench.util.table import markdown_table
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


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench --fitting", description=__doc__)
    parser.add_argument("--points", type=int, default=20)
    points = parser.parse_args().points
    with tempfile.TemporaryDirectory() as folder:
        full, full_s = measure(Path(folder, "full"), points)
        short, short_s = measure(Path(folder, "short"), points, f"--max-time={full_s / 10:.1f}")
    rows = [["figure", "points within the margin", "least and most error"]]
    is_met = abs(short_s / (full_s / 10) - 1) <= MOST_OVERRUN
    for metric, margin in MARGINS.items():
        errors = [short[size][metric] / full[size][metric] - 1 for size in full]
        within = sum(abs(error) <= margin for error in errors)
        is_met &= within >= LEAST_SHARE * points
        spread = f"{min(errors):+.1%} to {max(errors):+.1%}"
        rows.append([f"{metric} ±{margin:.0%}", f"{within} of {points}", spread])
    print(markdown_table(rows))
    print(f"The full run took {full_s:.0f} s, and the fitted one {short_s:.1f} s (simulated NIC).")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
