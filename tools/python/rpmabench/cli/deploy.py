# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench deploy`: sends all sources to each host, and builds them there."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from rpmabench.cli import parsing
from rpmabench.hosts import shell
from rpmabench.model.plan import Plan, Side, Step
from rpmabench.suite import pair_file
from rpmabench.util import places
from rpmabench.util.inputs import CheckFailed, InputError

# For any POSIX shell, with the bundle on stdin.
INSTALL = """set -e
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -x -C "$work" --no-same-owner
bash "$work/tools/host/install.sh" "$@" """
PACK = 'source "$1/tools/lib/common.sh"; source "$1/tools/runner/bundle.sh"; print_bundle "${@:2}"'


def parser() -> argparse.ArgumentParser:
    description = (
        "Builds rpmabench on each host of a pair, and installs it in ~/.local there. The hosts\n"
        "need no network. It installs no packages: docs/install.md lists what a host needs."
    )
    made = parsing.command_parser("deploy", description, "--pair lab.toml")
    made.add_argument("--pair", required=True, metavar="FILE", help="a pair file")
    tree_help = "configured fio source on the hosts (default: this machine sends fio's source)"
    made.add_argument("--fio-tree", default="", metavar="DIR", help=tree_help)
    return made


def write_bundle(path: Path, with_fio: bool) -> None:
    command = ["bash", "-euo", "pipefail", "-c", PACK, "deploy", str(places.HOME)]
    if not with_fio:
        command.append("--without-fio")
    with path.open("wb") as file:
        if subprocess.run(command, stdout=file, check=False).returncode:
            raise CheckFailed("cannot gather the sources to send; the cause is above")


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    pair = pair_file.load(options.pair)
    if pair.virtual:
        raise InputError("the virtual pair runs this build itself, and needs no deploy")
    tree = ["--fio-tree", options.fio_tree] if options.fio_tree else []
    command = shlex.join(["sh", "-c", INSTALL, "deploy", *tree])
    with shell.started() as runner:
        bundle = runner.work / "bundle.tar"
        write_bundle(bundle, with_fio=not tree)
        steps = [Step([Side("build", host, command, stdin=str(bundle))], 0) for host in pair.hosts]
        runner.load(Plan(pair, runner.work, steps))
        for number, host in enumerate(pair.hosts):
            print(f"Building on the {host.name}", file=sys.stderr)
            failure = runner.run(number)
            sys.stderr.write((runner.work / "build.err").read_text(errors="replace"))
            if failure:
                raise CheckFailed(
                    f"the build on the {host.name} failed; see above, and docs/install.md for its "
                    "packages"
                )
    print(f"Deployed. Next: rpmabench doctor --pair {shlex.quote(options.pair)}", file=sys.stderr)
    return 0
