# SPDX-License-Identifier: BSD-3-Clause
"""What a result keeps of a user's command, which may hold a password.

A plain hash would not do, however slow or salted: the rest of such a command is easy to guess, and
many passwords are on short lists. So the hash is keyed, and the key never leaves the controller.
"""

import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

KEY_BYTES = 32
# The first number names the key, and the second the command.
FORM = re.compile(r"fingerprint:([0-9a-f]{8}):[0-9a-f]{16}")


def key_file() -> Path:
    """Not in the cache, which a CI service may copy to other people's jobs."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state, "rpmabench", "fingerprint.key")


def create(path: Path, content: bytes) -> None:
    """The file appears whole, only its owner can read it, and the first to make it wins."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(content)
        draft.flush()
        os.link(draft.name, path)


@cache
def key() -> bytes:
    """Where no key can be kept, each command has its own, which is no less safe."""
    fresh = secrets.token_bytes(KEY_BYTES)
    try:
        path = key_file()
        if not path.exists():
            create(path, fresh)
        kept = path.read_bytes()
    except (OSError, RuntimeError):  # the second is for a user with no home
        return fresh
    return kept if len(kept) >= KEY_BYTES else fresh


def of(command: str) -> str:
    """No command has none, and a fingerprint is its own."""
    if not command or FORM.fullmatch(command):
        return command
    of_key, of_command = (
        hmac.digest(key(), text.encode(errors="backslashreplace"), "sha256").hex()
        for text in ("", command)
    )
    return f"fingerprint:{of_key[:8]}:{of_command[:16]}"


def have_other_keys(one: str, other: str) -> bool:
    """Then two fingerprints differ whether their commands do or not."""
    first, second = FORM.fullmatch(one), FORM.fullmatch(other)
    return first is not None and second is not None and first[1] != second[1]
