# SPDX-License-Identifier: BSD-3-Clause
"""What a host's facts keep safe: its secrets, its devices' data, and one build to a folder."""

import hashlib
import json
import random
import shutil
from pathlib import Path

import pytest

from made_up_host import ADDRESS, MadeUpHost
from product import FORMAT_1, LIB, rpmabench
from rpmabench.model.facts import HostFacts
from rpmabench.results import run_file
from stand_in import StandInPair

TUNING = [
    *("isolcpus=managed_irq,domain,2-23", "intel_idle.max_cstate=1", "mitigations=off", "nosmt"),
    *("memmap=4G!12G", "iommu=pt", "pci=realloc,pcie_bus_perf", "pcie-aspm=off"),
]
# As dracut, Anaconda, cloud-init and systemd take them.
SECRETS = [
    *("rd.iscsi.password={}", "netroot=iscsi:me:{}@192.0.2.9::::iqn.2009-06.x:y", "{}", "{}=1"),
    *("inst.ks=https://me:{}@example.org/ks", "systemd.set_credential=key:{}", "{}.key=1"),
    *('ds="nocloud; isolcpus={}"', '"pass=a mem={}"', 'idle="a {}"'),
]
ONE = ("--sweep", "bs=4k")


def recorded(line):
    return HostFacts.of({"kernel_command_line": line}).recorded.get("kernel_command_line", "")


def test_a_kernels_command_line_keeps_its_tuning_and_no_secret():
    draw = random.Random(1)
    for _ in range(200):
        marker = f"s{draw.getrandbits(48):x}"
        words = draw.sample(TUNING + SECRETS, draw.randint(0, 12))
        ending = draw.choice(["", " -- mem={}", ' open="quote mem={}'])
        kept = recorded((" ".join(words) + ending).replace("{}", marker))
        assert kept.split() == [word for word in words if word in TUNING]
        assert recorded(kept) == kept


def test_an_old_result_loses_its_secret_as_it_loads(tmp_path):
    stored = json.loads((FORMAT_1 / "result/run.json").read_text())
    stored["hosts"]["target"]["kernel_command_line"] = "ro rd.iscsi.password=hunter2 idle=poll"
    (tmp_path / "run.json").write_text(json.dumps(stored))
    assert run_file.read(tmp_path).hosts["target"].recorded["kernel_command_line"] == "idle=poll"


def test_a_build_is_known_by_its_files(tmp_path):
    def start_of_hash(path):
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    facts = MadeUpHost(tmp_path).facts()
    assert facts["engines_sha256"] == start_of_hash(LIB / "rpmabench-engines.so")
    assert facts["engines_have_libpmem"] == "yes"
    assert facts["mem_sha256"] == start_of_hash(LIB / "rpmabench-mem")
    assert facts["fio_sha256"] == start_of_hash(shutil.which("fio"))


def test_an_initiator_names_its_address_towards_each_target(tmp_path):
    host = MadeUpHost(tmp_path)
    host.program("ip", 'echo "$4 dev eth0 src ${4%.*}.200 uid 0"')
    facts = host.facts(role="initiator", targets=f"{ADDRESS},192.0.2.3,198.51.100.1")
    assert HostFacts.of(facts).link.source_addresses == ("192.0.2.200", "198.51.100.200")


@pytest.mark.slow
@pytest.mark.parametrize("holds", ["pmemobj", "xfs"])
def test_foreign_data_stops_only_a_run_that_would_touch_it(tmp_path, holds):
    pair = StandInPair(tmp_path, **{"devdax.holds": holds})
    refusal = pair.run(*ONE, status=2).stderr
    assert holds in refusal
    assert "--ignore pool" in refusal
    assert not list(pair.out.glob("*"))
    pair.run(*ONE, "--ignore", "pool")
    assert holds in pair.rows()[0]["overridden"]
    shutil.rmtree(pair.out)
    pair.run(*ONE, "--set", "memory=dram")
    found = json.loads(rpmabench("doctor", "--pair", pair.file, "--json", status=1).stdout)
    assert [f["check"] for f in found["findings"] if f["level"] == "fatal"] == ["pool"]
    assert "connection" in {f["check"] for f in found["findings"]}
