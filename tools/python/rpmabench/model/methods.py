# SPDX-License-Identifier: BSD-3-Clause
"""The ways in which a write becomes durable. Other code asks a method's record, never its name."""

from dataclasses import dataclass
from enum import Enum, Flag, StrEnum, auto
from typing import Self

from rpmabench.model.media import Memory
from rpmabench.model.terms import Flush


class AppendMode(StrEnum):
    """By which method a log's appends become durable."""

    HW = "hw"
    SW = "sw"
    SEND = "send"

    @property
    def persistency(self) -> "Method":
        return next(method for method in Method if method.record.mode is self)


class Flusher(Enum):
    """The part of the target that makes a remote write durable."""

    CARD = "NIC"
    CPU = "CPU"


class Need(Flag):
    """What a method asks of a target, beside a medium that keeps its data."""

    NOTHING = 0
    # The card's writes stop in no cache that a power cut empties: DDIO is off, or there is eADR.
    NO_VOLATILE_CACHE = auto()
    # The card places a connection's writes in order, and lets no read pass them.
    ORDER = auto()


class Control(Enum):
    """How `verify` makes a method lose data on purpose, to show that a cut can."""

    NO_FLUSH = auto()
    DDIO_ON = auto()


@dataclass(frozen=True)
class MethodRecord:
    # In settings, in points' ids and in the names of its engines.
    word: str
    # In legends and sentences.
    title: str
    meaning: str = ""
    # Only a method of our own engines has one. A log has that of its mode.
    flusher: Flusher | None = None
    # Where it is correct. If that is not said, its durability is established nowhere.
    needs: Need | None = None
    control: Control | None = None
    # The mode of a log whose appends it makes durable.
    mode: AppendMode | None = None
    # The values of the setting `flush` that it can follow.
    flushes: tuple[Flush, ...] = tuple(Flush)
    appends: bool = False
    # It runs on the target itself, with no network.
    is_local: bool = False

    @property
    def has_engines(self) -> bool:
        return self.appends or self.flusher is not None

    def engine(self, end: str) -> str:
        return f"librpma_{self.word}_{end}"

    def asks_for(self, need: Need) -> bool:
        return self.needs is not None and need in self.needs

    def obstacle_on(self, memory: Memory) -> str:
        """Why it cannot write to this medium at all. Empty if it can."""
        if self.flusher is Flusher.CARD and memory.record.is_drive:
            medium = memory.record.title
            return f"{self.title} leaves out the target's CPU, which alone can write to {medium}"
        return ""


class Method(StrEnum):
    record: MethodRecord

    def __new__(cls, record: MethodRecord) -> Self:
        method = str.__new__(cls, record.word)
        method._value_, method.record = record.word, record
        return method

    APM = MethodRecord(
        "apm",
        "APM",
        "The appliance persistency method: RDMA writes, and then a flush that the target's NIC "
        "serves.",
        flusher=Flusher.CARD,
        needs=Need.NO_VOLATILE_CACHE | Need.ORDER,
        control=Control.DDIO_ON,
        mode=AppendMode.HW,
    )
    GPSPM = MethodRecord(
        "gpspm",
        "GPSPM",
        "The general purpose server persistency method: RDMA writes, and then a request that a "
        "thread on the target persists and answers.",
        flusher=Flusher.CPU,
        needs=Need.NOTHING,
        control=Control.NO_FLUSH,
        mode=AppendMode.SW,
    )
    SEND = MethodRecord(
        "send",
        "SEND",
        "The data travels in a message, which a thread on the target copies into place, persists "
        "and answers.",
        flusher=Flusher.CPU,
        needs=Need.NOTHING,
        mode=AppendMode.SEND,
        flushes=(Flush.BATCH, Flush.EACH),
    )
    # Intel's engines called a log an append-only file.
    AOF = MethodRecord("aof", "log", appends=True)
    DIRECT = MethodRecord("direct", "direct", needs=Need.NOTHING, is_local=True)
    NVMEOF = MethodRecord("nvmeof", "NVMe-oF", needs=Need.NOTHING)


# Those that our engines have, and those of them that make a plain write durable.
ENGINE_METHODS = tuple(method for method in Method if method.record.has_engines)
WRITE_METHODS = tuple(method for method in Method if method.record.flusher)
