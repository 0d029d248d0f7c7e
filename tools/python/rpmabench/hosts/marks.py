# SPDX-License-Identifier: BSD-3-Clause
"""Reads what a side printed on stderr: its own words, and among them the host's marked lines."""

import base64
import re
import shutil
import tarfile
import tempfile
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import IO

from rpmabench.hosts.shell import Failure

MOST_CAUSE_CHARACTERS = 2000
# The exit statuses of timeout, of a process that SIGKILL ended, and of ssh itself.
TIMED_OUT, KILLED, SSH_FAILED = 124, 137, 255


class Mark(StrEnum):
    READY = "@ready"
    SAMPLE = "@sample"
    FACT = "@fact"
    ERROR = "@error"
    MEASURING = "@measuring"
    LOGS = "@logs"
    STRANGER = "@stranger"


# By the code after @error.
HOST_ERRORS = {
    "silence": "the host ended it after 30 s without a word from this machine, which was "
    "suspended or cut off",
}


@dataclass
class Said:
    """What one side said."""

    messages: list[str] = field(default_factory=list)
    samples: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    # Those whom a server turned away, each once.
    strangers: dict[str, None] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The whole message on one line. Of a very long one, the end."""
        whole = " ".join(word for line in dict.fromkeys(self.messages) for word in line.split())
        if len(whole) > MOST_CAUSE_CHARACTERS:
            return "... " + whole[-MOST_CAUSE_CHARACTERS:]
        return whole


def printable(text: str) -> str:
    """An NVMe host chooses its own name, and that reaches a terminal."""
    return "".join(char if char.isprintable() else "?" for char in text)


def unpack_logs(archive: IO[bytes], folder: Path, side: str) -> None:
    """A log never takes the place of another file. Further initiators' end in their side's name."""
    ending = f".{side}" if re.fullmatch(r"client\d+", side) else ""
    with tarfile.open(fileobj=archive) as logs:
        for member in logs:
            if member.isfile() and (content := logs.extractfile(member)):
                path = folder / (Path(member.name).name + ending)
                if path.exists() or path.suffix in (".out", ".err", ".json", ".samples", ".fio"):
                    path = folder / f"{side}-{path.name}.log"
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)


def sort_out(folder: Path, side: str) -> Said:
    """Leaves the side's own words in NAME.err, and puts its samples and logs beside it."""
    said, path = Said(), folder / f"{side}.err"
    if not path.exists():
        return said
    with path.open(errors="replace") as lines, tempfile.SpooledTemporaryFile(1 << 20) as archive:
        try:
            for line in lines:
                mark, _, rest = line.rstrip("\n").partition(" ")
                if mark == Mark.SAMPLE:
                    said.samples.append(f"{rest}\n")
                elif mark == Mark.FACT:
                    key, _, value = rest.partition(" ")
                    said.facts[key] = value
                elif mark == Mark.ERROR:
                    said.errors.append(HOST_ERRORS.get(rest, rest))
                elif mark == Mark.STRANGER:
                    said.strangers[printable(rest)] = None
                elif mark == Mark.LOGS:
                    archive.write(base64.b64decode(rest))
                elif mark not in (Mark.READY, Mark.MEASURING):
                    said.messages.append(line)
            if archive.tell():
                archive.seek(0)
                unpack_logs(archive, folder, side)
        except (ValueError, EOFError, tarfile.TarError):
            said.errors.append("its logs came back cut short")
    path.write_text("".join(said.messages))
    if said.samples:
        (folder / f"{side}.samples").write_text("".join(said.samples))
    if said.strangers:
        (folder / f"{side}.strangers").write_text("".join(f"{s}\n" for s in said.strangers))
    return said


def cause_of(failure: Failure, said: Said, limit_s: int) -> str:
    if said.errors:
        how = said.errors[0]
    elif failure.status in (TIMED_OUT, KILLED):
        how = f"it hung or was killed (the limit is {limit_s} s)"
    elif failure.status == SSH_FAILED:
        how = "ssh lost the host"
    elif failure.status == 0:
        how = "it ended before it was ready"
    else:
        how = "" if said.text else f"exit status {failure.status}"
    return f"{failure.side}: {'. '.join(filter(None, [how, said.text]))}"
