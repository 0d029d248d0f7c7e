# SPDX-License-Identifier: BSD-3-Clause
"""Debian 11 has fio 3.25, cmake 3.18 and no librpma. These tests need root or sudo."""

import json
import os
import shlex
from pathlib import Path

import pytest
from guests import TARGET
from health import other_lab
from network import facts_of

from product import rpmabench, run, shell_function

# Guests take /usr from their root, so they see what is installed here.
HOME = "/usr/local/deployed"
AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n"]


def write_pair(path, top, initiator, target):
    command = f'rpmabench = "{HOME}/.local/bin/rpmabench"'
    path.write_text(
        f'{top}\n[initiator]\nssh = "{initiator}"\n{command}\n'
        f'[target]\nssh = "{target}"\n{command}\naddress = "{TARGET}"\ndevdax = "/dev/dax0.0"\n'
    )
    return ["--pair", path]


def offline_ssh(folder, root):
    """An ssh that runs the command after its destination in the root, with no network."""
    enter = 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$0" "$@"'
    inside = ["env", "-i", f"HOME={HOME}", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "sh", "-c"]
    command = shlex.join(
        [*AS_ROOT, "unshare", "--net", "--mount", "sh", "-c", enter, root, *inside]
    )
    (folder / "ssh").write_text(
        "#!/bin/bash\nwhile (($#)) && [[ $1 != offline-* ]]; do shift; done\n"
        f'(($# > 1)) || exit 0\nexec {command} "${{*:2}}"\n'
    )
    (folder / "ssh").chmod(0o755)
    return os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def deployed_root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deploy")
    root = shell_function("old-systems", "debian_11_root")
    run(*AS_ROOT, "rm", "-rf", root + HOME)
    run(*AS_ROOT, "mkdir", root + HOME)
    pair = write_pair(folder / "pair.toml", "", "offline-initiator", "offline-target")
    rpmabench("deploy", *pair, env=offline_ssh(folder, root), timeout=1200)
    return root


@pytest.mark.full
def test_a_quick_suite_after_an_offline_deploy(deployed_root, tmp_path):
    assert Path(f"{deployed_root}{HOME}/.local/lib/rpmabench/fio").exists()
    with other_lab("--root", deployed_root) as lab:
        assert lab.sh("target", "fio --version").strip() == "fio-3.25"
        facts = facts_of(lab, "target", command=f"{HOME}/.local/bin/rpmabench")
        assert "Debian GNU/Linux 11" in facts["os"]
        assert (facts["engines_ok"], facts["fio_private"]) == ("yes", "yes")
        top = f'ssh_config = "{lab.ssh_config}"'
        pair = write_pair(tmp_path / "pair.toml", top, "initiator", "target")
        rpmabench("run", "ci", "--quick", *pair, "--out", tmp_path / "out", timeout=900)
    rows = json.loads(rpmabench("export", tmp_path / "out", "--json").stdout)
    assert len(rows) == 7
    assert all(row["lat_mean_us"] > 0 for row in rows)
