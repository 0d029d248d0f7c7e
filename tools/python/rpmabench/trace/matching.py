# SPDX-License-Identifier: BSD-3-Clause
"""Matches each completion to its issue, so that a lost event spoils no other I/O's time."""

import numpy as np

from rpmabench.trace.records import EDGE, Flags, Ints, Rows
from rpmabench.trace.timeline import StepDepths

# Edges that wait for their other halves. Beyond this, the oldest are taken as lost.
MAX_WAITING = 1 << 17
# Twice Linux's usual timeout. Edges further apart are halves of two different requests.
MAX_LATENCY_S = 60
HASH_FACTOR = 0x61C8864680B583EB  # 2**64 over the square of the golden ratio


def by_key_and_time(edges: Rows) -> Ints:
    """An order that puts each key's edges together. Sorting plain numbers is several times faster
    than lexsort(), so each is a hash of the key above the edge's rank in time."""
    by_time = np.argsort(edges["time_s"], kind="stable")
    rank_mask = (1 << len(edges).bit_length()) - 1
    hashed = edges["key"].take(by_time) * HASH_FACTOR & ~rank_mask
    order: Ints = by_time.take(np.sort(hashed | np.arange(len(edges))) & rank_mask)
    return order


class Matcher:
    def __init__(self) -> None:
        self.waiting: Rows = np.empty(0, EDGE)
        self.completing_devices: set[int] = set()
        self.matched = self.lost = 0

    def add(self, new: list[Rows], timeline: StepDepths) -> None:
        """An end belongs to the latest open start of its key, as brackets do. So requests that
        overlap on one sector all count, and a start whose end was lost is never taken again."""
        edges = np.concatenate([self.waiting, *new])
        order = by_key_and_time(edges)
        time_s, key, is_start = (edges[name].take(order) for name in ("time_s", "key", "is_start"))
        same_key = key[1:] == key[:-1]
        followed = order[:-1][same_key]
        edges["next_s"][followed] = np.minimum(edges["next_s"][followed], time_s[1:][same_key])

        # A start and its end are neighbours among the edges at their level of nesting.
        level = np.where(is_start, 1, -1).cumsum() + ~is_start
        by_level = np.argsort(level, kind="stable")
        first, second = by_level[:-1], by_level[1:]
        is_pair: Flags = is_start[first] & ~is_start[second] & (key[first] == key[second])
        is_pair &= level[first] == level[second]
        is_pair &= time_s[second] - time_s[first] <= MAX_LATENCY_S
        starts, ends = first[is_pair], second[is_pair]
        timeline.add_timed(time_s[starts], time_s[ends] - time_s[starts])
        self.matched += len(starts)
        matches_by_device = np.bincount(edges["device"][order[starts]])
        self.completing_devices.update(np.flatnonzero(matches_by_device).tolist())

        is_left = np.ones(len(edges), dtype=np.bool_)
        is_left[order[starts]] = is_left[order[ends]] = False
        left = edges.compress(is_left)
        self.give_up(left[:-MAX_WAITING], timeline)
        self.waiting = left[-MAX_WAITING:]

    def give_up(self, edges: Rows, timeline: StepDepths) -> None:
        """A device that logs no completions at all adds nothing to the depth."""
        lost = edges[edges["is_start"] & np.isin(edges["device"], list(self.completing_devices))]
        timeline.add_untimed(lost["time_s"], lost["next_s"])
        self.lost += len(lost)

    def finish(self, timeline: StepDepths) -> None:
        self.give_up(self.waiting, timeline)
