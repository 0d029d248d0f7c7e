# SPDX-License-Identifier: BSD-3-Clause
"""A write's durability is established only if each fact that it rests on is present and good."""

import json
from itertools import combinations, product

import pytest

from product import FORMAT_1
from rpmabench.model import durability
from rpmabench.model.durability import DdioState, Doubt, Promise, Writes
from rpmabench.model.facts import HostFacts, with_shared_machines
from rpmabench.model.media import Memory
from rpmabench.model.methods import Method
from rpmabench.model.pair import Target
from rpmabench.model.terms import Ddio
from rpmabench.results import run_file
from stand_in import FACTS, ThreeTargets

TARGET = Target(name="target", ssh="local")
OF_THE_MEMORY = {"devdax.bus", "devdax.persistence_domain", "virtual_machine"}
OF_THE_CACHE = {"ddio", "ddio_tph"}
OF_THE_CARD = {"driver", "write_ordering", "adaptive_routing"}
EADR = {"devdax.persistence_domain": "cpu_cache"}


def doubt_of(host, method=Method.APM, memory=Memory.DEVDAX):
    ddio = DdioState.of(TARGET, host, Ddio.OFF)
    return durability.assess(Writes(Promise.BATCH, method, memory), ddio, host, False).doubt


@pytest.mark.parametrize(
    ("method", "more", "needed"),
    [
        (Method.APM, {}, OF_THE_MEMORY | OF_THE_CACHE | OF_THE_CARD),
        (Method.APM, EADR, OF_THE_MEMORY | OF_THE_CARD),
        (Method.APM, {"driver": "irdma"}, OF_THE_MEMORY | OF_THE_CACHE | {"driver"}),
        (Method.GPSPM, {}, OF_THE_MEMORY),
        (Method.DIRECT, {}, OF_THE_MEMORY),
    ],
)
def test_each_fact_is_removed_in_turn_and_then_garbled(method, more, needed):
    facts = FACTS | {"ddio": "off"} | more
    assert doubt_of(HostFacts.of(facts), method) is None
    without = {key: {k: v for k, v in facts.items() if k != key} for key in facts}
    garbled = {key: facts | {key: "something new"} for key in facts}
    for hosts in (without, garbled):
        assert {key for key, own in hosts.items() if doubt_of(HostFacts.of(own), method)} == needed


def test_a_folder_without_dax_is_a_doubt_even_if_its_finding_is_ignored():
    host = HostFacts.of(FACTS | {"fsdax.problem_code": "not_dax"})
    assert doubt_of(host, Method.DIRECT, Memory.FSDAX) is Doubt.NOT_DAX


def stored_hosts(tmp_path, **hosts):
    stored = json.loads((FORMAT_1 / "result/run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(stored | {"hosts": hosts}))
    return run_file.read(tmp_path).hosts


DELL = {"vendor": "Dell Inc.", "platform": "PowerEdge R750"}
GUEST = {"vendor": "QEMU", "platform": "KVM Virtual Machine"}
ARM_OF_0_3 = {"cpu_vendor": "arm", "virtual_machine": "no"}


@pytest.mark.parametrize(
    ("facts", "doubt"),
    [
        pytest.param(DELL, None, id="0.2, which did not ask"),
        pytest.param(GUEST, Doubt.VIRTUAL, id="0.2 in a guest"),
        pytest.param({}, Doubt.MAYBE_VIRTUAL, id="0.2 with no word from the firmware"),
        pytest.param({"cpu_vendor": "intel", "virtual_machine": "no"}, None, id="0.3 on x86"),
        pytest.param(DELL | {"virtual_machine": "yes"}, Doubt.VIRTUAL, id="0.3 in a guest"),
        pytest.param(ARM_OF_0_3 | DELL, None, id="0.3 on Arm"),
        pytest.param(ARM_OF_0_3 | GUEST, Doubt.VIRTUAL, id="0.3 in an Arm guest"),
        pytest.param(ARM_OF_0_3, Doubt.MAYBE_VIRTUAL, id="0.3 on Arm with no such word"),
        pytest.param(DELL | {"hypervisor": "unknown"}, Doubt.MAYBE_VIRTUAL, id="today"),
    ],
)
def test_a_stored_result_keeps_its_verdict_unless_that_was_wrong(tmp_path, facts, doubt):
    memory = {"devdax.bus": "nfit", "devdax.persistence_domain": "memory_controller"}
    assert doubt_of(stored_hosts(tmp_path, target=memory | facts)["target"], Method.GPSPM) is doubt


def survives(copies, hosts):
    writes = Writes(Promise.LOG, Method.GPSPM, Memory.DRAM, copies)
    return durability.assess_all(writes, DdioState(), hosts.values(), False).survives_lost_hosts


def test_a_write_survives_the_loss_of_all_but_one_of_the_fewest_machines_that_can_hold_it():
    for boots, copies in product(product("abc", repeat=4), range(1, 5)):
        hosts = {f"target{n}": HostFacts.of({"boot_id": boot}) for n, boot in enumerate(boots)}
        fewest = min(len(set(holders)) for holders in combinations(boots, copies))
        assert survives(copies, with_shared_machines(hosts)) == fewest - 1


@pytest.mark.parametrize(("names", "lost"), [("abc", 1), ("aab", 0), (["localhost"] * 3, 1)])
def test_in_an_earlier_result_targets_of_one_name_are_one_machine(tmp_path, names, lost):
    hosts = {f"target{n}": {"hostname": name} for n, name in enumerate(names)}
    assert survives(2, stored_hosts(tmp_path, **hosts)) == lost


@pytest.mark.slow
def test_three_targets_on_one_machine_survive_no_loss_and_store_no_identity(tmp_path):
    pair = ThreeTargets(tmp_path)
    for path in tmp_path.glob("host*/facts"):
        path.write_text(f"{path.read_text()}boot_id\tone-and-the-same\n")
    pair.run("--sweep", "quorum=2", "--set", "targets=3")
    assert pair.rows()[0]["survives_lost_hosts"] == 0
    assert "one-and-the-same" not in (pair.out / "run.json").read_text()
