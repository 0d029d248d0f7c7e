# SPDX-License-Identifier: BSD-3-Clause
"""The suite `capacity` on a queue whose true capacity is known from theory."""

import math
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from modelled_clock import ModelledSitting
from product import FORMAT_1
from rpmabench.model.measurement import About, Caveat, Measurement, Run, State
from rpmabench.model.suite import Suite
from rpmabench.plan import resume
from rpmabench.plan.agenda import Repeats
from rpmabench.plan.budget import Budget, Deadline
from rpmabench.plan.fitted import Fitted
from rpmabench.results import capacity, groups
from rpmabench.suite import pair_file, suite_file
from rpmabench.util.document import Node

PAIR = pair_file.load(str(FORMAT_1 / "pair.toml"))
BUDGET_S = 100e-6
IOS = 300_000


def queue(service_rate, seed):
    """M/M/1, I/O by I/O: each waits for the work that is left when it arrives (Lindley)."""
    chance = np.random.default_rng(seed)

    def measure(planned, point):
        rate = point.offered_iops
        service_s = chance.exponential(1 / service_rate, IOS)
        walk = np.cumsum(np.roll(service_s, 1) - chance.exponential(1 / rate, IOS))
        latency_s = walk - np.minimum.accumulate(walk) + service_s
        values = {"offered_iops": rate, "iops": min(rate, service_rate), "ios": IOS}
        values["lat_p99_us"] = 1e6 * np.percentile(latency_s, 99)
        caveats = (Caveat.MISSED_RATE,) if rate > service_rate else ()
        done = Measurement(repeat=1, state=State.DONE, ran=point, values=values, caveats=caveats)
        return done, {}

    return measure


def true_capacity(service_rate):
    """Its latency is exponential, at the rate by which service outruns arrivals."""
    return service_rate - math.log(100) / BUDGET_S


def climb(service_rate, seed, limit_s=None):
    settings = {"budget": "100us", "threads": "1", "iodepth": "1", "method": "apm"}
    suite = suite_file.load("capacity", suite_file.Choices(settings=settings))
    sitting = ModelledSitting(About(label="", suite=suite, repeats=1), queue(service_rate, seed))
    if limit_s:
        budget = Budget(limit_s, PAIR, sitting.clock)
        sitting.follow(Fitted(sitting.about, budget), budget)
    else:
        sitting.follow(Repeats(sitting.about), Deadline(None, PAIR))
    measured = {name: [measurement] for (name, _), measurement in sitting.kept.items()}
    return suite, Run(Path(), sitting.about, measured), sitting.now_s


def capacity_of(run):
    (figure,) = run.about.suite.figures
    ladder, *_ = capacity.ladders_of(run, figure, run.about.suite.question)
    return ladder.highest.offered_iops


@pytest.mark.slow
@pytest.mark.parametrize("limit_s", [None, 100])
def test_capacity_is_within_3_percent_of_the_truth(limit_s):
    errors = []
    for seed in range(10):
        service_rate = random.Random(seed).uniform(120e3, 600e3)
        _, run, taken_s = climb(service_rate, seed, limit_s)
        errors.append(capacity_of(run) / true_capacity(service_rate) - 1)
        assert taken_s <= 1.05 * (limit_s or math.inf)
    print(min(errors), max(errors))
    assert max(map(abs, errors)) <= 0.03


def test_added_rungs_are_stored_and_kept_but_are_no_part_of_the_plan():
    planned, run, _ = climb(300e3, 1)
    grown = run.about.suite
    assert len(grown.added) >= 3
    stored = Suite.from_json(Node(grown.to_json(), "suite"))
    assert stored.added == grown.added
    assert resume.work_of(stored.as_planned()) == resume.work_of(planned)
    assert resume.with_added_points(planned, stored).points == grown.points
    as_planned = replace(run, about=replace(run.about, suite=planned))
    assert groups.groups_of(run).keys() == groups.groups_of(as_planned).keys()
