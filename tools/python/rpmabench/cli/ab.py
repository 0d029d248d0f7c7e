# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench ab`: measures A and B in turn, until it can tell whether B is worse."""

import argparse
import copy
import shlex
from collections.abc import Sequence
from functools import partial

from rpmabench.ab import hosting
from rpmabench.ab.hosting import Contender
from rpmabench.ab.trial import Trial
from rpmabench.cli import gate_options, parsing, suite_options
from rpmabench.compare import thresholds
from rpmabench.compare.outcome import Advice, Outcome
from rpmabench.compare.row import Verdict
from rpmabench.model.point import ALIASES, Point
from rpmabench.model.suite import Suite
from rpmabench.plan import alternatives, resume, running
from rpmabench.plan.following import Following
from rpmabench.results import any_folder, differences, privacy
from rpmabench.suite import suite_file
from rpmabench.util import inputs
from rpmabench.util.inputs import CheckFailed, InputError

SIDES = ("a", "b")
# Many short rounds meet a drift more evenly than a few long ones.
LONGEST_S = {Point.runtime_s: 3, Point.ramp_time_s: 1}
# What git bisect run takes for "skip this commit", and for "stop".
CANNOT_TELL, GIVE_UP = 125, 128


def parser() -> argparse.ArgumentParser:
    made = parsing.command_parser(
        "ab",
        "Measures A and B in turn, in short rounds, until each point is decided. Exits 1 if B is\n"
        "worse, as compare does. The same command again resumes it.",
        "ci --a transport=librpma --b transport=verbs --out trial\n"
        "  rpmabench ab --sweep bs=4k --a-pair old.toml --b-pair new.toml --out trial",
    )
    suite_options.add_to(made)
    add = made.add_argument
    for side in SIDES:
        name = side.upper()
        own = f"a setting of {name} alone"
        add(f"--{side}", action="append", default=[], metavar="KEY=VALUE", help=own)
        add(f"--{side}-pair", metavar="FILE", help=f"{name}'s pair file, in place of --pair")
        add(f"--{side}-switch", metavar="COMMAND", help=f"run here to make the hosts {name}")
    add("--max-time", metavar="TIME", help="end by then, such as 30min (default: after 50 rounds)")
    add(
        "--bisect",
        action="store_true",
        help="for git bisect run: exit 125 if it cannot tell, and 128 for a wrong command",
    )
    gate_options.add_to(made)
    add("--show-hosts", action="store_true", help="name hosts and addresses, and not only roles")
    return made


def parse(arguments: list[str]) -> argparse.Namespace:
    reader = parser()
    options = reader.parse_args(arguments)
    if options.suite or options.sweep or options.client or options.server:
        suite_options.check(reader, options)
    if not options.out:
        reader.error("give --out DIR, the folder for the two results")
    if bool(options.a_switch) != bool(options.b_switch):
        reader.error("give both --a-switch and --b-switch, so that the hosts can be switched back")
    return options


def setting_of(item: str) -> str:
    key = item.partition("=")[0].strip().lower()
    return ALIASES.get(key, key)


def options_of(options: argparse.Namespace, side: str) -> argparse.Namespace:
    """Those of a `run` that measures this side. Its settings replace those of both sides."""
    own, items = copy.copy(options), getattr(options, side)
    parsing.assignments(items, f"--{side}")
    given = {setting_of(item): item for item in [*options.set, *items]}
    own.pair = getattr(options, f"{side}_pair") or options.pair
    if options.suite or options.sweep or options.client:
        swapped = {setting_of(item) for item in items} & set(map(setting_of, options.sweep))
        own.sweep = [given.pop(key) if (key := setting_of(s)) in swapped else s for s in own.sweep]
    else:
        own.sweep = [given.pop(Point.block_size_bytes.name, "bs=4k")]
    own.set = list(given.values())
    points = suite_options.suite_of(own).points.values()
    chosen = {*given, *map(setting_of, own.sweep)}
    for setting, most_s in LONGEST_S.items():
        if setting.name not in chosen and any((p.known(setting) or 0) > most_s for p in points):
            own.set.append(f"{setting.name}={most_s}")
    return own


def label_of(options: argparse.Namespace, side: str, pair_label: str) -> str:
    words = [*getattr(options, side), *([pair_label] if getattr(options, f"{side}_pair") else [])]
    return f"{side.upper()} ({', '.join(words)})" if words else side.upper()


def settings_differ(options: argparse.Namespace) -> bool:
    return sorted(options.a) != sorted(options.b)


def check_settings_matter(options: argparse.Namespace, suites: Sequence[Suite]) -> None:
    """A trial of a point against itself would say "no change" of a setting that it never tried."""
    if settings_differ(options) and list(suites[0].points) == list(suites[1].points):
        raise InputError(
            "--a and --b give both sides the same points; give them values that differ from each "
            "other and from the default, or leave both options out"
        )


def contenders_of(options: argparse.Namespace) -> list[Contender]:
    own_options = [options_of(options, side) for side in SIDES]
    suites = [suite_options.suite_of(own) for own in own_options]
    pairs = [suite_options.pair_for(own, *suites) for own in own_options]
    options.stand_in = suite_file.stand_in_for(*pairs)
    suites = [
        suite_options.on_stand_in(own, suite, *pairs)
        for own, suite in zip(own_options, suites, strict=True)
    ]
    check_settings_matter(options, suites)
    contenders, tags = [], suite_options.tags_of(options)
    for side, own, suite, pair in zip(SIDES, own_options, suites, pairs, strict=True):
        command = suite_options.command_line(own)
        wanted = resume.new_run(label_of(options, side, pair.label), suite, pair, command, tags)
        contenders.append(Contender(side, wanted, pair, getattr(options, f"{side}_switch") or ""))
    return contenders


def outcome_of(options: argparse.Namespace, trial: Trial, following: Following) -> Outcome:
    a, b = (any_folder.read(own.out, show_hosts=options.show_hosts) for own in following.sittings)
    rows = trial.rows()
    unchanged = {
        own.a.key for bout in trial.bouts for own in bout.matches if own.a.key == own.b.key
    }
    for row in rows:
        if settings_differ(options) and row.group in unchanged:
            row.caveats.append("--a and --b do not change this point")
        row.point = privacy.name(b, privacy.name(a, row.point))
        # It is a hash of all settings, those that are private too.
        row.group = ""
        row.detail = privacy.text(b, privacy.text(a, row.detail))
    advice = []
    if following.left_undone or any(map(trial.is_open, trial.bouts)):
        advice.append(Advice("For more rounds, run the same command again with a --max-time"))
    return Outcome(
        rows=rows,
        differences=differences.of_runs(a, b),
        subject=f"{b.label} against {a.label}",
        emulated=b.emulated,
        advice=advice,
        command="ab",
    )


def bisect_status(outcome: Outcome) -> int:
    verdicts = {row.verdict for row in outcome.rows}
    if Verdict.REGRESSION in verdicts:
        return 1
    return CANNOT_TELL if outcome.has_failed or outcome.is_open else 0


def try_both(options: argparse.Namespace) -> int:
    limits, limit_s = thresholds.read(options.threshold), suite_options.max_time_s(options)
    grace_s = inputs.seconds(options.grace, "--grace")
    contenders = contenders_of(options)
    trial, following = hosting.measure(options.out.absolute(), contenders, limits, grace_s, limit_s)
    a, b = following.sittings
    running.say_skipped(a.tally if a.tally.skipped else b.tally)
    if not trial.rows():
        expand = partial(suite_options.suite_of, options_of(options, SIDES[0]))
        advice = alternatives.advice(expand, a.station.rig, bool(a.prepared))
        raise CheckFailed(f"nothing was measured: neither side can run a point. {advice}")
    outcome = outcome_of(options, trial, following)
    status = gate_options.show(outcome, options)
    running.say(f"Next: {shlex.join(['rpmabench', 'report', str(a.out), str(b.out)])}")
    return bisect_status(outcome) if options.bisect else status


def main(arguments: list[str]) -> int:
    if "--bisect" not in arguments:
        return try_both(parse(arguments))
    # git takes 1 to 127 for a bad commit, so nothing but a slowdown may end that way.
    return parsing.status_of(lambda: try_both(parse(arguments)), CANNOT_TELL, GIVE_UP, GIVE_UP)
