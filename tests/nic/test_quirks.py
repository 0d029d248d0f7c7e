# SPDX-License-Identifier: BSD-3-Clause
"""What some cards do without an error: they drop a fence, or fail a message with key 0."""

import pytest
from on_nic import TRANSPORTS, client, server

BATCHES = dict.fromkeys(["iodepth", "iodepth_batch_submit", "iodepth_batch_complete_min"], 16)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("provider", "transport", "commit", "shape"),
    [
        ("cxgb4", "verbs", "tail", {"sync": 1}),
        ("cxgb4", "verbs", "rotating", BATCHES),
        ("cxgb4", "librpma", "rotating", {"sync": 1}),
        ("cxgb4", "librpma", "tail", BATCHES),
        ("qedr", "verbs", "tail", {"sync": 1}),
    ],
)
def test_a_tail_never_passes_the_flush_of_its_records(provider, transport, commit, shape):
    nic = {"provider": provider, "latency_ns": 20_000, "clock_step_ns": 100}
    log = {"rw": "write", "mode": "hw", "commit": commit, "io_size": "640k"}
    seen = client("aof", nic, transport=transport, **log, **shape).seen
    assert seen["tails"] >= 10
    assert seen["early_tails"] == 0
    if provider != "cxgb4":
        assert seen["fences"] >= 10


@pytest.mark.slow
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_chelsio_takes_the_probe_of_an_idle_client(transport):
    nic = {"provider": "cxgb4", "idle_client": 1}
    assert server("apm", nic, transport=transport, peer_timeout="800ms").seen["probes"] == 1
