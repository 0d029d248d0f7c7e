# SPDX-License-Identifier: BSD-3-Clause
"""A lab's guests as a new user finds hosts: no rpmabench, a login that is not root and chatters.

An emulated guest would compile fio for a quarter of an hour. So a build reaches the guests' system
and home by an ssh server on this machine's CPU, in a chroot with no network. That needs root or
`sudo -n`. All guests have the one home, so only storage1 builds, and only once.
"""

import contextlib
import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from guests import Lab
from health import other_lab

from product import RPMABENCH, rpmabench, run, shell_function

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n"]
# By the names in docs/first-run.md.
GUESTS = {"storage1": "target", "client1": "initiator", "storage2": "target2"}
# It is no root on any machine, and owns its files on this one.
UID = os.getuid() or 1000
HOME = "/run/me"
CHATTER = "echo 'Welcome, {me}'; printf 'You have mail.' >&2; printf 'Last login: never'\n"
# It runs as root in the system of a guest or of the chroot, and gets the shared folder.
ADD_USER = f"""mkdir -p {HOME}
mount --bind "$1/home" {HOME}
{{ grep ^root: /etc/passwd; echo me:x:{UID}:{UID}::{HOME}:/bin/bash; }} >/run/users
mount --bind /run/users /etc/passwd
"""
# The disk has a folder for all. Every process of a guest can lock memory, and it has no udev.
AT_BOOT = """bash -e /lab/add-user /lab
chmod -f 666 /dev/infiniband/* /dev/dax0.0 || true
chmod -f 777 /mnt/disk || true
"""
ENTER = """root=$1 share=$2
mount --rbind "$root" "$share/root"
cd "$share/root"
mount --rbind /proc proc
mount --rbind /dev dev
mount -t tmpfs tmp tmp
mount -t tmpfs run run
mkdir run/lab
mount --bind "$share" run/lab
exec chroot . bash -ec 'bash -e /run/lab/add-user /run/lab
    ip link set lo up
    socat TCP-LISTEN:22,bind=127.0.0.1 "EXEC:dropbear -i -s -r /run/lab/host_key,nofork" &
    exec socat - TCP:127.0.0.1:22,retry=100,interval=0.05'
"""
SSH = """[[ $* == *install.sh* ]] || exec {ssh} "$@"
[[ $* == *me@storage1* && ! -e {installed} ]] || exit 0
exec {ssh} -o ControlPath=none -o 'ProxyCommand={chroot}' "$@"
"""
# For `exec`: as kubectl and srun do, it takes a program and its arguments.
INTO = 'exec ssh -o ControlPath=none "$1" "exec $(printf "%q " "${@:2}")"\n'


@dataclass
class BareHosts:
    lab: Lab
    # The user's folder on this machine.
    folder: Path

    def write_ssh(self):
        """An ssh of its own, as ~/.ssh/config is not the test's to write."""
        share, own, programs = self.lab.share, self.lab.share.parent, self.folder / "bin"
        root = (own / "root").read_text() if (own / "root").exists() else "/"
        enter = [*AS_ROOT, "unshare", "--net", "--mount", "bash", "-e", f"{share}/enter"]
        names = "".join(f"Host {name}\nHostName {guest}\n" for name, guest in GUESTS.items())
        programs.mkdir()
        (programs / "config").write_text(f"{names}Host *\n{Path(self.lab.ssh_config).read_text()}")
        ssh = SSH.format(
            ssh=f"{shutil.which('ssh')} -F {programs}/config",
            chroot=shlex.join([*enter, root, str(share)]),
            installed=share / "home/.local/bin/rpmabench",
        )
        for name, script in {"ssh": ssh, "into": INTO}.items():
            (programs / name).write_text(f"#!/bin/bash\n{script}")
            (programs / name).chmod(0o755)

    def add_user(self):
        share = self.lab.share
        for name, text in {"add-user": ADD_USER, "at-boot": AT_BOOT, "enter": ENTER}.items():
            (share / name).write_text(text)
        (share / "root").mkdir()
        (share / "home/.ssh").mkdir(parents=True, mode=0o700)
        shutil.copy(share / "authorized_keys", share / "home/.ssh")
        (share / "home/.bashrc").write_text(CHATTER)
        run(*AS_ROOT, "chown", "-R", UID, share / "home")
        for history in share.parent.glob("*.history"):
            self.lab.sh(history.stem, "bash -e /lab/at-boot")

    def rpmabench(self, command, *arguments, **options):
        environment = os.environ | {"PATH": f"{self.folder}/bin:{os.environ['PATH']}"}
        options = {"cwd": self.folder, "env": environment, "timeout": 1800} | options
        return rpmabench(command, *arguments, **options)

    @staticmethod
    def late_cut(guest, just_before="true"):
        """A power_cycle command that, like a BMC, returns before the power goes."""
        lab = f"{RPMABENCH} lab"
        return f"(sleep 5; {just_before}; {lab} cut {guest}; {lab} up) >/dev/null 2>&1 &"


@contextlib.contextmanager
def bare_hosts(folder, *lab_options, has_only_the_listed_packages=True):
    """Otherwise the guests have this machine's system, whose fio saves building a private one."""
    if has_only_the_listed_packages:
        lab_options = (*lab_options, "--root", shell_function("old-systems", "bare_root"))
    with other_lab(*lab_options) as lab:
        hosts = BareHosts(lab, folder)
        hosts.add_user()
        hosts.write_ssh()
        yield hosts
