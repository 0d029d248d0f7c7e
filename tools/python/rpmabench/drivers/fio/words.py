# SPDX-License-Identifier: BSD-3-Clause
"""The words that describe a point that fio ran."""

from rpmabench.drivers.base import Words
from rpmabench.model.methods import WRITE_METHODS, Flusher
from rpmabench.model.metrics import Values
from rpmabench.model.point import Point
from rpmabench.model.terms import NvmeFabric, Polling

PATTERNS = {
    "read": "sequential reads",
    "randread": "random reads",
    "write": "sequential writes",
    "randwrite": "random writes",
    "rw": "a sequential mix",
    "randrw": "a random mix",
}
POLLING_SUFFIXES = {Polling.SPIN: "-RT", Polling.SLEEP: "", Polling.ADAPTIVE: " (adaptive)"}


def name_of(point: Point) -> str:
    """A result of plain fio has no method, and goes by its engine."""
    method = point.known(Point.method)
    if method is None:
        return str(point.values.get("engine", point.tool))
    if point.fabric is NvmeFabric.TCP:
        return "NVMe/TCP"
    polling = point.known(Point.busy_wait_polling) if method.record.flusher is Flusher.CPU else None
    return method.record.title + (POLLING_SUFFIXES[polling] if polling else "")


def work_of(point: Point) -> str:
    if point.method.record.appends:
        return "appends"
    pattern = (point.known(Point.readwrite) or "").replace("readwrite", "rw")
    if pattern not in PATTERNS:
        return f"I/Os with rw={pattern}" if pattern else "I/Os of several patterns"
    if not pattern.endswith("rw"):
        return PATTERNS[pattern]
    reads_pct, writes_pct = point.values.get("rwmixread"), point.values.get("rwmixwrite")
    if reads_pct is None and writes_pct is not None:
        return f"{PATTERNS[pattern]} with {writes_pct}% writes"
    return f"{PATTERNS[pattern]} with {50 if reads_pct is None else reads_pct}% reads"


def way_of(point: Point, values: Values) -> str:
    """A read is the same in every engine, and needs no persistency method."""
    method = point.known(Point.method)
    if method in WRITE_METHODS and "write_ios" not in values:
        return f"the {name_of(point)} engine"
    if point.method.record.appends:
        return name_of(point.given(Point.method, point.persistency))
    return "direct access on the target" if point.method.record.is_local else name_of(point)


def words_of(point: Point, values: Values) -> Words:
    return Words(name_of(point), work_of(point), way_of(point, values))
