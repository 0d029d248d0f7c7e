# SPDX-License-Identifier: BSD-3-Clause
"""Appends and quorums on real verbs."""

import itertools
import json
import statistics
import time

import pytest
from guests import MEMORY, OURS, TARGET, finish
from health import other_lab

from product import ROOT, rpmabench

EXAMPLE = ROOT / "build/examples/durable_log"
TARGETS = {"target": TARGET, "target2": "192.0.2.4", "target3": "192.0.2.5"}
ALL_THREE = ",".join(TARGETS.values())
OWN = "192.0.2.2"
RECORDS = 1024
DELAY_MS = 200


@pytest.mark.default_cases("hw-devdax-1-1", "hw-fsdax-0-1", "sw-devdax-0-2", "sw-fsdax-1-1")
@pytest.mark.parametrize(
    ("mode", "memory", "sync", "numjobs"),
    [
        (mode, memory, *shape)
        for mode, memory in itertools.product(["hw", "sw"], MEMORY)
        for shape in [(1, 1), (0, 1), (0, 2)]
    ],
)
def test_old_append_job_files_run_unchanged(lab, request, mode, memory, sync, numjobs):
    if memory == "fsdax":
        request.getfixturevalue("needs_paging")
    files = ROOT / "tests/data/old-jobs"
    variables = {
        "serverip": TARGET,
        "sync": sync,
        "numjobs": numjobs,
        "iodepth": 1 if sync else 2,
        "readwrite": "write",
        "blocksize": 256 if sync else "64k",
        "ramp_time": 0,
        "runtime": "300ms",
        "direct_write_to_pmem": int(mode == "hw"),
        "filename": MEMORY[memory],
        "busy_wait_polling": sync,
    }
    fio = ["env", *(f"{k}={v}" for k, v in variables.items()), *OURS, "--output-format=json"]
    memory_words = [f"--filename={MEMORY[memory]}"] if mode == "sw" else []
    server_job = [files / f"aof-{mode}-server.fio", *memory_words, "--section", "server"]
    server = lab.start("target", *fio, *server_job)
    job = finish(lab.start("initiator", *fio, files / f"aof-{mode}-client.fio"), server)
    lab.sh("target", "rm -f /mnt/pmem/region")
    assert job["write"]["total_ios"] >= numjobs
    assert len(server.jobs) == numjobs


def run_example(lab):
    server = lab.server("aof", mode="sw", size="20k", bs=512)
    found = lab.start("initiator", EXAMPLE, TARGET).succeeds()
    server.succeeds()
    return found.stdout.splitlines()


@pytest.mark.default_cases("hw-rotating-librpma", "hw-tail-verbs", "sw-checksum-verbs")
@pytest.mark.parametrize("transport", ["librpma", "verbs"])
@pytest.mark.parametrize("commit", ["tail", "rotating", "checksum"])
@pytest.mark.parametrize("mode", ["hw", "sw"])
def test_recovery_finds_what_fio_appended_after_a_wrap(lab, mode, commit, transport):
    """A segment holds 8 records. The 203rd is in the 26th, and the 7 newest segments are kept."""
    text = f"{mode:.<4}{commit:.<12}"
    server = lab.server("aof", mode=mode, transport=transport, size="20k", bs=512)
    job = {"rw": "write", "bs": 256, "io_size": 203 * 256, "iodepth": 8, "iodepth_batch_submit": 5}
    job |= {"buffer_pattern": f'"{text}"', "scramble_buffers": 0}
    finish(lab.client("aof", mode=mode, commit=commit, transport=transport, **job), server)
    assert run_example(lab) == [f"{number}: {text * 15}" for number in range(153, 204)]


@pytest.mark.default_cases("librpma-checksum")
@pytest.mark.parametrize(("transport", "commit"), [("librpma", "checksum"), ("verbs", "tail")])
def test_a_target_that_was_set_aside_returns_to_the_same_server(lab, transport, commit):
    """Both guests are targets. Afterwards, the one that was stopped has every record by itself."""
    common = {"mode": "sw", "transport": transport}
    memory = {"filename": "malloc", "size": "256k", "clients": 0, "busy_wait_polling": 0}
    stopped = lab.server("aof", **common, **memory)
    steady = lab.fio("initiator", "librpma_aof_server", OURS, common | memory | {"serverip": OWN})
    job = {
        "rw": "write",
        "bs": 64,
        "commit": commit,
        "quorum": 1,
        "backlog": 64,
        "scramble_buffers": 0,
    }
    job |= {"time_based": 1, "runtime": 900, "rate_iops": 100, "buffer_pattern": '"x"'}
    client = lab.client("aof", serverip=f"{TARGET},{OWN}", **common, **job)
    stopped.await_text(OWN)
    time.sleep(1)
    fio = f"{stopped.pid} $(cat /proc/{stopped.pid}/task/*/children)"
    lab.sh("target", f"kill -STOP {fio}")
    client.await_text("going on with 1 of 2")
    lab.sh("target", f"kill -CONT {fio}")
    client.await_text("has caught up")
    client.signal("INT")
    written = client.fails("signal 2").jobs[0]["write"]["total_ios"]
    found = lab.start("initiator", EXAMPLE, TARGET).succeeds().stdout.splitlines()
    assert found == [f"{number}: {'x' * 48}" for number in range(1, written + 1)]
    steady.signal("TERM")


@pytest.mark.full
def test_both_ends_need_one_mode(lab):
    server = lab.server("aof", mode="hw")
    lab.client("aof", rw="write", mode="sw").fails("give both the same mode")
    server.fails("give both the same mode")


@pytest.mark.full
def test_hw_needs_direct_write_to_pmem(lab):
    lab.server("aof", mode="hw", direct_write_to_pmem=0)
    lab.client("aof", rw="write", mode="hw").fails("or use mode=sw")


@pytest.fixture(scope="module")
def three_targets():
    with other_lab("--targets", "3") as lab:
        yield lab


def start_servers(lab, **options):
    job = {"filename": MEMORY["devdax"], "size": "2m", "busy_wait_polling": 0} | options
    servers = [
        lab.fio(host, "librpma_aof_server", OURS, job | {"serverip": address})
        for host, address in TARGETS.items()
    ]
    return [server.await_text("listening") for server in servers]


def emulated_median_ms(lab, quorum, appends):
    servers = start_servers(lab)
    job = {"rw": "write", "bs": 256, "sync": 1, "number_ios": appends}
    client = lab.client("aof", serverip=ALL_THREE, quorum=quorum, **job)
    written = finish(client, servers[0])["write"]
    for server in servers:
        server.succeeds()
    return written["clat_ns"]["percentile"]["50.000000"] / 1e6


@pytest.mark.full
def test_a_delay_on_one_of_three_targets_leaves_the_median_of_two(three_targets):
    lab, even, delayed = three_targets, [], []
    for turn in range(3):
        even.append(emulated_median_ms(lab, 2, 500))
        lab.sh("target3", "modprobe sch_netem")
        lab.sh("target3", f"tc qdisc add dev eth0 root netem delay {DELAY_MS}ms")
        try:
            delayed.append(emulated_median_ms(lab, 2, 500))
            assert turn or emulated_median_ms(lab, 3, 5) > 0.98 * DELAY_MS
        finally:
            lab.sh("target3", "tc qdisc del dev eth0 root")
    print(f"emulated medians in ms: {even} without the delay, and {delayed} with it")
    assert statistics.median(delayed) < statistics.median(even) + DELAY_MS / 10


@pytest.mark.full
def test_a_job_reports_a_killed_server_and_goes_on(three_targets):
    servers = start_servers(three_targets)
    job = {"rw": "write", "bs": 256, "iodepth": 8, "io_size": 3 * RECORDS * 256}
    job |= {"serverip": ALL_THREE, "quorum": 2, "arrival_rate": 200}
    marked = ["env", "RPMABENCH_MARKS=1", *OURS]
    client = three_targets.client("aof", fio=marked, **job).await_text("@fact transport")
    time.sleep(3)
    servers[1].signal("KILL")
    assert finish(client, servers[0])["write"]["total_ios"] == 3 * RECORDS
    assert "@fact targets_lost 1" in client.stderr


@pytest.mark.full
def test_cutting_one_of_three_targets_loses_nothing_and_stops_nothing(three_targets):
    lab = three_targets
    verify = ["rpmabench-verify", "method=sw", f"address={ALL_THREE}", "quorum=2", "port=7204"]
    verify.append("log=/tmp/ledger")

    def acknowledged():
        """The ledger's second word."""
        return int(lab.sh("initiator", "od -An -tu8 -j8 -N8 /tmp/ledger"))

    start_servers(lab)
    writer = lab.start("initiator", *verify, "action=write").await_text("for the cut", timeout=200)
    rpmabench("lab", "cut", "target2")
    enough = acknowledged() + 2 * RECORDS
    while acknowledged() < enough:
        assert writer.ssh.poll() is None, writer.stderr
        time.sleep(1)
    for host in ("target", "target3"):
        rpmabench("lab", "cut", host)
    writer.signal("KILL")
    rpmabench("lab", "up", timeout=600)
    start_servers(lab)
    found = json.loads(lab.start("initiator", *verify, "action=check").succeeds(200).stdout)
    print(found)
    assert found["acknowledged"] >= enough
    assert (found["lost"], found["torn"], found["checked"] > 150) == (0, 0, True)
