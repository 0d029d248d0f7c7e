# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench history`."""

import argparse
import sys
from pathlib import Path

from rpmabench.cli import folder_options, parsing
from rpmabench.history import destination, nights
from rpmabench.util import inputs, packages
from rpmabench.util.inputs import CheckFailed

DEFAULT_PCT = 2.0
# A step needs a second night to tell it from an odd one.
FEWEST_RECENT, MOST_RECENT = 2, 100_000


def parser() -> argparse.ArgumentParser:
    description = (
        "Orders runs by their start, and finds the steps and slow drifts of each point's metrics.\n"
        "Prints each event once, with what changed in the set-up, and writes a page of charts."
    )
    made = parsing.command_parser(
        "history", description, "nights/* --out site/index.html --fail-within 7"
    )
    add = made.add_argument
    add(
        "folders",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="runs, a folder of runs, or for each night a folder of fio's JSON",
    )
    add(
        "--out",
        type=Path,
        default=Path(),
        metavar="PATH",
        help=f"a page that ends in .html, or a folder for {destination.NAME} (default: here)",
    )
    add(
        "--threshold",
        default=str(DEFAULT_PCT),
        metavar="PERCENT",
        help=f"the smallest change that is listed (default: {DEFAULT_PCT:g})",
    )
    add(
        "--fail-within",
        metavar="NIGHTS",
        help="exit 1 if a point got worse, failed or vanished in the last NIGHTS runs, for good",
    )
    add("--markdown", type=Path, metavar="FILE", help="also write the morning's summary there")
    add("--json", action="store_true", help="print JSON in place of the list")
    folder_options.add_to(made)
    return made


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    threshold_pct, recent = inputs.percent(options.threshold, "--threshold"), 0
    path = destination.page_path(options.out)
    if options.fail_within is not None:
        recent = inputs.whole(options.fail_within, "--fail-within", FEWEST_RECENT, MOST_RECENT)
    packages.require("jinja2", "matplotlib", "numpy", "scipy")
    found = nights.read(options.folders, folder_options.ignored(options), options.show_hosts)
    from rpmabench.history import changes, forms, morning, page

    history = changes.history_of(found, threshold_pct)
    news = morning.sections(history)
    page.write(history, path, news)
    if options.markdown:
        text = morning.as_markdown(history, news)
        options.markdown.write_text(text, encoding="utf-8", errors="replace")
    for problem in forms.problems(history):
        print(f"rpmabench: left out: {forms.one_line(problem)}", file=sys.stderr)
    print(forms.as_json(history, path) if options.json else forms.as_text(history, path))
    first = len(history.nights) - recent
    setbacks = (own for own in history.standing_setbacks if own.spell.first >= first)
    names = [forms.setback_words(history, own) for own in setbacks]
    if names := [*names, *map(forms.headline, history.worse_within(recent))]:
        raise CheckFailed("\n  ".join([f"worse within the last {recent} nights:", *names]))
    return 0
