# SPDX-License-Identifier: BSD-3-Clause
"""What a page says of quorums, of syncs and of many configurations."""

import re
from dataclasses import replace

import pytest

import modelled
from pages import open_page
from product import ROOT
from rpmabench.model.measurement import Caveat
from rpmabench.model.point import Point
from rpmabench.model.sizing import Question
from rpmabench.report import page
from rpmabench.report.data import reading
from rpmabench.report.data.figure import SHORT_CAVEATS
from rpmabench.report.drawing.main_plot import CAVEAT_MARKERS
from rpmabench.report.words import description, findings, promises, sizing, tables
from rpmabench.results import any_folder
from rpmabench.results.folder import read_run

SEVEN = ["--set=method=aof", "--set=rw=write", "--set=targets=3", "--set=runtime=5"]
SEVEN += ["--sweep=bs=4k,16k", "--sweep=mode=sw,hw", "--sweep=commit=tail,checksum"]
SEVEN += ["--sweep=quorum=2,3", "--sweep=iodepth=4,8,16", "--sweep=batch=1,4", "--sweep=threads=1"]
NARROW_WINDOW = {"width": 900, "height": 800, "deviceScaleFactor": 1, "mobile": False}
CUT_OFF = """return [...document.querySelectorAll('.scroll table')].filter(
    table => table.parentNode.scrollWidth > table.parentNode.clientWidth).map(t => t.ariaLabel)"""


def figure_of(tmp_path, *arguments):
    (figure,) = reading.figures([read_run(modelled.result(tmp_path / "run", *arguments))])
    return figure


def test_a_quorum_of_all_is_said_to_stop_at_the_first_loss(tmp_path):
    said = promises.of_figure(figure_of(tmp_path, "--sweep=quorum=2,3", "--set=targets=3"))
    assert said[-2].startswith("quorum 2: Commits go on after the loss of 1 target.")
    assert said[-1].startswith("quorum 3: Commits stop at the first loss of a target, as all must")


def test_the_cheapest_says_that_it_stops_and_claims_no_headroom_of_0(tmp_path):
    asked = ["--sweep=offered_iops=10k,20k", "--set=targets=3"]
    run = read_run(modelled.result(tmp_path / "run", *asked))
    (found,) = sizing.openings(run, reading.figures([run]), Question(need_iops=20_000))
    _, cheapest = found.answers[-1]
    assert "The ladder ends there, so its headroom is not known." in cheapest
    assert cheapest.endswith("Commits stop at the first loss of a target, as all must answer.")


def test_the_headline_of_a_job_with_fdatasync_is_what_a_write_waited():
    run = any_folder.read(ROOT / "tests/data/fio/sync-latency")
    ((m,),) = run.measurements.values()
    assert m.values["synced_lat_mean_us"] > 10 * m.values["lat_mean_us"]
    m.values.update(lat_mean_us=10, sync_lat_mean_us=3561, synced_lat_mean_us=3571)
    figures = reading.figures([run])
    said = dict(findings.answers(run, figures))["How fast is it?"]
    assert "A write and its sync take 3.57 ms on average, of which the sync takes 3.56 ms" in said
    assert tables.of_figures(figures[:1])[0][0].rows[0].cells[0].text == "3.57"


def test_every_caveat_has_its_words_and_its_marker():
    assert set(Caveat) == set(SHORT_CAVEATS) == set(CAVEAT_MARKERS)


def test_a_sweep_of_methods_has_plain_names(tmp_path):
    figure = figure_of(tmp_path, "--sweep=method=apm,gpspm")
    assert figure.name_of(figure.measured()[0]) == "random writes, method=apm"


@pytest.mark.slow
def test_many_configurations_show_the_best_few_and_fold_the_rest(browser, tmp_path):
    run = read_run(modelled.result(tmp_path / "run", *SEVEN))
    assert len(run.points) == 96
    text = open_page(browser, page.write([run], tmp_path, False, Question()))
    assert "The best 6 of 48 configurations, by mean latency at block size 4K" in text
    assert re.search(r"mode commit quorum iodepth batch\n#1 \S+ µs hw checksum 2 4 ", text)
    assert "quorum=3: Commits stop at the first loss" in text
    assert "\n#7" not in text
    assert browser.page_source.count("<th>#48") > 1
    assert max(map(len, text.splitlines())) < 400
    assert browser.execute_script(CUT_OFF) == []


@pytest.mark.slow
def test_long_headings_push_no_figure_out_of_sight(browser, tmp_path):
    run = read_run(modelled.result(tmp_path / "run", "alternatives", "--only=paths"))
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", NARROW_WINDOW)
    try:
        open_page(browser, page.write([run], tmp_path, False, Question()))
        assert browser.execute_script(CUT_OFF) == []
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_shortened_points_say_their_times_and_are_still_compared(tmp_path):
    run = read_run(modelled.result(tmp_path / "run", "log", "--only=hw-size", "--set=runtime=60"))
    for number, repeats in enumerate(run.measurements.values()):
        (m,) = repeats
        ran = m.ran.given(Point.runtime_s, 2 + number / 1000 + (number == 0) * 6)
        repeats[0] = replace(m, ran=ran, conditions=replace(m.conditions, allowed_s=5))
    (figure,) = reading.figures([run])
    assert description.notes(figure)[-1] == (
        "To fit --max-time, each point was measured for 2 s to 8 s, in place of 60 s."
    )
    assert "What does order cost?" in dict(findings.answers(run, [figure]))
    assert not [note for note in tables.of_figures([figure])[1] if "ran as" in note]


def test_the_rates_that_a_run_added_to_a_ladder_get_no_columns(tmp_path):
    run = read_run(modelled.result(tmp_path / "run", "--sweep=offered_iops=10k,14142,20k"))
    suite = replace(run.about.suite, added=frozenset(list(run.points)[1:2]))
    (figure,) = reading.figures([replace(run, about=replace(run.about, suite=suite))])
    assert tables.of_figures([figure])[0][0].columns == ["10k", "20k"]
    assert len(figure.measured()) == 3


def test_a_figure_on_a_disk_says_what_the_disk_is(tmp_path):
    asked = ["--sweep=bs=4k", "--set=method=gpspm", "--set=memory=disk", "--set=rw=randrw"]
    run = read_run(
        modelled.result(tmp_path / "run", *asked, facts={"disk.write_cache": "write back"})
    )
    assert description.notes(*reading.figures([run])) == [
        "The disk's model is SSD 9, and its write cache is write back. Its file system is ext4.",
        "Reads by rpmabench's engines come from the target's DRAM, and not from the disk.",
    ]
