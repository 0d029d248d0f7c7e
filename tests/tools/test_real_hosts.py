"""doctor and the drivers, on the facts of hosts that the lab cannot be."""

import json
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from product import FORMAT_1, rpmabench, run
from rpmabench.doctor import examine
from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Unavailable
from rpmabench.hosts.survey import Survey
from rpmabench.model.facts import HostFacts
from rpmabench.model.media import DAX
from rpmabench.model.pair import DdioRule
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.suite import pair_file
from stand_in import FACTS, VERSION, StandInPair

PAIR = pair_file.load(str(FORMAT_1 / "pair.toml"))
PERFTEST_FLAGS = {"perftest.relaxed_ordering_flag": "--disable_pcie_relaxed"}
PERFTEST_FLAGS |= {"perftest.tos_flag": "--tos"}
EADR = {f"{kind}.persistence_domain": "cpu_cache" for kind in DAX}


def pair_with(tos=None, **target):
    return replace(PAIR, tos=tos, targets=(replace(PAIR.target, **target),))


def facts_of(pair, facts):
    host = HostFacts.of({key: value for key, value in (FACTS | facts).items() if value})
    return {each.name: host for each in pair.hosts}


@pytest.fixture
def finding(monkeypatch):
    monkeypatch.setenv("RPMABENCH_VERSION", VERSION)

    def of(check, facts, pair=PAIR, host="target"):
        found = examine.examine(pair, Survey(facts_of(pair, facts), {}))[host]
        return max((f for f in found if f.check == check), key=lambda f: bool(f.fix))

    return of


@pytest.mark.parametrize(
    ("rule", "facts", "level", "words"),
    [
        ("off", {"ddio": "on"}, "fatal", "is on, not off"),
        ("off", {"ddio": "off", "ddio_tph": "on"}, "warning", "hints"),
        ("off", {"ddio": "off", "ddio_tph": "off"}, "ok", "off"),
        ("off", {}, "warning", "declared"),
        ("unknown", EADR, "ok", "eADR"),
        ("unknown", {"devdax.persistence_domain": "cpu_cache"}, "warning", "no eADR"),
        ("unknown", {"cpu_vendor": "amd"}, "warning", "has no DDIO"),
        ("switch", {"ddio": "on"}, "ok", "switch"),
        ("switch", {}, "fatal", "BIOS"),
        ("switch", {"ddio": "on", "lockdown": "integrity"}, "fatal", "Secure Boot"),
    ],
)
def test_ddio(finding, rule, facts, level, words):
    found = finding("DDIO", facts, pair_with(ddio=DdioRule(rule)))
    assert found.level == level
    assert words in f"{found.text} {found.fix}"


@pytest.mark.parametrize(
    ("manager", "installer", "kept"),
    [("apt", "apt-get", "netplan"), ("dnf", "dnf", "nmcli"), ("zypper", "zypper", "ifcfg-eth9")],
)
def test_fixes_suit_the_host_and_last(finding, manager, installer, kept):
    facts = {"package_manager": manager, "has.ib_read_lat": "", "governor": "powersave"}
    facts |= {"devdax.problem_code": "not_writable", "fsdax.problem_code": "not_dax"}
    assert finding("programs", facts).fix.startswith(f"{installer} install")
    assert "perftest" in finding("programs", facts).fix
    assert kept in finding("MTU", facts).fix
    assert "tuned-adm" in finding("CPU governor", facts).fix
    assert "/etc/udev/rules.d" in finding("devdax", facts).fix
    assert "/etc/fstab" in finding("fsdax", facts).fix


def test_other_findings(finding):
    assert finding("persistence domain", {"devdax.bus": "cxl"}).level == "warning"
    assert "3 shutdowns" in finding("persistence domain", {"devdax.dirty_shutdowns": "3"}).text
    assert finding("block", {"block.volatile": "yes"}).level == "warning"
    assert finding("RoCE version", {"gid_type": "IB/RoCE v1"}).level == "warning"
    assert "without libpmem" in finding("engines", {"engines_have_libpmem": "no"}).text
    soft = {"firewall": "firewalld", "software_rdma": "yes"}
    assert "--add-port=4791/udp" in finding("firewall", soft).fix


def test_a_target_without_pmem_is_told_what_protects_its_writes(finding):
    pair = pair_with(memory={})
    assert "no CPU: 2, 3" in finding("PMem", {"nodes_without_cpu": "2 3"}, pair).text
    assert finding("DDIO", {"ddio": "on"}, pair).level == "ok"
    volatile = {f"{kind}.volatile": "yes" for kind in PAIR.target.memory}
    assert finding("PMem", volatile).level == finding("devdax", volatile).level == "warning"


def test_rhels_fio_lacks_the_engines_that_are_in_other_packages(finding):
    facts = {"package_manager": "dnf", "has.engine.libpmem": "yes"}
    facts |= {"has.engine.dev-dax": "no", "has.engine.libaio": "no"}
    assert finding("fio's engines", facts).fix == "dnf install fio-engine-dev-dax fio-engine-libaio"


def work_of(settings, facts, pair=PAIR):
    given = Point(settings)
    driver = driver_of(given)
    return driver.prepare(driver.complete(given, ""), Rig(pair, facts_of(pair, facts)))


def test_perftest_runs_as_the_engines_do():
    work = work_of({"tool": "ib_write_bw", "runtime_s": 60.0}, PERFTEST_FLAGS, pair_with(106))
    for side in work.sides:
        assert {"--duration=62", "--margin=1", "--tos=106"} <= set(side.command.split())
        assert "--disable_pcie_relaxed" in side.command
    assert work.notes == {"relaxed_ordering": "off", "tos": 106, "cq_mod": 1}
    assert work_of({"tool": "ib_write_bw"}, {}).notes["relaxed_ordering"] == "perftest's default"
    with pytest.raises(Unavailable, match="IPv6"):
        work_of({"tool": "ib_write_bw"}, {}, pair_with(address="2001:db8::1"))


def test_perftests_length_and_limit_follow_the_link():
    """256 KiB take 210 µs at 10 Gb/s."""
    slow, large = {"link_rate": "10 Gb/sec (1X QDR)"}, {"block_size_bytes": 256 << 10}
    counted = work_of({"tool": "ib_read_lat", "iterations": 1_000_000, **large}, slow)
    assert counted.longest_s > 210
    timed = work_of({"tool": "ib_read_lat", "runtime_s": 60.0, **large}, slow)
    iterations = int(timed.sides[0].command.partition("--iters=")[2].split()[0])
    assert iterations * 210e-6 == pytest.approx(60, rel=0.05)


def test_the_pair_file_names_the_node_and_the_tos():
    work = work_of({}, {"has.numactl": "yes", "nic_numa_node": "0"}, pair_with(106, numa_node=1))
    assert ["node=1" in side.command for side in work.sides] == [True, False]
    assert ["tos=106\n" in text for text in work.files.values()] == [True, True]


def test_direct_maps_whole_units_of_a_device_dax():
    settings = {"method": Point.method.kind("direct")}
    work = work_of(settings, {"devdax.align_bytes": str(1 << 30)})
    assert f"size={1 << 30}\n" in work.files["client.fio"]


@pytest.mark.parametrize(
    ("lacking", "cause"),
    [("privileged", "root or sudo"), ("has.nvme_rdma", "nvme_rdma"), ("has.nvmet_rdma", "nvmet")],
)
def test_nvme_over_fabrics_is_skipped_with_the_cause(lacking, cause):
    facts = {"has.nvme": "yes", "has.nvme_rdma": "yes", "has.nvmet_rdma": "yes", lacking: ""}
    with pytest.raises(Unavailable, match=cause):
        work_of({"method": Point.method.kind("nvmeof")}, facts)


@pytest.mark.slow
def test_an_old_config_gets_its_pair_file(tmp_path):
    config = {"SERVER_IP": "192.0.2.1", "JOB_NUMA": 0, "REMOTE_USER": "me", "REMOTE_PASS": "secret"}
    config |= {"REMOTE_JOB_NUMA": 1, "REMOTE_DIRECT_WRITE_TO_PMEM": True}
    config["REMOTE_PMEM_PATH"] = "/mnt/pmem0/file"
    (tmp_path / "config.json").write_text(json.dumps(config))
    error = rpmabench("doctor", "--pair", tmp_path / "config.json", status=2).stderr
    assert "secret" not in error
    (tmp_path / "pair.toml").write_text(error.partition("\n\n")[2])
    target = {"ssh": "me@192.0.2.1", "address": "192.0.2.1", "fsdax": "/mnt/pmem0"}
    assert tomllib.loads(error.partition("\n\n")[2])["target"] == target | {
        "ddio": "off",
        "numa_node": 1,
    }
    rpmabench("run", "ci", "--dry-run", "--pair", tmp_path / "pair.toml")


@pytest.mark.slow
def test_doctor_fails_if_no_write_gets_through(tmp_path):
    pair = StandInPair(tmp_path)
    assert "GPSPM wrote and flushed" in rpmabench("doctor", "--pair", pair.file).stdout
    pair.tool("fio", "echo 'cannot make a queue pair' >&2; exit 1")
    found = json.loads(rpmabench("doctor", "--pair", pair.file, "--json", status=1).stdout)
    fatal = [f["text"] for f in found["findings"] if f["level"] == "fatal"]
    assert [text.partition(":")[0] for text in fatal] == ["APM", "GPSPM", "SEND"]
    assert all("cannot make a queue pair" in text for text in fatal)


def test_python_is_found_under_another_name(tmp_path):
    new = run("python3", "-c", "import sys; print(sys.executable)").stdout.strip()
    (tmp_path / "python3.12").symlink_to(new)
    StandInPair.script(tmp_path / "python3", "exit 1")
    script = "source tools/lib/common.sh; source tools/runner/python.sh; PATH=$0; find_python"
    root = Path(FORMAT_1).parents[2]
    found = run("env", "-u", "RPMABENCH_PYTHON", "bash", "-c", script, tmp_path, cwd=root).stdout
    assert found.strip() == str(tmp_path / "python3.12")
