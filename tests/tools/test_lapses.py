# SPDX-License-Identifier: BSD-3-Clause
"""The gate and the history on what goes wrong with a point apart from its speed."""

from dataclasses import replace
from pathlib import Path

import pytest

import modelled
from rpmabench.compare import gate, thresholds
from rpmabench.model.durability import Doubt
from rpmabench.model.sizing import Question
from rpmabench.results import any_folder


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lapses") / "run"
    run = any_folder.read(modelled.result(folder, "--sweep", "bs=4k"))
    ((point, (first,)),) = run.measurements.items()

    def made(doubt=None, errors=0):
        values = first.values | ({} if errors is None else {"rdma_errors": errors})
        own = replace(first, values=values, verdict=replace(first.verdict, doubt=doubt))
        return replace(run, measurements={point: [own]})

    return made


def named(runs):
    return [replace(run, folder=Path(f"n{number}")) for number, run in enumerate(runs)]


def failing(*runs):
    *nights, new = named(runs)
    outcome = gate.of_nights(nights, new, Question(), thresholds.read())
    return [row.detail for row in outcome.rows if outcome.fails(row)]


def test_durability_that_is_no_longer_established_fails(run_of):
    good, bad = run_of(), run_of(Doubt.DDIO_ON)
    words, cause = "durability no longer established", Doubt.DDIO_ON.value
    assert failing(good, bad) == failing(*[good] * 6, bad) == [f"{words}: {cause}"]
    assert failing(*[good] * 6, *[bad] * 12) == [f"{words}, since n6: {cause}"]
    assert failing(bad, good) == failing(*[bad] * 7) == failing(good, bad, good) == []


def test_rdma_errors_fail_only_where_there_were_none(run_of):
    none, some, unknown = run_of(), run_of(errors=1200), run_of(errors=None)
    words = "RDMA errors where there were none: the cards counted 1,200"
    assert failing(none, some) == failing(some, *[none] * 10, some) == [words]
    assert failing(some, some) == failing(unknown, some) == failing(none, unknown) == []
    assert failing(none, some, none, none, some) == []
