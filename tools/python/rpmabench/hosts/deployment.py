# SPDX-License-Identifier: BSD-3-Clause
"""Sends all sources to each host, and builds them there, on all hosts at once."""

import shlex
import subprocess
import sys
from pathlib import Path

from rpmabench.hosts import marks
from rpmabench.hosts.shell import Shell
from rpmabench.model.pair import Host, Pair
from rpmabench.model.plan import Plan, Side, Step
from rpmabench.util import places
from rpmabench.util.inputs import CheckFailed

# For any POSIX shell, with the bundle on stdin.
INSTALL = """set -e
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -x -C "$work" --no-same-owner
bash "$work/tools/host/install.sh" "$@" """
PACK = 'source "$1/tools/lib/common.sh"; source "$1/tools/runner/bundle.sh"; print_bundle "${@:2}"'


def write_bundle(path: Path, with_fio: bool) -> None:
    command = ["bash", "-euo", "pipefail", "-c", PACK, "deploy", str(places.HOME)]
    if not with_fio:
        command.append("--without-fio")
    with path.open("wb") as file:
        if subprocess.run(command, stdout=file, check=False).returncode:
            raise CheckFailed("cannot gather the sources to send; the cause is above")


def deploy(shell: Shell, pair: Pair, fio_tree: str = "", installs_packages: bool = False) -> None:
    """A host with two roles builds once."""
    hosts: dict[tuple[str, str], Host] = {}
    for host in pair.hosts:
        hosts.setdefault((host.ssh, host.exec), host)
    names, bundle = [host.name for host in hosts.values()], shell.work / "bundle.tar"
    write_bundle(bundle, with_fio=not fio_tree)
    arguments = [fio_tree, "yes" if installs_packages else "no"]
    command = shlex.join(["sh", "-c", INSTALL, "deploy", *arguments])
    sides = [Side(host.name, host, command, stdin=str(bundle)) for host in hosts.values()]
    print(f"Building on the {' and the '.join(names)}; this takes a minute or two", file=sys.stderr)
    failure = shell.run(Plan(pair, shell.work, Step(sides, 0, together=True)))
    for name in names:
        for line in marks.sort_out(shell.work, name).messages:
            print(f"  {name}: {line.rstrip()}", file=sys.stderr)
    if failure:
        raise CheckFailed(f"the build on the {failure.side} failed; mend that, and run this again")
