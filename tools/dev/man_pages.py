# SPDX-License-Identifier: BSD-3-Clause
"""Makes the man pages from what the built program says of itself. tools/dev/man-pages runs it."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

HEAD = [
    r".\" SPDX-License-Identifier: BSD-3-Clause",
    r".\" Made by tools/dev/man-pages. Change the help texts, and run that again.",
]
NO_HYPHENS_OR_PADDING = [".nh", ".ad l"]
MANUAL = r"The manual is in \fIshare/rpmabench/docs\fR under the installation prefix."
ENGINES_DESCRIPTION = """\
A server engine exposes DRAM or persistent memory on the target. The client engine of the same
method does I/O to it over RDMA. Without allow, whoever reaches a server's port can read and write
its memory.
Run them with rpmabench fio. Of fio's own options, a server takes its memory from filename (malloc
for DRAM, a Device DAX, or a file), and its range there from offset and size."""


def printed(*command: str) -> str:
    """So wide that argparse wraps nothing, which its versions do differently."""
    variables = os.environ | {"COLUMNS": "10000", "NO_COLOR": "1", "PYTHON_COLORS": "0"}
    return subprocess.run(
        command, env=variables, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def roff(text: str) -> str:
    """One line that is only text."""
    for plain, escaped in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")):
        text = text.replace(plain, escaped)
    text = re.sub(r"[^ -}]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return rf"\&{text}" if text.startswith(".") else text


def item(term: str) -> list[str]:
    return [".TP", rf"\fB{roff(term)}\fR"]


def usage(block: str) -> Iterator[str]:
    for form in re.split(r"\s+(?=rpmabench )", block)[1:]:
        yield from (".br", rf"\fB{roff(' '.join(form.replace(' [-h]', '').split()))}\fR")


def example(block: str) -> Iterator[str]:
    yield from (".PP", "Example:", ".RS")
    for line in block.splitlines()[1:]:
        yield from (".br", roff(line.strip()))
    yield ".RE"


def entries(block: str) -> Iterator[str]:
    """Terms are indented by two spaces. A description follows its term, or is indented more."""
    for line in block.splitlines():
        if entry := re.fullmatch(r"  (\S.*?)(?:  +(.*))?", line):
            if entry[1] != "-h, --help":
                yield from item(entry[1])
                yield from [roff(entry[2])] if entry[2] else []
        elif line.startswith(" "):
            yield from [".br"] if line.lstrip().startswith("--") else []
            yield roff(line.strip())


def paragraph(block: str) -> list[str]:
    return [".PP", *map(roff, block.splitlines())]


def from_help(text: str) -> Iterator[str]:
    for block in text.strip().split("\n\n"):
        if block.lower().startswith("usage:"):
            yield from usage(block)
        elif block.startswith("Example:"):
            yield from example(block)
        elif re.search(r"(?m)^  \S", block):
            yield from entries(block)
        else:
            yield from paragraph(block)


def command_page(program: str) -> Iterator[str]:
    synopsis, _, description = printed(program, "--help").partition("\n\n")
    yield from (*HEAD, ".TH RPMABENCH 1", *NO_HYPHENS_OR_PADDING, ".SH NAME")
    yield r"rpmabench \- benchmark for remote persistent memory over RDMA"
    yield from (".SH SYNOPSIS", *usage(synopsis), ".br", r"\fBrpmabench \-\-help | \-\-version\fR")
    yield from (".SH DESCRIPTION", *from_help(description), ".SH COMMANDS")
    for command in re.findall(r"(?m)^  (\w+)  +\w", description):
        yield from (f".SS {command}", *from_help(printed(program, command, "--help")))
    yield from (".SH SEE ALSO", r".BR rpmabench\-engines (7),", ".BR fio (1).", MANUAL)


def engine_option(text: str) -> Iterator[str]:
    """From fio's --enghelp=ENGINE,OPTION."""
    name, _, description = text.strip().splitlines()[0].partition(": ")
    values = re.findall(r"(?m)^ *(?:valid values)?: (\S+) *(.*)", text)
    yield from item(f"{name}={'|'.join(value for value, _ in values) or 'VALUE'}")
    yield roff(f"{description}.")
    default = re.search(r"(?m)^ *default: (.*)", text)
    if default and default[1] != "no default":
        yield roff(f"Default: {default[1]}.")
    if values:
        yield ".RS"
        for value, meaning in values:
            yield from (*item(value), roff(f"{meaning}."))
        yield ".RE"


def engines_page(program: str) -> Iterator[str]:
    plugins = Path(program).parent.parent / "lib" / "rpmabench"
    engines = sorted(link.name for link in plugins.iterdir() if link.match("*_*"))
    yield from (*HEAD, r".TH RPMABENCH\-ENGINES 7", *NO_HYPHENS_OR_PADDING, ".SH NAME")
    yield from (r"rpmabench\-engines \- fio engines for durable writes over RDMA", ".SH SYNOPSIS")
    for engine in engines:
        yield from (".br", rf"\fBioengine={engine}\fR")
    yield from (".SH DESCRIPTION", *paragraph(ENGINES_DESCRIPTION), ".SH OPTIONS")
    # The engines share one table.
    ask = f"--enghelp={engines[0]}"
    for option in re.findall(r"(?m)^(\w+) *:", printed(program, "fio", ask)):
        yield from engine_option(printed(program, "fio", f"{ask},{option}"))
    yield from (".SH SEE ALSO", ".BR rpmabench (1),", ".BR fio (1).", MANUAL)


def main(program: str, folder: str) -> None:
    for name, page in (("rpmabench.1", command_page), ("rpmabench-engines.7", engines_page)):
        (Path(folder) / name).write_text("\n".join(page(program)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
