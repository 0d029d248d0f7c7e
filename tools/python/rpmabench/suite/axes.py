# SPDX-License-Identifier: BSD-3-Clause
"""An axis of a suite, and what the command line makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rpmabench.drivers import SETTINGS
from rpmabench.model.suite import X
from rpmabench.suite.settings import Given
from rpmabench.util import inputs


@dataclass(frozen=True)
class Tick:
    """One value of an axis."""

    x: X
    name: str
    settings: Given


def tick_of(option: str, settings: Given) -> Tick:
    """Of one setting, which the user called option."""
    ((key, x),) = settings.items()
    if isinstance(x, str):
        name = Path(x).stem if key in SETTINGS and SETTINGS[key].folder else str(x)
        return Tick(name, f"{option}={name}", settings)
    name = inputs.size_text(int(x)) if key.endswith("_bytes") else str(x)
    return Tick(x, f"{option}={name}", settings)


@dataclass(frozen=True)
class Axis:
    # The setting that it varies, or else its name.
    key: str
    ticks: list[Tick]

    def sets(self, key: str) -> bool:
        return any(key in tick.settings for tick in self.ticks)

    def tables_with(self, key: str, wanted: Tick) -> list[Tick]:
        """Its named tables that have the value. If none has, each gets it, and its name says so."""
        if found := [t for t in self.ticks if t.settings.get(key) == wanted.settings[key]]:
            return found
        for tick in self.ticks:
            name, settings = f"{tick.name} ({wanted.name})", tick.settings | wanted.settings
            if key in tick.settings and all(settings != other.settings for other in found):
                found.append(Tick(name, name, settings))
        return found

    def only_at(self, key: str, wanted: Sequence[Tick]) -> "Axis":
        """With these values of a setting in the place of its own, if it has any."""
        if not self.sets(key):
            return self
        if self.key.lower() == key.lower() and all(len(t.settings) == 1 for t in self.ticks):
            return replace(self, ticks=list(wanted))
        tables = [table for tick in wanted for table in self.tables_with(key, tick)]
        return replace(self, ticks=[*tables, *(t for t in self.ticks if key not in t.settings)])
