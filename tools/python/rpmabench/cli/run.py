# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench run`: checks all input, and then shows the plan or has it run."""

import argparse
import json
import subprocess
from collections import Counter
from datetime import timedelta
from functools import partial

from rpmabench import drivers
from rpmabench.cli import parsing, suite_options
from rpmabench.model.plan import own_command
from rpmabench.model.suite import Suite
from rpmabench.plan import bisection, progress
from rpmabench.plan.budget import LEAST_S, Budget, Deadline, Task, deadline_of
from rpmabench.results import run_file
from rpmabench.util import inputs
from rpmabench.util.inputs import InputError


def parser() -> argparse.ArgumentParser:
    made = parsing.command_parser(
        "run",
        "Runs a suite on a pair. The same command again resumes it, and retries failed points.",
        "report --quick --out results\n"
        "  rpmabench run --sweep bs=4k,64k --sweep method=apm,gpspm --set runtime=5 --out sweep\n"
        "  rpmabench run --client my-client.fio --server my-server.fio --out mine",
    )
    suite_options.add_to(made)
    add = made.add_argument
    add("--repeat", default="1", metavar="N", help="measure every point N times, interleaved")
    add(
        "--until",
        metavar="PERCENT",
        help="repeat each point until its 95%% interval is within this much of its mean",
    )
    add(
        "--max-time",
        metavar="TIME",
        help="end by then, such as 40min, by shortening points; with --until, by fewer repeats",
    )
    add("--label", help="the run's name in reports (default: the folder's)")
    add("--dry-run", action="store_true", help="show the plan and its duration")
    add("--json", action="store_true", help="with --dry-run, print the plan as JSON")
    return made


def parse(arguments: list[str]) -> argparse.Namespace:
    reader = parser()
    options = reader.parse_args(arguments)
    suite_options.check(reader, options)
    if not options.out and not options.dry_run:
        reader.error("give --out DIR, the folder for the results")
    return options


def until_pct(text: str | None) -> float | None:
    wanted_pct = None if text is None else inputs.percent(text, "--until")
    if wanted_pct is not None and not 0 < wanted_pct < 100:
        raise InputError(f"--until: '{text}' is not a percentage between 0 and 100, such as 2%")
    return wanted_pct


def show_plan(suite: Suite, deadline: Deadline, repeats: int, as_json: bool) -> None:
    left_out = drivers.impossible(suite.points)
    points = [point for name, point in suite.points.items() if name not in left_out]
    rungs = bisection.likely_rungs(suite) * bisection.USUAL_STEPS
    times_s = deadline.plan([Task(point) for point in [*points, *rungs]] * repeats)
    total_s = round(sum(times_s))
    if as_json:
        plan = {"suite": suite.to_json(), "left_out": left_out, "repeats": repeats}
        print(json.dumps(plan | {"duration_s": total_s}))
        return
    for time_s, point in zip(times_s, points, strict=False):
        print(f"{round(time_s, 1):5g} s  {progress.label_of(point)}")
    for cause, count in Counter(left_out.values()).items():
        print(f"Left out {count}: {cause}")
    summary = f"{len(suite.figures)} figures, {len(points)} points, {repeats} of each: "
    summary += f"about {timedelta(seconds=total_s)} on {deadline.pair.label}"
    if any(point.round for point in points):
        summary += ", more if steady state is late"
    if isinstance(deadline, Budget) and deadline.spare_s(LEAST_S) < 0:
        summary += ". --max-time is too short for all, so the run will stop before its end"
    print(summary)


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    repeats = inputs.whole(options.repeat, "--repeat", 1, run_file.MAX_REPEATS)
    grace_s = inputs.seconds(options.grace, "--grace")
    wanted_pct, limit_s = until_pct(options.until), suite_options.max_time_s(options)
    tags, suite = suite_options.tags_of(options), suite_options.suite_of(options)
    pair = suite_options.pair_for(options, suite)
    suite = suite_options.on_stand_in(options, suite, pair)
    if options.dry_run:
        show_plan(suite, deadline_of(limit_s, wanted_pct is not None, pair), repeats, options.json)
        return 0
    # Loading all that a real run needs would take most of a dry run's time.
    from rpmabench.plan import resume, running

    out = options.out.absolute()
    command = suite_options.command_line(options)
    wanted = resume.new_run(options.label or out.name, suite, pair, command, tags, repeats)
    terms = running.Terms(grace_s, not options.label, wanted_pct, limit_s)
    following = running.measure(out, wanted, pair, terms)
    try:
        running.sum_up(following, partial(suite_options.suite_of, options))
    finally:
        # Also of a run that was cut short. Only `report` may need more than the standard library.
        has_report = suite.writes_report and following.sittings[0].tally.done
        status = subprocess.call([own_command(), "report", out]) if has_report else 0
    return status
