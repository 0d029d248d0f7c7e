# SPDX-License-Identifier: BSD-3-Clause
"""Reads the nights that a run is judged against."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from rpmabench.model.measurement import Run
from rpmabench.nights import folders
from rpmabench.results import run_file
from rpmabench.util.inputs import InputError

# A slowdown that stands is named for about so long.
MOST_NIGHTS = 90


class BaseNights(NamedTuple):
    oldest_first: list[Run]
    # Folders and files that could not be used, each with the cause.
    left_out: list[str]


def start_of(folder: Path) -> datetime | None:
    is_ours = (folder / run_file.NAME).exists()
    return folders.start_of(folder, run_file.read(folder).start if is_ours else "")


def earlier(starts: dict[Path, datetime | None], new: Run) -> list[Path]:
    """By their starts, where a copy counts once. If one has no start, in the order given."""
    dated = {folder: start for folder, start in starts.items() if start}
    new_start = folders.start_of(new.folder, new.about.start)
    if len(dated) < len(starts) or new_start is None:
        return list(starts)
    by_start = {start: folder for folder, start in reversed(dated.items()) if start < new_start}
    return [by_start[start] for start in sorted(by_start)]


def without_seconds(run: Run) -> Run:
    """They are most of a run's size, and the gate needs only the values that came of them."""
    measurements = {
        point: [replace(m, seconds=(), target_cpu={}) for m in own]
        for point, own in run.measurements.items()
    }
    return replace(run, measurements=measurements)


def read(paths: Sequence[Path], new: Run, read_run: Callable[[Path], Run]) -> BaseNights:
    """The latest that began before NEW, which may be among them."""
    starts, left_out = {}, []
    for folder in folders.named_by(paths):
        if folder.resolve() == new.folder.resolve():
            continue
        try:
            if (start := start_of(folder)) is None:
                # Only a folder that holds results may cost the others their order.
                read_run(folder)
            starts[folder] = start
        except InputError as error:
            left_out.append(str(error))
    runs: list[Run] = []
    for folder in reversed(earlier(starts, new)):
        try:
            runs.append(without_seconds(read_run(folder)))
        except InputError as error:
            left_out.append(str(error))
        if len(runs) == MOST_NIGHTS:
            break
    if not runs:
        cause = f"no run in {paths[0]} began before {new.folder}; measure one more night"
        raise InputError("\n  ".join([cause, *left_out]))
    left_out += [f"{run.folder}: {problem}" for run in runs for problem in run.damage()]
    return BaseNights(runs[::-1], left_out)
