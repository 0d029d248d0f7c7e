# SPDX-License-Identifier: BSD-3-Clause
"""Our reading of sizes, times, syncs and rates, against the installed fio's own."""

import random
import re

import pytest

from product import run
from rpmabench.drivers.fio import numbers, output
from rpmabench.util.document import Node

SIZE_UNITS = [
    *(power + rest for power in "kmgtp" for rest in ("", "b", "i", "ib", "ibytes", "bytes")),
    *("", "b", "bytes", "x", " k", "e"),
]
TIME_UNITS = ["", "us", "usec", "ms", "msec", "s", "sec", "m", "min", "h", "hr", "d", "days", " s"]


def spellings(units, seed):
    rng = random.Random(seed)
    for unit in units:
        for form in ("{}", "{}", "+{}", "00{}", "{}.5", "0x{:x}", "{}*2"):
            text = form.format(rng.randint(1, 999)) + unit
            if not re.match("0x[0-9a-f]{6}", text):
                yield "".join(rng.choice([letter, letter.upper()]) for letter in text)


def as_fio_reads(tmp_path, option, texts, first=""):
    """--debug=parse prints each value that the parser arrives at."""
    lines = "".join(f"{option}={text}\n" for text in texts)
    (tmp_path / "job.fio").write_text(f"[job]\nioengine=null\n{first}\n{lines}")
    printed = run("fio", "--parse-only", "--debug=parse", tmp_path / "job.fio").stdout
    found = re.findall(rf"__handle_option={option}, .*ptr=(.*)\n.*ret=0, out=(\d+)", printed)
    return {text: int(value) for text, value in found}


@pytest.mark.parametrize("kb_base", ["1024", "1000"])
def test_every_size_reads_as_in_fio(tmp_path, kb_base):
    texts = list(spellings(SIZE_UNITS, kb_base))
    theirs = as_fio_reads(tmp_path, "size", texts, f"kb_base={kb_base}")
    assert {text: numbers.size_bytes(text, kb_base) for text in texts} == theirs


@pytest.mark.slow
@pytest.mark.parametrize("option", ["runtime", "ramp_time"])
def test_every_time_reads_as_in_fio(tmp_path, option):
    texts = list(spellings(TIME_UNITS, option))
    theirs = as_fio_reads(tmp_path, option, texts)
    assert {text: round(numbers.seconds(text) * 1e6) for text in texts} == theirs


@pytest.mark.parametrize("text", ["", "50%", "4z", "(2*4k)", "4k,8k", "1-5", "2*$pagesize", "k"])
def test_what_only_fio_can_work_out_is_unknown(text):
    assert (numbers.size_bytes(text), numbers.seconds(text)) == (None, None)


def fio(tmp_path, *options):
    printed = run("fio", "--output-format=json+,normal", "--name=j", *options, cwd=tmp_path).stdout
    return printed, output.jobs_of(output.last_document(printed))


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--fsync=1", "--fdatasync=1", "--sync_file_range=write:1"])
def test_each_kind_of_sync_is_counted_and_timed(tmp_path, option):
    _, jobs = fio(tmp_path, "--rw=write", "--size=32k", "--numjobs=2", option)
    theirs = [job.value["sync"]["lat_ns"] for job in jobs]
    values, _ = output.values_of(jobs)
    # Some versions leave out the sync after the last write.
    assert values["sync_ios"] in (14, 16)
    assert values["sync_lat_mean_us"] == pytest.approx(sum(s["mean"] for s in theirs) / 2000)
    assert values["sync_lat_max_us"] == max(s["max"] for s in theirs) / 1000
    assert 0 < values["sync_lat_p50_us"] <= values["sync_lat_p99_us"]


def test_a_job_without_syncs_has_no_sync_metric(tmp_path):
    _, jobs = fio(tmp_path, "--rw=write", "--size=32k", "--ioengine=null")
    assert [name for name in output.values_of(jobs)[0] if name.startswith("sync")] == []


@pytest.mark.slow
def test_clones_that_end_apart_have_the_rate_of_fios_own_sum(tmp_path):
    """Two jobs of one name, of which the second takes five times as long for the same work."""
    work = ["--ioengine=null", "--size=400k"]
    printed, jobs = fio(tmp_path, *work, "--rate_iops=1000", "--name=j", *work, "--rate_iops=200")
    theirs_kib_s = int(re.search(r"READ: bw=(\d+)KiB/s", printed)[1])
    values, _ = output.values_of(jobs)
    assert values["iops"] == values["read_iops"] == pytest.approx(theirs_kib_s / 4, rel=0.011)
    renamed = Node(jobs[1].value | {"jobname": "other"})
    assert output.values_of([jobs[0], renamed])[0]["iops"] == values["iops"]


@pytest.mark.slow
def test_the_rates_of_jobs_that_run_in_turn_do_not_add_up(tmp_path):
    work = ["--ioengine=null", "--size=400k", "--rate_iops=500"]
    _, jobs = fio(tmp_path, *work, "--name=second", *work, "--stonewall")
    whole_s = sum(job.value["read"]["runtime"] for job in jobs) / 1000
    assert output.values_of(jobs, {"second"})[0]["iops"] == pytest.approx(200 / whole_s, rel=0.01)
