# SPDX-License-Identifier: BSD-3-Clause
"""Someone else's server already listens on the target, on the port that a command would use."""

import pytest
from guests import TARGET

from product import RPMABENCH, rpmabench

FILE = "/mnt/pmem/colleague"
SHORT = ["--set=runtime=200ms", "--set=ramp_time=0", "--set=size=4m"]
APM = ["--sweep=method=apm", "--set=memory=dram", *SHORT]
COMMANDS = {
    "run": ["run", *APM, "--out=out"],
    "doctor": ["doctor"],
    "ab": ["ab", *APM, "--b=iodepth=2", "--out=out"],
    "verify": ["verify", "--method=apm", "--memory=devdax"],
}
EXPORT = f"""modprobe nvmet_rdma; cd /sys/kernel/config/nvmet
mkdir subsystems/theirs subsystems/theirs/namespaces/1 ports/1
echo 1 >subsystems/theirs/attr_allow_any_host
printf {FILE} >subsystems/theirs/namespaces/1/device_path
echo 1 >subsystems/theirs/namespaces/1/enable
cd ports/1; echo rdma >addr_trtype; echo ipv4 >addr_adrfam; echo {TARGET} >addr_traddr
echo 4420 >addr_trsvcid; ln -s ../../subsystems/theirs subsystems/"""
WITHDRAW = """cd /sys/kernel/config/nvmet; rm ports/1/subsystems/theirs
rmdir ports/1 subsystems/theirs/namespaces/1 subsystems/theirs"""


@pytest.fixture
def refused(lab, needs_paging, tmp_path):
    """Runs a command that must fail and leave the colleague's file alone. Returns its words."""
    (tmp_path / "pair.toml").write_text(
        f'ssh_config = "{lab.ssh_config}"\n[initiator]\nssh = "initiator"\n'
        f'rpmabench = "{RPMABENCH}"\n[target]\nssh = "target"\nrpmabench = "{RPMABENCH}"\n'
        f'address = "{TARGET}"\ndevdax = "/dev/dax0.0"\nfsdax = "/mnt/pmem"\n'
        'power_cycle = "false"\n'
    )
    before = lab.sh("target", f"yes theirs | head -c 4194304 >{FILE}; cksum {FILE}")

    def call(*words):
        done = rpmabench(*words, "--pair=pair.toml", cwd=tmp_path, status=1)
        assert lab.sh("target", f"cksum {FILE}") == before
        return done.stdout + done.stderr

    yield call
    lab.sh("target", f"rm {FILE}")


@pytest.mark.default_cases("run")
@pytest.mark.parametrize("command", COMMANDS)
def test_an_engines_server_is_not_touched(lab, refused, command):
    theirs = lab.server("apm", FILE, connect_timeout=0).await_text("listening on")
    assert "in use" in refused(*COMMANDS[command])
    assert theirs.ssh.poll() is None
    assert len(theirs.stderr.partition("listening on")[2].splitlines()) == 1, theirs.stderr


@pytest.mark.full
def test_a_server_of_perftest_is_not_touched(lab, refused):
    theirs = lab.start("target", "ib_write_lat", "-R", "-F", "--size=4096", "--iters=20")
    lab.sh("target", "until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done")
    point = ["--sweep=tool=ib_write_lat", "--set=iterations=20", "--out=out"]
    assert "server: " in refused("run", *point)
    assert theirs.ssh.poll() is None


@pytest.mark.full
def test_an_export_over_nvme_is_not_touched(lab, refused):
    lab.sh("target", f"set -e; {EXPORT}")
    try:
        assert "a free port 4420" in refused("run", "--sweep=method=nvmeof", *SHORT, "--out=out")
        assert lab.sh("target", "ls /sys/kernel/config/nvmet/ports/*/subsystems") == "theirs\n"
    finally:
        lab.sh("target", WITHDRAW)
