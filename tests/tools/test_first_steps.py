# SPDX-License-Identifier: BSD-3-Clause
"""What a new user's hosts may be like. The real programs run, and print their own marks."""

import json

import pytest

from product import RPMABENCH, rpmabench
from stand_in import StandInPair

LOGINS = {
    "lines": "echo 'Welcome, {me}'; echo 'no mail' >&2",
    "no-newline": "printf 'Welcome, {me}'; printf 'no mail' >&2",
}


@pytest.mark.slow
@pytest.mark.parametrize("login", LOGINS)
def test_what_a_login_shell_prints_reaches_no_result(tmp_path, login):
    """This machine is the target, and tells its own facts."""
    pair = StandInPair(tmp_path)
    pair.script(tmp_path / "launcher", f'RPMABENCH_LOCKS={tmp_path} exec {RPMABENCH} "$@"')
    pair.file.write_text(f'[target]\nssh = "local"\nrpmabench = "{tmp_path}/launcher"\n')
    (tmp_path / "bin/fio").unlink()
    point = ["--sweep=tool=mem", "--set=memory=dram", "--set=size=1m", "--set=runtime=50ms"]
    pair.run(*point, env=pair.use_ssh(LOGINS[login]), timeout=60)
    assert [row["state"] for row in pair.rows()] == ["done"]
    stored = "".join(path.read_text() for path in pair.out.rglob("*") if path.is_file())
    assert not [word for word in ("Welcome", "no mail", "@start") if word in stored]


def test_the_words_of_an_ssh_that_fails_are_kept(tmp_path):
    pair = StandInPair(tmp_path)
    environment = pair.use_ssh("echo 'Permission denied' >&2; exit 255")
    assert "Permission denied" in pair.run("--sweep=bs=4k", env=environment, status=1).stderr


@pytest.mark.slow
def test_a_suite_can_end_with_its_report(tmp_path):
    pair = StandInPair(tmp_path)
    (tmp_path / "suite.toml").write_text(
        'report = true\naxes.bs.values = ["4k"]\nfigure = [{ axis = "bs" }]\n'
    )
    assert pair.run(tmp_path / "suite.toml").stdout == f"{pair.out}/report.html\n"
    assert (pair.out / "report.html").exists()


def test_with_no_pmem_the_demo_writes_to_dram_and_says_so(tmp_path):
    pair = StandInPair(tmp_path)
    pair.file.write_text(pair.file.read_text().replace('devdax = "/dev/dax9.9"', ""))
    done = rpmabench("run", "demo", "--pair", pair.file, "--dry-run", "--json")
    points = json.loads(done.stdout)["suite"]["points"].values()
    writes = [point for point in points if point.get("readwrite") == "randwrite"]
    assert {(point["method"], point["memory"]) for point in writes} == {
        ("apm", "dram"),
        ("gpspm", "dram"),
    }
    assert "DRAM, which a power cut empties" in done.stderr
