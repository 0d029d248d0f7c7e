# SPDX-License-Identifier: BSD-3-Clause
"""Columns of text as numbers. A cell that is none is refused, with its line and the cause."""

import re
from bisect import bisect_left
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rpmabench.trace.lines import Lines, matching
from rpmabench.trace.records import Floats, Ints, Strings

MAX_BYTES = 1 << 62
THOUSANDS = "^[1-9][0-9]{0,2}([,.'_ \u00a0\u202f\u2019][0-9]{3})+([.,][0-9]{1,2})?$"
THOUSANDS_CAUSE = "has a thousands separator (save numbers without them)"
ROUNDED = r"^\d([.,]\d{1,5})?e\+?(09|1\d)$"
ROUNDED_CAUSE = "has an exponent (save numbers with all their digits)"
DATE = r"^\d{4}-\d\d-\d\d[ T]\d\d:"
WANTED = {pa.int64(): "a whole number", pa.float64(): "a number"}


def cast(column: Strings, kind: Any) -> Any:
    """None if some cell is not of that kind."""
    try:
        return pc.cast(column, kind)
    except pa.ArrowInvalid:
        return None


def parsed(cells: Strings, plain: Strings, kind: Any, lines: Lines, name: str) -> Any:
    """plain has the cells as pyarrow would have them. A refusal quotes the cell itself."""
    if (values := cast(plain, kind)) is not None:
        return values
    index = bisect_left(range(len(plain)), True, key=lambda n: cast(plain[: n + 1], kind) is None)
    cell = cells[index].as_py()
    cause = f"is not {WANTED.get(kind, 'an ISO 8601 date')}"
    if re.match(THOUSANDS, re.sub(r"\.\d{4,}$", "", cell)):
        cause = THOUSANDS_CAUSE
    elif re.fullmatch(r"(?i)[\d.,]+e\+?\d+", cell):
        cause = ROUNDED_CAUSE
    raise lines.mistake(index, f"its {name} {cell[:40]!r} {cause}")


def whole(column: Strings, lines: Lines, name: str, unit: int = 1) -> Ints:
    """Times the unit. 4096, 4096.0, +4096 and 0x1000 are the same; 4.000 could be two numbers."""
    if (values := cast(column, pa.int64())) is None:
        plain = pc.replace_substring_regex(column, r"^\+|[.,]0+$", "")
        plain = pc.if_else(matching(column, THOUSANDS), column, plain)
        values = parsed(column, plain, pa.int64(), lines, name)
    result: Ints = values.to_numpy()
    lines.refuse((result < 0) | (result >= MAX_BYTES // unit), f"its {name} is out of range")
    return result * unit


def real(column: Strings, lines: Lines, name: str) -> Floats:
    """With a decimal point or a decimal comma."""
    if (values := cast(column, pa.float64())) is None:
        values = parsed(column, pc.replace_substring(column, ",", "."), pa.float64(), lines, name)
    result: Floats = values.to_numpy()
    lines.refuse(~np.isfinite(result), f"its {name} is not a number")
    return result


def dates_s(column: Strings, lines: Lines) -> Floats:
    """ISO 8601 dates with times, as seconds."""
    has_zone = matching(column[:1], r":.*(z|[+-][\d:]+)$").any()
    dates = parsed(column, column, pa.timestamp("ns", "UTC" if has_zone else None), lines, "time")
    result: Floats = dates.cast(pa.int64()).to_numpy() / 1e9
    return result
