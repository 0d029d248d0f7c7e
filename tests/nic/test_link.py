# SPDX-License-Identifier: BSD-3-Clause
"""The bandwidth and the stalls that other tests plant in the NIC are what they ask for."""

import csv
from itertools import pairwise

import pytest
from on_nic import client

TIMED = {"latency_ns": 20_000, "clock_step_ns": 100}


@pytest.mark.slow
def test_a_deep_queue_gets_the_bandwidth():
    nic = TIMED | {"mbit_per_s": 10_000}
    job = client(nic=nic, rw="read", bs="64k", iodepth=16, io_size="512m").job
    assert job["read"]["bw_bytes"] * 8 == pytest.approx(10e9, rel=0.01)


@pytest.mark.slow
def test_a_stall_comes_again_with_its_period(tmp_path):
    stalls = {"stall_at_ns": 10_000_000, "stall_ns": 5_000_000, "stall_every_ns": 30_000_000}
    log = {"write_lat_log": tmp_path / "io", "time_based": 1, "runtime": "110ms"}
    client(nic=TIMED | stalls, sync=1, **log)
    with (tmp_path / "io_lat.1.log").open() as rows:
        ends_ms = [int(row[0]) for row in csv.reader(rows) if int(row[1]) > 4_900_000]
    assert [later - end for end, later in pairwise(ends_ms)] == pytest.approx([30] * 3, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "in_flight"),
    [
        ({"rw": "read"}, 16),
        ({"rw": "write"}, 16),
        ({"rw": "write", "iodepth_batch_submit": 2, "iodepth_batch_complete_min": 2}, 32),
    ],
    ids=["reads", "flushes", "batches"],
)
def test_a_connection_has_at_most_16_reads_in_flight(job, in_flight):
    nic = {"latency_ns": 100_000, "clock_step_ns": 100}
    done = client(nic=nic, iodepth=64, io_size="32m", **job).job
    assert done[job["rw"]]["iops"] == pytest.approx(in_flight / 100e-6, rel=0.03)
