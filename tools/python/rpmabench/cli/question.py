# SPDX-License-Identifier: BSD-3-Clause
"""The flags that put the sizing question to results that exist."""

import argparse
from collections.abc import Sequence

from rpmabench.model.measurement import Run
from rpmabench.model.sizing import Question
from rpmabench.util.inputs import InputError


def add_budget_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--budget", metavar="LATENCY", help="for capacities, such as 20us (default: the run's)")
    add(
        "--percentile",
        metavar="P",
        help="that the budget is for: 50, 99, 99.9, 99.99 or 99.999 (default: the run's, or 99)",
    )


def question_of(options: argparse.Namespace, runs: Sequence[Run]) -> Question:
    """One question for all runs. What the flags leave open comes from the first that has it."""
    question = Question.read(vars(options), "--")
    if question.is_asked and not any(run.about.suite.has_ladder for run in runs):
        raise InputError(
            "a budget, a need and a percentile are asked of a result that sweeps offered_iops; "
            "make one with: rpmabench run capacity"
        )
    for run in runs:
        question = question.over(run.about.suite.question)
    return question
