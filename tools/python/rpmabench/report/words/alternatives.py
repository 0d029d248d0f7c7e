# SPDX-License-Identifier: BSD-3-Clause
"""The opening of a figure that runs one workload on each path: what each step gains."""

import math
import statistics
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rpmabench.model.durability import CLAIMS, Durability, Verdict
from rpmabench.model.measurement import Run
from rpmabench.model.metrics import CPU_METRICS
from rpmabench.model.sizing import Question
from rpmabench.model.suite import FigureKind
from rpmabench.report import units
from rpmabench.report.data.figure import Figure, Measured, marked
from rpmabench.report.words import description, tables
from rpmabench.report.words.tables import NOTHING, Listing, Opening

MEAN, TAIL = "lat_mean_us", "lat_p99_us"
# Mean latencies that differ by less than this share are called equal.
AS_FAST = 0.01
OUTLIVES = {
    Durability.ESTABLISHED: "yes",
    Durability.NOT_ESTABLISHED: "not established",
    Durability.NOT_DURABLE: "no",
}


def cores(item: Measured) -> float | None:
    each = [own for own in map(item.run.about.cores, item.repeats) if own is not None]
    return statistics.fmean(each) if each else None


def outlives(verdict: Verdict) -> str:
    return "claimed" if verdict.doubt in CLAIMS else OUTLIVES[verdict.durability]


def row_of(item: Measured) -> list[str]:
    """One machine counts as the target."""
    initiator_pct, target_pct = map(item.mean, CPU_METRICS)
    is_one_machine = item.run.about.is_one_machine(item.first)
    cpus_pct = None if is_one_machine else initiator_pct, target_pct
    return [
        marked(item.line.short_name, item.repeats),
        *(tables.mean_text(item, metric) for metric in (MEAN, TAIL)),
        *(NOTHING if pct is None else f"{pct / 100:.2f}" for pct in cpus_pct),
        outlives(item.first.verdict) if item.first.verdict else NOTHING,
        "no" if is_one_machine else "yes",
    ]


def step(before: Measured, after: Measured) -> str:
    before_us, after_us = before.mean(MEAN) or 0, after.mean(MEAN) or 0
    change = (
        f"{'adds' if after_us > before_us else 'saves'} {units.latency(abs(after_us - before_us))}"
    )
    if math.isclose(before_us, after_us, rel_tol=AS_FAST):
        change = "is as fast"
    text = f"Against {before.line.name}, {after.line.name} {change}"
    old, new = cores(before), cores(after)
    if old is not None and new is not None and (more := round(new - old, 2)):
        text += f", and takes {abs(more):.2f} cores {'more' if more > 0 else 'less'}"
    return marked(text, [*before.repeats, *after.repeats]) + "."


def openings(_: Run, figures: Sequence[Figure], __: Question) -> Iterator[Opening]:
    for figure in (own for own in figures if own.spec.kind is FigureKind.ALTERNATIVES):
        items = [own for own in figure.measured() if own.x == figure.usual_x and own.mean(MEAN)]
        if not items:
            continue
        absent = [line.name for line in figure.lines if not any(i.line is line for i in items)]
        columns = ["path", "mean latency", "p99", "cores, initiator", "cores, target"]
        columns += ["outlives a power cut", "outlives the writer's machine"]
        note = f"Not measured: {units.listed(absent)}. The figure's footnotes say why."
        where = f", at {figure.place(figure.usual_x)}" if len(figure.xs) > 1 else ""
        table = Listing(
            f"Each path{where}", columns, list(map(row_of, items)), note if absent else ""
        )
        steps = "\n".join(step(*pair) for pair in pairwise(items))
        answers = [("What does each step gain?", steps)] if steps else []
        yield Opening(answers, table, description.sentence(figure))
