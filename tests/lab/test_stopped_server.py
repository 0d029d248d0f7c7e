# SPDX-License-Identifier: BSD-3-Clause
"""A target whose server was stopped for a while comes back, and the job then outlives another."""

import json
import time

import pytest
from guests import OURS, TARGET

MORE_ADDRESSES = ["192.0.2.11", "192.0.2.12"]
ADDRESSES = [TARGET, *MORE_ADDRESSES]
LOST = "going on with 2 of 3"


@pytest.fixture
def three_addresses(lab):
    for address in MORE_ADDRESSES:
        lab.sh("target", f"ip address add {address}/24 dev eth0")
    yield
    lab.end_processes()
    for address in MORE_ADDRESSES:
        lab.sh("target", f"ip address delete {address}/24 dev eth0")


def signal_fio(lab, process, name):
    """`rpmabench fio` either is fio by now, or has it as its child."""
    fio = lab.sh(process.host, f"cat /proc/{process.pid}/task/*/children").strip() or process.pid
    lab.sh(process.host, f"kill -{name} {fio}")


def outlive_a_stop_and_a_loss(lab, stopped_s, both, writes):
    """Returns what the client said. The servers have no option that keeps them serving."""
    servers = [
        lab.server("gpspm", "dram", serverip=address, size="1m", busy_wait_polling=0, **both)
        for address in ADDRESSES
    ]
    job = {"serverip": ",".join(ADDRESSES), "quorum": 2, "time_based": 1, "runtime": 600}
    client = lab.client("gpspm", ["env", "RPMABENCH_MARKS=1", *OURS], **job, **both, **writes)
    client.await_text("@fact transport", timeout=120)
    signal_fio(lab, servers[2], "STOP")
    client.await_text(LOST, timeout=120)
    time.sleep(stopped_s)
    signal_fio(lab, servers[2], "CONT")
    client.await_text("3 of 3 are live", timeout=120)
    losses = client.stderr.count(LOST)
    servers[0].signal("KILL")
    client.await_text(LOST, losses + 1, timeout=120)
    time.sleep(1)
    signal_fio(lab, client, "INT")
    client.ssh.wait(60)
    (result,) = json.loads(client.stdout[client.stdout.index("{") :])["jobs"]
    assert result["error"] == 0, client.stderr
    assert result["total_err"] >= 2
    for server in servers[1:]:
        server.succeeds()
    return client.stderr


@pytest.mark.usefixtures("three_addresses")
def test_large_writes_outlive_a_short_stall_and_then_a_loss(lab):
    said = outlive_a_stop_and_a_loss(lab, 0, {}, {"bs": "128k"})
    assert "is set aside" in said


@pytest.mark.full
@pytest.mark.usefixtures("three_addresses")
@pytest.mark.parametrize("stopped_s", [12, 90])
def test_a_server_that_was_stopped_while_dials_timed_out_takes_its_client_back(lab, stopped_s):
    said = outlive_a_stop_and_a_loss(lab, stopped_s, {"peer_timeout": 2}, {"rate_iops": 20})
    assert "has been silent" in said
