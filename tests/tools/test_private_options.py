# SPDX-License-Identifier: BSD-3-Clause
"""No command of a job, no host of plain fio's and no path of the controller is published."""

import json
import os

import pytest

from product import FULL, ROOT, rpmabench
from rpmabench.results import any_folder, plain_fio
from stand_in import StandInPair

PLAIN = json.loads((ROOT / "tests/data/fio/merged/old-disk/r.json").read_text())
JOB = (
    "[job]\nioengine=librpma_apm_client\nserverip=${serverip}\nrw=write\nbs=${blocksize}\n"
    "exec_prerun = sync; hunter1\n# exec_postrun=old hunter2\nexec_postrun=login ${word}\nsync=1\n"
)


def published(nights, out, *more):
    out.mkdir()
    both = sorted(nights.iterdir())
    commands = [
        ["report", *both, "--out", out / "report"],
        ["compare", both[0], both[0], "--markdown", out / "gate.md", "--junit", out / "gate.xml"],
        ["compare", both[0], both[0], "--json"],
        ["export", *both],
        ["export", *both, "--format", "github-smaller"],
    ]
    if FULL:
        commands.append(["history", nights, "--out", out / "history"])
    ended = [rpmabench(*command, *more, status=None) for command in commands]
    assert all(done.returncode in (0, 1) for done in ended), [done.stderr for done in ended]
    files = [path.read_text(errors="replace") for path in out.rglob("*") if path.is_file()]
    return "".join([*files, *(done.stdout + done.stderr for done in ended)])


@pytest.mark.slow
def test_a_runs_commands_and_the_pair_files_path_stay_private(tmp_path):
    (tmp_path / "secret-folder").mkdir()
    pair, nights = StandInPair(tmp_path / "secret-folder"), tmp_path / "nights"
    pair.out = nights / "1"
    commands = ["--sweep", "exec_prerun=hunter3 x,hunter4", "--set", "server.exec_postrun=hunter5"]
    pair.run(*commands, "--set", "EXEC_POSTRUN=771234")
    (pair.folder / "job.fio").write_text(JOB)
    pair.out = nights / "2"
    pair.run("--client", pair.folder / "job.fio", "--sweep", "bs=4k", "--set", "var.word=hunter6")
    shown = published(nights, tmp_path / "shown")
    assert [word for word in ("hunter", "771234", "secret-folder") if word in shown] == []
    assert "exec_prerun=<hidden 2>" in shown
    # The page still finds the job files, and shows the rest of them.
    assert "serverip=&lt;target address&gt;" in shown
    assert "--pair=PAIR.toml" in shown
    assert "hunter" not in rpmabench("export", *nights.iterdir(), "--show-hosts").stdout


def save_plain(folder, *option_sets):
    folder.mkdir(parents=True)
    for number, options in enumerate(option_sets):
        job = PLAIN["jobs"][0] | {"job options": {"rw": "randread", **options}}
        (folder / f"{number}.json").write_text(json.dumps(PLAIN | {"jobs": [job]}, indent=2))
    return folder


@pytest.mark.slow
def test_plain_fios_commands_and_hosts_stay_private(tmp_path):
    save_plain(
        tmp_path / "nights/1",
        {"exec_prerun": "hunter1", "serverip": "storage7.example", "http_pass": "hunter2"},
        {"exec_prerun": "hunter3", "serverip": "192.0.2.77", "filename": "nbd://192.0.2.78/a"},
    )
    shown = published(tmp_path / "nights", tmp_path / "shown")
    assert [word for word in ("hunter", "storage7", "192.0.2", "192-0-2") if word in shown] == []
    with_hosts = rpmabench("export", tmp_path / "nights/1", "--show-hosts").stdout
    assert "storage7.example" in with_hosts
    assert "hunter" not in with_hosts


@pytest.mark.parametrize("option", ["exec_prerun", "serverip"])
def test_points_that_are_shown_alike_are_still_told_apart(tmp_path, option):
    first, same, other = (
        any_folder.read(save_plain(tmp_path / str(number), {option: value}))
        for number, value in enumerate(["one", "one", "two"])
    )
    assert list(first.points) == list(same.points) != list(other.points)
    assert plain_fio.parting_options(first, other) == [option]


@pytest.mark.slow
def test_an_id_lets_no_one_check_a_guess_at_a_command(tmp_path):
    def id_on(controller, folder):
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path / controller)}
        return json.loads(rpmabench("export", folder, "--json", env=environment).stdout)[0]["point"]

    command = save_plain(tmp_path / "command", {"exec_prerun": "hunter1"})
    assert id_on("ours", command) == id_on("ours", command) != id_on("theirs", command)
    host = save_plain(tmp_path / "host", {"serverip": "192.0.2.1"})
    assert id_on("ours", host) == id_on("theirs", host)


@pytest.mark.slow
def test_a_trial_of_two_commands_names_neither(tmp_path):
    pair = StandInPair(tmp_path)
    sides = ["--a", "exec_prerun=hunter1  x", "--b", "exec_prerun=hunter2", "--max-time", "1"]
    forms = ["--junit", tmp_path / "ab.xml", "--markdown", tmp_path / "ab.md"]
    done = rpmabench("ab", *sides, *forms, "--pair", pair.file, "--out", pair.out, status=None)
    shown = done.stdout + (tmp_path / "ab.xml").read_text() + (tmp_path / "ab.md").read_text()
    assert "B (exec_prerun=<hidden>)" in done.stdout
    assert "hunter" not in shown
