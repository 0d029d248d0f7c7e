# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench trace`: turns a capture into a table of streams, a workload or a replay."""

import argparse
from pathlib import Path

from rpmabench.cli import parsing
from rpmabench.trace.request import UNITS_S, Operation, Request, Role
from rpmabench.util import inputs, packages
from rpmabench.util.inputs import InputError


def parser() -> argparse.ArgumentParser:
    result = parsing.command_parser(
        "trace",
        "Reads a capture of blktrace, ftrace, perf or biosnoop, a fio iolog or a CSV block trace,\n"
        "plain or compressed. Prints its streams, or a workload or replay file for\n"
        "`rpmabench run --set workload=FILE`.",
        "workload capture.txt --process mysqld >db.toml",
    )
    add = result.add_argument
    add("action", choices=["streams", "workload", "replay"], help="what to print")
    add("file", type=Path, metavar="FILE", help="the capture, or - for standard input")
    add("--process", action="append", default=[], metavar="NAME", help="keep this process's I/O")
    add(
        "--threshold",
        type=float,
        metavar="PERCENT",
        help="leave out streams with a smaller share of the I/Os (default: `streams` lists those "
        "from 2%%; a workload or replay merges rare sizes, and leaves out nothing)",
    )
    add(
        "--columns",
        default="",
        metavar="MAP",
        help="a table's columns by number or heading, as in op=2,sector=lba; "
        f"the roles are {', '.join(Role)}",
    )
    add(
        "--ops",
        default="",
        metavar="MAP",
        help="what a table's operation codes mean, as in 2=read,1=write,9=other",
    )
    add(
        "--time-unit",
        choices=list(UNITS_S),
        help="of a table's times (default: what its heading, layout or dates show)",
    )
    add(
        "--latency-unit",
        choices=list(UNITS_S),
        help="of a table's latencies (default: what its heading shows, or that of its times)",
    )
    add("--step", default="1s", metavar="TIME", help="replay: the length of a step (default: 1s)")
    add("--depth", metavar="N", help="replay: the depth, for a capture without completions")
    add("--name", help="the workload's or replay's name (default: the file's)")
    add("--json", action="store_true", help="streams: print JSON")
    return result


def pairs(text: str, flag: str) -> dict[str, str]:
    given = parsing.assignments([item for item in text.split(",") if item], flag)
    return {key.strip(): value.strip() for key, value in given.items()}


def request_of(options: argparse.Namespace) -> Request:
    step_s = inputs.seconds(options.step, "--step")
    if not 0 <= (options.threshold or 0) <= 100 or not step_s:
        raise InputError("--threshold must be from 0 to 100, and --step at least 1ms")
    is_replay = options.action == "replay"
    return Request(
        processes=options.process,
        step_s=step_s if is_replay else None,
        depth=inputs.whole(options.depth, "--depth", 1, 65536) if options.depth else None,
        columns={
            Role(inputs.choose(role, Role, "--columns")): column
            for role, column in pairs(options.columns, "--columns").items()
        },
        operations={
            code.lower(): Operation[inputs.choose(meaning, Operation.__members__, "--ops")]
            for code, meaning in pairs(options.ops, "--ops").items()
        },
        time_unit=options.time_unit,
        latency_unit=options.latency_unit,
    )


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    request = request_of(options)
    packages.require("numpy", "pyarrow", "tomli-w")
    from rpmabench.trace import output, tally

    summary = tally.summarize(options.file, request)
    name = options.name or ("stdin" if str(options.file) == "-" else options.file.name)
    if options.action == "replay":
        text = output.replay_toml(name, summary, request, options.threshold)
    elif options.action == "workload":
        text = output.workload_toml(name, summary.total(), options.threshold)
    elif options.json:
        text = output.streams_json(summary.total(), options.threshold)
    else:
        text = output.streams_table(summary.total(), options.threshold)
    print(text.rstrip())
    return 0
