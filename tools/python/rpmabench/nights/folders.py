# SPDX-License-Identifier: BSD-3-Clause
"""Finds the folders of the nights, and when each ran. A night is any one run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from rpmabench.drivers.fio import output
from rpmabench.results import run_file
from rpmabench.results.plain_fio import files
from rpmabench.util.document import Damaged
from rpmabench.util.inputs import InputError


def holds_runs(path: Path) -> bool:
    return not (path / run_file.NAME).exists() and any(path.glob(f"*/{run_file.NAME}"))


def folders_in(path: Path) -> list[Path]:
    """A folder of runs stands for them all."""
    if not path.exists():
        raise InputError(f"{path} does not exist; name the --out of each run, or their folder")
    if not holds_runs(path):
        return [path]
    return sorted(inner for inner in path.iterdir() if inner.is_dir() and inner.name[0] != ".")


def named_by(paths: Sequence[Path]) -> list[Path]:
    """A folder counts once, though a link names it again."""
    folders: dict[Path, Path] = {}
    for folder in (folder for path in paths for folder in folders_in(path)):
        folders.setdefault(folder.resolve(), folder)
    return list(folders.values())


def check_alike(by_emulated: Mapping[bool, Path]) -> None:
    if len(by_emulated) > 1:
        emulated, real = by_emulated[True], by_emulated[False]
        raise InputError(f"{emulated} is emulated and {real} is not; name the runs of one pair")


def fio_timestamp(folder: Path) -> float | None:
    """Of the first file of fio's JSON that has one."""
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            with suppress(Damaged, files.LeftOut):
                root = output.last_document(files.text_of(path))
                if timestamp := root.measured("timestamp"):
                    return timestamp
    return None


def start_of(folder: Path, recorded: str) -> datetime | None:
    """recorded is the start that a run has stored. A folder of fio's JSON has none."""
    try:
        if recorded:
            start = datetime.fromisoformat(recorded)
            return start.astimezone(UTC) if start.tzinfo else start.replace(tzinfo=UTC)
        timestamp = fio_timestamp(folder)
        return datetime.fromtimestamp(timestamp, UTC) if timestamp else None
    except (ValueError, OverflowError, OSError):
        return None
