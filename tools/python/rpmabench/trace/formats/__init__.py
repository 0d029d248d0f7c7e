# SPDX-License-Identifier: BSD-3-Clause
"""The capture formats. A new one is a module with these two functions, and a line in FORMATS."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from rpmabench.trace import source
from rpmabench.trace.formats import blkparse, ftrace, iolog, tables
from rpmabench.trace.lines import Lines
from rpmabench.trace.records import Batch
from rpmabench.trace.request import Request
from rpmabench.util.inputs import InputError


class Format(NamedTuple):
    recognizes: Callable[[Lines], bool]  # given the first block
    read: Callable[[Iterator[Lines], Request], Iterator[Batch]]


# The first that recognizes a capture reads it.
FORMATS = [
    Format(iolog.recognizes, iolog.read),
    Format(blkparse.recognizes, blkparse.read),
    Format(ftrace.recognizes, ftrace.read),
    Format(tables.recognizes, tables.read),
]


def read(path: Path, request: Request) -> Iterator[Batch]:
    blocks = source.blocks(path)
    start = next(blocks, None)
    if start is None:
        raise InputError(f"{path} is empty")
    for candidate in FORMATS:
        if candidate.recognizes(start):
            return candidate.read(itertools.chain([start], blocks), request)
    raise InputError(
        f"{path} has no reads or writes in the form of blkparse, ftrace, perf script, biosnoop, "
        "a fio iolog or CSV"
    )
