# SPDX-License-Identifier: BSD-3-Clause
"""From `run` to `export`, with the real engines on the simulated NIC and a made-up card's sysfs."""

import pytest

from made_up_host import ADDRESS, ROOT_PORT, MadeUpHost
from stand_in import StandInPair


def card_facts(folder, link_mbit_s, lanes):
    host = MadeUpHost(folder)
    function = host.card("mlx5_0", "mlx5_core", ["ens1"])
    host.add_gids("mlx5_0", "ens1", ADDRESS)
    host.network("ens1")
    host.write("sys/class/net/ens1", speed=link_mbit_s)
    host.pcie(function, (8, lanes), (8, 16))
    host.pcie(ROOT_PORT, (8, lanes))
    return {
        key: value for key, value in host.facts().items() if key.startswith(("pcie", "link_sp"))
    }


def simulated_pair(folder, facts, **nic):
    pair = StandInPair(folder, **facts)
    pair.use_real_client(**nic)
    return pair


@pytest.mark.slow
@pytest.mark.default_cases("link")
@pytest.mark.parametrize(
    ("link_mbit_s", "lanes", "nic", "limit"),
    [
        (25_000, 16, {"mbit_per_s": 24_400, "clock_step_ns": 100}, "link"),
        (100_000, 4, {"mbit_per_s": 27_000, "clock_step_ns": 100}, "pcie"),
        (100_000, 16, {"clock_step_ns": 3000}, "initiator_cpu"),
    ],
    ids=["link", "pcie", "initiator_cpu"],
)
def test_a_sweep_of_depth_ends_at_the_planted_limit(tmp_path, link_mbit_s, lanes, nic, limit):
    facts = card_facts(tmp_path / "host", link_mbit_s, lanes)
    pair = simulated_pair(tmp_path, facts, latency_ns=100_000, **nic)
    # At depth 64, the engine needs some 20,000 I/Os before it says how much it waited.
    settings = ("rw=randread", "bs=64k", "runtime=600ms", "clocksource=clock_gettime")
    pair.run("--quick", "--sweep", "iodepth=1,2,64", *(f"--set={item}" for item in settings))
    rows = pair.rows()
    assert [row["limited_by"] for row in rows] == ["unknown", "depth", limit]


@pytest.mark.slow
def test_on_a_long_link_a_deep_queue_ends_at_the_cards_reads(tmp_path):
    facts = {"max_qp_init_rd_atom": 16, "max_qp_rd_atom": 16}
    pair = simulated_pair(tmp_path, facts, latency_ns=100_000, clock_step_ns=100)
    settings = ("runtime=100ms", "clocksource=clock_gettime")
    pair.run("--quick", "--sweep", "iodepth=1,8,64", *(f"--set={item}" for item in settings))
    assert [row["limited_by"] for row in pair.rows()] == ["unknown", "depth", "reads_in_flight"]
