# SPDX-License-Identifier: BSD-3-Clause
"""The gate's rows for ladders of offered rates: one capacity for each configuration."""

from rpmabench.compare.row import Comparison, Verdict
from rpmabench.model.measurement import Run
from rpmabench.model.metrics import CAPACITY
from rpmabench.model.sizing import Question
from rpmabench.results import capacity
from rpmabench.results.capacity import Ladder


def by_configuration(run: Run, question: Question) -> dict[str, Ladder]:
    return {
        ladder.configuration.digest(): ladder
        for figure in run.about.suite.figures
        for ladder in capacity.ladders_of(run, figure, question)
    }


def samples_of(ladder: Ladder) -> list[float]:
    return [own.interpolated_iops() for own in ladder.each_repeat()]


def row_of(before: Ladder, after: Ladder, threshold_pct: float) -> Comparison:
    base, new = samples_of(before), samples_of(after)
    row = Comparison(before.configuration.describe(), CAPACITY, threshold_pct, base, new)
    question = before.question
    if question.budget_us:
        row.caveats.append(f"p{question.percent:g} within {question.budget_us:.10g} µs")
    for name, ladder in (("BASE", before), ("NEW", after)):
        if ladder.limit is None:
            row.caveats.append(f"{name} carried the top rung, and may carry more")
    if not any([*base, *new]):
        row.verdict, row.detail = Verdict.INCONCLUSIVE, "neither side carried any rung"
    return row


def rows_of(base: Run, new: Run, question: Question, threshold_pct: float) -> list[Comparison]:
    """A ladder that a side lacks, or has not finished, fails by the rows of its rungs."""
    afters = by_configuration(new, question)
    rows = [
        row_of(before, afters[key], threshold_pct)
        for key, before in by_configuration(base, question).items()
        if key in afters
    ]
    return [row for row in rows if row.base and row.new]
