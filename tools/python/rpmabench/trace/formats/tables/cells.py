# SPDX-License-Identifier: BSD-3-Clause
"""Finds how a table's rows are split into cells, and splits them."""

import csv
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rpmabench.trace.lines import Lines, Words, matching
from rpmabench.trace.records import Flags, Strings
from rpmabench.trace.request import Role

SPACES = " "
# Commas come last, as they are also found inside numbers.
DELIMITERS = [";", "\t", "|", ","]
NUMBER = r"(?i)[+-]?\d[\d.,'_ \u00a0\u202f\u2019]*(e[+-]?\d+)?|0x[\da-f]+"
# How bcc, libbpf-tools and ftrace (under iosnoop) say that their buffer overflowed.
LOSS = r"^(?:Possibly |WARNING: CPU:\s*\d+ \[)?lost (\d+) (?:samples|events)"
# Blank rows, rules, comments, and what tracers say between rows. #VALUE! is a damaged cell.
NO_ROW = (
    rf'^[\s,;|"=\x1a-]*$|^\s*#(\s|#|$)|^\s*\^C\s*$|{LOSS}'
    r"|^(Tracing|Ending tracing|Attaching \d+ probes|Detaching)[ .]"
)
QUOTED_CELL = re.compile(r'(?<![^,;|\t\n])"(?:[^"]|"")*+"(?![^,;|\t\n])')


@dataclass(frozen=True)
class Shape:
    delimiter: str
    skipped_lines: int  # before the first row
    heading_line: str  # the last of them with several cells, which may be only a title
    rows: list[list[str]]  # the first few

    @property
    def width(self) -> int:
        return len(self.rows[0])


@dataclass(frozen=True)
class Cells:
    lines: Lines
    columns: dict[Role, Strings]

    def where(self, keep: Flags) -> "Cells":
        if keep.all():
            return self
        columns = {role: column.filter(keep) for role, column in self.columns.items()}
        return Cells(self.lines.where(keep), columns)


def cells_of(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        return line.split()
    row = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])
    return [cell.strip() for cell in row]


def has_odd_quotes(text: Strings) -> Flags:
    flags: Flags = pc.count_substring(text, '"').to_numpy() % 2 == 1
    return flags


def one_row_to_a_line(block: Lines) -> Lines:
    """A line break in a quoted cell becomes a space. Blank lines keep the later lines' numbers."""
    if b'"' not in block.data or not has_odd_quotes(block.text()).any():
        return block
    marked = QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\r"), block.data.decode())
    rows = (row.replace("\r", " ") + "\n" * row.count("\r") for row in marked.split("\n"))
    return Lines.of("\n".join(rows), block.path, block.first_number)


def is_row(cells: list[str]) -> bool:
    return len(cells) >= 3 and sum(bool(re.fullmatch(NUMBER, cell)) for cell in cells) >= 2


def lost_ios(lines: Lines) -> int:
    said = lines.where(matching(lines.text(), LOSS)).text().to_pylist()
    return sum(int(n[:18]) for n in re.findall(LOSS, "".join(said), re.IGNORECASE | re.MULTILINE))


def find_shape(lines: list[str]) -> Shape | None:
    """The delimiter is the one that makes rows of most lines."""
    filled = [n for n, line in enumerate(lines) if not re.search(NO_ROW, line, re.IGNORECASE)]
    rows = {
        delimiter: [n for n in filled if is_row(cells_of(lines[n], delimiter))]
        for delimiter in [*DELIMITERS, SPACES]
    }
    delimiter = max(DELIMITERS, key=lambda candidate: len(rows[candidate]))
    if len(rows[SPACES]) > 2 * len(rows[delimiter]):
        delimiter = SPACES
    if not rows[delimiter]:
        return None
    first = rows[delimiter][0]
    above = [line for line in lines[:first] if len(re.findall(r"[^\W\d]\w*", line)) >= 3]
    above = [line for line in above if not re.match(LOSS, line, re.IGNORECASE)]
    above = [line for line in above if len(cells_of(line, delimiter)) >= 3]
    sample = [cells_of(lines[n], delimiter) for n in rows[delimiter]]
    return Shape(delimiter, first, above[-1] if above else "", sample)


def split_at_spaces(lines: Lines, width: int, columns: dict[Role, int]) -> dict[Role, Strings]:
    """A process's name may have spaces, so the columns after it count from the line's end."""
    words = Words.of(lines)
    process = columns.get(Role.PROCESS)
    is_ragged = words.count != width if process is None else words.count < width - 1
    lines.refuse(is_ragged, f"it does not have {width} columns")
    result = {}
    for role, index in columns.items():
        if process is None or index < process:
            result[role] = words.word(index)
        elif index == process:
            result[role] = words.phrase(index, index - width)
        else:
            result[role] = words.word(index - width)
    return result


def split_at_delimiter(lines: Lines, shape: Shape, columns: dict[Role, int]) -> dict[Role, Strings]:
    text = lines.text()
    if not len(lines):
        return dict.fromkeys(columns, text)
    ragged_rows: list[int] = []

    def on_ragged(row: Any) -> str:
        ragged_rows.append(row.number - 1)
        return "skip"

    size = int(np.diff(lines.offsets)[lines.chosen].sum())
    wanted = sorted({str(index) for index in columns.values()})
    if b'"' in lines.data:
        # A quote that opens a cell and is not closed would swallow the rows below.
        opens = matching(text, f'(^|[{shape.delimiter}])"')
        lines.refuse(has_odd_quotes(text) & opens, "a quote is not closed")
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.buffers()[2][:size]),
        pyarrow.csv.ReadOptions(
            column_names=[str(index) for index in range(shape.width)],
            use_threads=False,
            block_size=size + 1,
        ),
        pyarrow.csv.ParseOptions(delimiter=shape.delimiter, invalid_row_handler=on_ragged),
        pyarrow.csv.ConvertOptions(
            include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
        ),
    )
    if ragged_rows:
        cause = f"it does not have {shape.width} cells"
        if shape.delimiter == "," and re.search(r"\b\d{1,3},\d{3}\b", str(text[ragged_rows[0]])):
            cause += " (do its numbers have thousands separators?)"
        raise lines.mistake(ragged_rows[0], cause)
    return {
        role: pc.utf8_trim_whitespace(table[str(index)].combine_chunks())
        for role, index in columns.items()
    }


def split(lines: Lines, shape: Shape, columns: dict[Role, int]) -> Cells:
    if shape.delimiter != SPACES:
        return Cells(lines, split_at_delimiter(lines, shape, columns))
    heading = cells_of(shape.heading_line.lstrip("# "), SPACES)
    has_heading = Role.PROCESS in columns and len(heading) > max(columns.values())
    width = len(heading) if has_heading else min(len(row) for row in shape.rows)
    return Cells(lines, split_at_spaces(lines, width, columns))
