# SPDX-License-Identifier: BSD-3-Clause
"""One driver for each thing that is measured. This is their registry."""

from collections.abc import Mapping

from rpmabench.drivers import block, mem, perftest, rpma
from rpmabench.drivers.base import Driver, Unavailable
from rpmabench.model import point as points
from rpmabench.model.media import DEVICES
from rpmabench.model.methods import ENGINE_METHODS, Method
from rpmabench.model.point import AnySetting, Point

# By the setting "tool".
TOOLS: dict[str, Driver] = {
    "mem": mem.Mem(),
    **{driver.programs[0]: driver for driver in perftest.DRIVERS},
}
# By the setting "method", where the tool is fio.
METHODS: dict[Method, Driver] = {
    **dict.fromkeys(ENGINE_METHODS, rpma.Rpma()),
    Method.DIRECT: block.Direct(),
    Method.NVMEOF: block.Nvmeof(),
}
TOOL_NAMES = [Point.tool.default, *TOOLS]
DRIVERS = [*METHODS.values(), *TOOLS.values()]

# Those of Point, and those that a driver declares for itself.
SETTINGS: dict[str, AnySetting] = points.SETTINGS | {
    setting.name: setting for driver in DRIVERS for setting in driver.settings
}
ALIASES = {alias: name for name, setting in SETTINGS.items() for alias in setting.aliases}
# What a survey looks for on each host.
PROGRAMS = sorted({program for driver in DRIVERS for program in driver.programs})
FIO_ENGINES = sorted({kind.record.local_engine for kind in DEVICES})


def driver_of(point: Point) -> Driver:
    return TOOLS.get(point.tool) or METHODS[point.method]


def completed(given: Point, where: str) -> Point:
    """The point that a user's settings stand for. Other drivers' settings are dropped."""
    driver = driver_of(given)
    for key in given.values.keys() & SETTINGS.keys() - points.SETTINGS.keys():
        if SETTINGS[key] not in driver.settings:
            given = given.without(SETTINGS[key])
    return driver.complete(given, where)


def impossible(points: Mapping[str, Point]) -> dict[str, str]:
    """Of those that no pair could run, the cause by the id."""
    causes = {}
    for name, point in points.items():
        try:
            driver_of(point).check_point(point)
        except Unavailable as cause:
            causes[name] = str(cause)
    return causes
