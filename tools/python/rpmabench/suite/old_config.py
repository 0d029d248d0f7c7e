# SPDX-License-Identifier: BSD-3-Clause
"""Recognises the config.json of Intel's framework, and says what it is as a pair file."""

import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from rpmabench.util import document, inputs, user_files
from rpmabench.util.document import Damaged
from rpmabench.util.inputs import InputError


def is_true(word: str) -> bool:
    return word.lower() in ("true", "1")


def pair_lines(config: Mapping[str, str]) -> list[str]:
    """That framework ran on the initiator, and reached the target by its RDMA address."""
    address = config["SERVER_IP"]
    user = config.get("REMOTE_USER", "")
    target = {"ssh": f"{user}@{address}" if user else address, "address": address}
    if (path := config.get("REMOTE_PMEM_PATH") or config.get("REMOTE_JOB_MEM_PATH", "")).startswith(
        "/dev/"
    ):
        target["devdax"] = path
    elif path.startswith("/"):
        target["fsdax"] = str(PurePosixPath(path).parent)
    if is_true(config.get("REMOTE_SUDO_NOPASSWD", "")):
        target["ddio"] = "switch"
    elif "REMOTE_DIRECT_WRITE_TO_PMEM" in config:
        target["ddio"] = "off" if is_true(config["REMOTE_DIRECT_WRITE_TO_PMEM"]) else "on"

    def node(key: str) -> list[str]:
        return [f"numa_node = {int(config[key])}"] if config.get(key, "").isdecimal() else []

    # A JSON string is a TOML string too.
    quoted = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in target.items()]
    target_lines = ["[target]", *quoted, *node("REMOTE_JOB_NUMA")]
    initiator_lines = ["[initiator]", 'ssh = "local"', *node("JOB_NUMA")]
    return [f"format = {inputs.FORMAT}", "", *target_lines, "", *initiator_lines]


def refuse(path: Path) -> None:
    """Returns if the file is anything else."""
    try:
        stored = document.parse(user_files.read_bytes(path))
        items = {key.upper(): item.value for key, item in stored.items()}
    except Damaged:
        return
    config = {key: str(value) for key, value in items.items()}
    if "SERVER_IP" in config:
        raise InputError(
            f"{path} is a config.json of Intel's framework. Save these lines as a pair file, and "
            "let ssh log in by key, as no password is used:\n\n" + "\n".join(pair_lines(config))
        )
