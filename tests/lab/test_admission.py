# SPDX-License-Identifier: BSD-3-Clause
"""A server lets in only the hosts that it was given. The stranger is the target's own guest."""

import pytest
from guests import OURS, TARGET, finish

from product import TEST_PROGRAMS

INITIATOR = "192.0.2.2"


@pytest.mark.full
@pytest.mark.parametrize(
    ("server_side", "client_side"), [("librpma", "verbs"), ("verbs", "librpma")]
)
def test_a_stranger_is_refused_before_and_while_the_client_is_served(lab, server_side, client_side):
    def refused():
        job = {"rw": "write", "transport": client_side}
        stranger = lab.fio("target", "librpma_gpspm_client", OURS, job)
        stranger.fails(f"does not allow this host, {TARGET}", timeout=20)

    probe = [TEST_PROGRAMS / "probe", "guard", server_side, "gpspm", TARGET, INITIATOR]
    server = lab.start("target", *probe)
    refused()
    client = lab.client("gpspm", transport=client_side, time_based=1, runtime=900, rate_iops=20)
    server.await_text("client ")
    refused()
    client.signal("INT")
    assert server.succeeds().stderr.splitlines() == [f"stranger {TARGET}", f"client {INITIATOR}"]


def test_a_signature_on_device_dax_is_found(lab):
    """The image goes there through fio, as a Device DAX cannot be written with dd."""
    look = "rpmabench-pool /dev/dax0.0"
    image = lab.share / "first-sector"
    linux_partition = bytes.fromhex("00000000 83000000 00080000 00080000")
    image.write_bytes(bytes(446) + linux_partition + bytes(48) + b"\x55\xaa")
    put = "fio --name=put --ioengine=dev-dax --filename=/dev/dax0.0 --rw=write --bs=2m --size=2m"
    lab.sh("target", f"{put} --buffer_pattern=\"'{image}'\"")
    try:
        assert lab.sh("target", look) == "dos\n"
        lab.server("apm").fails("not ours (dos)")
    finally:
        lab.sh("target", f"{put} --zero_buffers")
    assert lab.sh("target", look) == ""
    finish(lab.client("apm", number_ios=10), lab.server("apm"))
