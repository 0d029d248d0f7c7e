# SPDX-License-Identifier: BSD-3-Clause
"""Finds the files that may hold a result, by their content and never by their name alone."""

import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from rpmabench.results import run_file
from rpmabench.util import compression
from rpmabench.util.document import Damaged

MAX_FILE_BYTES = 256 << 20
HEAD_BYTES = 1 << 16
# zip, 7z, zstd and tar.
ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|\x28\xb5\x2f\xfd|.{257}ustar", re.DOTALL)
JSON_KEY = re.compile(r'"(?:fio version|client_stats|jobname)"', re.IGNORECASE)


class LeftOut(Exception):
    """A file that is not damaged, and is not read."""


def paths_in(path: Path) -> Iterator[Path]:
    """In the order of their names. A folder among them is one that is not entered."""
    try:
        inside = sorted(path.iterdir())
        folders = {each for each in inside if each.is_dir() and not each.is_symlink()}
        # Pipes and devices would block. A broken link is named.
        wanted = [each for each in inside if each.is_file() or each.is_dir() or not each.exists()]
    except OSError:
        yield path
        return
    for each in wanted:
        if each in folders and not is_run(each):
            yield from paths_in(each)
        else:
            yield each


def is_run(folder: Path) -> bool:
    return os.access(folder / run_file.NAME, os.F_OK)


def decoded(content: bytes) -> str:
    """In the encodings that json.loads() takes. It cannot be used itself, as the JSON may stand
    among other text. A log that was emptied while it was being written starts with zeros."""
    content = content.lstrip(b"\0")
    return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "replace").read()


def content_of(path: Path) -> bytes:
    """Nothing of a binary file, such as the one that a job wrote to."""
    with path.open("rb") as stored, io.BufferedReader(compression.decompressed(stored)) as file:
        head = file.read(HEAD_BYTES)
        if not head and not path.name.startswith("."):
            if path.suffix.lower() == ".json":
                raise Damaged("it is empty")
            raise LeftOut("it is empty")
        if ARCHIVE.match(head):
            raise LeftOut("it is an archive; unpack it")
        start = decoded(head)
        has_json = JSON_KEY.search(start)
        if (not start or "\0" in start) and not has_json:
            return b""
        content = head + file.read(MAX_FILE_BYTES)
    if len(content) > MAX_FILE_BYTES:
        raise (Damaged if has_json else LeftOut)("it is over the limit of 256 MiB")
    return content


def text_of(path: Path) -> str:
    if is_run(path):
        raise LeftOut("it is a run of rpmabench; name that folder by itself")
    try:
        if path.is_dir() and path.is_symlink():
            raise LeftOut("it is a link to a folder, which is not followed")
        return decoded(content_of(path))
    except compression.DAMAGE as error:
        raise LeftOut("its compressed data is damaged or cut short") from error
    except OSError as error:
        raise LeftOut(f"it cannot be read: {error.strerror or error}") from error
