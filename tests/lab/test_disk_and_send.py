# SPDX-License-Identifier: BSD-3-Clause
"""The method send, and a disk as the medium, keep fio's data on real verbs."""

import pytest
from guests import Lab, finish
from health import other_lab

VERIFY = {"verify": "crc32c", "verify_fatal": 1}
DEEP = {"iodepth": 32, "iodepth_batch_submit": 16}
SHAPES = {
    "alone-verbs": {"bs": 256, "size": "16k", "sync": 1, "transport": "verbs"},
    "mixed-librpma": {
        "bssplit": "512/30:4k/50:68k/20",
        "size": "2m",
        "transport": "librpma",
        **DEEP,
    },
    "split-verbs": {"bs": "1m", "size": "4m", "iodepth": 2, "transport": "verbs"},
}
FILE = "/mnt/disk/region"


def verify_send(lab, shape):
    server = lab.server("send", transport=shape["transport"], busy_wait_polling=0)
    job = finish(lab.client("send", **VERIFY, **shape), server)
    assert job["read"]["io_bytes"] == job["write"]["io_bytes"] > 0


@pytest.mark.default_cases("mixed-librpma", "split-verbs")
@pytest.mark.parametrize("shape", SHAPES)
def test_send_verifies(lab, shape):
    verify_send(lab, SHAPES[shape])


@pytest.mark.full
def test_send_verifies_on_iwarp():
    with other_lab("--iwarp"):
        for shape in SHAPES.values():
            verify_send(Lab(), shape)


@pytest.fixture
def disk(lab, request):
    """A file on the lab's disk, or a block device over one."""
    lab.sh("target", f"truncate -s 4m {FILE}")
    if request.param == "file":
        yield FILE
    else:
        device = lab.sh("target", f"modprobe loop; losetup --show -f {FILE}").strip()
        yield device
        lab.sh("target", f"losetup -d {device}")
    lab.sh("target", f"rm {FILE}")


@pytest.mark.default_cases("gpspm-file")
@pytest.mark.parametrize("disk", ["file", "device"], indirect=True)
@pytest.mark.parametrize("method", ["gpspm", "send"])
def test_a_new_server_finds_on_the_disk_what_the_last_one_acknowledged(lab, method, disk):
    job = {"bs": 768, "size": "192k", **VERIFY, **DEEP}
    for step, direction in (({"do_verify": 0}, "write"), ({"verify_only": 1}, "read")):
        server = lab.server(method, disk, busy_wait_polling=0)
        assert finish(lab.client(method, **job, **step), server)[direction]["total_ios"] == 256


def test_a_disk_that_fills_fails_the_job_with_that_cause(lab):
    lab.sh("target", "mkdir small; mount -t tmpfs -o size=5m small small")
    server = lab.server("gpspm", "/tmp/small/region", clients=0).await_text("listening on")
    lab.sh("target", "fallocate -p -l 4m small/region; fallocate -l 5m small/other")
    lab.client("gpspm", sync=1).fails("disk", "No space left on device")
    server.fails("disk", "No space left on device")
    lab.sh("target", "umount small; rmdir small")
