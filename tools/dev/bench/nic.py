# SPDX-License-Identifier: BSD-3-Clause
"""What the engines cost on the NIC of known latency (tests/nic), as ratios to the old engines."""

import csv
import itertools
import re
import statistics
import struct
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench.harness import (
    LATENCY_NS,
    THREE_TARGETS,
    TRANSPORTS,
    Bench,
    Options,
    Outcome,
    Table,
    engine,
    ratio_text,
)
from rpmabench.stats.intervals import of_ratio

# A poll of this NIC takes tens of ns, and any one latency ends just before a poll of one contender
# and just after one of another. So the rounds' latencies are spread evenly over this width.
LATENCY_SPREAD_NS = 120
COUNTED_IOS = 20_000
TIMED_IOS = 20_000
KEPT_SHARE = 0.99
OFFERED_RATES = (300_000, 1_000_000)
OFFERED_TOLERANCE = 0.02
OLD = "old"
CONTENDERS = (OLD, *TRANSPORTS)
# As in the published report's jobs.
COMMON: Options = {"create_serialize": 0, "bs": "4k", "disable_clat": 1, "lat_percentiles": 1}
BATCHES: Options = {
    "iodepth": 32,
    "iodepth_batch_submit": 16,
    "iodepth_batch_complete_min": 16,
    "iodepth_batch_complete_max": 16,
}
TODAYS_SERVER: Options = {"OLD_SERVER": 0}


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


def client(method: str, readwrite: str, **more: object) -> Options:
    return engine(f"{method}_client", rw=readwrite, **more)


def server(method: str, polling: int) -> Options:
    memory = {"filename": "malloc", "size": "1m", "iodepth": 16}
    return engine(f"{method}_server", busy_wait_polling=polling, **memory)


LONE, BATCHED, SERVING = Limits(1.02, 0.97), Limits(0.86, 0.815), Limits(1.00, 0.90)
BY_NIC = Limits(1.005, 0.97)  # on librpma, what rounds to 1.00
ADDED_NS = Limits(1.05, 0.90)
JOBS = (
    Job("read, sync=1", client("apm", "randread", sync=1), BY_NIC),
    Job("APM write, sync=1", client("apm", "randwrite", sync=1), BY_NIC),
    Job("GPSPM write, sync=1", client("gpspm", "randwrite", sync=1), LONE),
    Job("APM write, depth 2", client("apm", "randwrite", iodepth=2), LONE),
    Job("APM, depth 32 in batches of 16", client("apm", "randwrite", **BATCHES), BATCHED),
    Job("GPSPM, depth 32 in batches of 16", client("gpspm", "randwrite", **BATCHES), BATCHED),
    Job("GPSPM server, spinning", server("gpspm", 1), SERVING),
    Job("GPSPM server, sleeping", server("gpspm", 0), SERVING, {"MUST_SLEEP": 1}),
)
APPEND_LIMIT = 1.25
# A checksum cannot cost less: the CPU's CRC instruction takes 8 bytes of the 4 KiB.
BARE_CRC_INSTRUCTIONS = 4096 // 8
APPEND_MODES = {"hw": "apm", "sw": "gpspm"}
APPEND_SHAPES: Mapping[str, Options] = {"sync=1": {"sync": 1}, "batches of 16": BATCHES}
COMMITS = ("tail", "rotating", "checksum")
FURTHER_TARGET_INSTRUCTIONS = Limits(900, 650)
QUORUM_INSTRUCTIONS = 400
SEND_LIMIT = 1.2  # of GPSPM's instructions
EADR_LIMITS = {"an append without eADR": 0.6, "a plain APM write": 1.15}


def run(
    bench: Bench, contender: str, options: Options, nic: Options, under: Sequence[str] = ()
) -> Outcome:
    """Every contender meets the same peer, which by default speaks the old protocol."""
    fio, own = (bench.peer, {}) if contender == OLD else ("fio", {"transport": contender})
    return bench.fio({**COMMON, **options, **own}, {"OLD_SERVER": 1, **nic}, [*under, fio])


def instructions(bench: Bench, contender: str, options: Options, nic: Options) -> float:
    """For one I/O or request, in the whole process. The NIC starts and stops the count."""
    callgrind = ["valgrind", "--tool=callgrind", "--instr-atstart=no"]
    options, nic = {**options, "number_ios": COUNTED_IOS}, {**nic, "REQUESTS": COUNTED_IOS + 1}
    said = run(bench, contender, options, nic, callgrind).stderr
    if not (collected := re.search(r"Collected : ([1-9]\d*)", said)):
        sys.exit("callgrind printed no count")
    return int(collected[1]) / COUNTED_IOS


def count_text(bench: Bench, what: str, own: float, other: float, limit: float) -> str:
    return f"{own:.0f}: {own / other:.3f}" + bench.judge(what, own / other, limit)


def instructions_table(bench: Bench) -> Table:
    yield ["instructions for an I/O", *CONTENDERS]
    for job in JOBS:
        old = instructions(bench, OLD, job.options, job.nic)
        cells = [job.title, f"{old:.0f}"]
        for transport, limit in zip(TRANSPORTS, job.instruction_limits, strict=True):
            own = instructions(bench, transport, job.options, job.nic)
            cells.append(count_text(bench, f"{job.title} on {transport}", own, old, limit))
        yield cells


def appends_table(bench: Bench) -> Table:
    """Against a sequential durable write of the same shape."""
    yield ["instructions for an append", "plain write", *COMMITS]
    for mode, shape, transport in itertools.product(APPEND_MODES, APPEND_SHAPES, TRANSPORTS):
        write = client(APPEND_MODES[mode], "write", **APPEND_SHAPES[shape])
        plain = instructions(bench, transport, write, TODAYS_SERVER)
        cells = [f"{mode}, {shape}, {transport}", f"{plain:.0f}"]
        for commit in COMMITS:
            append = client("aof", "write", **APPEND_SHAPES[shape], mode=mode, commit=commit)
            own = instructions(bench, transport, append, TODAYS_SERVER)
            limit = APPEND_LIMIT + (BARE_CRC_INSTRUCTIONS / plain if commit == "checksum" else 0)
            cells.append(count_text(bench, f"an append by {commit}: {cells[0]}", own, plain, limit))
        yield cells


def replicas_table(bench: Bench) -> Table:
    """A lone APM write to one target, to all of three, and to a quorum of two of them."""
    columns = ["one target", "each further target of three", "a quorum of 2 adds"]
    yield ["instructions for an APM write", *columns]
    write = client("apm", "randwrite", sync=1)
    to_three = {**write, "serverip": THREE_TARGETS}
    for transport, limit in zip(TRANSPORTS, FURTHER_TARGET_INSTRUCTIONS, strict=True):
        jobs = (write, to_three, {**to_three, "quorum": 2})
        one, three, two = (instructions(bench, transport, job, TODAYS_SERVER) for job in jobs)
        further, quorum = (three - one) / 2, two - three
        yield [
            transport,
            f"{one:.0f}",
            f"{further:.0f}" + bench.judge(f"a further target on {transport}", further, limit),
            f"{quorum:.0f}" + bench.judge(f"a quorum on {transport}", quorum, QUORUM_INSTRUCTIONS),
        ]


def send_table(bench: Bench) -> Table:
    yield ["instructions for a lone write of 256 B", "GPSPM", "send"]
    for end, transport in itertools.product(("client", "server"), TRANSPORTS):
        counts = []
        for number, method in ((2, "gpspm"), (3, "send")):
            hello = struct.pack("<4sBBHH", b"RPMB", 1, number, 1, 1).hex()
            nic = {**TODAYS_SERVER, "CLIENTS": f"127.0.0.1/{hello}", "REQUEST_BYTES": 256}
            lone = client(method, "randwrite", sync=1, bs=256)
            job = server(method, 1) if end == "server" else lone
            counts.append(instructions(bench, transport, job, nic))
        gpspm, send = counts
        text = count_text(bench, f"send's {end} on {transport}", send, gpspm, SEND_LIMIT)
        yield [f"{end}, {transport}", f"{gpspm:.0f}", text]


def mean_ns(bench: Bench, contender: str, job: Options, nic: Options) -> float:
    """The mean of fio's lat, less the slowest I/Os, which the host interrupted."""
    with tempfile.TemporaryDirectory() as folder:
        options = {**job, "number_ios": TIMED_IOS, "write_lat_log": f"{folder}/io"}
        run(bench, contender, options, nic)
        with Path(folder, "io_lat.1.log").open() as log:
            latencies_ns = sorted(int(row[1]) for row in csv.reader(log))
    return statistics.fmean(latencies_ns[: int(len(latencies_ns) * KEPT_SHARE)])


def timed_text(bench: Bench, what: str, own: list[float], other: list[float], limit: float) -> str:
    return ratio_text(own, other) + bench.judge(what, of_ratio(own, other).estimate, limit)


def eadr_table(bench: Bench) -> Table:
    """A lone append of 256 B by mode=hw. The NIC's fence costs its round trip."""
    yield ["a lone append on eADR", "ns", *EADR_LIMITS]
    append = client("aof", "write", sync=1, bs=256, mode="hw")
    jobs = [(append, 1), (append, 0), (client("apm", "write", sync=1, bs=256), 0)]
    for transport in TRANSPORTS:
        times: list[list[float]] = [[] for _ in jobs]
        for _ in range(bench.rounds):
            for each, (options, eadr) in zip(times, jobs, strict=True):
                nic = {**TODAYS_SERVER, "LATENCY_NS": LATENCY_NS, "EADR": eadr}
                each.append(mean_ns(bench, transport, options, nic))
        cells = [transport, f"{statistics.geometric_mean(times[0]):.0f}"]
        for theirs, (title, limit) in zip(times[1:], EADR_LIMITS.items(), strict=True):
            what = f"eADR against {title} on {transport}"
            cells.append(timed_text(bench, what, times[0], theirs, limit))
        yield cells


def latency_table(bench: Bench) -> Table:
    yield [f"ns added to {LATENCY_NS} (95% interval)", *CONTENDERS]
    for job in (job for job in JOBS if "sync" in job.options):
        added: dict[str, list[float]] = {contender: [] for contender in CONTENDERS}
        for turn in range(bench.rounds):
            nic_ns = round(LATENCY_NS + LATENCY_SPREAD_NS * (turn / (bench.rounds - 1) - 0.5))
            first = turn % len(CONTENDERS)
            for contender in CONTENDERS[first:] + CONTENDERS[:first]:
                taken_ns = mean_ns(bench, contender, job.options, {"LATENCY_NS": nic_ns})
                added[contender].append(taken_ns - nic_ns)
        cells = [job.title, f"{statistics.geometric_mean(added[OLD]):.0f}"]
        for transport, limit in zip(TRANSPORTS, ADDED_NS, strict=True):
            what, own = f"ns added by {job.title} on {transport}", added[transport]
            text = timed_text(bench, what, own, added[OLD], limit)
            cells.append(f"{statistics.geometric_mean(own):.0f}: {text}")
        yield cells


def offered_table(bench: Bench) -> Table:
    yield ["APM writes offered, and delivered", *TRANSPORTS]
    for rate, spacing in itertools.product(OFFERED_RATES, ("uniform", "poisson")):
        load = {"iodepth": 32, "arrival_rate": rate, "arrival": spacing}
        options = client("apm", "randwrite", **load, time_based=1, runtime=3)
        cells = [f"{rate:,} a second, {spacing}"]
        for transport in TRANSPORTS:
            iops = run(bench, transport, options, {"LATENCY_NS": LATENCY_NS}).job["write"]["iops"]
            error = iops / rate - 1
            verdict = bench.judge(f"{cells[0]} on {transport}", abs(error), OFFERED_TOLERANCE)
            cells.append(f"{iops:,.0f}: {error:+.2%}{verdict}")
        yield cells
