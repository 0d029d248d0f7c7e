# SPDX-License-Identifier: BSD-3-Clause
"""arrival_rate on a simulated clock, against what queueing theory says."""

import itertools

import pytest
from on_nic import client
from pytest import approx

US, MS = 1_000, 1_000_000
QUICK = {"latency_ns": 20 * US, "clock_step_ns": 200}
STALL = QUICK | {"stall_at_ns": 500 * MS, "stall_ns": 200 * MS}
# As the runner's templates have it.
TEMPLATE = {"disable_clat": 1, "lat_percentiles": 1, "percentile_list": "50:95:99"}


def timed(runtime, **options):
    return {"time_based": 1, "runtime": runtime} | options


def percentile(side, which):
    return side["lat_ns"]["percentile"][f"{which}.000000"]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [{"iodepth": 8}, {"sync": 1}], ids=["depth 8", "sync"])
def test_a_stall_shows_in_the_tail(shape):
    """A tenth of all arrivals fall in the stall, and wait from 200 ms down to nothing."""
    nic = STALL | {"latency_ns": 2 * US}
    writes = client(nic=nic, **timed(2, arrival_rate=10_000, **TEMPLATE, **shape)).job["write"]
    assert writes["total_ios"] == approx(20_000, abs=2)
    assert percentile(writes, 95) == approx(100 * MS, rel=0.06)


def test_a_closed_loop_hides_the_stall():
    writes = client(nic=STALL, **timed(2, iodepth=1, **TEMPLATE)).job["write"]
    assert writes["lat_ns"]["max"] == approx(200 * MS, rel=0.01)
    assert percentile(writes, 99) < 25 * US


@pytest.mark.slow
@pytest.mark.parametrize("load", [0.5, 0.8])
def test_poisson_arrivals_wait_as_in_an_md1_queue(load):
    service_ns = 100 * US
    nic = {"latency_ns": service_ns, "clock_step_ns": 100}
    job = {"arrival": "poisson", "arrival_rate": load * 1e9 / service_ns, "number_ios": 60_000}
    writes = client(nic=nic, iodepth=1, **job).job["write"]
    assert writes["clat_ns"]["mean"] == approx(service_ns, rel=0.01)
    wait_ns = writes["lat_ns"]["mean"] - writes["clat_ns"]["mean"]
    assert wait_ns == approx(load * service_ns / (2 * (1 - load)), rel=0.1)


SHAPES = {
    "plain": {},
    "batches": {"iodepth_batch_submit": 8, "iodepth_batch_complete_min": 8},
    "each": {"flush": "each"},
    "fsync": {"flush": "fsync", "fsync": 4},
    "none": {"flush": "none"},
    "streams": {"rw": "randrw", "streams": "rnd/4096/r/50:seq/512/w/50"},
    "asleep": {"spin_us": 0, "arrival_rate": 100},
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_a_completion_is_timed_when_it_comes(shape):
    method, transport = [("apm", "librpma"), ("gpspm", "verbs")][list(SHAPES).index(shape) % 2]
    options = {"arrival_rate": 1000, "iodepth": 8, "transport": transport} | SHAPES[shape]
    job = client(method, QUICK, **timed("300ms", **TEMPLATE, **options)).job
    assert 20 * US <= percentile(job["write"], 50) <= percentile(job["write"], 99) < 24 * US
    ios = job["read"]["total_ios"] + job["write"]["total_ios"]
    assert ios == approx(options["arrival_rate"] * 0.3, abs=1)


def test_overdue_writes_share_a_flush():
    job = timed(1, arrival_rate="10k", iodepth=16, iodepth_batch_submit=16, transport="verbs")
    done = client(nic=STALL, **job)
    flushes = done.seen["work_requests"] - done.job["write"]["total_ios"]
    assert flushes == approx(8000 + 2000 / 16, rel=0.02)


def test_a_backlog_ends_on_time_and_is_told():
    done = client(nic=QUICK | {"latency_ns": MS}, **timed("500ms", arrival_rate="10k", iodepth=1))
    writes = done.job["write"]
    assert writes["runtime"] == approx(500, abs=3)
    assert writes["lat_ns"]["max"] == approx(450 * MS, rel=0.01)
    assert int(*done.facts("arrival_backlog")) + writes["total_ios"] == approx(5000, abs=1)
    assert "behind arrival_rate" in done.stderr


@pytest.mark.parametrize("shape", [{"iodepth": 8}, {"sync": 1}], ids=["depth 8", "sync"])
def test_a_stall_at_the_end_shows_as_one_in_the_middle_does(shape):
    """Both last 150 ms. The 1,400 that arrive before the end wait from 150 ms down to 10 ms."""
    job = timed(1, arrival_rate=10_000, rw="randrw", rwmixread=30, **TEMPLATE, **shape)
    stall = QUICK | {"latency_ns": 2 * US, "stall_ns": 150 * MS}
    middle, end = (client(nic=stall | {"stall_at_ns": at * MS}, **job).job for at in (400, 860))
    assert end["read"]["lat_ns"]["N"] + end["write"]["lat_ns"]["N"] == approx(10_000, abs=2)
    assert end["read"]["total_ios"] + end["write"]["total_ios"] == approx(8_600, abs=10)
    for side in ("read", "write"):
        assert percentile(end[side], 99) == approx(140 * MS, rel=0.03)
        assert percentile(end[side], 95) == approx(percentile(middle[side], 95), rel=0.1)
        assert end[side]["lat_ns"]["mean"] == approx(0.14 * 80 * MS, rel=0.03)
        assert bool(end[side]["slat_ns"]["max"] > 100 * MS) == bool(middle[side]["slat_ns"]["N"])


def test_a_backlog_of_a_billion_is_counted_at_once():
    """They wait from 1 s down to nothing, evenly."""
    job = timed(1, arrival_rate="1000M", **TEMPLATE)
    waits = client(nic=QUICK | {"latency_ns": MS}, **job).job["write"]["lat_ns"]
    assert waits["N"] == approx(1e9, rel=0.001)
    assert waits["percentile"]["50.000000"] == approx(500 * MS, rel=0.02)
    assert waits["stddev"] == approx(1000 * MS / 12**0.5, rel=0.01)


def test_the_ramps_backlog_is_dropped():
    job = timed("300ms", ramp_time="600ms", arrival_rate="10k", iodepth=4, **TEMPLATE)
    done = client(nic=STALL, **job)
    assert done.job["write"]["total_ios"] == approx(3000, abs=6)
    assert percentile(done.job["write"], 99) < 100 * US
    assert "behind" not in done.stderr


def test_a_slow_rate_does_not_outlast_the_runtime():
    job = client(nic=QUICK, **timed(20, arrival_rate=0.25)).job
    assert job["write"]["total_ios"] == 5
    assert job["job_runtime"] == approx(20_000, abs=5)


@pytest.mark.slow
@pytest.mark.parametrize("spacing", ["uniform", "poisson"])
def test_jobs_arrive_apart_and_every_io_is_logged(tmp_path, spacing):
    job = timed(1, arrival_rate=10 if spacing == "uniform" else 3000, arrival=spacing, iodepth=4)
    done = client(nic=QUICK, numjobs=3, write_lat_log=tmp_path / "log", **job)
    logs = [(tmp_path / f"log_lat.{n}.log").read_text().splitlines() for n in (1, 2, 3)]
    assert [len(log) for log in logs] == [job["write"]["total_ios"] for job in done.jobs]
    times_ms = [[line.partition(",")[0] for line in log] for log in logs]
    assert all(first != second for first, second in itertools.combinations(times_ms, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"arrival_rate": "10 000"}, "give I/Os a second"),
        ({"arrival_rate": "-5"}, "give I/Os a second"),
        ({"arrival_rate": "nan"}, "give I/Os a second"),
        ({"arrival": "poisson"}, "set arrival_rate"),
        ({"arrival_rate": 10, "rate_iops": 10}, "remove rate, rate_iops"),
    ],
)
def test_a_bad_schedule_is_refused(options, words):
    assert words in client(fails=True, **options).stderr
