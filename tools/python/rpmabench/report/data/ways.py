# SPDX-License-Identifier: BSD-3-Clause
"""The ways to write durably that a page compares."""

from typing import NamedTuple

from rpmabench.model.methods import WRITE_METHODS, Flusher, Method
from rpmabench.model.point import Point
from rpmabench.model.terms import Polling
from rpmabench.report.data.figure import method_name


class Way(NamedTuple):
    method: Method
    # How the target's thread waits for work. None if no thread flushes.
    polling: Polling | None

    def __str__(self) -> str:
        point = Point({Point.method.name: self.method})
        return method_name(point.given(Point.busy_wait_polling, self.polling))


WAYS = [
    Way(method, polling)
    for method in WRITE_METHODS
    for polling in (
        [Polling.SPIN, Polling.SLEEP] if method.record.flusher is Flusher.CPU else [None]
    )
]


def way_of(point: Point) -> Way | None:
    polling = point.known(Point.busy_wait_polling) if point.flusher is Flusher.CPU else None
    return next((way for way in WAYS if way == (point.known(Point.method), polling)), None)
