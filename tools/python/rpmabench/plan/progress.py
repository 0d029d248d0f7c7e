# SPDX-License-Identifier: BSD-3-Clause
"""How long a plan takes, and the line that shows how far it is."""

import shutil
import sys
import time
from collections.abc import Sequence
from datetime import timedelta

from rpmabench.drivers import driver_of
from rpmabench.model.pair import Pair
from rpmabench.model.point import Point
from rpmabench.plan import needless

START_UP_S = 1
VIRTUAL_START_UP_S = 4


def start_up_s(pair: Pair) -> int:
    return VIRTUAL_START_UP_S if pair.virtual else START_UP_S


def expected_s(point: Point, pair: Pair) -> int:
    if needless.is_likely_needless(point):
        return 0
    return round(driver_of(point).expected_s(point)) + start_up_s(pair)


def label_of(point: Point) -> str:
    """A job file of the user's can make a point other than its settings say."""
    return driver_of(point).foreseen(point).description


class ProgressLine:
    """The time left is the plan's, scaled by how the plan has compared with the clock so far."""

    def __init__(self, expected: Sequence[float]) -> None:
        self.expected = expected
        self.left_s = sum(expected)
        self.finished = 0
        self.planned_so_far_s = 0.0
        self.started = time.monotonic()
        self.is_open = False

    def show(self, label: str) -> None:
        elapsed_s = time.monotonic() - self.started
        pace = elapsed_s / self.planned_so_far_s if self.planned_so_far_s else 1
        left = timedelta(seconds=round(self.left_s * pace))
        line = f"[{self.finished + 1}/{len(self.expected)}] {left} left  {label}"
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{line[:width]}", end="", file=sys.stderr, flush=True)
            self.is_open = True
        else:
            print(line, file=sys.stderr)

    def advance(self, was_run: bool) -> None:
        self.left_s -= self.expected[self.finished]
        if was_run:
            self.planned_so_far_s += self.expected[self.finished]
        self.finished += 1

    def close(self) -> None:
        if self.is_open:
            print(file=sys.stderr)
            self.is_open = False
