# SPDX-License-Identifier: BSD-3-Clause
"""A folder holds one build and its own tags, and a run says when it has measured nothing."""

import json

import pytest

from product import rpmabench
from rpmabench.results import any_folder, differences
from stand_in import FIO, WRITES, StandInPair

ONE = ["--sweep", "bs=4k"]


@pytest.fixture
def pair(tmp_path):
    return StandInPair(tmp_path, engines_sha256="1111", fio_sha256="2222")


def stored(pair):
    return json.loads((pair.out / "run.json").read_text())


@pytest.mark.slow
def test_a_folder_takes_no_other_build_and_no_later_tag(pair):
    pair.run(*ONE, "--tag", "commit=old")
    before = stored(pair)
    assert "with commit=old" in pair.run(*ONE, "--tag", "commit=new", status=2).stderr
    pair.set_facts(engines_sha256="3333", fio_sha256="2222")
    assert "engines_sha256 has changed" in pair.run(*ONE, "--repeat", 2, status=2).stderr
    assert stored(pair) == before


@pytest.mark.full
def test_a_finished_folder_says_so_and_keeps_its_tags(pair):
    pair.run(*ONE, "--tag", "commit=old")
    assert "no tag 'branch'" in pair.run(*ONE, "--tag", "branch=main", status=2).stderr
    for tags in ([], ["--tag", "commit=old"]):
        assert "nothing was left to measure" in pair.run(*ONE, *tags).stderr
        assert stored(pair)["tags"] == {"commit": "old"}
    pair.set_facts(engines_sha256="1111", fio_sha256="4444")
    assert "fio_sha256 has changed" in pair.run(*ONE, status=2).stderr


@pytest.mark.full
def test_a_folder_without_a_measurement_takes_the_mended_build(pair):
    pair.tool("fio", "exit 1")
    pair.run(*ONE, "--tag", "commit=broken", status=1)
    pair.tool("fio", FIO)
    pair.set_facts(engines_sha256="3333")
    pair.run(*ONE, "--tag", "commit=mended")
    assert stored(pair)["tags"] == {"commit": "mended"}
    assert stored(pair)["hosts"]["target"]["engines_sha256"] == "3333"


@pytest.mark.full
def test_a_build_is_a_difference_and_a_backlog_is_none(pair):
    runs = []
    for number in (1, 2):
        pair.out = pair.folder / f"out{number}"
        pair.set_facts(engines_sha256=str(number))
        backlog = f"echo '@fact arrival_backlog {number}' >&2; cat {WRITES}"
        pair.tool("fio", f"if [[ $* == *client.fio* ]]; then {backlog}; else\n{FIO}\nfi")
        pair.run(*ONE)
        assert str(pair.rows()[0]["arrival_backlog"]) == str(number)
        runs.append(any_folder.read(pair.out))
    assert list(map(str, differences.of_runs(*runs))) == [
        f"{host} engines_sha256: 1 -> 2" for host in ("target", "initiator")
    ]


@pytest.mark.slow
def test_a_run_that_measured_nothing_fails_and_its_advice_works(pair):
    on_a_disk = [*ONE, "--set", "memory=fsdax"]
    error = pair.run(*on_a_disk, status=1).stderr
    assert "nothing was measured" in error
    assert "With --set memory=pmem and a new --out, 1 of 1 would run" in error
    pair.out = pair.folder / "again"
    pair.run(*on_a_disk, "--set", "memory=pmem")


@pytest.mark.full
def test_where_no_setting_helps_the_suites_are_named(pair):
    pair.set_facts(**{"has.ib_read_lat": ""})
    error = pair.run("--sweep", "tool=ib_read_lat", status=1).stderr
    assert "These suites have points that would run: alternatives, capacity, ci," in error


@pytest.mark.full
def test_what_only_the_bios_knows_is_kept_as_declared(tmp_path):
    pair = StandInPair(tmp_path, '[target.bios]\n"Snoop mode" = "home"\nprefetch = false')
    pair.run(*ONE)
    found = differences.set_up(any_folder.read(pair.out))
    assert found["target BIOS Snoop mode in the pair file"] == "home"
    assert found["target BIOS prefetch in the pair file"] == "off"


@pytest.mark.full
def test_one_host_is_enough_for_points_without_a_link(tmp_path):
    small = ["--set", "tool=mem", "--set", "memory=dram", "--set", "size=4m", "--quick"]
    command = ["run", "--sweep", "threads=1", *small, "--out", tmp_path / "out"]
    rpmabench(*command, "--pair", "local")
    (row,) = json.loads(rpmabench("export", tmp_path / "out", "--json").stdout)
    assert row["store_gb_s"] > 0
    assert "needs two" in rpmabench("run", *ONE, "--pair", "local", "--dry-run", status=2).stderr


def test_a_pair_without_pmem_runs_the_usual_suites_on_dram_and_says_so(pair):
    pair.file.write_text(pair.file.read_text().replace('devdax = "/dev/dax9.9"', ""))
    done = pair.run("ci", "--dry-run", "--json")
    assert {p["memory"] for p in json.loads(done.stdout)["suite"]["points"].values()} == {"dram"}
    assert "DRAM" in done.stderr
