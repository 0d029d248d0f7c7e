# SPDX-License-Identifier: BSD-3-Clause
"""Finds the nights at which a series steps.

The surest step cuts the series in two, and each part is searched again. Until a step is found it
counts as noise, so a series that often jumps needs more to show one. A step that was soon undone
is looked for as a pair (circular binary segmentation, Olshen and others, 2004).
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import special

from rpmabench.nights import modes, noise, wander
from rpmabench.nights.noise import Floats
from rpmabench.nights.series import Candidate, Series, Window, windows
from rpmabench.nights.wander import Criterion

FEWEST_NIGHTS = 5
# A level must last so long. One night alone is an outlier.
SHORTEST = 2
# A week: the nights on each side of a step whose medians must differ.
LASTING = 7
# Empirical: the widths of the windows. The second finds what is too small for the first.
NEAR_NIGHTS, FAR_NIGHTS = 48, 192
# Empirical, in deviance over the best wander.
STEP_PENALTY, RETURN_PENALTY = 9, 8
# Empirical: the level of the runs test that tells a step from visits to a mode.
VISIT_ALPHA = 1e-4
# Those with a slope or a wander, each of which gives luck another try.
OTHER_FITS = 2 * len(wander.VARIANCE_RATIOS) - 1


def explained_squares(window: Window) -> Floats:
    """The sum of squares that is explained if rows i up to j have a level of their own.

    Where j is the end, that is a single step.
    """
    series, count = window.series, len(window.series)
    sums = np.concatenate([[0], np.cumsum(series.means - series.means.mean())])
    rows = np.arange(count + 1)
    lengths = rows - rows[:, None]
    may_cut = np.append((window.first <= series.nights) & (series.nights <= window.last), False)
    may_cut &= (rows >= SHORTEST) & (rows <= count - SHORTEST)
    allowed = (lengths >= SHORTEST) & may_cut[:, None] & (may_cut | (rows == count))
    weights = np.where(allowed, lengths * (count - lengths) / count, np.inf)
    return np.asarray((sums - sums[:, None]) ** 2 / weights)


def spans(window: Window) -> set[tuple[int, int]]:
    """The likeliest step, the likeliest pair, and the largest jump, which a drift can hide."""
    explained, means, count = explained_squares(window), window.series.means, len(window.series)
    start, end = np.unravel_index(np.argmax(explained), explained.shape)
    jumps = np.abs(np.diff(means, prepend=means[0])) * (explained[:count, count] > 0)
    found = {(int(np.argmax(explained[:, count])), count), (int(np.argmax(jumps)), count)}
    return {span for span in found | {(int(start), int(end))} if explained[span]}


def is_visit_to_a_mode(whole: Series, level: Series, rest: Series) -> bool:
    """Whether nights jump to that level now and then, so that these may be in a row by luck."""
    usual, there = np.median(rest.means), np.median(level.means)
    is_near = np.abs(whole.means - there) < abs(there - usual) / 3
    if len(level) == SHORTEST:
        return not np.array_equal(whole.nights[is_near], level.nights)
    deviation = modes.deviation(whole.means) or noise.successive_variance(whole.means) ** 0.5
    is_far = np.abs(whole.means - usual) > noise.OUTLIER_DEVIATIONS * deviation
    visits = int(np.sum(is_near & is_far & ~np.isin(whole.nights, level.nights)))
    in_a_row = math.comb(len(level) + visits, visits) / math.comb(len(whole), len(level))
    return visits > 0 and in_a_row > VISIT_ALPHA


def lasts(means: Floats, row: int) -> bool:
    """The end of a brief excursion is a jump too, but the nights around it are level."""
    before, after = means[:row][-LASTING:], means[row:][:LASTING]
    jump = after[:SHORTEST].mean() - before[-SHORTEST:].mean()
    return bool(abs(np.median(after) - np.median(before)) > abs(jump) / 3)


def is_a_level(whole: Series, series: Series, start: int, end: int) -> bool:
    """Whether the rows from start up to end, and those around them, each have a level."""
    count, inside = len(series), series[start:end]
    if end == count and not lasts(series.means, start):
        return False
    outside = series[~np.isin(series.nights, inside.nights)]
    if len(inside) <= len(outside):
        return not is_visit_to_a_mode(whole, inside, outside)
    brief_ends = [part for part in (series[:start], series[end:]) if len(part) == SHORTEST]
    return not any(is_visit_to_a_mode(whole, part, inside) for part in [outside, *brief_ends])


def in_window(whole: Window, criterion: Criterion) -> Iterator[Candidate]:
    series = whole.series.winsorized()
    count = len(series)
    for start, end in spans(whole._replace(series=series)):
        inside = (np.arange(count) >= start) & (np.arange(count) < end)
        is_pair = end < count
        evidence = wander.evidence_for(series, inside.astype(float), or_a_slope=True)
        tries = (count if is_pair else 1) * (1 if evidence.is_plain else OTHER_FITS)
        penalty = STEP_PENALTY + RETURN_PENALTY if is_pair else STEP_PENALTY
        gain = evidence.deviance - penalty - criterion.extra_penalty
        if gain < 0 or 2 * special.stdtr(count - 2, -evidence.t) * tries > criterion.alpha:
            continue
        if is_a_level(whole.series, series, start, end):
            yield Candidate(tuple(series.nights[[start, end] if is_pair else [start]]), gain)


def surest(series: Series, criterion: Criterion) -> Candidate | None:
    if len(series) < FEWEST_NIGHTS:
        return None
    for width in (NEAR_NIGHTS, FAR_NIGHTS) if len(series) > NEAR_NIGHTS else (NEAR_NIGHTS,):
        found = [own for window in windows(series, width) for own in in_window(window, criterion)]
        if width == NEAR_NIGHTS and not found:
            found = list(filter(None, map(modes.best_shift, windows(series, NEAR_NIGHTS))))
        if found:
            return max(found, key=lambda own: own.gain)
    return None


def best_row(series: Series, start: int, cut: int, end: int) -> int:
    """Means place a step badly among several modes, so those have the last word."""
    start, end = max(start, cut - NEAR_NIGHTS // 2), min(end, cut + NEAR_NIGHTS // 2)
    window = Window(series[start:end], -math.inf, math.inf)
    if shift := modes.best_shift(window):
        return int(np.searchsorted(series.nights, shift.nights[0]))
    return cut


def segments(series: Series, criterion: Criterion) -> list[Series]:
    """The parts between its steps. The criterion's alpha is for any one night."""
    cuts, waiting = [0, len(series)], [(0, len(series))]
    while waiting:
        start, end = waiting.pop()
        if found := surest(series[start:end], criterion):
            rows = np.searchsorted(series.nights, found.nights).tolist()
            if len(rows) == 1:
                rows = [best_row(series, start, rows[0], end)]
            cuts += rows
            waiting += pairwise([start, *rows, end])
    return [series[start:end] for start, end in pairwise(sorted(cuts))]
