# SPDX-License-Identifier: BSD-3-Clause
"""Writes a second's histogram as tools/host/preload/seconds.c prints it."""

from bisect import bisect_right
from collections import Counter

from rpmabench.results.seconds import KIND, SLOTS, slot_start_ns

STARTS_NS = [slot_start_ns(slot) for slot in range(SLOTS)]


def line_of(second):
    counts = Counter()
    for ns, count in zip(second.histogram.latency_ns, second.histogram.counts, strict=True):
        counts[bisect_right(STARTS_NS, ns) - 1] += count
    slots = range(min(counts, default=0), max(counts, default=-1) + 1)
    times_ms = [round(second.start_s * 1000), round(second.length_s * 1000)]
    return " ".join(map(str, [KIND, *times_ms, slots.start, *(counts[slot] for slot in slots)]))
