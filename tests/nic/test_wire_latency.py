# SPDX-License-Identifier: BSD-3-Clause
"""The client's own timing of a sample of its I/Os, against what the NIC was told to do."""

import json
from collections import Counter

import pytest
from on_nic import client, server

from product import TEST_PROGRAMS, run

TIMED = {"latency_ns": 20_000, "clock_step_ns": 100}
BATCHES = dict.fromkeys(["iodepth", "iodepth_batch_submit", "iodepth_batch_complete_min"], 16)


def marked(done):
    """The sums by their names, and the histogram by its nanoseconds."""
    sums, histogram = Counter(), Counter()
    for line in done.stderr.splitlines():
        if line.startswith("@sample wire job="):
            for key, _, value in (word.partition("=") for word in line.split()[3:]):
                if key.isdigit():
                    histogram[int(key)] += int(value)
                else:
                    sums[key] += int(value)
    return sums, histogram


def said(done):
    return json.loads(done.stderr.partition(": wire ")[2].splitlines()[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "shape"),
    [
        ("apm", {"sync": 1, "rw": "randrw"}),
        ("gpspm", {"sync": 1, "flush": "fsync", "fsync": 4}),
        ("apm", {"iodepth": 4, "transport": "verbs"}),
        ("gpspm", BATCHES),
        ("aof", {"sync": 1, "rw": "write", "serverip": "127.0.0.1,127.0.0.2"}),
        ("apm", {"iodepth": 8, "arrival_rate": "20k"}),
    ],
)
def test_the_sample_has_the_nics_latency_and_the_client_waits(method, shape):
    done = client(method, TIMED, number_ios=9000, counters=1, **shape)
    sums, histogram = marked(done)
    assert 30 <= histogram.total() <= 90
    assert 20_000 <= min(histogram) <= max(histogram) < 21_000
    assert sums["sum_ns"] == pytest.approx(sum(histogram.elements()), rel=0.004)
    assert 0.7 < sums["wait_ns"] / sums["total_ns"] < 1
    assert said(done)["ios"] == histogram.total()
    assert said(done)["p99_ns"] == max(histogram)


@pytest.mark.slow
def test_a_client_that_cannot_keep_up_does_not_wait():
    sums, _ = marked(client(nic={"latency_ns": 500, "clock_step_ns": 500}, iodepth=16, size="50m"))
    assert sums["total_ns"] > 0
    assert sums["wait_ns"] == 0


def test_an_io_is_not_timed_by_the_others_that_fio_waits_for():
    """A read takes 100 µs on the link, so those of a group end after 0.1 to 1.6 ms."""
    nic = TIMED | {"mbit_per_s": 328, "clock_step_ns": 1000}
    group = BATCHES | {"iodepth_batch_submit": 1, "iodepth_low": 0}
    _, histogram = marked(client(nic=nic, rw="read", number_ios=30_000, **group))
    assert min(histogram) < 300_000
    assert max(histogram) > 1_400_000


@pytest.mark.slow
def test_a_wide_histogram_comes_whole():
    nic = {"latency_ns": 10_000, "clock_step_ns": 2000, "mbit_per_s": 10_000}
    sizes = {"bsrange": "1k-256k", "norandommap": 1, "io_size": "1t", "number_ios": 40_000}
    done = client(nic=nic, iodepth=2, counters=1, **sizes)
    sums, histogram = marked(done)
    assert done.stderr.count("@sample wire") > 1
    assert histogram.total() == said(done)["ios"]
    assert sums["sum_ns"] == pytest.approx(sum(histogram.elements()), rel=0.004)


@pytest.mark.slow
def test_the_ramp_is_left_out():
    timing = {"time_based": 1, "ramp_time": "200ms", "runtime": "100ms"}
    done = client(nic=TIMED | {"clock_step_ns": 1000}, sync=1, **timing)
    ios = done.job["write"]["total_ios"]
    assert ios / 200 < marked(done)[1].total() < ios / 100


@pytest.mark.slow
def test_what_was_not_measured_is_not_reported():
    assert "wire" not in client(number_ios=10, counters=1).stderr
    for job in ({"number_ios": 500}, {"number_ios": 6000, "rate_iops": 10**6}):
        done = client(nic=TIMED, sync=1, counters=1, **job)
        assert set(marked(done)[0]) == {"sum_ns"}
        assert "wait_pct" not in said(done)


@pytest.mark.slow
@pytest.mark.parametrize("polling", [1, 0])
def test_a_server_tells_whether_it_waits(polling):
    def share(nic):
        sums, _ = marked(server(nic=nic | {"requests": 20_000}, busy_wait_polling=polling))
        return sums["wait_ns"] / sums["total_ns"]

    assert share({"latency_ns": 20_000, "clock_step_ns": 500}) > 0.8
    assert share({"clock_step_ns": 500}) < 0.1


@pytest.mark.parametrize("direction", ["read", "write"])
@pytest.mark.parametrize("program", ["bare_verbs", "bare_librpma"])
def test_the_bare_loop_waits_for_the_nic(program, direction):
    nic = {"LD_PRELOAD": str(TEST_PROGRAMS / "libnic.so"), "NIC_LATENCY_NS": "50000"}
    latencies_ns = run(TEST_PROGRAMS / program, direction, 20, env=nic).stdout.split()
    assert len(latencies_ns) == 20
    assert min(map(int, latencies_ns)) >= 50_000
