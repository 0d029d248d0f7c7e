# SPDX-License-Identifier: BSD-3-Clause
"""Finds fio's JSON documents in a log, among whatever else was printed."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from rpmabench.util.document import Node

# Programs that rewrite JSON may sort the keys, or put a document inside another.
START = re.compile(r'^\{|\{(?=\s*"(fio version|client_stats|disk_util|jobs)"\s*:)', re.MULTILINE)
# What C's printf makes of a float that is no number.
NOT_A_NUMBER = re.compile(r'(?<=" : )-?(?:nan|inf)\b(?!")')
# All that tells of a signal: the JSON itself has no field for it.
SIGNAL = re.compile(r"fio: terminating on signal \d+")
# A job's heading in the normal output, and a line of the terse one.
OTHER_FORMATS = [re.compile(r"\(groupid=\d+, jobs=\d+\)"), re.compile(r"^\d;fio-", re.MULTILINE)]
MAX_BROKEN = 100


class Repeating(dict[str, Any]):
    """A JSON object in which keys repeat. fio prints an option as often as it was given."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


@dataclass(frozen=True)
class Document:
    root: Node
    line: int
    # A signal ended fio, which then printed this.
    was_interrupted: bool

    @property
    def jobs(self) -> list[Node]:
        return self.root["client_stats" if "client_stats" in self.root else "jobs"].elements()


@dataclass
class Log:
    documents: list[Document] = field(default_factory=list)
    # What is wrong with each document that is not JSON.
    broken: list[str] = field(default_factory=list)


def table_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    return table if len(table) == len(pairs) else Repeating(pairs)


def is_from_fio(table: dict[str, Any]) -> bool:
    """Other programs have lists of jobs too."""
    jobs = table.get("client_stats", table.get("jobs"))
    names_jobs = isinstance(jobs, list) and any(
        isinstance(job, dict) and "jobname" in job for job in jobs
    )
    return names_jobs or "fio version" in table


def jobs_in_other_formats(text: str) -> int:
    return max(len(pattern.findall(text)) for pattern in OTHER_FORMATS)


def scan(text: str) -> Log:
    text = NOT_A_NUMBER.sub("NaN", text)
    decoder = json.JSONDecoder(object_pairs_hook=table_of, strict=False)
    log = Log()
    position = last_end = counted = failures = 0
    line = 1
    while start := START.search(text, position):
        line += text.count("\n", counted, start.start())
        counted, position = start.span()
        try:
            table, end = decoder.raw_decode(text, counted)
        except (ValueError, RecursionError) as error:
            if re.match(r'\s*"fio version"', text[position : position + 100]):
                log.broken.append(f"the JSON from line {line} is cut short or damaged ({error})")
                last_end = position
            # Each failure takes time in proportion to the text before it.
            if (failures := failures + 1) > MAX_BROKEN:
                log.broken.append(f"too much of it is not JSON; it is read only up to line {line}")
                break
            continue
        if is_from_fio(table):
            was_interrupted = bool(SIGNAL.search(text, last_end, counted))
            log.documents.append(Document(Node(table), line, was_interrupted))
            position = last_end = end
    return log
