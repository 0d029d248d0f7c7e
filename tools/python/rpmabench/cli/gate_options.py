# SPDX-License-Identifier: BSD-3-Clause
"""The options of the commands that end in the gate's verdicts, and how those are shown."""

import argparse
from dataclasses import replace
from pathlib import Path

from rpmabench.compare import forms
from rpmabench.compare.outcome import Outcome


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--threshold",
        action="append",
        default=[],
        metavar="[METRIC=]PERCENT",
        help="the change that matters (default: 5, and 20 for tails, capacities, CPU and counters)",
    )
    add("--strict", action="store_true", help="also exit 1 if a row is inconclusive or standing")
    add("--markdown", type=Path, metavar="FILE", help="also write Markdown")
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add("--json", action="store_true", help="print JSON in place of the table")


def show(outcome: Outcome, options: argparse.Namespace) -> int:
    """Prints it, writes the files that were asked for, and returns the exit status."""
    outcome = replace(outcome, strict=options.strict)
    for path, form in ((options.markdown, forms.as_markdown), (options.junit, forms.as_junit)):
        if path:
            path.write_text(form(outcome), encoding="utf-8")
    print(forms.as_json(outcome) if options.json else forms.as_table(outcome))
    return outcome.exit_status
