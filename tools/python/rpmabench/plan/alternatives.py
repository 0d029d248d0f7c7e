# SPDX-License-Identifier: BSD-3-Clause
"""What a pair could run, when it can run nothing of what it was asked."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Unavailable
from rpmabench.hosts.steps import Planner
from rpmabench.model.rig import Rig
from rpmabench.model.suite import Suite
from rpmabench.suite import suite_file
from rpmabench.util import places
from rpmabench.util.inputs import InputError

# Gives the suite again, with more settings.
Expand = Callable[[Mapping[str, str]], Suite]

# The smallest changes come first.
CHANGES = (
    {"targets": "1"},
    {"method": "gpspm"},
    {"memory": "pmem"},
    {"memory": "dram"},
    {"memory": "dram", "targets": "1"},
)


def runnable(suite: Suite, rig: Rig) -> int:
    planner, count = Planner(rig, Path(), 0, bool(suite.reference)), 0
    for name, point in suite.points.items():
        if rig.pair.initiators or not driver_of(point).needs_link:
            with suppress(Unavailable):
                planner.prepare(name, point)
                count += 1
    return count


def with_changes(expand: Expand, rig: Rig) -> Iterator[str]:
    for change in CHANGES:
        with suppress(InputError):  # the suite's points take no such setting
            suite = expand(change)
            if count := runnable(suite, rig):
                flags = shlex.join(w for item in change.items() for w in ("--set", "=".join(item)))
                yield f"With {flags} and a new --out, {count} of {len(suite.points)} would run."


def other_suites(rig: Rig) -> list[str]:
    names, choices = [], suite_file.Choices(quick=True, stand_in=suite_file.stand_in_for(rig.pair))
    for path in sorted((places.JOBS / "suites").glob("*.toml")):
        with suppress(InputError):  # this machine has no fio to check its options
            if runnable(suite_file.load(str(path), choices), rig):
                names.append(path.stem)
    return names


def advice(expand: Expand, rig: Rig, has_prepared: bool) -> str:
    """has_prepared says that the plan had points, which their tool then skipped."""
    if not has_prepared and (change := next(with_changes(expand, rig), None)):
        return change
    if names := other_suites(rig):
        return f"These suites have points that would run: {', '.join(names)}."
    return "rpmabench doctor says what the pair lacks."
