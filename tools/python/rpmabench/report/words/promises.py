# SPDX-License-Identifier: BSD-3-Clause
"""What a figure's jobs ask of their writes, and what is known of whether they get it."""

from rpmabench.model.durability import DdioState, Doubt, Durability, Promise
from rpmabench.model.measurement import Measurement
from rpmabench.model.media import is_ram
from rpmabench.model.methods import Need
from rpmabench.model.point import Point
from rpmabench.model.terms import Source
from rpmabench.report import units
from rpmabench.report.data.figure import Figure
from rpmabench.report.words import which

# A job cannot make these true by itself: the pair has its part in them.
REQUESTS = {
    Promise.BATCH: "each write be durable when it completes, with one flush for each batch",
    Promise.EACH: "each write be durable when it completes, with a flush of its own",
    Promise.LOG: "each append be durable, and in order, when it completes",
    Promise.FSYNC: "writes be durable after the next fsync; a write itself completes when sent",
    Promise.DIRECT: "the target's own CPU flush each write before it completes",
    Promise.DEVICE: "the device make each write durable before it completes (O_DIRECT, O_SYNC)",
    Promise.NVMEOF: "the NVMe-oF target make each write durable (O_DIRECT, O_SYNC)",
}
VOLATILE = "DRAM keeps nothing through a loss of power."


def standing(m: Measurement) -> str | None:
    if not (verdict := m.verdict):
        return None
    if is_ram(m.ran.known(Point.memory)):
        return VOLATILE
    if verdict.doubt is Doubt.BY_DESIGN:
        return "The writes are not durable, by design."
    text = "Durability is established."
    if verdict.doubt and verdict.durability is Durability.NOT_DURABLE:
        text = f"The writes are not durable: {verdict.doubt.value}."
    elif verdict.doubt:
        text = f"Durability is not established: {verdict.doubt.value}."
    if verdict.persistence_source:
        text += f" The memory's persistence is {verdict.persistence_source.words}."
    if m.conditions and (eadr := m.conditions.notes.get("eadr")) in list(Source):
        text += f" The server relies on eADR, as {Source(str(eadr)).words}."
    ddio = m.conditions.ddio if m.conditions else DdioState()
    matters = m.ran.persistency.record.asks_for(Need.NO_VOLATILE_CACHE)
    is_news = verdict.doubt not in (Doubt.EMULATED, Doubt.DDIO_DECLARED)
    if matters and is_news and ddio.state and ddio.source:
        text += f" DDIO is {ddio.state}, as {ddio.source.words}."
    return text


def asked(m: Measurement) -> str | None:
    if not m.verdict:
        return None
    if (promise := m.verdict.promise) in REQUESTS:
        return f"The job asks that {REQUESTS[promise]}."
    return f"{promise.value[0].upper()}{promise.value[1:]}."


def availability(m: Measurement) -> str | None:
    """A write that is kept is one thing, and taking the next is another."""
    if not m.verdict or m.ran.targets == 1:
        return None
    if spare := m.ran.targets - (m.ran.quorum or m.ran.targets):
        return f"Commits go on after the loss of {units.counted(spare, 'target')}."
    return "Commits stop at the first loss of a target, as all must answer."


def copies(m: Measurement) -> str | None:
    if not m.verdict or not (lost := m.verdict.survives_lost_hosts):
        return None
    targets = units.counted(lost, "target")
    return f"What was committed outlives the loss of {targets}, while the others keep their power."


def of_figure(figure: Figure) -> list[str]:
    """First what holds for all writes, and then what holds for some, with their points."""
    writes = [m for item in figure.measured() for m in item.repeats if m.verdict]
    of_all: list[str] = []
    of_some: dict[str, list[str]] = {}
    for text_of in (asked, standing, availability, copies):
        is_shared = len(set(map(text_of, writes))) == 1
        for text, names in which.by_value(figure, text_of).items():
            (of_all if is_shared else of_some.setdefault(names, [])).append(text)
    return of_all + [f"{names}: {' '.join(texts)}" for names, texts in of_some.items()]
