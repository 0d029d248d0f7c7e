# SPDX-License-Identifier: BSD-3-Clause
"""The options that say what to measure, which `run` and `ab` share."""

import argparse
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from rpmabench.cli import parsing
from rpmabench.cli.options import add_pair_options, pair_of
from rpmabench.model.pair import Pair
from rpmabench.model.point import Point
from rpmabench.model.suite import Suite
from rpmabench.suite import pair_file, suite_file
from rpmabench.util import inputs, places
from rpmabench.util.inputs import InputError


def shipped_suites() -> str:
    return ", ".join(sorted(path.stem for path in (places.JOBS / "suites").glob("*.toml")))


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("suite", nargs="?", metavar="SUITE", help=f"a suite file, or one of: {shipped_suites()}")
    add_pair_options(parser)
    # Until the pair is known.
    parser.set_defaults(stand_in=None)
    add("--out", type=Path, metavar="DIR", help="the result folder")
    add("--quick", action="store_true", help="shorter times and thinner axes")
    add("--only", action="append", default=[], metavar="FIGURES", help="such as 1,4-6")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of every point")
    add(
        "--sweep",
        action="append",
        default=[],
        metavar="KEY=A,B",
        help="the values of an axis",
    )
    add("--cut-power", action="store_true", help="let fault=power run the pair's power_cycle")
    add("--client", metavar="FILE", help="your own job file for the initiator, for no SUITE")
    add("--server", metavar="FILE", help="with --client, your own job file for the target")
    add(
        "--tag", action="append", default=[], metavar="KEY=VALUE", help="a note, such as commit=abc"
    )
    add(
        "--grace", default="120", metavar="TIME", help="time past its runtime until a point is hung"
    )


def check(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if not (options.suite or options.sweep or options.client):
        parser.error(f"give --sweep, --client or a suite ({shipped_suites()})")
    if options.suite and options.client:
        parser.error("--client takes the place of a suite; give one of them")
    if options.server and not options.client:
        parser.error("--server goes with --client")


def figure_names(text: str) -> list[str]:
    names: list[str] = []
    for word in text.replace(",", " ").split():
        span = re.fullmatch(r"(\d{1,3})-(\d{1,3})", word)
        numbers = range(int(span[1]), int(span[2]) + 1) if span else ()
        names += [str(number) for number in numbers] or [word]
    return names


def suite_of(options: argparse.Namespace, more: Mapping[str, str] | None = None) -> Suite:
    settings = parsing.assignments(options.set, "--set") | dict(more or {})
    if options.server:
        settings[Point.server_template.name] = options.server
    if options.client and options.sweep:
        settings[Point.template.name] = options.client
    only = figure_names(",".join(options.only))
    choices = suite_file.Choices(options.quick, only, settings, options.stand_in)
    sweeps = parsing.assignments(options.sweep, "--sweep")
    if options.suite:
        return suite_file.load(options.suite, replace(choices, sweeps=sweeps))
    if sweeps:
        return suite_file.from_sweeps(sweeps, choices)
    return suite_file.from_job_files(options.client, choices)


def command_line(options: argparse.Namespace) -> tuple[str, ...]:
    """The command that gives this suite again."""
    command = ["rpmabench", "run"]
    if options.suite:
        command.append(options.suite)
    for flag in ("sweep", "set", "ignore"):
        command += [f"--{flag}={item}" for item in getattr(options, flag)]
    for flag in ("client", "server"):
        if value := getattr(options, flag):
            command.append(f"--{flag}={value}")
    if options.only:
        command.append(f"--only={','.join(options.only)}")
    if options.pair != pair_file.VIRTUAL:
        command.append(f"--pair={options.pair}")
    if options.quick:
        command.append("--quick")
    return tuple(command)


def pair_for(options: argparse.Namespace, *suites: Suite) -> Pair:
    targets = max(point.targets for suite in suites for point in suite.points.values())
    pair = pair_of(options, targets, any(map(pair_file.uses_the_link, suites)))
    return replace(pair, may_cut_power=options.cut_power)


def on_stand_in(options: argparse.Namespace, suite: Suite, *pairs: Pair) -> Suite:
    """The suite for these pairs, which may lack PMem. From here on, the options stand for that."""
    options.stand_in = suite_file.stand_in_for(*pairs)
    fitted = suite_of(options) if options.stand_in else suite
    if fitted.points.keys() != suite.points.keys():
        say_once(suite_file.STAND_INS[options.stand_in])
    return fitted


@cache
def say_once(sentence: str) -> None:
    """`ab` has two suites."""
    print(sentence, file=sys.stderr)


def tags_of(options: argparse.Namespace) -> dict[str, str]:
    tags = parsing.assignments(options.tag, "--tag")
    if not all(tags):
        raise InputError("--tag: give a name before the '=', as in commit=abc123")
    return tags


def max_time_s(options: argparse.Namespace) -> float | None:
    if options.max_time is None:
        return None
    if not (limit_s := inputs.seconds(options.max_time, "--max-time")):
        raise InputError("--max-time: 0 leaves no time; give a time such as 30min, or leave it out")
    return limit_s
