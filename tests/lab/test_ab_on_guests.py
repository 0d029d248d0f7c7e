# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench ab` on the virtual pair."""

import json
import subprocess
import time

import pytest

from product import RPMABENCH, rpmabench


@pytest.mark.full
def test_large_writes_are_slower_and_a_killed_trial_goes_on(lab, tmp_path):
    sides = ["--a", "bs=4k", "--b", "bs=256k", "--quick"]
    command = ["ab", *sides, "--out", str(tmp_path / "trial")]

    def states(pattern):
        return {path: path.read_text() for path in tmp_path.glob(f"trial/{pattern}/state.json")}

    with subprocess.Popen([RPMABENCH, *command], stdin=subprocess.DEVNULL) as running:
        while len(states("?/points/*/?")) < 5:
            assert running.poll() is None
            time.sleep(0.1)
        running.kill()
    kept = states("?/points/*/[12]")
    done = rpmabench(*command, "--json", status=1, timeout=900)
    print(done.stderr, rpmabench(*command, status=1).stdout)
    found = json.loads(done.stdout)
    row = next(row for row in found["comparisons"] if row["metric"] == "lat_mean_us")
    assert (row["verdict"], found["emulated"]) == ("regression", True)
    assert row["change_pct"] > 100
    assert len(kept) == 4
    assert states("?/points/*/[12]") == kept
