# SPDX-License-Identifier: BSD-3-Clause
"""The other closed sets of words that settings, pair files and results share."""

from enum import StrEnum


class Commit(StrEnum):
    """How recovery finds the end of a log."""

    TAIL = "tail"
    ROTATING = "rotating"
    CHECKSUM = "checksum"


class Fault(StrEnum):
    """What a point does to one of its targets."""

    END = "end"  # its server is killed
    SILENCE = "silence"  # its server is stopped, and its connection stays
    POWER = "power"  # the pair file's command cuts its power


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


class Source(StrEnum):
    """How a fact that durability rests on is known."""

    READ = "read"  # from the hardware
    DECLARED = "declared"  # in the pair file
    CLAIMED = "claimed"  # by the device, and not checked
