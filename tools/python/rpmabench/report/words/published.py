# SPDX-License-Identifier: BSD-3-Clause
"""The values that four studies published, beside the figures that measure the same."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from rpmabench.model.point import Point
from rpmabench.model.suite import FigureKind, X
from rpmabench.report.data.figure import PUBLISHED, Cell, Figure, Line, Measured, marked, medium_of
from rpmabench.report.words import tables
from rpmabench.report.words.tables import Listing
from rpmabench.util import places

# Each has a .csv with its values and a .txt with its source, in jobs/reference.
RPMA, WORKLOADS = "rpma-2022-02", "workloads-2019"
STORES, CONTENTION = "stores-2019", "contention"
DIRTH_METRICS = ("iops", "lat_mean_us", "lat_p99.999_us")
GB_IN_A_GIB = 2**30 / 1e9


@dataclass
class Published:
    """What a figure gets."""

    study: str = ""
    lines: list[Line] = field(default_factory=list)
    tables: list[Listing] = field(default_factory=list)

    @property
    def source(self) -> str:
        return (places.JOBS / "reference" / f"{self.study}.txt").read_text().strip()


@cache
def rows_of(study: str) -> list[dict[str, str]]:
    with (places.JOBS / "reference" / f"{study}.csv").open() as file:
        return list(csv.DictReader(file))


def rpma_lines(figure: Figure) -> Iterator[Line]:
    """The suite names this study, and its figures have the study's numbers."""
    found: dict[tuple[str, str], dict[X, Cell]] = defaultdict(dict)
    for row in rows_of(RPMA):
        if row["figure"] == figure.spec.id and row["metric"] in figure.spec.metrics:
            found[row["series"], row["metric"]][int(row["x"])] = Cell(float(row["value"]))
    for (series, metric), cells in found.items():
        family, _, variant = series.partition(" ")
        yield Line(f"{series} (published)", family, variant, PUBLISHED, {metric: cells})


def contention_lines(figure: Figure) -> Iterator[Line]:
    """Each has the colour of our line that copies in the same direction."""
    ours = {point.copy: line for line in reversed(figure.lines) if (point := line.first_point)}
    found: dict[tuple[str, str], Line] = {}
    for row in (row for row in rows_of(CONTENTION) if row["copy"] in ours):
        copy, size = row["copy"], f"{row['total_gb']} GB"
        family = ours[copy].family or ours[copy].variant
        empty = Line(f"{copy} {size} (published)", family, size, PUBLISHED, {})
        cells = found.setdefault((copy, size), empty).cells
        for group in ("dram", "nvm", "sum"):
            cell = Cell(float(row[f"{group}_mb_s"]) / 1000)
            cells.setdefault(f"{group}_gb_s", {})[int(row["nvm_threads"])] = cell
    return iter(found.values())


def store_peaks(figure: Figure) -> Iterator[Listing]:
    def rate_gb_s(item: Measured) -> float:
        return item.mean("store_gb_s") or 0

    stores = [item for item in figure.measured() if Point.store_method in item.first.ran]
    rows = []
    for row in rows_of(STORES):
        place = row["memory"], row["node"]
        own = [item for item in stores if (medium_of(item.first.ran), item.first.ran.node) == place]
        if best := max(own, key=rate_gb_s, default=None):
            rates_gb_s = float(row["peak_gib_s"]) * GB_IN_A_GIB, rate_gb_s(best)
            texts = [tables.value_text(rate, "store_gb_s") for rate in rates_gb_s]
            rows.append([f"{row['node']} node", *texts, figure.name_of(best)])
    if rows:
        yield Listing("The highest bandwidth", ["memory on the", "published", "here", "by"], rows)


def dirth_peaks(figure: Figure) -> Iterator[Listing]:
    """Ours are at the highest rate of each series."""
    peaks: dict[tuple[int, str], Measured] = {}
    for item in sorted(figure.measured(), key=lambda item: item.mean("iops") or 0):
        peaks[item.line.source, item.line.family] = item
    workloads = {item.first.ran.workload for item in peaks.values()}
    rows = [
        [
            f"{row['workload']}, {row['device']}, {row['path']} (published)",
            *(tables.value_text(float(row[metric]), metric) for metric in DIRTH_METRICS),
        ]
        for row in rows_of(WORKLOADS)
        if row["workload"] in workloads
    ]
    ours = [
        [
            marked(figure.name_of(item), item.repeats),
            *(tables.mean_text(item, metric) for metric in DIRTH_METRICS),
        ]
        for item in peaks.values()
    ]
    if rows:
        columns = ["", "IOPS", "mean latency (ART)", "p99.999 latency (QoS)"]
        yield Listing("Our highest rates beside the published results", columns, [*ours, *rows])


def of_figure(figure: Figure) -> Published | None:
    run = figure.lines[0].run if figure.lines else None
    if run and run.about.suite.reference == RPMA:
        found = Published(RPMA, list(rpma_lines(figure)))
    elif figure.spec.kind is FigureKind.CONTENTION and figure.spec.axis == Point.nvm_threads.name:
        found = Published(CONTENTION, list(contention_lines(figure)))
    elif figure.spec.kind is FigureKind.DEMAND:
        found = Published(WORKLOADS, tables=list(dirth_peaks(figure)))
    else:
        found = Published(STORES, tables=list(store_peaks(figure)))
    return found if found.lines or found.tables else None
