# SPDX-License-Identifier: BSD-3-Clause
"""A suite once it is expanded: its points, and the figures that draw them."""

from collections.abc import Container, Mapping, Set
from dataclasses import dataclass, field, replace
from enum import StrEnum

from rpmabench.model.metrics import METRICS
from rpmabench.model.point import Point
from rpmabench.model.sizing import Question
from rpmabench.util.document import Damaged, Node

# A place along a figure's axis.
X = int | float | str


class FigureKind(StrEnum):
    LINES = "lines"
    DEMAND = "demand"
    STEADY = "steady"
    TIMELINE = "timeline"
    CONTENTION = "contention"
    ALTERNATIVES = "alternatives"
    METHODS = "methods"


@dataclass(frozen=True)
class Series:
    """One line of a figure: the suite's series, at one value of each axis that it is drawn by."""

    family: str
    variant: str
    # The id of the point at each place.
    points: Mapping[X, str]

    def to_json(self) -> dict[str, object]:
        points = [[x, point] for x, point in self.points.items()]
        return {"family": self.family, "variant": self.variant, "points": points}

    @staticmethod
    def from_json(stored: Node) -> "Series":
        points: dict[X, str] = {}
        for item in stored["points"].elements():
            match item.elements():
                case [x, point]:
                    points[x.scalar()] = point.text()
                case _:
                    raise item.wrong("a place and a point")
        return Series(stored["family"].text(), stored["variant"].text(), points)


@dataclass(frozen=True)
class Figure:
    id: str
    title: str
    note: str
    kind: FigureKind
    metrics: tuple[str, ...]
    axis: str
    series: tuple[Series, ...]

    @property
    def is_ladder(self) -> bool:
        """Each of its series climbs through offered rates."""
        return self.axis == Point.offered_iops.name

    def only(self, kept: Container[str]) -> "Figure":
        lines = (
            replace(line, points={x: name for x, name in line.points.items() if name in kept})
            for line in self.series
        )
        return replace(self, series=tuple(line for line in lines if line.points))

    def to_json(self) -> dict[str, object]:
        series = [line.to_json() for line in self.series]
        return vars(self) | {"metrics": list(self.metrics), "series": series}

    @staticmethod
    def from_json(stored: Node) -> "Figure":
        metrics = tuple(item.text() for item in stored["metrics"].elements())
        if not set(metrics) <= METRICS.keys():
            raise stored["metrics"].wrong("a list of metrics that this rpmabench knows")
        return Figure(
            id=stored["id"].text(),
            title=stored["title"].text(),
            note=stored["note"].text(),
            kind=stored["kind"].member(FigureKind),
            metrics=metrics,
            axis=stored["axis"].text(),
            series=tuple(map(Series.from_json, stored["series"].elements())),
        )


@dataclass(frozen=True)
class Suite:
    title: str
    # The published study that it reproduces, if any.
    reference: str
    quick: bool
    figures: tuple[Figure, ...]
    points: Mapping[str, Point]
    question: Question = field(default_factory=Question)
    # A run adds rungs to each ladder, until it knows the capacity. A result does not keep this.
    bisects: bool = False
    # A run ends by writing its report. A result does not keep this either.
    writes_report: bool = False
    # The points that a run has added by what it measured. Another run will have other ones.
    added: frozenset[str] = frozenset()

    @property
    def has_ladder(self) -> bool:
        return any(figure.is_ladder for figure in self.figures)

    def with_point(self, figure: Figure, line: Series, x: X, point: Point) -> "Suite":
        """Adds it to the figure and the line of these names, either of which may be new."""
        name = point.make_id()
        figures = {own.id: own for own in self.figures}
        figure = figures.get(figure.id, figure)
        lines = {(own.family, own.variant): own for own in figure.series}
        line = lines.get((line.family, line.variant), line)
        places = dict(sorted({**line.points, x: name}.items()))
        lines[line.family, line.variant] = replace(line, points=places)
        figures[figure.id] = replace(figure, series=tuple(lines.values()))
        added = self.added if name in self.points else self.added | {name}
        points = {**self.points, name: point}
        return replace(self, figures=tuple(figures.values()), points=points, added=added)

    def as_planned(self) -> "Suite":
        return self.without(self.added)

    def without(self, left_out: Set[str]) -> "Suite":
        if not left_out:
            return self
        points = {name: point for name, point in self.points.items() if name not in left_out}
        figures = [own for figure in self.figures if (own := figure.only(points)).series]
        return replace(
            self, figures=tuple(figures), points=points, added=self.added.difference(left_out)
        )

    def to_json(self) -> dict[str, object]:
        stored: dict[str, object] = {
            "title": self.title,
            "reference": self.reference,
            "quick": self.quick,
            "figures": [figure.to_json() for figure in self.figures],
            "points": {name: point.values for name, point in self.points.items()},
        }
        if self.question.is_asked:
            stored["question"] = self.question.to_json()
        if self.added:
            stored["added"] = sorted(self.added)
        return stored

    @staticmethod
    def from_json(stored: Node) -> "Suite":
        suite = Suite(
            title=stored["title"].text(),
            reference=stored.get("reference", "").text(),
            quick=stored.get("quick", False).flag(),
            figures=tuple(map(Figure.from_json, stored["figures"].elements())),
            points={name: Point.from_json(item) for name, item in stored["points"].items()},
            question=Question.from_json(stored.get("question", {})),
            added=frozenset(item.text() for item in stored.get("added", []).elements()),
        )
        for series in (series for figure in suite.figures for series in figure.series):
            if lacking := set(series.points.values()) - suite.points.keys():
                raise Damaged(f"{stored.place}.points lacks '{min(lacking)}'")
        return suite
