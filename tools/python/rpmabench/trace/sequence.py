# SPDX-License-Identifier: BSD-3-Clause
"""Tells sequential I/Os from random ones."""

import numpy as np

from rpmabench.trace.records import Flags, Ints
from rpmabench.util.inputs import InputError

MAX_REMEMBERED = 1_000_000


class RecentEnds:
    """Where the last few I/Os of each key ended, kept from one batch to the next."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.keys = self.ends = np.zeros(0, dtype=np.int64)

    def continued_by(self, keys: Ints, offset: Ints, end: Ints) -> Flags:
        earlier = len(self.keys)
        order = np.argsort(np.r_[self.keys, keys], kind="stable")
        keys, end = np.r_[self.keys, keys][order], np.r_[self.ends, end][order]
        offset = np.r_[np.full(earlier, -1), offset][order]
        follows = np.zeros(len(keys), dtype=np.bool_)
        for back in range(1, self.depth + 1):
            follows[back:] |= (offset[back:] == end[:-back]) & (keys[back:] == keys[:-back])
        recent = np.ones(len(keys), dtype=np.bool_)
        recent[: -self.depth] = keys[: -self.depth] != keys[self.depth :]
        self.keys, self.ends = keys[recent], end[recent]
        if len(self.keys) > MAX_REMEMBERED:
            raise InputError("the capture has too many sizes; check which column is the size")
        result = np.empty_like(follows)
        result[order] = follows
        return result[earlier:]


class Sequences:
    """An I/O is sequential if it starts where the last I/O on its device ended, or one of the last
    16 of its own size and direction there. So interleaved streams are still seen."""

    def __init__(self) -> None:
        self.on_device, self.of_kind = RecentEnds(1), RecentEnds(16)

    def sequential(self, device: Ints, offset: Ints, size: Ints, write: Flags) -> Flags:
        end, kind = offset + size, device << 32 | size << 1 | write
        follows_last = self.on_device.continued_by(device, offset, end)
        return follows_last | self.of_kind.continued_by(kind, offset, end)
