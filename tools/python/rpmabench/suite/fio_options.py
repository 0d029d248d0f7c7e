# SPDX-License-Identifier: BSD-3-Clause
"""Asks the installed fio which options and values it takes, so that a typo is found early."""

import re
import subprocess
from collections.abc import Mapping
from functools import cache

from rpmabench.model.plan import own_command
from rpmabench.util.inputs import InputError

ENGINE = "librpma_apm_client"
# fio takes these too, and does not list them.
ALIASES = ["iodepth_batch_submit", "iodepth_batch_complete", "io_limit", "blockalign", "iomem"]
ALIASES += ["fileoffset", "blocksize_range", "blocksize_unaligned", "mem_align", "ratemin"]


def fio(*arguments: str, job: str = "") -> subprocess.CompletedProcess[str]:
    command = [own_command(), "fio", *arguments]
    return subprocess.run(command, input=job, capture_output=True, text=True, check=False)


@cache
def names() -> frozenset[str]:
    done = fio(f"--enghelp={ENGINE}")
    found = re.findall(r"^\s*(\w+)\s*: ", done.stdout + fio("--cmdhelp=all").stdout, re.MULTILINE)
    if "serverip" not in found:
        raise InputError(f"cannot check fio options without fio and the engines: {done.stderr}")
    return frozenset([*found, *ALIASES])


def complaint(lines: list[str]) -> str:
    job = "\n".join(["[global]", f"ioengine={ENGINE}", *lines, ""])
    done = fio("--parse-only", "-", job=job)
    return " ".join((done.stderr + done.stdout).split()) if done.returncode else ""


def check_values(places: Mapping[str, str]) -> None:
    """Takes "option=value" lines, each with the place where the user wrote it."""
    lines = list(places)
    if not lines or not complaint(lines):
        return
    while len(lines) > 1:
        first, second = lines[: len(lines) // 2], lines[len(lines) // 2 :]
        lines = first if complaint(first) else second
    raise InputError(f"{places[lines[0]]}: fio refuses '{lines[0]}': {complaint(lines)[:600]}")
