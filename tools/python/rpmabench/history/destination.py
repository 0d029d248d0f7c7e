# SPDX-License-Identifier: BSD-3-Clause
"""Where the page goes. It replaces only a file that the user named, or an earlier page."""

from pathlib import Path

from rpmabench.util.inputs import InputError

NAME = "history.html"
MARK = "rpmabench history"


def is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return f'content="{MARK}"'.encode() in file.read(500)


def page_path(out: Path) -> Path:
    if out.suffix.lower() in (".html", ".htm"):
        return out
    if out.is_file():
        raise InputError(f"--out: {out} is a file; name a folder, or a page that ends in .html")
    path = out / NAME
    if path.exists() and not is_ours(path):
        raise InputError(f"{path} is not from rpmabench; move it, or give --out another place")
    return path
