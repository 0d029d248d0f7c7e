# SPDX-License-Identifier: BSD-3-Clause
"""What doctor finds."""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FATAL = "fatal"
    OVERRIDDEN = "overridden"


class Check(StrEnum):
    """The names by which findings are printed and overridden."""

    REACH = "reach"
    VERSION = "version"
    DEVICE = "device"
    LINK = "link"
    ROCE_VERSION = "RoCE version"
    LOSSLESS = "lossless class"
    MTU = "MTU"
    FIREWALL = "firewall"
    ENGINES = "engines"
    MEMLOCK = "memlock"
    GOVERNOR = "CPU governor"
    NUMA = "NUMA"
    MEMORY_CACHE = "memory-side cache"
    KERNEL_LOG = "kernel log"
    PCIE = "PCIe"
    PROGRAMS = "programs"
    FIO_ENGINES = "fio's engines"
    PMEM = "PMem"
    DEVDAX = "devdax"
    FSDAX = "fsdax"
    DISK = "disk"
    BLOCK = "block"
    POOL = "pool"
    ALIGNMENT = "alignment"
    PAGING = "on-demand paging"
    DOMAIN = "persistence domain"
    DDIO = "DDIO"
    ORDER = "write order"
    MACHINE = "machine"
    CONNECTION = "connection"


MEMORY_CHECKS = (Check.DEVDAX, Check.FSDAX, Check.DISK, Check.BLOCK)
# Nothing can run on a host that does not answer, or that does not understand the controller.
BASIC_CHECKS = (Check.REACH, Check.VERSION)
OVERRIDABLE = [check for check in Check if check not in BASIC_CHECKS]


@dataclass(frozen=True)
class Finding:
    level: Level
    check: Check
    text: str
    fix: str = ""


def judge(good: bool, level: Level, check: Check, text: str, fix: str) -> Finding:
    return Finding(Level.OK, check, text) if good else Finding(level, check, text, fix)
