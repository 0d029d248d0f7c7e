# SPDX-License-Identifier: BSD-3-Clause
"""Finds a setting of the command line that no point takes, so that none is dropped in silence."""

from collections.abc import Iterable, Mapping

from rpmabench import drivers
from rpmabench.drivers import SETTINGS, driver_of
from rpmabench.model.point import Point
from rpmabench.model.setting import Value
from rpmabench.util.inputs import InputError


def as_it_will_run(given: Point) -> Point:
    return driver_of(given).foreseen(drivers.completed(given, ""))


def is_default(key: str, value: Value) -> bool:
    return key in SETTINGS and SETTINGS[key].default == value


def takes(given: Point, key: str) -> bool:
    """The point will run with that value, or would be another point without it."""
    driver, value = driver_of(given), given.values[key]
    if (answer := driver.takes(given, key)) is not None:
        return answer
    point = as_it_will_run(given)
    if point.values.get(key) == value:
        return True
    if key not in point.values and is_default(key, value):
        return SETTINGS[key] in driver.settings
    try:
        other = as_it_will_run(Point({k: v for k, v in given.values.items() if k != key}))
    except InputError:
        return True
    return (point, point.wishes) != (other, other.wishes)


class Untaken:
    """What the command line asked for, less what the points so far have taken."""

    def __init__(self) -> None:
        # By setting: the option that gave it, and its values.
        self.wanted: dict[tuple[str, str], set[Value]] = {}
        # By setting: the name of a point that was given it.
        self.passed_over: dict[str, str] = {}

    def expect(self, option: str, key: str, values: Iterable[Value]) -> None:
        """A default beside other values proves nothing, as a point has that anyway."""
        given = set(values)
        self.wanted[option, key] = {v for v in given if not is_default(key, v)} or given

    def expect_each(self, option: str, settings: Mapping[str, Value]) -> None:
        for key, value in settings.items():
            self.expect(option, key, [value])

    def offer(self, given: Point) -> None:
        for (option, key), values in list(self.wanted.items()):
            if given.values.get(key) not in values:
                continue
            if takes(given, key):
                del self.wanted[option, key]
            elif key not in self.passed_over:
                self.passed_over[key] = as_it_will_run(given).description

    def refuse(self) -> None:
        for option, key in self.wanted:
            cause = "--sweep sets it for each point"
            if example := self.passed_over.get(key):
                cause = f"it changes nothing in a point such as '{example}'"
            raise InputError(
                f"{option}: no point takes '{key}': {cause}. Remove it, or choose points that "
                "take it; docs/suites.md says which do"
            )
