# SPDX-License-Identifier: BSD-3-Clause
"""The metrics of a run that are followed over time. They are those that the gate compares."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from rpmabench.compare import capacities
from rpmabench.model.measurement import Caveat, Run, State
from rpmabench.model.metrics import CAPACITY
from rpmabench.results.groups import Group, groups_of


class Subject(NamedTuple):
    """One metric of one point. It is the same in every run that has those settings."""

    point_id: str
    name: str
    metric: str


def groups_by_id(run: Run) -> dict[str, Group]:
    return {group.point.make_id(): group for group in groups_of(run).values()}


def of_points(run: Run) -> Iterator[tuple[Subject, list[float]]]:
    for point_id, group in groups_by_id(run).items():
        # A rate that was not worth trying lacks nothing.
        if group.is_past_saturation and not group.having(State.DONE):
            continue
        for metric in group.compared:
            yield Subject(point_id, group.name, metric), group.samples(metric)


def caveats_of(run: Run) -> dict[str, list[Caveat]]:
    """By the point's id. The top rungs of a ladder are meant to miss their rates."""
    return {
        point_id: [c for c in group.caveats if not (group.is_rung and c is Caveat.MISSED_RATE)]
        for point_id, group in groups_by_id(run).items()
    }


def of_ladders(run: Run) -> Iterator[tuple[Subject, list[float]]]:
    """A capacity within another budget is another subject."""
    question = run.about.suite.question
    for ladder in capacities.by_configuration(run, question).values():
        name = ladder.configuration.description
        if question.budget_us:
            name += f", p{question.percent:g} within {question.budget_us:.10g} µs"
        samples = capacities.samples_of(ladder)
        yield Subject(ladder.configuration.make_id(), name, CAPACITY), samples


def samples_of(run: Run) -> dict[Subject, list[float]]:
    """One value for each repeat. What was planned and gave no value has an empty list."""
    return dict([*of_ladders(run), *of_points(run)])


def distinct_names(subjects: Collection[Subject]) -> dict[Subject, str]:
    """A name leaves out some settings, such as the runtime. The id's hash tells those apart."""
    uses = Counter(name for _, name in {(s.point_id, s.name) for s in subjects})
    return {
        s: s.name if uses[s.name] == 1 else f"{s.name} [{s.point_id.rpartition('-')[2]}]"
        for s in subjects
    }
