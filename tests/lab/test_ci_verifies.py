# SPDX-License-Identifier: BSD-3-Clause
"""The ci suite has a point that reads its data back."""

import json

import pytest

from product import rpmabench

VERIFIED = ["run", "ci", "--quick", "--only", "verified", "--set", "runtime=5s"]
OVERWRITE = ["fio", "--name=stray", "--ioengine=dev-dax", "--filename=/dev/dax0.0", "--size=4m"]
OVERWRITE += ["--rw=write", "--bs=64k", "--zero_buffers", "--time_based", "--runtime=300"]
# At full speed it would starve the server, and fio checks only after 256 writes.
OVERWRITE += ["--rate=8m"]


@pytest.mark.full
def test_the_point_passes_and_fails_if_the_target_changes_its_data(lab, tmp_path):
    rpmabench(*VERIFIED, "--out", tmp_path / "sound")
    (row,) = json.loads(rpmabench("export", tmp_path / "sound", "--json").stdout)
    # The job itself asks for as many reads as writes.
    assert row["read_ios"] > 1.3 * row["write_ios"]
    stray = lab.start("target", *OVERWRITE, "--thread")
    try:
        rpmabench(*VERIFIED, "--out", tmp_path / "changed", status=1)
    finally:
        stray.signal("KILL")
    (row,) = json.loads(rpmabench("export", tmp_path / "changed", "--json").stdout)
    assert "verify" in row["cause"]
