# SPDX-License-Identifier: BSD-3-Clause
"""The gate and the history on what a lost target costs, and on a loss that nobody planned."""

from dataclasses import replace

import pytest

import modelled
from rpmabench.compare import gate, thresholds
from rpmabench.history import changes, forms, github_action, nights, page
from rpmabench.model.measurement import Caveat
from rpmabench.model.sizing import Question
from rpmabench.results import any_folder

USUAL = {"longest_pause_us": 900, "catch_up_us": 2e6}
LOST = Caveat.LOST_TARGET


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    """Makes a run of one point, with the given values for each repeat."""
    folder = tmp_path_factory.mktemp("failover") / "run"
    run = any_folder.read(modelled.result(folder, "--sweep", "bs=4k"))
    ((point, (first,)),) = run.measurements.items()
    figures = tuple(replace(figure, metrics=tuple(USUAL)) for figure in run.about.suite.figures)
    about = replace(run.about, suite=replace(run.about.suite, figures=figures))

    def made(*repeats, caveats=()):
        own = [
            replace(first, repeat=number, values=first.values | values, caveats=caveats)
            for number, values in enumerate(repeats, 1)
        ]
        return replace(run, about=about, measurements={point: own})

    return made


def rows(outcome):
    return {row.metric: row for row in outcome.rows}


def test_a_pause_of_seconds_fails_with_one_repeat(run_of):
    slow = run_of(USUAL | {"longest_pause_us": 18e6})
    found = rows(gate.of_runs(run_of(USUAL), slow, Question()))
    assert [row.verdict for row in found.values()] == ["regression", "ok"]


def test_a_target_that_no_longer_catches_up_is_not_passed(run_of):
    base, never = run_of(*[USUAL] * 4), {"longest_pause_us": 900}
    row = rows(gate.of_runs(base, run_of(*[never] * 4), Question()))["catch_up_us"]
    assert (row.verdict, row.detail) == ("missing", "NEW did not measure it")
    row = rows(gate.of_runs(base, run_of(*[USUAL] * 3, never), Question()))["catch_up_us"]
    assert row.caveats == ["NEW: 1 of 4 measurements have no value for it"]


def test_a_last_night_that_lacks_a_metric_does_not_fail_the_next(run_of):
    earlier = [*[run_of(USUAL)] * 6, run_of({"longest_pause_us": 900})]
    assert gate.of_nights(earlier, run_of(USUAL), Question(), thresholds.read()).verdict == "pass"


def test_an_unplanned_loss_is_a_caveat_wherever_the_point_appears(run_of, monkeypatch, tmp_path):
    whole, lost = run_of(USUAL), run_of(USUAL | {"longest_pause_us": 9000}, caveats=(LOST,))
    for outcome in (
        gate.of_runs(whole, lost, Question()),
        gate.of_nights([whole] * 6, lost, Question(), thresholds.read()),
    ):
        assert all(f"NEW: {LOST.value}" in row.caveats for row in outcome.rows)
    assert LOST.value in github_action.entries_of(lost, higher_is_better=False)[0]["extra"]

    def night_of(run):
        monkeypatch.setattr(any_folder, "read", lambda *_: run)
        return nights.read_night(run.folder, [], show_hosts=False)

    history = changes.history_of(nights.Nights([night_of(whole)] * 5 + [night_of(lost)] * 4, []), 2)
    page.write(history, tmp_path / "history.html", {})
    for text in (forms.as_text(history, tmp_path), (tmp_path / "history.html").read_text()):
        assert "On 4 nights from " in text
        assert f"For 1 point of the last night, {LOST.value}." in text
