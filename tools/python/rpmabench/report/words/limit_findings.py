# SPDX-License-Identifier: BSD-3-Clause
"""What limits a figure's points: in one sentence, in a table, and as ceilings in its cells."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rpmabench.limits import Judge, Judgement, Limit
from rpmabench.model.measurement import Run
from rpmabench.report import units
from rpmabench.report.data.figure import CeilingMark, Figure, Measured
from rpmabench.report.words.tables import Listing

RATES = ("iops", "bw_gbit_s")
MOST_NAMED = 3
# These ceilings hold at any load. The others are estimates, drawn only if a point is at one.
FIXED = (Limit.LINK, Limit.PCIE, Limit.MEMORY)


class Limited(NamedTuple):
    item: Measured
    judgement: Judgement


def judges_of(runs: Sequence[Run]) -> list[Judge]:
    return [Judge(run, [other for other in runs if other is not run]) for run in runs]


def of_figure(figure: Figure, judges: Sequence[Judge]) -> list[Limited]:
    found = ((item, judges[item.line.source].of_point(item.point)) for item in figure.measured())
    return [Limited(item, judgement) for item, judgement in found if judgement]


def put_in_cells(points: Sequence[Limited]) -> None:
    for item, judgement in points:
        nearest = judgement.nearest
        # A lone point's latency is what its depth's ceiling is made of, so that would show nothing.
        if nearest and nearest.limit is Limit.DEPTH and len(item.line.points) == 1:
            nearest = None
        for metric, cells in item.line.cells.items():
            if judgement.is_suspect:
                cells[item.x].warnings.append(f"suspect: {judgement.reason}")
            if nearest and metric in RATES and nearest.limit in (judgement.limited_by, *FIXED):
                value = nearest.iops if metric == "iops" else nearest.gbit_s
                cells[item.x].ceiling = CeilingMark(value, nearest.limit)


def where(figure: Figure, own: Sequence[Limited], everything: Sequence[Limited]) -> str:
    """By a range of places or by whole lines, if either says just which points these are."""
    xs = [x for x in figure.xs if any(item.x == x for item, _ in own)]
    between = figure.xs[figure.xs.index(xs[0]) : figure.xs.index(xs[-1]) + 1]
    if sum(item.x in between for item, _ in everything) == len(own):
        ends = figure.place(xs[0]), figure.place(xs[-1])
        return f"at {ends[0]}" if len(xs) == 1 else f"from {ends[0]} to {ends[1]}"
    names = list(dict.fromkeys(item.line.name for item, _ in own))
    is_whole = sum(item.line.name in names for item, _ in everything) == len(own)
    if is_whole and len(names) <= MOST_NAMED:
        return f"for {units.listed(names)}"
    return f"at {len(own)} of {len(everything)} points"


def sentences(figure: Figure, points: Sequence[Limited]) -> Iterator[str]:
    """The evidence and the advice are those of the fastest point, which users want to raise."""
    if not points:
        return
    groups: dict[Limit, list[Limited]] = {}
    for own in sorted(points, key=lambda own: own.judgement.limited_by is Limit.UNKNOWN):
        groups.setdefault(own.judgement.limited_by, []).append(own)
    draws_rate = set(RATES) & set(figure.spec.metrics)
    is_suspect = any(own.judgement.is_suspect for own in points)
    if list(groups) == [Limit.UNKNOWN] and not draws_rate and not is_suspect:
        return
    if list(groups) == [Limit.DEPTH] and not draws_rate:
        yield f"The limit is {Limit.DEPTH.title}, so these are the latencies of an unloaded pair."
        return
    parts = [f"{limit.title} {where(figure, own, points)}" for limit, own in groups.items()]
    limits = f"{', '.join(parts[:-1])}, and {parts[-1]}" if parts[1:] else next(iter(groups)).title
    rate = "iops" if "iops" in figure.spec.metrics else "bw_gbit_s"
    item, judgement = max(
        points, key=lambda own: (own.judgement.is_suspect, own.item.mean(rate) or 0)
    )
    which = "A suspect point" if judgement.is_suspect else "The fastest point"
    opening = f". {which} is {figure.name_of(item)}" if len(points) > 1 else ""
    yield f"The limit is {limits}{opening}: {judgement.reason}. What to try: {judgement.advice}."


def listing(figure: Figure, points: Sequence[Limited]) -> Iterator[Listing]:
    rows = [
        [figure.name_of(item), own.limited_by.title, f"{own.reason}; {own.advice}"]
        for item, own in points
    ]
    if len(rows) > 1:
        yield Listing("What limits each point", ["point", "limit", "why, and what to try"], rows)
