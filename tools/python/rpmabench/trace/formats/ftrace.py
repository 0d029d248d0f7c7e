# SPDX-License-Identifier: BSD-3-Clause
"""The kernel's block tracepoints, as ftrace, trace-cmd report and perf script print them.

    db-700  [001] d..1.  12.000100: block_rq_issue: 8,0 WS 4096 () 2048 + 8 be,0,4 [db]
    db 700 [001] 12.000100: block:block_rq_complete: 8,0 WS () 2048 + 8 [0]
    db-700  [001] d..1.  12.000100:   8,0    D  WS 2048 + 8 [db]

What comes before the time depends on the tool and its options. Only requests have a command in
parentheses, only some have their bytes before it, and only recent kernels add the I/O priority.
The third line is ftrace's blk tracer.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rpmabench.trace import numbers
from rpmabench.trace.formats import block_layer
from rpmabench.trace.formats.block_layer import BlockLayer, Events
from rpmabench.trace.lines import Lines, matching
from rpmabench.trace.records import SECTOR_BYTES, Batch
from rpmabench.trace.request import Request, note
from rpmabench.util.inputs import InputError

ACTIONS = {
    "bio_queue": block_layer.QUEUE,
    "rq_insert": block_layer.INSERT,
    "io_start": block_layer.INSERT,
    "rq_issue": block_layer.ISSUE,
    "rq_requeue": block_layer.REQUEUE,
    "rq_complete": block_layer.COMPLETE,
    "bio_complete": block_layer.COMPLETE,
    "io_done": block_layer.COMPLETE,
} | {letter.lower(): ord(letter) for letter in "QIDRC"}
TRACEPOINT = "|".join(name for name in ACTIONS if len(name) > 1)
ANY_EVENT = r"\bblock_\w+:\s+\d+,\d+\s|\d:\s+\d+,\d+\s+[a-z]{1,2}\s+[a-z]+\s"
USED_EVENT = rf"\bblock_({TRACEPOINT}):|\d:\s+\d+,\d+\s+[qidrc]\s+[a-z]+\s+\d+\s+\+"
EVENT = (
    r"(?i)(?:^|\s)(?P<time>\d+(?:[.,]\d+)?):\s+(?:\d+\s+)?"  # perf may add the sample's period
    rf"(?:(?:block:)?block_(?P<tracepoint>{TRACEPOINT}):\s+)?"
    r"(?P<device>\d+,\d+)\s+(?:(?P<letter>[qidrc])\s+)?(?P<flags>[a-z]+)\s+"
    r"(?:(?:\d+\s+)?\([^)]*\)\s+)?(?P<sector>\d+)\s+\+\s+(?P<sectors>\d+)[^\[]*\[(?P<process>.*)\]"
)
LOST = r"^CPU:\s*\d+ \[(LOST )?(\d+ )?EVENTS|PERF_RECORD_LOST"


def recognizes(start: Lines) -> bool:
    text = start.text()
    return bool(matching(text, ANY_EVENT).any() or matching(text[:1], "^# tracer: ").any())


def events_of(lines: Lines, request: Request, skips_io_done: bool) -> Events:
    lines = lines.where(matching(lines.text(), USED_EVENT))
    found = pc.extract_regex(lines.text(), EVENT)
    is_damaged = found.is_null().to_numpy(zero_copy_only=False)
    lines.refuse(is_damaged, "it lacks the time, the device or SECTOR + SECTORS")
    keep = matching(found.field("flags"), "^F?[RW]") & ~matching(found.field("sectors"), "^0$")
    if skips_io_done:
        keep &= ~matching(found.field("tracepoint"), "io_done")
    found, lines = found.filter(keep), lines.where(keep)
    if request.needs_times and not matching(found.field("time")[:1], "[.,]").all():
        raise InputError(f"{lines.path}: its times are ticks; capture with trace_clock=local")
    letter = found.field("letter")
    name = pc.ascii_lower(pc.if_else(pc.equal(letter, ""), found.field("tracepoint"), letter))
    index = pc.index_in(name, pa.array(list(ACTIONS), name.type))
    lines.refuse(index.is_null().to_numpy(zero_copy_only=False), "it names no event")
    return Events(
        np.array(list(ACTIONS.values()), dtype=np.uint8)[index.to_numpy()],
        matching(found.field("flags"), "^F?W"),
        numbers.whole(found.field("sector"), lines, "sector", SECTOR_BYTES),
        numbers.whole(found.field("sectors"), lines, "size", SECTOR_BYTES),
        numbers.real(found.field("time"), lines, "time"),
        found.field("device"),
        found.field("process"),
    )


def read(blocks: Iterator[Lines], request: Request) -> Iterator[Batch]:
    layer = BlockLayer(request)
    has_rq_complete = has_lost = False
    for lines in blocks:
        # block_io_done repeats block_rq_complete.
        has_rq_complete = has_rq_complete or b"block_rq_complete" in lines.data
        has_lost = has_lost or bool(matching(lines.text(), LOST).any())
        yield layer.batch(events_of(lines, request, skips_io_done=has_rq_complete))
    if has_lost:
        note("the tracer lost events, so some I/Os are missing; give it a larger buffer")
