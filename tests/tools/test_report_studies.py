# SPDX-License-Identifier: BSD-3-Clause
"""The figures that are twins of the studies', and their published values."""

import re

import pytest

import modelled
from modelled import Load
from product import ROOT, rpmabench
from rpmabench.report import page
from rpmabench.report.data import reading
from rpmabench.report.drawing import extra_plots, memory_plots, paths, plots, replays
from rpmabench.report.words import published
from rpmabench.results.folder import read_run
from rpmabench.util.inputs import InputError

REPLAY = """format = 1
step_time = "2s"
[[step]]
depth = 1
streams = { "RND 8K W" = 3, "SEQ 4K W" = 1 }
[[step]]
depth = 3
streams = { "RND 8K W" = 1, "RND 64K W" = 1 }
"""


def figures_of(tmp_path, *arguments, **options):
    return reading.figures([read_run(modelled.result(tmp_path / "run", *arguments, **options))])


@pytest.mark.slow
def test_a_replay_stacks_its_streams_and_is_summed_for_each_scale(tmp_path):
    def model(point, _):
        return Load(1000 * point.iodepth, 10 * point.iodepth, 0)

    (tmp_path / "own.toml").write_text(REPLAY)
    (figure,) = figures_of(tmp_path, "replay", f"--set=replay={tmp_path}/own.toml", model=model)
    shares, depth = replays.draw_streams(figure).axes
    layers = {patch.get_label(): patch.get_data() for patch in shares.patches}
    assert {name: list(own.values - own.baseline) for name, own in layers.items()} == {
        "RND 8K W": [75, 50],
        "RND 64K W": [0, 50],
        "SEQ 4K W": [25, 0],
    }
    assert depth.patches[0].get_data().values.tolist() == [1, 3]
    assert depth.patches[0].get_data().edges.tolist() == [0, 2, 4]
    (line,) = replays.by_scale(figure).lines
    assert list(line.cells["iops"]) == [1, 2, 4, 8, 16, 32]
    # At scale 2, a quarter of the I/Os take 20 µs and the others 60 µs.
    assert [line.cells[metric][2].mean for metric in replays.SUMMED] == [4000, 50, 60]


@pytest.mark.slow
def test_direct_stands_beside_the_fabric_at_each_point(tmp_path):
    (figure,) = figures_of(tmp_path, "fabric", "--quick", "--only=demand")
    both = paths.by_point(figure)
    assert (both.xs, [line.name for line in both.lines]) == (
        ["1×1", "2×1", "1×4", "2×4"],
        ["direct", "NVMe-oF"],
    )
    direct, fabric = (line.cells["lat_mean_us"]["1×1"].mean for line in both.lines)
    assert fabric - direct == pytest.approx(1.1 * 14)
    (table,) = published.of_figure(figure).tables
    assert table.rows[2] == [
        "synthetic SQL, NVDIMM-N, direct (published)",
        *("1,052,928", "15.0 µs", "90.0 µs"),
    ]


def test_contention_has_the_timelines_and_the_values_of_its_study(tmp_path):
    (figure, *_) = figures_of(tmp_path, "memory", "--only=contend")
    panels = memory_plots.thread_timelines(figure).axes[:3]
    assert [axes.get_title("left").split("\n")[1] for axes in panels] == [
        "1 on NVM",
        "6 on NVM",
        "16 on NVM",
    ]
    lines = {line.name: line for line in published.of_figure(figure).lines}
    assert lines["nvm-nvm 80 GB (published)"].cells["sum_gb_s"][13].mean == pytest.approx(
        69.526, 1e-4
    )
    assert len(lines) == 4


@pytest.mark.slow
def test_loaded_latency_is_drawn_against_the_bandwidth(tmp_path):
    figures = figures_of(tmp_path, "memory", "--quick", "--only=loaded-latency")
    reads, *_ = extra_plots.loaded_latency(figures[0], plots.Styles(figures)).axes[0].lines
    assert reads.get_xydata().ravel().tolist() == pytest.approx([0, 90, 60, 300])


@pytest.mark.slow
def test_stores_have_the_published_peaks(tmp_path):
    (figure,) = figures_of(tmp_path, "memory", "--quick", "--only=store-pmem")
    local, remote = published.of_figure(figure).tables[0].rows
    assert (local[1:3], remote[1:3]) == (["9.13 GB/s", "4.00 GB/s"], ["4.83 GB/s", "2.00 GB/s"])


@pytest.mark.slow
def test_reference_is_refused_where_nothing_was_published(tmp_path):
    with pytest.raises(InputError, match="no study has published"):
        page.sections_of([], figures_of(tmp_path, "--sweep=bs=4k"), with_reference=True)


@pytest.mark.slow
def test_each_twin_that_the_manual_names_is_a_figure_of_its_suite():
    twins = set(re.findall(r"`(\w+) --only ([\w,-]+)`", (ROOT / "docs/studies.md").read_text()))
    assert len(twins) > 10
    for suite in {suite for suite, _ in twins}:
        only = ",".join(figures for own, figures in twins if own == suite)
        rpmabench("run", suite, "--only", only, "--quick", "--dry-run")
