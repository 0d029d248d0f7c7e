# SPDX-License-Identifier: BSD-3-Clause
"""Sizes, counts and times as fio reads them, which is not always as they look.

fio reads the number that a value starts with, and looks for a unit straight after the first run of
decimal digits. It ignores all else, so 1.5k is 1, and so is 0x1k. None is a value that only fio
can work out: a share of the device, a number of zones, arithmetic, or several values.
"""

import re

NUMBER = re.compile(r"\+?(?:(0x[0-9a-f]+)|([0-9]+))")
DIGITS = "+0123456789"
NOT_ONE_VALUE = re.compile(r"[-,:$%]|z$")
POWERS = {"k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
TIME_UNITS_US = {"s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": 86400 * 10**6}
MAX_DIGITS = 19


def number_and_unit(text: str) -> tuple[int, str] | None:
    text = text.strip().lower()
    match = NUMBER.match(text)
    if not match or NOT_ONE_VALUE.search(text) or len(match[0]) > MAX_DIGITS:
        return None
    return int(match[1], 16) if match[1] else int(match[2]), text.lstrip(DIGITS)


def size_bytes(text: str, kb_base: str = "") -> int | None:
    """4k, 4KB and 4Ki are 4096, and only 4KiB is 4000. kb_base=1000 swaps the two."""
    if not (parts := number_and_unit(text)):
        return None
    number, unit = parts
    is_decimal = (unit[1:3] == "ib") != (kb_base == "1000")
    return int(number * (1000 if is_decimal else 1024) ** POWERS.get(unit[:1], 0))


def seconds(text: str) -> float | None:
    """Of an option such as runtime. A unit that fio does not know, as in 2min, means µs."""
    if not (parts := number_and_unit(text)):
        return None
    number, unit = parts
    if not unit[:1].isalpha():
        return float(number)
    return number * (1000 if unit.startswith("ms") else TIME_UNITS_US.get(unit, 1)) / 10**6
