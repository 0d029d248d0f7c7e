# SPDX-License-Identifier: BSD-3-Clause
"""The opening of figures that set methods side by side: which is the fastest at each size."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rpmabench.model.durability import Doubt, Durability
from rpmabench.model.measurement import Run
from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.model.sizing import Question
from rpmabench.model.suite import FigureKind, X
from rpmabench.report import units
from rpmabench.report.data.figure import Figure, Measured, marked
from rpmabench.report.words import tables
from rpmabench.report.words.tables import NOTHING, Listing, Opening

# A lead smaller than this share, or than the two confidence intervals together, is a tie.
TIE = 0.03
MOST_RANGES = 4
ALL = "all"


def is_correct(item: Measured) -> bool:
    """With DDIO on, a method may be fast because it leaves the data in the cache."""
    return not (item.first.verdict and item.first.verdict.doubt is Doubt.DDIO_ON)


def leaders(figure: Figure, x: X) -> list[Measured]:
    """By the figure's first metric: the fastest, and then those that tie with it."""
    metric = figure.spec.metrics[0]
    items = [
        own for own in figure.measured() if own.x == x and own.mean(metric) and is_correct(own)
    ]
    items.sort(key=lambda own: own.mean(metric) or 0, reverse=METRICS[metric].higher_is_better)

    def ties(other: Measured) -> bool:
        best, own = (item.line.cells[metric][x] for item in (items[0], other))
        room = max(TIE * (best.mean or 0), (best.margin or 0) + (own.margin or 0))
        return abs((own.mean or 0) - (best.mean or 0)) <= room

    return list(filter(ties, items))


def names_of(figure: Figure, x: X) -> list[str]:
    """Of those that lead, or else the one word for all."""
    names = sorted(marked(item.line.name, item.repeats) for item in leaders(figure, x))
    are_all = len(names) > 2 and names == sorted(line.name for line in figure.lines)
    return [ALL] if are_all else names


def cell_text(figure: Figure, x: X) -> str:
    if not (items := leaders(figure, x)):
        return NOTHING
    metric = figure.spec.metrics[0]
    unit = "" if METRICS[metric].unit else f" {METRICS[metric].title}"
    return f"{units.named(names_of(figure, x))}: {tables.mean_text(items[0], metric)}{unit}"


def size_text(figure: Figure, x: X) -> str:
    is_size = isinstance(x, int) and figure.spec.axis == Point.block_size_bytes.name
    return units.size(int(x)) if is_size else figure.place(x)


def standing(figure: Figure, x: X) -> str:
    names = names_of(figure, x)
    if sum(item.x == x for item in figure.measured()) == 1:
        return f"only {units.named(names)} was measured"
    return f"{units.named(names)} {'tie' if len(names) > 1 or names == [ALL] else 'leads'}"


def crossings(figure: Figure) -> str:
    places = [(x, standing(figure, x)) for x in figure.xs if leaders(figure, x)]
    ranges = [(text, [x for x, _ in own]) for text, own in groupby(places, lambda own: own[1])]
    if len(ranges) > MOST_RANGES:
        return f"{figure.spec.title}: the lead changes {len(ranges) - 1} times."
    parts = []
    for text, xs in ranges:
        first, last = (size_text(figure, x) for x in (xs[0], xs[-1]))
        parts.append(f"{text} from {first} to {last}" if len(xs) > 1 else f"{text} at {first}")
    return f"{figure.spec.title}: {'; '.join(parts)}."


def openings(_: Run, figures: Sequence[Figure], __: Question) -> Iterator[Opening]:
    own = [
        f for f in figures if f.spec.kind is FigureKind.METHODS and any(leaders(f, x) for x in f.xs)
    ]
    if not own:
        return
    sizes = sorted({x for figure in own for x in figure.xs})
    rows = [[size_text(own[0], x), *(cell_text(figure, x) for figure in own)] for x in sizes]
    verdicts = [item.first.verdict for figure in own for item in figure.measured()]
    note = f"A tie is a lead of under {TIE:.0%}, or within the confidence intervals."
    if any(v and v.durability is not Durability.ESTABLISHED for v in verdicts):
        note += " For some, durability is not established: see the lines above each figure."
    columns = [own[0].axis_title, *(figure.spec.title for figure in own)]
    table = Listing("The fastest method at each size", columns, rows, note, is_wordy=True)
    yield Opening([("Which method is the fastest?", "\n".join(map(crossings, own)))], table)
