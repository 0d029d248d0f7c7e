# SPDX-License-Identifier: BSD-3-Clause
"""The events of Linux's block layer, which blkparse, ftrace and perf each print in their way."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rpmabench.trace.records import EDGE, Batch, Flags, Floats, Ints, Names, Rows, Strings
from rpmabench.trace.request import Request

# blkparse's letters.
QUEUE, INSERT, ISSUE, REQUEUE, COMPLETE = b"QIDRC"
# One I/O passes through several of these. The first that the capture has is counted.
COUNTED = [QUEUE, ISSUE, INSERT, COMPLETE]
# A request is in flight from the first of these that its device has.
STARTS = [ISSUE, QUEUE, INSERT]


@dataclass(frozen=True)
class Events:
    """Of reads and writes that have data."""

    action: NDArray[np.uint8]
    write: Flags
    offset_bytes: Ints
    size_bytes: Ints
    time_s: Floats
    device: Strings
    process: Strings | None


class BlockLayer:
    """Turns events into I/Os, and into the edges that give the depth."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.counted: int | None = None
        self.devices = Names()
        self.devices_with: dict[int, set[int]] = {action: set() for action in STARTS}

    def needed(self) -> Flags:
        """For each action, whether a reader has to parse its events from now on."""
        actions = {*COUNTED, REQUEUE}
        if self.counted == QUEUE and not self.request.needs_depths:
            actions = {QUEUE}
        elif self.counted in (QUEUE, ISSUE):
            actions.remove(INSERT)
        is_needed = np.zeros(256, dtype=np.bool_)
        is_needed[list(actions)] = True
        return is_needed

    def edges(self, events: Events) -> Rows:
        device = self.devices.codes(events.device)
        # An offset's low bits are free, and so are those above any real disk's size.
        key = (events.offset_bytes | events.write) ^ (device << 52)
        start_of_device = np.zeros(len(self.devices.known), dtype=np.uint8)
        for action in reversed(STARTS):
            present = np.flatnonzero(np.bincount(device[events.action == action]))
            self.devices_with[action].update(present.tolist())
            start_of_device[list(self.devices_with[action])] = action
        start = start_of_device[device]
        is_start = events.action == start
        is_end = (events.action == COMPLETE) | ((events.action == REQUEUE) & (start == ISSUE))
        keep = np.flatnonzero(is_start | is_end)
        columns = [events.time_s[keep], key[keep], device[keep], is_start[keep]]
        return np.rec.fromarrays([*columns, np.full(len(keep), np.inf)], EDGE)

    def batch(self, events: Events) -> Batch:
        if self.counted is None:
            self.counted = next((a for a in COUNTED if (events.action == a).any()), None)
        ios = events.action == (self.counted or QUEUE)
        is_requeue = None
        if self.counted in (ISSUE, INSERT):
            ios |= events.action == REQUEUE
            is_requeue = events.action[ios] == REQUEUE
        process = None
        # A completion is logged under whichever process it interrupted.
        if events.process is not None and self.counted != COMPLETE:
            process = events.process.filter(ios)
        return Batch(
            events.write[ios],
            events.offset_bytes[ios],
            events.size_bytes[ios],
            time_s=events.time_s[ios],
            device=events.device.filter(ios),
            process=process,
            is_requeue=is_requeue,
            edges=self.edges(events) if self.request.needs_depths else None,
        )
