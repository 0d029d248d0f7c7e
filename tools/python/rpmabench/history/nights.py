# SPDX-License-Identifier: BSD-3-Clause
"""Reads many folders, and keeps of each only what a history needs. A night is any one run."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rpmabench.compare import lapses, match
from rpmabench.compare.lapses import Lapse
from rpmabench.history import common, tracked
from rpmabench.history.common import Traits
from rpmabench.history.tracked import Subject
from rpmabench.limits import Limit
from rpmabench.model.measurement import Caveat, Run, State
from rpmabench.model.point import Point
from rpmabench.nights import folders
from rpmabench.results import any_folder, differences
from rpmabench.util import workers
from rpmabench.util.inputs import InputError

LACKING = (State.FAILED, State.MISSING, State.UNREADABLE)
# Enough for a usual output. Logs of each I/O are far larger, and are not needed.
READ_AHEAD_BYTES = 64 << 10


@dataclass(frozen=True)
class Night:
    folder: Path
    title: str
    start: datetime | None
    emulated: bool
    samples: Mapping[Subject, list[float]]
    set_up: Mapping[str, str]
    # What held while each point ran, by its id.
    circumstances: Mapping[str, Mapping[str, str]]
    # How many measurements gave no value, by why.
    lacking: Mapping[State, int]
    damage: Sequence[str]
    # By the point's id.
    traits: Mapping[str, Traits] = field(default_factory=dict)
    limits: Mapping[str, Limit] = field(default_factory=dict)
    caveats: Mapping[str, Sequence[Caveat]] = field(default_factory=dict)
    lapses: Mapping[str, Mapping[Lapse, str]] = field(default_factory=dict)

    def set_up_of(self, point_id: str) -> dict[str, str]:
        return {**self.set_up, **self.circumstances.get(point_id, {})}

    @property
    def lacking_text(self) -> str:
        return ", ".join(f"{count} {state}" for state, count in self.lacking.items())


class Nights(NamedTuple):
    in_order: list[Night]
    # Folders that could not be used, each with the cause.
    left_out: list[str]


def circumstances_of(run: Run) -> dict[str, dict[str, str]]:
    members = defaultdict(set)
    for point_id, point in run.points.items():
        members[point.without(Point.round).make_id()].add(point_id)
        members[point.without(Point.offered_iops).make_id()].add(point_id)
    return {name: differences.while_measuring(run, own) for name, own in members.items()}


def traits_of(run: Run) -> dict[str, Traits]:
    found = {}
    for point_id, point in run.points.items():
        traits = common.traits_of(run, point_id)
        found[point.without(Point.round).make_id()] = traits
        of_ladder = {key: text for key, text in traits.items() if key != Point.offered_iops.name}
        found[point.without(Point.offered_iops).make_id()] = of_ladder
    return found


def read_ahead(folder: Path) -> None:
    """Asks the disk for all of a night's files at once, so as not to wait for each in turn."""
    for parent, _, names in os.walk(folder / "points"):
        for name in names:
            # What cannot be read is reported when its turn comes.
            with suppress(OSError):
                descriptor = os.open(
                    f"{parent}/{name}", os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
                )
                try:
                    os.posix_fadvise(descriptor, 0, READ_AHEAD_BYTES, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)


def read_night(folder: Path, ignored_options: Sequence[str], show_hosts: bool) -> Night | str:
    """The night, or why it is left out."""
    read_ahead(folder)
    try:
        run = any_folder.read(folder, ignored_options, show_hosts)
    except InputError as error:
        return str(error)
    except OSError as error:
        return f"{error.filename or folder}: {error.strerror}"
    states = Counter(m.state for own in run.measurements.values() for m in own)
    groups, limits = tracked.groups_by_id(run), match.limits_of(run)
    return Night(
        folder=folder,
        title=run.about.suite.title,
        start=folders.start_of(folder, run.about.start),
        emulated=run.emulated,
        samples=tracked.samples_of(run),
        set_up=differences.set_up(run),
        circumstances=circumstances_of(run),
        lacking={state: states[state] for state in LACKING if states[state]},
        damage=[*run.damage(), *run.left_out],
        traits=traits_of(run),
        limits={name: limits[own.key] for name, own in groups.items() if own.key in limits},
        caveats=tracked.caveats_of(run),
        lapses={name: lapses.causes_in(own) for name, own in groups.items()},
    )


def read_each(
    paths: Sequence[Path], ignored_options: Sequence[str], show_hosts: bool
) -> Iterator[Night | str]:
    """A run counts once, though a link or a copy names it again."""
    seen: dict[tuple[datetime, int], Path] = {}
    read_one = partial(read_night, ignored_options=ignored_options, show_hosts=show_hosts)
    for night in workers.map_all(read_one, folders.named_by(paths)):
        if isinstance(night, Night) and night.start:
            key = night.start, hash(json.dumps(list(night.samples.items())))
            if seen.setdefault(key, night.folder) != night.folder:
                yield f"{night.folder} is a copy of {seen[key]}"
                continue
        yield night


def read(
    paths: Sequence[Path], ignored_options: Sequence[str] = (), show_hosts: bool = False
) -> Nights:
    """In the order of their starts. If one has none, in the order given."""
    found = list(read_each(paths, ignored_options, show_hosts))
    nights = [item for item in found if isinstance(item, Night)]
    left_out = [item for item in found if isinstance(item, str)]
    if not nights:
        raise InputError("\n  ".join(["no folder could be read:", *left_out]))
    folders.check_alike({night.emulated: night.folder for night in nights})
    if all(night.start for night in nights):
        nights.sort(key=lambda night: night.start or datetime.min)
    return Nights(nights, left_out)
