# SPDX-License-Identifier: BSD-3-Clause
"""Hosts that others use too. tests/lab/test_colleagues.py has the servers of those others."""

import shutil
import subprocess
import time

import pytest

from product import rpmabench
from stand_in import StandInPair, ThreeTargets

ONE = ["--sweep=bs=4k", "--set=memory=dram"]
PORT_IN_USE = "sleep 0.3; echo 'port 7204 is in use' >&2; exit 1"


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "doctor", "verify", "ab"])
def test_no_client_starts_unless_its_own_server_listens(tmp_path, command):
    pair = ThreeTargets(tmp_path, ddio=["off"])
    pair.file.write_text(f"{pair.file.read_text()}power_cycle = 'false'\n")
    pair.tool("fio", PORT_IN_USE)
    (tmp_path / "environment").write_text(f'echo "$*" >>{tmp_path}/started')
    measuring = [*ONE, "--out", pair.out]
    options = {"run": measuring, "ab": [*measuring, "--b=iodepth=2"]}.get(command, [])
    done = rpmabench(command, "--pair", pair.file, *options, env=pair.use_ssh(), status=1)
    assert "port 7204 is in use" in done.stdout + done.stderr
    jobs = [line for line in (tmp_path / "started").read_text().splitlines() if "side=" in line]
    assert {job.split()[2] for job in jobs} in ({"side=server"}, {"side=target"})


@pytest.mark.slow
def test_a_server_that_misses_its_client_does_not_hide_the_clients_cause(tmp_path):
    """The real server says when it is ready. It fails before the client has ended."""
    pair = StandInPair(tmp_path)
    pair.use_real_programs(idle_client=1, report=1)
    pair.tool(
        "fio",
        f"if [[ $* == *client.fio ]]; then echo 'it holds a log' >&2; touch {tmp_path}/left\n"
        f'exec sleep 30; fi\n{shutil.which("fio")} "$@" &\n'
        f"until [[ -e {tmp_path}/left ]]; do sleep 0.05; done; echo 'it went away' >&2; exit 1",
    )
    assert "failed: client: it holds a log;" in pair.run(*ONE, status=1).stderr


@pytest.mark.slow
def test_a_host_is_locked_whatever_its_role_and_its_region_stays(tmp_path):
    """The first run's initiator is the second run's target."""
    first = ThreeTargets(tmp_path, ddio=["off"])
    (tmp_path / "other").mkdir()
    second = ThreeTargets(tmp_path / "other", ddio=["off"])
    text = second.file.read_text().replace(f"{second.folder}/host1", str(tmp_path))
    second.file.write_text(f'{text}fsdax = "{tmp_path}"\n')
    (tmp_path / "environment").write_text("export RPMABENCH_LOCK_PATIENCE_S=0.1")
    region, hook = tmp_path / "rpmabench.region", f"touch {tmp_path}/rpmabench.region; sleep 60"
    first.file.write_text(f"before_point = '{hook}'\n{first.file.read_text()}")
    running = first.start(*ONE)
    try:
        while not region.exists():
            assert running.poll() is None, running.stderr.read()
            time.sleep(0.02)
        assert "another run is using" in second.run(*ONE, status=1).stderr
        assert region.exists()
    finally:
        running.terminate()
        running.communicate()


@pytest.mark.slow
def test_a_second_role_on_a_machine_that_is_taken_removes_nothing(tmp_path):
    pair = ThreeTargets(tmp_path, ddio=["off", "off"])
    text = pair.file.read_text().replace("host2/", "host1/")
    pair.file.write_text(f'{text}fsdax = "{tmp_path}"\n')
    (tmp_path / "environment").write_text("export RPMABENCH_LOCK_PATIENCE_S=0.1")
    (tmp_path / "rpmabench.region").touch()
    holding = [tmp_path / "host1/launcher", "host", "hold", "lock=1"]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as other_run:
        assert other_run.stderr.readline() == b"@ready\n"
        assert "another run is using" in pair.run(*ONE, status=1).stderr
        assert (tmp_path / "rpmabench.region").exists()
    pair.run(*ONE)
    assert not (tmp_path / "rpmabench.region").exists()
