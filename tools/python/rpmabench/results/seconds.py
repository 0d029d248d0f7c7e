# SPDX-License-Identifier: BSD-3-Clause
"""The latency histogram of each second, which tools/host/preload/seconds.c prints.

A line is "second START_MS LENGTH_MS FIRST_SLOT COUNT...". A slot is four of fio's bins, so each
doubling of the latency has 16, and the middle of a slot is within 3.2% of all that it counts.
"""

from array import array
from collections.abc import Iterable, Sequence
from itertools import compress, zip_longest

from rpmabench.model.measurement import Histogram, Second
from rpmabench.model.metrics import METRICS, Values
from rpmabench.util.document import Damaged

KIND = "second"
SLOTS = 464
SLOTS_IN_A_DOUBLING = 16
# The first slots are all this wide.
NARROWEST_NS = 4
# What is left at the end counts with the second before it, if it is shorter than this.
SHORTEST_S = 0.5
MAX_COUNT = 1 << 48


def slot_start_ns(slot: int) -> int:
    doublings, step = divmod(slot, SLOTS_IN_A_DOUBLING)
    if not doublings:
        return step * NARROWEST_NS
    return (SLOTS_IN_A_DOUBLING + step) * NARROWEST_NS << (doublings - 1)


MIDDLES_NS = [(slot_start_ns(slot) + slot_start_ns(slot + 1)) // 2 for slot in range(SLOTS)]


def read_line(line: str) -> Second:
    try:
        start_ms, length_ms, first, *counts = numbers = list(map(int, line.split()[1:]))
    except ValueError as error:
        raise Damaged(f"'{line[:60]}' is not a second's histogram") from error
    if min(numbers) < 0 or max(numbers) > MAX_COUNT or first + len(counts) > SLOTS:
        raise Damaged(f"'{line[:60]}' holds a number that cannot be")
    latency_ns = compress(MIDDLES_NS[first : first + len(counts)], counts)
    histogram = Histogram(array("q", latency_ns), array("q", filter(None, counts)))
    return Second(start_ms / 1000, length_ms / 1000, histogram)


def merged(parts: Sequence[Second]) -> Second:
    if len(parts) == 1:
        return parts[0]
    start_s = min(part.start_s for part in parts)
    end_s = max(part.start_s + part.length_s for part in parts)
    return Second(start_s, round(end_s - start_s, 3), Histogram.sum_of(p.histogram for p in parts))


def of_side(samples: str) -> list[Second]:
    found = [read_line(line) for line in samples.splitlines() if line.startswith(f"{KIND} ")]
    if len(found) > 1 and found[-1].length_s < SHORTEST_S:
        found[-2:] = [merged(found[-2:])]
    return found


def of_sides(sides: Iterable[Sequence[Second]]) -> tuple[Second, ...]:
    """Initiators start together. Empty unless each has its seconds, as some are not all."""
    each = list(sides)
    if not all(each):
        return ()
    return tuple(merged(list(filter(None, parts))) for parts in zip_longest(*each))


def values_of(seconds: Sequence[Second]) -> Values:
    """A second with too few I/Os for a p99 is passed over."""
    needed = METRICS["lat_p99_us"].ios_needed
    histograms = [second.histogram for second in seconds]
    tails_us = [each.percentile_us(99) for each in histograms if sum(each.counts) >= needed]
    return {"worst_second_p99_us": max(tails_us)} if tails_us else {}
