# SPDX-License-Identifier: BSD-3-Clause
"""Folders of fio's own JSON: what the installed fio prints, in each of its forms."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from product import run
from rpmabench.cli import export
from rpmabench.drivers.fio import output
from rpmabench.results import any_folder

FIO = ("fio", "--output-format=json")
# 100 I/Os of 4 KiB in 0.2 s. The size ends it, so the count holds on a machine of any speed.
PACED = ("--ioengine=null", "--size=400k", "--rate_iops=500")
SHAPE = ("readwrite", "block_size_bytes", "threads", "iodepth")
GROUPED = """
[global]
ioengine=null
size=1600k
rate_iops=200
[one]
rw=randwrite
bs=16k
iodepth=4
numjobs=2
group_reporting
[two]
stonewall
rw=write
bs=128k
iodepth=8
"""


class Folder:
    def __init__(self, path):
        self.work, self.results = path, path / "results"
        self.results.mkdir()

    def job_file(self, text):
        (self.work / "job.fio").write_text(text)
        return "job.fio"

    def append(self, text):
        with (self.results / "out.fio-0").open("a") as log:
            log.write(text)

    def fio(self, *arguments, status=0):
        text = run(*FIO, *arguments, cwd=self.work, status=status).stdout
        self.append(text)
        return text

    def cells(self, *columns):
        read = any_folder.read(self.results)
        assert not read.damage()
        return [tuple(map(row.get, columns)) for row in export.rows_of(read)]


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def server(tmp_path):
    """Starts a fio server, and gives the argument that makes fio its client."""
    started = []

    def start():
        socket = tmp_path / f"s{len(started)}"
        command = ["fio", f"--server=sock:{socket.name}"]
        started.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL))
        while f" {socket.name}\n" not in listening(started[-1].pid) or not socket.exists():
            assert started[-1].poll() is None
            time.sleep(0.02)
        return f"--client=sock:{socket.name}"

    yield start
    for process in started:
        process.terminate()
        process.wait()


def listening(pid):
    with Path(f"/proc/{pid}/net/unix").open() as table:
        return "".join(line for line in table if " 00010000 " in line)


@pytest.mark.slow
def test_runs_appended_to_a_log_are_points_and_repeats(folder):
    for size in ("4k", "8k", "4096"):
        folder.fio("--name=a", *PACED, f"--bs={size}", f"--write_bw_log={size}")
    assert folder.cells("block_size_bytes", "repeat", "ios") == [
        (4096, 1, 100),
        (4096, 2, 100),
        (8192, 1, 50),
    ]


@pytest.mark.slow
def test_interim_results_are_one_run(folder):
    for _ in range(2):
        jobs = ("--name=a", "--name=b", "--stonewall", "--rw=write")
        text = folder.fio("--status-interval=200ms", *PACED, "--rate_iops=200", *jobs)
        assert text.count('"fio version"') > 1
    assert folder.cells("job", "repeat", "ios", "caveats") == [
        (job, repeat, 100, None) for job in "ab" for repeat in (1, 2)
    ]


@pytest.mark.slow
def test_sizes_are_as_fio_read_them(folder):
    sizes = {
        "bs=4KiB": 4000,
        "bs=4Ki": 4096,
        "bs=0x2000": 8192,
        "kb_base=1000\nbs=4k": 4000,
        "bs=4k,16k\nrw=write": 16384,
        "bs=4k,16k\nrw=rw": None,
        "bsrange=4k-64k": None,
        "bsrange=8k-8k": 8192,
        "bssplit=4k/50:12k/50": None,
    }
    jobs = "".join(f"[j{n}]\nstonewall\n{option}\n" for n, option in enumerate(sizes))
    folder.fio(folder.job_file(f"[global]\nioengine=null\nsize=400m\n{jobs}"))
    assert folder.cells("block_size_bytes") == [(size,) for size in sizes.values()]


@pytest.mark.slow
def test_clones_and_groups_have_their_threads(folder):
    slow = (*PACED, "--rate_iops=100")
    folder.fio(
        *slow,
        *("--name=apart", "--numjobs=3"),
        *("--name=together", "--new_group", "--numjobs=3", "--group_reporting"),
        *("--name=first", "--new_group", "--group_reporting"),
        *("--name=second", "--bs=8k", "--size=800k", "--group_reporting"),
    )
    apart, together, group = folder.cells("job", "ios", "threads", "block_size_bytes", "group")
    assert (apart, together) == (("apart", 300, 3, 4096, None), ("together", 300, 3, 4096, None))
    assert group[:2] + group[3:] == ("first", 200, None, "several jobs")
    # On a busy machine the two end apart, and then their number cannot be known.
    assert group[2] in (2, None)


@pytest.mark.slow
def test_a_job_beside_another_is_no_repeat_of_it_alone(folder):
    folder.fio(*PACED, "--name=a")
    folder.fio(*PACED, "--name=a", "--name=b", "--rw=write")
    assert folder.cells("job", "repeat") == [("a", 1), ("a", 1), ("b", 1)]


@pytest.mark.slow
def test_a_later_global_section_does_not_describe_an_earlier_job(folder):
    first = "[global]\nioengine=posixaio\nsize=4m\nbs=8k\niodepth=2\ninvalidate=0\n[one]\n"
    second = "[global]\nbs=64k\niodepth=16\nrw=randwrite\ninvalidate=1\n[two]\nstonewall\n"
    folder.fio(folder.job_file(first + second))
    assert folder.cells(*SHAPE, "invalidate", "uncertain") == [
        ("read", 8192, 1, 2, None, "invalidate=0 or 1"),
        ("randwrite", 65536, 1, 16, "1", None),
    ]


def test_a_synchronous_engine_has_a_depth_of_one(folder):
    folder.fio("--name=a", "--ioengine=psync", "--size=400k", "--rate_iops=2000", "--iodepth=32")
    assert folder.cells("iodepth", "iodepth_given") == [(1, "32")]


def test_trims_and_unified_reports(folder):
    folder.fio(
        *PACED,
        *("--name=trim", "--rw=randtrim"),
        *("--name=mixed", "--new_group", "--rw=rw", "--unified_rw_reporting=mixed"),
        *("--name=both", "--new_group", "--rw=rw", "--unified_rw_reporting=both"),
    )
    trim, mixed, both = folder.cells("readwrite", "ios", "trim_ios", "read_ios", "write_ios")
    assert trim == ("randtrim", 100, 100, None, None)
    assert mixed == ("rw", 100, None, None, None)
    assert both[1] == both[3] + both[4] == 100
    assert all(p99 > 0 for (p99,) in folder.cells("clat_p99_us"))


def test_each_latency_goes_under_its_own_name(folder):
    text = folder.fio(
        *PACED,
        *("--name=plain", "--name=total", "--lat_percentiles=1", "--name=none", "--gtod_reduce=1"),
    )
    plain, total, _ = (job["read"] for job in json.loads(text[text.index("{") :])["jobs"])
    cells = folder.cells("lat_mean_us", "lat_p99_us", "clat_p99_us")
    clat_ns, lat_ns = plain["clat_ns"]["percentile"], total["lat_ns"]["percentile"]
    assert cells[0] == (plain["lat_ns"]["mean"] / 1000, None, clat_ns["99.000000"] / 1000)
    assert cells[1][1] == lat_ns["99.000000"] / 1000
    assert cells[2] == (None, None, None)


def test_verifying_reads_do_not_add_to_the_rate_of_writes(folder):
    folder.fio("--name=a", "--rw=write", "--verify=md5", "--size=4m", "--rate_iops=,5000")
    ((iops, write_iops, *rest),) = folder.cells("iops", "write_iops", "read_ios", *SHAPE)
    assert (iops, rest) == (write_iops, [1024, "write", 4096, 1, 1])


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_was_stopped_is_marked(folder, how):
    jobs = ("--name=done", "--name=long", "--stonewall", "--runtime=10m", "--time_based")
    command = [*FIO, "--status-interval=200ms", "--thread", *PACED, *jobs]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        text = ""
        for line in process.stdout:
            text += line
            if (
                line == "}\n"
                and output.last_document(text).value["jobs"][1]["read"]["total_ios"] > 250
            ):
                break
        process.send_signal(how)
        folder.append(text + (process.stdout.read() if how is signal.SIGINT else ""))
    done, stopped = folder.cells("cause", "caveats")
    assert done == ("", None)
    assert stopped[0].endswith(" s of 600")
    assert "cut short" in stopped[1]


def test_a_job_that_failed_does_not_lose_the_others(folder):
    folder.fio(
        "--name=good",
        *PACED,
        "--name=bad",
        "--size=4k",
        "--filename=/dev/full",
        "--rw=write",
        status=1,
    )
    assert folder.cells("job", "state") == [("good", "done"), ("bad", "failed")]


@pytest.mark.slow
def test_other_formats_are_named_unless_the_json_is_there_too(folder):
    folder.fio("--output-format=normal,terse,json+", "--name=a", *PACED)
    assert folder.cells("ios") == [(100,)]
    assert not any_folder.read(folder.results).left_out
    folder.fio("--output-format=normal", "--name=a", *PACED)
    folder.fio("--output-format=terse", "--output=results/terse", "--name=a", *PACED)
    notes = any_folder.read(folder.results).left_out
    assert [note.split(":")[0] for note in notes] == ["a part of out.fio-0", "terse"]


@pytest.mark.slow
def test_a_client_does_not_describe_a_job_by_what_it_lacks(folder, server):
    folder.fio(server(), "--status-interval=200ms", folder.job_file(GROUPED))
    one, two = folder.cells(*SHAPE, "ios")
    assert one == ("randwrite", 16384, 2, 4, 200)
    assert two[:2] + two[3:] == ("write", 131072, None, 12)


@pytest.mark.slow
def test_several_servers_add_up(folder, server):
    job = folder.job_file("[global]\nioengine=null\nsize=400k\nrate_iops=100\n[a]\nnumjobs=2\n")
    folder.fio(server(), "--status-interval=300ms", job, server(), job)
    assert folder.cells(*SHAPE, "servers", "ios") == [("read", 4096, 2, 1, 2, 400)]
