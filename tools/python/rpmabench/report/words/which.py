# SPDX-License-Identifier: BSD-3-Clause
"""Says in a few words which of a figure's points are meant."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from rpmabench.model.measurement import Measurement
from rpmabench.model.suite import X
from rpmabench.report import units
from rpmabench.report.data.figure import SERIES, Figure, Measured, settings_of

T = TypeVar("T")

MOST_NAMED = 3
MOST_CHARACTERS = 120
# No setting has a blank in its name.
RUN, PLACE = "the run", "the place"


def traits_of(item: Measured) -> dict[str, X]:
    return {**settings_of(item.line), RUN: item.line.label, PLACE: item.x}


def places(figure: Figure, xs: Sequence[X]) -> str:
    first, last = figure.xs.index(xs[0]), figure.xs.index(xs[-1])
    if len(xs) > 2 and len(xs) == last - first + 1 and not isinstance(xs[0], str):
        return f"{figure.place(xs[0])} to {figure.place(xs[-1])}"
    return units.listed(list(map(figure.place, xs)))


def trait_text(figure: Figure, key: str, values: Sequence[X]) -> str:
    if key == PLACE:
        return places(figure, [x for x in figure.xs if x in values])
    texts = [str(value) or "unset" for value in values]
    return units.named(texts) if key in (SERIES, RUN) else f"{key}={units.listed(texts, 'or')}"


def of_points(figure: Figure, own: Sequence[Measured], everything: Sequence[Measured]) -> str:
    """By the fewest traits that pick out just these. Failing that, by name or by number."""
    if len(own) == len(everything):
        return "all points"
    wanted, rows = list(map(traits_of, own)), list(map(traits_of, everything))
    keys = list(dict.fromkeys(key for row in rows for key in row))
    values = {key: list(dict.fromkeys(row.get(key, "") for row in wanted)) for key in keys}

    def are_enough(chosen: Sequence[str]) -> bool:
        return sum(all(row.get(k, "") in values[k] for k in chosen) for row in rows) == len(own)

    for key in keys[::-1]:
        if are_enough(fewer := [other for other in keys if other != key]):
            keys = fewer
    text = ", ".join(trait_text(figure, key, values[key]) for key in keys)
    if are_enough(keys) and len(text) <= MOST_CHARACTERS:
        return text
    if len(own) <= MOST_NAMED:
        return units.listed(list(map(figure.name_of, own)))
    return f"{len(own)} of {len(everything)} points"


def by_value(figure: Figure, value_of: Callable[[Measurement], T | None]) -> dict[T, str]:
    """For each value, which points had it."""
    items = figure.measured()
    found: dict[T, list[Measured]] = {}
    for item in items:
        for value in dict.fromkeys(map(value_of, item.repeats)):
            if value is not None:
                found.setdefault(value, []).append(item)
    return {value: of_points(figure, own, items) for value, own in found.items()}
