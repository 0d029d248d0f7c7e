# SPDX-License-Identifier: BSD-3-Clause
"""`run --max-time` with the real fio, whose ramp and runtime are ended from within."""

import json

import pytest

from product import rpmabench
from stand_in import StandInPair


@pytest.mark.slow
@pytest.mark.parametrize("load", ["sync=1", "offered_iops=2000"])
def test_a_point_keeps_its_id_and_says_how_long_it_ran(tmp_path, load):
    pair = StandInPair(tmp_path)
    pair.use_real_client(latency_ns=100_000)
    sweep = ["--sweep", "bs=4k", "--set", load]
    said = pair.run(*sweep, "--max-time", "3s").stderr
    assert "1 points were shortened" in said
    (row,) = pair.rows()
    planned = json.loads(rpmabench("run", *sweep, "--dry-run", "--json").stdout)["suite"]["points"]
    assert [path.name for path in (pair.out / "points").iterdir()] == list(planned)
    (output,) = pair.out.glob("points/*/1/client.out")
    (job,) = json.loads(output.read_text())["jobs"]
    assert row["runtime_s"] == job["write"]["runtime"] / 1000
    # The job file allows the whole time for the measurement alone.
    assert 0 < row["runtime_s"] < int(job["job options"]["runtime"].removesuffix("ms")) / 1000
    assert 0 < row["ramp_time_s"] < 15
    assert row["steady"] in ("yes", "no")
