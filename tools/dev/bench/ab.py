# SPDX-License-Identifier: BSD-3-Clause
"""How often `ab` is right: its own agenda, with real fio on the NIC of known latency (tests/nic).

Each turn is a fresh fio, started here and not through the runner, which would take most of the
time. Meanwhile another process takes a share of fio's own CPU, and that share drifts.
"""

import argparse
import json
import math
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rpmabench.ab.trial import B, Trial
from rpmabench.compare import thresholds
from rpmabench.compare.row import Verdict
from rpmabench.model.measurement import About, Measurement, State
from rpmabench.model.metrics import Values
from rpmabench.plan import agenda
from rpmabench.plan.agenda import Turn
from rpmabench.stats import ratios
from rpmabench.suite import suite_file
from rpmabench.util.table import markdown_table

LATENCY_NS = 20_000
SLOWDOWN = 0.10
IOS = 4000
LOAD_SLICE_S = 0.002
LOAD_PERIOD_S = 23
MOST_LOAD = 0.3
MOST_DIFFERENT, LEAST_WORSE, MOST_ROUNDS = 1 / 40, 36 / 40, 12
DIFFERENT = {Verdict.REGRESSION, Verdict.MINOR, Verdict.IMPROVEMENT}


class Ending(NamedTuple):
    verdicts: set[Verdict | None]
    rounds: int
    # Of the mean latency.
    change_pct: float
    # Of its differences from round to round.
    noise_pct: float
    # From A's fastest round to its slowest.
    range_pct: float


def run_trial(values_of: Callable[[Turn], Values], chance: random.Random) -> Ending:
    """As `rpmabench ab --sweep bs=4k` would, with its defaults."""
    about = About(label="", suite=suite_file.from_sweeps({"bs": "4k"}, suite_file.Choices()))
    trial = Trial([about, about], thresholds.read(), agenda.USUAL_MOST_REPEATS, chance)
    for turn in (turn for stage in trial.stages() for batch in stage for turn in batch):
        done = Measurement(
            repeat=turn.repeat, state=State.DONE, ran=trial.point(turn), values=values_of(turn)
        )
        trial.note(turn, done)
    rows = trial.rows()
    rounds = zip(rows[0].logs(rows[0].base), rows[0].logs(rows[0].new), strict=True)
    noise = statistics.stdev(new - base for base, new in rounds)
    verdicts = {row.verdict for row in rows}
    base = rows[0].base
    range_pct = 100 * (max(base) / min(base) - 1)
    return Ending(verdicts, len(base), rows[0].change_pct or 0, ratios.percent(noise), range_pct)


def drifting_load() -> None:
    """From idle to MOST_LOAD, and back, in each period."""
    while True:
        start = time.monotonic()
        share = MOST_LOAD * (1 + math.sin(2 * math.pi * start / LOAD_PERIOD_S)) / 2
        while time.monotonic() < start + share * LOAD_SLICE_S:
            pass
        time.sleep((1 - share) * LOAD_SLICE_S)


def fio_values(build: Path, latency_ns: int) -> Values:
    settings = {
        "LD_PRELOAD": str(build / "tests/libnic.so"),
        "LD_LIBRARY_PATH": str(build / "lib/rpmabench"),
        "NIC_LATENCY_NS": str(latency_ns),
    }
    # Nothing is sent to the address. fio starts sooner if it need not calibrate its own clock.
    job = ["--name=job", "--ioengine=librpma_apm_client", "--serverip=127.0.0.1", "--thread=1"]
    job += ["--rw=randwrite", "--bs=4k", "--sync=1", f"--number_ios={IOS}"]
    command = ["fio", "--output-format=json", "--clocksource=clock_gettime", *job]
    printed = subprocess.check_output(command, env=os.environ | settings, timeout=60)
    writes = json.loads(printed)["jobs"][0]["write"]
    return {
        "ios": writes["total_ios"],
        "lat_mean_us": writes["lat_ns"]["mean"] / 1000,
        "iops": writes["iops"],
        "bw_gbit_s": writes["bw_bytes"] * 8 / 1e9,
    }


def trial_on_nic(build: Path, slowdown: float) -> Ending:
    def values_of(turn: Turn) -> Values:
        return fio_values(build, round(LATENCY_NS * (1 + slowdown * (turn.side == B))))

    ending = run_trial(values_of, random.Random())
    verdicts = ", ".join(sorted(map(str, ending.verdicts)))
    print(
        f"planted {slowdown:.0%}: {ending.change_pct:+.1f}% after {ending.rounds} rounds "
        f"with noise of {ending.noise_pct:.1f}%, as A ranged over {ending.range_pct:.0f}%: "
        f"{verdicts}",
        file=sys.stderr,
    )
    return ending


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench --ab", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--trials", type=int, default=40, help="of each kind")
    arguments = parser.parse_args()
    build, count = arguments.build.resolve(), arguments.trials
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    load = multiprocessing.Process(target=drifting_load, daemon=True)
    load.start()
    try:
        both = [(trial_on_nic(build, 0), trial_on_nic(build, SLOWDOWN)) for _ in range(count)]
    finally:
        load.terminate()
    same, slower = zip(*both, strict=True)
    different = sum(bool(ending.verdicts & DIFFERENT) for ending in same)
    worse = sum(Verdict.REGRESSION in ending.verdicts for ending in slower)
    rounds = [statistics.median(ending.rounds for ending in own) for own in (same, slower)]
    rows = [
        ["trials", "outcome", "median of rounds"],
        ["A against A", f"{different} of {count} different", f"{rounds[0]:g}"],
        [f"{SLOWDOWN:.0%} slower", f"{worse} of {count} worse", f"{rounds[1]:g}"],
    ]
    print(markdown_table(rows))
    is_right = different <= MOST_DIFFERENT * count and worse >= LEAST_WORSE * count
    return 0 if is_right and rounds[1] <= MOST_ROUNDS else 1


if __name__ == "__main__":
    sys.exit(main())
