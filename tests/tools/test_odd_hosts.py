# SPDX-License-Identifier: BSD-3-Clause
"""Made-up hosts of the kinds that published dumps show, from their trees to doctor and a result."""

import os
import shutil
from dataclasses import replace

import pytest

from made_up_host import ADDRESS, ROOT_PORT, MadeUpHost
from product import FORMAT_1, LIB, ROOT, rpmabench, run
from rpmabench.doctor import hosts, targets
from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Unavailable
from rpmabench.model.durability import Doubt
from rpmabench.model.facts import HostFacts
from rpmabench.model.media import Memory
from rpmabench.model.methods import Method
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.report.words import set_up
from rpmabench.suite import pair_file
from stand_in import FACTS, StandInPair

pytestmark = pytest.mark.slow
DUMPS = ROOT / "tests/data/hosts"
PAIR = pair_file.load(str(FORMAT_1 / "pair.toml"))
PFC_ON_3 = "prio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off"
SETTINGS = "  PCI_WR_ORDERING  per_mkey(0)  {}  per_mkey(0)\n"
NO_ROUTING = "  ROCE_ADAPTIVE_ROUTING_EN  False(0)  False(0)  False(0)"


@pytest.fixture
def host(tmp_path):
    return MadeUpHost(tmp_path / "host")


def finding(check, found, pair=PAIR):
    """The target's, and the worst of several."""
    own = hosts.findings(pair.target, HostFacts.of(found), pair)
    return max((f for f in own if f.check == check), key=lambda f: bool(f.fix), default=None)


def in_the_set_up(row, found):
    (words,) = [rows[row] for rows in set_up.GROUPS.values() if row in rows]
    return words(set_up.Facts(found))


def exported(tmp_path, found):
    """The row of an APM write to an NVDIMM with eADR, on a host with these facts and no others."""
    absent = {key: "" for key in FACTS if not key.startswith("devdax.")}
    pair = StandInPair(tmp_path, **absent | found | {"devdax.persistence_domain": "cpu_cache"})
    pair.tool("numactl", 'shift 2; exec "$@"')
    pair.run("--sweep", "bs=4k", "--ignore", "memlock")
    return pair.rows()[0]


@pytest.mark.parametrize(
    ("ordering", "cause"), [("per_mkey(0)", None), ("force_relax(1)", Doubt.RELAXED.value)]
)
def test_a_subfunction_is_judged_by_its_card(host, tmp_path, ordering, cause):
    function = host.connectx()
    host.write(function, numa_node=1)
    host.pcie(function, (16, 16))
    host.link(f"{function}/mlx5_core.sf.2/driver", "sys/bus/auxiliary/drivers/mlx5_core.sf")
    (host.root / function / "infiniband/mlx5_0/device").unlink()
    host.link(f"{function}/infiniband/mlx5_0/device", f"{function}/mlx5_core.sf.2")
    host.prints("mstconfig", SETTINGS.format(ordering) + NO_ROUTING)
    found = host.facts()
    assert (found["driver"], found["nic_numa_node"], found["pcie.width"]) == ("mlx5", "1", "16")
    assert (exported(tmp_path, found).get("durability_cause") or None) == cause


@pytest.mark.parametrize(
    ("answer", "doubt"), [("echo qemu", Doubt.VIRTUAL), ("exit 127", Doubt.MAYBE_VIRTUAL)]
)
def test_an_arm_guest_only_claims_that_its_memory_persists(host, tmp_path, answer, doubt):
    host.connectx()
    host.write("proc", cpuinfo=(DUMPS / "cpuinfo-arm.txt").read_text())
    host.prints("mstconfig", SETTINGS.format("per_mkey(0)") + NO_ROUTING)
    host.program("systemd-detect-virt", f'[ "$1" = --vm ] && {answer}')
    row = exported(tmp_path, host.facts())
    assert (row["durability_cause"], row["persistence_source"]) == (doubt.value, "claimed")


def test_the_real_lscpu_names_a_cpu_that_has_no_model_name(host):
    found = host.facts()
    assert (found["cpu"], found["cores_per_socket"]) == ("Made-up cascade-lake", "1")
    # Its part is Neoverse N1's, which older versions of lscpu know too.
    host.write("proc", cpuinfo=(DUMPS / "cpuinfo-arm.txt").read_text().replace("0xd4f", "0xd0c"))
    assert host.facts()["cpu"] == "Neoverse-N1"
    host.prints("lscpu", "Architecture: aarch64\n  Model name:  -\n  BIOS Model name:  Grace A02")
    assert host.facts().items() >= {"cpu": "Grace A02", "cpu_vendor": "arm"}.items()


@pytest.mark.parametrize(("most", "is_real"), [((2.5, 1), False), ((8, 1), False), ((8, 8), True)])
def test_a_card_in_the_chipset_has_no_slot(host, most, is_real):
    host.pcie(host.card("irdma0", "i40e", ["eno1"], node_type="4: RNIC"), (2.5, 1), most)
    host.pcie(ROOT_PORT, (2.5, 1))
    host.write("sys/class/net/eno1", speed=10000)
    host.network("eno1")
    found = host.facts()
    assert bool(HostFacts.of(found).pcie) == bool(in_the_set_up("PCIe", found)) == is_real
    assert bool(finding("PCIe", found)) == is_real


def test_root_is_limited_in_a_container():
    def limit(*prefix):
        script = 'ulimit -l 64; exec "$@"'
        return run("bash", "-c", script, "-", *prefix, LIB / "rpmabench-memlock").stdout.strip()

    # Root of a user namespace has each capability's bit.
    assert limit("unshare", "--map-root-user") == "64"
    if os.geteuid() == 0:
        assert limit("setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock") == "64"
    can_lock = "import ctypes; exit(ctypes.CDLL(None).mlockall(1))"
    is_waived = not run(
        "bash", "-c", f"ulimit -l 64; python3 -c '{can_lock}'", status=None
    ).returncode
    assert limit() == ("unlimited" if is_waived else "64")
    fatal = finding("memlock", FACTS | {"uid": "0", "memlock_kib": "64"})
    assert (fatal.level, "--ulimit memlock" in fatal.fix) == ("fatal", True)


def test_nothing_is_pinned_to_a_node_without_memory(host):
    for number, gib in enumerate((0, 64, 64, 0)):
        host.node(number, str(number), gib)
    host.write(host.connectx(), numa_node=3)
    found = host.facts()
    assert Rig(PAIR, {"target": HostFacts.of(found)}).numa_node(PAIR.target) is None
    for named, level in {None: "warning", 2: "ok", 0: "fatal"}.items():
        pair = replace(PAIR, targets=(replace(PAIR.target, numa_node=named),))
        assert finding("NUMA", found, pair).level == level


def test_the_class_of_service_is_read_from_the_driver_the_card_and_the_vlan(host):
    device = f"{host.connectx()}/infiniband/mlx5_0"
    host.write(f"{device}/tc/1", traffic_class="Global tclass=106")
    host.prints("dcb", PFC_ON_3)
    assert finding("lossless class", host.facts()).level == "ok"
    host.program("dcb", f'[ "$1" != pfc ] || echo {PFC_ON_3}')
    assert "has priority 0" in finding("lossless class", host.facts()).text
    host.program("dcb", f'[ "$1" = -N ] && echo "dscp-prio 26:3 48:6 " || echo {PFC_ON_3}')
    host.prints(
        "ip", f"7: ens1 inet {ADDRESS}/24\n   egress-qos-map {{ 0:1 2:3 }} addrgenmode eui64"
    )
    link = HostFacts.of(host.facts()).link
    assert (link.dscp_priorities, link.vlan_priorities) == ({26: 3, 48: 6}, {0: 1, 2: 3})


def test_memory_mode_is_named(host):
    host.node(0, "0", 252)
    host.write("sys/devices/system/node/node0/memory_side_cache/index1", size=32 << 30)
    host.prints("dmidecode", (DUMPS / "dmidecode-memory-mode.txt").read_text())
    found = host.facts()
    assert found["modules.pmem"].endswith("in Memory Mode: 252 GB")
    assert in_the_set_up("Memory-side cache", found).startswith("32")
    assert finding("memory-side cache", found).level == "warning"


def test_the_chip_of_the_bios_is_no_module(host):
    host.prints("dmidecode", (DUMPS / "dmidecode-flash.txt").read_text())
    found = host.facts()
    assert found["modules.dram"] == "2 x 16 GB DDR3 at 1333 MT/s, Acme AC16-R"
    assert "modules.pmem" not in found


def test_a_port_without_gids(host):
    function = host.connectx()
    for folder in ("gids", "gid_attrs"):
        shutil.rmtree(host.root / function / "infiniband/mlx5_0/ports/1" / folder)
    warning = finding("RoCE version", host.facts())
    assert (warning.level, "no GID" in warning.text) == ("warning", True)


def test_firmware_that_lists_no_adaptive_routing(host):
    host.connectx()
    host.prints("mstconfig", SETTINGS.format("per_mkey(0)"))
    host.prints("mstreg", "roce_adp_retrans_en  | 0x00000001")
    assert "does not list" in targets.order_finding(HostFacts.of(host.facts())).fix


def test_the_rule_for_sudo_matches_what_is_run(host):
    """This sudo allows a command by its first word, as the real one does."""
    host.prints("mstconfig", SETTINGS.format("per_mkey(0)"))
    tool = f"{host.root}/bin/mstconfig"
    facts = HostFacts.of({"driver": "mlx5", "firmware_tool": tool})
    assert f"NOPASSWD: {tool}, {host.root}/bin/mstreg'" in targets.order_finding(facts).fix
    host.program("sudo", f'[ "$2" = {tool} ] && shift && echo by sudo && exec "$@"')
    script = "source tools/host/card-facts.sh; nvidia_tool config query"
    environment = {"PATH": f"{host.root}/bin:{os.environ['PATH']}"}
    # With no map, a user namespace makes anyone nobody.
    said = run("unshare", "--user", "bash", "-c", script, cwd=ROOT, env=environment).stdout
    assert said.split()[:3] == ["by", "sudo", "PCI_WR_ORDERING"]


def test_a_bond_has_the_speed_of_its_members_and_a_card_its_limit_of_reads(host):
    host.card("mlx5_bond_0", "mlx5_core", ["e0"])
    host.stack("bond0", "e0", "e1", "e2")
    host.stack("bond0.7", "bond0")
    for name, speed in {"e0": 100000, "e1": 100000, "e2": -1, "bond0.7": 200000}.items():
        host.write(f"sys/class/net/{name}", speed=speed)
    host.write("sys/class/net/bond0/bonding", slaves="e2 e0 e1")
    host.network("bond0.7")
    limits = {"max_qp_rd_atom": 16, "max_res_rd_atom": 4194304, "max_qp_init_rd_atom": 128}
    host.prints("ibv_devinfo", "".join(f"\t{name}:\t\t{n}\n" for name, n in limits.items()))
    link = HostFacts.of(host.facts()).link
    assert (link.speed_mbit_s, link.member_speed_mbit_s) == (200000, 100000)
    assert (link.max_reads_sent, link.max_reads_served) == (128, 16)


@pytest.mark.parametrize(
    ("depends", "loads"),
    [("rdma_cm,ib_core", False), ("mlx_compat", False), ("mlx_compat,rdma_cm,ib_core", True)],
    ids=["the kernel's own", "a dummy", "with nvmf"],
)
def test_nvme_over_fabrics_on_ofed(host, depends, loads):
    host.program("modprobe", "")
    host.program("modinfo", f'[ "$3" = ib_core ] && echo mlx_compat || echo {depends}')
    found = FACTS | host.facts(programs="nvme")
    assert ("has.nvme_rdma" in found) == loads
    if not loads:
        assert "--with-nvmf" in finding("programs", found | {"has.ethtool": "yes"}).fix
        given = Point({"method": Method.NVMEOF})
        rig = Rig(PAIR, {each.name: HostFacts.of(found) for each in PAIR.hosts})
        with pytest.raises(Unavailable, match="--with-nvmf"):
            driver_of(given).prepare(driver_of(given).complete(given, ""), rig)


def test_a_change_of_the_drivers_build_or_parameters_is_one_of_the_set_up(host, tmp_path):
    host.connectx()
    host.write("sys/module/mlx5_core", version="24.10-1.1.4")
    results = []
    for night in (2, 3):
        host.write("sys/module/mlx5_core/parameters", prof_sel=night)
        host.write("sys/module/mlx5_ib/notes", **{".note.gnu.build-id": night})
        found = {key: value for key, value in host.facts().items() if key.startswith("module.")}
        (tmp_path / str(night)).mkdir()
        pair = StandInPair(tmp_path / str(night), **found)
        pair.run("--sweep", "bs=4k")
        results.append(pair.out)
    said = rpmabench("compare", *results, status=None).stdout
    assert "module.mlx5_core.parameter.prof_sel: 2 -> 3" in said
    assert "module.mlx5_ib.build" in said
    assert in_the_set_up("Driver's modules", found).startswith(
        "mlx5_core 24.10-1.1.4, mlx5_ib (build"
    )


def test_an_applications_log_in_the_file_of_a_run_stops_it(host):
    host.prints("findmnt", f"259:0 {1 << 30} rw,dax=always")
    (host.root / "rpmabench.region").write_bytes(bytes(1 << 20))
    assert "fsdax.problem_code" not in host.facts(fsdax=host.root)
    shutil.copy(ROOT / "tests/data/release-0.3/logs/tail.region", host.root / "rpmabench.region.1")
    facts = HostFacts.of(host.facts(fsdax=host.root))
    (fatal,) = targets.memory_findings(Memory.FSDAX, str(host.root), facts)
    assert (fatal.level, "an application's log" in fatal.text) == ("fatal", True)
