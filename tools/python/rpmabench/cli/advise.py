# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench advise`: checks all input, has the search run, and prints its recommendation."""

import argparse
import json
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

from rpmabench.advise import running, search
from rpmabench.advise.space import Demands
from rpmabench.cli import parsing, suite_options
from rpmabench.cli.options import add_pair_options, pair_of
from rpmabench.model.measurement import Run
from rpmabench.model.point import MAX_TARGETS, Point
from rpmabench.model.sizing import Preference, Question
from rpmabench.model.suite import Suite
from rpmabench.plan import resume
from rpmabench.plan.running import Terms
from rpmabench.results import any_folder, choice
from rpmabench.suite.settings import Given, SettingsReader
from rpmabench.util import inputs, packages
from rpmabench.util.inputs import CheckFailed, InputError
from rpmabench.util.table import text_table
from rpmabench.util.user_files import as_list

GRACE_S = 120
RUNTIME_S, RAMP_S = 10, 2
# It takes so many tries to say anything.
FEWEST_TRIES = 10


def parser() -> argparse.ArgumentParser:
    made = parsing.command_parser(
        "advise",
        "Finds the best configuration that carries a rate within a latency budget on this pair.\n"
        "It leaves the winner's job files, a result and a report. Exits 1 if none does.",
        "--bs 200-16k --need 100k --budget 50us --percentile 99.9 --survive 1 \\\n"
        "    --pair three.toml --max-time 20min --out choice",
    )
    add_pair_options(made)
    add = made.add_argument
    add("--need", required=True, metavar="RATE", help="I/Os a second to carry, such as 100k")
    add("--budget", metavar="LATENCY", help="such as 50us (default: any)")
    add("--percentile", metavar="P", help="that the budget is for (default: 99)")
    add("--bs", metavar="SIZE", help="of an I/O, or a range such as 200-16k (default: 4k)")
    add("--rw", metavar="PATTERN", help="such as randwrite, in place of appends to a log")
    add("--workload", metavar="NAME", help="a workload or its file, in place of appends to a log")
    add("--survive", default="0", metavar="N", help="lose nothing and go on with N hosts gone")
    add("--volatile", action="store_true", help="allow copies in DRAM, which no power cut spares")
    preferences = [preference.value for preference in Preference]
    add("--prefer", choices=preferences, default="cores", help="what is best (default: cores)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="fix a setting")
    add("--max-time", default="20min", metavar="TIME", help="end by then (default: 20min)")
    add("--out", required=True, type=Path, metavar="DIR", help="the result folder")
    add("--json", action="store_true", help="print the ranking as JSON")
    return made


def size_settings(text: str | None) -> dict[str, object]:
    """fio draws each size of a range from the multiples of the smallest."""
    if text is None:
        return {}
    least, is_range, most = text.partition("-")
    if not is_range:
        return {"bs": inputs.size_bytes(text, "--bs")}
    least_bytes, most_bytes = (inputs.size_bytes(size, "--bs") for size in (least, most))
    if least_bytes > most_bytes:
        raise InputError(f"--bs: '{text}' starts above its end; write it as 200-16k")
    return {"bs": most_bytes, "bsrange": f"{least_bytes}-{most_bytes}"}


def settings_of(options: argparse.Namespace, question: Question) -> Given:
    runtime_s = max(RUNTIME_S, search.try_s(question, question.need_iops or 1))
    written: dict[str, object] = {
        "runtime": round(runtime_s),
        "ramp_time": RAMP_S,
        "arrival": "poisson",
    }
    written |= {key: value for key in ("rw", "workload") if (value := getattr(options, key))}
    written |= size_settings(options.bs) | parsing.assignments(options.set, "--set")
    reader = SettingsReader()
    settings = reader.read(written, "advise", Path())
    reader.check_fio_options()
    return settings | {Point.offered_iops.name: question.need_iops or 1}


def check_time(question: Question, limit_s: float) -> None:
    each_s = search.try_s(question, question.need_iops or 1)
    if FEWEST_TRIES * each_s > limit_s:
        raise InputError(
            f"--max-time: a try of p{question.percent:g} at this rate takes {each_s:.0f} s; "
            f"give at least {FEWEST_TRIES * each_s:.0f}s, or ask for a lower percentile"
        )


def command_line(options: argparse.Namespace) -> tuple[str, ...]:
    """The command that asks this again. Private values are found only in words with a "="."""
    given = {name: value for name, value in vars(options).items() if name not in ("out", "json")}
    command = ["rpmabench", "advise"]
    for name, value in given.items():
        if value and value != parser().get_default(name):
            flag = f"--{name.replace('_', '-')}"
            command += [flag] if value is True else [f"{flag}={own}" for own in as_list(value)]
    return tuple(command)


def row_of(entry: choice.Entry) -> dict[str, object]:
    row = {
        "point": entry.ladder.series.points[entry.rung.offered_iops],
        "settings": entry.ladder.configuration.values,
        "meets_need": entry.meets,
        "tries": len(entry.rung.repeats),
        "cores": entry.cores,
        entry.ladder.question.metric: entry.rung.worst(entry.ladder.question.metric),
        "capacity_iops": entry.capacity_iops if entry.meets and entry.ladder.limit else None,
    }
    return {key: value for key, value in row.items() if value is not None}


def show(run: Run, question: Question, as_json: bool) -> None:
    from rpmabench.report.words import advice

    if not (opening := next(advice.openings(run, [], question), None)):
        raise CheckFailed("no configuration could be measured; the causes are above")
    if as_json:
        ranking = list(map(row_of, choice.finally_ranked(run, question)))
        stored = {"format": inputs.FORMAT, "emulated": run.emulated, "ranking": ranking}
        print(json.dumps(stored | {"answers": dict(opening.answers)}, indent=1))
        return
    for asked, answer in opening.answers:
        print(asked)
        print(textwrap.fill(answer, 100, initial_indent="  ", subsequent_indent="  "))
    table = opening.table
    print(f"\n{text_table([table.columns, *table.rows[: table.shown]])}")
    if run.emulated:
        print("All figures are emulated.")


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    survive = inputs.whole(options.survive, "--survive", 0, (MAX_TARGETS - 1) // 2)
    question = Question.read(vars(options), "--")
    question = replace(question, prefer=Preference(options.prefer), survive=survive)
    settings, limit_s = settings_of(options, question), suite_options.max_time_s(options)
    check_time(question, limit_s or 0)
    pair = pair_of(options, 2 * survive + 1)
    if len(pair.targets) < 2 * survive + 1:
        raise InputError(
            f"--survive {survive} takes {2 * survive + 1} targets, and the pair has "
            f"{len(pair.targets)}; add a [[target]] for each"
        )
    packages.require("jinja2", "matplotlib", "numpy", "scipy")
    from rpmabench.report import page

    out = options.out.absolute()
    appends = settings.keys().isdisjoint([Point.readwrite.name, Point.workload.name])
    demands = Demands(settings, appends, survive, options.volatile)
    suite = Suite("", "", False, (), {}, question)
    wanted = resume.new_run(out.name, suite, pair, command_line(options), {})
    running.measure(out, wanted, pair, demands, Terms(GRACE_S, True, None, limit_s))
    run = any_folder.read(out, [], False)
    show(run, question, options.json)
    print(f"Report: {page.write([run], out, False, question)}", file=sys.stderr)
    if not choice.finally_ranked(run, question)[0].meets:
        return 1
    print(f"The winner's job files: {out / running.JOBS}", file=sys.stderr)
    return 0
