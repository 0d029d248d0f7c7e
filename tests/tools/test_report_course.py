# SPDX-License-Identifier: BSD-3-Clause
"""The worst second, stalls with a period and an unsettled start, in seconds with planted events."""

import random
from collections import Counter

import pytest

from product import FULL
from rpmabench.model.measurement import Histogram, Second
from rpmabench.report.data import course

CASES = 500 if FULL else 60


def seconds_of(count, slow=(), usual_ns=lambda _: 5000, ios=100_000):
    """slow has the time in s and the latency in ns of each slow I/O."""
    bins = [Counter({usual_ns(n): ios, 2 * usual_ns(n): ios // 50}) for n in range(count)]
    for time_s, ns in slow:
        if time_s < count:
            bins[int(time_s)][ns] += 1
    return [Second(n, 1, Histogram.of(own)) for n, own in enumerate(bins)]


def strays(chance, count, each_s):
    """Slow I/Os at random times, from 50 µs to 20 ms long."""
    times_s = [chance.uniform(0, count) for _ in range(round(count * each_s))]
    return [(time_s, round(50_000 * 400 ** chance.random())) for time_s in times_s]


def periodic(first_s, period_s, ns=5_000_000):
    return [(first_s + n * period_s, ns) for n in range(3000)]


@pytest.mark.parametrize(
    ("count", "period_s"), [(15, 3), (60, 3), (60, 2), (60, 10), (60, 2.5), (60, 1.5), (900, 61.3)]
)
def test_a_stall_is_reported_with_its_period(count, period_s):
    found = course.of_seconds(seconds_of(count, periodic(1.2, period_s)))
    assert found.stalls.period_s == pytest.approx(period_s, rel=0.01)
    assert found.stalls.length_us == 5000
    assert (found.start, found.silent_s) == (None, [])


def test_18_seconds_find_a_period_of_3_whenever_it_starts():
    for first_s in (0.2, 1.2, 2.2):
        assert course.of_seconds(seconds_of(18, periodic(first_s, 3))).stalls.period_s == 3


@pytest.mark.slow
def test_stray_slow_ios_hide_no_period_and_make_none():
    right = wrong = invented = 0
    for seed in range(CASES):
        chance = random.Random(seed)
        noise = strays(chance, 60, chance.choice([0.1, 0.3, 1, 3]))
        period_s = chance.choice([2, 3, 5, chance.uniform(2, 5)])
        planted = periodic(chance.uniform(0, period_s), period_s)
        if stalls := course.of_seconds(seconds_of(60, noise + planted)).stalls:
            is_right = stalls.period_s == pytest.approx(period_s, rel=0.02)
            right, wrong = right + is_right, wrong + (not is_right)
        invented += course.of_seconds(seconds_of(60, noise)).stalls is not None
    print(f"of {CASES}: {right} right, {wrong} wrong, {invented} invented")
    assert right >= 0.9 * CASES
    assert wrong + invented <= course.FALSE_ALARM * CASES


def test_one_long_spell_of_stalls_has_no_period():
    for length in (8, 20, 45):
        spell = [(n, 5_000_000) for n in range(5, 5 + length)]
        assert course.of_seconds(seconds_of(60, spell)).stalls is None


def test_a_quiet_run_has_no_event():
    for seed in range(CASES):
        chance = random.Random(seed)
        spread = chance.choice([0.001, 0.01, 0.03])
        levels_ns = [round(chance.gauss(5000, 5000 * spread)) for _ in range(30)]
        found = course.of_seconds(seconds_of(30, usual_ns=levels_ns.__getitem__))
        assert (found.stalls, found.start, found.silent_s) == (None, None, [])


def test_the_worst_second_and_a_start_that_had_not_settled():
    slower = {0: 20_000, 1: 9000, 2: 6000, 9: 40_000}
    found = course.of_seconds(seconds_of(30, usual_ns=lambda n: slower.get(n, 5000)))
    assert found.worst == (9, 80, 10)
    assert found.start.length_s == 3
    assert found.start.mean_us / found.start.later_mean_us == pytest.approx(35 / 15)


def test_a_second_with_few_ios_has_no_p99_and_an_empty_one_is_named():
    seconds = seconds_of(20, ios=500)
    seconds[7] = Second(7, 1, Histogram())
    found = course.of_seconds(seconds)
    assert (found.worst, found.silent_s) == (None, [7])
    assert course.of_seconds(seconds[:2]) is None
