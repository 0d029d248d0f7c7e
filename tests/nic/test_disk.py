# SPDX-License-Identifier: BSD-3-Clause
"""The real server on a real file. The NIC plays the client, and counts the syncs."""

import errno
import os

import pytest
from on_nic import hello, server

from product import run


@pytest.fixture
def region(tmp_path):
    return tmp_path / "region"


@pytest.mark.parametrize("method", ["gpspm", "send"])
def test_all_requests_in_hand_share_one_sync(region, method):
    nic = {"clients": hello(method, slots=50), "requests": 200, "in_hand": 50}
    done = server(method, nic, filename=region)
    assert (done.seen["answered"], done.seen["syncs"]) == (200, 4)
    assert done.facts("medium") == ["disk"]


def test_a_new_file_has_no_hole_and_an_old_one_keeps_its_data(region):
    region.write_bytes(b"kept" * 3000)
    server(nic={"requests": 300}, filename=region)
    assert region.read_bytes() == (b"kept" * 3000).ljust(1 << 20, b"\0")
    assert region.stat().st_blocks * 512 >= 1 << 20


@pytest.mark.parametrize("clients", [1, 0])
def test_nothing_is_acknowledged_after_a_failed_sync(region, clients):
    nic = {"clients": f"{hello('gpspm')},{hello('gpspm', 2)}", "failing_sync": 5}
    done = server(nic=nic, filename=region, clients=clients, connect_timeout=2, fails=True)
    assert f"the disk failed a write or a sync: {os.strerror(errno.EIO)}" in done.stderr
    assert (done.seen["answered"], done.seen["syncs"]) == (4, 5)


@pytest.mark.parametrize("engine", [{"method": "apm"}, {"method": "aof", "mode": "hw"}])
def test_the_nic_alone_cannot_serve_a_disk(region, engine):
    said = server(filename=region, fails=True, **engine).stderr
    assert "as a disk by GPSPM, send or mode=sw" in said
    assert not region.exists()


def test_a_range_must_be_whole_blocks(region):
    assert "multiples of that" in server(filename=region, offset=8, fails=True).stderr
    assert not region.exists()


def test_a_disk_with_a_file_system_is_refused(region):
    run("/sbin/mkfs.ext4", "-q", region, "4m")
    assert "not ours (ext4)" in server(filename=region, fails=True).stderr
