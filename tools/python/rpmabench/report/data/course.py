# SPDX-License-Identifier: BSD-3-Clause
"""When a point's slow I/Os came: its worst second, stalls with a period, and an unsettled start.

A stall is an I/O that is far slower than the p99 of a usual second. Stalls with one cause last
about equally long, so each range of lengths is searched by itself, and stray slow I/Os of other
lengths hide nothing. A period is a comb laid over the seconds. It is reported if stalls meet so
many of its teeth that chance does not explain it, given all the combs that could have been tried.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.stats, which takes half a second, only when that is used.
from numpy.typing import NDArray

from rpmabench.model.measurement import Histogram, Second
from rpmabench.model.metrics import METRICS

FEWEST_SECONDS = 3
# With fewer I/Os in a usual second, an empty one is no event.
FEWEST_IOS_TO_MISS = 20
# A stall is at least this many times the p99 of the median second.
STALL_RATIO = 4
# Each range of lengths spans this ratio, and overlaps half of the next.
RANGE_RATIO = math.sqrt(2)
FEWEST_STALLS = 4
LEAST_SHARE_OF_TEETH = 0.75
# The chance that stalls at random times are given a period, at most.
FALSE_ALARM = 0.01
SHORTEST_PERIOD_S = 1.2
SPECTRUM_PEAKS = 4
PHASE_STEP_S = 0.1
FEWEST_SECONDS_TO_SETTLE = 8
# A start is unsettled if it is off by this share, and by this many standard deviations.
UNSETTLED_SHARE, UNSETTLED_DEVIATIONS = 0.1, 5

Flags = NDArray[np.bool_]
Numbers = NDArray[np.float64]
Places = NDArray[np.int64]


class WorstSecond(NamedTuple):
    start_s: float
    p99_us: float
    # Of the median second.
    usual_p99_us: float

    @property
    def excess(self) -> float:
        return self.p99_us / self.usual_p99_us


class Stalls(NamedTuple):
    period_s: float
    length_us: float
    # The start of each second that had one.
    starts_s: list[float]


class UnsettledStart(NamedTuple):
    length_s: float
    # None if no I/O completed in it.
    mean_us: float | None
    later_mean_us: float


class Course(NamedTuple):
    # None if no second has enough I/Os for a p99.
    worst: WorstSecond | None
    stalls: Stalls | None
    start: UnsettledStart | None
    # The start of each second in which no I/O completed, where a usual second has many.
    silent_s: list[float]
    spread: float

    @property
    def rank(self) -> tuple[bool, float]:
        """Higher for a course that is more worth a look."""
        is_notable = bool(self.stalls or self.start or self.silent_s)
        return is_notable, self.spread


class Comb(NamedTuple):
    period_s: float
    teeth: Places
    # How many combs of its kind there are.
    rivals: float


def percentiles_us(seconds: Sequence[Second], percent: float) -> Numbers:
    """NaN for a second in which no I/O completed."""
    histograms = (second.histogram for second in seconds)
    return np.array([h.percentile_us(percent) if h.counts else math.nan for h in histograms])


def spread(seconds: Sequence[Second]) -> float:
    """The highest p99 of any second, over that of the median second."""
    p99_us = percentiles_us(seconds, 99)
    return float(np.nanmax(p99_us) / (np.nanmedian(p99_us) or 1))


def edges_s(seconds: Sequence[Second]) -> Numbers:
    return np.array([*(s.start_s for s in seconds), seconds[-1].start_s + seconds[-1].length_s])


def mean_us(histogram: Histogram) -> float:
    if not histogram.counts:
        return math.nan
    return float(np.average(histogram.latency_ns, weights=histogram.counts)) / 1000


def whole_combs(hits: Flags) -> Iterator[Comb]:
    """For each period of whole seconds, the comb that meets the most stalls."""
    longest = (len(hits) - 1) // (FEWEST_STALLS - 1)
    places = np.flatnonzero(hits)
    for period in range(2, longest + 1):
        phase = np.bincount(places % period).argmax()
        yield Comb(period, np.arange(phase, len(hits), period), longest * (longest + 1) / 2)


def fractional_combs(hits: Flags) -> Iterator[Comb]:
    """The best comb for each peak of the spectrum. About n³/π² combs differ over n seconds."""
    size = 32 * len(hits)
    power = np.abs(np.fft.rfft(hits - hits.mean(), size))
    peaks = np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:])) + 1
    for peak in peaks[np.argsort(-power[peaks])][:SPECTRUM_PEAKS]:
        # Seconds cannot tell a frequency f from 1 - f; only the combs can.
        for period_s in (size / peak, size / (size - peak)):
            if not SHORTEST_PERIOD_S <= period_s <= len(hits) / (FEWEST_STALLS - 1):
                continue
            phases_s = np.arange(0, period_s, PHASE_STEP_S)
            combs = np.add.outer(phases_s, np.arange(0, len(hits), period_s)).astype(int)
            # A tooth counts for a comb if it meets a stall, and against it if not.
            scores = np.append(np.where(hits, 1, -1), 0)[np.minimum(combs, len(hits))]
            best = combs[scores.sum(axis=1).argmax()]
            yield Comb(float(period_s), best[best < len(hits)], len(hits) ** 3 / math.pi**2)


@cache
def chance_to_meet(met: int, teeth: int, stalls: int, seconds: int) -> float:
    return float(scipy.stats.hypergeom.sf(met - 1, seconds, stalls, teeth))


def chance_of(comb: Comb, hits: Flags) -> float:
    """That some comb of its kind meets as many stalls, if they came at random."""
    met = int(hits[comb.teeth].sum())
    if met < max(FEWEST_STALLS, LEAST_SHARE_OF_TEETH * len(comb.teeth)):
        return math.inf
    return comb.rivals * chance_to_meet(met, len(comb.teeth), int(hits.sum()), len(hits))


def stalls_by_length(seconds: Sequence[Second], least_us: float) -> list[Numbers]:
    """For each range of lengths, each second's longest stall in it, or 0."""
    slow = [np.array(second.histogram.latency_ns) / 1000 for second in seconds]
    slow = [lengths[lengths >= least_us] for lengths in slow]
    places = np.repeat(np.arange(len(slow)), [len(lengths) for lengths in slow])
    lengths_us = np.concatenate(slow)
    found: dict[bytes, Numbers] = {}
    low_us = least_us
    while low_us <= lengths_us.max(initial=0):
        # Those that vary much in length are found among all that are at least so long.
        for high_us in (low_us * RANGE_RATIO, math.inf):
            inside = (lengths_us >= low_us) & (lengths_us < high_us)
            longest_us = np.zeros(len(slow))
            np.maximum.at(longest_us, places[inside], lengths_us[inside])
            if FEWEST_STALLS <= np.count_nonzero(longest_us) < len(slow):
                found[(longest_us > 0).tobytes()] = longest_us
        low_us *= math.sqrt(RANGE_RATIO)
    return list(found.values())


def periodic_stalls(seconds: Sequence[Second], usual_p99_us: float) -> Stalls | None:
    ranges = stalls_by_length(seconds, STALL_RATIO * usual_p99_us)
    # Each range is searched with two kinds of comb.
    best, least_chance = None, FALSE_ALARM / (2 * len(ranges) or 1)
    for lengths_us in ranges:
        hits = lengths_us > 0
        for comb in (*whole_combs(hits), *fractional_combs(hits)):
            if (chance := chance_of(comb, hits)) < least_chance:
                met = comb.teeth[hits[comb.teeth]]
                starts_s = [seconds[place].start_s for place in met]
                period_s = comb.period_s * float(np.median([s.length_s for s in seconds]))
                best = Stalls(period_s, float(np.median(lengths_us[met])), starts_s)
                least_chance = chance
    return best


def unsettled_start(seconds: Sequence[Second]) -> UnsettledStart | None:
    """The first seconds, for as long as their mean latency is unlike any in the second half."""
    means_us = np.array([mean_us(second.histogram) for second in seconds])
    half = len(seconds) // 2
    later_us = means_us[half:]
    if len(seconds) < FEWEST_SECONDS_TO_SETTLE or np.isnan(later_us).any():
        return None
    usual_us = float(np.median(later_us))
    deviation_us = float(scipy.stats.median_abs_deviation(later_us, scale="normal"))
    room_us = max(UNSETTLED_SHARE * usual_us, UNSETTLED_DEVIATIONS * deviation_us)
    low_us = min(usual_us - room_us, later_us.min() * (1 - UNSETTLED_SHARE))
    high_us = max(usual_us + room_us, later_us.max() * (1 + UNSETTLED_SHARE))
    count = int(np.argmax((low_us <= means_us) & (means_us <= high_us)))
    if not count:
        return None
    known_us = means_us[:count][~np.isnan(means_us[:count])]
    early_us = float(known_us.mean()) if len(known_us) else None
    return UnsettledStart(seconds[count].start_s, early_us, usual_us)


def of_seconds(seconds: Sequence[Second]) -> Course | None:
    """None for a point that is too short to have a course."""
    p99_us = percentiles_us(seconds, 99)
    if np.count_nonzero(p99_us > 0) < FEWEST_SECONDS:
        return None
    usual_us, worst = float(np.median(p99_us[p99_us > 0])), None
    ios = np.array([sum(second.histogram.counts) for second in seconds])
    if (are_enough := ios >= METRICS["lat_p99_us"].ios_needed).any():
        place = int(np.argmax(np.where(are_enough, p99_us, 0)))
        worst = WorstSecond(seconds[place].start_s, float(p99_us[place]), usual_us)
    is_busy = np.median(ios) >= FEWEST_IOS_TO_MISS
    silent_s = [second.start_s for second in seconds if is_busy and not second.histogram.counts]
    stalls = periodic_stalls(seconds, usual_us)
    return Course(worst, stalls, unsettled_start(seconds), silent_s, spread(seconds))
