# SPDX-License-Identifier: BSD-3-Clause
"""`advise` with the real fio, on a simulated NIC that is fast for one planted configuration."""

import html
import json
import re
import shlex
import shutil

import pytest

from product import rpmabench
from rpmabench.cli.advise import parser
from stand_in import SERVING, StandInPair, on_the_nic

# Few settings are left open, as each try takes three seconds.
FIXED = ["iodepth=32", "batch=32", "transport=verbs", "busy_wait_polling=0"]


def advise(pair, *more, status=0):
    words = ["--need=500", "--prefer=latency", "--percentile=50", "--bs=200-16k", "--max-time=100s"]
    words += [f"--set={item}" for item in FIXED]
    return rpmabench("advise", *words, *more, "--pair", pair.file, "--out", pair.out, status=status)


def plant(pair, mode, commit):
    """Each of the two settings that is not the planted one adds 10 ms."""
    real = f'{on_the_nic({"latency_ns": "$ns"})} exec {shutil.which("fio")} "$@"'
    slower = [f"grep -qx {line} client.fio || ((ns += 10000000))" for line in (mode, commit)]
    serving = f"case $* in *server*.fio*) {SERVING}; exit 0 ;; esac"
    pair.tool("fio", "\n".join([serving, "ns=100000", *slower, real]))


@pytest.mark.full
@pytest.mark.parametrize(("mode", "commit"), [("sw", "rotating"), ("send", "tail")])
def test_it_finds_the_planted_winner_and_leaves_its_job_files(tmp_path, mode, commit):
    pair = StandInPair(tmp_path, ddio="on")
    plant(pair, f"mode={mode}", f"commit={commit}")
    ranking = json.loads(advise(pair, "--budget=1s", "--json").stdout)["ranking"]
    winner = ranking[0]["settings"]
    assert (winner["mode"], winner["commit"]) == (mode, commit)
    assert "hw" not in {row["settings"]["mode"] for row in ranking}
    client = (pair.out / "jobs/client.fio").read_text().splitlines()
    assert {f"mode={mode}", f"commit={commit}", "bsrange=200-16384"} <= set(client)
    assert "And the runner-up?" in (pair.out / "report.html").read_text()


@pytest.mark.slow
def test_if_nothing_meets_the_need_it_names_the_nearest(tmp_path):
    pair = StandInPair(tmp_path, ddio="on")
    plant(pair, "mode=sw", "commit=tail")
    done = advise(pair, "--budget=10us", "--set=commit=tail", status=1)
    assert "None of the 2 configurations" in done.stdout
    assert "What comes nearest?\n  GPSPM (" in done.stdout
    assert not (pair.out / "jobs").exists()
    assert (pair.out / "report.html").exists()
    (pair.out / "jobs").mkdir()
    for name in ("client.fio", "mine.fio"):
        (pair.out / "jobs" / name).touch()
    advise(pair, "--budget=10us", "--set=commit=tail", status=1)
    assert [path.name for path in (pair.out / "jobs").iterdir()] == ["mine.fio"]


@pytest.mark.slow
def test_its_page_can_be_sent_and_says_how_to_ask_again(tmp_path):
    pair = StandInPair(tmp_path, ddio="on")
    plant(pair, "mode=sw", "commit=tail")
    more = ["--budget", "10us", "--set", "commit=tail", "--set", "exec_prerun=true hunter2"]
    advise(pair, *more, status=1)
    page = html.unescape((pair.out / "report.html").read_text())
    assert [text for text in ("hunter2", str(tmp_path), "it ran as") if text in page] == []
    assert "<th>GPSPM</th>" in page
    assert "memory=pmem" not in page.partition("<section")[2]
    command = shlex.split(re.search('"command">rpmabench advise (.*?)</pre>', page)[1])
    again = parser().parse_args(command)
    assert (again.budget, again.pair, str(again.out)) == ("10us", "PAIR.toml", "rerun")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--survive=1", "takes 3 targets, and the pair has 1"),
        ("--bs=4k-1k", "starts above its end"),
        ("--percentile=99.999", "ask for a lower percentile"),
    ],
)
def test_what_cannot_be_answered_is_refused_at_once(tmp_path, option, words):
    pair = StandInPair(tmp_path)
    assert words in advise(pair, option, status=2).stderr
    assert not pair.out.exists()
