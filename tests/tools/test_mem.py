# SPDX-License-Identifier: BSD-3-Clause
import ctypes
import json
import os
import re
import signal
import subprocess
import time
from functools import partial

import pytest

from made_up_host import MadeUpHost
from product import LIB, ROOT, RPMABENCH, rpmabench, run
from rpmabench.model.point import STORE_METHODS

SMALL = ["--size", "8M", "--time", "0.02"]
INSTRUCTIONS = {
    "memset": [r"<memset@"],
    **{
        f"memset-{name}": [r"<memset@", rf"\t{name} "] for name in ("clwb", "clflushopt", "clflush")
    },
    "pmem_memset_nodrain": [r"<pmem_memset_nodrain@", r"<pmem_drain@"],
    "pmem_memset-nt": [r"<pmem_memset@"],
}
for width, register in (("avx512", "zmm"), ("avx2", "ymm"), ("sse2", "xmm")):
    store = rf"\tv?mov(dqa\d*|aps) +%{register}\d+,\S*\("
    INSTRUCTIONS |= {width: [store], f"{width}-clwb": [store, r"\tclwb "]}
    INSTRUCTIONS[f"{width}-nt"] = [rf"\tv?movntdq +%{register}", "sfence"]


def small_for(test):
    """The threads of contend must all get a turn on CPUs that they share with other tests."""
    return [*SMALL, "--time", "0.25"] if test == "contend" else SMALL


def results(test, *arguments):
    return json.loads(rpmabench("mem", test, *arguments, *small_for(test), "--json").stdout)


@pytest.mark.parametrize("method", STORE_METHODS)
def test_a_method_has_the_instruction_of_its_name(method):
    symbol = "store_" + method.replace("-", "_")
    code = run("objdump", f"--disassemble={symbol}", LIB / "rpmabench-mem").stdout
    assert [pattern for pattern in INSTRUCTIONS[method] if not re.search(pattern, code)] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "figure"), [("store", "store_gb_s"), ("stream", "triad_gb_s"), ("contend", "sum_gb_s")]
)
def test_each_row_has_a_figure_or_a_cause(test, figure):
    rows = results(test)["results"]
    assert all(row.get("skipped") or row[figure] > 0 for row in rows)
    assert any(figure in row for row in rows)
    table = rpmabench("mem", test, *small_for(test)).stdout.splitlines()
    assert len(table) == len(rows) + 2
    assert test != "store" or {row["method"] for row in rows} == set(STORE_METHODS)


@pytest.mark.slow
@pytest.mark.parametrize("test", ["stream", "contend"])
def test_a_pool_gives_figures(tmp_path, test):
    threads = ["--threads", "1"]
    found = results(test, "--pool", "--path", tmp_path / "pool", *threads)
    assert found["pool"]
    assert all(row.get("triad_gb_s") or row["sum_gb_s"] for row in found["results"])


def test_contention_runs_from_no_nvm_thread_to_all():
    rows = results("contend", "--threads", "1", "--copy", "nvm-dram")["results"]
    assert [(row["nvm_threads"], row["dram_gb_s"] > 0, row["nvm_gb_s"] > 0) for row in rows] == [
        (0, True, False),
        (1, False, True),
    ]


def test_too_little_memory_can_be_a_skipped_row():
    done = rpmabench("mem", "contend", "--size", "100T", "--skip-if-short", "--json")
    assert "is free" in json.loads(done.stdout)["results"][0]["skipped"]


@pytest.mark.parametrize(
    ("siblings", "order", "cores"),
    [
        ("0-1 0-1 2-3 2-3", [0, 2, 1, 3], 2),
        ("0,2 1,3 0,2 1,3", [0, 1, 2, 3], 2),
        ("0-2 0-2 0-2 3 4-5 4-5", [0, 3, 4, 1, 5, 2], 3),
    ],
)
def test_threads_take_cores_before_hyper_threads(tmp_path, monkeypatch, siblings, order, cores):
    """The host may have no hyper-threads, so the one function is called on a made-up /sys."""
    host = MadeUpHost(tmp_path)
    for cpu, own in enumerate(siblings.split()):
        host.write(f"sys/devices/system/cpu/cpu{cpu}/topology", thread_siblings_list=own)
    monkeypatch.setenv("RPMABENCH_SYSROOT", str(tmp_path))
    (source,) = (ROOT / "src").rglob("mem/cpus.c")
    flags = ["-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{ROOT}/src"]
    base = [ROOT / "src/base" / name for name in ("base.c", "clock.c")]
    run("cc", *flags, source, *base, "-o", tmp_path / "cpus.so")
    cpus = (ctypes.c_int * len(order))(*range(len(order)))
    assert ctypes.CDLL(tmp_path / "cpus.so").put_cores_first(cpus, len(order)) == cores
    assert list(cpus) == order


def test_a_plain_file_is_labelled_and_removed(tmp_path):
    assert results("stream", "--pool", "--path", tmp_path / "pool")["memory"] == "a file, not PMem"
    assert list(tmp_path.iterdir()) == []


def test_an_existing_file_is_kept(tmp_path):
    (tmp_path / "mine").write_text("data")
    assert "--overwrite" in rpmabench("mem", "store", "--path", tmp_path / "mine", status=2).stderr
    assert (tmp_path / "mine").read_text() == "data"


def test_more_than_the_free_memory_is_refused():
    assert "is free" in rpmabench("mem", "store", "--size", "100T", status=2).stderr


def test_more_than_the_free_space_is_refused_before_any_is_taken(tmp_path):
    store = ["mem", "store", "--size", "1000T", "--path", tmp_path / "file"]
    assert "has room for" in rpmabench(*store, status=2).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_c_compiles_for_arm64(tmp_path):
    """With this host's headers for the libraries, so it is compiled and not linked."""
    flags = [
        "-D_GNU_SOURCE",
        "-DRB_HAVE_LIBRPMA",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-idirafter/usr/include",
        "-idirafter/usr/include/blkid",
        f"-I{ROOT}/src",
    ]
    sources = sorted((ROOT / "src").rglob("*.c"))
    run("aarch64-linux-gnu-gcc", "-c", *flags, *sources, cwd=tmp_path)
    assert "aarch64" in run("file", tmp_path / "kernels.o").stdout


def test_the_last_caches_are_summed(tmp_path):
    """As on EPYC, where each chiplet has its own. Here that is each CPU, and then all share one."""
    host = MadeUpHost(tmp_path)
    cpus = sorted(os.sched_getaffinity(0))
    environment = os.environ | {"RPMABENCH_SYSROOT": str(tmp_path)}
    # Arrays of 6 MiB are four times one cache, but not four times two.
    stream = ["mem", "stream", "--size", "18M", "--time", "0.01", "--threads", "1", "--json"]
    for shared, caches in ((False, len(cpus[:2])), (True, 1)):
        for cpu in cpus:
            folder = f"sys/devices/system/cpu/cpu{cpu}/cache"
            host.write(f"{folder}/index0", level=1, size="32K", shared_cpu_list=cpu)
            sharers = f"{cpus[0]}-{cpus[-1]}" if shared else cpu
            host.write(f"{folder}/index1", level=3, size="1024K", shared_cpu_list=sharers)
        pinned = ["taskset", "-c", ",".join(map(str, cpus[:2])), RPMABENCH]
        result = json.loads(run(*pinned, *stream, env=environment).stdout)
        assert result["cache_bytes"] == caches << 20
        assert result["results"][0]["by_stream_rules"] == (caches == 1)


def test_the_pages_are_on_the_node_that_was_asked_for():
    node = results("store", "--method", "memset")["numa_node"]
    result = results("store", "--method", "memset", "--memory-node", node)
    assert result["page_share_by_node"] == {str(node): 1}


def test_a_memory_node_that_cannot_be_used_is_refused(tmp_path):
    store = ["mem", "store", "--memory-node"]
    assert "node 1000 has no memory" in rpmabench(*store, 1000, status=2).stderr
    assert "either" in rpmabench(*store, 0, "--path", tmp_path / "new", status=2).stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=str)
def test_an_interrupted_test_removes_the_file_that_it_made(tmp_path, ending):
    path = tmp_path / "scratch"
    command = [RPMABENCH, "mem", "latency", "--path", path, "--size", "1M", "--time", "60"]
    # A test that runs in the background has SIGINT ignored.
    heed = partial(signal.signal, ending, signal.SIG_DFL)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=heed) as running:
        while not (path.exists() and path.stat().st_size):
            assert running.poll() is None
            time.sleep(0.01)
        running.send_signal(ending)
    assert (running.returncode, path.exists()) == (-ending, False)


def test_an_applications_log_is_named_and_left_alone(tmp_path):
    log = (ROOT / "tests/data/release-0.3/logs/tail.region").read_bytes()
    (tmp_path / "log").write_bytes(log)
    error = rpmabench("mem", "store", "--path", tmp_path / "log", *SMALL, status=2).stderr
    assert "holds an application's log" in error
    assert (tmp_path / "log").read_bytes() == log


@pytest.mark.parametrize("option", ["--threads=1", "--node=local", "--method=clwb"])
def test_an_option_that_latency_does_not_take_is_named(option):
    error = rpmabench("mem", "latency", option, status=2).stderr
    assert f"takes no {option.partition('=')[0]}," in error
