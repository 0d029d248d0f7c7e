# SPDX-License-Identifier: BSD-3-Clause
"""How often `ab` is right: its own agenda, with real fio on the NIC of known latency (tests/nic).

Each turn is a fresh fio, started here and not through the runner, which would take most of the
time. Meanwhile another process takes a share of fio's own CPU, and that share drifts.
"""

import math
import multiprocessing
import os
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from bench.harness import Bench, Table, engine
from rpmabench.ab.trial import B, Trial
from rpmabench.compare import thresholds
from rpmabench.compare.row import Verdict
from rpmabench.drivers.fio import output
from rpmabench.model.measurement import About, Measurement, State
from rpmabench.model.metrics import Values
from rpmabench.plan import agenda
from rpmabench.plan.agenda import Turn
from rpmabench.stats import ratios
from rpmabench.suite import suite_file
from rpmabench.util.document import Node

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


def fio_values(bench: Bench, latency_ns: int) -> Values:
    # fio starts sooner if it need not calibrate its own clock.
    job = engine("apm_client", rw="randwrite", bs="4k", sync=1, clocksource="clock_gettime")
    done = bench.fio({**job, "number_ios": IOS}, {"LATENCY_NS": latency_ns})
    return output.values_of([Node(done.job)])[0]


def trial_on_nic(bench: Bench, slowdown: float) -> Ending:
    def values_of(turn: Turn) -> Values:
        return fio_values(bench, round(LATENCY_NS * (1 + slowdown * (turn.side == B))))

    ending = run_trial(values_of, random.Random())
    verdicts = ", ".join(sorted(map(str, ending.verdicts)))
    print(
        f"planted {slowdown:.0%}: {ending.change_pct:+.1f}% after {ending.rounds} rounds "
        f"with noise of {ending.noise_pct:.1f}%, as A ranged over {ending.range_pct:.0f}%: "
        f"{verdicts}",
        file=sys.stderr,
    )
    return ending


def table(bench: Bench) -> Table:
    count = bench.rounds
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    load = multiprocessing.Process(target=drifting_load, daemon=True)
    load.start()
    try:
        both = [(trial_on_nic(bench, 0), trial_on_nic(bench, SLOWDOWN)) for _ in range(count)]
    finally:
        load.terminate()
    same, slower = zip(*both, strict=True)
    different = sum(bool(ending.verdicts & DIFFERENT) for ending in same)
    worse = sum(Verdict.REGRESSION in ending.verdicts for ending in slower)
    rounds = [statistics.median(ending.rounds for ending in own) for own in (same, slower)]
    if different > MOST_DIFFERENT * count or worse < LEAST_WORSE * count or rounds[1] > MOST_ROUNDS:
        bench.missed.append("ab's verdicts, or its rounds")
    yield ["trials", "outcome", "median of rounds"]
    yield ["A against A", f"{different} of {count} different", f"{rounds[0]:g}"]
    yield [f"{SLOWDOWN:.0%} slower", f"{worse} of {count} worse", f"{rounds[1]:g}"]
