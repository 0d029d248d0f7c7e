# SPDX-License-Identifier: BSD-3-Clause
"""A job file that is the user's own: reading it whole, and which paths it may touch.

Even a job that only reads is a danger to a file, since fio lays out anew one that is too short.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from rpmabench.drivers.fio import claims, jobfile
from rpmabench.drivers.fio.jobfile import Job
from rpmabench.model.media import Memory
from rpmabench.model.pair import Target
from rpmabench.util import user_files
from rpmabench.util.inputs import InputError

MAX_INCLUDES = 100
# fio takes any one character for the space.
INCLUDE = re.compile(r"include.(.*)")
USE_THE_PAIR = "write filename=${filename}, and name the memory in the pair file"


def lines_of(path: Path, included: list[Path]) -> Iterator[str]:
    is_included = bool(included)
    for line in user_files.read_text(path).splitlines(keepends=True):
        bare = jobfile.without_comment(line)
        if is_included and jobfile.SECTION.match(bare):
            raise InputError(f"{path}: fio takes no section in an included file; move {bare}")
        if not (include := INCLUDE.fullmatch(bare)):
            yield line
            continue
        # As fio does: from the working folder, or else from beside the file.
        name = include[1].strip()
        other = Path(name) if Path(name).is_file() else path.parent / name
        if not other.is_file():
            raise InputError(f"{path}: includes {name}, which this machine lacks; copy it here")
        included.append(other)
        if len(included) > MAX_INCLUDES:
            raise InputError(f"{path}: passes the limit of {MAX_INCLUDES} includes; is it a loop?")
        yield from lines_of(other, included)
        yield "\n"


def read(path: Path) -> str:
    """With each included file in its place, so that the hosts and the result have them too."""
    return "".join(lines_of(path, []))


def check_remote(name: str, text: str) -> None:
    """On the initiator, only our engines reach the target's memory."""
    jobs = jobfile.parse(text)
    advice = (
        "use ioengine=librpma_${method}_client; or, for an engine of fio's own, give "
        f"--set method=direct or nvmeof, {USE_THE_PAIR}"
    )
    for job in jobs:
        if job.engine not in (*claims.CLIENT_ENGINES, *jobfile.FILELESS_ENGINES):
            raise InputError(
                f"{name}: [{job.name}] has ioengine={job.engine}, and so would use "
                f"{job.text('filename', 'a file')} on the initiator, not the target's memory; "
                f"{advice}"
            )
    if not any(job.engine in claims.CLIENT_ENGINES for job in jobs):
        raise InputError(f"{name}: none of its jobs reaches the target; {advice}")


def paths_of(job: Job) -> list[str]:
    """All that a job may open. A log of I/O names its own files, unless it is redirected."""
    if job.text("read_iolog"):
        return [job.text("replay_redirect", f"the files in {job.text('read_iolog')}")]
    if job.text("opendir"):
        return [f"the files in {job.text('opendir')}"]
    names = job.text("filename") or job.text("filename_format", f"{job.name}.0.0")
    folders = job.text("directory").split(":")
    return [f"{folder}/{own}" if folder else own for folder in folders for own in names.split(":")]


def check_paths(name: str, text: str, kind: Memory, target: Target | None) -> None:
    """Each job must keep to the point's memory. Off the target, that is only the link."""
    for job in jobfile.parse(text):
        for path in () if job.engine in jobfile.FILELESS_ENGINES else paths_of(job):
            if claims.memory_of(Job(job.name, {"filename": path}), target, kind) is not kind:
                raise InputError(
                    f"{name}: [{job.name}] would use {path}, which is not the {kind} that the "
                    f"pair file names; {USE_THE_PAIR}"
                )


def connections(text: str) -> int:
    """How many server jobs it needs. A job that waits at a stonewall has its own too."""
    jobs = (job for job in jobfile.parse(text) if job.engine in claims.CLIENT_ENGINES)
    return sum(job.whole("numjobs", 1) or 1 for job in jobs)


def with_ports(text: str, first_port: int, default_port: int) -> str:
    """Our engines add the number of their thread to `port`, and fio numbers all jobs' threads."""
    port = first_port
    for job in jobfile.parse(text):
        if job.engine not in claims.CLIENT_ENGINES:
            port -= job.whole("numjobs", 1) or 1
        elif job.whole("port", default_port) != port:
            text = jobfile.with_options(text, [job.name], {"port": port})
    return text
