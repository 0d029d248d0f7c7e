# SPDX-License-Identifier: BSD-3-Clause
"""Which requests a server serves, and when it ends."""

import functools

import on_nic
import pytest
from on_nic import TRANSPORTS, client, server

EACH_TRANSPORT = pytest.mark.parametrize("transport", TRANSPORTS)
MAY_RETURN = 2
# The old protocol's APM client ends in good order by hanging up. One with a hello says goodbye,
# which the played client never does.
OLD, GONE = "127.0.0.9", "127.0.0.8/gone"
TOKEN = 2**63 - 1


hello = functools.partial(on_nic.hello, "apm")


def serve(*clients, **options):
    options = {"connect_timeout": 10} | options
    return server("apm", {"clients": ",".join(clients)}, **options).stderr


@EACH_TRANSPORT
def test_a_server_with_a_token_serves_only_a_client_with_the_same(transport):
    others = [OLD, hello(2), hello(3, token=TOKEN - 1)]
    said = serve(*others, hello(4, token=TOKEN), token=TOKEN, transport=transport, fails=True)
    assert said.count("its token is not this server's") == said.count("connected to port") == 1
    assert "127.0.0.4 connected" in said


def test_a_server_with_no_token_outlives_another_runs_client():
    said = serve(hello(2, token=7), OLD)
    assert "turned 127.0.0.2 away" in said
    assert "127.0.0.2 connected" not in said


def test_a_client_with_a_token_sends_nothing_to_a_server_that_knows_none():
    done = client(nic={"old_server": 1}, token=7, number_ios=10, fails=True)
    assert "belongs to another run" in done.stderr
    assert sum(each["work_requests"] for each in done.connections) == 0


@EACH_TRANSPORT
def test_a_bad_request_ends_only_that_request(transport):
    said = serve(GONE, hello(2, slots=0), GONE, OLD, transport=transport)
    assert said.count("dropped a request") == 3
    assert f"{OLD} connected" in said


@EACH_TRANSPORT
def test_a_server_waits_for_the_return_of_a_client_with_a_quorum(transport):
    said = serve(hello(2, MAY_RETURN), GONE, hello(2, MAY_RETURN), OLD, transport=transport)
    assert said.count("waiting for the client's return") == 2


@pytest.mark.parametrize("limit", [{"connect_timeout": "200ms"}, {"peer_timeout": "20ms"}])
def test_it_ends_when_that_client_does_not_come_back(limit):
    assert "did not come back within 0.2 s" in serve(hello(2, MAY_RETURN), fails=True, **limit)


def test_it_does_not_wait_for_a_client_with_no_quorum():
    said = serve(hello(2), OLD, fails=True)
    assert "went away" in said
    assert OLD not in said


@EACH_TRANSPORT
@pytest.mark.parametrize(("provider", "timeouts"), [("mlx5", ["67109"]), ("cxgb4", [])])
def test_the_acknowledgement_timeout_is_perftests_but_not_on_iwarp(transport, provider, timeouts):
    done = client(nic={"provider": provider}, transport=transport, number_ios=1)
    assert done.facts("ack_timeout_us") == timeouts
    assert ("nic: ack timeout 14\n" in done.stderr) == bool(timeouts)
