# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench mem latency`, the suite that runs it, and its JSON as a run."""

import json
import os
import re
from pathlib import Path

import pytest

from bench import memory as bench
from bench.harness import Bench
from made_up_host import MadeUpHost
from product import LIB, RPMABENCH, rpmabench, run
from rpmabench.cli import export
from rpmabench.drivers import mem
from rpmabench.model.media import Memory
from rpmabench.results import any_folder, mem_json
from rpmabench.suite import pair_file
from rpmabench.util.inputs import InputError

BRIEF = ["--time", "0.01"]


def document(*arguments, **options):
    return json.loads(rpmabench("mem", "latency", *BRIEF, *arguments, "--json", **options).stdout)


def rows(*arguments):
    return document(*arguments)["results"]


def test_size_picks_one_working_set(tmp_path):
    for where in (
        [],
        ["--path", tmp_path / "file"],
        ["--memory-node", document("--size=4K")["numa_node"]],
    ):
        (row,) = rows("--size", "48K", *where)
        assert row["size_bytes"] == 48 << 10
        assert row["latency_ns"] > 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_chase_is_one_cycle_through_every_line_in_no_order(tmp_path):
    """A file keeps the pointers. The lowest of them is the address of its first line."""
    path = tmp_path / "file"
    path.touch()
    rows("--size", "256K", "--path", path, "--overwrite")
    pointers = memoryview(path.read_bytes()).cast("Q")[:: 64 // 8].tolist()
    following = [(pointer - min(pointers)) // 64 for pointer in pointers]
    line, seen = 0, set()
    while line not in seen:
        seen.add(line)
        line = following[line]
    assert len(seen) == 4096
    assert len({after - line for line, after in enumerate(following)}) > 2000


@pytest.mark.slow
def test_the_sweep_runs_from_a_page_to_far_past_the_last_cache():
    found = document()
    sizes = [row["size_bytes"] for row in found["results"]]
    assert sizes[:4] == [4096, 6144, 8192, 12288]
    assert sizes[-1] >= 8 * found["cache_bytes"]
    # Any CPU's first cache is faster than its clock, and no percentile has too few samples.
    assert set(found["results"][0]) == {"size_bytes", "latency_ns"}
    assert not any("latency_p99.99_ns" in row for row in found["results"][-1:])
    for row in found["results"]:
        tail = [value for name, value in row.items() if name.startswith("latency_p")]
        assert tail == sorted(tail)


@pytest.mark.slow
def test_loaded_latency_has_reads_and_writes_from_no_traffic_to_all(tmp_path):
    """With an empty /sys, each CPU counts as a core."""
    environment = os.environ | {"RPMABENCH_SYSROOT": str(tmp_path)}
    found = document("--loaded", "--size=8M", "--threads=1", env=environment)["results"]
    assert [(row["traffic"], row["traffic_pct"]) for row in found] == [
        (kind, pct) for kind in ("read", "write") for pct in (0, 5, 10, 20, 40, 60, 80, 100)
    ]
    assert all(row["latency_ns"] > 0 for row in found)
    assert all(row["traffic_gb_s"] == 0 for row in found if row["traffic_pct"] == 0)
    assert {row["traffic"] for row in found if row["traffic_gb_s"] > 0} == {"read", "write"}


def test_traffic_never_shares_the_core_of_the_chase(tmp_path):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    for cpu in cpus:
        folder = f"sys/devices/system/cpu/cpu{cpu}/topology"
        MadeUpHost(tmp_path).write(folder, thread_siblings_list=f"{cpus[0]}-{cpus[-1]}")
    pinned = ["taskset", "-c", ",".join(map(str, cpus)), RPMABENCH, "mem", "latency", "--loaded"]
    done = run(*pinned, env=os.environ | {"RPMABENCH_SYSROOT": str(tmp_path)})
    assert "over the 0 CPUs beside the chase's core" in done.stdout


def test_each_way_to_persist_has_a_time_for_each_size():
    found = rows("--persist", "--size", "1M")
    assert [(row["method"], row["persist_bytes"]) for row in found] == [
        (method, size) for method in mem.PERSIST_METHODS for size in (64, 256, 4096)
    ]
    assert all(row.get("skipped") or row["persist_ns"] > 0 for row in found)
    assert any("persist_ns" in row for row in found)


@pytest.mark.parametrize("method", mem.PERSIST_METHODS)
def test_a_way_to_persist_has_its_instruction_and_then_waits(method):
    own = {"non-temporal": r"\tmovntdq ", "pmem_persist": "<pmem_persist@"}
    symbol = "persist_" + method.replace("-", "_")
    code = run("objdump", f"--disassemble={symbol}", LIB / "rpmabench-mem").stdout
    assert re.search(own.get(method, rf"\t{method} ") + ".*mfence", code, re.DOTALL)


@pytest.mark.parametrize(
    "arguments",
    [
        "latency --loaded --persist",
        "store --loaded",
        "latency --traffic read",
        "latency --threads 2",
        "latency --persist --bytes 100",
        "latency --persist --bytes 8K --size 4K",
        "latency --persist --method clfush --size 4K",
    ],
)
def test_options_that_would_be_ignored_are_refused(arguments):
    assert rpmabench("mem", *arguments.split(), status=2).stdout == ""


def test_the_suite_runs_on_this_host_with_no_pair(tmp_path):
    (tmp_path / "suite.toml").write_text(
        '[defaults]\ntool = "mem"\nmemory = "dram"\nruntime = "20ms"\nsize = "4M"\n'
        'working_set = "64K"\n[axes.test]\n'
        'values = ["idle-latency", "persist-latency"]\n'
        '[[figure]]\naxis = "test"\nmetrics = ["latency_ns", "persist_ns"]\n'
    )
    rpmabench("run", tmp_path / "suite.toml", "--pair", "local", "--out", tmp_path / "out")
    idle, persist = export.rows_of(any_folder.read(tmp_path / "out"))
    assert (idle["working_set_bytes"], persist["persist_bytes"]) == (65536, 64)
    assert idle["latency_ns"] > 0
    assert persist["persist_ns"] > 0


def test_dram_comes_from_the_points_node_or_else_the_targets(tmp_path):
    (tmp_path / "pair.toml").write_text(
        '[target]\nssh = "local"\nmemory_node = 2\nfsdax = "/mnt"\n'
    )
    target = pair_file.read(tmp_path / "pair.toml", needs_link=False).target
    assert "--memory-node=2" in mem.command([], Memory.DRAM, target)
    assert "--memory-node=0" in mem.command([], Memory.DRAM, target, 0)
    assert "--memory-node=2" not in mem.command([], Memory.FSDAX, target)


@pytest.mark.parametrize(
    ("arguments", "axis", "metric"),
    [
        ("store --method memset --threads 1", "threads", "store_gb_s"),
        ("stream --threads 1", "threads", "triad_gb_s"),
        ("contend --threads 1", "nvm_threads", "sum_gb_s"),
        ("latency", "working_set_bytes", "latency_ns"),
        ("latency --persist", "persist_bytes", "persist_ns"),
    ],
)
def test_the_json_of_each_test_reads_as_a_run(tmp_path, arguments, axis, metric):
    text = rpmabench("mem", *arguments.split(), *BRIEF, "--size=1M", "--json").stdout
    (tmp_path / "a.json").write_text(text)
    (tmp_path / "b.json").write_text(text, "utf-16")
    assert mem_json.is_mem_json(tmp_path)
    found = mem_json.read(tmp_path)
    (figure,) = found.about.suite.figures
    assert (figure.axis, metric in figure.metrics) == (axis, True)
    drawn = [point for series in figure.series for point in series.points.values()]
    assert sorted(found.samples(point, metric) for point in drawn) == sorted(
        [row[metric]] * 2 for row in json.loads(text)["results"] if metric in row
    )


def test_two_nodes_are_two_lines_and_damage_is_named(tmp_path):
    loaded = {
        "traffic": "read",
        "threads": 3,
        "traffic_pct": 5,
        "traffic_gb_s": 2,
        "latency_ns": 90,
    }
    made = {"format": 1, "test": "latency", "memory": "DRAM", "cache_bytes": 1, "results": [loaded]}
    for node in (0, 2):
        (tmp_path / f"{node}.json").write_text(json.dumps(made | {"numa_node": node}))
    (tmp_path / "cut.json").write_text(json.dumps(made)[:30])
    found = mem_json.read(tmp_path)
    (figure,) = found.about.suite.figures
    assert [series.family for series in figure.series] == ["memory_node=0", "memory_node=2"]
    assert [problem.split(":")[0] for problem in found.problems] == ["cut.json"]
    assert not mem_json.is_mem_json(tmp_path / "cut.json")
    with pytest.raises(InputError, match="holds no result"):
        mem_json.read(tmp_path / "cut.json")


def test_the_benchmark_finds_a_step_where_a_cache_ends():
    curve = {8: 1.0, 16: 1.0, 32: 1.3, 48: 3.5, 64: 4.0, 256: 4.0}
    assert bench.step_bytes(curve, 8, 256) == 32


@pytest.mark.parametrize(
    ("peer_factor", "l2_kib", "holds"), [(1.04, 512, True), (1.1, 512, False), (1, 2048, False)]
)
def test_the_benchmark_fails_on_another_latency_or_a_misplaced_step(
    monkeypatch, peer_factor, l2_kib, holds
):
    ours = {1 << n: 1 if n <= 15 else 4 if n <= 19 else 90 for n in range(12, 29)}
    theirs = {size: ns * peer_factor for size, ns in ours.items()}
    monkeypatch.setattr(bench.os, "sched_setaffinity", lambda *_: None)
    monkeypatch.setattr(bench, "caches_of", lambda _: {"L1": 32 << 10, "L2": l2_kib << 10})
    monkeypatch.setattr(bench, "our_curve", lambda *_: ours)
    monkeypatch.setattr(bench, "lmbench_curve", lambda *_: theirs)
    judged = Bench(Path(), 2, Path("lat_mem_rd"))
    assert len(list(bench.latency_table(judged))) == 4
    assert (not judged.missed) == holds
