# SPDX-License-Identifier: BSD-3-Clause
"""What the drivers that run fio share."""

import math
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from rpmabench.drivers import base
from rpmabench.drivers.base import Driver, Output, Words, Work
from rpmabench.drivers.fio import claims, jobfile, own_job, pace, shortening
from rpmabench.drivers.fio import output as fio_output
from rpmabench.drivers.fio import words as fio_words
from rpmabench.drivers.fio.claims import JobFiles
from rpmabench.model import workload
from rpmabench.model.allowance import Allowance
from rpmabench.model.durability import Writes
from rpmabench.model.finding import Check
from rpmabench.model.measurement import Caveat, Reading
from rpmabench.model.media import Memory, is_ram
from rpmabench.model.metrics import Values
from rpmabench.model.pair import Target
from rpmabench.model.point import (
    MAX_DEPTH,
    SERVER_PREFIX,
    SETTINGS,
    VARIABLE_PREFIX,
    AnySetting,
    Point,
    Wishes,
)
from rpmabench.model.rig import Rig
from rpmabench.model.setting import Job, Value
from rpmabench.util.document import Node
from rpmabench.util.inputs import InputError

FIRST = (
    *(Point.method, Point.memory, Point.readwrite, Point.block_size_bytes, Point.threads),
    *(Point.iodepth, Point.runtime_s, Point.ramp_time_s, Point.size_bytes),
)
COMMON_SETTINGS = (
    *FIRST,
    *(Point.batch, Point.ddio, Point.cpu_load_pct, Point.local_threads, Point.fio),
    *(Point.offered_iops, Point.latency_log_s, Point.peer_timeout, Point.spin_us),
    *(Point.workload, Point.replay, Point.scale, Point.streams, Point.step, Point.round),
    *(Point.template, Point.template_text),
)
LOG_OPTIONS = re.compile(r"write_\w*log")
# A job that measured for less than this share of its runtime ended by its size.
WHOLE_RUNTIME = 0.9

Options = dict[str, Value]


def with_streams(given: Point) -> Point:
    """Puts a workload's or a replay's name and streams in the place of its path."""
    if given.replay:
        replay = workload.load_replay(Path(given.replay))
        step = replay.steps[(given.step or 1) - 1]
        depth = step.depth * (given.scale or 1)
        threads = math.ceil(depth / MAX_DEPTH)
        return (
            given.given(Point.replay, replay.name)
            .given(Point.streams, workload.engine_option(step.mix))
            .given(Point.threads, threads)
            .given(Point.iodepth, math.ceil(depth / threads))
            .unless_given(Point.runtime_s, replay.step_s)
            .without(Point.workload)
        )
    if given.workload:
        name, mix = workload.load_workload(Path(given.workload))
        given = given.given(Point.workload, name)
        return given.unless_given(Point.streams, workload.engine_option(mix))
    return given


def shaped_by_streams(point: Point, option: str) -> Point:
    """fio must be ready for the largest block, and for each direction that occurs."""
    streams = workload.streams_of(option)
    patterns = {"randwrite" if stream.write else "randread" for stream in streams}
    point = point.given(Point.block_size_bytes, max(stream.size_bytes for stream in streams))
    return point.given(Point.readwrite, patterns.pop() if len(patterns) == 1 else "randrw")


def options_for(point: Point, job: Job) -> Options:
    """The settings that are fio options of the same name, for the client or the server."""
    options = {}
    for key, value in point.values.items():
        if key in SETTINGS:
            goes_to = SETTINGS[key].job
        elif key.startswith(VARIABLE_PREFIX):
            goes_to = Job.NEITHER
        else:
            goes_to = Job.SERVER if key.startswith(SERVER_PREFIX) else Job.CLIENT
        if job in goes_to:
            options[key.removeprefix(SERVER_PREFIX)] = value
    return options


def client_options(point: Point) -> Options:
    options = options_for(point, Job.CLIENT)
    if point.flush is not Point.flush.default:
        options["flush"] = point.flush
    if Point.batch in point:
        options["iodepth_batch_submit"] = options["iodepth_batch_complete_min"] = point.batch
        options["iodepth_batch_complete_max"] = point.iodepth
    if point.streams:
        options |= {"streams": point.streams, "norandommap": 1}
    if point.latency_log_s:
        options |= {"write_lat_log": "latency", "log_avg_msec": round(point.latency_log_s * 1000)}
    return options


def point_variables(point: Point) -> Options:
    """The variables of a template that follow from the point alone. docs/suites.md lists them."""
    own = {
        key.removeprefix(VARIABLE_PREFIX): value
        for key, value in point.values.items()
        if key not in SETTINGS and not key.startswith(SERVER_PREFIX)
    }
    usual: Options = {
        "method": point.method,
        "numjobs": point.threads,
        "iodepth": point.iodepth,
        "readwrite": point.readwrite,
        "blocksize": point.block_size_bytes,
        "ramp_time": f"{round(point.ramp_time_s * 1000)}ms",
        "runtime": f"{round(point.runtime_s * 1000)}ms",
        "sync": 0,
        "cpuload": point.cpu_load_pct,
        "busy_wait_polling": point.busy_wait_polling,
        "mode": point.mode,
    }
    return usual | own


def own_client(point: Point) -> JobFiles:
    """The user's job file, if any, as far as the point alone fills it in."""
    if not point.template_text:
        return JobFiles((), ())
    text = jobfile.render_client(point.template_text, point_variables(point), client_options(point))
    return JobFiles.of({"client.fio": text})


def offer_options(point: Point, initiators: int) -> Options:
    """Each job's share of the offered load. An open loop has a service time too, in clat."""
    options: Options = {}
    if point.offered_iops:
        threads = claims.thread_count(own_client(point).clients) or point.threads
        options["arrival_rate"] = f"{point.offered_iops / (threads * initiators):.12g}"
    if point.offered_iops or "arrival_rate" in point.values:
        options["disable_clat"] = 0
    return options


def command(point: Point, *arguments: str) -> list[str]:
    return [point.fio or "fio", "--output-format=json+", *arguments]


def path_for_fio(path: str) -> str:
    """fio gives ':', '$', '#' and ';' a meaning, so such a path is reached through a link."""
    return path if re.fullmatch(r"[\w./+-]+", path, re.ASCII) else claims.LINK


def log_arguments(*job_files: str) -> dict[str, object]:
    """Asks the host to send back what the jobs write in their folder, if they write logs."""
    options = {key for text in job_files for job in jobfile.parse(text) for key in job.options}
    return {"send_logs": 1} if any(map(LOG_OPTIONS.fullmatch, options)) else {}


def client_arguments(point: Point, job_file: str) -> dict[str, object]:
    """The library that keeps each second's latencies fits only the fio that it was built for."""
    return log_arguments(job_file) | (
        {} if point.fio else {"seconds": 1, **shortening.host_keys(point)}
    )


def overwriting(point: Point, rig: Rig) -> Options:
    """Without it, our servers refuse other people's data, and our clients other people's logs."""
    return {"overwrite": 1} if Check.POOL in rig.pair.ignore and not point.fio else {}


def token(point: Point, rig: Rig) -> dict[str, object]:
    """The key by which a run's client and server know each other. Another fio's engines cannot."""
    return {} if point.fio else {"token": rig.token}


def admission(point: Point, rig: Rig) -> tuple[Options, dict[str, object]]:
    """A server's options, and its side's keys, that let in only the run's initiators.

    Another fio's engines may have no such options, so there the host turns strangers away.
    """
    allowed = base.allowed_addresses(rig, rig.pair.initiators)
    if point.fio:
        return {}, {"allow": allowed}
    return {"allow": allowed, **overwriting(point, rig)}, token(point, rig)


def jobs_by_initiator(output: Output) -> dict[str, list[Node]]:
    """Each initiator has its own file, but fio's client/server mode puts all into the first."""
    hosts = output.pair.initiators if output.pair else ()
    by_address = {host.address: host.name for host in hosts if host.address}
    with output.reading("client.out") as text:
        first = fio_output.jobs_of(fio_output.last_document(text))
        found: dict[str, list[Node]] = {}
        for job in first:
            address = job.get("hostname", "").text()
            found.setdefault(by_address.get(address, address or "initiator"), []).append(job)
    for host in hosts:
        if host.name not in found and (output.folder / f"client-{host.name}.fio").exists():
            with output.reading(f"{base.side_name(host)}.out") as text:
                found[host.name] = fio_output.jobs_of(fio_output.last_document(text))
    return dict(sorted(found.items()))


def at_work(jobs: list[Node], files: JobFiles) -> list[Node]:
    """fio reports one read of a job that only loads the CPU."""
    names = {job.text("name", job.name) for job in files.clients}
    return [job for job in jobs if job["jobname"].text() in names] or jobs


def as_in_output(ran: Point, jobs: Sequence[Node], files: JobFiles, output: Output) -> Point:
    """What fio decided for itself: the depth that meets a latency target, or an early end."""
    if any(option.startswith("include") for job in files.clients for option in job.options):
        # The result lacks the included file, which may have set any of these.
        for setting in (Point.readwrite, Point.block_size_bytes, Point.threads, Point.iodepth):
            ran = ran.without(setting)
    if any(job.text("latency_target") for job in files.clients):
        depths = {job.get("latency_depth", 0).whole() or None for job in jobs}
        ran = ran.given(Point.iodepth, depths.pop() if len(depths) == 1 else None)
    measured_ms = fio_output.runtime_ms(jobs)
    whole_ms = WHOLE_RUNTIME * 1000 * (ran.known(Point.runtime_s) or math.inf)
    if measured_ms and (measured_ms < whole_ms or output.conditions.allowed_s):
        ran = ran.given(Point.runtime_s, measured_ms / 1000)
    return shortening.with_real_ramp(ran, output.conditions.notes)


class FioDriver(Driver):
    takes_fio_options = True
    # The name of its client's template in jobs/templates.
    template: str
    # The variables of its client's template that the pair gives.
    pair_variables: tuple[str, ...]

    @abstractmethod
    def writes(
        self, files: JobFiles, target: Target | None, linked: Memory | None
    ) -> Writes | None: ...

    def complete(self, given: Point, where: str) -> Point:
        point = self.spelt_out(with_streams(given), FIRST)
        if point.template:
            path = Path(point.template)
            text = own_job.read(path)
            self.check_variables(path, text, [*point_variables(point), *self.pair_variables])
            point = point.given(Point.template_text, text).given(Point.template, path.name)
        if point.streams:
            point = shaped_by_streams(point, point.streams)
        if point.batch > point.iodepth:
            point = point.given(Point.batch, point.iodepth if point.iodepth > 1 else None)
        if point.block_size_bytes > point.size_bytes or not point.runtime_s:
            raise InputError(f"{where}: size must hold a block, and runtime must be above 0")
        if point.offered_iops and (paces := shortening.pace_options(point)):
            raise InputError(f"{where}: offered_iops sets the pace; remove {paces[0]}")
        return Point(point.values, Wishes(ddio=True)) if given.ddio else point

    @staticmethod
    def check_variables(path: Path, text: str, known: Sequence[str]) -> None:
        if not jobfile.parse(text):
            raise InputError(f"{path}: holds no job; a job starts with a line such as [client]")
        for name in sorted(jobfile.variables_in(text) - set(known)):
            raise InputError(
                f"{path}: the variable ${{{name}}} has no value; give it one with "
                f"--set {VARIABLE_PREFIX}{name}=VALUE, or use one of: {', '.join(known)}"
            )

    def words(self, ran: Point, values: Values) -> Words:
        return fio_words.words_of(ran, values)

    def usual_metrics(self, point: Point) -> tuple[str, ...]:
        options = self.foreseen(point).values
        syncs = any(options.get(option) for option in claims.PERIODIC_FSYNC_OPTIONS)
        return (*super().usual_metrics(point), *(["sync_lat_mean_us"] if syncs else []))

    def foreseen(self, point: Point) -> Point:
        files = own_client(point)
        return claims.as_in_job_files(point, files) if files.clients else point

    def takes(self, given: Point, key: str) -> bool | None:
        if key.startswith(VARIABLE_PREFIX):
            point = self.complete(given, key)
            client = point.template_text or jobfile.shipped(self.template)
            texts = f"{client}\n{point.server_template_text or ''}"
            return key.removeprefix(VARIABLE_PREFIX) in jobfile.variables_in(texts)
        overruled: list[AnySetting] = (
            [Point.threads, Point.iodepth] if given.replay else [Point.scale]
        )
        if given.replay or given.workload:
            overruled += [Point.block_size_bytes, Point.readwrite]
        return False if key in (setting.name for setting in overruled) else None

    def expected_s(self, point: Point) -> float:
        """Of a job that ends by its size, no more is known than the point's own time."""
        own_s = claims.duration_s(own_client(point).clients)
        return own_s or point.runtime_s + point.ramp_time_s

    def shortened(self, point: Point, allowance: Allowance) -> Point:
        return shortening.shortened(point, allowance)

    def longest_s(self, point: Point, files: Mapping[str, str]) -> float:
        """A template can ask for more time than the point does."""
        own_s = claims.duration_s(JobFiles.of(files).clients) if point.template else 0
        return max(point.runtime_s + point.ramp_time_s, own_s)

    def planned_writes(self, work: Work, target: Target) -> Writes | None:
        return self.writes(JobFiles.of(work.files), target, work.memory_kind)

    def read(self, point: Point, output: Output) -> Reading:
        files = JobFiles.of(output.texts("*.fio"))
        by_host = {name: at_work(own, files) for name, own in jobs_by_initiator(output).items()}
        jobs = [job for own in by_host.values() for job in own]
        with output.blaming("client*.out" if len(by_host) > 1 else "client.out"):
            walls = {job.text("name", job.name) for job in files.clients if job.is_on("stonewall")}
            values, histogram = fio_output.values_of(jobs, walls)
            several = by_host.items() if len(by_host) > 1 else ()
            initiators = {name: fio_output.values_of(own, walls)[0] for name, own in several}
            ran = claims.as_in_job_files(point, files) if files.clients else point
            ran = as_in_output(ran, jobs, files, output)
            runtime_s = fio_output.runtime_ms(jobs) / 1000 or ran.runtime_s
        asked = pace.demands(files)
        if offered_iops := pace.offered_iops(asked):
            values["offered_iops"] = offered_iops
        if point.offered_iops and files.clients:
            ran = ran.given(Point.offered_iops, round(offered_iops) if offered_iops else None)
        caveats = shortening.caveats(point, ran, output.conditions.notes)
        if pace.was_missed(asked, values, runtime_s):
            caveats.append(Caveat.MISSED_RATE)
        backlogs = (job.whole("verify_backlog", 0) or 0 for job in files.clients)
        if 0 < values.get("write_ios", 0) < max(backlogs, default=0):
            caveats.append(Caveat.UNVERIFIED)
        if initiators:
            values["fairness"] = fio_output.fairness([own["iops"] for own in initiators.values()])
        linked = output.conditions.memory_kind
        writes = self.writes(files, output.target, linked) if "write_ios" in values else None
        if writes and is_ram(writes.memory):
            ran = ran.given(Point.memory, Memory.DRAM)
        return Reading(ran, values, writes, tuple(caveats), histogram, initiators)
