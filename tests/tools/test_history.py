# SPDX-License-Identifier: BSD-3-Clause
"""`history`, and `export` of several runs, on nights with known values."""

import csv
import io
import json
import os
import random
import shutil
import signal
import sys
from functools import partial

import pytest

import made_up
import made_up_nights
import modelled
from pages import open_page
from product import FORMAT_1, ROOT, RPMABENCH, rpmabench, run
from rpmabench.cli.history import DEFAULT_PCT
from rpmabench.history import changes, common, forms
from rpmabench.history.nights import Nights
from rpmabench.history.nights import read as read_nights
from rpmabench.util import workers
from rpmabench.util.inputs import CheckFailed

HOSTILE = '=1+1 <script>alert(1)</script> "$x^$" {{7*7}}\n::error::\x1b[2J' + "w" * 300
NIGHTS, STEP, LATE = 16, 10, 13
# A process starts with the peak memory of its parent, so a small one must start it.
USAGE_OF = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)"""


def sweep(sizes):
    return made_up_nights.suite_of("--sweep", f"bs={sizes}")


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """4k steps with the kernel, and fails the night before. 64k has an odd night, and another at
    the end. 8k comes late. The folders' names are not in the order of time."""
    folder, noise = tmp_path_factory.mktemp("nights"), random.Random(1)

    def latency_us(number, point):
        if "-4k-" in point and number == STEP - 1:
            return None
        factor = 1.1 if "-4k-" in point and number >= STEP else 1
        if "-64k-" in point and number in (4, NIGHTS - 1):
            factor = 1.5
        return 5 * factor * noise.gauss(1, 0.01)

    for number in range(NIGHTS):
        made_up_nights.night(
            folder / f"run-{number}",
            number,
            sweep("4k,64k" if number < LATE else "4k,8k,64k"),
            lambda point, number=number: latency_us(number, point),
            kernel="6.1.0" if number < STEP else "6.12.9",
            tags={"commit": "abc123" if number < STEP else HOSTILE},
            emulated=True,
        )
    (folder / "run-2/run.json").write_text("{")
    next((folder / "run-6").glob("points/*/1/client.out")).write_text("cut sh")
    shutil.copytree(folder / "run-0", folder / "with-a-copy")
    (folder / "latest").symlink_to(folder / f"run-{NIGHTS - 1}")
    return folder


@pytest.fixture(scope="module")
def outcome(nights, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    return json.loads(rpmabench("history", nights, "--json", "--out", site).stdout)


@pytest.mark.slow
def test_a_step_is_named_with_what_changed_that_night(outcome):
    by_metric = {change["metric"]: change for change in outcome["changes"]}
    change = by_metric["lat_mean_us"]
    assert {own["point"] for own in outcome["changes"]} == set(sweep("4k")["points"])
    assert (change["kind"], change["date"], change["worse"]) == ("step", "2026-03-11", True)
    assert change["from"]["start"] == "2026-03-09T02:00:00+00:00"
    assert change["low_pct"] < 10 < change["high_pct"] < 12
    assert (change["before"], change["after"]) == pytest.approx((5, 5.5), rel=0.01)
    assert change["differences"] == [
        "target kernel: 6.1.0 -> 6.12.9",
        f"tag commit: abc123 -> {HOSTILE}",
    ]
    assert by_metric["iops"]["worse"]
    assert by_metric["iops"]["change_pct"] == pytest.approx(-9.1, abs=1)
    sizes = [abs(own["change_pct"]) for own in outcome["changes"]]
    assert sizes == sorted(sizes, reverse=True)
    assert all(own["emulated"] for own in outcome["changes"])


def test_an_event_is_listed_once(outcome):
    (event,) = outcome["events"]
    assert event["changes"] == [0, 1]
    assert event["summary"] == "apm pmem randwrite 4K 1x1: 8.6% to 9.4% worse"
    assert event["differences"] == outcome["changes"][0]["differences"]


@pytest.mark.slow
def test_an_event_says_what_its_points_share(tmp_path):
    suite, scatter = made_up_nights.suite_of("ci"), random.Random(3)

    def latency_us(number, point):
        factor = 1.2 if "gpspm" in point and number >= 4 else 1
        factor *= 0.9 if "-256k-" in point and number >= 8 else 1
        return 5 * factor * scatter.gauss(1, 0.003)

    for number in range(12):
        kernel = "6.1" if number < 4 else "6.12"
        own = partial(latency_us, number)
        made_up_nights.night(tmp_path / str(number), number, suite, own, 1, kernel)
    text = forms.as_text(changes.history_of(read_nights([tmp_path]), DEFAULT_PCT), tmp_path)
    first, second, summary, _ = (line for line in text.splitlines() if line[0] != " ")
    assert first.startswith("Step on 2026-03-05: all GPSPM-RT points: 1")
    assert second.startswith("Step on 2026-03-09: all points of 256K: ")
    assert summary.endswith("2 events in 16 metrics, 1 for the worse.")
    assert text.count("target kernel: 6.1 -> 6.12") == 1


def test_points_are_called_all_only_if_no_other_is_like_them():
    points = {
        f"{name}{depth}": {common.NAME: name, common.WORK: "writes", "depth": f"iodepth={depth}"}
        for name in ("APM", "GPSPM")
        for depth in (1, 2, 4)
    }
    assert common.described(["APM1", "APM2"], points) == "2 of the 3 APM writes"
    assert common.described(["APM4", "GPSPM4"], points) == "all writes with iodepth=4"
    assert common.described(list(points), points) == "all 6 points"


def test_a_limit_that_changes_for_good_is_named(tmp_path):
    wide = read_nights([made_up_nights.in_a_slot(tmp_path / "wide", 16, 96)]).in_order
    narrow = read_nights([made_up_nights.in_a_slot(tmp_path / "narrow", 4, 27)]).in_order
    history = changes.history_of(Nights(wide * 4 + narrow + wide * 4 + narrow * 3, []), 2)
    assert [own.to_night for own in history.limit_changes] == [9]
    assert forms.as_text(history, tmp_path).count("its limit was the link, and is now PCIe") == 1


def test_a_sweep_of_mem_is_followed(tmp_path):
    folder = modelled.result(tmp_path / "a", "--sweep", "threads=1,2", "--set=tool=mem")
    history = changes.history_of(read_nights([folder]), DEFAULT_PCT)
    assert [own.subject.metric for own in history.series] == ["store_gb_s"] * 2


@pytest.mark.slow
def test_hosts_are_named_only_on_request(tmp_path):
    for number in range(6):
        name, latency_us = ("old-box", 5) if number < 3 else ("new-box", 8)
        hosts = {"target": {"hostname": name}}
        folder = tmp_path / "nights" / str(number)
        made_up_nights.night(folder, number, sweep("4k"), lambda _, x=latency_us: x, 1, hosts=hosts)
    hidden = rpmabench("history", "nights", cwd=tmp_path).stdout
    assert "target hostname: changed" in hidden
    assert "-box" not in hidden + (tmp_path / "history.html").read_text()
    shown = rpmabench("history", "nights", "--show-hosts", cwd=tmp_path).stdout
    assert "old-box -> new-box" in shown


def be_killed(_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_worker_that_is_killed_is_an_error_and_no_hang(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    with pytest.raises(CheckFailed, match="was killed"):
        workers.map_all(be_killed, range(4))


def test_the_last_night_alone_is_not_yet_a_change(outcome):
    assert {(c["name"].split()[3], c["date"]) for c in outcome["unconfirmed"]} == {
        ("64K", "2026-03-16")
    }


def test_damage_is_named_and_a_run_counts_once(outcome):
    assert len(outcome["nights"]) == NIGHTS - 1
    lacking = [night["lacking"] for night in outcome["nights"] if night["lacking"]]
    assert lacking == [{"unreadable": 1}, {"failed": 3}]
    damaged, copy, cut_short = outcome["left_out"]
    assert "run-2/run.json is damaged" in damaged
    assert "with-a-copy is a copy of" in copy
    assert "run-6: points/" in cut_short


@pytest.mark.slow
@pytest.mark.parametrize("width", [1200, 375])
def test_the_page_opens_with_the_summary_and_keeps_text_as_text(browser, outcome, width):
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        text = open_page(browser, outcome["page"])
        first = browser.find_element("css selector", ".events li")
        assert browser.find_element("id", "morning").location["y"] < 150
        assert "Step after 2026-03-09, by 2026-03-11" in first.text
        assert "target kernel: 6.1.0 → 6.12.9" in first.text
        assert '<script>alert(1)</script> "$x^$" {{7*7}}' in first.text
        assert "emulated" in first.text
        assert "Not judged yet" in text
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        first.find_element("tag name", "a").click()
        chart = browser.find_element("css selector", "figure:target")
        assert "4K" in chart.find_element("tag name", "img").get_attribute("alt")
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "status"),
    [("--fail-within 6", 1), ("--fail-within 5", 0), ("--fail-within 6 --threshold 15%", 0)],
    ids=["recent", "old", "small"],
)
@pytest.mark.default_cases("recent")
def test_it_fails_on_a_recent_change_if_asked_to(nights, tmp_path, options, status):
    done = rpmabench("history", *nights.iterdir(), *options.split(), status=status, cwd=tmp_path)
    assert (tmp_path / "history.html").exists()
    assert "15 nights, 2026-03-01 to 2026-03-16 (emulated)" in done.stdout
    assert "\x1b" not in done.stdout
    assert "\n::" not in done.stdout


def test_two_runs_are_too_few(nights):
    history = changes.history_of(read_nights([nights / "run-0", nights / "run-12"]), DEFAULT_PCT)
    assert history.largest_first == []
    assert "too few to find a change" in forms.summary(history)


@pytest.mark.full
def test_one_run_of_the_release_is_drawn_and_is_too_few(browser, tmp_path):
    page = tmp_path / "site/index.html"
    assert "too few" in rpmabench("history", FORMAT_1 / "result", "--out", page).stdout
    assert "Emulated" in open_page(browser, page)
    assert len(browser.find_elements("tag name", "img")) >= 11


@pytest.mark.parametrize("is_dated", [True, False], ids=["dated", "undated"])
def test_nights_of_plain_fio_json(tmp_path, is_dated):
    folders = [tmp_path / str(number) for number in range(8)]
    for number, folder in enumerate(folders):
        timestamp = made_up_nights.FIRST.timestamp() - number * 86400 if is_dated else None
        folder.mkdir()
        output = made_up_nights.fio_output(5 if number < 5 else 4, timestamp=timestamp)
        (folder / "job.json").write_text(output)
    history = changes.history_of(read_nights(folders), DEFAULT_PCT)
    found = json.loads(forms.as_json(history, tmp_path))["changes"]
    change = next(change for change in found if change["metric"] == "lat_mean_us")
    expected = ("2026-02-25", 25) if is_dated else (None, -20)
    assert (change["date"], round(change["change_pct"])) == expected


def test_an_ignored_option_joins_nights_and_a_left_out_file_is_named(tmp_path):
    folders = [tmp_path / str(number) for number in range(2)]
    for folder in folders:
        folder.mkdir()
        output = json.loads(made_up_nights.fio_output(5 + int(folder.name)))
        output["jobs"][0]["job options"]["filename"] = f"/dev/nvme{folder.name}n1"
        (folder / "job.json").write_text(json.dumps(output, indent=1))
        (folder / "other.json").write_text('{"a": 1}')
    apart, joined = (read_nights(folders, names).in_order for names in ([], ["filename"]))
    assert apart[0].samples.keys().isdisjoint(apart[1].samples)
    assert joined[0].samples.keys() == joined[1].samples.keys()
    assert "other.json" in joined[0].damage[0]
    done = rpmabench("export", *folders, "--json", "--ignore-option", "filename")
    assert len({row["point"] for row in json.loads(done.stdout)}) == 1
    assert done.stderr.count("other.json") == 2


def test_a_capacity_is_followed_and_latency_in_overload_is_not(tmp_path):
    def carrying(most_iops):
        def model(point, _):
            iops = min(point.offered_iops, most_iops)
            return modelled.Load(iops, 10 if iops == point.offered_iops else 300_000, 0)

        ladder = ["--sweep", "offered_iops=10k,20k,40k,80k", "--set", "runtime=2"]
        folder = modelled.result(tmp_path / str(most_iops), *ladder, model=model)
        return read_nights([folder]).in_order

    history = changes.history_of(Nights(carrying(60_000) * 4 + carrying(30_000) * 3, []), 2)
    capacity = next(c for c in history.changes if c.subject.metric == "capacity_iops")
    assert (capacity.before, capacity.after) == pytest.approx((60_000, 30_000))
    assert (capacity.night, capacity.is_worse) == (4, True)
    assert {change.subject.metric for change in history.changes} == {"capacity_iops", "iops"}


@pytest.mark.slow
def test_bad_input_is_refused_and_a_foreign_page_is_kept(nights, tmp_path):
    def refusal(*arguments):
        return rpmabench("history", *arguments, status=2, cwd=tmp_path).stderr

    real = made_up_nights.night(tmp_path / "real", 0, sweep("4k"), lambda _: 5)
    assert "is emulated and" in refusal(nights / "run-0", real)
    assert "does not exist" in refusal(real, "typo")
    assert "no folder could be read" in refusal(nights / "run-2")
    assert "not a percentage" in refusal(real, "--threshold", "nan")
    assert "--fail-within" in refusal(real, "--fail-within", "0")
    (tmp_path / "history.html").write_text("mine")
    assert "not from rpmabench" in refusal(real)
    assert (tmp_path / "history.html").read_text() == "mine"


@pytest.mark.slow
def test_several_runs_are_exported_with_their_origin(nights):
    folders = [nights / "run-0", nights / f"run-{STEP}"]
    alone = [row for f in folders for row in json.loads(rpmabench("export", f, "--json").stdout)]
    rows = json.loads(rpmabench("export", *folders, "--json").stdout)
    origins = [[row.pop(key) for key in ("folder", "run_start", "tag.commit")] for row in rows]
    assert rows == alone
    assert origins[-1] == [str(folders[1]), "2026-03-11T02:00:00+00:00", HOSTILE]
    table = list(csv.DictReader(io.StringIO(rpmabench("export", *folders).stdout)))
    assert table[-1]["tag.commit"] == f"'{HOSTILE}"


@pytest.mark.slow
def test_the_export_for_github_has_one_direction_and_needs_no_package(tmp_path):
    def entries(direction, *folders):
        command = ["export", *folders, "--format", f"github-{direction}"]
        return json.loads(run(sys.executable, "-S", ROOT / "tools/python", *command).stdout)

    def value(_, repeat):
        return {"lat_mean_us": 3 + repeat}

    about = {"emulated": True, "tags": {"commit": "abc"}}
    folder = made_up.result(tmp_path / "a", "--sweep", "bs=4k", value=value, repeats=3, **about)
    smaller, bigger = entries("smaller", folder), entries("bigger", folder)
    assert smaller[0] == {
        "name": "apm pmem randwrite 4K 1x1: mean latency (emulated)",
        "unit": "µs",
        "value": 5,
        "range": "± 1",
        "extra": "repeats: 3\ncommit=abc",
    }
    assert {entry["unit"] for entry in smaller} == {"µs"}
    assert {entry["unit"] for entry in bigger} == {"IOPS", "Gb/s"}
    names = [entry["name"] for entry in entries("smaller", folder, FORMAT_1 / "result")]
    assert len(set(names)) == len(names) > len(smaller)


@pytest.mark.full
def test_a_year_of_the_ci_suite_fits_in_memory(tmp_path):
    """Its time is printed, and is no part of the test."""
    suite, noise = made_up_nights.suite_of("ci"), random.Random(2)
    for number in range(365):
        level = 5 if number < 200 else 5.2
        made_up_nights.night(
            tmp_path / "nights" / str(number),
            number,
            suite,
            lambda _, level=level: level * noise.gauss(1, 0.015),
            repeats=5,
        )
    done = run(
        sys.executable,
        "-c",
        USAGE_OF,
        RPMABENCH,
        "history",
        "nights",
        "--json",
        cwd=tmp_path,
        timeout=3000,
    )
    found = json.loads(done.stdout)["changes"]
    cpu_s, largest_kib = map(float, done.stderr.split()[-2:])
    shutil.rmtree(tmp_path / "nights")
    print(f"{cpu_s:.1f} s of CPU, {largest_kib / 1024:.0f} MiB")
    assert [change["date"] for change in found] == ["2026-09-17"] * 16
    assert (1 + workers.MOST) * largest_kib < 1 << 20
