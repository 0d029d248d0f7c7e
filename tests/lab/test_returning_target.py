# SPDX-License-Identifier: BSD-3-Clause
"""A quorum of two outlasts the loss of two of its three targets, if the first has come back."""

import json
import time

import pytest
from guests import flags
from health import other_lab

from product import RPMABENCH, rpmabench
from rpmabench.plan.pair_file import LAB_TARGETS

# So large that much of what target3 missed is still there at the end, and not overwritten.
REGION_BYTES = 16 << 20
# Each writer's options, and those of its servers.
WRITERS = {
    "writes": (["method=apm"], {"ioengine": "librpma_apm_server"}),
    "log": (["method=sw", "commit=tail"], {"ioengine": "librpma_aof_server", "mode": "sw"}),
}
FIRST_PORT = 7204


def serve(lab, host):
    """fio gives each job the next port, and the next range of the device."""
    common = {"serverip": LAB_TARGETS[host], "thread": 1, "create_serialize": 0, "clients": 0}
    common |= {"filename": "/dev/dax0.0", "size": REGION_BYTES, "direct_write_to_pmem": 1}
    jobs = [flags({"name": name, **own, **common}) for name, (_, own) in WRITERS.items()]
    words = [word for job in jobs for word in job]
    lab.start(host, "env", "RPMABENCH_MARKS=1", RPMABENCH, "fio", *words).await_text(
        "@ready", len(WRITERS), timeout=120
    )


def verifier(lab, name, hosts, action):
    words = [*WRITERS[name][0], "quorum=2", f"port={FIRST_PORT + list(WRITERS).index(name)}"]
    words += [f"address={','.join(LAB_TARGETS[host] for host in hosts)}", f"log=/tmp/{name}.ledger"]
    command = ["env", "RPMABENCH_MARKS=1", "rpmabench-verify", *words, f"action={action}"]
    return lab.start("initiator", *command)


def acknowledged(lab):
    """The second word of each writer's ledger."""
    return [int(lab.sh("initiator", f"od -An -tu8 -j8 -N8 /tmp/{name}.ledger")) for name in WRITERS]


def await_records(lab, writers, count):
    before, deadline = acknowledged(lab), time.monotonic() + 90
    while any(now < then + count for now, then in zip(acknowledged(lab), before, strict=True)):
        assert time.monotonic() < deadline
        for writer in writers:
            assert writer.ssh.poll() is None, writer.stderr
    print("acknowledged:", acknowledged(lab))


@pytest.mark.full
def test_a_target_that_returned_holds_every_record_when_another_is_cut():
    with other_lab("--targets", "3") as lab:
        try:
            for host in LAB_TARGETS:
                serve(lab, host)
            writers = [verifier(lab, name, LAB_TARGETS, "write") for name in WRITERS]
            for writer in writers:
                writer.await_text("@ready", timeout=120)
            rpmabench("lab", "cut", "target3")
            await_records(lab, writers, 500)
            rpmabench("lab", "up", timeout=600)
            serve(lab, "target3")
            for writer in writers:
                writer.await_text("@target 2 live", timeout=180)
            rpmabench("lab", "cut", "target")
            await_records(lab, writers, 100)
            for writer in writers:
                writer.signal("KILL")
                writer.ssh.wait(30)
            for name in WRITERS:
                checker = verifier(lab, name, ["target2", "target3"], "check")
                found = json.loads(checker.succeeds(120).stdout)
                print(name, found)
                assert (found["lost"], found["torn"], found["checked"] > 500) == (0, 0, True)
        finally:
            lab.end_processes()
