# SPDX-License-Identifier: BSD-3-Clause
"""Opens whichever kind of folder the user named."""

from collections.abc import Collection
from pathlib import Path

from rpmabench.model.measurement import Run
from rpmabench.results import folder, mem_json, plain_fio, privacy, run_file
from rpmabench.util.inputs import InputError


def read(path: Path, ignored: Collection[str] = (), show_hosts: bool = False) -> Run:
    """ignored names more of fio's options that do not tell plain fio jobs apart."""
    is_ours = (path / run_file.NAME).exists()
    if not is_ours and mem_json.is_mem_json(path):
        run = mem_json.read(path)
    elif path.is_dir():
        run = folder.read_run(path) if is_ours else plain_fio.read_folder(path, ignored)
    else:
        raise InputError(
            f"{path} is not a folder; name the --out of a run, or a folder of fio JSON"
        )
    return privacy.public(run, show_hosts)
