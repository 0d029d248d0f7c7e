# SPDX-License-Identifier: BSD-3-Clause
"""The options of the commands that read result folders."""

import argparse
import sys
from pathlib import Path

from rpmabench.model.measurement import Run
from rpmabench.results import any_folder, plain_fio

FLAG = "--ignore-option"


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        FLAG,
        action="append",
        default=[],
        metavar="NAME",
        help="in fio's JSON, jobs that differ only in this option, such as filename, are one point",
    )
    parser.add_argument(
        "--show-hosts",
        action="store_true",
        help="show the hosts' names, addresses and paths, and not only their roles",
    )


def ignored(options: argparse.Namespace) -> list[str]:
    return [name.strip().lower() for item in options.ignore_option for name in item.split(",")]


def read(path: Path, options: argparse.Namespace) -> Run:
    """Names the files that it leaves out. What damage means is for each command to say."""
    run = any_folder.read(path, ignored(options), options.show_hosts)
    for note in run.left_out:
        print(f"rpmabench: left out of {path}: {note}", file=sys.stderr)
    return run


def explain_mismatch(base: Run, new: Run) -> None:
    if names := ",".join(plain_fio.parting_options(base, new)):
        print(
            f"rpmabench: the jobs of BASE and NEW differ in {names}; "
            f"to compare them all the same, add {FLAG} {names}",
            file=sys.stderr,
        )
