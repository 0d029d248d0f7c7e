# SPDX-License-Identifier: BSD-3-Clause
"""Reads a file or a pipe that may be compressed with gzip, bzip2 or xz."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from typing import IO, Any

DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# What reading raises if the compressed data is damaged or cut short.
DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError)


class Rewound(io.RawIOBase):
    """A stream whose first bytes can be looked at. peek() may see only one byte of a pipe."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.start = self.unread = stream.read(8)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.unread:
            return int(self.stream.readinto(buffer))  # type: ignore[attr-defined]
        data = self.unread[: len(buffer)]
        self.unread = self.unread[len(data) :]
        buffer[: len(data)] = data
        return len(data)


def decompressed(stream: IO[bytes]) -> Rewound:
    raw = Rewound(stream)
    for magic, opener in DECOMPRESSORS.items():
        if raw.start.startswith(magic):
            return Rewound(opener(io.BufferedReader(raw)))
    return raw
