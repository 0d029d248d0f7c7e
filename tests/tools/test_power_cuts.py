# SPDX-License-Identifier: BSD-3-Clause
"""When power may be cut, and which cuts count. The real programs run, on the simulated NIC."""

import shutil

import pytest

from product import rpmabench
from rpmabench.model.rig import OWN_BOOT_ID
from stand_in import ThreeTargets, write_facts

FAULT = ["--sweep=targets=3", "--set=quorum=2", "--set=memory=dram", "--set=size=4m"]
FAULT += [
    "--set=ramp_time=0",
    "--set=offered_iops=200",
    "--set=fault=power",
    "--set=fault_at=100ms",
]


def with_command(folder, command):
    pair = ThreeTargets(folder)
    pair.use_real_programs()
    pair.file.write_text(f"{pair.file.read_text()}power_cycle = '{command}'\n")
    return pair


@pytest.mark.slow
def test_a_pair_file_alone_cuts_no_power(tmp_path):
    pair = with_command(tmp_path, f"touch {tmp_path}/cut")
    assert "give --cut-power" in pair.run(*FAULT, status=1).stderr
    assert not (tmp_path / "cut").exists()


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["this machine", "the initiator", "the target2"])
def test_no_cut_takes_a_machine_that_the_run_needs(tmp_path, victim):
    pair = with_command(tmp_path, f"touch {tmp_path}/cut")
    machines = {
        "this machine": OWN_BOOT_ID.read_text().strip(),
        "the initiator": tmp_path,
        "the target2": tmp_path / "host2",
    }
    write_facts(tmp_path / "host3", {"boot_id": machines[victim]})
    assert f"would also cut {victim}" in pair.run(*FAULT, "--cut-power", status=1).stderr
    assert not (tmp_path / "cut").exists()


@pytest.mark.slow
def test_a_command_that_cuts_nothing_ends_the_run(tmp_path):
    pair = with_command(tmp_path, "true")
    error = pair.run(*FAULT, "--cut-power", "--grace=1", status=1, timeout=60).stderr
    assert "the power was not cut: the target3 still took writes" in error
    assert not list(pair.out.glob("points/*/*"))


@pytest.mark.slow
def test_a_cut_that_comes_after_the_job_fails_its_point_and_is_waited_for(tmp_path):
    facts, client = tmp_path / "host3/facts", tmp_path / "out/unfinished/client.out"
    after_the_job = f"until grep -qs jobs {client}; do sleep 0.1; done; sleep 0.5"
    pair = with_command(tmp_path, f"({after_the_job}; sed -i s/^boot_id.*/\\&+/ {facts}) &")
    error = pair.run(*FAULT, "--set=runtime=3", "--cut-power", status=1, timeout=60).stderr
    assert "the job ended before it had lost the target3" in error
    assert "host3+" in facts.read_text()


@pytest.mark.slow
def test_verify_proves_nothing_by_a_boot_that_its_writers_did_not_see(tmp_path):
    pair = ThreeTargets(tmp_path, ddio=["off"])
    pair.use_real_programs(latency_ns=100_000)
    boot = f"sed -i s/^boot_id.*/\\&+/ {tmp_path}/host1/facts"
    pair.file.write_text(f"{pair.file.read_text()}power_cycle = '{boot}'\n")
    pair.tool("fio", f'sed -i s,/dev/dax9.1,malloc, "$1"; exec {shutil.which("fio")} "$1"')
    options = ["--pair", pair.file, "--method=gpspm", "--boot-timeout=1"]
    done = rpmabench("verify", *options, env=pair.use_ssh(), status=1, timeout=60)
    assert "the power was not cut: the target still took writes" in done.stderr
    assert done.stdout == ""
