# SPDX-License-Identifier: BSD-3-Clause
"""A guest that is not the run's initiator comes to each kind of server before the real client."""

import json
import subprocess
import time

import pytest
from guests import TARGET, Lab
from health import other_lab

from product import ROOT, RPMABENCH, rpmabench
from rpmabench.results import folder

SHORT = 'defaults = { runtime = "200ms", ramp_time = 0, size = "4m", iterations = 20 }'
OLD_SERVER = ROOT / "tests/data/old-jobs/gpspm-server.fio"
WRITER = f"--name=job --thread --serverip={TARGET} --rw=write --size=64k --connect_timeout=60"
NAME = "nqn.2014-08.org.nvmexpress:uuid:00000000-1111-4222-8333-444444444444"
NVME_CLIENT = (
    f"modprobe nvme_rdma; nvme connect -t rdma -a {TARGET} -s 4420 --hostnqn={NAME} "
    f"--hostid={NAME[-36:]} -n nqn.2026-01.org.rpmabench:subject"
)
# The settings of a point, and an ordinary client of its server.
SERVERS = {
    "engine": ('method = "apm"', f"{RPMABENCH} fio --ioengine=librpma_apm_client {WRITER}"),
    "perftest": ('tool = "ib_read_lat"', f"ib_read_lat -R -F --iters=20 --size=4096 {TARGET}"),
    "nvmeof": ('method = "nvmeof"', NVME_CLIENT),
    "nvme-tcp": ('method = "nvmeof"\nfabric = "tcp"', NVME_CLIENT.replace("rdma", "tcp")),
    "own-file": (
        f'method = "gpspm"\nserver_template = "{OLD_SERVER}"',
        f"{RPMABENCH} fio --ioengine=librpma_gpspm_client {WRITER}",
    ),
}


def with_a_stranger(lab, tmp_path, stranger, address, settings, client):
    """The initiator's launcher holds the real client back until the stranger has been."""
    waiting, go = (lab.share / f"{tmp_path.name}.{name}" for name in ("waiting", "go"))
    launcher = lab.share / f"{tmp_path.name}.launcher"
    launcher.write_text(
        f'#!/bin/bash\nif [[ $* == *"side=client "* ]]; then\ntouch {waiting}\n'
        f'until [[ -e {go} ]]; do sleep 0.1; done\nfi\nexec {RPMABENCH} "$@"\n'
    )
    launcher.chmod(0o755)
    (tmp_path / "pair.toml").write_text(
        f'ssh_config = "{lab.ssh_config}"\n[initiator]\nssh = "initiator"\n'
        f'rpmabench = "{launcher}"\n[target]\nssh = "target"\nrpmabench = "{RPMABENCH}"\n'
        f'address = "{TARGET}"\ndevdax = "/dev/dax0.0"\nfsdax = "/mnt/pmem"\n'
    )
    (tmp_path / "suite.toml").write_text(
        f'{SHORT}\naxes.bs.values = ["4k"]\nfigure = [{{ axis = "bs" }}]\n[series.s]\n{settings}\n'
    )
    command = [RPMABENCH, "run", "suite.toml", "--pair", "pair.toml", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as running:
        try:
            while not waiting.exists():
                assert running.poll() is None, running.stderr.read()
                time.sleep(0.05)
            assert lab.sh(stranger, f"{{ {client}; }} >&2; echo $?", timeout=90).strip() != "0"
        finally:
            go.touch()
        said = running.communicate(timeout=120)[1]
    assert running.returncode == 0, said
    assert f"the target turned away {NAME if NAME in client else address}\n" in said
    (row,) = json.loads(rpmabench("export", tmp_path / "out", "--json").stdout)
    assert (row["state"], row["ios"] > 0) == ("done", True)
    assert lab.sh("target", "ls /sys/kernel/config/nvmet/hosts 2>/dev/null || true") == ""


@pytest.mark.default_cases("nvmeof")
@pytest.mark.parametrize("server", SERVERS)
def test_a_server_turns_away_even_its_own_guest(lab, tmp_path, server):
    with_a_stranger(lab, tmp_path, "target", TARGET, *SERVERS[server])


@pytest.mark.full
def test_the_engines_of_an_old_fio_are_guarded_too(lab, old_fio, tmp_path):
    settings = f'method = "apm"\nfio = "{old_fio[0]}"'
    with_a_stranger(lab, tmp_path, "target", TARGET, settings, SERVERS["engine"][1])


@pytest.mark.full
def test_a_third_guest_is_a_stranger_until_the_pair_names_it(tmp_path):
    with other_lab("--two-initiators"):
        lab = Lab()
        for name, server in SERVERS.items():
            (tmp_path / name).mkdir()
            with_a_stranger(lab, tmp_path / name, "initiator2", "192.0.2.3", *server)
        rpmabench("run", "--sweep", "bs=4k", "--quick", "--out", tmp_path / "both")
    ((measured,),) = folder.read_run(tmp_path / "both").measurements.values()
    assert list(measured.initiators) == ["initiator", "initiator2"]
    assert (
        sum(sum(second.histogram.counts) for second in measured.seconds) == measured.values["ios"]
    )
