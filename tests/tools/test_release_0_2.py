# SPDX-License-Identifier: BSD-3-Clause
"""What release 0.2 wrote opens whole, and its points keep their ids."""

import json
import lzma
from pathlib import Path

import pytest

from product import RELEASE_0_2, rpmabench
from rpmabench.suite import pair_file, suite_file

RESULTS = ["capacity", "log", "replicate", "two-initiators", "latency-log"]
POINT_IDS = json.loads(lzma.decompress((RELEASE_0_2 / "point-ids.json.xz").read_bytes()))


def exported_then(name):
    return json.loads((RELEASE_0_2 / f"{name}.export.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_exports_all_that_it_did(name):
    then = exported_then(name)
    now = json.loads(rpmabench("export", RELEASE_0_2 / name, "--json").stdout)
    assert any(row["state"] == "done" for row in then)
    for before, after in zip(then, now, strict=True):
        assert {key: after.get(key) for key in before} == before


@pytest.mark.slow
@pytest.mark.default_cases("capacity", "two-initiators", "latency-log")
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_drawn(name, tmp_path):
    page = Path(rpmabench("report", RELEASE_0_2 / name, "--out", tmp_path).stdout.strip())
    iops = next(row["iops"] for row in exported_then(name) if row["state"] == "done")
    assert f"{iops:,.2f}" in page.read_text()


@pytest.mark.slow
def test_a_result_is_a_base_for_the_gate():
    result = RELEASE_0_2 / "replicate"
    rows = json.loads(rpmabench("compare", result, result, "--json").stdout)["comparisons"]
    assert len({row["point"] for row in rows}) == len(exported_then("replicate")) == 6


@pytest.mark.slow
@pytest.mark.parametrize("suite", POINT_IDS)
def test_a_shipped_suite_keeps_its_point_ids(suite):
    assert set(POINT_IDS[suite]) <= set(suite_file.load(suite, suite_file.Choices()).points)


def test_a_pair_file_with_several_targets_opens_whole():
    pair = pair_file.load(str(RELEASE_0_2 / "three-targets.toml"))
    assert (pair.label, pair.tos, list(pair.ignore)) == ("rack 9", 106, ["memlock"])
    assert [(t.name, t.ssh, t.address, t.memory) for t in pair.targets] == [
        ("target", "me@storage1", "192.0.2.1", {"devdax": "/dev/dax0.0"}),
        ("target2", "me@storage2", "192.0.2.4", {"devdax": "/dev/dax1.0"}),
        ("target3", "me@storage3", "192.0.2.5", {"fsdax": "/mnt/pmem"}),
    ]
    first, second, _ = pair.targets
    assert (first.ddio, first.numa_node, first.power_cycle) == ("switch", 1, "echo cut 1")
    assert (pair.hooks.before_point, first.hooks.after_point) == ("echo before", "echo after")
    assert (second.ddio, second.max_size_bytes) == ("off", 64 << 30)
