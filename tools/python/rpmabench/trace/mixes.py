# SPDX-License-Identifier: BSD-3-Clause
"""Reduces a capture's streams to the few that a workload may have."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from rpmabench.model import workload
from rpmabench.model.workload import MAX_STREAMS, WEIGHT_PARTS, Stream

Counts = Counter[Stream]

# A stream with this share of the I/Os is never merged. SNIA's method keeps only these.
MAJOR_PCT = 2
# The engines play weights in whole parts, so they cannot play a smaller share faithfully.
LEAST_SHARE = 25 / WEIGHT_PARTS
# How far the mean size and the read share may be off, before sizes are merged more widely.
TOLERANCE = 0.02
# The widths of the ranges of sizes that are merged, from the first tried to the last.
WIDTHS_OCTAVES = (0.5, 1, 2, 4, 64)
PAGE_BYTES = 4096


@dataclass(frozen=True)
class Totals:
    ios: float = 0
    size_bytes: float = 0
    reads: float = 0

    @staticmethod
    def of(mix: Mapping[Stream, float]) -> "Totals":
        return Totals(
            sum(mix.values()),
            sum(stream.size_bytes * count for stream, count in mix.items()),
            sum(count for stream, count in mix.items() if not stream.write),
        )

    @staticmethod
    def played(mix: Counts, ios: int) -> "Totals":
        """What this many I/Os of the engines would be."""
        parts = workload.parts_of(mix)
        scale = ios / sum(parts.values())
        return Totals.of({stream: part * scale for stream, part in parts.items()})

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.ios + other.ios, self.size_bytes + other.size_bytes, self.reads + other.reads
        )

    @property
    def mean_bytes(self) -> float:
        return self.size_bytes / self.ios

    @property
    def read_share(self) -> float:
        return self.reads / self.ios

    def is_like(self, other: "Totals") -> bool:
        return math.isclose(self.mean_bytes, other.mean_bytes, rel_tol=TOLERANCE) and math.isclose(
            self.read_share, other.read_share, rel_tol=TOLERANCE
        )


@dataclass(frozen=True)
class Reduced:
    mix: Counts
    # The capture's streams that are in the mix as they were. The others are merged or left out.
    exact: Counts


def ranked(counts: Iterable[tuple[Stream, int]]) -> Counts:
    return Counter(dict(sorted(counts, key=lambda item: (-item[1], item[0]))))


def largest(counts: Counts, threshold_pct: float) -> Reduced:
    """Leaves out the streams under the threshold. The largest always stays."""
    first = list(ranked(counts.items()).items())[:MAX_STREAMS]
    least = min(counts.total() * threshold_pct / 100, first[0][1])
    mix = Counter({stream: count for stream, count in first if count >= least})
    return Reduced(mix, mix)


def stand_ins(group: Counts, whole: Totals) -> Iterator[tuple[Stream, int]]:
    """One or two streams with the I/Os and the bytes of a group of one pattern and direction."""
    own, kind = Totals.of(group), next(iter(group))
    ios = group.total()
    # Sizes stay aligned as the group's were, unless that is too coarse for the capture's mean.
    coarsest = min(PAGE_BYTES, 2 ** int(math.log2(whole.mean_bytes)))
    unit = math.gcd(coarsest, *(stream.size_bytes for stream in group))
    if ios < LEAST_SHARE * whole.ios:
        # Its weight will be rounded, so its size makes up for that.
        played = max(1, round(ios / whole.ios * WEIGHT_PARTS)) * whole.ios / WEIGHT_PARTS
        size = max(1, round(own.size_bytes / played / unit)) * unit
        yield kind._replace(size_bytes=min(size, workload.MAX_IO_BYTES)), ios
        return
    lower = int(own.mean_bytes // unit) * unit
    above = round((own.size_bytes - lower * ios) / unit)
    if min(above, ios - above) < LEAST_SHARE * whole.ios:
        above = ios if 2 * above > ios else 0
    for size, count in ((lower, ios - above), (lower + unit, above)):
        if count:
            yield kind._replace(size_bytes=size), count


def merged(counts: Counts, whole: Totals, width_octaves: float) -> Reduced:
    exact: Counts = Counter()
    groups: dict[tuple[bool, bool, int], Counts] = defaultdict(Counter)
    for stream, count in counts.items():
        if count >= whole.ios * MAJOR_PCT / 100:
            exact[stream] = count
        else:
            band = int(math.log2(stream.size_bytes) / width_octaves)
            groups[stream.sequential, stream.write, band][stream] = count
    mix = exact.copy()
    for group in groups.values():
        others = Counter(dict(stand_ins(group, whole)))
        mix.update(others)
        if others == group:
            exact.update(group)
    return Reduced(ranked(mix.items()), exact)


def faithful(counts: Counts) -> Reduced:
    """Has the capture's mean size and read share. It merges rare sizes only as far as it must."""
    whole = Totals.of(counts)

    def serves(mix: Counts) -> bool:
        return len(mix) <= MAX_STREAMS and Totals.played(mix, counts.total()).is_like(whole)

    if serves(counts):
        return Reduced(ranked(counts.items()), counts)
    for width_octaves in WIDTHS_OCTAVES:
        reduced = merged(counts, whole, width_octaves)
        if serves(reduced.mix):
            break
    return reduced


def reduce(counts: Counts, threshold_pct: float | None) -> Reduced:
    return faithful(counts) if threshold_pct is None else largest(counts, threshold_pct)
