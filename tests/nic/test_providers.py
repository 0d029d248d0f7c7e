# SPDX-License-Identifier: BSD-3-Clause
"""Both transports within each provider's limits, and what reaches the NIC."""

import pytest
from on_nic import METHODS, TRANSPORTS, client, server

IWARP = ["irdma-iwarp", "irdma-x722", "cxgb4"]
PROVIDERS = ["mlx5", "irdma", "bnxt_re", "bnxt_re-old", "qedr", *IWARP]
WITH_SEND_OPERATIONS = ["mlx5", "bnxt_re"]
EACH_TRANSPORT = pytest.mark.parametrize("transport", TRANSPORTS)
EACH_PROVIDER = pytest.mark.parametrize("provider", PROVIDERS)
FALLBACK = "cannot make its queue pair"


@pytest.mark.slow
@pytest.mark.default_cases(
    *(f"gpspm-verbs-{provider}" for provider in PROVIDERS),
    *(f"apm-librpma-{provider}" for provider in PROVIDERS),
    "apm-verbs-irdma-x722",
    "gpspm-librpma-irdma-x722",
)
@EACH_PROVIDER
@EACH_TRANSPORT
@pytest.mark.parametrize("method", METHODS)
def test_the_deepest_client_keeps_to_the_limits(method, transport, provider):
    job = {"iodepth": 1024, "flush": "each", "bssplit": "32/25:64/25:256/25:4k/25", "rw": "randrw"}
    nic = {"provider": provider, "latency_ns": 100_000, "region_bytes": 1 << 24}
    done = client(method, nic, transport=transport, number_ios=5000, **job)
    assert done.job["read"]["total_ios"] + done.job["write"]["total_ios"] >= 5000
    assert done.facts("transport") == [transport]
    if transport == "verbs":
        assert done.seen["inline"] > 0
        assert done.seen["lock_free"] == (provider == "mlx5")


@pytest.mark.slow
@EACH_PROVIDER
@EACH_TRANSPORT
def test_the_server_keeps_to_the_limits(transport, provider):
    seen = server(nic={"provider": provider}, transport=transport, iodepth=1024).seen
    assert seen["work_requests"] == 500
    assert seen["slot_alignment"] >= 64
    if transport == "verbs" and provider not in IWARP:
        assert seen["min_rnr_timer"] == 12


@pytest.mark.slow
@pytest.mark.default_cases("mlx5", "irdma")
@EACH_PROVIDER
def test_verbs_stands_in_where_librpma_cannot_make_its_queue_pair(provider):
    nic = {"provider": provider, "librpma_1_3": 1}
    for done in (client(nic=nic, number_ios=10), server(nic=nic)):
        assert done.facts("transport") == [
            "librpma" if provider in WITH_SEND_OPERATIONS else "verbs"
        ]
        assert (FALLBACK in done.stderr) == (provider not in WITH_SEND_OPERATIONS)
        assert done.seen["work_requests"] >= 20


@pytest.mark.slow
def test_a_named_librpma_is_not_replaced():
    nic = {"provider": "irdma", "librpma_1_3": 1}
    for side in (client, server):
        said = side(nic=nic, transport="librpma", fails=True).stderr
        assert f"{FALLBACK} on this device; use transport=verbs" in said


@pytest.mark.slow
@pytest.mark.parametrize(("tos", "seen"), [(None, -1), (0, 0), ("0x68", 104)])
def test_tos_reaches_the_route(tos, seen):
    for done in (client(tos=tos, number_ios=1), server(tos=tos)):
        assert done.seen["tos"] == seen
        assert done.facts("transport") == ["librpma" if tos is None else "verbs"]


def test_a_tos_that_cannot_be_set_is_refused():
    assert "from 0 to 255" in client(tos=256, fails=True).stderr
    assert "use transport=verbs" in client(tos=8, transport="librpma", fails=True).stderr


@pytest.mark.parametrize(
    ("method", "options"),
    [("apm", {"sync": 1}), ("apm", {"iodepth": 2}), ("gpspm", {"sync": 1})],
)
def test_a_lone_write_and_its_flush_are_posted_apart(method, options):
    seen = client(method, {"old_server": 1}, transport="verbs", io_size="400k", **options).seen
    assert seen["chains"] == 0
    assert seen["doorbells"] >= 200
    assert seen["data_alignment"] >= 4096


def test_a_batch_takes_one_doorbell():
    batch = dict.fromkeys(["iodepth", "iodepth_batch_submit", "iodepth_batch_complete_min"], 16)
    seen = client(nic={"old_server": 1}, transport="verbs", io_size="640k", **batch).seen
    assert (seen["doorbells"], seen["work_requests"]) == (10, 170)


@EACH_TRANSPORT
def test_a_sleeping_server_makes_one_call_for_a_wake_up(transport):
    nic = {"must_sleep": 1, "requests": 5000}
    seen = server(nic=nic, transport=transport, busy_wait_polling=0).seen
    assert seen["sleeps"] >= 5000
    assert seen["poll_calls"] < 100


@pytest.mark.slow
@EACH_TRANSPORT
@pytest.mark.parametrize("options", [{"sync": 1}, {"iodepth": 1}], ids=["sync", "queued"])
def test_lat_and_clat_both_cover_the_nic(transport, options):
    nic = {"latency_ns": 20_000, "clock_step_ns": 10}
    job = client(nic=nic, transport=transport, rw="randrw", number_ios=200, **options).job
    for side in (job["read"], job["write"]):
        assert 20_000 <= side["clat_ns"]["min"] <= side["lat_ns"]["min"]
        assert side["lat_ns"]["max"] < 20_200
    assert job["iodepth_submit"]["4"] == job["iodepth_complete"]["4"] == 100
