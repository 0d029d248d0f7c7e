# SPDX-License-Identifier: BSD-3-Clause
"""Tables for a terminal, and for Markdown."""

import re
from collections.abc import Collection, Iterable, Sequence

Row = Sequence[str]


def text_table(rows: Iterable[Row], right_aligned: Collection[int] = ()) -> str:
    """The heading is the first row. right_aligned holds the numbers of columns, from 0."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [
            cell.rjust(width) if column in right_aligned else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def markdown_text(text: str) -> str:
    """Text that stays text in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|&~#@$!])", r"\\\1", " ".join(text.split()))


def markdown_table(rows: Iterable[Row]) -> str:
    """The heading is the first row."""
    heading, *body = ([markdown_text(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body])
