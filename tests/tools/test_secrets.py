# SPDX-License-Identifier: BSD-3-Clause
"""No command of a pair file reaches a result, and no name of a host reaches what is published."""

import json
import os
import pickle
import random
import shutil

import pytest

from product import FORMAT_1, FULL, rpmabench
from rpmabench.model import fingerprint
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import About
from rpmabench.results import any_folder, differences, privacy
from rpmabench.suite import pair_file
from stand_in import FIO, StandInPair

HOOKS = ["before_point", "after_point"]
COMMANDS = [*HOOKS, *(f"target {name}" for name in [*HOOKS, "power_cycle"]), "command line"]
NAMES = ["target ssh", "initiator ssh", "target name", "initiator name", "user"]
PATHS = ["ssh_config", "rpmabench", "devdax", "fsdax", "block"]
SWEEP = ["--sweep", "bs=4k,8k"]


def markers(chance):
    found = {key: f"m{chance.getrandbits(40):x}" for key in [*COMMANDS, *NAMES, *PATHS]}
    found |= {"label": f"label{chance.getrandbits(40):x}", "tag": f"tag{chance.getrandbits(40):x}"}
    found |= {key: f"127.{chance.randrange(99, 255)}.3.4" for key in ("address", "own address")}
    return found | {"gid": f"fe80:0000:0000:0000:{chance.getrandbits(16):04x}:00ff:fe00:0001"}


def marked_run(folder, marks, out):
    """One point fails, with words that name all it can. ssh is a stand-in that stays here."""
    folder.mkdir()
    pair = StandInPair(folder)
    (folder / marks["ssh_config"]).touch()
    shutil.copy(folder / "launcher", folder / marks["rpmabench"])
    pair.set_facts(
        hostname=f"{marks['target name']}.lab.example",
        local_address=marks["own address"],
        gid=marks["gid"],
        kernel_command_line=f"iommu=pt rd.iscsi.password={marks['command line']} quiet",
    )
    facts = (folder / "facts").read_text()
    (folder / "facts.initiator").write_text(
        facts.replace(marks["target name"], marks["initiator name"])
    )
    pair.tool(
        "ssh",
        f"if [[ $* == *facts*role=initiator* ]]; then exec cat {folder}/facts.initiator; fi\n"
        'exec sh -c "${!#}"',
    )
    words = [marks[key] for key in ("address", "gid", "initiator name", "target ssh")]
    said = " ".join([*words, f"/mnt/{marks['fsdax']}/file", f"/dev/{marks['devdax']}"])
    fails = f"grep -qs blocksize=8192 client.fio && {{ echo 'broken: {said}' >&2; exit 1; }}"
    pair.tool("fio", f"{fails}\n{FIO}")

    def host(role):
        return [
            f"[{role}]",
            f'ssh = "{marks["user"]}@{marks[role + " ssh"]}"',
            f'rpmabench = "{folder / marks["rpmabench"]}"',
        ]

    lines = [f'{key} = "{marks[key]}"' for key in ("label", "ssh_config")]
    lines += [f'{key} = "true {marks[key]}"' for key in HOOKS]
    lines += [*host("initiator"), *host("target"), f'address = "{marks["address"]}"']
    lines += [f'{key} = "true {marks["target " + key]}"' for key in [*HOOKS, "power_cycle"]]
    lines += [f'{key} = "/dev/{marks[key]}"' for key in ("devdax", "block")]
    pair.file.write_text("\n".join([*lines, f'fsdax = "/mnt/{marks["fsdax"]}"']))
    pair.out = out
    (folder / "ssh").mkdir()
    (folder / "bin/ssh").rename(folder / "ssh/ssh")
    environment = os.environ | {"PATH": f"{folder}/ssh:{os.environ['PATH']}"}
    pair.run(*SWEEP, "--tag", f"note={marks['tag']}", status=1, env=environment)


def text_under(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return "".join(path.read_text(errors="replace") for path in files)


def all_that_is_shown(nights, folder, *more):
    folder.mkdir()
    both = sorted(nights.iterdir())
    gate = ["--markdown", folder / "gate.md", "--junit", folder / "gate.xml"]
    commands = [
        ["report", *both, "--out", folder / "report"],
        ["compare", *both, *gate],
        ["history", nights, "--out", folder / "history"],
        ["export", *both],
    ]
    if FULL:
        commands += [[*words, "--json"] for words in commands[1:]]
    ended = [rpmabench(*command, *more, status=None) for command in commands]
    assert all(done.returncode in (0, 1) for done in ended), [done.stderr for done in ended]
    return "".join(done.stdout + done.stderr for done in ended) + text_under(folder)


@pytest.mark.slow
@pytest.mark.default_cases("1-False")
@pytest.mark.parametrize(("seed", "shows_hosts"), [(1, False), (2, True)])
def test_only_the_label_and_the_tags_are_published(tmp_path, seed, shows_hosts):
    chance, nights = random.Random(seed), tmp_path / "nights"
    both = [markers(chance), markers(chance)]
    for number, marks in enumerate(both):
        marked_run(tmp_path / f"pair{number}", marks, nights / str(number))
    stored = text_under(nights)
    shown = all_that_is_shown(nights, tmp_path / "shown", *["--show-hosts"] * shows_hosts)
    assert "broken: " in shown
    assert "before_point in the pair file: changed" in shown
    for marks in both:
        assert {key for key, mark in marks.items() if mark not in stored} == set(COMMANDS)
        published = {key for key, mark in marks.items() if mark in shown}
        if shows_hosts:
            assert published >= {"address", "gid", "target name", "fsdax"}
            assert not published & set(COMMANDS)
        else:
            assert published == {"label", "tag"}
            assert "target hostname: changed" in shown


def as_released(folder, password):
    """Puts into run.json what 0.2 stored there."""
    stored = json.loads((folder / "run.json").read_text())
    stored["pair"] |= {"before_point": f"true {password}", "power_cycle": f"cut {password}"}
    stored["pair"]["target_hooks"] = {"after_point": f"true {password}"}
    stored["hosts"]["target"]["kernel_command_line"] = f"iscsi_password={password}"
    stored["resumed_with"] = [f"target kernel_command_line: key={password} -> key={password}2"]
    (folder / "run.json").write_text(json.dumps(stored))
    return folder


def test_the_commands_of_old_results_are_compared_and_never_read_out(tmp_path):
    first, same, other = (
        any_folder.read(
            as_released(shutil.copytree(FORMAT_1 / "result", tmp_path / str(number)), password),
            show_hosts=True,
        )
        for number, password in enumerate(["hunter1", "hunter1", "hunter2"])
    )
    assert b"hunter" not in pickle.dumps([first, other])
    assert differences.of_runs(first, same) == []
    assert list(map(str, differences.of_runs(first, other))) == [
        "before_point in the pair file: changed",
        "target after_point in the pair file: changed",
    ]


@pytest.mark.full
def test_a_resumed_folder_loses_the_text_and_still_knows_its_hooks(tmp_path):
    pair = StandInPair(tmp_path, 'after_point = "true hunter1"', 'before_point = "true hunter1"')
    pair.run("--sweep", "bs=4k")
    as_released(pair.out, "hunter1")
    pair.run("--sweep", "bs=4k")
    assert "hunter1" not in text_under(pair.out)
    elsewhere = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}
    pair.run("--sweep", "bs=4k", env=elsewhere)
    assert "cannot be compared" in (pair.out / "run.json").read_text()
    pair.write('after_point = "true hunter2"', 'before_point = "true hunter1"')
    assert "another pair" in pair.run("--sweep", "bs=4k", status=2).stderr


def test_a_right_guess_cannot_be_checked_without_the_key(tmp_path, monkeypatch):
    def made_on(controller):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / controller))
        fingerprint.key.cache_clear()
        try:
            return fingerprint.of("ipmitool -U ADMIN -P ADMIN power cycle")
        finally:
            fingerprint.key.cache_clear()

    ours, theirs = made_on("ours"), made_on("theirs")
    assert made_on("ours") == ours
    assert ours.split(":")[2] != theirs.split(":")[2]
    assert fingerprint.have_other_keys(ours, theirs)
    assert (tmp_path / "ours/rpmabench/fingerprint.key").stat().st_mode & 0o077 == 0
    (tmp_path / "a file").touch()
    assert made_on("a file") != made_on("a file")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("serverip=192.0.2.1,192.0.2.10.", "serverip=<target address>,<address>."),
        ("lost STORAGE1.lab.example:22", "lost <target>:22"),
        ("root@10.1.2.3: Permission denied", "<address>: Permission denied"),
        ("ops@real.example: Permission denied", "<host>: Permission denied"),
        ("connect to host real.example port 22", "connect to host <host> port 22"),
        ("from [2001:db8::7]:7204 and fe80::1", "from [<address>]:7204 and <address>"),
        ("GID: 00:00:00:00:00:00:00:00:00:00:255:255:192:00:02:01", "GID: <address>"),
        ("filename=/mnt/pmem/rpmabench.region", "filename=<target fsdax>/rpmabench.region"),
        ("client: /dev/dax0.0 at 12:30:45, fio-3.33, bssplit=4k/50:8k/50, storage12", None),
        ("it cannot connect to the target; give the host an address", None),
    ],
)
def test_text_loses_its_names_and_nothing_else(text, shown):
    pair = pair_file.load(str(FORMAT_1 / "pair.toml"))
    hosts = {"initiator": HostFacts.of({"hostname": "client"})}
    hider = privacy.Hider(About(label="", suite=None, pair=pair, hosts=hosts))
    assert hider.text(text) == (shown or text)
