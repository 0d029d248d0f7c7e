# SPDX-License-Identifier: BSD-3-Clause
"""The gate's outcome as a table, as Markdown, as JUnit XML and as JSON."""

import json
import re
from collections import Counter
from dataclasses import asdict
from xml.etree import ElementTree

from rpmabench.compare.outcome import Outcome
from rpmabench.compare.row import FAILING, STRICTLY_FAILING, Comparison
from rpmabench.model.metrics import number
from rpmabench.util import inputs, table

COLUMNS = ["verdict", "point", "metric", "base", "new", "change", "interval", "note"]


def cells(row: Comparison) -> list[str]:
    levels = ["" if value is None else number(value) for value in (row.base_value, row.new_value)]
    change = "" if row.change_pct is None else f"{row.change_pct:+.1f}%"
    interval = "" if row.low_pct is None else f"{row.low_pct:+.1f}% to {row.high_pct:+.1f}%"
    note = "; ".join(filter(None, [row.detail, *row.caveats]))
    return [str(row.verdict), row.point, row.metric, *levels, change, interval, note]


def as_table(outcome: Outcome) -> str:
    changed = [f"Set-up differs: {difference}" for difference in outcome.differences]
    rows = table.text_table([COLUMNS, *map(cells, outcome.worst_first)])
    return "\n".join([*changed, rows, *map(str, outcome.advice), outcome.summary])


def as_markdown(outcome: Outcome) -> str:
    changed = [f"- Set-up differs: {table.markdown_text(str(d))}" for d in outcome.differences]
    parts = ["\n".join(changed), f"**{table.markdown_text(outcome.summary)}**"]
    parts += [table.markdown_table([COLUMNS, *map(cells, outcome.worst_first)])]
    parts += (table.markdown_text(str(advice)) for advice in outcome.advice)
    return "\n\n".join(filter(None, parts)) + "\n"


def as_junit(outcome: Outcome) -> str:
    suite = ElementTree.Element("testsuite", name=f"rpmabench {outcome.command}")
    kinds: Counter[str] = Counter()
    for row in outcome.worst_first:
        name = f"{row.point} {row.metric}".strip()
        case = ElementTree.SubElement(suite, "testcase", classname="rpmabench", name=name)
        if row.verdict in (*FAILING, *STRICTLY_FAILING):
            kind = "failure" if outcome.fails(row) else "skipped"
            kinds[kind] += 1
            ElementTree.SubElement(case, kind, message=" ".join(filter(None, cells(row))))
    suite.set("tests", str(len(outcome.rows)))
    suite.set("failures", str(kinds["failure"]))
    suite.set("skipped", str(kinds["skipped"]))
    lines = [*map(str, outcome.differences), *map(str, outcome.advice), outcome.summary]
    ElementTree.SubElement(suite, "system-out").text = "\n".join(lines)
    return re.sub(r"[\x00-\x08\x0b-\x1f]", "", ElementTree.tostring(suite, encoding="unicode"))


def as_json(outcome: Outcome) -> str:
    stored = {
        "format": inputs.FORMAT,
        "differences": list(map(str, outcome.differences)),
        "verdict": outcome.verdict,
        "emulated": outcome.emulated,
        "comparisons": list(map(asdict, outcome.worst_first)),
        "commands": [advice.command for advice in outcome.advice if advice.command],
    }
    return json.dumps(stored, indent=1)
