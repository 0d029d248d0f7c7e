# SPDX-License-Identifier: BSD-3-Clause
"""How often the gate is wrong, in seeded simulation of the ci suite. Each test prints its rate."""

import numpy as np
import pytest

import noise
from product import FULL
from rpmabench.compare import nightly, thresholds, two_runs
from rpmabench.compare.row import Comparison

RUNS = 200 if FULL else 40
NIGHTS = 30
LIMITS = thresholds.read()
SLOWDOWN = np.log(1.15)
LARGE = np.log(1.25)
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
        is_past = row.worse_pct > row.threshold_pct
        assert is_past == (row.verdict in ("regression", "standing", "inconclusive"))
        assert row.verdict != "inconclusive" or row.detail
    return rows


def rate(words, judge, kind, runs=2, slowed=0, by=SLOWDOWN, suite=noise.CI, count=RUNS, **repeats):
    """Of runs that fail, or if some points are slowed, of those in which the first is caught."""
    random, failed = np.random.default_rng(1), 0
    for _ in range(count):
        logs = np.array(kind(random, (runs, len(suite))))
        logs[-1, :slowed] += by
        rows = judge(random, logs, suite, **repeats)
        failed += any(row.verdict == "regression" for row in (rows[:1] if slowed else rows))
    print(f"{words}: {failed} of {count} runs failed")
    return failed / count


@pytest.mark.slow
@pytest.mark.default_cases("mixed")
@pytest.mark.parametrize("kind", noise.KINDS)
def test_unchanged_runs_rarely_fail_against_the_nights(kind):
    assert rate(kind, against_nights, noise.KINDS[kind], NIGHTS + 1) <= 0.05


@pytest.mark.full
@pytest.mark.parametrize("kind", ["heavy-tails", "two-modes", "a-rare-mode", "mixed"])
def test_unchanged_runs_rarely_fail_after_only_a_fortnight(kind):
    assert rate(f"{kind}, 14 nights", against_nights, noise.KINDS[kind], 15) <= 0.12


def others_stray(share, gap):
    def made(random, shape):
        strays = noise.two_modes(share, gap)(random, shape)
        strays[:, 0] = 0
        return QUIET(random, shape) + strays

    return made


POWER = {
    "shifts-1%": noise.shifts(0.01),
    "shared-1%": noise.KINDS["shared-1%"],
    "wander": noise.KINDS["wander"],
    "others-stray-as-far": others_stray(0.1, 0.15),
    "others-stray-farther": others_stray(0.05, 0.3),
}


@pytest.mark.slow
@pytest.mark.default_cases("others-stray-as-far")
@pytest.mark.parametrize("kind", POWER)
def test_a_slowdown_is_caught_against_the_nights(kind):
    count = RUNS if FULL else 10
    assert rate(kind, against_nights, POWER[kind], NIGHTS + 1, 1, count=count) >= 0.9


@pytest.mark.full
def test_a_slowdown_is_caught_after_only_a_fortnight_though_other_points_stray_as_far():
    assert rate("others stray, 14 nights", against_nights, others_stray(0.03, 0.15), 15, 1) >= 0.9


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
    assert {row.verdict for row in others} == {"ok"}


@pytest.mark.parametrize("age", [1, 2, 3, 4, 6, 50])
def test_a_regression_that_stays_fails_twice_and_then_stands_with_its_first_night(age):
    random = np.random.default_rng(3)
    logs = QUIET(random, (NIGHTS + age, len(noise.CI)))
    logs[NIGHTS:, 0] += SLOWDOWN
    row, *_ = against_nights(random, logs)
    assert row.verdict == ("regression" if age <= 2 else "standing")
    assert row.since == (f"n{NIGHTS}" if age > 1 else None)
    assert row.change_pct == pytest.approx(15, abs=2)


def test_a_standing_regression_outlasts_a_good_night_hides_no_further_one_and_ends():
    random = np.random.default_rng(3)
    logs = QUIET(random, (NIGHTS + 20, 4))
    logs[NIGHTS:] += SLOWDOWN
    logs[-3, 0] -= SLOWDOWN
    logs[-1, 1:] += [SLOWDOWN, -SLOWDOWN, 0]
    logs[-4:, 3] -= SLOWDOWN
    rows = against_nights(random, logs, [["lat_mean_us"]] * 4)
    assert [row.since for row in rows] == [f"n{NIGHTS}"] * 2 + [None] * 2
    assert [row.verdict for row in rows[:3]] == ["standing", "regression", "improvement"]


def test_a_gain_that_is_lost_is_a_regression():
    random = np.random.default_rng(3)
    logs = QUIET(random, (NIGHTS + 1, len(noise.CI)))
    logs[-11:-1, 0] -= SLOWDOWN
    assert against_nights(random, logs)[0].verdict == "regression"


@pytest.mark.parametrize(("age", "verdict"), [(2, "inconclusive"), (3, "regression")])
def test_a_mode_that_all_points_have_visited_fails_only_when_it_lasts(age, verdict):
    random = np.random.default_rng(6)
    logs = np.zeros((NIGHTS + age, len(noise.CI)))
    logs[np.arange(10, 19), np.arange(9)] = logs[NIGHTS:, 0] = LARGE
    assert against_nights(random, logs)[0].verdict == verdict


def test_one_unsteady_point_does_not_blind_the_others():
    random = np.random.default_rng(4)
    logs = QUIET(random, (NIGHTS + 1, len(noise.CI)))
    logs[[2, 7, 9, 15, 20, -1], 8] += SLOWDOWN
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
    assert rate(f"{slowed} slowed", against_one, QUIET, slowed=slowed, by=LARGE, count=count) >= 0.9


@pytest.mark.parametrize(
    ("factors", "verdict"),
    [
        ([1.25, 1, 1.01, 0.99, 1], "regression"),
        ([1.12, 1, 1.01, 0.99, 1], "inconclusive"),
        ([1.25, 1.06, 0.95, 1.1, 0.9], "inconclusive"),
        ([1.25, 1, 1.01, 0.78, 1], "inconclusive"),
        ([3.2, 1.06, 0.95, 1.1, 0.9], "regression"),
        ([1.03, 1.06, 0.95, 1.1, 0.9], "ok"),
    ],
)
def test_one_base_fails_only_what_its_other_points_cannot_explain(factors, verdict):
    logs, suite = np.log([np.ones(5), factors]), [["lat_mean_us"]] * 5
    assert against_one(np.random.default_rng(5), logs, suite, repeats=1)[0].verdict == verdict


def test_a_fault_that_slows_each_point_by_another_amount_fails_the_run():
    logs = np.log([np.ones(9), np.geomspace(4, 1.4, 9)])
    rows = against_one(np.random.default_rng(5), logs)
    assert rows[0].verdict == "regression"
    assert "ok" not in {row.verdict for row in rows}


@pytest.mark.parametrize(
    ("low_pct", "high_pct", "is_sure", "verdict"),
    [
        (1.6, 8, False, "ok"),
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
