# SPDX-License-Identifier: BSD-3-Clause
"""Result folders of an imagined pair: the planner's own job files, and output from a model."""

import json
import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import made_up
from product import rpmabench
from rpmabench.drivers.base import Unavailable
from rpmabench.hosts.steps import Planner
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import About, Histogram, Measurement, Second, State
from rpmabench.model.methods import Flusher
from rpmabench.model.metrics import STREAM_KERNELS
from rpmabench.model.point import STORE_METHODS, Point
from rpmabench.model.rig import Rig
from rpmabench.model.suite import Suite
from rpmabench.plan.needless import Progress
from rpmabench.results import folder as results
from rpmabench.results import run_file, state_file
from rpmabench.suite import pair_file
from rpmabench.util.document import Node
from second_lines import line_of
from stand_in import FACTS

PAIR = """label = "pair"
[initiator]
ssh = "local"
"""
TARGET = """[[target]]
ssh = "local"
address = "127.0.0.{number}"
devdax = "/dev/dax9.9"
fsdax = "/mnt/pmem9"
block = "/dev/nvme9n9"
disk = "/mnt/nvme9"
ddio = "{ddio}"
power_cycle = "false"
"""
FABRIC = {f"has.{name}": "yes" for name in ("nvme", "nvme_rdma", "nvmet_rdma", "ib_read_bw")}
SYNC_US = 40
DISK = {"disk.size_bytes": str(1 << 40), "disk.model": "SSD 9", "disk.file_system": "ext4"}
PERCENTS = (50, 99, 99.9, 99.99, 99.999)
IDLE_US = {"apm": 4, "gpspm": 7, "send": 6, "direct": 1, "nvmeof": 15}


@dataclass
class Load:
    """Latency is the floor, and an exponential wait with the given mean on top."""

    iops: float
    floor_us: float
    wait_us: float
    cpu_pct: float = 0
    # What fio adds to the wire latency. With None, the engine times nothing, as in release 0.2.
    tool_us: float | None = None
    # The length of a stall, by the second in which it comes.
    stalls_us: Mapping[int, float] = field(default_factory=dict)


def log_and_replica_us(point):
    """A tail costs a second flush. A loaded target counts only if its answer is needed."""
    order_us = {"tail": 2, "rotating": 1.5, "checksum": 0.1}[point.commit]
    quorum = point.quorum or point.targets
    waits = quorum > point.targets - (point.busy_targets or point.targets)
    replica_us = 0.3 * (point.targets - 1) + 0.2 * (quorum - 1) + waits * point.cpu_load_pct / 20
    return replica_us + (order_us if point.method == "aof" else 0)


def queue(point, slower=1):
    """A link of 50 Gb/s. An offered load waits as in an M/M/1 queue, or else piles up."""
    sleeps = point.busy_wait_polling == "0"
    wire_us = point.block_size_bytes * 8 / 50_000
    idle_us = IDLE_US[point.persistency] + 6 * sleeps + log_and_replica_us(point)
    idle_us += SYNC_US if point.memory == "disk" else 0
    floor_us = slower * (idle_us + wire_us)
    in_flight = point.threads * point.iodepth
    most = min(1e6 * in_flight / (1.1 * floor_us), 1e6 / max(wire_us, 0.2) / slower)
    iops = min(point.offered_iops or most, most)
    cpu_pct = 1
    if point.flusher is Flusher.CPU:
        cpu_pct = min(iops / 2500, 100 * point.threads) if sleeps else 100 * point.threads
    if not point.offered_iops:
        mean_us = 1e6 * in_flight / most
        return Load(iops, mean_us / 1.1, mean_us - mean_us / 1.1, cpu_pct)
    if iops < point.offered_iops:
        backlog_us = 1e6 * point.runtime_s * (1 - iops / point.offered_iops)
        return Load(iops, backlog_us / 4, backlog_us / 6, cpu_pct)
    return Load(iops, floor_us, 0.05 * floor_us + 1e6 / (most - iops) * iops / most / 2, cpu_pct)


def latency_ns(load, ios):
    def at(percent):
        return round(1000 * (load.floor_us - load.wait_us * math.log(1 - percent / 100)))

    bins, left = Counter(), ios
    for step in range(1, 161):
        share = 1 - 0.92**step
        if count := left - round(ios * (1 - share)):
            bins[str(at(100 * share))] += count
            left -= count
    return {
        "mean": 1000 * (load.floor_us + load.wait_us),
        "max": max(map(int, bins)),
        "percentile": {f"{percent:f}": at(percent) for percent in PERCENTS},
        "bins": bins,
    }


def fio_output(point, load):
    ways = {"read": ["read"], "write": ["write"], "rw": ["read", "write"]}
    ways = ways[point.readwrite.removeprefix("rand")]
    job = {"jobname": "client", "error": 0, "read": {"total_ios": 0}, "write": {"total_ios": 0}}
    for way in ways:
        iops = load.iops / len(ways)
        ios = round(iops * point.runtime_s)
        job[way] = {"total_ios": ios, "iops": iops, "bw_bytes": iops * point.block_size_bytes}
        job[way] |= {"runtime": 1000 * point.runtime_s, "lat_ns": latency_ns(load, ios)}
        if point.offered_iops:
            job[way]["clat_ns"] = latency_ns(Load(iops, IDLE_US[point.persistency], 0.3), ios)
    return json.dumps({"jobs": [job]}, indent=1)


def engine_samples(point, load):
    """What the engine prints: its wire latencies, and a histogram for each second."""
    wire = latency_ns(Load(load.iops, load.floor_us - load.tool_us, load.wait_us), 10_000)
    counts = " ".join(f"{ns}={count}" for ns, count in wire["bins"].items())
    lines = [f"wire job=1 wait_ns=9 total_ns=10 sum_ns={round(10_000 * wire['mean'])} {counts}"]
    usual = {int(ns): count for ns, count in latency_ns(load, round(load.iops))["bins"].items()}
    for start_s in range(round(point.runtime_s)):
        bins = Counter(usual)
        if start_s in load.stalls_us:
            bins[round(1000 * load.stalls_us[start_s])] += point.threads * point.iodepth
        lines.append(line_of(Second(start_s, 1, Histogram.of(bins))))
    return "\n".join(lines) + "\n"


def write_fault(here, point, load):
    """Commits pause for 0.4 ms at a kill, and 2 ms at a silence. Catching up takes 1.5 s."""
    start_ms, target = round(1000 * (point.fault_at_s or point.runtime_s / 3)), point.targets
    pause_us = 400 if point.fault == "end" else 2000
    by_the_run = [f"{start_ms} target{target} fault"]
    by_the_client = [f"member {start_ms + 20} {target} lost", f"pause {1000 * pause_us}"]
    if point.fault_for_s:
        back_ms = start_ms + round(1000 * point.fault_for_s)
        by_the_run.append(f"{back_ms} target{target} back")
        by_the_client.append(f"member {back_ms + 300} {target} joining")
        by_the_client.append(f"member {back_ms + 1800} {target} live")
    stalled = replace(load, tool_us=0.25, stalls_us={start_ms // 1000: pause_us})
    (here / "client.samples").write_text(engine_samples(point, stalled) + "\n".join(by_the_client))
    (here / "events").write_text("\n".join(by_the_run))


def mem_latency(point):
    """Caches of 32 KiB, 1 MiB and 8 MiB, before DRAM of 90 ns or PMem of 300 ns."""
    far_ns, most_gb_s = (90, 60) if point.memory == "dram" else (300, 8)
    if point.test == "idle-latency":
        for cache_bytes, ns in ((32 << 10, 1.2), (1 << 20, 4), (8 << 20, 20)):
            if point.values["working_set_bytes"] <= cache_bytes:
                return {"latency_ns": ns}
        return {"latency_ns": far_ns, "latency_p99_ns": 2 * far_ns, "latency_p99.9_ns": 4 * far_ns}
    if point.test == "loaded-latency":
        share = point.values["traffic_pct"] / 100
        gb_s = most_gb_s * share / (2 if point.values["traffic"] == "write" else 1)
        return {"traffic_gb_s": gb_s, "latency_ns": far_ns / (1 - 0.7 * share**3)}
    method_ns = 10 * len(point.values["persist_method"])
    return {"persist_ns": far_ns + point.values["persist_bytes"] / 8 + method_ns}


def mem_result(point):
    """Each thread moves 2 GB/s, until PMem is full at 8 or DRAM at 60."""
    if point.test.endswith("-latency"):
        return mem_latency(point)
    gb_s = min(2 * point.threads, 60 if point.memory == "dram" else 8)
    if point.test == "store":
        slowness = 1 + STORE_METHODS.index(point.store_method) / 10 + (point.node == "remote")
        return {"store_gb_s": gb_s / slowness}
    if point.test == "stream":
        gb_s *= 1 - 0.1 * point.pool + 0.3 * (point.stores != "ordinary")
        rates = {f"{kernel}_gb_s": gb_s for kernel in STREAM_KERNELS}
        return rates | {"by_stream_rules": Point.size_bytes not in point}
    dram, nvm = [3] * (point.threads - point.nvm_threads), [1] * point.nvm_threads
    timeline = {"dram_gb_s": [[x] * 5 for x in dram], "nvm_gb_s": [[x] * 5 for x in nvm]}
    sums = {"dram_gb_s": sum(dram), "nvm_gb_s": sum(nvm), "sum_gb_s": sum(dram + nvm)}
    return sums | {"timeline": timeline | {"interval_s": 1}}


def write_output(here, point, load):
    if point.tool == "mem":
        (here / "client.out").write_text(json.dumps({"results": [mem_result(point)]}))
        return
    if point.local_threads:
        local = {"timeline_gb_s": [min(1.5 * point.local_threads, 5)], "interval_s": 1}
        (here / "load.out").write_text(json.dumps({"results": [local]}))
    if point.tool != "fio":
        values = {"lat_mean_us": 0.9 * load.floor_us, "lat_p99.9_us": 1.5 * load.floor_us}
        values["bw_gbit_s"] = load.iops * point.block_size_bytes * 8 / 1e9
        (here / "client.out").write_text(made_up.output(point.values, made_up.DEFAULTS | values))
        return
    (here / "client.out").write_text(fio_output(point, load))
    ticks = 3
    if load.tool_us is not None:
        (here / "client.samples").write_text(engine_samples(point, load))
        ticks = round(2 * point.runtime_s) + 1
    if point.fault:
        write_fault(here, point, load)
    if point.reopen:
        (here / "client.samples").write_text(f"open {1_000_000 + point.size_bytes // 5}\n")
    samples = [f"cpu {n / 2} {load.cpu_pct * n / 2} 0 0 0 0 0 0\n" for n in range(ticks)]
    (here / "server.samples").write_text("".join(samples))


def result(folder, *arguments, model=queue, repeats=1, noise=0, ddio="off", facts=(), **about):
    """As `rpmabench run ARGUMENTS` would leave it, with points skipped as that skips them."""
    folder.mkdir()
    planned = json.loads(rpmabench("run", *arguments, "--dry-run", "--json").stdout)
    suite = Suite.from_json(Node(planned["suite"]))
    numbers = range(1, 1 + max(point.targets for point in suite.points.values()))
    targets = "".join(TARGET.format(number=number, ddio=ddio) for number in numbers)
    (folder / "pair.toml").write_text(PAIR + targets)
    pair = replace(pair_file.load(str(folder / "pair.toml")), may_cut_power=True)
    hosts = {
        host.name: HostFacts.of(
            FACTS | FABRIC | DISK | {"local_address": f"127.0.0.{n}"} | dict(facts)
        )
        for n, host in enumerate(pair.hosts, 1)
    }
    usual = {"label": folder.name, "emulated": False, "version": "0.2.0", "end": "later"}
    usual |= {"start": "2026-01-05T02:00:00+00:00", "command": ("rpmabench", "run", *arguments)}
    run = About(suite=suite, repeats=repeats, pair=pair, hosts=hosts, **usual | about)
    run_file.write(folder, run)
    planner, progress = Planner(Rig(pair, hosts), folder, 1), Progress()
    chance = random.Random(folder.name)
    for repeat in range(1, repeats + 1):
        for name, point in suite.points.items():
            here = results.point_folder(folder, name, repeat)
            here.mkdir(parents=True)
            state = {"state": State.DONE}
            try:
                prepared = planner.prepare(name, point)
                if needless := progress.needless(point, repeat):
                    raise Unavailable(needless.cause, needless.skip)
            except Unavailable as cause:
                state = {"state": State.SKIPPED, "cause": str(cause), "skip": cause.skip}
            else:
                state["conditions"] = prepared.conditions
                for side in prepared.step.sides:
                    for file, text in side.files.items():
                        (here / file).write_text(text)
                write_output(here, point, model(point, chance.gauss(1, noise)))
            state_file.write(here, Measurement(repeat=repeat, ran=point, **state))
            if point.round or point.offered_iops:
                progress.add(point, results.read_measurement(folder, run, name, repeat))
    return folder
