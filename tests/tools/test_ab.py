# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench ab` and `run --until`, through the real shell, on stand-ins whose latency is set."""

import json
import os
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest

from product import RPMABENCH, rpmabench, run
from stand_in import FIO, WRITES, StandInPair


def with_latency(pair, expression):
    """The client's mean latency in ns is a shell expression. Each call is noted in `calls`."""
    pair.tool(
        "fio",
        f"if [[ $* != *client.fio* ]]; then\n{FIO}\nexit; fi\n"
        'size=$(sed -n "s/^blocksize=//p" client.fio)\n'
        f'echo "$size $RPMABENCH_REPEAT" >>{pair.folder}/calls\n'
        f'sed -E \'s/"mean" : [0-9.]+/"mean" : \'$(({expression}))/ {WRITES}',
    )
    return pair


@pytest.fixture
def pair(tmp_path):
    return with_latency(StandInPair(tmp_path), "size + RPMABENCH_REPEAT")


def arguments(pair, *more):
    return ["ab", "--pair", pair.file, "--out", pair.out, *more]


def ab(pair, *more, **options):
    return rpmabench(*arguments(pair, *more), **options)


def calls(pair):
    path = pair.folder / "calls"
    return path.read_text().splitlines() if path.exists() else []


def latency_row(done):
    return next(r for r in json.loads(done.stdout)["comparisons"] if r["metric"] == "lat_mean_us")


@pytest.mark.slow
def test_a_slower_setting_is_found_and_leaves_two_results(pair):
    files = ["--junit", pair.folder / "r.xml", "--markdown", pair.folder / "r.md"]
    done = ab(pair, "--a", "bs=4k", "--b", "bs=8k", "--json", *files, status=1)
    row = latency_row(done)
    assert (row["verdict"], round(row["change_pct"])) == ("regression", 100)
    assert row["base"] == pytest.approx([4.097, 4.098, 4.099, 4.1, 4.101, 4.102])
    assert [call.split()[1] for call in calls(pair)] == list("112233445566")
    assert "round 6  apm pmem randwrite 4K 1x1 -> apm pmem randwrite 8K 1x1: lat" in done.stderr
    failure = ElementTree.parse(pair.folder / "r.xml").find("testcase/failure")
    assert "lat_mean_us" in failure.get("message")
    assert "| regression |" in (pair.folder / "r.md").read_text()
    rows = json.loads(rpmabench("export", pair.out / "b", "--json").stdout)
    assert [(r["state"], r["block_size_bytes"], r["runtime_s"]) for r in rows] == [
        ("done", 8192, 3)
    ] * 6


@pytest.mark.full
def test_a_killed_trial_goes_on_with_the_whole_of_its_last_round(pair):
    sides = ["--sweep", "bs=4k", "--b", "bs=8k", "--json"]
    command = [RPMABENCH, *map(str, arguments(pair, *sides))]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as running:
        while len(list(pair.out.glob("?/points/*/?"))) < 5:
            assert running.poll() is None
            time.sleep(0.01)
        running.send_signal(signal.SIGKILL)
        running.communicate()
    whole = min(len(list(pair.out.glob(f"{side}/points/*/?"))) for side in "ab")
    (pair.folder / "calls").unlink()
    assert len(latency_row(ab(pair, *sides, status=1))["new"]) == 6
    assert [int(call.split()[1]) for call in calls(pair)] == sorted([*range(whole + 1, 7)] * 2)
    (pair.folder / "calls").unlink()
    assert latency_row(ab(pair, *sides, "--bisect", status=1))["verdict"] == "regression"
    assert calls(pair) == []
    assert "another suite for B" in ab(pair, "--b", "bs=16k", status=2).stderr
    page = rpmabench("report", pair.out / "a", pair.out / "b", "--out", pair.folder / "page")
    assert "B (bs=8k)" in run("cat", page.stdout.strip()).stdout


@pytest.mark.full
def test_two_pair_files_may_name_the_same_hosts(tmp_path):
    pairs = []
    for name, latency_ns in (("old", 5000), ("new", 5020)):
        (tmp_path / name).mkdir()
        pairs.append(with_latency(StandInPair(tmp_path / name, engines_sha256=name), latency_ns))
    launcher = pairs[1].folder / "launcher"
    shared_locks = launcher.read_text().replace(f"LOCKS={tmp_path}/new", f"LOCKS={tmp_path}/old")
    assert shared_locks != launcher.read_text()
    launcher.write_text(shared_locks)
    sides = ["--a-pair", pairs[0].file, "--b-pair", pairs[1].file]
    done = rpmabench("ab", *sides, "--out", tmp_path / "trial", "--json", "--bisect")
    assert latency_row(done)["verdict"] == "minor"
    assert "target engines_sha256: old -> new" in json.loads(done.stdout)["differences"]


@pytest.mark.full
def test_a_command_switches_the_hosts_and_is_kept_nowhere(pair):
    state = pair.folder / "state"
    with_latency(pair, f"$(tail -1 {state})")
    switches = ["--a-switch", f"echo 5000 >>{state} # SECRET", "--b-switch", f"echo 4000 >>{state}"]
    done = ab(pair, "--sweep", "bs=4k,8k", *switches, "--json")
    assert latency_row(done)["verdict"] == "improvement"
    states = state.read_text().split()
    assert states == ["5000", "4000"] * (len(states) // 2) + ["5000"]
    assert len(states) <= 2 + 6 * 2
    assert "SECRET" not in done.stdout + done.stderr
    run("grep", "-r", "SECRET", pair.out, status=1)
    switches[1] = "true"
    assert "another --a-switch" in ab(pair, "--sweep", "bs=4k,8k", *switches, status=2).stderr


@pytest.mark.full
def test_a_switch_must_bring_its_build_back(pair):
    once = f"printf 'engines_sha256\\tnew\\n' >>{pair.folder}/facts"
    error = ab(pair, "--a-switch", "true", "--b-switch", once, status=2).stderr
    assert "engines_sha256 has changed" in error


@pytest.mark.full
def test_bisect_skips_what_it_cannot_tell(pair):
    done = ab(pair, "--max-time", "1ms", "--bisect", status=125)
    assert "1 rounds, too few" in done.stdout
    assert "run the same command again" in done.stdout
    assert len(calls(pair)) == 2
    ab(pair, "--max-time", "1ms", status=0)
    ab(pair, "--max-time", "1ms", "--strict", status=1)
    assert len(calls(pair)) == 6
    pair.out = pair.folder / "broken"
    ab(pair, "--a-switch", "true", "--b-switch", "false", "--bisect", status=125)
    pair.tool("fio", "echo no such engine >&2; exit 1")
    assert "failed" in ab(pair, "--bisect", status=125).stdout


@pytest.mark.slow
@pytest.mark.default_cases("the default")
@pytest.mark.parametrize(
    ("words", "cause", "status"),
    [
        pytest.param(["--a", "bs=4k", "--b", "bs=4096"], "same points", 2, id="equal values"),
        pytest.param(["--b", "bs=4k", "--bisect"], "same points", 128, id="the default"),
        pytest.param(["--a-switch", "true"], "give both", 2, id="one switch"),
        pytest.param(["--no-such", "--bisect"], "unrecognized", 128, id="no such option"),
        pytest.param(["--sweep", "bs=4k,8k", "--b", "bs=1m"], "other lines", 2, id="other shape"),
        pytest.param(["ci", "--b", "bs=1m"], "give both sides", 2, id="one side's axis"),
    ],
)
def test_a_trial_that_makes_no_sense_is_refused(pair, words, cause, status):
    assert cause in ab(pair, *words, status=status).stderr
    assert not os.path.lexists(pair.out)


@pytest.mark.full
def test_a_point_that_the_settings_do_not_reach_says_so(pair):
    """The suite's first point is by APM, whose server does not poll."""
    done = ab(pair, "ci", "--b", "busy_wait_polling=0", "--max-time", "1ms", "--json")
    row = latency_row(done)
    assert "->" not in row["point"]
    assert row["caveats"] == ["--a and --b do not change this point"]


@pytest.mark.full
def test_until_repeats_only_the_noisy_point_and_can_go_on(pair):
    with_latency(pair, "size == 4096 ? 5000 : 5000 + RPMABENCH_REPEAT % 2 * 200")
    sweep = ["--sweep", "bs=4k,8k"]
    cut_short = pair.run(*sweep, "--until", "3%", "--max-time", "1ms", status=1).stderr
    assert "before each point had run" in cut_short
    assert "within ±3%" in pair.run(*sweep, "--until", "3%").stderr
    assert [row["block_size_bytes"] for row in pair.rows()] == [4096] * 3 + [8192] * 6
    verdict = json.loads(rpmabench("compare", pair.out, pair.out, "--json").stdout)
    assert "missing" not in {row["verdict"] for row in verdict["comparisons"]}
    error = pair.run(*sweep, "--until", "1", "--max-time", "1ms").stderr
    assert "After --max-time, 1 points are not within ±1%" in error
    pair.run(*sweep, "--repeat", 4)
    assert [row["block_size_bytes"] for row in pair.rows()] == [4096] * 4 + [8192] * 7
