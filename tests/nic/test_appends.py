# SPDX-License-Identifier: BSD-3-Clause
"""The append engines, and lists of targets, in real fio. Times are the NIC's simulated ones."""

import pytest
from on_nic import TRANSPORTS, client, server

EACH_TRANSPORT = pytest.mark.parametrize("transport", TRANSPORTS)
BATCHES = dict.fromkeys(["iodepth", "iodepth_batch_submit", "iodepth_batch_complete_min"], 16)
THREE = "127.0.0.1,127.0.0.2,127.0.0.3"
TIMED = {"latency_ns": 20_000, "clock_step_ns": 100}


def append(nic=None, **options):
    return client("aof", nic, **{"rw": "write"} | options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("transport", "mode", "commit", "work", "fences"),
    [
        ("librpma", "hw", None, 3, 1),
        ("verbs", "hw", "rotating", 3, 1),
        ("verbs", "hw", "checksum", 1, 0),
        ("verbs", "sw", "tail", 1, 0),
        ("librpma", "sw", "checksum", 1, 0),
    ],
)
def test_one_commit_serves_a_batch(transport, mode, commit, work, fences):
    job = {"transport": transport, "mode": mode, "commit": commit, **BATCHES}
    few, more = (append(io_size=batches * 16 * 4096, **job).seen for batches in (1, 11))
    assert more["work_requests"] - few["work_requests"] == 10 * (16 + work)
    assert more["fences"] == 11 * fences


@pytest.mark.slow
@EACH_TRANSPORT
def test_a_lone_append_is_a_record_a_flush_a_fenced_tail_and_a_flush(transport):
    job = {"transport": transport, "mode": "hw", "sync": 1}
    few, more = (append(io_size=records * 4096, **job).seen for records in (1, 11))
    assert (more["work_requests"] - few["work_requests"], more["fences"]) == (10 * 4, 11)


@pytest.mark.parametrize(("transport", "mode"), [("librpma", "sw"), ("verbs", "hw")])
def test_the_deepest_log_wraps_within_the_tightest_limits(transport, mode):
    nic = {"provider": "irdma-x722", "latency_ns": 100_000, "region_bytes": 1 << 20}
    job = {"iodepth": 1024, "flush": "each", "bssplit": "32/25:256/25:4k/50", "io_size": "8m"}
    done = append(nic, transport=transport, mode=mode, serverip=THREE, quorum=2, **job)
    assert done.job["write"]["io_bytes"] >= 8 << 20
    assert done.facts("targets_lost") == []


def test_appends_arrive_on_a_schedule():
    job = {"arrival_rate": "10k", "iodepth": 8, "time_based": 1, "runtime": "100ms"}
    written = append(TIMED, serverip=THREE, quorum=2, **job).job["write"]
    assert written["total_ios"] == pytest.approx(1000, abs=5)
    assert 20_000 <= written["lat_ns"]["mean"] < 25_000


@pytest.mark.parametrize("mode", ["hw", "sw"])
def test_the_server_of_a_log_serves_an_old_client_of_its_method(mode):
    assert server("aof", mode=mode).seen["work_requests"] == (500 if mode == "sw" else 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rw": "rw"}, "only appended to"),
        ({"flush": "fsync"}, "use flush=batch or flush=each"),
        ({"offset": "4k"}, "whole range"),
        ({"bs": 8}, "takes records of 16 to"),
        ({"bs": "256k", "nic": {"region_bytes": 1 << 20}}, "takes records of 16 to 130560 bytes"),
        ({"nic": {"old_server": 1}}, "cannot store a log's tail"),
        ({"serverip": THREE, "quorum": 4}, "quorum is 4, and serverip names 3"),
    ],
)
def test_a_job_that_makes_no_log_is_refused(options, cause):
    assert cause in append(fails=True, **options).stderr


def test_only_writers_take_a_list():
    assert "only writes" in client(serverip=THREE, rw="randrw", fails=True).stderr
    assert "only a client takes a list" in server(serverip=THREE, fails=True).stderr


def median_ns(done):
    return done.job["write"]["clat_ns"]["percentile"]["50.000000"]


@pytest.mark.slow
@pytest.mark.parametrize(("method", "transport"), [("apm", "verbs"), ("aof", "librpma")])
def test_a_slow_target_outside_the_quorum_leaves_the_median(method, transport):
    job = {"serverip": THREE, "rw": "write", "sync": 1, "number_ios": 3000, "transport": transport}
    slow = TIMED | {"odd_server": 1, "odd_delay_ns": 1_000_000}
    even = client(method, TIMED, quorum=2, **job)
    assert median_ns(client(method, slow, quorum=2, **job)) == pytest.approx(
        median_ns(even), rel=0.03
    )
    assert median_ns(client(method, slow, **job | {"number_ios": 50})) > 1_000_000


@pytest.mark.slow
@EACH_TRANSPORT
@pytest.mark.parametrize(("hangs_up", "cause"), [(1, "went away"), (0, "silent for 2 s")])
def test_a_job_outlives_a_target_while_it_has_a_quorum(transport, hangs_up, cause):
    nic = TIMED | {"odd_server": 2, "odd_life": 100, "odd_hangs_up": hangs_up}
    job = {"serverip": THREE, "iodepth": 8, "io_size": "12m", "peer_timeout": 2}
    done = append(nic, transport=transport, quorum=2, **job)
    assert (done.job["error"], done.job["write"]["total_ios"]) == (0, 3072)
    assert done.facts("targets_lost") == ["1"]
    assert "going on with 2 of 3 targets: the server on 127.0.0.2" in done.stderr
    assert cause in done.stderr
    failed = append(nic, transport=transport, fails=True, **job)
    assert "2 of 3 targets are left, and the quorum is 3" in failed.stderr
