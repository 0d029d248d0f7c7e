# SPDX-License-Identifier: BSD-3-Clause
"""JSON that is checked as it is read, so that only a fault of the file is called damage."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

E = TypeVar("E", bound=Enum)
Scalar = bool | int | float | str


class Damaged(Exception):
    """A file is missing, cut short, or not what its tool prints."""


@dataclass(frozen=True, slots=True)
class Node:
    """A value in a JSON document, and the keys that lead to it."""

    value: Any
    place: str = ""

    def wrong(self, wanted: str) -> Damaged:
        return Damaged(f"{self.place or 'it'} is not {wanted}")

    def table(self) -> dict[str, Any]:
        if not isinstance(self.value, dict):
            raise self.wrong("a table")
        return self.value

    def __contains__(self, key: str) -> bool:
        return self.table().get(key) is not None

    def __getitem__(self, key: str) -> "Node":
        if key not in self:
            raise Damaged(f"{self.place or 'it'} lacks '{key}'")
        return self.get(key, None)

    def get(self, key: str, default: object) -> "Node":
        value = self.table().get(key)
        return Node(default if value is None else value, f"{self.place}.{key}".lstrip("."))

    def items(self) -> Iterator[tuple[str, "Node"]]:
        """Leaves out what is null."""
        return ((key, self[key]) for key in self.table() if key in self)

    def elements(self) -> list["Node"]:
        if not isinstance(self.value, list):
            raise self.wrong("a list")
        return [Node(item, f"{self.place}[{index}]") for index, item in enumerate(self.value)]

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.wrong("text")
        return self.value

    def texts(self) -> dict[str, str]:
        return {key: str(item.scalar()) for key, item in self.items()}

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.wrong("true or false")
        return self.value

    def whole(self) -> int:
        if not isinstance(self.value, int):
            raise self.wrong("a whole number")
        return self.value

    def number(self) -> float:
        """A whole number stays one."""
        if not isinstance(self.value, int | float):
            raise self.wrong("a number")
        return self.value

    def measured(self, key: str) -> float | None:
        """Tools print 0, NaN or nothing for what they did not measure."""
        number = self.get(key, 0).number()
        return number if 0 < number < math.inf else None

    def scalar(self) -> Scalar:
        if not isinstance(self.value, bool | int | float | str):
            raise self.wrong("a single value")
        return self.value

    def member(self, kind: type[E]) -> E:
        try:
            return kind(self.scalar())
        except ValueError:
            raise self.wrong(f"one of {', '.join(str(m.value) for m in kind)}") from None


def unreadable(error: OSError) -> Damaged:
    return Damaged(f"it cannot be read: {error.strerror}")


def read_text(path: Path) -> str:
    """What a tool printed. A stray byte in its messages is no damage."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise unreadable(error) from error


def read_json(path: Path) -> Node:
    try:
        return parse(path.read_bytes())
    except OSError as error:
        raise unreadable(error) from error


def parse(text: str | bytes) -> Node:
    try:
        return Node(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise Damaged(f"it is not complete JSON ({error})") from error
