# SPDX-License-Identifier: BSD-3-Clause
"""Tells the runs of a log from the interim results that --status-interval prints of each."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from rpmabench.drivers.fio.jobfile import Job
from rpmabench.results.plain_fio.documents import Document
from rpmabench.results.plain_fio.entries import Entry, entry_of, option_pairs
from rpmabench.util.document import Damaged, Node

SUM_OF_CLIENTS = "All clients"
# Clones of a job end closer together than this, and interim results lie further apart.
MIN_INTERVAL_MS = 400

Server = tuple[str, int]
ANY_SERVER: Server = ("", 0)


@dataclass(frozen=True)
class Report:
    """What one fio command printed at one time."""

    document: Document
    entries: list[Entry]
    # The global options. Later versions print them for each server of a client.
    shared: dict[Server, list[tuple[str, str]]]
    # What is wrong with each entry that cannot be read.
    problems: list[str]
    time_ms: float
    # Without timestamp_ms, the time is in whole seconds.
    has_exact_time: bool

    @property
    def job_file(self) -> str:
        jobs = [(entry.name, entry.group, entry.server, entry.options) for entry in self.entries]
        return repr((self.shared, jobs))

    @property
    def disks(self) -> str:
        """The devices that were busy. Those of a client's servers are not told apart."""
        listed = self.document.root.get("disk_util", []).value
        disks = (
            [disk for disk in listed if isinstance(disk, dict)] if isinstance(listed, list) else []
        )
        return " ".join(sorted({str(disk.get("name")) for disk in disks}))

    def shared_on(self, server: Server) -> list[tuple[str, str]]:
        return self.shared.get(server, self.shared.get(ANY_SERVER, []))

    def ramp_ms(self, entry: Entry) -> float:
        job = Job(entry.name, dict(self.shared_on(entry.server)) | entry.options)
        return 1000 * (job.seconds("ramp_time") or 0)

    @property
    def least_age_ms(self) -> float:
        """fio had been running at least this long. It rounds `elapsed` up."""
        return max(
            max(entry.runtime_ms + self.ramp_ms(entry), 1000 * (entry.elapsed_s - 1))
            for entry in self.entries
        )


def shared_options(options: Node) -> dict[Server, list[tuple[str, str]]]:
    if not isinstance(options.value, list):
        return {ANY_SERVER: option_pairs(options)}
    found = {}
    for own in options.elements():
        # The server's name and port come first. An engine may have options of the same names.
        (_, hostname), (_, port), *pairs = [*option_pairs(own), ("", ""), ("", "")]
        found[hostname, int(port) if port.isdecimal() else 0] = pairs[:-2]
    return found


def last_round(entries: list[Entry]) -> list[Entry]:
    """A client lists one server's interim results with its last, as the same jobs over again."""
    jobs = [(entry.name, entry.group) for entry in entries]
    for count in range(1, len(jobs) // 2 + 1):
        if len(jobs) % count or jobs != jobs[:count] * (len(jobs) // count):
            continue
        first, last = entries[:count], entries[-count:]
        # Clones look like rounds too. But they have a number, and a round's first clone has
        # run no longer than its last.
        clones = Job("", first[-1].options).whole("numjobs", 1) or 1
        is_whole = jobs[:count].count(jobs[count - 1]) >= clones or is_group(last[-1])
        grown_ms = sum(e.runtime_ms for e in last) - sum(e.runtime_ms for e in first)
        is_same = all(a.options == b.options for a, b in zip(first, last, strict=True) if a.options)
        if is_whole and is_same and grown_ms >= MIN_INTERVAL_MS:
            # In later rounds, the client may give a job the options of another.
            return [replace(b, options=a.options) for a, b in zip(first, last, strict=True)]
    return entries


def is_group(entry: Entry) -> bool:
    return (entry.busy_threads() or 1) > 1.5


def report_of(document: Document) -> Report:
    root = document.root
    is_client = "client_stats" in root
    by_server: dict[Server, list[Entry]] = defaultdict(list)
    problems = []
    for job in document.jobs:
        try:
            if job["jobname"].text() != SUM_OF_CLIENTS:
                entry = entry_of(job)
                by_server[entry.server].append(entry)
        except Damaged as error:
            problems.append(str(error))
    if not by_server and not problems:
        raise Damaged("it holds no fio jobs")
    exact_ms = root.measured("timestamp_ms")
    return Report(
        document,
        [e for own in by_server.values() for e in (last_round(own) if is_client else own)],
        shared_options(root.get("global options", {})),
        problems,
        exact_ms or 1000 * (root.measured("timestamp") or 0),
        exact_ms is not None,
    )


def has_worked_on(pairs: list[tuple[Entry, Entry]], apart_ms: float) -> bool:
    """A job was yet to have its turn, or has run for a good part of the time between."""
    reached = max(a.group for a, _ in pairs if a.has_begun)
    if any(a.group > reached for a, _ in pairs):
        return True
    return any(b.ios > a.ios and b.runtime_ms - a.runtime_ms > apart_ms / 4 for a, b in pairs)


def continues(earlier: Report, later: Report) -> bool:
    """Of two reports of the same job file: whether the later run was under way at the earlier."""
    pairs = list(zip(earlier.entries, later.entries, strict=True))
    apart_ms = later.time_ms - earlier.time_ms
    if not pairs or apart_ms < 0:
        return False
    if not any(a.has_begun for a in earlier.entries):
        return not earlier.document.was_interrupted and all(
            b.elapsed_s >= a.elapsed_s for a, b in pairs
        )
    # Only the end of the ramp sets the counters back.
    restarted = [b for a, b in pairs if b.ios < a.ios or a.traffic.keys() - b.traffic.keys()]
    if not all(map(later.ramp_ms, restarted)):
        return False
    if later.has_exact_time:
        may_overlap = apart_ms < 1000 * later.entries[0].elapsed_s
        may_overlap &= not earlier.document.was_interrupted
        return apart_ms < later.least_age_ms or (may_overlap and has_worked_on(pairs, apart_ms))
    grown_ms = max(b.runtime_ms - a.runtime_ms for a, b in pairs)
    if apart_ms + 1000 < later.least_age_ms:
        return grown_ms > 0 or bool(restarted)
    # Whole seconds leave it open. But no interval is longer than the time to the first report.
    is_one_interval = MIN_INTERVAL_MS <= grown_ms <= earlier.least_age_ms + 1000
    return apart_ms < later.least_age_ms and is_one_interval


def last_of_each_run(reports: Iterable[Report]) -> list[Report]:
    runs: list[Report] = []
    latest: dict[str, int] = {}
    for report in reports:
        index = latest.get(report.job_file)
        if index is not None and continues(runs[index], report):
            # An interim result can come between the signal and the last one.
            was_interrupted = (
                runs[index].document.was_interrupted or report.document.was_interrupted
            )
            runs[index] = replace(
                report, document=replace(report.document, was_interrupted=was_interrupted)
            )
        else:
            latest[report.job_file] = len(runs)
            runs.append(report)
    return runs
