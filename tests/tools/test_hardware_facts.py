# SPDX-License-Identifier: BSD-3-Clause
"""From made-up trees of hardware to what doctor and a result say: slots, modules and durability."""

import random
from dataclasses import replace

import pytest

from made_up_host import ADDRESS, ROOT_PORT, MadeUpHost
from product import FORMAT_1
from rpmabench.doctor import hosts, targets
from rpmabench.model import durability
from rpmabench.model.durability import DdioState, Doubt, Promise, Writes
from rpmabench.model.facts import HostFacts
from rpmabench.model.media import Memory
from rpmabench.model.methods import Method
from rpmabench.model.pair import DdioRule
from rpmabench.model.terms import Ddio
from rpmabench.suite import pair_file
from stand_in import StandInPair

# /dev/zero stands in for a Device DAX.
DAX = "/dev/zero"
DAX_NUMBER = "sys/dev/char/1:5"
TARGET = replace(pair_file.load(str(FORMAT_1 / "pair.toml")).target, memory={Memory.DEVDAX: DAX})
SOUND = {"devdax.bus": "nfit", "devdax.persistence_domain": "memory_controller"}
SOUND |= {"ddio": "off", "ddio_tph": "off", "device": "mlx5_0", "driver": "mlx5"}
SOUND |= {"virtual_machine": "no"}
SOUND |= {"write_ordering": "per_region", "adaptive_routing": "off"}
MODULE = """Handle 0x0037, DMI type 17, 84 bytes
Memory Device
\tSize: {}
\tType: {}
\tType Detail: Synchronous {}
\tSpeed: 2933 MT/s
\tManufacturer: {}
\tSerial Number: 00006803
\tPart Number: {}
\tConfigured Memory Speed: 2666 MT/s
\tFirmware Version: {}
\tVolatile Size: None

"""


@pytest.fixture
def host(tmp_path):
    return MadeUpHost(tmp_path)


def connectx(host, layer="Ethernet", under=ROOT_PORT):
    function = host.card("mlx5_0", "mlx5_core", ["ens1"], layer, under=under)
    host.add_gids("mlx5_0", "ens1", ADDRESS)
    host.network("ens1")
    host.write("sys/class/net/ens1", speed=100000)
    return function


def verdict_of(facts, method=Method.APM, target=TARGET):
    ddio = DdioState.of(target, facts, Ddio.OFF)
    writes = Writes(Promise.BATCH, method, Memory.DEVDAX, declares_eadr=target.declares_eadr)
    return durability.assess(writes, ddio, facts, False)


@pytest.mark.slow
def test_a_slot_that_cannot_carry_the_link(host):
    switch = f"{ROOT_PORT}/0000:17:01.0"
    function = connectx(host, under=f"{switch}/0000:17:02.0")
    host.device_control(function, 0x2936)  # lspci: MaxPayload 256 bytes, MaxReadReq 512 bytes
    host.pcie(function, (8, 16), (16, 16))
    host.pcie(ROOT_PORT, (8, 16))
    host.write(switch, current_link_speed="Unknown", current_link_width=0)

    def finding():
        (found,) = hosts.slot_findings(HostFacts.of(host.facts()))
        return found

    facts = host.facts()
    assert (facts["pcie.max_payload_bytes"], facts["pcie.max_read_request_bytes"]) == ("256", "512")
    # The kernel calls 8 GT/s x16 126.016 Gb/s, of which 256 bytes in 280 are data.
    assert finding().text == "8 GT/s x16 carries 115 Gb/s of data, and the link 98"
    host.write(switch, current_link_speed="8 GT/s", current_link_width=8)
    assert (finding().level, "bridge that runs at 8 GT/s x8" in finding().fix) == ("warning", True)
    host.pcie(function, (8, 4), (16, 16))
    assert "slot of 16 GT/s x16" in finding().fix


@pytest.mark.slow
def test_a_virtual_function_has_the_link_of_its_card(host):
    host.link(f"{connectx(host)}/physfn", f"{ROOT_PORT}/0000:19:00.0")
    host.pcie(f"{ROOT_PORT}/0000:19:00.0", (16, 8))
    host.pcie(ROOT_PORT, (2.5, 1))
    host.prints("systemd-detect-virt", "kvm")
    facts = HostFacts.of(host.facts())
    assert (str(facts.pcie.narrowest), facts.is_virtual_machine) == ("16 GT/s x8", True)


def test_modules_nodes_and_tiers(host):
    dram = MODULE.format("16 GB", "DDR4", "Registered", "Samsung", "M393A2K43CB2-CVF  ", "0000")
    kind, detail = "Logical non-volatile device", "Non-Volatile LRDIMM"
    pmem = MODULE.format("128 GB", kind, detail, "Intel", "NMA1XXD128GPS", "5355")
    empty = MODULE.format("No Module Installed", *["Unknown"] * 5)
    host.write("", table=(dram + pmem + empty + dram) * 6)
    host.program("dmidecode", f"cat {host.root}/table")
    for node, (cpus, kib) in {0: ("0-23", 9), 2: ("", 9), 3: ("", 0), 10: ("", 9)}.items():
        meminfo = f"Node {node} MemTotal:   {kib} kB"
        host.write(f"sys/devices/system/node/node{node}", cpulist=cpus, meminfo=meminfo)
    host.write("sys/devices/system/node/node0/cpu0/topology", physical_package_id=1)
    for tier, nodes in {4: "0", 22: "2,10"}.items():
        host.write(f"sys/devices/virtual/memory_tiering/memory_tier{tier}", nodelist=nodes)
    facts = host.facts()
    assert facts["modules.dram"] == "12 x 16 GB DDR4 at 2666 MT/s, Samsung M393A2K43CB2-CVF"
    assert facts["modules.pmem"] == "6 x 128 GB at 2666 MT/s, Intel NMA1XXD128GPS, firmware 5355"
    assert (HostFacts.of(facts).nodes_without_cpu, facts["memory_tiers"]) == ((2, 10), "0 2,10")
    assert HostFacts.of(facts).socket_of_node == {0: 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layer", "card", "ordering", "routing", "forced", "doubt"),
    [
        ("Ethernet", "0x1017", "per_mkey(0)", "False(0)", "0", None),
        ("Ethernet", "0x1017", "force_relax(1)", "False(0)", "0", Doubt.RELAXED),
        ("Ethernet", "0x101d", "per_mkey(0)", "True(1)", "0", Doubt.ADAPTIVE),
        ("Ethernet", "0x101d", "per_mkey(0)", "False(0)", "1", Doubt.ADAPTIVE),
        ("Ethernet", "0x1017", "", "", "", Doubt.ORDER_UNKNOWN),
        ("InfiniBand", "0x101b", "per_mkey(0)", "False(0)", "", Doubt.ORDER_UNKNOWN),
        ("InfiniBand", "0x1013", "per_mkey(0)", "", "", None),
    ],
)
def test_a_card_that_may_reorder_writes(host, layer, card, ordering, routing, forced, doubt):
    """The columns are Default, Current and Next Boot, and only the second holds now."""
    host.write(connectx(host, layer), device=card)
    rows = f"*  PCI_WR_ORDERING  per_mkey(0)  {ordering}  per_mkey(0)\n" if ordering else ""
    rows += f"   ROCE_ADAPTIVE_ROUTING_EN  False(0)  {routing}  False(0)" if routing else ""
    host.program("mstconfig", f"[ \"$*\" = '-d 0000:18:00.0 -e query' ] && echo '{rows}'")
    fields = "adaptive_routing_forced_en_field_select | 0x00000001\n"
    fields += f"adaptive_routing_forced_en   | 0x0000000{forced}"
    host.program("mstreg", f"echo '{fields}'" if forced else "exit 1")
    found = host.facts()
    read = {key: found.get(key, "") for key in ("driver", "write_ordering", "adaptive_routing")}
    facts = HostFacts.of(SOUND | read)
    assert verdict_of(facts).doubt is doubt
    assert verdict_of(facts, Method.GPSPM).durability == "established"


def test_a_device_trees_memory_is_only_claimed_to_persist(host):
    ndbus = "sys/devices/platform/100000000.pmem/ndbus0"
    host.write(ndbus, provider="100000000.pmem")
    host.write(f"{ndbus}/region0", persistence_domain="memory_controller")
    host.link(DAX_NUMBER, f"{ndbus}/region0/dax0.1/dax0.0")
    host.write(DAX_NUMBER, size=1 << 30, align=2 << 20)
    verdict = verdict_of(HostFacts.of(host.facts(devdax=DAX)), Method.GPSPM)
    assert (verdict.durability, verdict.persistence_source) == ("not established", "claimed")


@pytest.mark.parametrize("parent", ["ACPI0017:00/root0/decoder0.0/region0/dax_region0", "hmem.0"])
def test_ram_as_a_device_dax(host, parent):
    host.link(DAX_NUMBER, f"sys/devices/platform/{parent}/dax0.0")
    host.write(DAX_NUMBER, size=1 << 30, align=2 << 20)
    host.link(f"{DAX_NUMBER}/driver", "sys/bus/dax/drivers/kmem")
    facts = HostFacts.of(host.facts(devdax=DAX))
    (fatal,) = [found for found in targets.findings(TARGET, facts) if found.check == "devdax"]
    assert fatal.fix.startswith("daxctl reconfigure-device --mode=devdax")
    assert (verdict_of(facts).durability, verdict_of(facts).doubt) == (
        "not durable",
        Doubt.VOLATILE,
    )


@pytest.mark.slow
def test_a_result_knows_of_the_hints_that_intels_script_leaves_on(tmp_path):
    pair = StandInPair(tmp_path, ddio="off", ddio_tph="on")
    pair.run("--sweep", "bs=4k")
    assert pair.rows()[0]["durability_cause"] == Doubt.DDIO_HINTS.value


def test_doctor_warns_exactly_where_results_doubt():
    draw, seen = random.Random(1), set()
    faults = [{"ddio": "on"}, {"ddio": "unknown"}, {"ddio_tph": "on"}, {"virtual_machine": "yes"}]
    faults += [{"devdax.bus": bus} for bus in ("cxl", "other", "")]
    faults += [{"devdax.persistence_domain": domain} for domain in ("cpu_cache", "")]
    faults += [{"write_ordering": "relaxed"}, {"adaptive_routing": ""}, {"driver": "irdma"}]
    faults += [{"devdax.volatile": "yes"}, {"adaptive_routing": "on"}]
    faults += [{"virtual_machine": ""}, {"driver": ""}, {"driver": "efa"}, {"ddio_tph": ""}]
    for _ in range(400):
        found = SOUND | {"devdax.align_bytes": str(2 << 20)}
        for fault in draw.sample(faults, draw.randint(0, 3)):
            found |= fault
        if found["driver"] != "mlx5":
            found |= {"write_ordering": "", "adaptive_routing": ""}
        facts, target = HostFacts.of(found), replace(TARGET, ddio=draw.choice(list(DdioRule)))
        target = replace(target, declares_eadr=draw.random() < 0.2)
        levels = {finding.level for finding in targets.findings(target, facts)}
        if "fatal" not in levels:
            doubt = verdict_of(facts, target=target).doubt
            assert (levels == {"ok"}) == (doubt is None), (found, target.ddio)
            seen.add(doubt)
    assert {None, Doubt.DDIO_HINTS, Doubt.VIRTUAL, Doubt.NOT_NFIT, Doubt.DDIO_DECLARED} <= seen


@pytest.mark.parametrize(
    ("promise", "copies", "survives"),
    [(Promise.DRAM, 2, 1), (Promise.LOG, 3, 2), (Promise.DRAM, 1, 0), (Promise.NONE, 3, None)],
)
def test_copies_in_dram_survive_all_but_one_of_their_hosts(promise, copies, survives):
    writes = Writes(promise, Method.APM, Memory.DRAM, copies)
    verdict = durability.assess(writes, DdioState(), HostFacts.of(SOUND), False)
    assert (verdict.durability, verdict.survives_lost_hosts) == ("not durable", survives)


def test_a_host_is_asked_for_what_the_drivers_need(host):
    found = host.facts(programs="ib_send_lat,absent", fio_engines="libaio,absent")
    software = HostFacts.of(found).software
    assert (software.has("ib_send_lat"), software.has("absent")) == (True, False)
    assert software.missing_engines == ["absent"]
