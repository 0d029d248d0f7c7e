# SPDX-License-Identifier: BSD-3-Clause
"""A target that is lost and returns, as the client and the server report it."""

import pytest
from on_nic import TRANSPORTS, client, fio, server

THREE = {"serverip": "127.0.0.1,127.0.0.2,127.0.0.3", "quorum": 2, "rw": "write", "counters": 1}
TIMED = {"latency_ns": 20_000, "clock_step_ns": 100, "region_bytes": 1 << 20}
DIES = {"odd_server": 3, "odd_life": 200}
EACH_TRANSPORT = pytest.mark.parametrize("transport", TRANSPORTS)


def samples(done, name):
    lines = (line.split() for line in done.stderr.splitlines())
    return [words[2:] for words in lines if words[:2] == ["@sample", name]]


def pause_ns(done):
    ((only,),) = samples(done, "pause")
    return int(only)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "transport"), [("aof", "librpma"), ("gpspm", "verbs")])
def test_commits_do_not_wait_for_a_silent_target(method, transport):
    job = {"iodepth": 8, "io_size": "8m", "backlog": 256, "transport": transport}
    done = client(method, TIMED | DIES, **THREE, **job)
    assert done.job["write"]["total_ios"] == 2048
    assert 10_000 < pause_ns(done) < 100_000
    assert [event[1:] for event in samples(done, "member")] == [["3", "lost"]]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [{"sync": 1}, {"iodepth": 4}])
def test_the_longest_pause_is_that_of_a_stall_after_the_ramp(shape):
    stall = TIMED | {"stall_at_ns": 10_000_000, "stall_ns": 5_000_000, "clock_step_ns": 1000}
    job = THREE | shape | {"time_based": 1, "runtime": "30ms"}
    assert pause_ns(client(nic=stall, **job)) == pytest.approx(5_000_000, rel=0.02)
    assert pause_ns(client(nic=stall, ramp_time="20ms", **job)) < 100_000


@pytest.mark.slow
@pytest.mark.parametrize(("method", "transport"), [("aof", "verbs"), ("apm", "librpma")])
def test_a_target_returns_and_its_loss_stays_in_the_output(method, transport):
    nic = DIES | {"latency_ns": 20_000, "region_bytes": 1 << 20}
    nic |= {"odd_hangs_up": 1, "odd_away_ns": 50_000_000}
    job = {"arrival_rate": "2k", "iodepth": 8, "time_based": 1, "runtime": 2, "backlog": 100}
    done = client(method, nic, transport=transport, description="mine", **THREE, **job)
    times_ms, targets, states = zip(*samples(done, "member"), strict=True)
    assert (set(targets), states) == ({"3"}, ("lost", "joining", "live"))
    assert 0 < int(times_ms[0]) <= int(times_ms[1]) <= int(times_ms[2])
    assert done.facts("targets_lost") == ["1"]
    assert (done.job["error"], done.job["total_err"]) == (0, 1)
    assert done.job["desc"] == "rpmabench: lost target 3 of 3; mine"


@pytest.mark.slow
def test_a_job_that_is_a_process_reports_its_losses_too():
    job = THREE | {"io_size": "4m", "backlog": 64, "thread": 0}
    assert client(nic=TIMED | DIES, **job).job["total_err"] == 1
    assert client(nic=TIMED, **job).job["total_err"] == 0
    assert "total_err" not in client(number_ios=1).job


@pytest.mark.slow
def test_a_log_is_continued_and_its_opening_is_timed():
    done = client("aof", TIMED, continue_log=1, number_ios=10, **THREE)
    ((opening_ns,),) = samples(done, "open")
    assert int(opening_ns) >= 20_000
    assert "goes on after record 0" in done.stderr


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("apm", {"continue_log": 1}, "only librpma_aof_client"),
        ("aof", {"rw": "write", "catch_up_rate": "1m"}, "quorum"),
    ],
)
def test_an_option_that_could_do_nothing_is_refused(method, options, cause):
    assert cause in client(method, fails=True, **options).stderr


@pytest.mark.slow
@EACH_TRANSPORT
def test_a_server_serves_one_client_after_another(transport):
    nic = {"clients": "127.0.0.5,127.0.0.6", "requests": 50}
    done = server(nic=nic, transport=transport, clients=0, connect_timeout="200ms")
    assert [seen["work_requests"] for seen in done.connections] == [50, 50]
    assert "127.0.0.6 connected" in done.stderr


def test_such_a_server_ends_well_at_its_runtime():
    options = {"filename": "malloc", "size": "1m", "clients": 0, "runtime": "200ms"}
    assert fio("librpma_apm_server", options, {}, False).job["error"] == 0
    assert "set it to 1, or to 0" in server(clients=2, fails=True).stderr
