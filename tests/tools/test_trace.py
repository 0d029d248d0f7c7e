# SPDX-License-Identifier: BSD-3-Clause
import gzip
import json
import tomllib

import pytest

from product import rpmabench
from rpmabench.model import workload
from rpmabench.util import places

GPS_COUNTS = [14852, 10599, 8634, 8344, 3461, 2704, 1586, 1522, 1461]
# Seconds, write, offset, bytes. Only the second is sequential.
IOS = [(0, 1, 4096, 4096), (1, 1, 8192, 4096), (2, 0, 1 << 20, 8192), (3, 0, 0, 8192)]
EXPECTED = {"RND 8K R": 2, "RND 4K W": 1, "SEQ 4K W": 1}
MSR = "".join(f"{t}0000000,web,0,{'Write' if w else 'Read'},{o},{n},10\n" for t, w, o, n in IOS)
HEADING = "Timestamp,Hostname,DiskNumber,Type,Offset,Size,ResponseTime\n"
FORMATS = {
    "msr": MSR,
    "saved by a spreadsheet": "\ufeff"
    + f"My trace;;\n\n{HEADING}{MSR},,,,,,\n".replace(",", ";").replace("\n", "\r\n"),
    "alibaba": "".join(f"7,{'RW'[w]},{o},{n},{t}000000\n" for t, w, o, n in IOS),
    "iolog 2": "fio version 2 iolog\nf add\nf open\n"
    + "".join(f"f {'write' if w else 'read'} {o} {n}\n" for _, w, o, n in IOS),
    "blkparse": "".join(
        f"  8,0  1  {t}  {t}.000000000  42  {a}  {'RW'[w]}S {o // 512} + {n // 512} [db]\n"
        for t, w, o, n in IOS
        for a in "QGD"
    )
    + "  8,0  1  9  3.1  42  P  N [db]\n  8,0  1  9  3.2  42  U  N [db] 1\n"
    + "CPU0 (8,0):\n Reads Queued: 2\n",
}


def streams(path, *options):
    return json.loads(rpmabench("trace", "streams", path, "--json", *options).stdout)


def counts(path, *options):
    return {row["stream"]: row["ios"] for row in streams(path, *options)["streams"]}


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_each_format_reads_alike(tmp_path, name):
    (tmp_path / "capture").write_bytes(gzip.compress(FORMATS[name].encode()))
    assert counts(tmp_path / "capture") == EXPECTED


def test_a_column_map(tmp_path):
    rows = "".join(f"{n // 512},{o // 512},{'rw'[w]}\n" for _, w, o, n in IOS)
    (tmp_path / "t.csv").write_text(f"Blocks,LBA,Dir\n{rows}")
    assert counts(tmp_path / "t.csv", "--columns", "op=dir,sector=lba,sectors=1") == EXPECTED


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    ["5,web,0,Read,x,512,1", "#VALUE!,web,0,Read,0,512,1", "5,web,0,Read", "5,web,0,Raed,0,512,1"],
)
def test_a_bad_line_is_named_by_number(tmp_path, line):
    (tmp_path / "t.csv").write_text(f"{HEADING}{MSR}\n{line}\n{MSR}")
    assert "line 7 " in rpmabench("trace", "streams", tmp_path / "t.csv", status=2).stderr


def test_the_gps_counts_give_the_published_workload(tmp_path):
    _, published = workload.load_workload(places.JOBS / "workloads/gps.toml")
    rest = 59937 - sum(GPS_COUNTS)
    small = [workload.Stream(False, 32768 + 512 * (n % 167), True) for n in range(rest)]
    kinds = small + [
        s for s, count in zip(published, GPS_COUNTS, strict=True) for _ in range(count)
    ]
    lines, end = ["0,backup,1,Read,0,512,1\n"] * 5000, 0
    for stream in kinds:
        offset = end if stream.sequential else end + (1 << 20)
        lines.append(f"0,mysqld,0,Write,{offset},{stream.size_bytes},1\n")
        end = offset + stream.size_bytes
    (tmp_path / "gps.csv").write_text("".join(lines))
    found = streams(tmp_path / "gps.csv", "--process", "mysqld")
    assert (found["ios"], found["all_streams"], round(found["kept_pct"])) == (59937, 176, 89)
    shares = {row["stream"]: row["share_pct"] for row in found["streams"]}
    assert shares == pytest.approx({s.name: share for s, share in published.items()}, abs=0.1)


def test_a_replay_takes_its_depth_from_completions_and_runs_in_a_suite(tmp_path):
    """Each millisecond an I/O starts; they last 2 ms in the first second, and 8 in the next."""
    rows = [
        f"{n * 10000},h,0,Write,{n * 9999},512,{20000 if n < 1000 else 80000}\n"
        for n in range(2000)
    ]
    (tmp_path / "t.csv").write_text("".join(rows))
    text = rpmabench("trace", "replay", tmp_path / "t.csv", "--name", 'a "b"').stdout
    assert [step["depth"] for step in tomllib.loads(text)["step"]] == [2, 8]
    (tmp_path / "r.toml").write_text(text)
    assert (
        "1x256" in rpmabench("run", "replay", f"--set=replay={tmp_path}/r.toml", "--dry-run").stdout
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sql", "gps", "gps-fs", "retail"])
def test_the_engine_issues_a_workload_in_its_shares(tmp_path, name):
    _, mix = workload.load_workload(places.JOBS / f"workloads/{name}.toml")
    job = (
        "--name=x --ioengine=rpmabench_streams --streams_engine=null --rw=randrw --bs=64k --size=1g"
    )
    more = [f"--streams={workload.engine_option(mix)}", "--number_ios=3000", "--write_iolog=log"]
    rpmabench("fio", *job.split(), *more, "--norandommap", cwd=tmp_path)
    shares = {row["stream"]: row["share_pct"] for row in streams(tmp_path / "log")["streams"]}
    assert shares == pytest.approx({s.name: share for s, share in mix.items()}, abs=1)
