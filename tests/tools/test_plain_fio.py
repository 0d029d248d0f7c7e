# SPDX-License-Identifier: BSD-3-Clause
"""Folders of fio's own JSON: made-up ones, in the shapes of published files."""

import copy
import gzip
import json
import random
import re
import sys
import zipfile

import pytest

import made_up
from product import FULL, ROOT, rpmabench, run
from rpmabench.cli import export
from rpmabench.model.measurement import Caveat
from rpmabench.results import any_folder
from rpmabench.util.inputs import InputError

CASES = ROOT / "tests/data/fio"
CUT_SHORT = "the job was cut short of its runtime"
# The rows of each case. None is an empty cell.
RIGHT = {
    "dropped": [
        {"block_size_bytes": size, "iops": iops}
        for size, iops in ((4096, 3000), (16384, 2000), (65536, 1000))
    ],
    "merged": [{"repeat": 1, "iops": 90000}, {"repeat": 1, "iops": 1000}],
    "wrong-job": [
        {"readwrite": "randwrite", "block_size_bytes": 16384, "iodepth": 4},
        {"readwrite": "write", "block_size_bytes": 131072, "iodepth": None, "engine": None},
    ],
    "size-label": [{"block_size_bytes": 4000}],
    "group": [{"threads": 4, "group": "several jobs"}],
    "zero-latency": [{"iops": 1000, "lat_mean_us": None, "clat_mean_us": None}],
    "clat-as-total": [{"lat_mean_us": 500, "lat_p99_us": None, "clat_p99_us": 200}],
    "interrupted": [{"caveats": CUT_SHORT, "cause": "r.json: cut short, at 2 s of 60"}],
    "refused": [{"iops": 2000, "lat_mean_us": 50, "read_iops": None}],
    "sync-latency": [
        {"lat_mean_us": 10, "sync_lat_mean_us": 4000, "sync_lat_p99_us": 8000, "sync_ios": 5120}
        | {"synced_lat_mean_us": 4010}
    ],
    "uneven-clones": [{"iops": 400, "bw_gbit_s": pytest.approx(3.355, abs=0.001), "threads": 4}],
    "ki-suffix": [{"block_size_bytes": 4096}],
    "v2": [{"iops": 1000, "lat_mean_us": 50, "clat_p99_us": 90, "block_size_bytes": 4096}],
}


def rows_of(folder, *ignored):
    return export.rows_of(any_folder.read(folder, ignored))


def cells(folder, *columns):
    return [tuple(map(row.get, columns)) for row in rows_of(folder)]


def document(options=(), ios=1000, runtime_ms=1000, job=(), **more):
    """A read of 4 KiB."""
    made = json.loads((CASES / "merged/old-disk/r.json").read_text())
    made["jobs"][0]["job options"] = {"rw": "randread", **dict(options)}
    made["jobs"][0]["read"] |= {"total_ios": ios, "io_bytes": 4096 * ios, "runtime": runtime_ms}
    made["jobs"][0]["read"]["iops"] = 1000 * ios / runtime_ms
    made["jobs"][0] |= dict(job)
    return made | more


def save(path, *documents):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(each, indent=2) + "\n" for each in documents))


@pytest.mark.parametrize("case", RIGHT)
def test_each_case_gives_its_right_values(case):
    assert not any_folder.read(CASES / case).damage()
    rows = rows_of(CASES / case)
    found = [
        {key: row.get(key) for key in right} for row, right in zip(rows, RIGHT[case], strict=True)
    ]
    assert found == RIGHT[case]


def test_older_versions_do_not_count_their_fdatasyncs(tmp_path):
    sync = {"total_ios": 0, "lat_ns": {"min": 1, "max": 9000, "mean": 5000.0, "stddev": 1.0}}
    save(tmp_path / "r.json", document(job={"sync": sync}))
    assert cells(tmp_path, "sync_lat_mean_us", "sync_lat_max_us", "sync_ios") == [(5, 9, None)]


@pytest.mark.parametrize(
    ("serverip", "errors", "is_lossy"), [("a,b,c", 1, True), ("a,b,c", 0, False), ("a", 1, False)]
)
def test_a_lost_target_is_a_caveat(tmp_path, serverip, errors, is_lossy):
    save(tmp_path / "r.json", document({"serverip": serverip}, job={"total_err": errors}))
    assert cells(tmp_path, "caveats") == [(Caveat.LOST_TARGET.value if is_lossy else None,)]


def test_only_results_with_syncs_draw_them():
    for case, has_syncs in (("sync-latency", True), ("ki-suffix", False)):
        (figure,) = any_folder.read(CASES / case).about.suite.figures
        assert ("sync_lat_mean_us" in figure.metrics) == has_syncs


def test_export_needs_only_the_standard_library():
    script = "import sys; from rpmabench.cli import export; export.main(sys.argv[1:])"
    done = run(sys.executable, "-S", "-c", script, CASES, "--json", cwd=ROOT / "tools/python")
    assert len(json.loads(done.stdout)) == sum(map(len, RIGHT.values()))


def rewritten(text, **options):
    """As jq would print each document again."""

    def again(match):
        return json.dumps(json.loads(match[0]), **options)

    return re.sub(r"(?ms)^\{.*?^\}", again, text)


SAVED = {
    "crlf and bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "a stray byte": lambda text: b"caf\xe9\n" + text.encode(),
    "zeros first": lambda text: bytes(100) + text.encode(),
    "one line": lambda text: rewritten(text).replace("\n", "").encode(),
    "sorted": lambda text: rewritten(text, sort_keys=True, indent="\t").encode(),
    "indented": lambda text: text.replace("\n", "\n    ").encode(),
    "among words": lambda text: f"{{date}}\nJobs: 1 [r(1)]\r{text}\n{{done\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "nan": lambda text: text.replace('"mean" : 0.0', '"mean" : -nan').encode(),
    "capital sizes": lambda text: re.sub(r'"(\d+)k"', r'"\1KB"', text).encode(),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, form):
    for path in CASES.rglob("*.*"):
        saved = tmp_path / "fio" / path.relative_to(CASES)
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(SAVED[form](path.read_text()))
    assert rows_of(tmp_path / "fio") == rows_of(CASES)


def test_documents_inside_other_json_are_found(tmp_path):
    save(tmp_path / "list.json", [document(ios=1), document(ios=2)])
    save(tmp_path / "wrapped.json", {"host": "a", "result": document(ios=3)})
    assert cells(tmp_path, "repeat", "ios") == [(1, 1), (2, 2), (3, 3)]


def test_every_result_is_read_or_named(tmp_path):
    for ios, name in enumerate(["disk.json.1", "out.fio-0", "sub/RESULT"], 1):
        save(tmp_path / name, document(ios=ios, timestamp_ms=ios))
    text = (tmp_path / "out.fio-0").read_text()
    (tmp_path / "out.fio-0.bak").write_text(text)
    (tmp_path / ".hidden").write_text(text)
    (tmp_path / "killed.log").write_text(json.dumps(document(ios=4)) + "\n" + text[:500])
    (tmp_path / "stamped.log").write_text(text.replace("\n", "\n12:00 "))
    (tmp_path / "empty.out").touch()
    (tmp_path / "link").symlink_to(tmp_path)
    save(tmp_path / "ours/run.json", {})
    save(tmp_path / "host.json", {"jobs": ["build"]})
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("r.json", text)
    # These are no results.
    (tmp_path / "job.fio").write_text("[global]\nrw=read\n")
    (tmp_path / "job.0.0").write_bytes(bytes(1 << 20))
    (tmp_path / "replay.log").write_text("fio version 2 iolog\n")
    read = any_folder.read(tmp_path)
    assert sorted(cells(tmp_path, "ios")) == [(1,), (2,), (3,), (4,)]
    assert [problem.split(":")[0] for problem in read.problems] == ["killed.log"]
    assert [note.split(":")[0] for note in read.left_out] == [
        *(".hidden", "all.zip", "empty.out", "host.json", "link", "ours", "out.fio-0.bak"),
        "stamped.log",
    ]


def test_a_folder_without_results_says_what_it_has(tmp_path):
    (tmp_path / "r.txt").write_text("a: (groupid=0, jobs=1): err= 0")
    with pytest.raises(InputError, match=r"r\.txt: .*--output-format=json"):
        any_folder.read(tmp_path)


def test_one_bad_job_does_not_lose_the_others(tmp_path):
    made = document()
    good = made["jobs"][0]
    made["jobs"] = [good | {"read": "?"}, good | {"groupid": 1}, good | {"groupid": 2, "error": 5}]
    save(tmp_path / "r.json", made)
    assert cells(tmp_path, "state", "iops") == [("done", 1000), ("failed", None)]
    assert any_folder.read(tmp_path).problems == ("r.json: jobs[0].read is not a table",)


@pytest.mark.parametrize(
    "option", ["filename", "fdatasync", "thinktime", "busy_wait_polling", "streams", "unheard_of"]
)
def test_any_other_option_makes_another_point_until_it_is_ignored(tmp_path, option):
    save(tmp_path / "r.log", document({option: "1"}), document({option: "2"}))
    assert [row["repeat"] for row in rows_of(tmp_path)] == [1, 1]
    assert [row["repeat"] for row in rows_of(tmp_path, option)] == [1, 2]


def test_names_of_logs_and_spellings_make_no_other_point(tmp_path):
    first = {"write_bw_log": "a", "size": "1g", "runtime": "1", "bs": "4k", "randseed": "1"}
    second = {"description": "b", "size": "1024M", "timeout": "1000ms", "log_avg_msec": "5"}
    save(tmp_path / "r.log", document(first), document(second))
    assert cells(tmp_path, "repeat", "size", "runtime") == [(1, "1G", "1s"), (2, "1G", "1s")]


def test_one_path_on_two_disks_is_two_points(tmp_path):
    disks = ("sda", "nvme0n1", "sda")
    save(tmp_path / "r.log", *(document(disk_util=[{"name": name}]) for name in disks))
    assert cells(tmp_path, "disks", "repeat") == [("sda", 1), ("sda", 2), ("nvme0n1", 1)]


def test_a_plain_job_keeps_its_released_id():
    assert (
        rows_of(CASES / "clat-as-total")[0]["point"]
        == "randwrite-4k-1x1-job-c-engine-libaio-3d88dfbd3f"
    )


@pytest.mark.parametrize("seed", range(50 if FULL else 2))
def test_runs_are_told_from_interim_results(tmp_path, seed):
    """Some runs of one job file, back to back in one log, each with or without interim results."""
    chance = random.Random(seed)
    for has_exact_time in (True, False):
        now_ms, documents, last_ios = 1.7e12, [], []
        for _ in range(20):
            length_ms, rate = chance.choice([1000, 3500, 60000]), chance.uniform(1, 1.01)
            step_ms = chance.choice([1000, 7000, 10**6])
            for age_ms in [*range(step_ms, length_ms, step_ms), length_ms]:
                time = {"timestamp": int((now_ms + age_ms) // 1000)}
                time |= {"timestamp_ms": int(now_ms + age_ms)} if has_exact_time else {}
                documents.append(document(ios=int(rate * age_ms), runtime_ms=age_ms, **time))
            last_ios.append((int(rate * length_ms),))
            now_ms += length_ms + chance.uniform(200, 900)
        save(tmp_path / "r.log", *documents)
        assert cells(tmp_path, "ios") == last_ios


@pytest.mark.parametrize(
    ("options", "job", "is_cut_short"),
    [
        ({"runtime": "1m", "time_based": "1"}, {}, True),
        ({"runtime": "1m", "size": "1g"}, {}, True),
        ({"runtime": "1m", "size": "4k"}, {}, True),
        ({"runtime": "1m"}, {"eta": 59}, True),
        ({"runtime": "1m", "size": "4000k"}, {}, False),
        ({"runtime": "1m", "size": "1g", "number_ios": "1000"}, {}, False),
        ({"runtime": "1m", "time_based": "1"}, {"steadystate": {"attained": 1}}, False),
        ({"runtime": "1000ms", "time_based": "1"}, {}, False),
    ],
)
def test_a_job_that_did_all_its_work_is_not_cut_short(tmp_path, options, job, is_cut_short):
    save(tmp_path / "r.json", document(options, job=job))
    assert cells(tmp_path, "caveats") == [(CUT_SHORT if is_cut_short else None,)]


def test_later_versions_list_global_options_for_each_server(tmp_path):
    made = document({"ioengine": "libaio"})
    job = made.pop("jobs")[0]
    servers = [{"hostname": name, "port": 8765} for name in "ab"]
    made["global options"] = [servers[0] | {"iodepth": "2"}, servers[1] | {"iodepth": "8"}]
    save(tmp_path / "r.json", made | {"client_stats": [job | server for server in servers]})
    assert cells(tmp_path, "server", "iodepth") == [("<host>", 2), ("<host 2>", 8)]


def test_the_first_versions_print_neither_options_nor_counts(tmp_path):
    made = json.loads((CASES / "v2/r.json").read_text())
    job = made["jobs"][0]
    del job["job options"], job["read"]["total_ios"], job["write"]["total_ios"]
    job["read"]["iops"] = 999
    job["read"]["clat"]["bins"] = {"0": 5, "FIO_IO_U_PLAT_BITS": 6}
    save(tmp_path / "r.json", made)
    columns = ("readwrite", "block_size_bytes", "iodepth", "lat_mean_us", "clat_p50_us")
    assert cells(tmp_path, *columns) == [("read", 4096, None, 50, None)]


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


@pytest.mark.slow
def test_no_wrong_value_loses_another_file(tmp_path):
    chance = random.Random(1)
    save(tmp_path / "a.json", document({"filename": "good"}))
    options = {"bs": "4k", "iodepth": "2", "numjobs": "1", "size": "1g", "runtime": "9"}
    job = {"job_runtime": 1000, "elapsed": 2, "eta": 0, "iodepth_level": {"1": 100}}
    start = document(options, job=job, disk_util=[{"name": "sda"}], timestamp_ms=5)
    wrong = [None, "", "x", "0", "9" * 5000, -1, 0, 1e308, 10**400, 0.5, [], [1], {}, True]
    for _ in range(20000 if FULL else 200):
        made = copy.deepcopy(start)
        table, key = chance.choice(list(places_in(made)))
        table[key] = chance.choice(wrong)
        save(tmp_path / "b.json", made, made)
        assert rows_of(tmp_path)[0]["filename"] == "good"


@pytest.mark.slow
def test_the_report_draws_and_marks_every_case(tmp_path):
    save(tmp_path / "more/ranges.json", document({"bsrange": "1k-8k"}, job={"jobname": "<ranged>"}))
    (tmp_path / "more/lost.txt").write_text("a: (groupid=0, jobs=1): err= 0")
    done = rpmabench("report", CASES, tmp_path / "more", "--out", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "lost.txt" in done.stderr
    assert all(part in page for part in (CUT_SHORT, "Left out: lost.txt", "&lt;ranged&gt;"))


@pytest.mark.slow
def test_compare_names_the_option_that_parts_two_folders(tmp_path):
    for side in ("base", "new"):
        options = {"filename": side, "write_lat_log": side, "bsrange": "1k-8k", "runtime": "60"}
        save(
            tmp_path / side / "r.log",
            *(document(options, ios, job={"eta": 5}) for ios in (998, 999, 1000)),
        )
    (tmp_path / "new/r.txt").write_text("a: (groupid=0, jobs=1): err= 0")
    folders = (tmp_path / "base", tmp_path / "new")
    assert "add --ignore-option filename\n" in rpmabench("compare", *folders, status=1).stderr
    done = rpmabench("compare", *folders, "--ignore-option", "filename")
    assert "r.txt" in done.stderr
    assert f"NEW: {CUT_SHORT}" in done.stdout


@pytest.mark.slow
def test_plain_fio_json_is_drawn_and_compared(tmp_path):
    for side, slower in (("base", 1), ("new", 2)):
        (tmp_path / side).mkdir()
        for name in (f"{size}-{repeat}" for size in ("4k", "8k") for repeat in range(3)):
            values = made_up.DEFAULTS | {"lat_mean_us": slower * (5 + int(name[-1]) / 100)}
            job = made_up.fio_job(values, **{"job options": {"bs": name[:2], "rw": "write"}})
            text = "fio: a warning\n" + json.dumps(
                {"fio version": "fio-3.28", "jobs": [job]}, indent=1
            )
            (tmp_path / side / f"{name}.json").write_text(text.replace("\n", "\r\n"))
    assert (
        "regression" in rpmabench("compare", tmp_path / "base", tmp_path / "new", status=1).stdout
    )
    rpmabench("report", tmp_path / "base")
    assert "5.01 ± " in (tmp_path / "base/report.html").read_text()
