# SPDX-License-Identifier: BSD-3-Clause
"""Small guards whose loss no larger test would notice."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE

import pytest

from product import RPMABENCH, rpmabench
from rpmabench.cli import export
from rpmabench.model import kernel_line
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import About
from rpmabench.plan import resume, until
from rpmabench.results import counters
from rpmabench.suite import suite_file
from rpmabench.util.inputs import InputError


@pytest.mark.parametrize("text", ["=1+1", "  =1+1", "\n@SUM(A1)", " -2", "+1", "\t1"])
def test_a_formula_stays_text_in_a_spreadsheet_whatever_space_precedes_it(text):
    assert export.as_text(text) == f"'{text}"


def test_a_sum_of_counters_is_absent_if_one_host_lacks_them():
    counted = {"completer_retry_err": 3, "rcvd_pkts": 10}
    assert counters.values_of([counted, counted])["retransmits"] == 6
    assert counters.values_of([counted, {"port_rcv_packets": 5}]) == {"packets": 15}


@pytest.mark.parametrize("fact", ["cpu", "nic", "firmware", "link_rate", "mtu", "kernel", "fio"])
def test_a_run_is_not_resumed_on_other_hardware_or_software(fact):
    before, after = ({"target": HostFacts.of({fact: value})} for value in ("1", "2"))
    resume.check_hosts(Path("out"), before, before)
    with pytest.raises(InputError, match=fact):
        resume.check_hosts(Path("out"), before, after)


def test_a_folder_with_points_takes_no_tag_that_it_lacked():
    untagged = About(label="run", suite=suite_file.load("demo", suite_file.Choices()))
    with pytest.raises(InputError, match="commit"):
        resume.check_tags(Path("out"), untagged, replace(untagged, tags={"commit": "abc"}))


def test_a_run_removes_its_files_from_file_system_dax_and_no_others(tmp_path):
    folder = tmp_path / "pmem"
    folder.mkdir()
    for name in ("rpmabench.region", "rpmabench.region.local", "rpmabench.region.12", "mine"):
        (folder / name).touch()
    environment = os.environ | {"RPMABENCH_LOCKS": str(tmp_path)}
    rpmabench("host", "hold", "role=target", f"fsdax={folder}", env=environment, status=None)
    assert [path.name for path in folder.iterdir()] == ["mine"]


def test_what_the_kernel_hands_to_init_is_dropped_whatever_its_name():
    assert kernel_line.without_secrets("nosmt -- mem=hunter2") == "nosmt"


def test_an_interval_that_has_only_just_become_narrow_is_not_settled():
    samples = [100, 101, 100.5]
    assert until.margin_pct(samples) < 2 < until.settled_margin_pct(samples)


def test_a_side_with_allow_runs_behind_the_gate(tmp_path):
    environment = os.environ | {"RPMABENCH_LOCKS": str(tmp_path)}
    show = ["sh", "-c", "echo $RPMABENCH_ALLOW; cat /proc/self/maps"]
    command = [RPMABENCH, "host", "job", "side=server", "allow=127.0.0.2", "--", *show]
    # The job ends with its stdin, so that stays open.
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=environment, text=True) as job:
        print("@end", file=job.stdin, flush=True)
        said = job.stdout.read()
    assert said.startswith("127.0.0.2\n")
    assert "/lib/rpmabench/rpmabench-" in said
