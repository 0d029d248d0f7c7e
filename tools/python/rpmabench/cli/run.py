# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench run`: checks all input, and then shows the plan or has it run."""

import argparse
import json
import re
from datetime import timedelta
from pathlib import Path

from rpmabench import inputs
from rpmabench.cli.options import add_pair_options, pair_of
from rpmabench.drivers import driver_of
from rpmabench.inputs import InputError
from rpmabench.model.measurement import About
from rpmabench.model.pair import Pair
from rpmabench.model.point import Point
from rpmabench.model.suite import Suite
from rpmabench.plan import pair_file, progress, suite_file
from rpmabench.results import run_file


def shipped_suites() -> str:
    return ", ".join(sorted(path.stem for path in (inputs.JOBS / "suites").glob("*.toml")))


def parser() -> argparse.ArgumentParser:
    made = inputs.command_parser(
        "run",
        "Runs a suite on a pair. The same command again resumes it, and retries failed points.",
        "report --quick --out results\n"
        "  rpmabench run --sweep bs=4k,64k --sweep method=apm,gpspm --set runtime=5 --out sweep\n"
        "  rpmabench run --client my-client.fio --server my-server.fio --out mine",
    )
    add = made.add_argument
    add("suite", nargs="?", metavar="SUITE", help=f"a suite file, or one of: {shipped_suites()}")
    add_pair_options(made)
    add("--out", type=Path, metavar="DIR", help="the result folder")
    add("--quick", action="store_true", help="shorter times and thinner axes")
    add("--only", action="append", default=[], metavar="FIGURES", help="such as 1,4-6")
    add("--repeat", default="1", metavar="N", help="measure every point N times, interleaved")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting")
    add("--sweep", action="append", default=[], metavar="KEY=A,B", help="an axis, for no SUITE")
    add("--client", metavar="FILE", help="your own job file for the initiator, for no SUITE")
    add("--server", metavar="FILE", help="with --client, your own job file for the target")
    add("--label", help="the run's name in reports (default: the folder's)")
    add(
        "--tag", action="append", default=[], metavar="KEY=VALUE", help="a note, such as commit=abc"
    )
    add(
        "--grace", default="120", metavar="TIME", help="time past its runtime until a point is hung"
    )
    add("--dry-run", action="store_true", help="show the plan and its duration")
    add("--json", action="store_true", help="with --dry-run, print the plan as JSON")
    return made


def parse(arguments: list[str]) -> argparse.Namespace:
    reader = parser()
    options = reader.parse_args(arguments)
    if bool(options.suite) == bool(options.sweep or options.client):
        reader.error(f"give either --sweep, --client or a suite ({shipped_suites()})")
    if options.server and not options.client:
        reader.error("--server goes with --client")
    if not options.out and not options.dry_run:
        reader.error("give --out DIR, the folder for the results")
    options.only = ",".join(options.only)
    return options


def figure_names(text: str) -> list[str]:
    names: list[str] = []
    for word in text.replace(",", " ").split():
        span = re.fullmatch(r"(\d{1,3})-(\d{1,3})", word)
        numbers = range(int(span[1]), int(span[2]) + 1) if span else ()
        names += [str(number) for number in numbers] or [word]
    return names


def suite_of(options: argparse.Namespace) -> Suite:
    settings = inputs.assignments(options.set, "--set")
    if options.server:
        settings[Point.server_template.name] = options.server
    if options.client and options.sweep:
        settings[Point.template.name] = options.client
    choices = suite_file.Choices(options.quick, figure_names(options.only), settings)
    if options.suite:
        return suite_file.load(options.suite, choices)
    if options.sweep:
        return suite_file.from_sweeps(inputs.assignments(options.sweep, "--sweep"), choices)
    return suite_file.from_job_files(options.client, choices)


def command_line(options: argparse.Namespace) -> tuple[str, ...]:
    """The command that gives this suite again."""
    command = ["rpmabench", "run"]
    if options.suite:
        command.append(options.suite)
    for flag in ("sweep", "set", "ignore"):
        command += [f"--{flag}={item}" for item in getattr(options, flag)]
    for flag in ("client", "server", "only"):
        if value := getattr(options, flag):
            command.append(f"--{flag}={value}")
    if options.pair != pair_file.VIRTUAL:
        command.append(f"--pair={options.pair}")
    if options.quick:
        command.append("--quick")
    return tuple(command)


def show_plan(suite: Suite, pair: Pair, repeats: int, as_json: bool) -> None:
    times_s = [progress.expected_s(point, pair) for point in suite.points.values()]
    total_s = repeats * sum(times_s)
    if as_json:
        print(json.dumps({"suite": suite.to_json(), "repeats": repeats, "duration_s": total_s}))
        return
    rows = zip(times_s, suite.points.values(), strict=True)
    print("\n".join(f"{time_s:5} s  {point.describe()}" for time_s, point in rows))
    summary = f"{len(suite.figures)} figures, {len(suite.points)} points, {repeats} of each: "
    summary += f"about {timedelta(seconds=total_s)} on {pair.label}"
    if any(point.round for point in suite.points.values()):
        summary += ", more if steady state is late"
    print(summary)


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    repeats = inputs.whole(options.repeat, "--repeat", 1, run_file.MAX_REPEATS)
    grace_s = inputs.seconds(options.grace, "--grace")
    tags = inputs.assignments(options.tag, "--tag")
    if not all(tags):
        raise InputError("--tag: give a name before the '=', as in commit=abc123")
    suite = suite_of(options)
    points = suite.points.values()
    needs_link = any(driver_of(point).needs_link for point in points)
    pair = pair_of(options, max(point.targets for point in points), needs_link)
    if options.dry_run:
        show_plan(suite, pair, repeats, options.json)
        return 0
    # Loading all that a real run needs would take most of a dry run's time.
    from rpmabench.plan import resume, running

    wanted = About(
        label=options.label or options.out.absolute().name,
        suite=suite,
        repeats=repeats,
        version=resume.version(),
        command=command_line(options),
        start=resume.now(),
        pair=pair,
        tags=tags,
    )
    out = options.out.absolute()
    running.sum_up(running.measure(out, wanted, pair, grace_s, options.label), suite, out)
    return 0
