# SPDX-License-Identifier: BSD-3-Clause
"""A host's facts, on made-up trees of hardware that the lab does not have."""

import ipaddress
import random

import pytest

from made_up_host import ADDRESS, ROOT_PORT, MadeUpHost, gid
from product import LIB, ROOT, run, shell_function

# /dev/zero stands in for a Device DAX.
DAX = "/dev/zero"
DAX_NUMBER = "sys/dev/char/1:5"


@pytest.fixture
def host(tmp_path):
    return MadeUpHost(tmp_path)


@pytest.fixture
def connectx(host):
    host.connectx()
    return host


def has(facts, **expected):
    """None stands for a fact that is absent, and __ for a dot."""
    assert {key: facts.get(key.replace("__", ".")) for key in expected} == expected


def call(*words):
    script = 'set -eu; source tools/host/facts.sh; "$@"'
    return run("bash", "-c", script, "-", *words, cwd=ROOT).stdout


def test_the_fifth_vlan_of_a_connectx(host):
    host.card("mlx5_0", "mlx5_core", ["ens1"])
    host.add_gids("mlx5_0", "ens1", "198.51.100.1")
    for vlan in range(1, 6):
        host.stack(f"ens1.{vlan}", "ens1")
        host.add_gids("mlx5_0", f"ens1.{vlan}", ADDRESS if vlan == 5 else f"203.0.113.{vlan}")
    host.network("ens1.5")
    lossless = "prio-pfc 0:off 1:off 2:off 3:on 4:on 5:off 6:off 7:off"
    host.program("dcb", f'[ "$4" = ens1 ] && echo {lossless}')
    cm = "sys/kernel/config/rdma_cm/mlx5_0/ports/1"
    host.write(cm, default_roce_tos=106, default_roce_mode="RoCE v2")
    facts = host.facts()
    has(facts, device="mlx5_0", port="1", driver="mlx5", transport="roce", software_rdma="no")
    has(facts, gid_index="23", gid=gid(ADDRESS), gid_type="RoCE v2", pfc="3,4", default_tos="106")
    host.write(cm, default_roce_mode="IB/RoCE v1")
    has(host.facts(), gid_index="22", default_roce_version="1")


def test_a_lossy_link_differs_from_one_that_cannot_be_read(connectx):
    has(connectx.facts(), pfc=None, default_tos=None)
    connectx.program("dcb", "echo prio-pfc " + " ".join(f"{n}:off" for n in range(8)))
    has(connectx.facts(), pfc="none")


@pytest.mark.parametrize("layer", ["Ethernet", "InfiniBand"])
def test_the_second_port_of_a_card(host, layer):
    host.card("mlx4_0", "mlx4_core", ["p1", "p2"], layer)
    if layer == "Ethernet":
        host.add_gids("mlx4_0", "p1", "198.51.100.1")
        host.add_gids("mlx4_0", "p2", ADDRESS, port=2)
    host.network("p2")
    has(host.facts(), device="mlx4_0", port="2", driver="mlx4")


def test_a_bond_over_ipoib_goes_by_its_active_member(host):
    for number in range(2):
        host.card(f"mlx5_{number}", "mlx5_core", [f"ib{number}"], "InfiniBand")
    host.stack("bond0", "ib0", "ib1")
    host.write("sys/class/net/bond0/bonding", active_slave="ib1")
    host.network("bond0")
    facts = host.facts()
    has(facts, interface="bond0", device="mlx5_1", port="1", transport="ib", gid_type="none")
    has(facts, gid_index="0", gid=gid("fe80::2:1"))


def test_both_roles_on_one_host(connectx):
    connectx.network("ens1", route=f"local {ADDRESS} dev lo table local src {ADDRESS} uid 0")
    has(connectx.facts(role="initiator"), interface="ens1", device="mlx5_0", gid_index="3")


def test_an_initiator_has_the_gid_of_its_own_ipv6_address(host):
    host.card("bnxt_re0", "bnxt_en", ["eno1"])
    host.add_gids("bnxt_re0", "eno1", "2001:db8::2")
    host.network("eno1", route="2001:db8::1 from :: dev eno1 proto kernel src 2001:db8::2 metric 1")
    facts = host.facts(role="initiator", address="2001:db8::1")
    has(facts, driver="bnxt_re", gid=gid("2001:db8::2"), gid_index="3")


def test_any_address_gives_its_gid():
    draw = random.Random(1)
    for _ in range(30):
        groups = [draw.choice([0, 0, draw.getrandbits(16)]) for _ in range(7)]
        address = ipaddress.ip_address(":".join(f"{group:x}" for group in [0x2001, *groups]))
        assert call("gid_of_address", address).strip() == address.exploded


@pytest.mark.parametrize("transport", ["roce", "iwarp"])
def test_an_e810(host, transport):
    host.card("irdma0", "ice", ["ens2"], node_type="4: RNIC" if transport == "iwarp" else "1: CA")
    if transport == "roce":
        host.add_gids("irdma0", "ens2", ADDRESS)
    host.network("ens2")
    has(host.facts(), device="irdma0", port="1", driver="irdma", transport=transport)


def test_an_interface_without_rdma(connectx):
    connectx.stack("eno1")
    connectx.network("eno1")
    has(connectx.facts(), interface="eno1", device=None, transport=None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "ddio", "hints"),
    [
        pytest.param(0x91, 0, "on", "on", id="as-booted"),
        pytest.param(0x11, 0x100, "off", "on", id="by-intels-script"),
        pytest.param(0x11, 0x200, "off", "off", id="by-us"),
        pytest.param(0x19, 0x200, "on", "off", id="no-snoop-writes"),
        pytest.param(0xFFFFFFFF, 0xFFFFFFFF, "unknown", None, id="unreadable"),
    ],
)
def test_ddio_on_cascade_lake(connectx, first, second, ddio, hints):
    connectx.root_port(first, second)
    has(connectx.facts(), ddio=ddio, ddio_tph=hints, cpu_vendor="intel")


@pytest.mark.parametrize(("cpu", "vendor"), [("sapphire-rapids", "intel"), ("epyc", "amd")])
def test_other_cpus_do_not_tell_of_ddio(connectx, cpu, vendor):
    connectx.root_port(0x11, 0x200)
    connectx.cpu(cpu)
    has(connectx.facts(), ddio="unknown", ddio_tph=None, ddio_switchable="no", cpu_vendor=vendor)


@pytest.mark.slow
def test_lockdown_lets_ddio_be_read_but_not_switched(connectx):
    connectx.root_port(0x91, 0)
    connectx.write("sys/kernel/security", lockdown="[none] integrity confidentiality")
    has(connectx.facts(), lockdown="none", ddio_switchable="yes")
    connectx.write("sys/kernel/security", lockdown="none [integrity] confidentiality")
    has(connectx.facts(), lockdown="integrity", ddio="on", ddio_switchable="no")
    before = (connectx.root / ROOT_PORT / "config").read_bytes()
    assert "Secure Boot" in connectx.command("ddio", "device=mlx5_0", "state=off", status=1).stderr
    assert (connectx.root / ROOT_PORT / "config").read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize(("provider", "bus"), [("CXL", "cxl"), ("ACPI.NFIT", "nfit")])
def test_a_regions_bus_and_dirty_shutdowns(host, provider, bus):
    parent = "ACPI0017:00/root0/nvdimm-bridge0" if bus == "cxl" else "ACPI0012:00"
    ndbus = f"sys/devices/platform/{parent}/ndbus0"
    host.write(ndbus, provider=provider)
    mappings = {f"mapping{n}": f"nmem{n},0,268435456,{n}" for n in range(2)}
    host.write(f"{ndbus}/region0", persistence_domain="memory_controller", mappings=2, **mappings)
    host.link(DAX_NUMBER, f"{ndbus}/region0/dax0.1/dax0.0")
    host.write(DAX_NUMBER, size=1 << 30, align=2 << 20)
    host.write(f"{ndbus}/nmem0/{bus}", dirty_shutdown=2)
    has(host.facts(devdax=DAX), devdax__bus=bus, devdax__dirty_shutdowns=None, devdax__holds=None)
    host.write(f"{ndbus}/nmem1/{bus}", dirty_shutdown=3)
    has(host.facts(devdax=DAX), devdax__dirty_shutdowns="5", devdax__volatile=None)


def test_cxl_ram_is_volatile(host):
    decoder = "sys/devices/platform/ACPI0017:00/root0/decoder0.0"
    host.link(DAX_NUMBER, f"{decoder}/region0/dax_region0/dax0.0")
    host.write(DAX_NUMBER, size=1 << 30, align=1 << 30)
    facts = host.facts(devdax=DAX)
    has(facts, devdax__bus="cxl", devdax__volatile="yes", devdax__persistence_domain=None)


def test_problems_have_codes(host):
    facts = host.facts(devdax=DAX, fsdax=host.root, block=host.root / "absent")
    has(facts, devdax__problem_code="wrong_kind", devdax__problem="is not a Device DAX")
    has(facts, fsdax__problem_code="not_dax", block__problem_code="missing")


@pytest.mark.parametrize(
    ("start", "kind"),
    [(b"PMEMBLK\0", "pmemblk"), (b"PMEMLOG\0", "pmemlog"), (b"PMEM", ""), (b"", "")],
)
def test_a_pools_signature(tmp_path, start, kind):
    (tmp_path / "device").write_bytes(start.ljust(4096, b"\0"))
    assert run(LIB / "rpmabench-pool", tmp_path / "device").stdout.strip() == kind


@pytest.mark.parametrize(
    ("device", "volatile"),
    [("nvme0n1/nvme0n1p1", "no"), ("zram0", "yes"), ("nullb0", "yes"), ("dm-0", "yes")],
)
def test_ram_disks_and_write_caches(host, device, volatile):
    host.write("nvme0n1/nvme0n1p1", partition=1)
    host.link("dm-0/slaves/ram0", "ram0")
    host.write(f"{device.split('/')[0]}/queue", write_cache="write back")
    output = call("drive_facts", "block", host.root / device)
    assert output == f"block.volatile\t{volatile}\nblock.write_cache\twrite_back\n"


def test_a_rhel_host(host):
    has(host.facts(), package_manager=None, firewall="none", has__nvme_rdma=None)
    host.program("dnf", "", folder="usr/bin")
    host.write("run/systemd/system")
    host.program("systemctl", '[ "$3" = firewalld ]')
    host.write("sys/module/nvme_rdma")
    facts = host.facts()
    has(facts, package_manager="dnf", firewall="firewalld", privileged="yes")
    has(facts, has__nvme_rdma="yes", has__nvmet_rdma=None)


@pytest.mark.slow
def test_what_perftest_can_do(host):
    """Debian 12's own perftest, 4.5, has --ipv6 but takes no IPv6 address."""
    facts = host.facts()
    has(facts, perftest__tos_flag="--tos", perftest__relaxed_ordering_flag="--disable_pcie_relaxed")
    assert facts["perftest"] in run("ib_write_bw", "--version", status=None).stdout
    host.program("ib_write_bw", "echo '  --ipv6  Use IPv6 GID. Default is IPv4'")
    has(host.facts(), perftest__ipv6_flag=None, perftest__tos_flag=None)
    host.program("ib_write_bw", "echo '  --ipv6-addr  Use IPv6 address for parameters negotiation'")
    has(host.facts(), perftest__ipv6_flag="--ipv6-addr")


def test_bash_4_4_gives_the_same_facts(connectx):
    connectx.root_port(0x11, 0x100)
    expected = connectx.facts(devdax=DAX)
    bash = shell_function("old-systems", "old_bash")
    assert "version 4.4" in run(bash, "--version").stdout
    (connectx.root / "bin/bash").symlink_to(bash)
    assert connectx.facts(devdax=DAX) == expected
