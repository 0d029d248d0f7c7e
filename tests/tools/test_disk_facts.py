# SPDX-License-Identifier: BSD-3-Clause
"""A folder on a disk, from a made-up tree to doctor's findings and its table of methods."""

import json
from dataclasses import replace

import pytest

from made_up_host import MadeUpHost
from product import FORMAT_1, rpmabench
from rpmabench.doctor import targets
from rpmabench.model import durability
from rpmabench.model.durability import Doubt
from rpmabench.model.facts import HostFacts
from rpmabench.model.media import Memory
from rpmabench.model.methods import Method
from rpmabench.model.pair import DdioRule
from rpmabench.model.rig import Rig
from rpmabench.report.words import set_up
from rpmabench.suite import pair_file
from stand_in import FACTS, StandInPair

PAIR = pair_file.load(str(FORMAT_1 / "pair.toml"))
SSD = "SAMSUNG MZQL21T9HCJR-00A07"


@pytest.fixture
def host(tmp_path):
    """A logical volume, 253:0, on the partitions of two drives of one model."""
    made = MadeUpHost(tmp_path)
    for name in ("nvme0n1", "nvme1n1"):
        made.write(f"block/{name}/device", model=f"{SSD}     ")
        made.write(f"block/{name}/p1", partition=1)
        made.link(f"block/dm-0/slaves/{name}p1", f"block/{name}/p1")
    made.write("block/dm-0/queue", write_cache="write back", fua=1, logical_block_size=512)
    made.link("sys/dev/block/253:0", "block/dm-0")
    return made


def mounted(host, options="rw,relatime", file_system="xfs", number="253:0"):
    host.prints("findmnt", f"{number} {1 << 30} {options} {file_system} /dev/mapper/data")
    return HostFacts.of(host.facts(disk=host.root))


def rig_with(facts, kind, ddio=DdioRule.UNKNOWN, **more):
    pair = replace(
        PAIR, targets=(replace(PAIR.target, memory={kind: "/mnt/x"}, ddio=ddio, **more),)
    )
    return Rig(pair, {each.name: facts for each in pair.hosts})


def doubts(rig, kind):
    verdicts = durability.method_verdicts(rig, kind)
    return verdicts[Method.APM].doubt, verdicts[Method.GPSPM].doubt


@pytest.mark.slow
def test_a_disk_is_described_and_only_claims_to_keep_what_a_cpu_syncs(host):
    facts = mounted(host)
    rig = rig_with(facts, Memory.DISK)
    found = list(targets.findings(rig.pair.target, facts))
    assert {finding.level for finding in found} == {"ok"}
    assert found[0].text == f"/mnt/x, 1024 MiB, xfs, {SSD}, its cache is write back"
    row = set_up.GROUPS["Memory"]["Disk"](set_up.Facts(facts.recorded))
    assert row.startswith(f"{SSD}, xfs, cache: write back, FUA, ")
    assert doubts(rig, Memory.DISK) == (Doubt.CARD_ON_DRIVE, Doubt.DEVICE_CLAIMS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mount", "level", "verdict"),
    [
        ({"file_system": "tmpfs", "number": "0:31"}, "warning", "not durable"),
        ({"options": "rw,nobarrier"}, "warning", "not established"),
        ({"options": "rw,dax=always"}, "fatal", "not established"),
        ({"file_system": "nfs4", "number": "0:52"}, "ok", "not established"),
    ],
)
def test_other_mounts(host, mount, level, verdict):
    rig = rig_with(facts := mounted(host, **mount), Memory.DISK)
    assert next(targets.memory_findings(Memory.DISK, "/mnt/x", facts)).level == level
    assert durability.method_verdicts(rig, Memory.DISK)[Method.GPSPM].durability == verdict


@pytest.mark.slow
def test_this_machines_own_folders(tmp_path):
    assert MadeUpHost(tmp_path).facts(disk="/dev/shm")["disk.volatile"] == "yes"
    assert MadeUpHost(tmp_path).facts(disk=tmp_path / "absent")["disk.problem_code"] == "missing"


@pytest.mark.parametrize(
    ("facts", "rule", "expected"),
    [
        ({"ddio": "on"}, DdioRule.UNKNOWN, (Doubt.DDIO_ON, None)),
        ({"ddio": "on"}, DdioRule.SWITCH, (None, None)),
        ({"ddio": "on", "devdax.persistence_domain": "cpu_cache"}, DdioRule.UNKNOWN, (None, None)),
        ({"write_ordering": "relaxed"}, DdioRule.SWITCH, (Doubt.RELAXED, None)),
        ({"software_rdma": "yes"}, DdioRule.UNKNOWN, (Doubt.DDIO_UNKNOWN, Doubt.EMULATED)),
    ],
)
def test_each_method_has_its_one_reason(facts, rule, expected):
    rig = rig_with(HostFacts.of(FACTS | facts), Memory.DEVDAX, rule)
    assert doubts(rig, Memory.DEVDAX) == expected


@pytest.mark.parametrize(
    ("domain", "doubt"), [("cpu_cache", None), ("memory_controller", Doubt.EADR_DECLARED)]
)
def test_eadr_that_is_only_declared_is_a_doubt(domain, doubt):
    facts = HostFacts.of(FACTS | {"devdax.persistence_domain": domain, "ddio": "on"})
    rig = rig_with(facts, Memory.DEVDAX, declares_eadr=True)
    assert doubts(rig, Memory.DEVDAX) == (doubt, doubt)


@pytest.mark.slow
def test_doctor_lists_the_methods_and_names_a_loopback_pair(tmp_path):
    pair = StandInPair(tmp_path, ddio="on", boot_id="one")
    said = json.loads(rpmabench("doctor", "--pair", pair.file, "--json").stdout)
    verdicts = {row["method"]: row["durability"] for row in said["methods"]}
    assert verdicts.items() >= {"apm": "not durable", "gpspm": "established"}.items()
    (loopback,) = [found for found in said["findings"] if found["check"] == "machine"]
    assert (loopback["host"], "a loopback pair" in loopback["text"]) == ("initiator", True)
    lines = rpmabench("doctor", "--pair", pair.file).stdout.splitlines()
    row = lines[lines.index("durable writes") + 1]
    assert " ".join(row.split()) == f"devdax apm not durable {Doubt.DDIO_ON.value}"
