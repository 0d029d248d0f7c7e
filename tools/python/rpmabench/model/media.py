# SPDX-License-Identifier: BSD-3-Clause
"""What a target keeps its data on. Other code asks a medium's record, never its name."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Self


class Place(Enum):
    """What a pair file names. A run overwrites a device, and adds a file to a folder."""

    DEVICE = auto()
    FOLDER = auto()


class Keeping(Enum):
    """What decides whether a medium's data outlives a power cut."""

    NOTHING = auto()  # it is RAM
    DOMAIN = auto()  # the platform's persistence domain, which a survey reads
    DRIVE = auto()  # the drive's own word


@dataclass(frozen=True)
class MediumRecord:
    # In settings, in pair files, and before the names of its facts.
    word: str
    # In sentences.
    title: str
    keeping: Keeping
    # None if the pair file does not name it.
    place: Place | None = None
    # The engine of fio's own that writes to it on the target.
    local_engine: str = ""
    # The card can reach it only with on-demand paging.
    needs_paging: bool = False
    # It is a character device: mapped in multiples of its alignment, and never read or written.
    is_only_mapped: bool = False
    # How to provide it. {path} and {name} are those of the pair file's entry.
    setting_up: str = ""

    @property
    def is_ram(self) -> bool:
        return self.keeping is Keeping.NOTHING

    @property
    def is_pmem(self) -> bool:
        return self.keeping is Keeping.DOMAIN

    @property
    def is_drive(self) -> bool:
        """A server keeps the region in DRAM, and its CPU writes that to the drive."""
        return self.keeping is Keeping.DRIVE

    @property
    def is_folder(self) -> bool:
        return self.place is Place.FOLDER


class Memory(StrEnum):
    record: MediumRecord

    def __new__(cls, record: MediumRecord) -> Self:
        medium = str.__new__(cls, record.word)
        medium._value_, medium.record = record.word, record
        return medium

    DRAM = MediumRecord("dram", "DRAM", Keeping.NOTHING)
    # Whichever DAX the pair has.
    PMEM = MediumRecord("pmem", "PMem", Keeping.DOMAIN)
    DEVDAX = MediumRecord(
        "devdax",
        "Device DAX",
        Keeping.DOMAIN,
        Place.DEVICE,
        local_engine="dev-dax",
        is_only_mapped=True,
        setting_up="daxctl list; on NVDIMMs, ndctl create-namespace -m devdax; to let USER write: "
        """echo 'SUBSYSTEM=="dax", KERNEL=="'{name}'", OWNER="USER"' """
        ">/etc/udev/rules.d/90-dax.rules; udevadm trigger -s dax",
    )
    FSDAX = MediumRecord(
        "fsdax",
        "File System DAX",
        Keeping.DOMAIN,
        Place.FOLDER,
        local_engine="libpmem",
        needs_paging=True,
        setting_up="add '/dev/pmemN FOLDER auto dax,nofail 0 0' to /etc/fstab for {path}; "
        "mount -a; chown USER {path}",
    )
    BLOCK = MediumRecord(
        "block",
        "a block device",
        Keeping.DRIVE,
        Place.DEVICE,
        local_engine="libaio",
        setting_up="name another device; if its data may go: umount {path}; wipefs -a {path}",
    )
    DISK = MediumRecord(
        "disk",
        "a disk",
        Keeping.DRIVE,
        Place.FOLDER,
        local_engine="libaio",
        setting_up="name a folder on the drive's own file system; mkdir -p {path}; "
        "chown USER {path}",
    )

    def among(self, named: Collection["Memory"], needs_file: bool = False) -> "Memory":
        """The medium that this stands for, on a target that has the named ones."""
        if self is not Memory.PMEM:
            return self
        return Memory.DEVDAX if Memory.DEVDAX in named and not needs_file else Memory.FSDAX


# What a pair file can give a target, and which of those are persistent memory.
DEVICES = tuple(kind for kind in Memory if kind.record.place)
DAX = tuple(kind for kind in DEVICES if kind.record.is_pmem)
DRIVES = tuple(kind for kind in DEVICES if kind.record.is_drive)


def is_ram(kind: Memory | None) -> bool:
    return kind is not None and kind.record.is_ram
