# SPDX-License-Identifier: BSD-3-Clause
"""The four engines on real verbs: old job files, old peers, and data that comes back right."""

import itertools
import re

import pytest
from guests import MEMORY, METHODS, OURS, TARGET, finish
from health import other_lab

from product import LIB, ROOT

TRANSPORTS = ["librpma", "verbs"]
VERIFY = {"verify": "crc32c", "verify_fatal": 1}
DEEP = {"iodepth": 32, "iodepth_batch_submit": 16, "iodepth_batch_complete_max": 32}

EVERY_CASE = [
    (*case, kind, numjobs)
    for case in itertools.product(
        METHODS, ["read", "randread", "write", "randwrite"], MEMORY, ["256", "256k"]
    )
    for kind, numjobs in [("lat", 1), ("bw", 1), ("bw", 4)]
]


@pytest.mark.default_cases(
    "apm-read-dram-256-lat-1",
    "apm-randread-devdax-256k-bw-4",
    "apm-randwrite-fsdax-256-bw-1",
    "gpspm-write-dram-256k-lat-1",
    "gpspm-randwrite-devdax-256-bw-4",
)
@pytest.mark.parametrize(("method", "rw", "memory", "block", "kind", "numjobs"), EVERY_CASE)
def test_old_job_files_run_unchanged(lab, request, method, rw, memory, block, kind, numjobs):
    if memory == "fsdax":
        request.getfixturevalue("needs_paging")
    files = ROOT / "tests/data/old-jobs"
    variables = {
        "serverip": TARGET,
        "numjobs": numjobs,
        "readwrite": rw,
        "blocksize": block,
        "ramp_time": 0,
        "runtime": "300ms",
        "direct_write_to_pmem": int(memory != "dram"),
        "filename": MEMORY[memory],
        "filename_format": "/mnt/pmem/file.$jobnum",
        "iodepth": 2,
        "busy_wait_polling": int(block == "256"),
    }
    fio = ["env", *(f"{k}={v}" for k, v in variables.items()), *OURS, "--output-format=json"]
    suffix = "-fsdax" if (method, memory) == ("apm", "fsdax") else ""
    server = lab.start("target", *fio, files / f"{method}-server{suffix}.fio")
    client = lab.start("initiator", *fio, files / f"{method}-client-{kind}.fio")
    job = finish(client, server)
    lab.sh("target", "rm -f /mnt/pmem/file.* /mnt/pmem/region")
    assert job[rw.removeprefix("rand")]["total_ios"] >= numjobs
    assert len(server.jobs) == numjobs


@pytest.mark.default_cases("apm-librpma", "gpspm-verbs")
@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("method", METHODS)
def test_our_client_with_an_old_server(lab, old_fio, method, transport):
    server = lab.server(
        method, fio=old_fio, create_serialize=0, iodepth=8, time_based=1, runtime=99
    )
    client = lab.client(method, transport=transport, io_size="1m", **DEEP)
    assert client.succeeds().jobs[0]["write"]["total_ios"] == 256
    if method == "apm":
        server.signal("INT")  # with time_based, the old APM server outlives its client
    else:
        server.succeeds()


@pytest.mark.default_cases("apm-verbs", "gpspm-librpma")
@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("method", METHODS)
def test_an_old_client_with_our_server(lab, old_fio, method, transport):
    server = lab.server(method, transport=transport, iodepth=32).await_text("listening")
    pattern = {"buffer_pattern": f'"old {method} {transport}"', "scramble_buffers": 0, "size": "1m"}
    lab.client(method, fio=old_fio, create_serialize=0, **pattern, **DEEP).succeeds()
    server.succeeds()
    check = {"verify": "pattern", "verify_pattern": pattern["buffer_pattern"], "size": "1m"}
    server = lab.server(method)
    assert (
        finish(lab.client(method, rw="read", **check, **DEEP), server)["read"]["total_ios"] == 256
    )


def test_apm_refuses_an_old_pmem_server_without_direct_write(lab, old_fio):
    lab.server("apm", fio=old_fio, create_serialize=0, direct_write_to_pmem=0)
    lab.client("apm").fails("direct_write_to_pmem=0")


SHAPES = {
    "random at depth 32": {"size": "2m", **DEEP},
    "sequential that wraps": {"rw": "write", "size": "400k", "io_size": "2m", **DEEP},
    "mixed sizes and reads": {"rw": "randrw", "bssplit": "512/30:4k/50:68k/20", **DEEP},
    "depth 1024": {"bs": "1k", "size": "2m", "iodepth": 1024, "iodepth_batch_submit": 1024},
    "fsync in processes": {"flush": "fsync", "fsync": 8, "size": "512k", "thread": 0, "sync": 1},
    "split writes": {"bs": "256k", "split": "32k", "flush": "each", "iodepth": 4},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("method", METHODS)
def test_data_verifies(lab, method, shape):
    # Each method meets both transports, and each transport meets the other as its peer.
    turn = list(SHAPES).index(shape) + METHODS.index(method)
    polling = ["1", "0", "adaptive"][turn % 3]
    server = lab.server(method, transport=TRANSPORTS[turn // 2 % 2], busy_wait_polling=polling)
    client = lab.client(method, transport=TRANSPORTS[turn % 2], **VERIFY, **SHAPES[shape])
    job = finish(client, server)
    assert job["write"]["total_ios"] > 0
    assert job["read"]["total_ios"] > 0


@pytest.mark.default_cases("apm-librpma-batch-4-68", "gpspm-verbs-batch-4-4")
@pytest.mark.parametrize(
    ("method", "transport", "flush", "flushes", "doorbells"),
    [
        ("apm", "librpma", "batch", 4, 68),
        ("gpspm", "verbs", "batch", 4, 4),
        ("gpspm", "verbs", "each", 64, 4),
        ("apm", "verbs", "none", 0, 4),
    ],
)
def test_a_batch_has_one_flush(lab, method, transport, flush, flushes, doorbells):
    server = lab.server(method)
    batches = {"iodepth": 16, "iodepth_batch_submit": 16, "iodepth_low": 0, "io_size": "256k"}
    batches |= {"iodepth_batch_complete_min": 16, "iodepth_batch_complete_max": 16}
    client = lab.client(method, transport=transport, flush=flush, counters=1, **batches)
    finish(client, server)
    counters = client.counters
    assert (counters["ios"], counters["flushes"], counters["doorbells"]) == (64, flushes, doorbells)


@pytest.mark.default_cases("librpma")
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_lone_gpspm_write_is_its_own_request(lab, transport):
    server = lab.server("gpspm", transport=transport)
    job = {"sync": 1, "size": "1m", "bssplit": "512/30:4k/50:68k/20", "counters": 1}
    client = lab.client("gpspm", transport="verbs", **job, **VERIFY)
    writes = finish(client, server)["write"]["total_ios"]
    counters = client.counters
    assert (counters["work_requests"], counters["flushes"]) == (counters["ios"], writes)


def test_counters_cover_the_ramp(lab):
    server = lab.server("apm")
    timing = {"time_based": 1, "ramp_time": "300ms", "runtime": "300ms"}
    client = lab.client("apm", sync=1, counters=1, **timing)
    measured = finish(client, server)["write"]["total_ios"]
    counters = client.counters
    assert counters["flushes"] == counters["ios"] > measured


def test_each_job_has_its_own_range(lab):
    jobs = {"numjobs": 3, "thread": 0}
    server = lab.server("gpspm", size="260k", busy_wait_polling=0, **jobs)
    finish(lab.client("gpspm", rw="write", buffer_pattern="0x5a", size="4k", **jobs), server)
    server = lab.server("gpspm", size="1m")
    starts = {"rw": "read:256k", "io_size": "12k", "verify": "pattern", "verify_pattern": "0x5a"}
    assert finish(lab.client("gpspm", **starts), server)["read"]["total_ios"] == 3


@pytest.mark.parametrize("memory", ["devdax", "fsdax"])
def test_unequal_ranges_keep_each_others_data(lab, request, memory):
    if memory == "fsdax":
        request.getfixturevalue("needs_paging")

    def fio(side):
        engine = [f"--ioengine=librpma_gpspm_{side}", f"--serverip={TARGET}"]
        return [*OURS, "--output-format=json", "--thread", *engine]

    def pair(server_jobs, client_jobs):
        target = [f"--filename={MEMORY[memory]}", "--busy_wait_polling=0", *server_jobs]
        server = lab.start("target", *fio("server"), *target)
        client = lab.start("initiator", *fio("client"), *client_jobs)
        finish(client, server)

    def fill(name, byte):
        return [f"--name={name}", "--rw=write", "--bs=64k", f"--buffer_pattern={byte}"]

    whole = ["--name=whole", "--size=1m"]
    pair(whole, fill("whole", "0x11"))
    ranges = ["--name=a", "--size=256k", "--offset=128k"]
    ranges += ["--name=b", "--size=64k", "--name=c", "--size=128k"]
    pair(ranges, fill("a", "0xaa") + fill("b", "0xbb") + fill("c", "0xcc"))
    layout = [("11", 128), ("aa", 256), ("bb", 64), ("cc", 128), ("11", 448)]
    expected = lab.share / "expected"
    expected.write_bytes(b"".join(bytes.fromhex(byte) * kib * 1024 for byte, kib in layout))
    dump = "import mmap, os, sys; sys.stdout.buffer.write("
    dump += "mmap.mmap(os.open(sys.argv[1], os.O_RDWR), int(sys.argv[2]))[: 1 << 20])"
    mapped = 2 << 20 if memory == "devdax" else 1 << 20
    lab.sh("target", f"/usr/bin/python3 -Sc '{dump}' {MEMORY[memory]} {mapped} | cmp - {expected}")
    lab.sh("target", f"rm -f {MEMORY['fsdax']}")


def test_the_client_may_start_first_and_nothing_is_left_on_disk(lab):
    listing = "ls -A /tmp"
    before = [lab.sh(host, listing) for host in ("target", "initiator")]
    log = lab.share / "latency"
    timed = {"ramp_time": "200ms", "runtime": "500ms", "time_based": 1, "write_lat_log": log}
    client = lab.client("apm", sync=1, **timed, **VERIFY).await_text("waiting for a server")
    job = finish(client, lab.server("apm", "dram"))
    assert [lab.sh(host, listing) for host in ("target", "initiator")] == before
    assert len((lab.share / "latency_lat.1.log").read_text().splitlines()) >= 5
    assert job["write"]["clat_ns"]["mean"] > job["write"]["lat_ns"]["mean"] / 2


def test_an_offered_load_is_kept_and_timed_from_its_schedule(lab):
    server = lab.server("gpspm", busy_wait_polling=0, tos=104)
    load = {"arrival_rate": 40, "iodepth": 8, "number_ios": 40, "tos": 104}
    writes = finish(lab.client("gpspm", **load), server)["write"]
    assert writes["total_ios"] >= 40
    assert writes["runtime"] >= 39 * 25
    assert writes["lat_ns"]["mean"] > writes["clat_ns"]["mean"] > 0


def test_a_guest_that_is_not_allowed_cannot_take_the_clients_place(lab):
    """Here the initiator's guest is the stranger, and the real client runs beside the server."""
    server = lab.server("gpspm", busy_wait_polling=0, allow=TARGET).await_text("listening")
    lab.client("gpspm").fails("does not allow this host")
    client = lab.fio("target", "librpma_gpspm_client", OURS, {"rw": "write", "io_size": "64k"})
    assert finish(client, server)["write"]["total_ios"] == 16
    assert server.stderr.count("turned 192.0.2.2 away") == 1
    assert f"{TARGET} connected" in server.stderr


@pytest.mark.full
def test_a_region_on_the_node_with_no_cpu():
    with other_lab("--cpuless-node") as lab:
        assert lab.sh("target", "cat /sys/devices/system/node/node1/cpulist").strip() == ""
        fio = ["env", f"LD_LIBRARY_PATH={LIB}", "fio"]  # so that the process is fio itself
        server = lab.server("apm", "dram", fio=fio, size="32m", memory_node=1)
        server.await_text("all 1024 sampled pages of the region are on node 1")
        maps = lab.sh("target", f"cat /proc/{server.pid}/numa_maps")
        assert sum(int(pages) for pages in re.findall(r" anon=.* N1=(\d+)", maps)) >= 8192
        finish(lab.client("apm", number_ios=10), server)
        lab.server("apm", "dram", size="540m", memory_node=1).fails("not on node 1", timeout=90)
