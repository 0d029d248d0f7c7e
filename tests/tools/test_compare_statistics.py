# SPDX-License-Identifier: BSD-3-Clause
"""How often the gate is wrong, in seeded simulation of the ci suite. Each test prints its rate."""

import numpy as np
import pytest

import noise
from product import FULL
from rpmabench.compare import nightly, thresholds, two_runs
from rpmabench.compare.row import Comparison

RUNS = 200 if FULL else 40
NIGHTS = 14
LIMITS = thresholds.read()
SLOWDOWN = np.log(1.15)
QUIET = noise.shifts(0.005)


def against_nights(random, logs, suite=noise.CI):
    records = []
    for (point, metric), values in noise.repeats_of(random, logs, suite).items():
        row = Comparison(point, metric, LIMITS[metric], new=values[-1].tolist())
        records.append(nightly.Record(row, dict(enumerate(values[:-1].tolist()))))
    nightly.judge(records, [f"n{number}" for number in range(len(logs))])
    return checked([record.row for record in records])


def against_one(random, logs, suite=noise.CI, **repeats):
    rows = [
        Comparison(point, metric, LIMITS[metric], *values.tolist())
        for (point, metric), values in noise.repeats_of(random, logs, suite, **repeats).items()
    ]
    two_runs.judge(rows)
    return checked(rows)


def checked(rows):
    """What must hold of every row."""
    for row in rows:
        assert 100 * (row.new_value / row.base_value - 1) == pytest.approx(row.change_pct)
        assert row.low_pct < row.change_pct < row.high_pct
        if row.verdict in ("ok", "minor", "improvement"):
            assert row.worse_range_pct[1] <= row.threshold_pct
        assert row.verdict != "inconclusive" or row.detail
    return rows


def rate(words, judge, kind, runs=2, slowed=0, suite=noise.CI, count=RUNS, **repeats):
    """Of runs that fail, or if some points are slowed, of those in which the first is caught."""
    random, failed = np.random.default_rng(1), 0
    for _ in range(count):
        logs = np.array(kind(random, (runs, len(suite))))
        logs[-1, :slowed] += SLOWDOWN
        rows = judge(random, logs, suite, **repeats)
        failed += any(row.verdict == "regression" for row in (rows[:1] if slowed else rows))
    print(f"{words}: {failed} of {count} runs failed")
    return failed / count


@pytest.mark.slow
@pytest.mark.default_cases("mixed")
@pytest.mark.parametrize("kind", noise.KINDS)
def test_unchanged_runs_rarely_fail_against_the_nights(kind):
    assert rate(kind, against_nights, noise.KINDS[kind], NIGHTS + 1) <= 0.05


@pytest.mark.slow
@pytest.mark.default_cases("shifts-2%")
@pytest.mark.parametrize("kind", ["shifts-2%", "shared-2%", "wander"])
def test_a_slowdown_is_caught_against_the_nights(kind):
    count = RUNS if FULL else 10
    assert rate(kind, against_nights, noise.KINDS[kind], NIGHTS + 1, 1, count=count) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1.15, 2.5, 0.7])
@pytest.mark.parametrize("night", [0, 6, NIGHTS - 1])
def test_one_odd_night_neither_hides_a_regression_nor_causes_one(night, factor):
    random = np.random.default_rng(2)
    logs = noise.shifts(0.01)(random, (NIGHTS + 1, len(noise.CI)))
    logs[night] += np.log(factor)
    logs[-1, 0] += SLOWDOWN
    slowed, _, *others = against_nights(random, logs)
    assert slowed.verdict == "regression"
    assert slowed.change_pct == pytest.approx(15, abs=3)
    assert any(caveat.startswith(f"night n{night} is odd") for caveat in slowed.caveats)
    assert {row.verdict for row in others} <= {"ok", "inconclusive"}


@pytest.mark.parametrize("since", [2, 5, 10])
def test_the_base_is_the_nights_since_the_last_step(since):
    random = np.random.default_rng(3)
    logs = QUIET(random, (21, len(noise.CI)))
    logs[-1 - since : -1, 0] -= SLOWDOWN
    logs[-1 - since :, 1] += SLOWDOWN
    lost_its_gain, _, stays_slow, *_ = against_nights(random, logs)
    assert (lost_its_gain.verdict, stays_slow.verdict) == ("regression", "ok")
    assert len(stays_slow.base) == since
    assert stays_slow.caveats == [f"the base is the nights since a step on n{20 - since}"]


def test_one_unsteady_point_does_not_blind_the_others():
    random = np.random.default_rng(4)
    logs = QUIET(random, (NIGHTS + 1, len(noise.CI)))
    logs[[2, 7, 9, -1], 8] += SLOWDOWN
    logs[-1, 0] += SLOWDOWN
    steady, *_, unsteady = against_nights(random, logs)
    assert (steady.verdict, unsteady.verdict) == ("regression", "inconclusive")


@pytest.mark.default_cases("9")
@pytest.mark.parametrize("points", [1, 3, 4, 6, 9, 100])
def test_unchanged_runs_rarely_fail_against_one_base(points):
    suite = (noise.CI * 12)[:points]
    assert rate(f"{points} points", against_one, noise.shifts(0.03), suite=suite) <= 0.1


@pytest.mark.full
@pytest.mark.parametrize("scatter", [0.03, np.geomspace(0.01, 0.1, 9)], ids=["3%", "1% to 10%"])
def test_scattered_repeats_rarely_fail(scatter):
    assert rate("scattered repeats", against_one, noise.shifts(0), scatter=scatter) <= 0.05


@pytest.mark.parametrize("slowed", [1, 3, 9])
def test_a_slowdown_is_caught_against_one_base(slowed):
    count = RUNS if FULL else 20
    assert rate(f"{slowed} slowed", against_one, QUIET, slowed=slowed, count=count) >= 0.9


@pytest.mark.full
def test_a_slowdown_is_caught_among_scattered_repeats():
    assert rate("3% repeats", against_one, noise.shifts(0), slowed=1, scatter=0.03) >= 0.9


def test_a_fault_that_slows_each_point_by_another_amount_is_not_taken_for_noise():
    logs = np.log([np.ones(9), np.geomspace(4, 1.4, 9)])
    rows = against_one(np.random.default_rng(5), logs)
    assert {row.verdict for row in rows if row.metric != "lat_p99_us"} == {"regression"}


@pytest.mark.parametrize(
    ("low_pct", "high_pct", "is_sure", "verdict"),
    [
        (1.6, 8, True, "inconclusive"),
        (2, 4, True, "minor"),
        (-1, 4, False, "ok"),
        (4, 9, True, "regression"),
        (4, 9, False, "inconclusive"),
        (-9, -4, True, "improvement"),
    ],
)
def test_the_verdict_follows_from_the_interval(low_pct, high_pct, is_sure, verdict):
    low, high = np.log1p([low_pct / 100, high_pct / 100])
    for metric, sign in (("lat_mean_us", 1), ("iops", -1)):
        row = Comparison("", metric, 5)
        row.estimate(0, sign * (low + high) / 2, (high - low) / 2)
        row.decide(is_sure)
        assert row.verdict == verdict
