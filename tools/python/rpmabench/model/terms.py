# SPDX-License-Identifier: BSD-3-Clause
"""The other closed sets of words that settings, pair files and results share."""

from enum import StrEnum
from typing import Self


class Worded(StrEnum):
    """A member has the word that files store, and then its words for a sentence."""

    words: str

    def __new__(cls, word: str, words: str = "") -> Self:
        member = str.__new__(cls, word)
        member._value_, member.words = word, words
        return member


class Commit(Worded):
    """How recovery finds the end of a log."""

    TAIL = "tail", "a tail pointer"
    ROTATING = "rotating", "a rotating tail"
    CHECKSUM = "checksum", "a checksum"


class Fault(Worded):
    """What a point does to one of its targets."""

    END = "end", "a server ended"  # it is killed
    SILENCE = "silence", "a server fell silent"  # it is stopped, and its connection stays
    POWER = "power", "a target's power was cut"  # by the pair file's command


class Tier(StrEnum):
    """Where a region in the target's RAM lies."""

    LOCAL = "local"  # on the node of the server's threads, which is the NIC's
    OTHER_SOCKET = "other-socket"
    NO_CPU = "no-cpu"  # such as CXL memory


class Flush(StrEnum):
    BATCH = "batch"
    EACH = "each"
    FSYNC = "fsync"
    NONE = "none"


class FlushReads(StrEnum):
    """Which word a card's flush reads back."""

    WRITTEN = "written"
    ELSEWHERE = "elsewhere"


class NvmeFabric(StrEnum):
    RDMA = "rdma"
    TCP = "tcp"


class Polling(StrEnum):
    SLEEP = "0"
    SPIN = "1"
    ADAPTIVE = "adaptive"


class Transport(StrEnum):
    LIBRPMA = "librpma"
    VERBS = "verbs"


class Ddio(StrEnum):
    ON = "on"
    OFF = "off"


class MemTest(StrEnum):
    STORE = "store"
    STREAM = "stream"
    CONTEND = "contend"
    IDLE = "idle-latency"
    LOADED = "loaded-latency"
    PERSIST = "persist-latency"


class Direction(StrEnum):
    READ = "read"
    WRITE = "write"


class Source(Worded):
    """How a fact that durability rests on is known."""

    READ = "read", "read from the hardware"
    DECLARED = "declared", "declared in the pair file"
    CLAIMED = "claimed", "claimed by the device"
