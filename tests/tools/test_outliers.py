# SPDX-License-Identifier: BSD-3-Clause
"""The rule for outliers."""

from rpmabench.stats import outliers


def test_a_repeat_is_not_odd_if_the_other_side_scatters_as_widely():
    close_but_one = [0, 0.001, 0.002, 0.001, 0.2]
    assert outliers.among_repeats(close_but_one) == [4]
    assert outliers.among_repeats(close_but_one, peers=[0, 0.1, -0.1, 0.2, -0.2]) == []


def test_at_most_one_repeat_in_five_is_odd():
    assert outliers.among_repeats([0, 0, 0, 1, 1]) == []
    assert outliers.among_repeats([0] * 8 + [1, 1]) == [8, 9]
