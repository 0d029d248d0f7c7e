# SPDX-License-Identifier: BSD-3-Clause
"""A server's job file that is the user's own, such as one from Intel's framework."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rpmabench.drivers import base, fio
from rpmabench.drivers.fio import FioDriver, Options, claims, jobfile, own_job
from rpmabench.drivers.fio.claims import JobFiles
from rpmabench.model.media import Memory
from rpmabench.model.plan import Side
from rpmabench.model.point import AnySetting, Point
from rpmabench.model.rig import Rig
from rpmabench.util.inputs import InputError

MEMORY_OPTIONS = ("filename", "filename_format", "directory")


def has_memory_option(job: jobfile.Job) -> bool:
    return any(map(job.text, MEMORY_OPTIONS))


def names_its_memory(template: str) -> bool:
    """If not, it gets the pair's."""
    is_named = any(map(has_memory_option, jobfile.parse(template)))
    return is_named and jobfile.variables_in(template).isdisjoint(MEMORY_OPTIONS)


def adopt(point: Point, path: Path, pair_variables: Sequence[str]) -> Point:
    """The point becomes what the two job files say, wherever they say it outright."""
    text = own_job.read(path)
    variables = fio.point_variables(point)
    FioDriver.check_variables(path, text, [*variables, *pair_variables])
    client = jobfile.render(point.template_text or jobfile.shipped("client"), variables, {})
    files = JobFiles.of({"client.fio": client, "server.fio": jobfile.render(text, variables, {})})
    if not files.servers:
        engines = " or ".join(claims.SERVER_ENGINES)
        raise InputError(f"{path}: has no job with ioengine={engines}; is it the client's file?")
    said = claims.as_in_job_files(point, files)
    settings: list[AnySetting] = [*fio.FIRST, Point.busy_wait_polling]
    for setting in settings:
        if setting in said:
            point = point.given(setting, said.known(setting))
    if all(job.text("filename") == "malloc" for job in files.servers):
        point = point.given(Point.memory, Memory.DRAM)
    elif "filename_format" in jobfile.variables_in(text):
        point = point.given(Point.memory, Memory.FSDAX)
    return point.given(Point.server_template_text, text).given(Point.server_template, path.name)


def side(
    point: Point,
    rig: Rig,
    template: str,
    variables: Options,
    options: Options,
    given: Mapping[str, object],
) -> Side:
    """Intel's files leave to the framework the memory, and when their CPU load runs and ends."""
    text = jobfile.render(template, variables, {})
    jobs = jobfile.parse(text)
    servers = [job for job in jobs if job.engine in claims.SERVER_ENGINES]
    options = dict(options)
    if all(claims.polling_of(job) is point.busy_wait_polling for job in servers):
        options.pop(Point.busy_wait_polling.name, None)
    if all(claims.choice_of(job, "mode", Point.mode.default) is point.mode for job in servers):
        options.pop(Point.mode.name, None)
    text = jobfile.with_options(text, [job.name for job in servers], options)
    homeless = [job.name for job in servers if not has_memory_option(job)]
    text = jobfile.with_options(text, homeless, {"filename": variables["filename"]})
    loads = [job for job in jobs if job.engine == "cpuio"]
    endless = [job.name for job in loads if not job.is_on("exit_on_io_done")]
    text = jobfile.with_options(text, endless, {"exit_on_io_done": 1})

    # fio refuses a load of 0.
    idle = [job for job in loads if not job.is_on("cpuload")]
    sections = [f"--section={job.name}" for job in jobs if job not in idle] if idle else []
    ready = sum(job.whole("numjobs", 1) or 1 for job in servers)
    if point.fio:
        ready, given = 1, {**given, "listeners": ready}
    given = {**given, **fio.log_arguments(text)}
    command = fio.command(point, *sections, "server.fio")
    return base.job_side(
        rig, "server", rig.pair.target, command, given, {"server.fio": text}, ready
    )
