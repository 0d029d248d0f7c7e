# SPDX-License-Identifier: BSD-3-Clause
"""What a host does around a side: whom it lets in, when it starts, and what it samples."""

import json
import os

import pytest

from product import ROOT, RPMABENCH, run
from rpmabench.results import folder, samples
from stand_in import FIO, WRITES, StandInPair

ONE = ["--sweep", "bs=4k"]
OLD_JOBS = ROOT / "tests/data/old-jobs"


@pytest.fixture
def pair(tmp_path):
    return StandInPair(tmp_path)


def point_folder(pair):
    return next(pair.out.glob("points/*/1"))


@pytest.mark.slow
def test_initiators_start_together_and_nothing_listens_for_jobs(pair):
    """The last side to start takes a second to get ready, and the first waits for it."""
    pair.write(initiators=2)
    launcher = (pair.folder / "launcher").read_text().partition("\n")[2]
    pair.script(pair.folder / "launcher", f'[[ $* != *"side=client "* ]] || sleep 1\n{launcher}')
    halved = "'.jobs[0].write.iops /= 2'"
    pair.tool(
        "fio",
        f"[[ $* == *server.fio ]] && {{ echo @ready >&2; echo @ready >&2; exit; }}\n"
        f'echo "$EPOCHREALTIME" >>{pair.folder}/starts; echo 1 >own_lat.1.log\n'
        f"if [[ $* == *initiator2.fio ]]; then jq {halved} {WRITES}; else cat {WRITES}; fi",
    )
    pair.run(*ONE, "--set", "write_lat_log=own")
    first, second = sorted(map(float, (pair.folder / "starts").read_text().split()))
    print(f"they started {1000 * (second - first):.0f} ms apart")
    assert second - first < 0.5
    here = point_folder(pair)
    assert "--server" not in (here / "sides").read_text()
    assert "allow=127.0.0.1,127.0.0.2,127.0.0.3\n" in (here / "server.fio").read_text()
    assert len(list(here.glob("own_lat.*"))) == 2
    ((measured,),) = folder.read_run(pair.out).measurements.values()
    iops = json.loads(WRITES.read_text())["jobs"][0]["write"]["iops"]
    assert {name: own["iops"] for name, own in measured.initiators.items()} == pytest.approx(
        {"initiator": iops, "initiator2": iops / 2}
    )
    assert measured.values["iops"] == pytest.approx(1.5 * iops)
    assert measured.values["fairness"] == pytest.approx(0.9)


def test_an_initiator_that_fails_before_the_start_holds_up_no_other(pair):
    pair.write(initiators=2)
    launcher = (pair.folder / "launcher").read_text().partition("\n")[2]
    broken = '[[ $* != *"side=client "* ]] || { echo no room >&2; exit 1; }'
    pair.script(pair.folder / "launcher", f"{broken}\n{launcher}")
    pair.tool(
        "fio", f"[[ $* == *server.fio ]] || touch {pair.folder}/ran; yes @ready | head -2 >&2"
    )
    assert "client: no room" in pair.run(*ONE, status=1, timeout=60).stderr
    assert not (pair.folder / "ran").exists()


@pytest.mark.slow
def test_strangers_are_named_once_and_reach_no_export(pair):
    knocks = r"printf '@stranger %s\n' 192.0.2.9 192.0.2.9 $'nqn.\e[2J' >&2"
    pair.tool("fio", f"[[ $* != *server.fio ]] || {knocks}\n{FIO}")
    assert "  the target turned away 192.0.2.9, nqn.?[2J\n" in pair.run(*ONE).stderr
    assert (point_folder(pair) / "server.strangers").read_text() == "192.0.2.9\nnqn.?[2J\n"
    (row,) = pair.rows()
    assert row["state"] == "done"
    assert "192.0.2.9" not in str(row)


def test_a_side_runs_on_the_node_of_its_nic_unless_the_pair_names_one(pair):
    pair.set_facts(**{"has.numactl": "yes", "nic_numa_node": "1"})
    pair.write("numa_node = 3")
    pair.tool("numactl", 'PINNED="$1 $2" exec "${@:3}"')
    pair.tool("fio", f'echo "${{@: -1}} $PINNED" >>{pair.folder}/pinned\n{FIO}')
    pair.run(*ONE)
    assert sorted((pair.folder / "pinned").read_text().splitlines()) == [
        "client.fio --cpunodebind=1 --membind=1",
        "server.fio --cpunodebind=3 --membind=3",
    ]


def test_counters_come_from_the_device_the_port_and_the_cards_of_a_bond(tmp_path):
    """cxgb4 keeps its counters by the device. The job is what moves them here."""
    device, net = tmp_path / "sys/class/infiniband/cxgb4_0", tmp_path / "sys/class/net"
    files = [device / "hw_counters/ip4RetransSegs", device / "ports/1/counters/port_xmit_wait"]
    for path in [*files, tmp_path / "pauses"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("100\n")
    for lower in ("bond0.7/lower_bond0", "bond0/lower_eth0", "bond0/lower_eth1"):
        (net / lower).mkdir(parents=True)
    StandInPair.script(
        tmp_path / "ethtool",
        f"[[ $2 == eth? ]] && printf 'NIC statistics:\\n     rx_packets: 5\\n"
        f"     link_xoff_rx.nic: %s\\n' $(<{tmp_path}/pauses)",
    )
    script = f"echo 1000 >{files[0]}; echo 107 >{files[1]}; echo 130 >{tmp_path}/pauses"
    places = {"RPMABENCH_SYSROOT": str(tmp_path), "RPMABENCH_LOCKS": str(tmp_path)}
    job = "side=client device=cxgb4_0 port=1 interface=bond0.7"
    said = run(
        *("bash", "-c", f'"$0" host job {job} -- sh -c "$1" < <(echo @end; yes "")'),
        *(RPMABENCH, script),
        env=os.environ | places | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
    ).stderr
    assert samples.counter_changes(said.replace("@sample ", "")) == {
        "ip4RetransSegs": 900,
        "port_xmit_wait": 7,
        "link_xoff_rx.nic": 60,
    }
