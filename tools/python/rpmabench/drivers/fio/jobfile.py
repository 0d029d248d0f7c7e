# SPDX-License-Identifier: BSD-3-Clause
"""fio's job files: filling in a template, and reading back what a job file asks for."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from string import Template

from rpmabench.drivers.fio import numbers
from rpmabench.util import places

# fio's other names for the options that we read.
ALIASES = {
    "readwrite": "rw",
    "blocksize": "bs",
    "blocksize_range": "bsrange",
    "timeout": "runtime",
    "wait_for_previous": "stonewall",
    "iodepth_batch_submit": "iodepth_batch",
    "iodepth_batch_complete": "iodepth_batch_complete_min",
}
FILELESS_ENGINES = ("cpuio", "null")
SECTION = re.compile(r"\s*\[(.*)\]")


@dataclass(frozen=True)
class Job:
    """One section, with the options that it inherits. A value that fio must work out is None."""

    name: str
    options: Mapping[str, str]

    def text(self, option: str, default: str = "") -> str:
        return self.options.get(option, default)

    def whole(self, option: str, default: int) -> int | None:
        """fio reads counts as it reads sizes, so a depth may be 1k."""
        return self.size_bytes(option, str(default))

    def is_on(self, option: str) -> bool:
        return bool(self.whole(option, 0))

    def seconds(self, option: str) -> float | None:
        return numbers.seconds(self.text(option, "0"))

    def size_bytes(self, option: str, default: str = "") -> int | None:
        return numbers.size_bytes(self.text(option, default), self.text("kb_base"))

    @property
    def engine(self) -> str:
        """The engine that does the I/O."""
        return self.text("streams_engine") or self.text("ioengine", "psync")


def without_comment(line: str) -> str:
    return re.split("[#;]", line, maxsplit=1)[0].strip()


def parse(text: str) -> list[Job]:
    """A section whose name starts with "global" gives its options to the jobs that follow it."""
    inherited: dict[str, str] = {}
    current = inherited
    jobs = []
    for line in filter(None, map(without_comment, text.splitlines())):
        if section := SECTION.match(line):
            current = inherited if section[1].startswith("global") else dict(inherited)
            if current is not inherited:
                jobs.append(Job(section[1], current))
        else:
            key, equals, value = (part.strip() for part in line.partition("="))
            current[ALIASES.get(key, key)] = value if equals else "1"
    return jobs


def variables_in(text: str) -> set[str]:
    lines = "\n".join(map(without_comment, text.splitlines()))
    return set(re.findall(r"\$\{([^}]*)\}", lines))


def option_lines(options: Mapping[str, object]) -> list[str]:
    return [f"{key}={value}" for key, value in options.items()]


def render(template: str, variables: Mapping[str, object], options: Mapping[str, object]) -> str:
    """A template with its variables filled in, and more options for its last job."""
    lines = [line for line in template.splitlines() if not line.startswith(("#", ";"))]
    text = "\n".join([*lines, *option_lines(options)]).strip() + "\n"
    return Template(text).safe_substitute(variables)


def with_options(text: str, jobs: Collection[str], options: Mapping[str, object]) -> str:
    """A job file with more options at the end of each of the named jobs."""
    lines: list[str] = []
    waiting: list[str] = []
    for line in text.splitlines():
        if section := SECTION.match(without_comment(line)):
            lines += waiting
            waiting = option_lines(options) if section[1] in jobs else []
        lines.append(line)
    return "\n".join([*lines, *waiting, ""])


def render_client(
    template: str, variables: Mapping[str, object], options: Mapping[str, object]
) -> str:
    """Each job that reaches the memory gets the options, which others' engines may not know."""
    text = render(template, variables, {})
    working = [job.name for job in parse(text) if job.engine not in FILELESS_ENGINES]
    return with_options(text, working, options)


@cache
def shipped(name: str) -> str:
    return (places.JOBS / "templates" / f"{name}.fio").read_text()
