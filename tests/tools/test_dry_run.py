# SPDX-License-Identifier: BSD-3-Clause
"""--dry-run leaves out what no pair could run, and says why."""

import json

import pytest

from product import rpmabench


@pytest.mark.parametrize(
    ("sweep", "setting", "cause"),
    [
        ("rw=write,read", "method=aof", "a log is only appended to"),
        ("quorum=2,3", "targets=2", "a quorum of 3 needs as many targets"),
        ("method=apm,direct", "cpu_load=50", "cpu_load and local_threads work only with"),
        ("bs=4k,256", "method=nvmeof", "multiples of 4 KiB"),
    ],
)
def test_a_point_that_cannot_be_is_neither_listed_nor_timed(sweep, setting, cause):
    command = ["run", "--sweep", sweep, "--set", setting, "--dry-run"]
    point, left_out, summary = rpmabench(*command).stdout.splitlines()
    assert left_out.startswith("Left out 1: ")
    assert cause in left_out
    assert " 1 points" in summary
    plan = json.loads(rpmabench(*command, "--json").stdout)
    assert (plan["duration_s"], len(plan["left_out"])) == (int(point.split()[0]), 1)
