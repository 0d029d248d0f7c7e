# SPDX-License-Identifier: BSD-3-Clause
"""blkparse's default output.

    8,0    1       12     0.000100000   700  Q  WS 4096 + 8 [mysqld]
    device CPU sequence   seconds       PID action, flags, sector + sectors [process]

Only the first seven words are the same for all actions. A flush has no sectors, a SCSI command has
its bytes in their place, and -t adds the time taken, in parentheses, before the process.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from rpmabench.trace import numbers, parallel
from rpmabench.trace.formats.block_layer import BlockLayer, Events
from rpmabench.trace.lines import Lines, Words, matching
from rpmabench.trace.records import SECTOR_BYTES, Batch, Flags
from rpmabench.trace.request import Request, note

DEVICE, TIME, ACTION, FLAGS, SECTOR, PLUS, SECTORS, REST = 0, 3, 5, 6, 7, 8, 9, 10
EVENT_START = r"^\s*\d+,\d+\s+\d"
HEADER = r"^\s*\d+,\d+\s+\d+\s+-?\d+\s+-?\d+[.,]\d+\s+\d+\s+"
WITHOUT_SECTORS = HEADER + r"[a-z]\s+[a-z]+\s*(\d+\s*)?([\[(].*)?\s*$"
# The summary counts the events that are missing from the kernel's sequence numbers.
SKIPS = r"^Skips: [1-9]"
# Remap, bounce, complete, issue, front merge, get request, insert, back merge (and m, a message),
# plug, queue, requeue, sleep, timer, unplug (and UT, by timer), split, zone plug.
IS_ACTION = np.isin(np.arange(256), list(b"ABCDFGIMPQRSTUXZ"))


def recognizes(start: Lines) -> bool:
    return bool(matching(start.text(), HEADER + r"[a-z]{1,2}\s+[a-z]+\s").any())


def capital(letters: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return letters & np.uint8(0xDF)


def events_of(lines: Lines, is_needed: Flags, request: Request) -> Events:
    words = Words.of(lines)
    initial, action = words.letter(DEVICE), capital(words.letter(ACTION))
    # No line of the summary starts with a digit and has an action where events have it.
    is_event = (initial >= ord("0")) & (initial <= ord("9")) & IS_ACTION.take(action)
    if not is_event.all():
        others = lines.where(~is_event)
        others.refuse(matching(others.text(), EVENT_START), "it has no action that blkparse prints")
        if matching(others.text(), SKIPS).any():
            note("blktrace lost events, so some I/Os are missing; give it larger buffers with -b")

    words = words.where(is_event & is_needed.take(action))
    has_sectors = (words.letter(PLUS) == ord("+")) & (words.count > SECTORS)
    if not has_sectors.all():
        others = words.lines.where(~has_sectors)
        text = others.text()
        is_damaged = matching(text, EVENT_START) & ~matching(text, WITHOUT_SECTORS)
        others.refuse(is_damaged, "it lacks SECTOR + SECTORS")

    # A leading F is a flush before the operation.
    first, second = (capital(words.letter(FLAGS, index)) for index in (0, 1))
    operation = np.where(first == ord("F"), second, first)
    is_io = has_sectors & ((operation == ord("R")) | (operation == ord("W")))
    is_io &= words.letter(SECTORS) != ord("0")
    words = words.where(is_io)
    lines = words.lines
    lines.refuse(words.count <= REST, "it is cut short")
    process = None
    if request.processes:
        process = pc.replace_substring_regex(words.phrase(REST, -1), r"^[^\[]*\[(.*)\]$", r"\1")
    return Events(
        capital(words.letter(ACTION)),
        operation[is_io] == ord("W"),
        numbers.whole(words.word(SECTOR), lines, "sector", SECTOR_BYTES),
        numbers.whole(words.word(SECTORS), lines, "size", SECTOR_BYTES),
        numbers.real(words.word(TIME), lines, "time"),
        words.word(DEVICE),
        process,
    )


def read(blocks: Iterator[Lines], request: Request) -> Iterator[Batch]:
    layer = BlockLayer(request)
    jobs = ((lines, layer.needed()) for lines in blocks)
    return map(layer.batch, parallel.map_ahead(lambda job: events_of(*job, request), jobs))
