# SPDX-License-Identifier: BSD-3-Clause
"""The interval of `run --until`, which does without scipy, against scipy's."""

import random
import statistics

import pytest
from scipy import stats

from rpmabench.plan import until


def scipys_margin_pct(samples):
    mean = statistics.fmean(samples)
    low, high = stats.t.interval(0.95, len(samples) - 1, mean, stats.sem(samples))
    return 100 * (high - low) / 2 / mean


@pytest.mark.slow
def test_n_repeats_have_n_minus_1_degrees_of_freedom():
    """From 29 to 30 degrees the interval narrows by 0.15%, so no neighbour passes."""
    draw = random.Random(1)
    for count in range(2, 32):
        samples = [draw.gauss(100, 5) for _ in range(count)]
        assert until.margin_pct(samples) == pytest.approx(scipys_margin_pct(samples), rel=3e-4)


@pytest.mark.slow
def test_past_its_table_the_interval_is_a_little_too_wide():
    draw = random.Random(2)
    samples = [draw.gauss(100, 5) for _ in range(1000)]
    assert 1 < until.margin_pct(samples) / scipys_margin_pct(samples) < 1.045
