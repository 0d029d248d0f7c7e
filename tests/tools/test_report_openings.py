# SPDX-License-Identifier: BSD-3-Clause
"""What the top of a page says of paths, of methods, and of a pair that is one machine."""

import json
from dataclasses import replace

import pytest

import modelled
from modelled import Load
from product import rpmabench
from rpmabench.model.durability import Doubt
from rpmabench.model.sizing import Question
from rpmabench.report import page
from rpmabench.report.data import reading
from rpmabench.report.words import alternatives, fastest, promises
from rpmabench.results.folder import read_run

PATHS = """title = "Paths"
[axes.block_size]
values = ["4k"]
[series]
"the local device" = { method = "direct", memory = "block" }
NVMe-oF = { method = "nvmeof", memory = "block" }
"GPSPM to PMem" = { method = "gpspm" }
CXL = { method = "gpspm", memory = "dram", tier = "no-cpu" }
"GPSPM to DRAM" = { method = "gpspm", memory = "dram" }
[[figure]]
title = "Each path"
kind = "alternatives"
axis = "block_size"
metrics = ["lat_mean_us", "lat_p99_us"]
"""
METHODS = """title = "Methods"
[axes.block_size]
values = [256, "1k", "2k", "4k", "16k", "64k"]
[series]
APM = { method = "apm" }
GPSPM = { method = "gpspm" }
[[figure]]
title = "Latency of writes"
kind = "methods"
axis = "block_size"
metrics = ["lat_mean_us"]
[[figure]]
title = "Rate of writes"
kind = "methods"
axis = "block_size"
metrics = ["iops"]
set = { iodepth = 8 }
"""


def run_of(tmp_path, suite, **more):
    (tmp_path / "suite.toml").write_text(suite)
    return read_run(modelled.result(tmp_path / "run", str(tmp_path / "suite.toml"), **more))


def opening_of(module, run):
    (found,) = module.openings(run, reading.figures([run]), Question())
    return found.answers[0][1].split("\n"), found.table


def test_each_path_has_its_row_and_each_step_its_sentence(tmp_path):
    times_us = {"direct": 100, "nvmeof": 130, "gpspm": 8}
    run = run_of(tmp_path, PATHS, model=lambda point, _: Load(5000, times_us[point.method], 0))
    for m in (m for name in run.points for m in run.done(name)):
        target_pct = 100 if m.ran.method == "gpspm" else 20
        m.values.update(initiator_cpu_pct=50, all_targets_cpu_pct=target_pct)
    steps, table = opening_of(alternatives, run)
    assert table.rows == [
        ["the local device", "100 µs", "100 µs", "–", "0.20", "claimed", "no"],
        ["NVMe-oF", "130 µs", "130 µs", "0.50", "0.20", "claimed", "yes"],
        ["GPSPM to PMem", "8.00 µs", "8.00 µs", "0.50", "1.00", "yes", "yes"],
        ["GPSPM to DRAM", "8.00 µs", "8.00 µs", "0.50", "1.00", "no", "yes"],
    ]
    assert table.note.startswith("Not measured: CXL.")
    assert steps == [
        "Against the local device, NVMe-oF adds 30.0 µs, and takes 0.50 cores more.",
        "Against NVMe-oF, GPSPM to PMem saves 122 µs, and takes 0.80 cores more.",
        "Against GPSPM to PMem, GPSPM to DRAM is as fast.",
    ]


def test_one_machine_counts_its_cores_once_and_the_page_names_its_eadr(tmp_path):
    run = run_of(tmp_path, PATHS, facts={"shared_machine": "target"})
    for m in (m for name in run.points for m in run.done(name)):
        m.values.update(initiator_cpu_pct=150, all_targets_cpu_pct=150)
        m.conditions.notes["eadr"] = "declared"
    _, table = opening_of(alternatives, run)
    assert table.rows[2][3:] == ["–", "1.50", "yes", "no"]
    said = " ".join(promises.of_figure(*reading.figures([run])))
    assert "The server relies on eADR, as declared in the pair file." in said


def crossing(point, _):
    """The two are equal at 4 KiB, and APM is the faster above."""
    kib = point.block_size_bytes / 1024
    us = 6 + kib if point.method == "apm" else 2 + 2 * kib
    return Load(1e6 * point.iodepth / us, us, 0)


def test_the_fastest_method_is_named_at_each_size(tmp_path):
    (latency, rate), table = opening_of(fastest, run_of(tmp_path, METHODS, model=crossing))
    assert latency == (
        "Latency of writes: GPSPM leads from 256 B to 2 KiB; APM and GPSPM tie at 4 KiB; "
        "APM leads from 16 KiB to 64 KiB."
    )
    assert rate.partition(":")[2] == latency.partition(":")[2]
    assert table.rows[0] == ["256 B", "GPSPM: 2.50 µs", "GPSPM: 3,200,000 IOPS"]
    assert table.rows[3][1] == "APM and GPSPM: 10.0 µs"


def test_a_method_that_had_no_rival_does_not_lead(tmp_path):
    run = run_of(tmp_path, METHODS, model=crossing)
    for name, point in run.points.items():
        if point.method == "apm" and point.block_size_bytes > 1024:
            run.measurements[name].clear()
    (latency, _), _ = opening_of(fastest, run)
    assert latency == (
        "Latency of writes: GPSPM leads from 256 B to 1 KiB; "
        "only GPSPM was measured from 2 KiB to 64 KiB."
    )


def test_a_name_with_a_comma_is_quoted(tmp_path):
    suite = METHODS.replace("GPSPM = ", '"GPSPM, spinning" = ')
    (latency, _), _ = opening_of(fastest, run_of(tmp_path, suite, model=crossing))
    assert "APM and “GPSPM, spinning” tie at 4 KiB" in latency


def test_a_method_that_is_wrong_on_the_pair_never_leads(tmp_path):
    """A run skips the points that it knows to be so. This is for those that only turn out so."""
    run = run_of(tmp_path, METHODS, model=crossing)
    for name in (name for name, point in run.points.items() if point.method == "apm"):
        (m,) = run.done(name)
        run.measurements[name][0] = replace(m, verdict=replace(m.verdict, doubt=Doubt.DDIO_ON))
    (latency, _), _ = opening_of(fastest, run)
    assert latency == "Latency of writes: GPSPM leads from 256 B to 64 KiB."


@pytest.mark.slow
def test_the_page_and_the_export_say_that_both_ends_are_one_machine(tmp_path):
    facts = {"shared_machine": "target"}
    one = modelled.result(tmp_path / "one", "--sweep=bs=4k", facts=facts)
    assert not read_run(modelled.result(tmp_path / "two", "--sweep=bs=4k")).about.is_loopback
    html = page.write([read_run(one)], tmp_path, False, Question()).read_text()
    assert "Both ends are one machine." in html
    assert json.loads(rpmabench("export", one, "--json").stdout)[0]["loopback"] is True
