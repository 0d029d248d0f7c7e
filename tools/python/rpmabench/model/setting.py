# SPDX-License-Identifier: BSD-3-Clause
"""What a setting is. model/point.py declares most, and a driver may declare its own."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, Flag, StrEnum, auto
from functools import partial
from typing import Generic, Protocol, Self, TypeVar, overload

from rpmabench.util import inputs

Value = int | float | str
T = TypeVar("T", bound=Value)
Default = TypeVar("Default")
E = TypeVar("E", bound=StrEnum)
Reader = Callable[[object, str], T]


class Job(Flag):
    """The job files that get a setting as the fio option of the same name."""

    NEITHER = 0
    CLIENT = auto()
    SERVER = auto()
    BOTH = CLIENT | SERVER


class Shown(Enum):
    """When a point's description, and so its id, names a setting as KEY=VALUE."""

    ALWAYS = auto()
    UNLESS_DEFAULT = auto()
    NEVER = auto()


class HasValues(Protocol):
    @property
    def values(self) -> Mapping[str, Value]: ...


@dataclass(eq=False)
class Setting(Generic[T, Default]):
    """Read from a point, it gives that point's value. Read from the class, it gives itself.

    A point's id is a hash of its values, and a value that equals the default is left out of them.
    So a new setting changes no id, as long as its default is what happened before it existed.
    """

    # Checks what a user wrote. None for a setting that only the expansion of a suite gives.
    read: Reader[T] | None
    default: Default
    # What a stored value must be. None for a value that only fio can check.
    kind: type[T] | None
    aliases: tuple[str, ...] = ()
    job: Job = Job.NEITHER
    shown: Shown = Shown.ALWAYS
    # The value names a file: the user's, or one in this folder of jobs/.
    folder: str = ""
    # Format 1 has it in a point even at its default. No new setting may ask for that.
    spelt_out: bool = False
    name: str = field(init=False)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def of(self, point: HasValues) -> T | Default:
        return point.values.get(self.name, self.default)  # type: ignore[return-value]

    @overload
    def __get__(self, point: None, owner: type) -> Self: ...

    @overload
    def __get__(self, point: HasValues, owner: type) -> T | Default: ...

    def __get__(self, point: HasValues | None, owner: type) -> Self | T | Default:
        if point is None:
            return self
        return point.values.get(self.name, self.default)  # type: ignore[return-value]


def own_setting(
    name: str, read: Reader[T], default: Default, aliases: tuple[str, ...] = ()
) -> Setting[T, Default]:
    """A setting that a tool's driver declares in its own file, and reads with `SETTING.of(point)`.

    fio's drivers have theirs in Point, as they give fio each key that Point does not know.
    """
    setting = Setting(read, default, None, aliases)
    setting.name = name
    return setting


def one_of(words: Iterable[str]) -> Reader[str]:
    valid = list(words)
    return lambda value, where: inputs.choose(inputs.text(value, where), valid, where)


def member_of(kind: type[E]) -> Reader[E]:
    word = one_of(member.value for member in kind)
    return lambda value, where: kind(word(value, where))


def between(least: int, most: int) -> Reader[int]:
    return partial(inputs.whole, least=least, most=most)


def read_flag(value: object, where: str) -> bool:
    if not isinstance(value, bool):
        raise inputs.InputError(f"{where}: write true or false")
    return value


def fio_value(value: object, where: str) -> Value:
    """The value of a fio option, which must stay one value in a job file."""
    words = inputs.text(value, where).strip()
    if re.search(r"[\x00-\x1f;#$]", words):
        raise inputs.InputError(f"{where}: a job file cannot hold '$', '#', ';' or a line break")
    return int(words) if re.fullmatch("0|[1-9][0-9]{0,17}", words) else words
