# SPDX-License-Identifier: BSD-3-Clause
"""Units and digits that suit the values."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rpmabench.util import inputs


class Unit(NamedTuple):
    name: str
    # In the metric's own unit.
    size: float


MICROSECONDS = Unit("µs", 1)
# For counts, such as IOPS.
THOUSANDS = Unit("thousands", 1e3)
# Each is used from its own size up.
SCALES = {
    "µs": [MICROSECONDS, Unit("ms", 1e3), Unit("s", 1e6)],
    "ns": [Unit("ns", 1)],
    "Gb/s": [Unit("Mb/s", 1e-3), Unit("Gb/s", 1)],
    "GB/s": [Unit("MB/s", 1e-3), Unit("GB/s", 1)],
}


def suited(own: str, values: Iterable[float]) -> Unit:
    """One unit for values that stand together, by the middle of their range."""
    scale = SCALES.get(own, [Unit(own, 1)])
    positive = [value for value in values if value > 0] or [1]
    middle = math.sqrt(min(positive)) * math.sqrt(max(positive))
    return next((unit for unit in reversed(scale) if middle >= unit.size), scale[0])


def rounded(value: float, significant: int = 3) -> float:
    return float(f"{value:.{significant}g}")


def decimals(value: float) -> int:
    """For three significant digits."""
    return min(max(0, 2 - math.floor(math.log10(abs(rounded(value))))), 6) if value else 0


def digits(value: float) -> str:
    return f"{value:,.{decimals(value)}f}"


def quantity(value: float, own: str) -> str:
    unit = suited(own, [abs(value)])
    return f"{digits(value / unit.size)} {unit.name}".strip()


def latency(us: float) -> str:
    return quantity(us, MICROSECONDS.name)


def rough_latency(us: float) -> str:
    """Of a value from a coarse histogram."""
    return exact_latency(rounded(us, 2))


def exact_latency(us: float) -> str:
    """Of a value that a user gave."""
    unit = suited(MICROSECONDS.name, [us])
    return f"{us / unit.size:.10g} {unit.name}"


def size(size_bytes: int) -> str:
    text = inputs.size_text(size_bytes)
    return f"{text} B" if text[-1].isdigit() else f"{text[:-1]} {text[-1]}iB"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}" if count == 1 else f"{count:,} {thing}s"


def listed(words: Sequence[str], joint: str = "and") -> str:
    """Words that hold commas themselves are parted by semicolons."""
    if len(words) < 2:
        return "".join(words)
    if any(", " in word for word in words):
        return "; ".join(words[:-1]) + f"; {joint} {words[-1]}"
    return f"{', '.join(words[:-1])} {joint} {words[-1]}"


def named(names: Sequence[str], joint: str = "and") -> str:
    """As listed(), with quotes around a name that holds a comma."""
    *others, last = [f"“{name}”" if "," in name else name for name in names]
    return f"{', '.join(others)} {joint} {last}" if others else last


def with_margin(value: float, margin: float | None) -> str:
    """The margin has the value's decimals, or up to two more for both if it would round to 0."""
    places = decimals(value)
    if not margin:
        return digits(value)
    places = max(places, min(places + 2, decimals(margin) - 2))
    return f"{value:,.{places}f} ± {margin:,.{places}f}"


def shared(own: str, values: Sequence[float]) -> Unit | None:
    """One unit for a table. None if its values lie so far apart that each needs its own."""
    positive = [value for value in values if value > 0]
    if not own and max(positive, default=0) >= 10 * THOUSANDS.size:
        return THOUSANDS
    if own not in SCALES or not positive:
        return Unit(own, 1)
    small, large = suited(own, [min(positive)]), suited(own, [max(positive)])
    if small == large or min(positive) >= large.size / 10:
        return large
    return small if max(positive) < 10_000 * small.size else None
