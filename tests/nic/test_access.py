# SPDX-License-Identifier: BSD-3-Clause
"""Whom a server lets in, and whose data it will not expose."""

import pytest
from on_nic import TRANSPORTS, server

from product import run

OURS, STRANGER, OTHER_STRANGER = "127.0.0.2", "127.0.0.3", "::1"
EACH_TRANSPORT = pytest.mark.parametrize("transport", TRANSPORTS)


def strangers(done):
    lines = done.stderr.splitlines()
    return [line.removeprefix("@stranger ") for line in lines if line.startswith("@stranger ")]


@EACH_TRANSPORT
def test_strangers_are_named_once_and_the_client_is_still_served(transport):
    nic = {"clients": f"{STRANGER},{OTHER_STRANGER},{STRANGER},{OURS}"}
    done = server(nic=nic, transport=transport, allow=f"127.0.0.9,{OURS}")
    assert strangers(done) == [STRANGER, OTHER_STRANGER]
    assert f"turned {STRANGER} away from port 7204" in done.stderr
    assert f"{OURS} connected to port 7204" in done.stderr
    assert done.seen["work_requests"] == 500


def test_without_allow_anyone_is_served_and_named():
    done = server(nic={"clients": STRANGER})
    assert f"{STRANGER} connected" in done.stderr
    assert strangers(done) == []


def test_a_stranger_does_not_count_as_the_client():
    done = server("apm", {"clients": STRANGER}, fails=True, allow=OURS, connect_timeout="200ms")
    assert strangers(done) == [STRANGER]
    assert "no client came" in done.stderr


@pytest.mark.parametrize("allow", ["", ","])
def test_an_empty_list_does_not_open_the_server(allow):
    assert "connected" not in server(fails=True, allow=allow).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("in_global", "in_job", "refused"),
    [
        ({}, [], True),
        ({"overwrite": 0}, [], True),
        ({}, ["--overwrite=0", "--numjobs=2"], True),
        ({"overwrite": 1}, ["--overwrite=0"], True),
        ({"overwrite": 1}, [], False),
        ({"rw": "write"}, ["--overwrite=1", "--numjobs=2"], False),
    ],
)
def test_only_overwrite_1_gets_past_a_file_system(tmp_path, in_global, in_job, refused):
    """Past that check, the server fails too, as this file is not on DAX."""
    image = tmp_path / "image"
    run("/sbin/mkfs.ext4", "-q", image, "4m")
    before = image.read_bytes()
    jobs = ("--name=job", *in_job)
    said = server("apm", fails=True, jobs=jobs, filename=image, **in_global).stderr
    assert ("ext4" in said and "overwrite=1" in said) == refused
    assert ("not on a DAX file system" in said) != refused
    assert image.read_bytes() == before
