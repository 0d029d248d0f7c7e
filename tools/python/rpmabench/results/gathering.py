# SPDX-License-Identifier: BSD-3-Clause
"""Makes a run of measurements that were found in other tools' files, so that they can be drawn."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rpmabench.model.measurement import About, Measurement, Run
from rpmabench.model.point import Point
from rpmabench.model.suite import Figure, Series, Suite, X
from rpmabench.util.inputs import InputError

# From the points by their ids, and the metrics that any of them gave.
Figures = Callable[[Mapping[str, Point], Collection[str]], Iterable[Figure]]


def differing(rows: Sequence[Mapping[str, object]]) -> list[str]:
    """The keys whose values are not the same in all."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if len({row.get(key) for row in rows}) > 1]


def series_of(places: Mapping[str, X], names: Mapping[str, str]) -> tuple[Series, ...]:
    """Both are by the points' ids. Points of one name make a line."""
    lines: dict[str, dict[X, str]] = defaultdict(dict)
    for point, place in places.items():
        lines[names[point]][place] = point
    return tuple(Series(name, "", line) for name, line in lines.items())


def rising_places(points: Mapping[str, Point], axis: str) -> dict[str, X]:
    places = ((name, point.values[axis]) for name, point in points.items())
    return dict(sorted(places, key=lambda item: int(item[1])))


@dataclass
class Gathering:
    found: list[Measurement] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def run(self, path: Path, title: str, figures_of: Figures, wanted: str) -> Run:
        """Measurements of the same point are its repeats."""
        if not self.found:
            detail = "".join(f"\n  {note}" for note in (*self.problems, *self.left_out))
            raise InputError(f"{path} holds no {wanted}{detail}")
        by_point: dict[str, list[Measurement]] = {}
        for measurement in self.found:
            repeats = by_point.setdefault(measurement.ran.make_id(), [])
            repeats.append(replace(measurement, repeat=len(repeats) + 1))
        points = {name: repeats[0].ran for name, repeats in by_point.items()}
        measured = {metric for measurement in self.found for metric in measurement.values}
        suite = Suite(title, "", False, tuple(figures_of(points, measured)), points)
        about = About(label=path.stem if path.is_file() else path.resolve().name, suite=suite)
        return Run(path, about, by_point, tuple(self.problems), tuple(self.left_out))
