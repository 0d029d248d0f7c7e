# SPDX-License-Identifier: BSD-3-Clause
"""What a history finds, and what it leaves alone, in seeded simulation."""

from pathlib import Path

import numpy as np
import pytest

import made_up_nights
import noise as kinds
from product import FULL
from rpmabench.cli.history import DEFAULT_PCT
from rpmabench.history import changes
from rpmabench.history.nights import Night, Nights
from rpmabench.history.tracked import Subject
from rpmabench.nights import fit
from rpmabench.nights.series import Series

NIGHTS, REPEATS, NOISE, POINTS = 30, 5, 0.015, 100
TRIALS = 300 if FULL else 40


def noisy(random, levels, between_nights=0.0, noise=NOISE):
    """The repeats of each night."""
    levels = levels * (1 + between_nights * random.standard_normal(len(levels)))
    scatter = np.reshape(noise, (-1, 1)) * random.standard_normal((len(levels), REPEATS))
    return 100 * levels[:, None] * (1 + scatter)


def step_at(night, size=1.04, nights=NIGHTS):
    return np.where(np.arange(nights) >= night, size, 1.0)


def shifts_in(values):
    """As one series among a hundred."""
    series = Series.of(range(len(values)), np.log(values).tolist())
    segments = fit.segments_of(series, fit.Criterion(fit.ALPHA / POINTS))
    return fit.findings_in(series, segments, POINTS).shifts


def dated(shifts):
    return [(shift.kind, shift.after.night) for shift in shifts]


def history_of(all_values, metric="lat_mean_us"):
    subjects = [Subject(str(index), str(index), metric) for index in range(len(all_values))]
    nights = []
    for values in np.swapaxes(all_values, 0, 1).tolist():
        samples = dict(zip(subjects, values, strict=True))
        nights.append(Night(Path(), "", None, False, samples, {}, {}, {}, []))
    return changes.history_of(Nights(nights, []), DEFAULT_PCT)


@pytest.mark.parametrize("size", [1.04, 0.96])
def test_a_step_is_dated_to_the_night(size):
    random, right = np.random.default_rng(1), 0
    for _ in range(TRIALS):
        night = random.integers(2, NIGHTS - 1)
        right += dated(shifts_in(noisy(random, step_at(night, size)))) == [("step", night)]
    print(f"{right} of {TRIALS} steps were dated to the night, with nothing else reported")
    assert right >= 0.9 * TRIALS


def test_a_drift_is_found_and_is_not_called_a_step():
    random, rates = np.random.default_rng(2), []
    for _ in range(TRIALS):
        shifts = shifts_in(noisy(random, 1.003 ** np.arange(NIGHTS)))
        if [shift.kind for shift in shifts] == ["drift"]:
            before, after = shifts[0].before, shifts[0].after
            rates.append((after.value - before.value) / (after.night - before.night))
    print(f"{len(rates)} of {TRIALS} drifts were found, with nothing else reported")
    assert len(rates) >= 0.95 * TRIALS
    assert np.mean(rates) == pytest.approx(0.003, rel=0.03)


def one_odd_night(random):
    levels = np.ones(NIGHTS)
    levels[random.integers(NIGHTS - 1)] = random.uniform(1.02, 1.5)
    return noisy(random, levels)


QUIET = {
    "plain": lambda random: noisy(random, np.ones(NIGHTS)),
    "nights-differ": lambda random: noisy(random, np.ones(NIGHTS), between_nights=0.03),
    "an-odd-night": one_odd_night,
    "one-repeat": lambda random: noisy(random, np.ones(NIGHTS))[:, :1],
    "noise-grows": lambda random: noisy(random, np.ones(NIGHTS), noise=NOISE * step_at(20, 3)),
    "a-week": lambda random: noisy(random, np.ones(7), between_nights=0.03),
}


@pytest.mark.full
@pytest.mark.parametrize("kind", QUIET)
def test_quiet_histories_rarely_report_anything(kind):
    random = np.random.default_rng(3)
    count = 100
    histories = (history_of([QUIET[kind](random) for _ in range(15)]) for _ in range(count))
    alarms = sum(bool(history.largest_first) for history in histories)
    print(f"{kind}: {alarms} of {count} quiet histories reported something")
    assert alarms <= 0.05 * count


def ci_history(random, logs):
    """One series for each point, as the metrics of a point move together."""
    return history_of(list(kinds.repeats_of(random, logs, [["lat_mean_us"]] * 9).values()))


@pytest.mark.default_cases("mixed")
@pytest.mark.parametrize("kind", kinds.KINDS)
def test_unchanged_nights_rarely_fail(kind):
    random, count = np.random.default_rng(9), 100 if FULL else 20
    histories = (ci_history(random, kinds.KINDS[kind](random, (NIGHTS, 9))) for _ in range(count))
    failed = sum(bool(history.worse_within(7)) for history in histories)
    print(f"{kind}: {failed} of {count} unchanged histories failed")
    assert failed <= 0.1 * count


@pytest.mark.slow
@pytest.mark.default_cases("shifts-2%")
@pytest.mark.parametrize(
    "kind", ["shifts-2%", "shifts-3%", "shared-3%", "heavy-tails", "a-rare-mode", "wander"]
)
def test_a_step_that_is_six_nights_old_is_found(kind):
    random, count, found = np.random.default_rng(10), 100 if FULL else 10, 0
    for _ in range(count):
        logs = np.array(kinds.KINDS[kind](random, (NIGHTS, 9)))
        logs[-6:, 0] += np.log(1.1)
        found += any(change.name == "0" for change in ci_history(random, logs).worse_within(7))
    print(f"{kind}: {found} of {count} steps were found")
    assert found >= 0.8 * count


@pytest.mark.parametrize(
    ("case", "expected"),
    [("noisy-past", [(140, 10)]), ("two-modes", [(40, 10)]), ("slow-nights", [])],
)
def test_series_in_the_shape_of_published_ones(case, expected):
    values = np.loadtxt(made_up_nights.CASES / f"history-{case}.txt")
    history = history_of([values[:, None]] * 3)
    found = {(change.night, round(change.change_pct)) for change in history.largest_first}
    assert sorted(found) == expected
    assert bool(history.worse_within(20)) == bool(expected)


def test_a_step_is_found_among_nights_that_differ_and_beside_an_odd_one():
    random, right = np.random.default_rng(4), 0
    for _ in range(TRIALS):
        levels = step_at(18, 1.2)
        levels[7] = 2
        right += dated(shifts_in(noisy(random, levels, between_nights=0.03))) == [("step", 18)]
    print(f"{right} of {TRIALS} were dated")
    assert right >= 0.9 * TRIALS


def test_a_year_gives_each_of_its_changes():
    levels = step_at(60, 1.1, 365) * step_at(63, 1 / 1.1, 365) * step_at(200, 0.95, 365)
    levels[320:] *= 1.003 ** np.arange(45)
    history = history_of([noisy(np.random.default_rng(5), levels)])
    drift, *steps = history.changes
    assert (drift.kind, drift.to_night) == ("drift", 364)
    assert drift.night == pytest.approx(320, abs=8)
    assert drift.pct_a_night == pytest.approx(0.3, abs=0.03)
    assert sorted((step.night, step.is_worse) for step in steps) == [
        (60, True),
        (63, False),
        (200, False),
    ]
    assert history.worse_within(365) == [drift]


def test_only_a_change_for_the_worse_that_is_recent_counts():
    values = [noisy(np.random.default_rng(8), step_at(NIGHTS - 4, 1.1))]
    assert [len(history_of(values).worse_within(nights)) for nights in (0, 3, 4)] == [0, 0, 1]
    assert history_of(values, "iops").worse_within(NIGHTS) == []


def test_an_interval_holds_the_true_size_nineteen_times_in_twenty():
    random = np.random.default_rng(6)
    found = [c for _ in range(TRIALS) for c in history_of([noisy(random, step_at(15))]).changes]
    assert sum(c.low_pct < 4 < c.high_pct for c in found) >= 0.9 * TRIALS
    assert np.mean([c.high_pct - c.low_pct for c in found]) < 1.5


def test_any_values_give_finite_changes_in_order():
    random = np.random.default_rng(7)
    for _ in range(3 * TRIALS):
        choices = random.choice([0, 1e-9, 1, 1.01, 5, 1e12], random.integers(1, 4))
        nights = np.repeat(random.choice(choices, random.integers(1, 12)), random.integers(1, 5))
        values = np.repeat(nights[:, None], random.integers(1, 3), axis=1)
        for change in history_of([values], "retransmits").largest_first:
            assert 0 <= change.from_night < change.to_night < len(nights)
            assert -100 <= change.low_pct <= change.change_pct <= change.high_pct < np.inf
