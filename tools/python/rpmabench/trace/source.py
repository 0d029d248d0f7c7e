# SPDX-License-Identifier: BSD-3-Clause
"""A capture as blocks of whole lines. It is read once, from start to end, so a pipe will do."""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from rpmabench.trace.lines import Lines
from rpmabench.trace.request import note
from rpmabench.util import compression
from rpmabench.util.inputs import InputError

BLOCK_CHARACTERS = 1 << 20
MAX_LINE_CHARACTERS = 1 << 20
MAX_CELL_LINES = 100
# 0x656174 and a version, in either byte order.
BLKTRACE_MAGIC = re.compile(rb"[\x06-\x08]tae|eat[\x06-\x08]")


def text_blocks(stream: IO[bytes], path: Path) -> Iterator[Lines]:
    """The kernel cuts a process's name at 15 bytes, so a stray byte is no fault."""
    number = 1
    file = io.TextIOWrapper(stream, "utf-8-sig", errors="replace")
    while text := file.read(BLOCK_CHARACTERS):
        if "\0" in text:
            raise InputError(
                f"{path} is not text in UTF-8; convert UTF-16 with `iconv -f UTF-16 -t UTF-8`, "
                "unpack an archive, and print perf.data with `perf script` or trace.dat with "
                "`trace-cmd report`"
            )
        # To the end of its last line, and of a quoted cell that goes on below it.
        for _ in range(MAX_CELL_LINES):
            text += (rest := file.readline(MAX_LINE_CHARACTERS))
            if len(rest) == MAX_LINE_CHARACTERS:
                line = number + text.count("\n", 0, -1)
                raise InputError(f"{path}: line {line} is over the limit of 1 MiB; remove it")
            if '"' not in text or text.count('"') % 2 == 0:
                break
        lines = Lines.of(text, path, number)
        number += len(lines)
        yield lines


def blkparse_blocks(base: Path, path: Path) -> Iterator[Lines]:
    """The text of the files BASE.blktrace.CPU."""
    if not shutil.which("blkparse"):
        raise InputError(f"{path} is blktrace's binary; install blktrace, for its blkparse")
    command = ["blkparse", "-q", "-i", f"./{base.name}"]
    with subprocess.Popen(
        command, cwd=base.parent, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout
        yield from text_blocks(process.stdout, path)
    if process.returncode:
        raise InputError(f"{path}: blkparse failed with status {process.returncode}")


def undamaged_blocks(path: Path) -> Iterator[Lines]:
    with ExitStack() as stack:
        file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        data = compression.decompressed(file)
        is_binary = BLKTRACE_MAGIC.match(data.start)
        of_one_cpu = re.fullmatch(r"(.+)\.blktrace\.\d+", path.name)
        if of_one_cpu and (is_binary or not data.start):
            note(f"reading the files of all CPUs, {of_one_cpu[1]}.blktrace.*")
            yield from blkparse_blocks(path.with_name(of_one_cpu[1]), path)
        elif is_binary:
            # blkparse looks for files by such names.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            whole = folder / "capture.blktrace.0"
            if data.stream is file and file is not sys.stdin.buffer and path.is_file():
                whole.symlink_to(path.resolve())
            else:
                with whole.open("wb") as copy:
                    shutil.copyfileobj(data, copy)
            yield from blkparse_blocks(folder / "capture", path)
        else:
            yield from text_blocks(io.BufferedReader(data), path)


def blocks(path: Path) -> Iterator[Lines]:
    try:
        yield from undamaged_blocks(path)
    except compression.DAMAGE as error:
        raise InputError(f"{path}: the compressed data is damaged or cut short") from error
