# SPDX-License-Identifier: BSD-3-Clause
"""The export of many nights."""

from product import ROOT
from rpmabench.cli import export
from rpmabench.model.measurement import Run
from rpmabench.results import any_folder


def test_the_work_grows_only_with_the_number_of_nights(monkeypatch):
    night = any_folder.read(ROOT / "tests/data/release-0.3/tiers")
    done, looks = Run.done, []
    monkeypatch.setattr(Run, "done", lambda run, point: looks.append(point) or done(run, point))

    def work(nights):
        looks.clear()
        assert len(export.rows_of_several([night] * nights)) == nights * len(night.points)
        return len(looks)

    assert work(40) == 10 * work(4)
