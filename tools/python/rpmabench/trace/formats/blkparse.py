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

from rpmabench.trace import numbers, parallel
from rpmabench.trace.formats.block_layer import BlockLayer, Events
from rpmabench.trace.lines import Lines, matching
from rpmabench.trace.records import SECTOR_BYTES, Batch, Flags, Floats, Ints
from rpmabench.trace.request import Request, note
from rpmabench.trace.spans import Span, Window

DEVICE, TIME, ACTION = 0, 3, 5
# These count from the action.
FLAGS, SECTOR, PLUS, SECTORS, REST = 1, 2, 3, 4, 5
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


def in_bytes(sectors: Span, lines: Lines, name: str) -> Ints:
    plain = sectors.whole()
    if plain is None:
        return numbers.whole(sectors.text(), lines, name, SECTOR_BYTES)
    return plain * SECTOR_BYTES


def in_seconds(time: Span, lines: Lines) -> Floats:
    plain = time.seconds()
    return numbers.real(time.text(), lines, "time") if plain is None else plain


def events_of(lines: Lines, is_needed: Flags, request: Request) -> Events:
    head = Window.of(lines)
    block, action_at = head.block, head.start(ACTION)
    action = block.capitals(action_at)
    # No line of the summary starts with a digit and has an action where events have it.
    initial = block.letters(head.start(DEVICE))
    is_event = (initial >= ord("0")) & (initial <= ord("9")) & IS_ACTION.take(action)
    if not is_event.all():
        others = lines.where(~is_event)
        others.refuse(matching(others.text(), EVENT_START), "it has no action that blkparse prints")
        if matching(others.text(), SKIPS).any():
            note("blktrace lost events, so some I/Os are missing; give it larger buffers with -b")

    kept = np.flatnonzero(is_event & is_needed.take(action))
    lines, head = lines.where(kept), head.where(kept)
    tail = Window.at(block, action_at.take(kept), head.line_end)
    sectors = tail.word(SECTORS)
    has_sectors = (block.letters(tail.start(PLUS)) == ord("+")) & (sectors.start < tail.line_end)
    if not has_sectors.all():
        others = lines.where(~has_sectors)
        text = others.text()
        is_damaged = matching(text, EVENT_START) & ~matching(text, WITHOUT_SECTORS)
        others.refuse(is_damaged, "it lacks SECTOR + SECTORS")

    # A leading F is a flush before the operation.
    flags_at = tail.start(FLAGS)
    operation = block.capitals(flags_at + (block.capitals(flags_at) == ord("F")))
    is_io = has_sectors & ((operation == ord("R")) | (operation == ord("W")))
    kept = np.flatnonzero(is_io & (block.letters(sectors.start) != ord("0")))
    lines, head, tail = lines.where(kept), head.where(kept), tail.where(kept)
    rest = Span(block.data, tail.start(REST), tail.line_end)
    lines.refuse(rest.start == rest.end, "it is cut short")
    process = None
    if request.processes:
        process = pc.replace_substring_regex(rest.text(), r"^[^\[]*\[(.*)\]\s*$", r"\1")
    return Events(
        block.capitals(tail.begin),
        operation.take(kept) == ord("W"),
        in_bytes(tail.word(SECTOR), lines, "sector"),
        in_bytes(Span(block.data, sectors.start.take(kept), sectors.end.take(kept)), lines, "size"),
        in_seconds(head.word(TIME), lines),
        head.word(DEVICE).names(),
        process,
    )


def read(blocks: Iterator[Lines], request: Request) -> Iterator[Batch]:
    layer = BlockLayer(request)
    jobs = ((lines, layer.needed()) for lines in blocks)
    return map(layer.batch, parallel.map_ahead(lambda job: events_of(*job, request), jobs))
