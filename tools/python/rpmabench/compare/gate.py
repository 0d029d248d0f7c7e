# SPDX-License-Identifier: BSD-3-Clause
"""The gate: matches the points of NEW with those of its base, and has them judged."""

from collections.abc import Iterator, Mapping, Sequence

from rpmabench.compare import advice, capacities, lapses, match, nightly, thresholds
from rpmabench.compare.nightly import Record
from rpmabench.compare.outcome import Outcome
from rpmabench.compare.row import Comparison, Verdict
from rpmabench.limits import changed
from rpmabench.model.measurement import Run
from rpmabench.model.metrics import CAPACITY
from rpmabench.model.sizing import Question
from rpmabench.nights import folders
from rpmabench.results import differences
from rpmabench.results.groups import Group, groups_of
from rpmabench.util.inputs import InputError


def note_limits(rows: Sequence[Comparison], base: Run, new: Run) -> None:
    """In the first row of each point whose limit has changed, and in those that are not ok."""
    before, after = match.limits_of(base), match.limits_of(new)
    noted = set()
    for row in (row for row in rows if row.group in before and row.group in after):
        words = changed(before[row.group], after[row.group])
        if words and (row.group not in noted or row.verdict is not Verdict.OK):
            row.caveats.append(words)
            noted.add(row.group)


def subject_of(base: Run, new: Run) -> str:
    """By their labels, or by their folders if they have the same label."""
    if new.label != base.label:
        return f"{new.label} against {base.label}"
    names = [run.folder.absolute().name for run in (new, base)]
    if names[0] == names[1]:
        names = [str(new.folder), str(base.folder)]
    return " against ".join(names)


def capacity_records(
    nights: Sequence[Run], new: Run, question: Question, threshold_pct: float
) -> Iterator[Record]:
    ladders = [capacities.by_configuration(night, question) for night in nights]
    for key, after in capacities.by_configuration(new, question).items():
        past = {
            number: samples
            for number, own in enumerate(ladders)
            if key in own and (samples := capacities.samples_of(own[key]))
        }
        if past and capacities.samples_of(after):
            yield Record(capacities.row_of(ladders[max(past)][key], after, threshold_pct), past)


def point_records(
    nights: Sequence[Mapping[str, Group]], new: Mapping[str, Group], limits: Mapping[str, float]
) -> Iterator[Record]:
    for key, before in match.latest_groups(nights, new).items():
        having = {number: own[key] for number, own in enumerate(nights) if key in own}
        for row in match.rows_of(before, new.get(key), limits):
            past = {
                number: samples
                for number, group in having.items()
                if row.metric in group.compared and (samples := group.samples(row.metric))
            }
            yield Record(row, past)


def of_nights(
    nights: Sequence[Run], new: Run, question: Question, limits: Mapping[str, float]
) -> Outcome:
    """The nights come oldest first. Raises InputError if NEW cannot be compared with them."""
    folders.check_alike({run.emulated: run.folder for run in (*nights, new)})
    last, groups, new_groups = nights[-1], list(map(groups_of, nights)), groups_of(new)
    if not (records := list(point_records(groups, new_groups, limits))):
        raise InputError(f"{last.folder} has no measured point to compare with")
    records = [*capacity_records(nights, new, question, limits[CAPACITY]), *records]
    names = [night.folder.absolute().name for night in nights]
    nightly.judge([record for record in records if record.row.verdict is None], names)
    rows = [record.row for record in records]
    rows += (Comparison("", verdict=Verdict.FAILED, detail=cause) for cause in new.problems)
    rows += lapses.rows_of([*groups, new_groups], names)
    if len(nights) == 1:
        subject, remarks = subject_of(last, new), advice.of_one_pair(rows)
    else:
        span = f"{len(names)} nights, {names[0]} to {names[-1]}"
        subject, remarks = f"{new.folder.absolute().name} against {span}", []
        advice.note_unguarded(rows)
    note_limits(rows, last, new)
    return Outcome(
        rows=rows,
        differences=differences.of_runs(last, new),
        subject=subject,
        emulated=new.emulated,
        advice=remarks + advice.for_rows(rows, last, new),
    )


def of_runs(base: Run, new: Run, question: Question) -> Outcome:
    return of_nights([base], new, question, thresholds.read())
