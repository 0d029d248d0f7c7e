# SPDX-License-Identifier: BSD-3-Clause
"""The options of the commands that work on a pair."""

import argparse
from dataclasses import replace

from rpmabench.model.pair import Pair
from rpmabench.suite import pair_file


def add_pair_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pair", default=pair_file.VIRTUAL, metavar="FILE", help="a pair file (default: virtual)"
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="CHECK",
        help="go on in spite of a fatal finding of doctor, such as memlock; results record that",
    )


def pair_of(options: argparse.Namespace, wanted_targets: int = 1, needs_link: bool = True) -> Pair:
    pair = pair_file.load(options.pair, wanted_targets, needs_link)
    return replace(pair, ignore=(*pair.ignore, *pair_file.read_ignored(options.ignore, "--ignore")))
