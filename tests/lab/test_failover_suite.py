# SPDX-License-Identifier: BSD-3-Clause
"""The suite `failover` on three guests: each kind of fault, and the opening of a log."""

import pytest
from health import other_lab

from product import rpmabench
from rpmabench.model.measurement import Happening, State
from rpmabench.results.folder import read_run

pytestmark = pytest.mark.full
LOG = ["--quick", "--set=method=aof", "--set=mode=sw"]


@pytest.fixture(scope="module")
def three_targets():
    with other_lab("--targets", "3") as lab:
        yield lab


def measured(out, *arguments):
    rpmabench("run", "failover", *arguments, "--out", out, timeout=900)
    found = [m for repeats in read_run(out).measurements.values() for m in repeats]
    assert {m.state for m in found} == {State.DONE}
    return found


def test_a_target_that_ends_or_falls_silent_returns_and_counts_again(three_targets, tmp_path):
    for m in measured(tmp_path / "out", "--only=loss", *LOG):
        print(m.ran.fault, m.events, {k: v for k, v in m.values.items() if "_us" in k})
        kinds = [event.kind for event in m.events if event.target == "target3"]
        assert {Happening.FAULT, Happening.BACK} <= set(kinds)
        assert {"lat_p99_after_us", "wire_lat_p50_us", "initiator_wait_pct"} <= m.values.keys()
        assert {event.target for event in m.events} == {"target3"}
        assert m.values["longest_pause_us"] < 1e6
        if m.ran.fault == "end":
            assert (kinds[-1], m.values["catch_up_us"] > 0) == (Happening.LIVE, True)


def test_a_power_cut_stops_no_commit(three_targets, tmp_path):
    (m,) = measured(tmp_path / "out", "--only=power", "--cut-power", *LOG)
    print(m.events, m.values["longest_pause_us"])
    assert Happening.LOST in [event.kind for event in m.events]
    assert m.values["longest_pause_us"] < 1e6


def test_a_full_log_is_opened(three_targets, tmp_path):
    found = measured(tmp_path / "out", "--only=open", "--quick", "--set=commit=tail")
    print([m.values["log_open_us"] for m in found])
    assert [m.values["log_open_us"] > 0 for m in found] == [True, True]
