# SPDX-License-Identifier: BSD-3-Clause
"""What a host samples around a job, on cards and kernels that the lab does not have."""

import os

import pytest

from made_up_host import MadeUpHost
from product import ROOT, RPMABENCH, run
from rpmabench.results import counters, samples

DUMPS = ROOT / "tests/data/hosts"


def sampled(host, script):
    places = {"RPMABENCH_SYSROOT": str(host.root), "RPMABENCH_LOCKS": str(host.root)}
    job = '"$0" host job side=client interface=eth7 -- sh -c "$1" < <(echo @end; yes "")'
    environment = os.environ | places | {"PATH": f"{host.root}/bin:{os.environ['PATH']}"}
    said = run("bash", "-c", job, RPMABENCH, script, env=environment).stderr
    return said.replace("@sample ", "")


def values(before, after):
    return counters.values_of([samples.counter_changes(f"before {before}\nafter {after}\n")])


def test_broadcoms_pauses_are_its_frames_and_not_its_transitions(tmp_path):
    host = MadeUpHost(tmp_path)
    host.write("", moment="before")
    host.program("ethtool", f"cat {DUMPS}/ethtool-bnxt-$(cat {tmp_path}/moment).txt")
    changes = samples.counter_changes(sampled(host, f"echo after >{tmp_path}/moment"))
    assert counters.values_of([changes, changes])["pause_frames"] == 10000


# The counts of the example in Intel's guide to flow control on the 800 series.
E810 = [6434, 6434, 14864, 6434, 0, 6434, 6434, 6434]


@pytest.mark.parametrize(
    ("counts", "pauses"),
    [
        ({"port.link_xoff_rx": 5, "port.link_xoff_tx": 5, "port.link_xon_rx": 9}, 10),
        ({"port.rx_priority_3_xoff_rx": 5, "port.tx_priority_3_xoff_tx": 5}, 10),
        ({"port.rx_priority_3_xoff_rx": 5, "port.rx_priority_3_xon_2_xoff": 4}, 5),
        ({f"tx_priority_{n}_xoff.nic": count for n, count in enumerate(E810)}, 6434 + 14864),
    ],
)
def test_intels_pauses_are_each_counted_once(counts, pauses):
    assert counters.values_of([counts]) == {"pause_frames": pauses}


def test_a_counter_that_has_stopped_tells_nothing():
    full = f"port_rcv_packets={2**32 - 1}"
    assert values(f"{full} symbol_error=0", f"{full} symbol_error=2") == {"rdma_errors": 2}
    assert values("port_rcv_packets=7", full) == {}
    errors = "symbol_error=65535 port_rcv_errors=0"
    assert values(f"{errors} port_rcv_packets=7", f"{errors} port_rcv_packets={2**32 + 7}") == {
        "packets": 2**32
    }


@pytest.mark.parametrize("earlier", ["", "[    9.500000] an old warning\n  and its second line\n"])
def test_the_kernels_warnings_from_during_a_job_are_kept(tmp_path, earlier):
    host = MadeUpHost(tmp_path)
    (tmp_path / "log").write_text(earlier)
    host.program("dmesg", f"cat {tmp_path}/log")
    new = ["[   10.250000] WARNING: CPU: 0 PID: 7 at qp.c:1 [mlx5_ib]", "its second line"]
    packet = "[   11.000000] [UFW BLOCK] IN=eth0 OUT= SRC=192.0.2.9"
    host.write("", new="\n".join([*new, packet]))
    lines = sampled(host, f"cat {tmp_path}/new >>{tmp_path}/log").splitlines()
    assert [line for line in lines if line.startswith("kernel")] == [f"kernel {n}" for n in new]


def test_a_job_runs_where_the_kernels_log_cannot_be_read(tmp_path):
    host = MadeUpHost(tmp_path)
    host.program("dmesg", "echo 'Operation not permitted' >&2; exit 1")
    kinds = {line.split()[0] for line in sampled(host, "true").splitlines()}
    assert kinds == {"before", "cpu", "after"}
