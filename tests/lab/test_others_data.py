# SPDX-License-Identifier: BSD-3-Clause
"""On real verbs, a job leaves alone another run's server, and an application's log."""

import pytest
from guests import TARGET, finish

from product import ROOT

EXAMPLE = ROOT / "build/examples/durable_log"
# It ends at no round number, and 1 MiB past the range of the job.
LOG = {"offset": "400m", "size": 3_000_008}
JOB = {"offset": "400m", "size": "2m"}
MARKED = "not marked as a benchmark's"


@pytest.mark.parametrize("transport", ["librpma", "verbs"])
def test_a_server_outlives_another_runs_client_and_serves_its_own(lab, transport):
    server = lab.server("apm", "dram", token=7, transport=transport)
    lab.client("apm", token=8, transport=transport).fails("belongs to another run")
    done = finish(lab.client("apm", token=7, io_size="16k", transport=transport), server)
    assert done["write"]["total_ios"] == 4


def test_no_job_writes_over_a_log_that_ends_past_its_range(lab):
    def application(*records):
        server = lab.server("aof", mode="sw", **LOG)
        said = lab.start("initiator", EXAMPLE, TARGET, *records).succeeds().stdout
        server.succeeds()
        return said

    def holds():
        return lab.sh("target", "rpmabench-pool /dev/dax0.0").strip()

    application("mine")
    try:
        assert holds() == "rpmabench-log"
        server = lab.server("apm", **JOB)
        lab.client("apm").fails(MARKED, "overwrite=1")
        server.fails(MARKED, f"ends at byte {(400 << 20) + LOG['size']}")
        assert application() == "1: mine\n"
    finally:
        server = lab.server("apm", offset="402m", size="1m")
        finish(lab.client("apm", rw="write", bs="256k", overwrite=1), server)
    assert holds() == ""
