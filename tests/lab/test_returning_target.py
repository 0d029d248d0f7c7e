# SPDX-License-Identifier: BSD-3-Clause
"""A quorum of two outlasts the loss of two of its three targets, if the first has come back."""

import json
import time

import pytest
from guests import flags
from health import other_lab

from product import RPMABENCH, rpmabench
from rpmabench.suite.pair_file import LAB_TARGETS

# So large that much of what target3 missed is still there at the end, and not overwritten.
REGION_BYTES = 8 << 20
# Each writer's options, and those of its servers.
WRITERS = {
    "writes": (["method=apm"], {"ioengine": "librpma_apm_server"}),
    "log": (["method=sw", "commit=tail"], {"ioengine": "librpma_aof_server", "mode": "sw"}),
}
LEDGER = "/tmp/ledger"


def serve(lab, host, kind):
    options = {"name": kind, **WRITERS[kind][1], "serverip": LAB_TARGETS[host], "thread": 1}
    options |= {"clients": 0, "filename": "/dev/dax0.0", "size": REGION_BYTES}
    words = flags(options | {"direct_write_to_pmem": 1})
    return lab.start(host, "env", "RPMABENCH_MARKS=1", RPMABENCH, "fio", *words)


def verifier(lab, kind, hosts, action):
    words = [*WRITERS[kind][0], "quorum=2", "port=7204", f"log={LEDGER}", f"action={action}"]
    words.append(f"address={','.join(LAB_TARGETS[host] for host in hosts)}")
    return lab.start("initiator", "env", "RPMABENCH_MARKS=1", "rpmabench-verify", *words)


def acknowledged(lab):
    """The second word of the writer's ledger."""
    return int(lab.sh("initiator", f"od -An -tu8 -j8 -N8 {LEDGER}"))


def await_records(lab, writer, count):
    enough, deadline = acknowledged(lab) + count, time.monotonic() + 90
    while acknowledged(lab) < enough:
        assert time.monotonic() < deadline
        assert writer.ssh.poll() is None, writer.stderr


@pytest.mark.full
@pytest.mark.parametrize("kind", WRITERS)
def test_a_target_that_returned_holds_every_record_when_another_is_cut(kind):
    with other_lab("--targets", "3") as lab:
        try:
            for server in [serve(lab, host, kind) for host in LAB_TARGETS]:
                server.await_text("@ready", timeout=120)
            writer = verifier(lab, kind, LAB_TARGETS, "write").await_text("@ready", timeout=120)
            rpmabench("lab", "cut", "target3")
            await_records(lab, writer, 500)
            rpmabench("lab", "up", timeout=600)
            serve(lab, "target3", kind)
            writer.await_text("@target 2 live", timeout=180)
            rpmabench("lab", "cut", "target")
            await_records(lab, writer, 100)
            writer.signal("KILL")
            writer.ssh.wait(30)
            checker = verifier(lab, kind, ["target2", "target3"], "check")
            found = json.loads(checker.succeeds(120).stdout)
            print(kind, found, writer.stderr)
            assert (found["lost"], found["torn"], found["checked"] > 500) == (0, 0, True)
        finally:
            lab.end_processes()
