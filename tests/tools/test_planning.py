# SPDX-License-Identifier: BSD-3-Clause
"""Suites and pair files: what they expand to, and what their mistakes say."""

import json

import pytest

from product import ROOT, rpmabench
from rpmabench.results import steady
from rpmabench.util import inputs

SUITE = '[axes.bs]\nvalues = ["4k", "64k"]\n[[figure]]\naxis = "bs"\n'
PAIR = '[target]\nssh = "local"\naddress = "127.0.0.1"\n[initiator]\nssh = "local"\n'


def plan(*arguments):
    return json.loads(rpmabench("run", *arguments, "--dry-run", "--json").stdout)["suite"]


def lines(suite):
    return [[(s["family"], s["variant"]) for s in figure["series"]] for figure in suite["figures"]]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(p.stem for p in (ROOT / "jobs/suites").glob("*.toml")))
def test_quick_keeps_every_figure_and_series(name):
    full, quick = plan(name), plan(name, "--quick")
    assert [{family for family, _ in f} for f in lines(full)] == [
        {family for family, _ in f} for f in lines(quick)
    ]
    assert len(quick["points"]) <= len(full["points"])


@pytest.mark.slow
def test_figures_share_points():
    assert len(plan("report", "--only", "11-13")["points"]) == 4 * 9
    assert len(plan("report", "--only", "11,14")["points"]) == 8 * 9


@pytest.mark.parametrize("text", ["4k", "4K", "4KiB", "4096", "4 kb", 4096])
def test_sizes_read_as_people_write_them(text):
    assert inputs.size_bytes(text, "") == 4096


@pytest.mark.slow
def test_a_suite_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (tmp_path / "a.toml").write_text(SUITE)
    saved = SUITE.replace("values", "Values").replace("\n", "\r\n\r\n")
    (tmp_path / "b.toml").write_bytes(saved.encode("utf-8-sig"))
    assert plan(tmp_path / "a.toml")["points"] == plan(tmp_path / "b.toml")["points"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('method = "gpsmp"', ["defaults: method", "did you mean 'gpspm'"]),
        ("rwmixraed = 70", ["defaults", "did you mean 'rwmixread'"]),
        ("rwmixread = 700", ["fio refuses 'rwmixread=700'"]),
        ("iodepth = 2000", ["iodepth", "from 1 to 1024"]),
        ('description = "a\\nexec_prerun=x"', ["line break"]),
        ('filename = "/dev/sda"', ["follows from the pair"]),
    ],
)
def test_a_mistake_in_a_suite_is_named(tmp_path, setting, words):
    (tmp_path / "mine.toml").write_text(f"[defaults]\n{setting}\n{SUITE}")
    error = rpmabench("run", tmp_path / "mine.toml", "--out", tmp_path / "out", status=2).stderr
    assert all(word in error for word in ["mine.toml", *words]), error
    assert not (tmp_path / "out").exists()


def test_a_mistake_in_a_pair_is_named(tmp_path):
    (tmp_path / "pair.toml").write_text(PAIR.replace("address", "adress"))
    error = rpmabench("doctor", "--pair", tmp_path / "pair.toml", status=2).stderr
    assert "pair.toml: target: 'adress' is not known; did you mean 'address'?" in error


@pytest.mark.slow
def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "holds other files" in rpmabench("run", "ci", "--out", tmp_path, status=2).stderr


@pytest.mark.slow
def test_doctor_gives_a_fix_for_a_local_host_without_rdma(tmp_path):
    (tmp_path / "pair.toml").write_text(PAIR)
    found = json.loads(
        rpmabench("doctor", "--pair", tmp_path / "pair.toml", "--json", status=1).stdout
    )
    assert any("lo has no RDMA device" in finding["text"] for finding in found["findings"])
    assert all(finding["fix"] for finding in found["findings"] if finding["level"] != "ok")


@pytest.mark.parametrize(
    ("series", "objection"),
    [
        ([500, 300, 100, 104, 98, 101, 99], ""),
        ([100, 112, 88, 112, 100], "the range is 23%"),
        ([94, 97, 100, 103, 106], "the best-fit line moves 12%"),
        ([100, 100, 100, 100], "only 4 rounds"),
    ],
)
def test_steady_state(series, objection):
    found = steady.objection(series) or ""
    assert found.startswith(objection)
    assert bool(found) == bool(objection)


@pytest.mark.parametrize(
    ("suite", "figures", "setting", "names"),
    [
        ("cpuload", ["1", "2"], "method=apm", ["APM"]),
        ("cpuload", ["1", "2"], "method=gpspm", ["GPSPM-RT", "GPSPM"]),
        ("failover", ["open"], "commit=checksum", ["checksum"]),
        ("failover", ["open"], "commit=rotating", ["tail pointer (commit=rotating)"]),
    ],
)
def test_an_overridden_series_says_so_and_is_no_copy_of_another(suite, figures, setting, names):
    arguments = [suite, *(f"--only={name}" for name in figures), "--set", setting]
    plan = json.loads(rpmabench("run", *arguments, "--dry-run", "--json").stdout)["suite"]
    drawn = [[series["family"] for series in figure["series"]] for figure in plan["figures"]]
    assert drawn == [names] * len(figures)
