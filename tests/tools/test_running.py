"""`rpmabench run` through the real shell and host scripts, on a pair of stand-ins."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from product import ROOT, RPMABENCH, rpmabench, run, shell_function
from stand_in import FIO, WRITES, StandInPair, real_output

ONE = ["--sweep", "bs=4k"]
GPSPM = ["--set", "method=gpspm"]
OLD_JOBS = ROOT / "tests/data/old-jobs"
REJECTED = """echo 'RDMA CM event error:' >&2
echo 'Event: RDMA_CM_EVENT_REJECTED; error: 8.' >&2"""


@pytest.fixture
def pair(tmp_path):
    return StandInPair(tmp_path)


def client_that(pair, script):
    pair.tool("fio", f"if [[ $* == *client.fio* ]]; then\n{script}\nelse\n{FIO}\nfi")


def await_file(path):
    deadline = time.monotonic() + 60
    while not (path.exists() and path.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return path.read_text()


def perftest_that(pair, client):
    """The stand-in for `rdma` says that the server listens, once it has started."""
    pair.tool("rdma", f'echo "link state LISTEN ps TCP pid $(cat {pair.folder}/pid) comm x"')
    done = f"{pair.folder}/done"
    pair.tool(
        "ib_read_lat",
        f"if [[ $* != *127.0.0.1 ]]; then rm -f {done}; echo $$ >{pair.folder}/pid\n"
        f"until [ -e {done} ]; do sleep 0.05; done; exit; fi\n{client}\n"
        f"cat {real_output('ib-read-lat-*')}; touch {done}",
    )


@pytest.mark.slow
def test_a_rejected_perftest_runs_again_and_says_so(pair):
    tries = f"{pair.folder}/tries"
    perftest_that(pair, f"echo >>{tries}\n(($(wc -l <{tries}) > 2)) || {{ {REJECTED}; exit 1; }}")
    pair.run("--sweep", "tool=ib_read_lat")
    assert [(row["state"], row["retries"], row["lat_mean_us"]) for row in pair.rows()] == [
        ("done", 2, 4989.0)
    ]


@pytest.mark.slow
def test_retries_are_bounded_and_the_cause_is_the_whole_message(pair):
    perftest_that(pair, f"{REJECTED}; exit 1")
    error = pair.run("--sweep", "tool=ib_read_lat", status=1).stderr
    assert "client: RDMA CM event error: Event: RDMA_CM_EVENT_REJECTED; error: 8." in error
    assert pair.rows()[0]["retries"] == 9


@pytest.mark.slow
def test_no_other_failure_is_retried(pair):
    perftest_that(pair, "echo 'Completion with error' >&2; exit 1")
    pair.run("--sweep", "tool=ib_read_lat", status=1)
    assert "retries" not in pair.rows()[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "cause"),
    [
        ("true", "client.out: it holds no complete JSON"),
        (f"jq '.jobs[0].write.total_ios = 0' {WRITES}", "no I/O completed"),
        (f"jq '.jobs[0].error = 5' {WRITES}", "ended with error 5"),
        ("echo 'fio: offset too large'; exit 1", "client: fio: offset too large"),
    ],
    ids=["empty", "no I/O", "error", "error on stdout"],
)
def test_a_point_without_usable_output_fails_and_is_tried_again(pair, client, cause):
    client_that(pair, client)
    error = pair.run(*ONE, status=1).stderr
    assert cause in error
    assert "Done" not in error
    assert pair.rows()[0]["state"] == "failed"
    pair.tool("fio", FIO)
    pair.run(*ONE)
    assert pair.rows()[0]["state"] == "done"


@pytest.mark.slow
def test_a_resume_measures_only_what_is_lacking_or_damaged(pair):
    pair.run("--sweep", "bs=4k,8k")
    damaged, kept = pair.rows()
    (pair.out / f"points/{damaged['point']}/1/client.out").write_text("")
    assert pair.run("--sweep", "bs=4k,8k").stderr.startswith("[1/1]")
    assert [row["state"] for row in pair.rows()] == ["done", "done"]
    assert pair.rows()[1] == kept


@pytest.mark.slow
def test_a_resume_refuses_another_set_up(pair):
    pair.run(*ONE)
    for fact in ("libibverbs", "cpu", "fio", "kernel", "firmware"):
        pair.set_facts(**{fact: "other"})
        assert f"{fact} has changed" in pair.run(*ONE, status=2).stderr
    pair.set_facts()
    assert "another suite" in pair.run(*ONE, "--set", "iodepth=2", status=2).stderr
    pair.write('max_size = "1g"')
    assert "another pair" in pair.run(*ONE, status=2).stderr


@pytest.mark.slow
def test_ddio_in_the_bios_is_measured_over_a_reboot(pair):
    study = ["report", "--only", 14, "--quick", "--set", "bs=4k"]
    pair.write('ddio = "on"')
    assert "turn it off in the target's BIOS" in pair.run(*study).stderr
    before = {row["point"]: row for row in pair.rows()}
    assert {(row["method"], row["state"]) for row in before.values()} == {
        ("apm", "skipped"),
        ("gpspm", "done"),
    }
    pair.write('ddio = "off"', 'label = "after the reboot"')
    assert "BIOS" not in pair.run(*study).stderr
    for row in pair.rows():
        if row["method"] == "gpspm":
            assert row == before[row["point"]]
        else:
            assert (row["state"], row["ddio"], row["ddio_source"]) == ("done", "off", "declared")
            assert row["durability"] == "not established"
    assert "on -> off" in json.loads((pair.out / "run.json").read_text())["resumed_with"][0]


@pytest.mark.slow
def test_a_sweep_of_ddio_skips_what_the_pair_cannot_do(pair):
    pair.write('ddio = "off"')
    pair.run("--sweep", "ddio=on,off", *GPSPM)
    assert [(row["ddio"], row["state"]) for row in pair.rows()] == [
        ("on", "skipped"),
        ("off", "done"),
    ]


@pytest.mark.slow
def test_hooks_run_here_and_on_the_target(pair):
    note = f"echo $RPMABENCH_POINT $RPMABENCH_REPEAT >>{pair.folder}/order"
    pair.write(
        f"before_point = '{note} target-before'\nafter_point = '{note} target-after; echo said'",
        f"before_point = '{note} before'\n"
        f"after_point = '{note} after; test -s \"$RPMABENCH_POINT_DIR/client.out\"'",
    )
    pair.run(*ONE, "--repeat", 2)
    point = pair.rows()[0]["point"]
    order = ["before", "target-before", "target-after", "after"]
    assert (pair.folder / "order").read_text().splitlines() == [
        f"{point} {repeat} {hook}" for repeat in (1, 2) for hook in order
    ]
    assert (pair.out / f"points/{point}/2/target-after_point.log").read_text() == "said\n"


@pytest.mark.slow
def test_after_point_runs_after_a_failure_and_can_fail_a_point(pair):
    pair.write(top=f"after_point = 'touch {pair.folder}/ran; exit 3'")
    assert "the after_point command failed" in pair.run(*ONE, status=1).stderr
    (pair.folder / "ran").unlink()
    client_that(pair, "echo broken >&2; exit 1")
    assert "client: broken" in pair.run(*ONE, status=1).stderr
    assert (pair.folder / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_signal_ends_a_hanging_hook(pair, name):
    pair.write(top=f"before_point = 'sleep 500 & echo $! >{pair.folder}/pid; wait'")
    with pair.start(*ONE) as running:
        sleeper = Path("/proc", await_file(pair.folder / "pid").strip(), "cmdline")
        running.send_signal(signal.Signals[name])
        running.communicate(timeout=60)
    assert running.returncode == {"SIGTERM": 1, "SIGKILL": -9}[name]
    assert not sleeper.exists() or not sleeper.read_text()


@pytest.mark.slow
def test_a_suspended_controller_is_named_as_the_cause(pair):
    client_that(pair, f"trap 'exit 128' TERM; echo >{pair.folder}/started; sleep 500 & wait")
    with pair.start(*ONE, RPMABENCH_SILENCE_LIMIT_S="3") as running:
        await_file(pair.folder / "started")
        os.killpg(running.pid, signal.SIGSTOP)
        time.sleep(4)
        os.killpg(running.pid, signal.SIGCONT)
        assert "without a word from this machine" in running.communicate(timeout=60)[1]
    assert running.returncode == 1


@pytest.mark.slow
def test_a_hung_point_is_ended_and_the_run_goes_on(pair):
    client_that(pair, f"if grep -q blocksize=4096 client.fio; then sleep 500; fi; cat {WRITES}")
    timing = ["--set", "runtime=100ms", "--set", "ramp_time=0", "--grace", 3]
    assert "it hung" in pair.run("--sweep", "bs=4k,8k", *timing, status=1).stderr
    assert [row["state"] for row in pair.rows()] == ["failed", "done"]


@pytest.mark.slow
def test_a_full_disk_is_named(pair):
    client_that(pair, "head -c 8M /dev/zero")
    pair.out.mkdir()
    small = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=4m none "$0" && exec "$@"']
    error = run(*small, pair.out, RPMABENCH, *pair.arguments(*ONE), status=1).stderr
    assert f"the disk that holds {pair.out} is full" in error


@pytest.mark.slow
def test_a_fatal_finding_can_be_overridden_and_is_recorded(pair):
    pair.set_facts(uid="1000", memlock_kib="64")
    assert "memlock: 64 KiB" in pair.run(*ONE, status=1).stderr
    pair.run(*ONE, "--ignore", "MemLock")
    assert "target: memlock: 64 KiB" in pair.rows()[0]["overridden"]


def test_a_host_of_the_last_release_is_told_to_deploy(pair):
    pair.set_facts(protocol="", rpmabench="0.1.0")
    assert "rpmabench deploy" in pair.run(*ONE, status=1).stderr


@pytest.mark.slow
def test_logs_come_back_and_replace_nothing(pair):
    client_that(pair, f"seq 50000 >mine_lat.1.log; echo x >client.out; cat {WRITES}")
    pair.run(*ONE, "--set", "write_lat_log=mine")
    folder = pair.out / f"points/{pair.rows()[0]['point']}/1"
    assert (folder / "mine_lat.1.log").read_text() == run("seq", 50000).stdout
    assert (folder / "client.out").read_text() == WRITES.read_text()
    assert (folder / "client.err").read_text() == ""


@pytest.mark.slow
def test_own_job_files_run_as_they_are(pair):
    files = [
        "--client",
        OLD_JOBS / "gpspm-client-lat.fio",
        "--server",
        OLD_JOBS / "gpspm-server.fio",
    ]
    pair.run(*files, "--set", "bs=8k", "--set", "runtime=3")
    (row,) = pair.rows()
    described = [row[key] for key in ("method", "block_size_bytes", "sync", "memory_kind")]
    assert described == ["gpspm", 8192, 1, "devdax"]
    assert row["durability"] == "established"
    sent = (pair.out / f"points/{row['point']}/1/client.fio").read_text().splitlines()
    own = (OLD_JOBS / "gpspm-client-lat.fio").read_text().splitlines()
    assert [line.partition("=")[0] for line in sent] == [line.partition("=")[0] for line in own]


@pytest.mark.slow
def test_a_suite_runs_and_exports_with_the_standard_library_alone(pair, tmp_path):
    run("python3", "-m", "venv", "--without-pip", tmp_path / "bare")
    bare = {"PATH": f"{tmp_path}/bare/bin:{os.environ['PATH']}", "PIP_NO_INDEX": "1"}
    environment = os.environ | bare | {"RPMABENCH_CACHE": str(tmp_path / "cache")}
    environment.pop("RPMABENCH_PYTHON", None)
    pair.run("dirth", "--only", "steady", "--quick", env=environment)
    states = [row["state"] for row in pair.rows()]
    assert states == ["done"] * 5 + ["skipped"] * 20
    assert "5120.5" in rpmabench("export", pair.out, env=environment).stdout
    rpmabench("doctor", "--pair", pair.file, env=environment)
    for line in rpmabench("--help").stdout.split("\n\n")[2].splitlines():
        rpmabench(line.split()[0], "--help", env=environment)
    assert not (tmp_path / "cache").exists()


@pytest.mark.slow
def test_the_controller_and_the_hosts_run_on_bash_4_4(pair, tmp_path):
    old_bash = shell_function("old-systems", "old_bash")
    assert "version 4.4" in run(old_bash, "--version").stdout
    (tmp_path / "old").mkdir()
    (tmp_path / "old/bash").symlink_to(old_bash)
    environment = os.environ | {"PATH": f"{tmp_path}/old:{os.environ['PATH']}"}
    client_that(pair, f"readlink /proc/$PPID/exe >{tmp_path}/host; cat {WRITES}")
    # The runner is among the hook's ancestors. Other tests have runners too.
    up = "until grep -qz 'runner/[m]ain$' /proc/$p/cmdline; do p=$(($(ps -o ppid= $p))); done"
    pair.write(top=f'before_point = "p=$$; {up}; readlink /proc/$p/exe >{tmp_path}/controller"')
    done = pair.run("--sweep", "bs=4k,8k", "--set", "write_lat_log=x", env=environment)
    assert [line[0] for line in done.stderr.splitlines()] == ["[", "[", "D"]
    for side in ("host", "controller"):
        assert (tmp_path / side).read_text().strip() == str(Path(old_bash).resolve())
