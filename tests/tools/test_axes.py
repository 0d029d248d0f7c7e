# SPDX-License-Identifier: BSD-3-Clause
"""--set narrows an axis of a suite, and --sweep replaces it."""

import json

import pytest

from product import rpmabench
from rpmabench.suite import suite_file
from rpmabench.suite.suite_file import Choices
from rpmabench.util.inputs import InputError

SUITE = """
[axes.bs]
values = ["4k", "64k"]
[axes.pattern]
values = [{ name = "rand", readwrite = "randwrite" }, { name = "seq", readwrite = "write" }]
[[figure]]
axis = "bs"
by = "pattern"
"""


def lines_of(tmp_path, **choices):
    (tmp_path / "suite.toml").write_text(SUITE)
    (figure,) = suite_file.load(str(tmp_path / "suite.toml"), Choices(**choices)).figures
    return {series.variant: list(series.points) for series in figure.series}


@pytest.mark.parametrize(
    ("choices", "lines"),
    [
        ({"settings": {"blocksize": "64k"}}, {"rand": [65536], "seq": [65536]}),
        ({"settings": {"BS": "8k"}, "quick": True}, {"rand": [8192], "seq": [8192]}),
        ({"settings": {"rw": "write"}}, {"seq": [4096, 65536]}),
        ({"settings": {"rw": "read"}}, {"rand (readwrite=read)": [4096, 65536]}),
        (
            {"sweeps": {"bs": "1,2,3,4,4"}, "settings": {"rw": "write"}, "quick": True},
            {"seq": [1, 2, 3, 4]},
        ),
        (
            {"sweeps": {"threads": "1,2"}, "settings": {"rw": "write", "bs": "4k"}},
            {"seq threads=1": [4096], "seq threads=2": [4096]},
        ),
    ],
)
def test_the_command_line_decides_an_axis(tmp_path, choices, lines):
    assert lines_of(tmp_path, **choices) == lines


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"sweeps": {"bs": "1k,2k"}, "settings": {"block_size": "4k"}}, "both give"),
        ({"sweeps": {"iterations": "5,6"}}, "no point takes 'iterations'"),
    ],
)
def test_a_sweep_that_cannot_hold_is_refused(tmp_path, choices, cause):
    with pytest.raises(InputError, match=cause):
        lines_of(tmp_path, **choices)


@pytest.mark.slow
def test_capacity_with_one_thread_and_a_ladder_of_ones_own():
    def points(*more):
        plan = rpmabench("run", "capacity", "--set", "threads=1", *more, "--dry-run", "--json")
        return json.loads(plan.stdout)["suite"]["points"].values()

    assert [point["threads"] for point in points()] == [1] * 153
    rates = [point["offered_iops"] for point in points("--sweep", "offered_iops=20k,10k")]
    assert rates == [10_000, 20_000] * 9
