# SPDX-License-Identifier: BSD-3-Clause
"""The files that people write: suites, pairs, workloads and job files."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, ValuesView
from pathlib import Path
from typing import Any

from rpmabench.util.inputs import FORMAT, InputError, check_format, choose
from rpmabench.util.places import JOBS

MAX_FILE_BYTES = 16 << 20
MAX_NESTING = 32
# Other spaces and typographic quotes, and what was meant by each.
LOOKALIKES = {
    **dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200b\u202f\u3000", " "),
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
    **dict.fromkeys("\u2018\u2019", "'"),
}
LOOKALIKE = re.compile(f"[{''.join(LOOKALIKES)}]")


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


def toml_mistake(text: str, error: ValueError) -> str:
    """Text that was copied from a page or a mail has characters that only look right."""
    try:
        tomllib.loads(LOOKALIKE.sub(lambda found: LOOKALIKES[found[0]], text))
    except (ValueError, RecursionError):
        return f'{error}; in TOML, text needs quotes, as in "4k"'
    names = sorted({unicodedata.name(found).lower() for found in LOOKALIKE.findall(text)})
    return f"{error}; the file has a {' and a '.join(names)}; type plain spaces and quotes"


def is_too_deep(document: object) -> bool:
    level = [document]
    for _ in range(MAX_NESTING):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inner if isinstance(items, list | ValuesView) for item in items]
    return bool(level)


def read_toml(path: Path, keys: Iterable[str]) -> dict[str, Any]:
    text = read_text(path)
    too_deep = f"{path}: nests lists or tables past the limit of {MAX_NESTING}; flatten them"
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: {toml_mistake(text, error)}") from error
    except RecursionError as error:
        raise InputError(too_deep) from error
    if is_too_deep(document):
        raise InputError(too_deep)
    check_format(document.get("format", FORMAT), path)
    return table(document, str(path), ["format", *keys])


def as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
