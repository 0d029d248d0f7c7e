# SPDX-License-Identifier: BSD-3-Clause
"""The jobs of one run, each with the options that it had, as far as the JSON tells them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rpmabench.drivers.fio.jobfile import Job
from rpmabench.results.plain_fio.entries import Entry
from rpmabench.results.plain_fio.runs import Report, Server, is_group

# Among the values that an option may have had: it was not given.
UNSET = ""

Choices = dict[str, list[str]]


@dataclass(frozen=True)
class ReportedJob:
    # Its clones, on all servers.
    entries: list[Entry]
    # The options that surely held.
    sure: Job
    # The others, with the values that each may have had.
    open: Choices
    # fio printed none of its own options, and these could overrule any global one.
    is_blind: bool
    # It is not the last job, so a [global] section may have come after it.
    may_precede_globals: bool

    @property
    def first(self) -> Entry:
        return self.entries[0]

    @property
    def servers(self) -> Counter[Server]:
        return Counter(entry.server for entry in self.entries)

    @property
    def directions(self) -> set[str]:
        return {way for entry in self.entries for way in entry.traffic}

    def choices(self, option: str, default: str = UNSET) -> list[str]:
        given = self.open.get(option, [self.sure.text(option)])
        return list(dict.fromkeys(value or default for value in given))

    def may_have(self, *options: str) -> bool:
        return any(set(self.choices(option, "0")) - {"0"} for option in options)

    def may_not_inherit(self, option: str) -> bool:
        return self.may_precede_globals and option not in self.first.options

    @property
    def verifies_afterwards(self) -> bool:
        """Its reads are a phase of their own, that checks what it wrote."""
        patterns = {pattern.partition(":")[0] for pattern in self.choices("rw")}
        is_writer = patterns <= {"write", "randwrite"} and self.directions == {"read", "write"}
        return is_writer and self.may_have("verify") and not self.may_have("verify_backlog")


def once(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """A client gets the global options again with each server's each report."""
    for count in range(1, len(pairs) // 2 + 1):
        if len(pairs) % count == 0 and pairs == pairs[:count] * (len(pairs) // count):
            return pairs[:count]
    return pairs


def global_choices(pairs: list[tuple[str, str]], is_last: bool, is_mingled: bool) -> Choices:
    """fio prints all [global] sections as one list, and a job has only those before it.

    A second value for an option shows that another section may have begun. is_mingled says that
    the list is of several servers, which may have had different job files.
    """
    choices: Choices = {}
    has_turned = False
    for key, value in once(pairs):
        has_turned |= value not in choices.get(key, [value])
        values = choices.setdefault(key, [UNSET] if has_turned else [])
        if value not in values:
            values.append(value)
    if has_turned and is_mingled:
        return {key: list(dict.fromkeys([UNSET, *values])) for key, values in choices.items()}
    return {key: [value] for key, value in pairs} if is_last else choices


def blind_entries(report: Report) -> Iterator[bool]:
    """A client looks for a job's options under its thread's number, and a server files them under
    the entry's. The two part at the first entry that stands for several threads."""
    prints_options = any(report.shared.values()) or any(e.options for e in report.entries)
    parted: set[Server] = set()
    for entry in report.entries:
        yield not entry.options and (entry.server in parted or not prints_options)
        if entry.hostname and (entry.busy_threads() is None or is_group(entry)):
            parted.add(entry.server)


def jobs_of(report: Report) -> list[ReportedJob]:
    """Clones that fio reported apart are one job, and so is the same job on several servers."""
    clones: dict[str, list[Entry]] = defaultdict(list)
    blind: dict[str, bool] = {}
    last: dict[Server, str] = {}
    for entry, is_blind in zip(report.entries, blind_entries(report), strict=True):
        key = repr((entry.name, entry.group, entry.options, once(report.shared_on(entry.server))))
        clones[key].append(entry)
        blind.setdefault(key, is_blind)
        last[entry.server] = key
    jobs = []
    for key, entries in clones.items():
        first = entries[0]
        is_last = last[first.server] == key
        is_mingled = len(last) > len(report.shared) and len(clones) > 1
        choices = global_choices(report.shared_on(first.server), is_last, is_mingled)
        choices |= {option: [value] for option, value in first.options.items()}
        sure = {k: values[0] for k, values in choices.items() if len(values) == 1}
        sure = {} if blind[key] else sure
        rest = {option: values for option, values in choices.items() if option not in sure}
        jobs.append(ReportedJob(entries, Job(first.name, sure), rest, blind[key], not is_last))
    return jobs
