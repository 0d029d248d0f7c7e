# SPDX-License-Identifier: BSD-3-Clause
"""The gate: matches the points of NEW with those of its base, and has them judged."""

from collections.abc import Mapping

from rpmabench.compare import advice, capacities, match, thresholds, two_runs
from rpmabench.compare.outcome import Outcome
from rpmabench.compare.row import Comparison, Verdict
from rpmabench.inputs import InputError
from rpmabench.model.measurement import Run
from rpmabench.model.metrics import CAPACITY
from rpmabench.model.sizing import Question
from rpmabench.results import differences


def rows_of(
    base: Run, new: Run, question: Question, limits: Mapping[str, float]
) -> list[Comparison]:
    """Those that can be compared have no verdict yet."""
    if base.emulated != new.emulated:
        raise InputError("one result is emulated and the other is not; compare runs of one pair")
    rows = capacities.rows_of(base, new, question, limits[CAPACITY])
    rows += match.rows_of(base, new, limits)
    return rows + [Comparison("", verdict=Verdict.FAILED, detail=cause) for cause in new.problems]


def subject_of(base: Run, new: Run) -> str:
    """By their labels, or by their folders if they have the same label."""
    if new.label != base.label:
        return f"{new.label} against {base.label}"
    names = [run.folder.absolute().name for run in (new, base)]
    if names[0] == names[1]:
        names = [str(new.folder), str(base.folder)]
    return " against ".join(names)


def of_runs(
    base: Run, new: Run, question: Question, limits: Mapping[str, float] | None = None
) -> Outcome:
    """Raises InputError if the two cannot be compared at all."""
    rows = rows_of(base, new, question, limits or thresholds.read())
    two_runs.judge(rows)
    return Outcome(
        rows=rows,
        differences=differences.of_runs(base, new),
        subject=subject_of(base, new),
        emulated=new.emulated,
        advice=advice.for_rows(rows, base, new),
    )
