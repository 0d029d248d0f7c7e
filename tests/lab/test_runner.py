# SPDX-License-Identifier: BSD-3-Clause
"""run, verify and the suites, through ssh to the lab's guests."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from guests import TARGET, finish
from health import other_lab
from network import captured_tos, crowded_vlan

from product import FULL, ROOT, RPMABENCH, rpmabench
from rpmabench.model import workload
from rpmabench.results.folder import read_run
from rpmabench.util import places

SHORT = ["--quick", "--set", "runtime=500ms"]
ODD = "/mnt/pmem/a b 'c' \"d\" $(touch x);#:$pagesize"


def pair_file(lab, folder, top="", target="", address=TARGET):
    host = f"rpmabench = {json.dumps(RPMABENCH)}\nssh ="
    (folder / "pair.toml").write_text(
        f'ssh_config = "{lab.ssh_config}"\n{top}\n[initiator]\n{host} "initiator"\n'
        f'[target]\n{host} "target"\naddress = "{address}"\n{target}\n'
    )
    return ["--pair", folder / "pair.toml"]


def rows(folder):
    return json.loads(rpmabench("export", folder, "--json").stdout)


def leftovers(lab):
    command = "pgrep -af '[f]io |[c]ommands/host' || true"
    return lab.sh("target", command) + lab.sh("initiator", command)


def start(*arguments):
    return subprocess.Popen(
        [RPMABENCH, *map(str, arguments)], stderr=subprocess.PIPE, text=True, start_new_session=True
    )


@pytest.mark.full
def test_a_run_goes_on_after_a_failure_and_resumes(lab, needs_paging, tmp_path):
    lab.start("target", "mkdir", "-p", ODD).succeeds()
    hook = f"before_point = 'test -e {tmp_path}/mended || ! echo $RPMABENCH_POINT | grep ib-read'"
    pair = pair_file(lab, tmp_path, hook, f"fsdax = {json.dumps(ODD)}")
    out = tmp_path / "it's $(here)"
    command = ["run", "--sweep", "tool=ib_read_lat,fio", *SHORT, *pair, "--out", out]
    command += ["--set", "iterations=50"]
    assert "1 points failed" in rpmabench(*command, status=1).stderr
    failed, kept = rows(out)
    assert (failed["state"], kept["state"]) == ("failed", "done")
    (tmp_path / "mended").touch()
    rpmabench(*command)
    perftest, fio = rows(out)
    assert fio == kept
    assert (fio["emulated"], fio["durability"]) == (True, "not established")
    raw = json.loads((out / f"points/{fio['point']}/1/client.out").read_text())["jobs"][0]["write"]
    assert fio["lat_mean_us"] == raw["lat_ns"]["mean"] / 1000
    assert fio["bw_gbit_s"] == raw["bw_bytes"] * 8 / 1e9
    table = (out / f"points/{perftest['point']}/1/client.out").read_text().splitlines()[-2]
    assert perftest["lat_mean_us"] == float(table.split()[5])
    assert "another suite" in rpmabench(*command, "--set", "iodepth=2", status=2).stderr
    lab.start("target", "rmdir", ODD).succeeds()


@pytest.mark.full
def test_ctrl_c_leaves_no_process_and_a_second_run_is_kept_off(lab, tmp_path):
    command = ["run", "--sweep", "bs=4k", "--quick", "--set", "runtime=300", "--out"]
    with start(*command, tmp_path / "first") as first:
        try:
            assert "[1/1]" in first.stderr.readline()
            assert "another run" in rpmabench(*command, tmp_path / "second", status=1).stderr
            assert "fio" in leftovers(lab)
        finally:
            os.killpg(first.pid, signal.SIGINT)
        assert first.wait(30) == 1
    assert leftovers(lab) == ""


@pytest.mark.full
def test_a_run_killed_again_and_again_ends_with_each_point_once(lab, tmp_path):
    command = ["run", "--sweep", "iodepth=1,2,3", "--repeat", 2, *SHORT, "--out", tmp_path / "out"]
    moments = random.Random(1)
    for _ in range(10):
        with start(*command) as run:
            time.sleep(moments.uniform(0.5, 11))
            run.kill()
    rpmabench(*command)
    found = [(row["iodepth"], row["repeat"], row["state"]) for row in rows(tmp_path / "out")]
    assert found == [(depth, repeat, "done") for depth in (1, 2, 3) for repeat in (1, 2)]
    assert leftovers(lab) == ""


@pytest.mark.full
def test_a_hung_point_is_recorded(lab, tmp_path):
    command = ["run", "--sweep", "startdelay=600", *SHORT, "--grace", 8, "--out", tmp_path / "out"]
    assert "it hung" in rpmabench(*command, status=1).stderr


@pytest.mark.full
def test_a_mounted_device_is_refused(lab, tmp_path):
    pair = pair_file(lab, tmp_path, target='block = "/dev/pmem1"')
    assert (
        "is mounted" in rpmabench("run", "fabric", *pair, "--out", tmp_path / "o", status=2).stderr
    )


def test_perftest_and_the_loads_run(lab, needs_paging, tmp_path):
    (tmp_path / "suite.toml").write_text(
        """
        defaults = { runtime = "1500ms", ramp_time = 0, size = "4m" }
        axes.bs.values = ["4k"]
        figure = [{ axis = "bs" }]
        [series]
        timed = { tool = "ib_write_bw", runtime = 1, threads = 2, iodepth = 2 }
        halved = { tool = "ib_write_lat", iterations = 50 }
        busy = { method = "apm", cpu_load = 100, local_threads = 1, write_lat_log = "all" }
        file = { method = "direct", memory = "fsdax", runtime = "200ms" }
        """
    )
    rpmabench("run", tmp_path / "suite.toml", "--out", tmp_path / "out")
    timed, halved, busy, file = rows(tmp_path / "out")
    assert (timed["relaxed_ordering"], timed["write_iops"] > 10) == ("off", True)
    printed = (tmp_path / f"out/points/{timed['point']}/1/client.out").read_text()
    assert "PCIe relax order: OFF" in printed
    assert (halved["ios"], halved["write_lat_mean_us"] > 0) == (50, True)
    assert (busy["target_cpu_pct"] > 90, busy["store_gb_s"] > 0) == (True, True)
    log = tmp_path / f"out/points/{busy['point']}/1/all_lat.1.log"
    assert len(log.read_text().splitlines()) == busy["ios"]
    run = read_run(tmp_path / "out")
    for row in (busy, file):
        (measured,) = run.done(row["point"])
        assert sum(sum(second.histogram.counts) for second in measured.seconds) == row["ios"]
    assert (file["memory_kind"], file["ios"] > 100) == ("fsdax", True)


@pytest.mark.full
def test_a_tool_of_one_file_runs_and_is_described(lab, tmp_path):
    sweep = ["--sweep", "bs=64,4k", "--set", "tool=ib_send_lat", "--set", "runtime=2"]
    rpmabench("run", *sweep, "--out", tmp_path / "out")
    found = rows(tmp_path / "out")
    assert [(row["block_size_bytes"], row["lat_mean_us"] > 0) for row in found] == [
        (64, True),
        (4096, True),
    ]
    assert not {"read_ios", "write_ios"} & found[0].keys()
    page = Path(rpmabench("report", tmp_path / "out").stdout.strip()).read_text()
    assert "SEND ping-pongs of 64" in page
    assert "half a round trip" in page


@pytest.mark.full
def test_each_tier_that_the_pair_has_and_a_suite_on_dram(tmp_path):
    with other_lab("--cpuless-node") as lab:
        pair = pair_file(lab, tmp_path)
        rpmabench("run", "tiers", "--only", "read", *SHORT, *pair, "--out", tmp_path / "tiers")
        log = ["log", "--only", "hw-batch", *SHORT, *pair, "--out", tmp_path / "log"]
        assert "The pair has no PMem" in rpmabench("run", *log).stderr
    tiers = rows(tmp_path / "tiers")
    assert [(row.get("tier"), row["state"], row.get("server_region_node")) for row in tiers] == [
        ("local", "done", "0"),
        ("other-socket", "skipped", None),
        ("no-cpu", "done", "1"),
        (None, "skipped", None),
    ]
    assert {
        (r["state"], r["memory"], r["survives_lost_hosts"]) for r in rows(tmp_path / "log")
    } == {("done", "dram", 0)}


@pytest.mark.full
def test_the_users_own_job_files(lab, tmp_path):
    jobs = ROOT / "tests/data/old-jobs"
    files = ["--client", jobs / "gpspm-client-bw.fio", "--server", jobs / "gpspm-server.fio"]
    rpmabench("run", *files, *SHORT, "--set", "memory=dram", "--out", tmp_path / "out")
    (row,) = rows(tmp_path / "out")
    assert (row["method"], row["memory_kind"], row["ios"] > 0) == ("gpspm", "dram", True)


@pytest.mark.full
def test_an_offset_past_the_range_fails_the_point(lab, tmp_path):
    command = ["run", "--sweep", "offset=1g", *SHORT, "--out", tmp_path / "out"]
    assert "offset" in rpmabench(*command, status=1).stderr


@pytest.mark.full
def test_doctor_and_a_run_on_a_crowded_vlan_with_a_tos(lab, tmp_path):
    with crowded_vlan(lab) as address:
        pair = pair_file(lab, tmp_path, "tos = 104", 'devdax = "/dev/dax0.0"', address)
        found = json.loads(rpmabench("doctor", *pair, "--json").stdout)
        assert int(found["hosts"]["target"]["gid_index"]) > 16
        assert [f["level"] for f in found["findings"] if f["check"] == "connection"] == ["ok"] * 3
        for tool in ("fio", "ib_write_bw"):
            with captured_tos(lab) as seen:
                rpmabench(
                    "run", "--sweep", f"tool={tool}", "--quick", *pair, "--out", tmp_path / tool
                )
            assert (set(seen), rows(tmp_path / tool)[0]["tos"]) == ({104}, 104)


@pytest.mark.full
def test_the_ci_suite_on_iwarp(tmp_path):
    with other_lab("--iwarp"):
        rpmabench("run", "ci", "--quick", "--out", tmp_path / "out")
    assert [row["ios"] > 0 for row in rows(tmp_path / "out")] == [True] * 7
    assert json.loads((tmp_path / "out/run.json").read_text())["hosts"]["target"]["driver"] == "siw"


@pytest.mark.full
def test_the_initiator_lets_go_of_a_dead_nvme_target(lab, needs_paging, tmp_path):
    command = ["run", "--sweep", "method=nvmeof", "--quick", "--set", "runtime=300"]
    with start(*command, "--out", tmp_path / "out") as running:
        # The survey runs fio too, and the lab would mend a cut that came then.
        job = "pgrep -fx 'fio .* client.fio'"
        lab.sh("initiator", f"until {job}; do sleep 0.5; done; sleep 4", timeout=120)
        rpmabench("lab", "cut", "target")
        cut = time.monotonic()
        held = "pgrep -f '[s]ide=client' || ls /sys/class/nvme | grep ."
        lab.sh("initiator", f"while {held}; do sleep 0.5; done", timeout=30)
        print(f"it let go after {time.monotonic() - cut:.0f} s")
        assert running.wait(90) == 1
    assert rows(tmp_path / "out")[0]["state"] == "failed"


@pytest.mark.full
def test_one_workload_by_the_direct_path_and_over_nvme(lab, tmp_path):
    sweep = ["--sweep", "method=direct,nvmeof", "--set", "workload=sql"]
    rpmabench("run", *sweep, *SHORT, "--out", tmp_path / "out")
    assert [row["ios"] > 0 for row in rows(tmp_path / "out")] == [True, True]
    assert lab.sh("target", "ls /sys/kernel/config/nvmet/subsystems") == ""


@pytest.mark.full
def test_a_block_device_by_both_paths(lab, tmp_path):
    device = lab.sh("target", "modprobe brd rd_nr=1 rd_size=32768 && echo /dev/ram0").strip()
    pair = pair_file(lab, tmp_path, target=f'block = "{device}"')
    rpmabench("run", "fabric", "--only", "block", *SHORT, *pair, "--out", tmp_path / "out")
    assert [row["ios"] > 0 for row in rows(tmp_path / "out")] == [True] * 4


@pytest.mark.full
def test_rounds_end_at_steady_state(lab, tmp_path):
    paced = ["--quick", "--set", "rate_iops=40", "--out", tmp_path / "out"]
    rpmabench("run", "dirth", "--only", "steady", *paced)
    assert 5 <= [row["state"] for row in rows(tmp_path / "out")].count("done") < 25
    page = Path(rpmabench("report", tmp_path / "out").stdout.strip())
    assert "steady at round" in page.read_text()


@pytest.mark.default_cases("gps")
@pytest.mark.parametrize("name", ["sql", "gps", "gps-fs", "retail"])
def test_the_client_issues_a_workload_in_its_shares(lab, name):
    _, mix = workload.load_workload(places.JOBS / f"workloads/{name}.toml")
    job = {"streams": workload.engine_option(mix), "rw": "randrw", "bs": "64k", "norandommap": 1}
    job |= {"number_ios": 1000, "io_size": "1g", "iodepth": 8, "write_iolog": lab.share / name}
    finish(lab.client("apm", **job), lab.server("apm", size="256m"))
    found = json.loads(rpmabench("trace", "streams", lab.share / name, "--json").stdout)["streams"]
    shares = {row["stream"]: row["share_pct"] for row in found}
    assert shares == pytest.approx({s.name: share for s, share in mix.items()}, abs=1)


@pytest.mark.full
def test_the_gate_passes_a_repeat_and_fails_a_delay(lab, tmp_path):
    command = ["run", "--sweep", "sync=1", "--quick", "--repeat", 4, "--out"]
    rpmabench(*command, tmp_path / "base")
    rpmabench(*command, tmp_path / "again")
    with lab.netem("delay 10ms"):
        rpmabench(*command, tmp_path / "slow")
    rpmabench("compare", tmp_path / "base", tmp_path / "again")
    assert (
        "regression" in rpmabench("compare", tmp_path / "base", tmp_path / "slow", status=1).stdout
    )


@pytest.mark.full
def test_power_cuts_lose_nothing_and_damage_is_reported(lab, needs_paging, tmp_path):
    """After the last cut, a part of every APM record on Device DAX is changed."""
    cuts = 4 if FULL else 1
    damage = "fio --name=x --thread --ioengine=dev-dax --filename=/dev/dax0.0 --size=2m --bs=512"
    damage += " --rw=write:7680 --io_size=128k"
    cycle = f"{RPMABENCH} lab cut target && {RPMABENCH} lab up && echo >>{tmp_path}/cuts && "
    cycle += f"if [ $(wc -l <{tmp_path}/cuts) = {cuts} ]; "
    cycle += f"then {RPMABENCH} lab exec target -- {damage}; fi"
    memory = f'devdax = "/dev/dax0.0"\nfsdax = "/mnt/pmem"\npower_cycle = {json.dumps(cycle)}'
    pair = pair_file(lab, tmp_path, target=memory)
    done = rpmabench(
        "verify",
        *pair,
        "--cuts",
        cuts,
        "--json",
        "--method=apm",
        "--method=gpspm",
        status=1,
        timeout=600,
    )
    assert done.stdout, done.stderr
    damaged, *others = json.loads(done.stdout)["cases"]
    assert damaged["torn"] > 0
    assert [(case["lost"], case["torn"], case["checked"] > 50) for case in others] == [
        (0, 0, True)
    ] * 3
