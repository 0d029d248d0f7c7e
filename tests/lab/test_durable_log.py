# SPDX-License-Identifier: BSD-3-Clause
"""examples/durable_log.c appends, is killed, and goes on with the next number."""

import time

import pytest
from guests import TARGET, finish

from product import ROOT

EXAMPLE = ROOT / "build/examples/durable_log"
# The log has no benchmark's mark, so the test wipes it for later jobs. It never wraps.
RANGE = {"offset": "301m", "size": "3076k", "bs": 512}
NEW = " (new)"


@pytest.fixture(autouse=True)
def wiped_afterwards(lab):
    yield
    lab.end_processes()
    server = lab.server("gpspm", **RANGE)
    finish(lab.client("gpspm", rw="write", bs="4k", iodepth=16, overwrite=1), server)


def test_the_example_goes_on_after_it_is_killed(lab):
    server = lab.server("aof", mode="sw", **RANGE)
    # The shell becomes the example, so that the signal reaches it.
    writer = lab.start("initiator", "sh", "-c", f"exec {EXAMPLE} {TARGET} $(seq -f r%g 60000)")
    deadline = time.monotonic() + 60
    while writer.stdout.count(NEW) < 20:
        assert writer.ssh.poll() is None, writer.stderr
        assert time.monotonic() < deadline
        time.sleep(0.02)
    writer.signal("KILL")
    writer.fails()
    server.fails()
    acknowledged = [line.removesuffix(NEW) for line in writer.stdout.splitlines()]

    server = lab.server("aof", mode="sw", **RANGE)
    *found, one, two = (
        lab.start("initiator", EXAMPLE, TARGET, "one", "two").succeeds().stdout.splitlines()
    )
    server.succeeds()
    # The record in flight at the kill may have become durable too.
    assert found[: len(acknowledged)] == acknowledged
    assert len(found) <= len(acknowledged) + 1
    assert [int(line.partition(":")[0]) for line in found] == list(range(1, len(found) + 1))
    assert (one, two) == (f"{len(found) + 1}: one{NEW}", f"{len(found) + 2}: two{NEW}")

    server = lab.server("aof", mode="sw", **RANGE)
    read = lab.start("initiator", EXAMPLE, TARGET).succeeds().stdout.splitlines()
    server.succeeds()
    assert read == [*found, one.removesuffix(NEW), two.removesuffix(NEW)]
