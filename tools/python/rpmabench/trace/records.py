# SPDX-License-Identifier: BSD-3-Clause
"""What every reader yields: I/Os and their events, a column at a time."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

SECTOR_BYTES = 512

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.void]  # a structured array
Strings: TypeAlias = Any  # pyarrow's array of strings, which has no type hints


# Starts and ends of requests that are yet to be matched. Those of one request share a key.
# next_s is when the same sector next has an event.
EDGE = np.dtype(
    [("time_s", "f8"), ("key", "i8"), ("device", "i4"), ("is_start", "?"), ("next_s", "f8")],
    align=True,
)


@dataclass(frozen=True)
class Batch:
    """Reads and writes. What the capture does not tell is None."""

    write: Flags
    offset_bytes: Ints
    size_bytes: Ints
    time_s: Floats | None = None
    latency_s: Floats | None = None
    device: Strings | None = None
    process: Strings | None = None
    # Where a requeued request is listed twice: the rows that are no I/O, but say so.
    is_requeue: Flags | None = None
    edges: Rows | None = None  # of EDGE


class Names:
    """A small number for each name, the same in every batch."""

    def __init__(self) -> None:
        self.known: dict[str, int] = {}

    def codes(self, column: Strings) -> Ints:
        encoded = pc.dictionary_encode(column)
        names = encoded.dictionary.to_pylist()
        table = np.array([self.known.setdefault(name, len(self.known)) for name in names], np.int64)
        codes: Ints = table.take(encoded.indices.to_numpy())
        return codes
