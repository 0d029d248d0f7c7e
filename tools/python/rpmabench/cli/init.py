# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench init`: from the names of hosts to a pair that is ready to measure."""

import argparse
import shlex
import sys
from pathlib import Path

from rpmabench.cli import doctor, parsing
from rpmabench.discovery import links, pair_text
from rpmabench.hosts import deployment, shell, survey
from rpmabench.model.pair import EXEC, Host, Pair, Target
from rpmabench.model.point import MAX_TARGETS
from rpmabench.suite.pair_file import MAX_INITIATORS, numbered
from rpmabench.util.inputs import InputError


def parser() -> argparse.ArgumentParser:
    description = (
        "Builds rpmabench on the hosts, finds the RDMA link that they share and the targets'\n"
        "memory and disks, writes a pair file, and runs doctor. It changes no setting, and names\n"
        "no device that a run would overwrite.\n\n"
        "A HOST is an ssh destination, 'local', or a command that runs a program there, such as\n"
        "'kubectl exec -i pod --'. The first is the target, and the others are initiators. One\n"
        "host alone is both."
    )
    made = parsing.command_parser("init", description, "me@storage1 me@client1")
    add = made.add_argument
    add("hosts", nargs="+", metavar="HOST", help="the target, and then the initiator")
    add("--target", action="append", default=[], metavar="HOST", help="one more target")
    add("--initiator", action="append", default=[], metavar="HOST", help="one more initiator")
    add("--ssh-config", type=Path, metavar="FILE", help="a file for ssh -F")
    add("--out", type=Path, default="pair.toml", metavar="FILE", help="default: pair.toml")
    deployment_help = "install the packages that a host lacks; needs root or sudo -n there"
    add("--install", action="store_true", help=deployment_help)
    return made


def host_of(name: str, way: str) -> Host:
    words = way.split()
    if not words or words[0].startswith("-"):
        raise InputError(f"'{way}' is no host; give an ssh destination, such as me@storage1")
    return Host(name=name, ssh=EXEC, exec=way) if len(words) > 1 else Host(name=name, ssh=words[0])


def pair_of(options: argparse.Namespace) -> Pair:
    """It has no addresses yet, and no memory."""
    first, *others = options.hosts
    targets, initiators = [first, *options.target], [*others, *options.initiator] or [first]
    if len(set(targets)) < len(targets) or len(set(initiators)) < len(initiators):
        raise InputError("a host is named twice in one role; name it once")
    if len(targets) > MAX_TARGETS or len(initiators) > MAX_INITIATORS:
        raise InputError(f"a pair has up to {MAX_TARGETS} targets and {MAX_INITIATORS} initiators")
    if options.ssh_config and not options.ssh_config.is_file():
        raise InputError(f"--ssh-config: there is no file {options.ssh_config}")
    return Pair(
        label="",
        targets=tuple(
            Target(**vars(host_of(numbered("target", n), way))) for n, way in enumerate(targets, 1)
        ),
        initiators=tuple(
            host_of(numbered("initiator", n), way) for n, way in enumerate(initiators, 1)
        ),
        ssh_config=str(options.ssh_config.resolve()) if options.ssh_config else "",
    )


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    pair, out = pair_of(options), options.out
    if out.exists():
        raise InputError(
            f"{out} exists; give another --out, or use it: rpmabench doctor --pair {out}"
        )
    if not out.parent.is_dir():
        raise InputError(f"--out: there is no folder {out.parent}")
    with shell.started() as runner:
        deployment.deploy(runner, pair, installs_packages=options.install)
        offers = survey.offers(runner, pair)
    ranked = links.routes({name: own.links for name, own in offers.items()})
    with out.open("x") as file:
        file.write(pair_text.text_of(pair, offers, ranked[0]))
    print(
        *links.explanation(ranked),
        f"Wrote {out}; it lists what else you may choose.",
        sep="\n",
        file=sys.stderr,
    )
    status = doctor.main([f"--pair={out}"])
    sys.stdout.flush()
    named = f"--pair {shlex.quote(str(out))}"
    if status:
        print(f"Mend what is fatal, and then: rpmabench doctor {named}", file=sys.stderr)
    else:
        print(f"Next: rpmabench run tour {named} --max-time 10min --out first", file=sys.stderr)
    return status
