# SPDX-License-Identifier: BSD-3-Clause
"""What doctor advises can work on the host that it is given to."""

import re
from itertools import product

import pytest

from rpmabench.doctor import hosts, lossless, targets
from rpmabench.model.facts import HostFacts

TRUSTS_26 = {"pfc": "3", "dscp_priorities": "26:3"}
NO_TABLE = {"pfc": "3", "dscp_priorities": "none"}


def lossless_finding(facts, tos):
    return lossless.finding(HostFacts.of(facts).link, tos)


@pytest.mark.parametrize(
    ("tos", "facts", "level"),
    [
        (106, TRUSTS_26, "ok"),
        (106, TRUSTS_26 | {"pfc": "none"}, "warning"),
        (106, TRUSTS_26 | {"dscp_priorities": "26:5"}, "warning"),
        (106, NO_TABLE, "warning"),
        (106, NO_TABLE | {"pfc": "0"}, "ok"),
        (106, {"pfc": "3"}, "warning"),
        # NVIDIA's manual: ToS 8 is the kernel's priority 2, 24 is 4, and 16 is 6.
        (8, NO_TABLE | {"vlan_priorities": "2:3"}, "ok"),
        (24, NO_TABLE | {"vlan_priorities": "4:3"}, "ok"),
        (16, NO_TABLE | {"vlan_priorities": "6:3"}, "ok"),
        (106, NO_TABLE | {"vlan_priorities": "3:3"}, "warning"),
        (None, TRUSTS_26, "warning"),
        (None, TRUSTS_26 | {"default_tos": "106"}, "ok"),
        (0, TRUSTS_26 | {"default_tos": "106"}, "warning"),
        (0, TRUSTS_26 | {"forced_tos": "106"}, "ok"),
        (106, TRUSTS_26 | {"forced_tos": "0"}, "warning"),
        (106, {}, "warning"),
        (106, {"software_rdma": "yes"}, "ok"),
    ],
)
def test_roce_needs_a_lossless_class_that_the_card_uses(tos, facts, level):
    assert lossless_finding(facts, tos).level == level


def test_whoever_follows_the_advice_gets_a_lossless_class():
    tables = ["", "none", "26:3", "26:5 0:0"]
    for pfc, table, forced, tos in product(["none", "0", "3", "3,5"], tables, ["", "32"], [0, 106]):
        facts = {"pfc": pfc, "dscp_priorities": table, "forced_tos": forced}
        fix = lossless_finding(facts, tos).fix
        if step := re.search(r"prio-pfc (\d):on", fix):
            facts["pfc"] = step[1]
        if step := re.search(r"echo (\d+) >", fix):
            facts["forced_tos"] = step[1]
        if step := re.search(r"dscp-prio (\d+:\d)", fix):
            facts["dscp_priorities"] += f" {step[1]}"
        step = re.search(r"tos = (\d+)", fix)
        assert lossless_finding(facts, int(step[1]) if step else tos).level == "ok", fix


TOOL = {"firmware_tool": "/usr/bin/mstconfig"}


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({}, "install mstflint"),
        (TOOL, "NOPASSWD: /usr/bin/mstconfig, /usr/bin/mstreg"),
        (TOOL | {"lockdown": "integrity", "privileged": "yes"}, "Secure Boot"),
        (TOOL | {"privileged": "yes"}, "says why"),
        (TOOL | {"firmware_answers": "yes"}, "update it"),
        (TOOL | {"transport": "ib", "write_ordering": "per_region"}, "subnet manager"),
        ({"driver": "efa"}, "use GPSPM"),
    ],
)
def test_an_unknown_order_of_writes_is_put_down_to_its_cause(facts, words):
    assert words in targets.order_finding(HostFacts.of({"driver": "mlx5"} | facts)).fix


@pytest.mark.parametrize(
    ("fact", "words"),
    [("has.seconds_library", "faults cannot run"), ("kernel_log_readable", "dmesg")],
)
def test_what_cannot_be_sampled_is_named(fact, words):
    assert not list(hosts.sampling_findings(HostFacts.of({fact: "yes"})))
    (found,) = hosts.sampling_findings(HostFacts.of({fact: "no"}))
    assert words in found.text + found.fix


def test_an_applications_log_is_named():
    assert "an application's log" in targets.pool_finding("/dev/dax0.0", "rpmabench-log").text
