# SPDX-License-Identifier: BSD-3-Clause
"""Times of day, such as 09:30:01.100, as `biosnoop --timestamp` prints them."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from rpmabench.trace import numbers
from rpmabench.trace.lines import Lines, matching
from rpmabench.trace.records import Batch, Floats, Strings

TIME_OF_DAY = r"^(?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d):(?P<s>[0-6]\d(?:[.,]\d+)?)$"
DAY_S = 86400
# A time further back than this is of the next day. Summer time ends with a step of one hour.
MOST_BACK_S = 7200


def holds_times_of_day(column: Strings) -> bool:
    return bool(matching(column[:1], TIME_OF_DAY).any())


def since_midnight_s(column: Strings, lines: Lines) -> Floats:
    found = pc.extract_regex(column, TIME_OF_DAY)
    lines.refuse(found.is_null().to_numpy(zero_copy_only=False), "its time is not HH:MM:SS")
    hours, minutes, seconds = (numbers.real(found.field(name), lines, "time") for name in "hms")
    return (hours * 60 + minutes) * 60 + seconds


def starts_s(column: Strings, ends_s: Floats, latency_s: Floats) -> Floats:
    """Many I/Os end within one tick of a coarse clock. Going back by whole ticks keeps their order,
    by which sequential ones are known."""
    if not holds_times_of_day(column):
        return ends_s - latency_s
    ticks_per_s = 10.0 ** len(re.sub(r"^[\d:]+[.,]?", "", column[0].as_py())[:9])
    starts: Floats = np.round(ends_s * ticks_per_s) - np.floor(latency_s * ticks_per_s)
    return starts / ticks_per_s


def across_midnights(batches: Iterator[Batch]) -> Iterator[Batch]:
    last_s = None
    for batch in batches:
        if batch.time_s is None or not len(batch.time_s):
            yield batch
            continue
        steps_s = np.diff(batch.time_s, prepend=batch.time_s[0] if last_s is None else last_s)
        days = -np.floor((steps_s + MOST_BACK_S) / DAY_S).cumsum()
        time_s = batch.time_s + days * DAY_S
        last_s = time_s[-1]
        yield replace(batch, time_s=time_s)
