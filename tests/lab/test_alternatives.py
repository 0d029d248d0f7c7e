# SPDX-License-Identifier: BSD-3-Clause
"""The suites that set paths and methods side by side, on real verbs and the kernel's NVMe-oF."""

import json
from pathlib import Path

import pytest

from product import rpmabench

pytestmark = pytest.mark.full


def measured(folder, *arguments):
    rpmabench("run", *arguments, "--quick", "--out", folder, timeout=900)
    return json.loads(rpmabench("export", folder, "--json").stdout)


def page_of(folder):
    return Path(rpmabench("report", folder).stdout.strip()).read_text()


def test_alternatives_takes_each_path(lab, tmp_path):
    rows = measured(tmp_path / "out", "alternatives")
    assert [(row["state"], row["cause"]) for row in rows] == [("done", "")] * 8
    paths = {
        (row["method"], row.get("fabric"), row["memory"]): row
        for row in rows
        if "offered_iops" in row
    }
    assert paths.keys() == {
        *(("direct", None, "disk"), ("nvmeof", "tcp", "disk"), ("nvmeof", None, "disk")),
        *(("gpspm", None, memory) for memory in ("disk", "pmem", "dram")),
    }
    for (method, _, _), row in paths.items():
        assert row["offered_iops"] == 50
        assert row["ios"] > 0
        assert 0 <= row["all_targets_kernel_pct"] <= row["all_targets_cpu_pct"]
        assert ("initiator_cpu_pct" in row) == (method != "direct")
    assert "packets" not in paths["nvmeof", "tcp", "disk"]
    assert paths["nvmeof", None, "disk"]["packets"] > 0
    assert lab.sh("target", "ls /sys/kernel/config/nvmet/subsystems") == ""
    assert "NVMe/TCP" in page_of(tmp_path / "out")


def test_methods_runs_those_that_are_correct(lab, tmp_path):
    """The virtual pair does not say how its DDIO is set. A SEND of 16 KiB is split."""
    rows = measured(tmp_path / "out", "methods", "--set=runtime=1")
    by_card = [row for row in rows if row["method"] == "apm" or row.get("mode") == "hw"]
    assert [row["state"] for row in by_card] == ["skipped"] * 16
    assert all("not known to be correct here" in row["cause"] for row in by_card)
    assert [row["ios"] > 0 for row in rows if row not in by_card] == [True] * 16
    assert "SEND" in page_of(tmp_path / "out")


def test_a_flush_that_reads_elsewhere(lab, tmp_path):
    settings = ["--set=flush_reads=elsewhere", "--set=mode=hw"]
    rows = measured(tmp_path / "out", "--sweep=method=apm,aof", *settings)
    assert [(row["flush_reads"], row["ios"] > 0) for row in rows] == [("elsewhere", True)] * 2
