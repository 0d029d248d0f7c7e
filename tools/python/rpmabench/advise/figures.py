# SPDX-License-Identifier: BSD-3-Clause
"""The suite of `advise`, which grows as the search goes on."""

from collections.abc import Iterable
from dataclasses import replace

from rpmabench.drivers import driver_of
from rpmabench.model.metrics import CPU_METRICS
from rpmabench.model.point import Point
from rpmabench.model.sizing import Question
from rpmabench.model.suite import Figure, FigureKind, Series, Suite
from rpmabench.results import choice

# What names a candidate, beside its method and medium.
KNOBS = (Point.commit, Point.iodepth, Point.batch, Point.targets, Point.quorum, Point.transport)


def figure_of(name: str, title: str, axis: str, *metrics: str) -> Figure:
    return Figure(name, title, "", FigureKind.LINES, metrics, axis, ())


def candidates(question: Question) -> Figure:
    title = "The configurations that were tried"
    metrics = (question.metric, *CPU_METRICS)
    return figure_of(choice.CANDIDATES, title, Point.offered_iops.name, *metrics)


def loss(question: Question) -> Figure:
    title = "The winner loses a target"
    return figure_of(choice.LOSS, title, Point.fault.name, "longest_pause_us", question.metric)


def without_rdma(question: Question) -> Figure:
    title = "The same rate without RDMA"
    return figure_of(choice.WITHOUT_RDMA, title, Point.method.name, question.metric, "iops")


def line_of(point: Point) -> Series:
    """With no point yet."""
    method = driver_of(point).words(point.given(Point.method, point.persistency), {}).name
    knobs = (Point.memory, *KNOBS)
    words = [f"{knob.name}={knob.of(point)}" for knob in knobs if knob in point]
    return Series(method, " ".join(words), {})


def planned(starts: Iterable[Point], question: Question) -> Suite:
    suite = Suite("A recommendation", "", False, (), {}, question)
    for point in starts:
        suite = suite.with_point(
            candidates(question), line_of(point), point.offered_iops or 0, point
        )
    return replace(suite, added=frozenset())
