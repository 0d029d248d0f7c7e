# SPDX-License-Identifier: BSD-3-Clause
"""What a flush reads, and how many a commit takes."""

import pytest
from on_nic import TRANSPORTS, client, server
from pytest import approx

ROUND_TRIP_NS = 20_000
CLOCK = {"latency_ns": ROUND_TRIP_NS, "clock_step_ns": 20}
SHAPES = {"alone": {"sync": 1}, "queued": {"iodepth": 1}}
EACH_TRANSPORT = pytest.mark.parametrize("transport", TRANSPORTS)


@EACH_TRANSPORT
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("eadr", "round_trips"), [(0, 2), (1, 1)])
def test_an_append_takes_one_round_trip_only_on_eadr(transport, shape, eadr, round_trips):
    job = {"mode": "hw", "rw": "write", "number_ios": 100, "transport": transport} | SHAPES[shape]
    done = client("aof", CLOCK | {"eadr": eadr}, **job)
    assert done.job["write"]["lat_ns"]["mean"] == approx(round_trips * ROUND_TRIP_NS, rel=0.03)
    assert done.seen["fences"] == (0 if eadr else 100)


@pytest.mark.parametrize("eadr", [0, 1])
def test_a_server_has_eadr_only_if_it_was_read_or_declared(eadr):
    assert server(eadr=eadr).facts("eadr") == ["declared"] * eadr


@EACH_TRANSPORT
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("job", [{"method": "apm"}, {"method": "aof", "mode": "hw", "rw": "write"}])
def test_a_flush_reads_elsewhere_only_on_request(transport, shape, job):
    job = job | SHAPES[shape] | {"transport": transport, "number_ios": 20}
    assert client(**job).seen["read_address_bits"]
    assert client(flush_reads="elsewhere", **job).seen["read_address_bits"] == 0
