# SPDX-License-Identifier: BSD-3-Clause
"""The work requests of the method send. The crash model and the lab check its data."""

import pytest
from on_nic import TRANSPORTS, client, hello, server

GOODBYE = 1


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(
    ("job", "messages"),
    [
        ({"bs": 256, "sync": 1}, 64),
        ({"bs": 256, "iodepth": 16, "iodepth_batch_submit": 16, "iodepth_batch_complete": 16}, 4),
        ({"bs": "1m", "sync": 1}, 64 * 128),
    ],
    ids=["alone", "batches", "split"],
)
def test_a_message_is_the_only_work(transport, job, messages):
    done = client("send", transport=transport, number_ios=64, **job)
    assert done.seen["work_requests"] == messages + GOODBYE


def test_a_write_of_256_bytes_goes_inline_with_its_header():
    assert client("send", transport="verbs", bs=256, sync=1, number_ios=9).seen["inline"] == 10


@pytest.mark.parametrize("flush", ["none", "fsync"])
def test_no_write_goes_without_its_flush(flush):
    assert "use flush=batch" in client("send", flush=flush, fails=True).stderr


def test_a_write_past_the_range_is_refused():
    nic = {"clients": hello("send")}
    done = server("send", nic, size="64k", fails=True)
    assert "malformed write" in done.stderr
    assert done.seen["answered"] == 16


def test_an_old_client_is_dropped():
    assert "only APM and GPSPM" in server("send", connect_timeout="200ms", fails=True).stderr
