# SPDX-License-Identifier: BSD-3-Clause
"""fio's iologs.

    FILE add|open|close
    FILE read|write|trim|sync|datasync OFFSET BYTES
    FILE wait MICROSECONDS 0

Version 3 has no waits, and starts each line with the microseconds since the job began. fio appends
to a log that exists, so one file may hold several runs. They are read one after the other.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from rpmabench.trace import numbers
from rpmabench.trace.lines import Lines, Words, matching
from rpmabench.trace.records import Batch, Floats
from rpmabench.trace.request import UNITS_S, Request
from rpmabench.util.inputs import InputError

HEADER = r"^\s*fio\s+version\s+[23]\s+iolog"
WAIT = r"\swait\s+\d+(\s+\d+)?\s*$"
NO_IO = r"^\s*(#|$)|\s(add|open|close)\s*$|\s(wait|sync|datasync|trim|sync_file_range)(\s|$)"
LEAST_WAIT_US = 100  # fio's manual discards shorter ones


def recognizes(start: Lines) -> bool:
    return bool(matching(start.text()[:200], HEADER).any())


def waits_us(lines: Lines) -> Floats:
    """How long each line waits."""
    is_wait = matching(lines.text(), WAIT)
    waits = lines.where(is_wait)
    cells = pc.extract_regex(waits.text(), r"(?i).*\swait\s+(?P<us>\d+)").field("us")
    result = np.zeros(len(lines))
    result[is_wait] = numbers.real(cells, waits, "wait")
    return np.where(result < LEAST_WAIT_US, 0, result)


class Log:
    def __init__(self) -> None:
        self.has_stamps = self.has_times = False
        self.run_start_us = self.now_us = 0.0

    def start_run(self, header: str) -> None:
        self.has_stamps = header.split()[2] == "3"
        self.has_times |= self.has_stamps
        self.run_start_us = self.now_us

    def batch(self, lines: Lines) -> Batch:
        words = Words.of(lines)
        is_io = matching(words.word(-3), "^(read|write)$") & (words.count >= 4 + self.has_stamps)
        others = lines.where(~is_io)
        others.refuse(~matching(others.text(), NO_IO), "it is not FILE ACTION OFFSET BYTES")
        words = words.where(is_io)
        if self.has_stamps:
            time_us = self.run_start_us + numbers.real(words.word(0), words.lines, "time")
            self.now_us = float(time_us.max(initial=self.now_us))
        else:
            waited_us = np.zeros(len(lines))
            waited_us[~is_io] = waits_us(others)
            time_us = self.now_us + waited_us.cumsum()[is_io]
            self.now_us += float(waited_us.sum())
            self.has_times |= self.now_us > 0
        return Batch(
            matching(words.word(-3), "^w"),
            numbers.whole(words.word(-2), words.lines, "offset"),
            numbers.whole(words.word(-1), words.lines, "size"),
            time_s=time_us * UNITS_S["us"],
            device=words.phrase(1 if self.has_stamps else 0, -4),
        )


def read(blocks: Iterator[Lines], request: Request) -> Iterator[Batch]:
    log = Log()
    has_begun = False
    for lines in blocks:
        text, start = lines.text(), 0
        for header in np.flatnonzero(matching(text, HEADER)).tolist():
            if has_begun:
                yield log.batch(lines.where(slice(start, header)))
            log.start_run(text[header].as_py())
            has_begun, start = True, header + 1
        yield log.batch(lines.where(slice(start, None)))
    if request.needs_times and not log.has_times:
        raise InputError("a replay needs times, and this iolog of version 2 has no waits")
