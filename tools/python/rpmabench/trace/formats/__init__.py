# SPDX-License-Identifier: BSD-3-Clause
"""The capture formats. A new one is a module with these two functions, and a line in FORMATS."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from rpmabench.trace import source
from rpmabench.trace.formats import blkparse, ftrace, iolog, tables
from rpmabench.trace.records import Batch
from rpmabench.trace.request import Request
from rpmabench.util.inputs import InputError

# The first that recognizes a capture's first block reads it.
FORMATS = [
    (iolog.recognizes, iolog.read),
    (blkparse.recognizes, blkparse.read),
    (ftrace.recognizes, ftrace.read),
    (tables.recognizes, tables.read),
]


def read(path: Path, request: Request) -> Iterator[Batch]:
    blocks = source.blocks(path)
    start = next(blocks, None)
    if start is None:
        raise InputError(f"{path} is empty")
    for recognizes, read_blocks in FORMATS:
        if recognizes(start):
            return read_blocks(itertools.chain([start], blocks), request)
    raise InputError(
        f"{path} has no reads or writes in the form of blkparse, ftrace, perf script, biosnoop, "
        "a fio iolog or CSV"
    )
