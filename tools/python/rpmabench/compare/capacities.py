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
    row = Comparison(before.configuration.description, CAPACITY, threshold_pct, base, new)
    question = before.question
    if question.budget_us:
        row.caveats.append(f"p{question.percent:g} within {question.budget_us:.10g} µs")
    for name, ladder in (("BASE", before), ("NEW", after)):
        if ladder.limit is None:
            row.caveats.append(f"{name} carried the top rung, and may carry more")
    if not any([*base, *new]):
        row.verdict, row.detail = Verdict.INCONCLUSIVE, "neither side carried any rung"
    return row
