# SPDX-License-Identifier: BSD-3-Clause
"""The values that people type, such as sizes and times, and the errors for their mistakes."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path

FORMAT = 1
NUMBER = r"(\d+(?:\.\d+)?|\.\d+)\s*"

SIZE_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class InputError(Exception):
    """Wrong usage or bad input: exit status 2."""


class CheckFailed(Exception):
    """The measurement or a check failed: exit status 1."""


def suggest(word: str, valid: Iterable[str]) -> str:
    valid = list(valid)
    nearest = difflib.get_close_matches(word, valid, n=1, cutoff=0.5 if len(valid) <= 12 else 0)
    return f"did you mean '{nearest[0]}'?" if nearest else f"use one of: {', '.join(valid)}"


def choose(value: object, valid: Iterable[str], where: str) -> str:
    """The valid word that a value spells, in any letter case."""
    words = {word.lower(): word for word in valid}
    text = str(value).strip()
    if text.lower() not in words:
        raise InputError(f"{where}: '{text}' is not known; {suggest(text, words.values())}")
    return words[text.lower()]


def check_format(version: object, path: Path) -> None:
    if str(version) != str(FORMAT):
        raise InputError(
            f"{path}: has format {version!r}, and this reads {FORMAT}; upgrade rpmabench"
        )


def text(value: object, where: str) -> str:
    if isinstance(value, dict | list) or "\0" in str(value):
        raise InputError(f"{where}: must be one value, such as a word in quotes")
    return str(int(value) if isinstance(value, bool) else value)


def whole(value: object, where: str, least: int, most: int) -> int:
    digits = text(value, where).strip()
    if not re.fullmatch(r"[0-9]{1,18}", digits) or not least <= int(digits) <= most:
        raise InputError(f"{where}: '{digits}' is not a whole number from {least} to {most}")
    return int(digits)


def size_bytes(value: object, where: str) -> int:
    """4k, 4K, 4KB, 4KiB and 4096 are all the same."""
    match = re.fullmatch(NUMBER + r"(?:([kmgt])i?)?b?", text(value, where).strip().lower())
    size = float(match[1]) * SIZE_UNITS[match[2] or ""] if match else 0.0
    if not 1 <= size <= 2**50 or size != int(size):
        raise InputError(f"{where}: '{value}' is not a size; write it as 4096, 4k or 4KiB")
    return int(size)


def seconds(value: object, where: str) -> float:
    units = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
    match = re.fullmatch(NUMBER + "(ms|s|min|m|h)?", text(value, where).strip().lower())
    if not match:
        raise InputError(f"{where}: '{value}' is not a time; write it as 60, 60s, 500ms or 5min")
    return round(float(match[1]) * units[match[2] or "s"], 3)


def percent(value: str, where: str) -> float:
    if not (match := re.fullmatch(NUMBER + "%?", value.strip())):
        raise InputError(f"{where}: '{value}' is not a percentage; write it as 2 or 0.5%")
    return float(match[1])


def size_text(size: int) -> str:
    for shift, unit in ((30, "G"), (20, "M"), (10, "K")):
        if size >= 1 << shift and size * 2 % (1 << shift) == 0:
            return f"{size / (1 << shift):g}{unit}"
    return str(size)


def round_up(number: int, multiple: int) -> int:
    return (number + multiple - 1) // multiple * multiple
