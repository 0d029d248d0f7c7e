# SPDX-License-Identifier: BSD-3-Clause
"""The files that people write: suites, pairs, workloads and job files."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rpmabench.util.inputs import FORMAT, InputError, check_format, choose
from rpmabench.util.places import JOBS

MAX_FILE_BYTES = 16 << 20


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: is over the limit of 16 MiB; is it the right file?")


def read_bytes(path: Path) -> bytes:
    check_size(path)
    return path.read_bytes()


def read_text(path: Path) -> str:
    check_size(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from error


def find_file(name: str, folder: str, base: Path, where: str) -> Path:
    """A file of the user's, or else the one of that name that comes with the product."""
    suffix = ".fio" if folder == "templates" else ".toml"
    shipped = {path.stem: path for path in sorted((JOBS / folder).glob(f"*{suffix}"))}
    if (base / name).is_file():
        return base / name
    if "/" in name or name.endswith(suffix):
        raise InputError(f"{where}: there is no file {base / name}")
    return shipped[choose(name, shipped, where)]


def table(value: object, where: str, keys: Iterable[str] | None = None) -> dict[str, Any]:
    """A TOML table; with keys given, it holds no others."""
    if not isinstance(value, dict):
        raise InputError(f"{where}: must be a table of keys and values")
    if keys is None:
        return value
    keys = list(keys)
    result = {choose(key, keys, where): item for key, item in value.items()}
    if len(result) < len(value):
        raise InputError(f"{where}: a key is given twice, in different letter case; remove one")
    return result


def read_toml(path: Path, keys: Iterable[str]) -> dict[str, Any]:
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path}: {error}; in TOML, text needs quotes, as in "4k"') from error
    check_format(document.get("format", FORMAT), path)
    return table(document, str(path), ["format", *keys])


def as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
