# SPDX-License-Identifier: BSD-3-Clause
"""On real verbs, a job leaves alone another run's server, and an application's log."""

import pytest
from guests import TARGET, finish

from product import ROOT, RPMABENCH, rpmabench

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


def application(lab, *records):
    server = lab.server("aof", mode="sw", **LOG)
    said = lab.start("initiator", EXAMPLE, TARGET, *records).succeeds().stdout
    server.succeeds()
    return said


@pytest.fixture
def with_a_log(lab):
    """The log must be whole afterwards, and then a job that is told to writes over it."""
    application(lab, "mine")
    yield
    left = application(lab)
    server = lab.server("apm", offset="402m", size="1m")
    finish(lab.client("apm", rw="write", bs="256k", overwrite=1), server)
    assert left == "1: mine\n"
    assert lab.sh("target", "rpmabench-pool /dev/dax0.0") == ""


def test_no_job_writes_over_a_log_that_ends_past_its_range(lab, with_a_log):
    server = lab.server("apm", **JOB)
    lab.client("apm").fails(MARKED, "overwrite=1")
    server.fails(MARKED, f"ends at byte {(400 << 20) + LOG['size']}")


@pytest.mark.full
def test_an_old_client_is_refused_by_the_server(lab, with_a_log, old_fio):
    server = lab.server("apm", **JOB)
    lab.client("apm", fio=old_fio, create_serialize=0)
    server.fails(MARKED, "give this server overwrite=1")


@pytest.mark.full
def test_each_command_names_the_log(lab, with_a_log, tmp_path):
    (tmp_path / "pair.toml").write_text(
        f'ssh_config = "{lab.ssh_config}"\n[initiator]\nssh = "initiator"\n'
        f'rpmabench = "{RPMABENCH}"\n[target]\nssh = "target"\nrpmabench = "{RPMABENCH}"\n'
        f'address = "{TARGET}"\ndevdax = "/dev/dax0.0"\n'
    )
    point = ["run", "--set=memory=devdax"]
    commands = [
        ["doctor"],
        ["run", "ci", "--quick", "--out=ci"],
        [*point, "--sweep=method=direct", "--quick", "--out=direct"],
        [*point, "--sweep=tool=mem", "--set=test=store", "--quick", "--out=mem"],
    ]
    for command in commands:
        done = rpmabench(*command, "--pair=pair.toml", cwd=tmp_path, status=None)
        assert done.returncode and "an application's log" in done.stdout + done.stderr, done
    lab.start("target", RPMABENCH, "mem", "store", "--path=/dev/dax0.0").fails("application's log")
