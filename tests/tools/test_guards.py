# SPDX-License-Identifier: BSD-3-Clause
"""Small guards whose loss no larger test would notice."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from product import rpmabench
from rpmabench.inputs import InputError
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import About
from rpmabench.plan import resume, suite_file
from rpmabench.results import counters, export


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
