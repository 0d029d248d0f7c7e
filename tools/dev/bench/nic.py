# SPDX-License-Identifier: BSD-3-Clause
"""What the engines cost on the NIC of known latency (tests/nic), as ratios to the old engines."""

import argparse
import csv
import itertools
import json
import os
import re
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench import disk, pause, wire
from rpmabench.stats.intervals import of_ratio
from rpmabench.util.table import markdown_table

LATENCY_NS = 2000
# A poll of this NIC takes tens of ns, and any one latency ends just before a poll of one contender
# and just after one of another. So the rounds' latencies are spread evenly over this width.
LATENCY_SPREAD_NS = 120
COUNTED_IOS = 20_000
TIMED_IOS = 20_000
KEPT_SHARE = 0.99
OFFERED_RATES = (300_000, 1_000_000)
OFFERED_TOLERANCE = 0.02
OLD = "old"
TRANSPORTS = ("librpma", "verbs")
CONTENDERS = (OLD, *TRANSPORTS)

Options = Mapping[str, str | int]

# As in the published report's jobs. Nothing is sent to the address.
COMMON: Options = {
    "serverip": "127.0.0.1",
    "thread": 1,
    "create_serialize": 0,
    "bs": "4k",
    "disable_clat": 1,
    "lat_percentiles": 1,
}
BATCHES: Options = {
    "iodepth": 32,
    "iodepth_batch_submit": 16,
    "iodepth_batch_complete_min": 16,
    "iodepth_batch_complete_max": 16,
}


class Limits(NamedTuple):
    """The highest ratio to the old engines that each transport aims for."""

    librpma: float
    verbs: float


@dataclass(frozen=True)
class Job:
    title: str
    options: Options
    instruction_limits: Limits
    nic: Options = field(default_factory=dict)


def client(method: str, readwrite: str, more: Options) -> Options:
    return {"ioengine": f"librpma_{method}_client", "rw": readwrite, **more}


def server(polling: int) -> Options:
    memory: Options = {"filename": "malloc", "size": "1m", "iodepth": 16}
    return {"ioengine": "librpma_gpspm_server", "busy_wait_polling": polling, **memory}


LONE, BATCHED, SERVING = Limits(1.02, 0.97), Limits(0.86, 0.815), Limits(1.00, 0.90)
BY_NIC = Limits(1.005, 0.97)  # on librpma, what rounds to 1.00
ADDED_NS = Limits(1.05, 0.90)
JOBS = (
    Job("read, sync=1", client("apm", "randread", {"sync": 1}), BY_NIC),
    Job("APM write, sync=1", client("apm", "randwrite", {"sync": 1}), BY_NIC),
    Job("GPSPM write, sync=1", client("gpspm", "randwrite", {"sync": 1}), LONE),
    Job("APM write, depth 2", client("apm", "randwrite", {"iodepth": 2}), LONE),
    Job("APM, depth 32 in batches of 16", client("apm", "randwrite", BATCHES), BATCHED),
    Job("GPSPM, depth 32 in batches of 16", client("gpspm", "randwrite", BATCHES), BATCHED),
    Job("GPSPM server, spinning", server(1), SERVING),
    Job("GPSPM server, sleeping", server(0), SERVING, {"NIC_MUST_SLEEP": 1}),
)
APPEND_LIMIT = 1.25
# A checksum cannot cost less: the CPU's CRC instruction takes 8 bytes of the 4 KiB.
BARE_CRC_INSTRUCTIONS = 4096 // 8
APPEND_MODES = {"hw": "apm", "sw": "gpspm"}
APPEND_SHAPES: Mapping[str, Options] = {"sync=1": {"sync": 1}, "batches of 16": BATCHES}
COMMITS = ("tail", "rotating", "checksum")
THREE_TARGETS = "127.0.0.1,127.0.0.2,127.0.0.3"
FURTHER_TARGET_INSTRUCTIONS = Limits(900, 650)
QUORUM_INSTRUCTIONS = 400
SEND_LIMIT = 1.2  # of GPSPM's instructions
EADR_LIMITS = {"an append without eADR": 0.6, "a plain APM write": 1.15}


class Outcome(NamedTuple):
    write_iops: float
    stderr: str


@dataclass(frozen=True)
class Bench:
    build: Path
    old_fio: Path
    rounds: int
    missed: list[str] = field(default_factory=list)

    def run(
        self, contender: str, options: Options, nic: Options, under: Sequence[str] = ()
    ) -> Outcome:
        """Every contender meets the same peer, which by default speaks the old protocol."""
        settings = {
            "LD_PRELOAD": self.build / "tests/libnic.so",
            "LD_LIBRARY_PATH": self.build / "lib/rpmabench",
            "NIC_OLD_SERVER": 1,
            **nic,
        }
        fio = [str(self.old_fio)] if contender == OLD else ["fio"]
        own = {} if contender == OLD else {"transport": contender}
        # fio knows an engine's options only after the engine.
        job_options = {"ioengine": options["ioengine"], **COMMON, **options, **own}
        words = [f"--{key}={value}" for key, value in job_options.items()]
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [*under, *fio, "--output-format=json", "--name=job", *words],
                env=os.environ | {key: str(value) for key, value in settings.items()},
                cwd=folder,
                capture_output=True,
                text=True,
                timeout=300,
                check=False,
            )
        if done.returncode:
            sys.exit(f"fio failed for {contender}:\n{done.stdout[:1000]}{done.stderr}")
        job = json.loads(done.stdout[done.stdout.index("{") :])["jobs"][0]
        return Outcome(job["write"]["iops"], done.stderr)

    def instructions(self, contender: str, options: Options, nic: Options) -> float:
        """For one I/O or request, in the whole process. The NIC starts and stops the count."""
        callgrind = ["valgrind", "--tool=callgrind", "--instr-atstart=no"]
        options = {**options, "number_ios": COUNTED_IOS}
        nic = {**nic, "NIC_REQUESTS": COUNTED_IOS + 1}
        said = self.run(contender, options, nic, callgrind).stderr
        collected = re.search(r"Collected : ([1-9]\d*)", said)
        if not collected:
            sys.exit("callgrind printed no count")
        return int(collected[1]) / COUNTED_IOS

    def judge(self, what: str, value: float, limit: float) -> str:
        if value <= limit:
            return ""
        self.missed.append(what)
        return f", over {limit:.4g}"

    def instruction_row(self, job: Job) -> list[str]:
        old = self.instructions(OLD, job.options, job.nic)
        cells = [job.title, f"{old:.0f}"]
        for transport, limit in zip(TRANSPORTS, job.instruction_limits, strict=True):
            own = self.instructions(transport, job.options, job.nic)
            verdict = self.judge(f"instructions of {job.title} on {transport}", own / old, limit)
            cells.append(f"{own:.0f}: {own / old:.3f}{verdict}")
        return cells

    def append_row(self, mode: str, shape: str, transport: str) -> list[str]:
        """Against a sequential durable write of the same shape, to a server of today's protocol."""
        options, nic = APPEND_SHAPES[shape], {"NIC_OLD_SERVER": 0}
        plain = self.instructions(transport, client(APPEND_MODES[mode], "write", options), nic)
        cells = [f"{mode}, {shape}, {transport}", f"{plain:.0f}"]
        for commit in COMMITS:
            append = client("aof", "write", {**options, "mode": mode, "commit": commit})
            own = self.instructions(transport, append, nic)
            limit = APPEND_LIMIT + (BARE_CRC_INSTRUCTIONS / plain if commit == "checksum" else 0)
            verdict = self.judge(f"an append by {commit}: {cells[0]}", own / plain, limit)
            cells.append(f"{own:.0f}: {own / plain:.3f}{verdict}")
        return cells

    def replica_row(self, transport: str, further_limit: float) -> list[str]:
        """A lone APM write to one target, to all of three, and to a quorum of two of them."""
        write, nic = client("apm", "randwrite", {"sync": 1}), {"NIC_OLD_SERVER": 0}
        to_three: Options = {**write, "serverip": THREE_TARGETS}
        one = self.instructions(transport, write, nic)
        three = self.instructions(transport, to_three, nic)
        quorum = self.instructions(transport, {**to_three, "quorum": 2}, nic) - three
        further = (three - one) / 2
        further_verdict = self.judge(f"a further target on {transport}", further, further_limit)
        quorum_verdict = self.judge(f"a quorum on {transport}", quorum, QUORUM_INSTRUCTIONS)
        return [
            transport,
            f"{one:.0f}",
            f"{further:.0f}{further_verdict}",
            f"{quorum:.0f}{quorum_verdict}",
        ]

    def send_row(self, end: str, transport: str) -> list[str]:
        """A lone write of 256 B."""
        counts = []
        for number, method in ((2, "gpspm"), (3, "send")):
            hello = struct.pack("<4sBBHH", b"RPMB", 1, number, 1, 1).hex()
            nic: Options = {
                "NIC_OLD_SERVER": 0,
                "NIC_CLIENTS": f"127.0.0.1/{hello}",
                "NIC_REQUEST_BYTES": 256,
            }
            lone: Options = {"rw": "randwrite", "sync": 1, "bs": 256}
            job = server(1) if end == "server" else lone
            options: Options = {**job, "ioengine": f"librpma_{method}_{end}"}
            counts.append(self.instructions(transport, options, nic))
        gpspm, send = counts
        verdict = self.judge(f"send's {end} on {transport}", send / gpspm, SEND_LIMIT)
        return [f"{end}, {transport}", f"{gpspm:.0f}", f"{send:.0f}: {send / gpspm:.3f}{verdict}"]

    def eadr_row(self, transport: str) -> list[str]:
        """A lone append of 256 B by mode=hw. The NIC's fence costs its round trip."""
        lone: Options = {"sync": 1, "bs": 256}
        append = client("aof", "write", {**lone, "mode": "hw"})
        jobs = [(append, 1), (append, 0), (client("apm", "write", lone), 0)]
        times: list[list[float]] = [[] for _ in jobs]
        for _ in range(self.rounds):
            for each, (options, eadr) in zip(times, jobs, strict=True):
                nic: Options = {"NIC_LATENCY_NS": LATENCY_NS, "NIC_OLD_SERVER": 0, "NIC_EADR": eadr}
                each.append(self.mean_ns(transport, options, nic))
        cells = [transport, f"{statistics.geometric_mean(times[0]):.0f}"]
        for theirs, (title, limit) in zip(times[1:], EADR_LIMITS.items(), strict=True):
            ratio, low, high = of_ratio(times[0], theirs)
            verdict = self.judge(f"eADR against {title} on {transport}", ratio, limit)
            cells.append(f"{ratio:.2f} ({low:.2f} to {high:.2f}){verdict}")
        return cells

    def mean_ns(self, contender: str, job: Options, nic: Options) -> float:
        """The mean of fio's lat, less the slowest I/Os, which the host interrupted."""
        with tempfile.TemporaryDirectory() as folder:
            options = {**job, "number_ios": TIMED_IOS, "write_lat_log": f"{folder}/io"}
            self.run(contender, options, nic)
            with Path(folder, "io_lat.1.log").open() as log:
                latencies_ns = sorted(int(row[1]) for row in csv.reader(log))
        return statistics.fmean(latencies_ns[: int(len(latencies_ns) * KEPT_SHARE)])

    def latency_row(self, job: Job) -> list[str]:
        added: dict[str, list[float]] = {contender: [] for contender in CONTENDERS}
        for turn in range(self.rounds):
            nic_ns = round(LATENCY_NS + LATENCY_SPREAD_NS * (turn / (self.rounds - 1) - 0.5))
            first = turn % len(CONTENDERS)
            for contender in CONTENDERS[first:] + CONTENDERS[:first]:
                mean_ns = self.mean_ns(contender, job.options, {"NIC_LATENCY_NS": nic_ns})
                added[contender].append(mean_ns - nic_ns)
        cells = [job.title, f"{statistics.geometric_mean(added[OLD]):.0f}"]
        for transport, limit in zip(TRANSPORTS, ADDED_NS, strict=True):
            ratio, low, high = of_ratio(added[transport], added[OLD])
            verdict = self.judge(f"ns added by {job.title} on {transport}", ratio, limit)
            own = statistics.geometric_mean(added[transport])
            cells.append(f"{own:.0f}: {ratio:.2f} ({low:.2f} to {high:.2f}){verdict}")
        return cells

    def offered_row(self, rate: int, spacing: str) -> list[str]:
        load: Options = {"iodepth": 32, "arrival_rate": rate, "arrival": spacing}
        options = {**client("apm", "randwrite", load), "time_based": 1, "runtime": 3}
        cells = [f"{rate:,} a second, {spacing}"]
        for transport in TRANSPORTS:
            iops = self.run(transport, options, {"NIC_LATENCY_NS": LATENCY_NS}).write_iops
            error = iops / rate - 1
            verdict = self.judge(f"{cells[0]} on {transport}", abs(error), OFFERED_TOLERANCE)
            cells.append(f"{iops:,.0f}: {error:+.2%}{verdict}")
        return cells


def show(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(markdown_table([heading, *rows]), end="\n\n", flush=True)


def main() -> int:
    counted = ("instructions", "appends", "replicas", "send")
    parts = (*counted, "latency", "eadr", "disk", "wire", "offered", "pause")
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("old_fio", type=Path, help="a fio with the old engines")
    parser.add_argument("--only", choices=parts, action="append", help="one table")
    parser.add_argument("--repeat", type=int, default=30, help="rounds for the latency")
    arguments = parser.parse_args()
    if arguments.repeat < 2:
        parser.error("an interval needs --repeat 2 or more")
    bench = Bench(arguments.build.resolve(), arguments.old_fio.resolve(), arguments.repeat)
    chosen = arguments.only or parts
    if "instructions" in chosen:
        rows = [bench.instruction_row(job) for job in JOBS]
        show(["instructions for an I/O", *CONTENDERS], rows)
    if "appends" in chosen:
        cases = itertools.product(APPEND_MODES, APPEND_SHAPES, TRANSPORTS)
        rows = [bench.append_row(*case) for case in cases]
        show(["instructions for an append", "plain write", *COMMITS], rows)
    if "replicas" in chosen:
        limits = zip(TRANSPORTS, FURTHER_TARGET_INSTRUCTIONS, strict=True)
        rows = [bench.replica_row(*case) for case in limits]
        heading = ["one target", "each further target of three", "a quorum of 2 adds"]
        show(["instructions for an APM write", *heading], rows)
    if "send" in chosen:
        rows = [
            bench.send_row(*case) for case in itertools.product(("client", "server"), TRANSPORTS)
        ]
        show(["instructions for a lone write of 256 B", "GPSPM", "send"], rows)
    if "eadr" in chosen:
        show(["a lone append on eADR", "ns", *EADR_LIMITS], [*map(bench.eadr_row, TRANSPORTS)])
    if "disk" in chosen:
        bench.missed.extend(disk.compare(bench.build, bench.rounds))
    if "latency" in chosen:
        rows = [bench.latency_row(job) for job in JOBS if "sync" in job.options]
        show([f"ns added to {LATENCY_NS} (95% interval)", *CONTENDERS], rows)
    if "wire" in chosen:
        bench.missed.extend(wire.compare(bench.build, bench.rounds))
    if "offered" in chosen:
        spacings = ("uniform", "poisson")
        rows = [bench.offered_row(rate, spacing) for rate in OFFERED_RATES for spacing in spacings]
        show(["APM writes offered, and delivered", *TRANSPORTS], rows)
    if "pause" in chosen:
        bench.missed.extend(pause.compare(bench.build, bench.rounds))
    for what in bench.missed:
        print(f"missed its target: {what}", file=sys.stderr)
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
