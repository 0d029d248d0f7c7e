# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench deploy`: sends all sources to each host, and builds them there."""

import argparse
import shlex
import sys

from rpmabench.cli import parsing
from rpmabench.hosts import deployment, shell
from rpmabench.suite import pair_file
from rpmabench.util.inputs import InputError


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


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    pair = pair_file.load(options.pair, needs_link=False)
    if pair.virtual:
        raise InputError("the virtual pair runs this build itself, and needs no deploy")
    with shell.started() as runner:
        deployment.deploy(runner, pair, options.fio_tree)
    print(f"Deployed. Next: rpmabench doctor --pair {shlex.quote(options.pair)}", file=sys.stderr)
    return 0
