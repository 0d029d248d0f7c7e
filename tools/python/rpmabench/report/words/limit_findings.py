# SPDX-License-Identifier: BSD-3-Clause
"""What limits a figure's points: in a short table, in a full one, and as ceilings in its cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rpmabench.limits import Judge, Judgement, Limit
from rpmabench.report.data.figure import CeilingMark, Figure, Measured
from rpmabench.report.words import which
from rpmabench.report.words.tables import NOTHING, Listing

RATES = ("iops", "bw_gbit_s")
# These ceilings hold at any load. The others are estimates, drawn only if a point is at one.
FIXED = (Limit.LINK, Limit.PCIE, Limit.MEMORY)


class Limited(NamedTuple):
    item: Measured
    judgement: Judgement


def of_figure(figure: Figure, judges: Sequence[Judge]) -> list[Limited]:
    found = ((item, judges[item.line.source].of_point(item.point)) for item in figure.measured())
    return [Limited(item, judgement) for item, judgement in found if judgement]


def put_in_cells(points: Sequence[Limited]) -> None:
    for item, judgement in points:
        nearest = judgement.nearest
        for metric, cells in item.line.cells.items():
            if judgement.is_suspect and nearest:
                cells[item.x].warnings.append(f"suspect: it is more than {nearest.basis} can do")
            if nearest and metric in RATES and nearest.limit in (judgement.limited_by, *FIXED):
                value = nearest.iops if metric == "iops" else nearest.gbit_s
                cells[item.x].ceiling = CeilingMark(value, nearest.limit)


def summary(figure: Figure, points: Sequence[Limited]) -> Iterator[Listing]:
    """A row for each limit. A figure of latency gets none that only says how lightly it loads."""
    groups: dict[str, list[Limited]] = {}
    for own in sorted(points, key=lambda own: own.judgement.limited_by is Limit.UNKNOWN):
        if own.judgement.reason:
            groups.setdefault(title_of(own.judgement), []).append(own)
    draws_rate = set(RATES) & set(figure.spec.metrics)
    if not groups or (not draws_rate and groups.keys() <= {Limit.DEPTH.words, Limit.UNKNOWN.words}):
        return
    rate = "iops" if "iops" in figure.spec.metrics else "bw_gbit_s"
    rows, everything = [], figure.measured()
    for title, group in groups.items():
        item, fastest = max(group, key=lambda own: own.item.mean(rate) or 0)
        where = which.of_points(figure, [own.item for own in group], everything)
        name = figure.name_of(item._replace(line=replace(item.line, name=item.line.short_name)))
        evidence = f"{name}: {fastest.reason}" if len(group) > 1 else fastest.reason
        rows.append([title, where, evidence, fastest.advice or NOTHING])
    columns = ["limit", "where", "at the fastest of them", "what to try there"]
    yield Listing("What limits the rate", columns, rows, is_wordy=True)


def title_of(judgement: Judgement) -> str:
    return "suspect" if judgement.is_suspect else judgement.limited_by.words


def listing(figure: Figure, points: Sequence[Limited]) -> Iterator[Listing]:
    rows = [
        [figure.name_of(item), title_of(own), own.reason, own.advice or NOTHING]
        for item, own in points
        if own.reason
    ]
    if len(rows) > 1:
        columns = ["point", "limit", "why", "what to try"]
        yield Listing("What limits each point", columns, rows, is_wordy=True)
