# SPDX-License-Identifier: BSD-3-Clause
"""Each capture format gives back what was put in, however it was saved, or says why not."""

import bz2
import gzip
import json
import lzma
import random
import sys
import tomllib
from collections import Counter

import captures
import pytest

from product import FULL, ROOT, rpmabench, run
from rpmabench.cli import trace
from rpmabench.trace import matching, numbers, source, tally
from rpmabench.util.inputs import InputError

CAPTURES = ROOT / "tests/data/captures"
SEEDS = range(20 if FULL else 1)
THREE = {"RND 4K W": 1, "SEQ 4K W": 1, "RND 64K R": 1}


class Reader:
    """Runs the command in this process, on a file or on text."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys, self.notes = folder, capsys, ""

    def __call__(self, action, capture, *options):
        if isinstance(capture, str | bytes):
            path = self.folder / "capture"
            path.write_bytes(capture.encode() if isinstance(capture, str) else capture)
            capture = path
        assert trace.main([action, str(capture), "--threshold=0", *options]) == 0
        printed, self.notes = self.capsys.readouterr()
        return printed

    def counts(self, capture, *options):
        found = json.loads(self("streams", capture, "--json", *options))
        return {row["stream"]: row["ios"] for row in found["streams"]}

    def steps(self, capture, *options):
        return tomllib.loads(self("replay", capture, *options))["step"]

    def depths(self, capture, *options):
        return [step["depth"] for step in self.steps(capture, *options)]


@pytest.fixture
def read(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(trace.packages, "require", lambda *names: None)
    return Reader(tmp_path, capsys)


@pytest.fixture
def small_windows(monkeypatch):
    """So that a short capture crosses as many borders as a long one."""
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 20_000)
    monkeypatch.setattr(tally, "WINDOW", 300)
    monkeypatch.setattr(tally, "HELD_BACK", 100)
    monkeypatch.setattr(matching, "MAX_WAITING", 100)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("blk-remap.txt", [], {"RND 4K W": 1, "SEQ 4K W": 3}),
        ("blk-other-events.txt", [], {"RND 256K W": 1, "SEQ 256K W": 1}),
        ("csv-opcodes.csv", ["--columns", "time=1,sector=2,sectors=3,op=4,device=5"], THREE),
        ("text-columns.txt", [], THREE),
        ("biosnoop-clock.txt", [], {"RND 4K W": 1, "SEQ 4K W": 1, "RND 8K R": 1}),
        ("text-columns.txt", ["--process", "scan"], {"RND 64K R": 1}),
    ],
)
def test_the_streams_of_stored_captures(read, name, options, expected):
    assert read.counts(CAPTURES / name, *options) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("blk-depth.txt", [8] * 3), ("blk-requeue.txt", [1] * 5), ("csv-guessed-unit.csv", [1] * 4)],
)
def test_the_depths_of_stored_captures(read, name, expected):
    assert read.depths(CAPTURES / name) == expected


@pytest.mark.parametrize("name", ["ftrace.txt", "perf-script.txt", "nullb0.blktrace.0"])
def test_real_captures_of_a_known_job(read, name):
    """From Linux 7.3 in the lab, on null_blk with 150 ms for each I/O, of
    fio --ioengine=libaio --direct=1 --iodepth=4 --rw=write --bs=8k --size=256k"""
    assert read.steps(CAPTURES / name, "--step=10s", "--process=fio") == [
        {"depth": 4, "streams": {"SEQ 8K W": 31, "RND 8K W": 1}}
    ]


@pytest.mark.parametrize(
    "line",
    [
        "  db-7  [001] d..1.  12.000100:   8,0    D  WS 2048 + 8 [db]",
        "  db-7  [001]  12.000100: block_rq_issue:       8,0 WS 0 () 2048 + 8 [db]",
        "  db 7 [001]  12.000100:   1 block:block_rq_issue: 8,0 W 4096 (2a 00 ..) 2048 + 8 [db]",
    ],
    ids=["the blk tracer", "trace-cmd on an old kernel", "perf with a period and a command"],
)
def test_other_spellings_of_a_tracepoint(read, line):
    assert read.counts(line) == {"RND 4K W": 1}


def check_known(read, known, capture, *options, has_depths=True):
    assert read.counts(capture, *options) == sum(known.steps, Counter())
    if not has_depths:
        with pytest.raises(InputError, match="--depth"):
            read.steps(capture, *options)
        options = [*options, "--depth=7"]
    steps = read.steps(capture, *options)
    assert [step["streams"] for step in steps] == known.steps
    assert [step["depth"] for step in steps] == (known.depths if has_depths else [7] * 4)


FTRACE = "           my db-700     [001] d..1. {time}: "
PERF = "           my db   700 [001] {time}: block:"
# Which events a capture has. Without Q, the halves of a split are I/Os of their own.
EVENTS = {"all": "AQXGIDRC", "device-mapper": "AQC", "requests": "IDRC"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("events", EVENTS)
@pytest.mark.parametrize("tool", ["blktrace", "blkparse", "blkparse -t", "ftrace", "perf"])
def test_block_events_give_back_a_known_workload(read, small_windows, tmp_path, tool, events, seed):
    known, rng = captures.known_workload(seed), random.Random(seed)
    found = captures.events_of(known.ios, rng, EVENTS[events], splits=events == "all")
    others = "".join(action for action in "QD" if action in EVENTS[events])
    if tool == "blktrace":
        capture = captures.blktrace_binary(found, others)
    elif tool == "ftrace":
        capture = "# tracer: nop\n#\n" + captures.tracepoint_text(found, rng, FTRACE, "be,0,4 ")
    elif tool == "perf":
        capture = captures.tracepoint_text(found, rng, PERF)
    else:
        binary = captures.blktrace_binary(found, others)
        capture = captures.blkparse_text(binary, rng, tmp_path, *tool.split()[1:])
    check_known(read, known, capture, "--process", "my db")


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", captures.TABLES)
def test_tables_give_back_a_known_workload(read, small_windows, name, seed):
    known = captures.known_workload(seed)
    # Whole seconds cannot put rows back in order.
    ios = known.ios if name == "tencent" else captures.disordered(known.ios, random.Random(seed))
    has_depths = "{latency" in captures.TABLES[name][1]
    check_known(read, known, captures.table_text(ios, name), has_depths=has_depths)


@pytest.mark.parametrize("version", [2, 3])
def test_iologs_give_back_a_known_workload(read, small_windows, version):
    known = captures.known_workload(version)
    check_known(read, known, captures.iolog_text(known.ios, version), has_depths=False)


@pytest.mark.slow
def test_fios_own_iolog_of_two_runs(read, tmp_path):
    """Each run reads 20 blocks in a row, and waits 10 ms after each."""
    job = "--name=x --ioengine=null --rw=read --size=80k --thinktime=10ms --write_iolog=log"
    for _ in range(2):
        run("fio", *job.split(), cwd=tmp_path)
    assert read.counts(tmp_path / "log") == {"SEQ 4K R": 38, "RND 4K R": 2}
    steps = read.steps(tmp_path / "log", "--depth=1", "--step=5ms")
    assert len(steps) >= 39


def test_completions_alone_give_streams(read, tmp_path):
    lines = (CAPTURES / "blk-remap.txt").read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if " C " in line)
    assert read.counts(text) == {"RND 4K W": 1, "SEQ 4K W": 3}
    with pytest.raises(InputError, match="names no processes"):
        read.counts(text, "--process=store")


def test_blktraces_files_of_all_cpus_are_read_together(read, tmp_path):
    known = captures.known_workload(0)
    events = captures.events_of(known.ios, random.Random(0), "QDRC")
    for cpu in range(2):
        binary = captures.blktrace_binary(events[cpu::2], "QD", cpu)
        (tmp_path / f"sda.blktrace.{cpu}").write_bytes(binary)
    check_known(read, known, tmp_path / "sda.blktrace.1")


def test_requests_that_overlap_on_one_sector_all_count(read):
    events = [(n * 0.01, "D") for n in range(200)] + [(n * 0.01 + 0.039, "C") for n in range(200)]
    text = "".join(f"8,0 0 1 {time:.9f} 7 {a} W 8 + 8 [db]\n" for time, a in sorted(events))
    assert read.depths(text) == [4, 4]


BIOSNOOP = "TIMESTAMP COMM PID DISK T SECTOR BYTES LAT(ms)\n"


def test_the_samples_that_biosnoop_lost_are_counted(read):
    assert sum(read.counts(CAPTURES / "biosnoop-lost.txt").values()) == 3
    assert "lost 65,000 I/Os" in read.notes
    read.counts(CAPTURES / "biosnoop-clock.txt")
    assert "lost" not in read.notes


@pytest.mark.parametrize(
    "loss", ["Possibly lost 7 samples", "lost 7 events on CPU #1", "WARNING: CPU:0 [LOST 7 EVENTS]"]
)
def test_a_loss_is_counted_wherever_it_stands(read, small_windows, loss):
    rows = "".join(f"{n / 1000:.6f} db 7 vda W {n * 99} 4096 0.2\n" for n in range(2000))
    assert read.counts(f"{BIOSNOOP}{loss}\n{rows}{loss}\n") == {"RND 4K W": 2000}
    assert "lost 14 I/Os" in read.notes


def test_the_events_that_blktrace_lost_are_mentioned(read):
    for skips, is_lossy in (("0 forward (0 -   0.0%)", False), ("3 forward (90 -   9.1%)", True)):
        read.counts(f"{BLKPARSE}\nEvents (sda): 900 entries\nSkips: {skips}\n")
        assert ("lost events" in read.notes) == is_lossy


def test_times_of_day_keep_their_order_within_a_tick_and_over_midnight(read, small_windows):
    """One sequential writer, with five I/Os in each millisecond, from 23:59:59.5 for a second."""
    rng, rows = random.Random(0), []
    for n in range(5000):
        ms = 59_500 + n // 5
        clock = f"23:59:{ms / 1000:06.3f}" if ms < 60_000 else f"00:00:{ms % 60_000 / 1000:06.3f}"
        rows.append(f"{clock} db 7 vda WS {n * 8} 4096 {rng.uniform(0.15, 0.2):.3f}\n")
    assert read.steps(BIOSNOOP + "".join(rows), "--step=500ms") == [
        {"depth": 1, "streams": {"SEQ 4K W": 2499, "RND 4K W": 1}},
        {"depth": 1, "streams": {"SEQ 4K W": 2500}},
    ]


def test_a_line_far_out_of_order_lands_in_its_own_step(read, small_windows):
    rows = [f"{10 + n / 1000:.3f},W,{n << 20},4096\n" for n in range(2000)]
    steps = read.steps(f"time,op,offset,size\n{''.join(rows)}2.5,R,0,512\n", "--depth=1")
    assert [step["streams"] for step in steps] == [{"RND 0.5K R": 1}, *[{"RND 4K W": 1000}] * 2]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_loses_nothing(name):
    text = "".join(f"8,0 0 {n} {n / 1e4:.9f} 7 Q W {n * 99} + 8 [db]\n" for n in range(50_000))
    assert "of 50,000 I/Os" in rpmabench("trace", "streams", name, input=text).stdout


PLAIN = (
    "Time,Op,Offset,Size,Latency\n0.5,W,4096,4096,2.0\n0.75,W,8192,4096,1.75\n1.5,R,0,65536,1.0\n"
)
NOTED = PLAIN.replace("\n", ',"a ""note"",\r\nand\nmore"\n')
SAVED = {
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "spaces": PLAIN.replace(",", "   "),
    "spaces after commas": PLAIN.replace(",", ", "),
    "quotes": '"' + PLAIN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "line breaks in quoted cells": NOTED,
    "BOM and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "capitals": PLAIN.upper(),
    "small letters": PLAIN.lower(),
    "a title and empty rows": "My trace,,,,\n\n" + PLAIN.replace("\n", "\n,,,,\n"),
    "a heading as a comment": "# " + PLAIN,
    "the heading again": PLAIN.replace("1.5,", PLAIN.split()[0] + "\n1.5,"),
    "no last newline": PLAIN.strip(),
    "decimals": PLAIN.replace("4096,", "4096.00,"),
    "hexadecimal": PLAIN.replace("8192", "0x2000"),
    "exponents": PLAIN.replace("0.75", "7.5E-01"),
    "gzip": gzip.compress(PLAIN.encode()),
    "bzip2": bz2.compress(PLAIN.encode()),
    "xz": lzma.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, name):
    assert read.steps(SAVED[name]) == [
        {"depth": 2, "streams": {"RND 4K W": 1, "SEQ 4K W": 1}},
        {"depth": 3, "streams": {"RND 64K R": 1}},
    ]
    assert "taking times in s" in read.notes


def test_a_quoted_cell_may_straddle_two_blocks(read, monkeypatch):
    whole = read.steps(NOTED)
    for size in range(NOTED.index("0.75"), len(NOTED), 7):
        monkeypatch.setattr(source, "BLOCK_CHARACTERS", size)
        assert read.steps(NOTED) == whole


HEADING = "time,op,offset,size\n"
BLKPARSE = "8,0 0 1 0.1 7 Q W 8 + 8 [db]\n"
REFUSED = {
    "quoted thousands": (PLAIN.replace("8192", '"8,192"'), "line 3 .*thousands"),
    "bare thousands": (PLAIN.replace("8192", "8,192"), "line 3 .*thousands"),
    "bare thousands in every row": (HEADING + "0.5,W,0,4,096\n", "line 2 .*thousands"),
    "points for thousands": ("time;op;offset;size\n0,5;W;0;4.000\n", "line 2 .*thousands"),
    "spaces for thousands": (PLAIN.replace("8192", "8\u202f192"), "line 3 .*thousands"),
    "thousands in times": (
        'time_ms,op,offset,size\n9,W,0,8\n"1,500",W,0,8\n',
        "line 3 .*thousands",
    ),
    "a rounded offset": (PLAIN.replace("8192", "1.2E+11"), "line 3 .*exponent"),
    "a rounded time": (HEADING + "1.28166E+17,W,0,512\n", "line 2 .*exponent"),
    "a negative offset": (PLAIN.replace("8192", "-8192"), "line 3 .*out of range"),
    "an open quote": (PLAIN.replace("8192", '"8192'), "line 3 .*quote"),
    "two open quotes": (PLAIN.replace("8192", '"8192').replace("65536", '"6'), "line 3 .*quote"),
    "a mistake below a cell of three lines": (NOTED.replace("8192", "x"), "line 7 .*offset"),
    "an overlong line": (PLAIN + "9" * (3 << 20), "line 5 is over the limit of 1 MiB"),
    "whole times of no unit": (HEADING + "0,W,0,512\n1000,W,0,512\n", "give --time-unit"),
    "latencies of no unit": ("time,op,offset,size,latency\n0.5,W,0,512,250\n", "--latency-unit"),
    "a third code": (HEADING + "0.5,1,0,512\n0.6,2,0,512\n", "line 3 .*--ops"),
    "sizes that may be sectors": ("time,op,lba,size\n0.5,W,0,8\n", "sectors=4"),
    "a row for each event": ("time,a,op,offset,size\n0.5,Q,W,0,8\n0.6,C,W,0,8\n", "several rows"),
    "bpftrace": ("TIME(ms) DISK COMM PID LAT(ms)\n611 vda db 4179 10\n", "bpftrace"),
    "an iolog without times": ("fio version 2 iolog\nf read 0 512\n", "needs times"),
    "a damaged iolog": ("fio version 2 iolog\nf read 0 512\nf read 0\n", "line 3 "),
    "a cut event": (BLKPARSE + "8,0 0 1 0.2 7 Q W 16 +", "line 2 "),
    "an unknown action": (BLKPARSE + BLKPARSE.replace("Q", "Y"), "line 2 .*action"),
    "a damaged sector": (BLKPARSE + BLKPARSE.replace("8 +", "8x +"), "line 2 .*sector"),
    "cut gzip": (gzip.compress(PLAIN.encode())[:-9], "damaged"),
    "UTF-16": (PLAIN.encode("utf-16"), "not text in UTF-8; convert UTF-16"),
    "nothing": ("", "empty"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_with_the_cause(read, name):
    capture, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause):
        read.steps(capture)


@pytest.mark.parametrize(
    "capture",
    [
        BLKPARSE,
        BIOSNOOP + "0.5 db 7 vda W 8 4096 0.2\n",
        "time,process,op,offset,size\n0.5,db,W,0,4096\n",
        "db-7 [001] 12.000100: block_rq_issue: 8,0 WS 4096 () 2048 + 8 [db]\n",
    ],
)
def test_a_stray_byte_in_a_process_name_refuses_nothing(read, capture):
    stray = capture.encode().splitlines(keepends=True)[-1].replace(b"db", b"caf\xe9")
    assert read.counts(capture.encode() + stray) == {"RND 4K W": 2}
    assert read.counts(capture.encode() + stray, "--process=db") == {"RND 4K W": 1}


def test_options_settle_what_a_table_leaves_open(read):
    text = "time,op,offset,size,latency\n0,2,0,512,3000000\n1000,1,0,512,1000000\n0,9,0,8,1\n"
    options = "--ops=2=read,1=write,9=other", "--time-unit=ms", "--latency-unit=us"
    assert read.steps(text, *options) == [
        {"depth": 1, "streams": {"RND 0.5K R": 1}},
        {"depth": 2, "streams": {"RND 0.5K W": 1}},
    ]


def test_a_readers_own_bug_is_not_blamed_on_the_file(read, monkeypatch):
    monkeypatch.setattr(numbers, "whole", lambda *arguments: int("bug"))
    with pytest.raises(ValueError, match="bug"):
        read.counts(PLAIN)


def test_help_needs_only_the_standard_library():
    assert "--columns" in run(sys.executable, "-S", ROOT / "tools/python", "trace", "--help").stdout
