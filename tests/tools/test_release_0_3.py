# SPDX-License-Identifier: BSD-3-Clause
"""The results that release 0.3 wrote open whole, with the same rows, ids and verdicts."""

import json
from pathlib import Path

import pytest

from product import ROOT, rpmabench
from rpmabench.results import run_file
from rpmabench.suite import suite_file

RELEASE = ROOT / "tests/data/release-0.3"
RESULTS = ["failover", "tiers", "ab/a", "ab/b", "mem-latency"]


def printed_then(name, command):
    return json.loads((RELEASE / f"{name.replace('/', '-')}.{command}.json").read_text())


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_exports_all_that_it_did(name):
    then = printed_then(name, "export")
    now = json.loads(rpmabench("export", RELEASE / name, "--json").stdout)
    assert any(row["state"] == "done" for row in then)
    for before, after in zip(then, now, strict=True):
        if before.get("iodepth") == 1 and "limited_by" in before:
            # The release took a lone I/O for a full queue, which is so of any latency.
            limit = before["limited_by"].replace("depth", "unknown")
            before |= {"limited_by": limit, "limit_share": None}
        assert {key: after.get(key) for key in before} == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "base", "new"),
    [("failover", "failover", "failover"), ("tiers", "tiers", "tiers"), ("ab", "ab/a", "ab/b")],
)
def test_the_gate_gives_the_same_verdicts(name, base, new):
    def verdicts(outcome):
        """The release also called a row inconclusive that had not moved."""
        rows = [(row["point"], row["metric"], row["verdict"]) for row in outcome["comparisons"]]
        passing = ("ok", "inconclusive")
        rows = [(*row, "passes" if verdict in passing else verdict) for *row, verdict in rows]
        return outcome["verdict"], sorted(rows)

    now = rpmabench("compare", RELEASE / base, RELEASE / new, "--json", status=None).stdout
    assert verdicts(json.loads(now)) == verdicts(printed_then(name, "compare"))


@pytest.mark.slow
@pytest.mark.default_cases("failover")
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_drawn(name, tmp_path):
    page = Path(rpmabench("report", RELEASE / name, "--out", tmp_path).stdout.strip()).read_text()
    figures = ["idle-latency", "persist-latency"] if name == "mem-latency" else figures_of(name)
    for figure in figures:
        assert f'id="figure-{figure}"' in page


def figures_of(name):
    return [figure.id for figure in run_file.read(RELEASE / name).suite.figures]


@pytest.mark.parametrize("name", ["failover", "tiers"])
def test_the_same_command_gives_the_same_ids(name):
    about = run_file.read(RELEASE / name)
    given = [word.removeprefix("--set=") for word in about.command if word.startswith("--set=")]
    settings = dict(word.split("=") for word in given)
    choices = suite_file.Choices(quick=True, only=figures_of(name), settings=settings)
    assert list(suite_file.load(name, choices).points) == list(about.suite.points)
