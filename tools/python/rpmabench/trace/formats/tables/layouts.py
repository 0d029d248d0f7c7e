# SPDX-License-Identifier: BSD-3-Clause
"""Finds which column of a table holds what: from --columns, the heading, or a published layout."""

import re
from dataclasses import dataclass

from rpmabench.trace.formats.tables.cells import SPACES, Shape, cells_of
from rpmabench.trace.lines import Lines
from rpmabench.trace.records import SECTOR_BYTES
from rpmabench.trace.request import Request, Role, note
from rpmabench.util import inputs
from rpmabench.util.inputs import InputError


@dataclass(frozen=True)
class Published:
    name: str
    roles: str  # "-" for a column that is not used
    heading: str
    row: str  # a pattern that tells a file without a heading, over its cells joined by ";"
    unit: str | None
    has_blank_operations: bool = False


PUBLISHED = [
    Published(
        "MSR Cambridge",
        "time process device op offset size latency",
        "timestamp hostname disknumber type offset size responsetime",
        r"([^;]*;){3}[a-z]+(;[^;]*){3}",
        "100ns",
    ),
    Published(
        "Alibaba",
        "device op offset size time",
        "deviceid opcode offset length timestamp",
        r"[^;]*;[a-z]+(;[^;]*){3}",
        "us",
    ),
    Published(
        "Tencent CBS",
        "time sector sectors op device",
        "timestamp offset size iotype volumeid",
        r"1\d{9};\d+;\d+;[01];\d+",
        "s",
    ),
    Published(
        "SPC",
        "device sector size op time",
        "asu lba size opcode timestamp",
        r"\d{1,3};\d+;\d+;[rw];\d+[.,]\d+(;.*)?",
        "s",
    ),
    Published(
        "SYSTOR '17",
        "time latency op device offset size",
        "timestamp response iotype lun offset size",
        r"1\d{9}[.,]\d+;[\d.,]*;[rw]?;\d+;\d+;\d+",
        "s",
        has_blank_operations=True,
    ),
    Published(
        "FIU",
        "time - process sector sectors op - device -",
        "ts pid process lba size op major minor md5",
        r"\d+;\d+;[^;]+;\d+;\d+;[rw];\d+;\d+;[\da-f]+",
        "ns",
    ),
]
BIOSNOOP = {"comm", "pid", "disk", "t", "sector", "bytes"}
# Without case, punctuation and a unit of time. Of two columns for one fact, the earlier word wins.
HEADINGS = [
    (Role.TIME, "time timestamp ts start starttime issuetime arrivaltime datetime"),
    (Role.OP, "op opcode type iotype operation optype rw rwbs readwrite direction dir t"),
    (Role.SECTOR, "sector"),
    (Role.OFFSET, "offset offsetbytes byteoffset"),
    (Role.SECTOR, "lba lbn block startsector offsetsectors"),
    (Role.SECTORS, "sectors"),
    (Role.SIZE, "size length bytes len iosize sizebytes lengthbytes"),
    (Role.SECTORS, "nrsector nsectors sizesectors lengthsectors"),
    (Role.LATENCY, "latency responsetime response lat"),
    (Role.DEVICE, "device disknumber deviceid disk dev lun volumeid volume asu"),
    (Role.PROCESS, "process hostname comm processname"),
]
# A place and a length each come in bytes or in sectors.
SAME_FACT = {
    Role.OFFSET: Role.SECTOR,
    Role.SECTOR: Role.OFFSET,
    Role.SIZE: Role.SECTORS,
    Role.SECTORS: Role.SIZE,
}
UNIT_WORDS = {
    "100ns": "100ns|filetime",
    "ns": "ns|nsecs?|nanos|nanoseconds?",
    "us": "[uµμ]s|[uµμ]secs?|micros|microseconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "s": "s|secs?|seconds?",
}


@dataclass(frozen=True)
class Layout:
    columns: dict[Role, int]
    heading: list[str]  # empty if the table has none
    published: Published | None
    times_are_ends: bool

    @property
    def has_blank_operations(self) -> bool:
        return self.published is not None and self.published.has_blank_operations

    def unit_in_heading(self, role: Role) -> str | None:
        if self.columns[role] >= len(self.heading):
            return None
        return split_unit(self.heading[self.columns[role]])[1]


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def split_unit(name: str) -> tuple[str, str | None]:
    """LAT(ms), lat_ms and LATms are all ("lat", "ms")."""
    timed = "|".join(words for role, words in HEADINGS if role in (Role.TIME, Role.LATENCY))
    for unit, spellings in UNIT_WORDS.items():
        glued = re.fullmatch(rf"({timed.replace(' ', '|')})(?:in)?(?:{spellings})", plain(name))
        apart = re.fullmatch(rf"(.*?[\W_]|)(?:{spellings})\W*", name.lower())
        # "Timestamps" is a plural, but iosnoop's "STARTs" has a unit.
        is_plural = plain(name) in ("times", "timestamps") and name.isalpha()
        if (match := glued or apart) and not is_plural:
            return plain(match[1]), unit
    return plain(name), None


def columns_by_heading(heading: list[str]) -> dict[Role, int]:
    found = [split_unit(name)[0] for name in heading]
    columns: dict[Role, int] = {}
    for role, words in HEADINGS:
        for word in words.split():
            if word in found and role not in columns and SAME_FACT.get(role) not in columns:
                columns[role] = found.index(word)
    return columns


def column_index(role: Role, name: str, heading: list[str]) -> int:
    where = f"--columns: {role}"
    if name.isdigit() or not heading:
        return inputs.whole(name, where, 1, 1000) - 1
    return heading.index(inputs.choose(name, heading, where))


def without_empty_end(cells: list[str]) -> list[str]:
    return cells[: max((n for n, cell in enumerate(cells, 1) if cell), default=0)]


def find_published(heading: list[str], shape: Shape, by_rows: bool) -> Published | None:
    for published in PUBLISHED:
        if [plain(name) for name in heading] == published.heading.split():
            return published
    rows = [";".join(without_empty_end(row)).lower() for row in shape.rows]
    for published in PUBLISHED if by_rows else []:
        if 2 * sum(bool(re.fullmatch(published.row, row)) for row in rows) >= len(rows):
            note(f"taking the columns as {published.name}'s: {published.roles}")
            return published
    return None


def check_commas(start: Lines, shape: Shape, heading: list[str]) -> None:
    """A thousands separator outside quotes moves the cells of every row alike."""
    row = without_empty_end(shape.rows[0])
    is_wider = not heading or len(row) > len(heading)
    if shape.delimiter == "," and is_wider:
        split_number = r"(^|,)[1-9]\d{0,2}," + (r"\d{3}(,|$)" if heading else r"0\d\d(,|$)")
        if re.search(split_number, ",".join(row)):
            raise start.mistake(0, "a thousands separator or a decimal comma splits a number")


def check_one_row_for_each_io(start: Lines, shape: Shape, columns: dict[Role, int]) -> None:
    for index in set(range(shape.width)) - set(columns.values()):
        values = {row[index] for row in shape.rows if index < len(row)}
        if "C" in values and values & {"Q", "D"} and all(len(value) <= 2 for value in values):
            raise InputError(
                f"{start.path}: column {index + 1} has blktrace's actions, so an I/O has several "
                "rows; keep only those of Q, or run blkparse without -f"
            )


def check_size_is_bytes(start: Lines, shape: Shape, index: int, width: int) -> None:
    sizes = [row[index] for row in shape.rows if len(row) == width and row[index].isdecimal()]
    if 2 * sum(int(size[-9:]) % SECTOR_BYTES != 0 for size in sizes) > len(sizes):
        raise InputError(
            f"{start.path}: its places are sectors, and its sizes may be too; "
            f"say which, with --columns sectors={index + 1} or --columns size={index + 1}"
        )


def find_layout(start: Lines, shape: Shape, request: Request) -> Layout:
    heading = without_empty_end(cells_of(shape.heading_line.lstrip("# "), shape.delimiter))
    columns = columns_by_heading(heading)
    given = {role: column_index(role, name, heading) for role, name in request.columns.items()}
    if len(columns) < 2 and len(heading) < len(without_empty_end(shape.rows[0])):
        heading, columns = [], {}  # it was a title
    names = {plain(name) for name in heading}
    if {"comm", "pid", "latms"} <= names and Role.OP not in columns | given:
        raise InputError(
            f"{start.path}: bpftrace's biosnoop prints no direction, sector or size; "
            "capture with bcc's biosnoop or with blktrace"
        )
    check_commas(start, shape, heading)
    published = find_published(heading, shape, by_rows=not given and Role.OP not in columns)
    if published:
        roles = published.roles.split()
        columns = {Role(role): index for index, role in enumerate(roles) if role != "-"}
    columns = {
        role: index
        for role, index in columns.items()
        if index not in given.values() and SAME_FACT.get(role) not in given
    } | given

    needs = [Role.OP, Role.OFFSET, Role.SIZE]
    missing = [role for role in needs if role not in columns and SAME_FACT.get(role) not in columns]
    width = len(heading) if heading and shape.delimiter == SPACES else shape.width
    if missing or max(columns.values()) >= width:
        cause = f"no column is known as {' or '.join(missing)}" if missing else "too few columns"
        raise InputError(
            f"{start.path}: {cause}; name its columns, as in --columns time=1,op=2,offset=3,size=4"
        )
    check_one_row_for_each_io(start, shape, columns)
    if Role.SECTOR in columns and Role.SIZE in columns.keys() - given.keys() and not published:
        check_size_is_bytes(start, shape, columns[Role.SIZE], width)
    return Layout(columns, heading, published, times_are_ends=names >= BIOSNOOP)
