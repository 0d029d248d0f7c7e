"""What release b5b4b14 wrote opens whole, and what it planned is planned alike."""

import csv
import io
import json
import lzma
import re
import shutil
from pathlib import Path

import pytest

from product import FORMAT_1, rpmabench
from rpmabench.drivers import PROGRAMS
from rpmabench.drivers.base import Unavailable
from rpmabench.hosts import steps
from rpmabench.model import workload
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import Skip
from rpmabench.model.rig import Rig
from rpmabench.results import any_folder, migration
from rpmabench.suite import pair_file, suite_file

PINNED = sorted(path.name.partition(".")[0] for path in (FORMAT_1 / "suites").iterdir())
# Facts that the release did not gather, as on a host where it could run all points.
LATER_FACTS = {"privileged": "yes", "has.nvme_rdma": "yes", "has.nvmet_rdma": "yes"}
LATER_FACTS |= {"local_address": "192.0.2.2", **{f"has.{name}": "yes" for name in PROGRAMS}}
# Its results that were wrong: perftest's table counts all queue pairs, and each ran 150.
CORRECTED = {"ib-read-bw-4k-2x2-9c63b10b41": {"ios": 300.0, "iterations": 150}}


def files_of(point_id, point, rig):
    try:
        step = steps.Planner(rig, Path("unfinished"), 120).prepare(point_id, point).step
    except Unavailable as cause:
        return {"skip": str(cause)}
    return {name: text for side in step.sides for name, text in side.files.items()}


def as_released(files):
    """Servers now let in only the run's hosts, and listen before their clients start. The hosts'
    commands are no stored format."""
    job_files = {name: text for name, text in files.items() if name != "sides"}
    changed = re.compile(r"(?m)^(allow=.*|connect_timeout=0)\n")
    return {name: changed.sub("", text) for name, text in job_files.items()}


def rig_of(name):
    pair = pair_file.load(str(FORMAT_1 / name))
    facts = HostFacts.of(json.loads((FORMAT_1 / "facts.json").read_text()) | LATER_FACTS)
    return Rig(pair, {host.name: facts for host in pair.hosts})


@pytest.mark.slow
@pytest.mark.parametrize("name", PINNED)
def test_a_shipped_suite_keeps_its_ids_and_job_files(name):
    pinned = json.loads(lzma.decompress((FORMAT_1 / f"suites/{name}.json.xz").read_bytes()))
    for form, then in pinned.items():
        suite = suite_file.load(name, suite_file.Choices(quick=form != "full"))
        now = json.loads(json.dumps(suite.to_json()))
        # A suite may have gained figures, and an axis values at its end.
        points, figures = then["suite"]["points"], {f["id"]: f["series"] for f in now["figures"]}
        assert json.dumps({name: now["points"].get(name) for name in points}) == json.dumps(points)
        for figure in then["suite"]["figures"]:
            for series, before in zip(figures[figure["id"]], figure["series"], strict=True):
                assert series | {"points": series["points"][: len(before["points"])]} == before
        rig = rig_of("two-initiators.toml" if form == "two-initiators" else "pair.toml")
        for point_id, point in suite.points.items():
            # perftest now lasts as long as fio, where a suite gives it no iterations.
            if point_id in points and not point.wishes.duration_s:
                files = files_of(point_id, point, rig)
                assert as_released(files) == as_released(then["files"][point_id]), point_id


def comparable(row, columns):
    """perftest's highest latency was none, and is gone. Its median has come."""
    changed = ("lat_max_us", "lat_p50_us") if row["tool"].endswith("_lat") else ()
    if row["tool"] == "mem":  # none of its I/O crosses the link
        changed = ("retransmits", "rdma_errors", "packets")
    return {key: cell for key, cell in row.items() if key in columns and not key.endswith(changed)}


@pytest.mark.slow
def test_a_released_result_exports_as_it_did():
    """Columns were added since. Those of then are compared as text, and none has gained a value."""
    then = json.loads((FORMAT_1 / "export.json").read_text())
    now = json.loads(rpmabench("export", FORMAT_1 / "result", "--json").stdout)
    columns = {key for row in then for key in row}
    expected = [comparable(row | CORRECTED.get(row["point"], {}), columns) for row in then]
    kept = [comparable(row, columns) for row in now]
    assert json.dumps(kept, indent=1) == json.dumps(expected, indent=1)

    with (FORMAT_1 / "export.csv").open(newline="") as file:
        then = list(csv.DictReader(file))
    now = list(csv.DictReader(io.StringIO(rpmabench("export", FORMAT_1 / "result").stdout)))
    assert {key for key in now[0] if key in columns} == set(then[0])
    for before, after in zip(then, now, strict=True):
        corrected = {key: str(value) for key, value in CORRECTED.get(before["point"], {}).items()}
        assert comparable(after, columns) == comparable(before | corrected, columns)


@pytest.mark.slow
def test_a_released_result_is_drawn_and_matches_todays_points(tmp_path):
    page = Path(rpmabench("report", FORMAT_1 / "result", "--out", tmp_path).stdout.strip())
    assert "5,120.51" in page.read_text()
    assert "too small for STREAM" in page.read_text()
    stored = json.loads((FORMAT_1 / "result/run.json").read_text())["suite"]
    planned = rpmabench("run", FORMAT_1 / "suite.toml", "--dry-run", "--json").stdout
    assert json.loads(planned)["suite"] == stored
    verdict = rpmabench("compare", FORMAT_1 / "result", FORMAT_1 / "result", "--json").stdout
    assert {row["verdict"] for row in json.loads(verdict)["comparisons"]} == {"ok"}


def test_released_pairs_workloads_and_replays_open_whole():
    pair = pair_file.load(str(FORMAT_1 / "pair.toml"))
    target = pair.target
    assert (pair.label, pair.hooks.before_point, pair.hooks.after_point) == (
        "rack 7",
        "echo before",
        "echo after",
    )
    assert (target.ssh, target.address, pair.initiator.ssh) == (
        "me@storage1",
        "192.0.2.1",
        "me@client1",
    )
    assert target.memory == {"devdax": "/dev/dax0.0", "fsdax": "/mnt/pmem", "block": "/dev/nvme1n1"}
    assert (target.max_size_bytes, target.ddio, target.power_cycle, target.rpmabench) == (
        4 << 30,
        "switch",
        "echo cut",
        "/opt/bin/rpmabench",
    )
    name, mix = workload.load_workload(FORMAT_1 / "workload.toml")
    assert (name, {stream.name: share for stream, share in mix.items()}) == (
        "captured",
        {"RND 4K R": 100},
    )
    replay = workload.load_replay(FORMAT_1 / "replay.toml")
    assert (replay.step_s, [(step.depth, *step.mix.values()) for step in replay.steps]) == (
        1,
        [(1, 8)] * 3,
    )


def test_the_words_of_0_1_become_codes_as_they_load(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "result", tmp_path / "result")
    (skipped,) = folder.glob("points/direct-block-*/1/state.json")
    assert any_folder.read(folder).measurements[skipped.parts[-3]][0].skip is Skip.UNAVAILABLE
    skipped.write_text('{"format": 1, "state": "skipped", "cause": "steady state was reached"}')
    stored = json.loads((folder / "run.json").read_text())
    for figure in stored["suite"]["figures"]:
        figure["note"] = migration.STORES_NOTE
    (folder / "run.json").write_text(json.dumps(stored))
    run = any_folder.read(folder)
    assert run.measurements[skipped.parts[-3]][0].skip is Skip.STEADY
    with_dram, only_pmem = run.about.suite.figures
    assert (with_dram.note, only_pmem.note) == (migration.VOLATILE_NOTE, migration.STORES_NOTE)
