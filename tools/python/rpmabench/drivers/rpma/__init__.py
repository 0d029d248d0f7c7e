# SPDX-License-Identifier: BSD-3-Clause
"""Writes and logs by each method of our own engines."""

from dataclasses import replace
from pathlib import Path

from rpmabench.drivers import base, fio, mem
from rpmabench.drivers.base import HUGE_PAGE_BYTES, Output, Unavailable, Words, Work
from rpmabench.drivers.fio import FioDriver, Options, claims, jobfile, own_job
from rpmabench.drivers.fio.claims import JobFiles
from rpmabench.drivers.rpma import failover, logs, own_server, tiers
from rpmabench.model import durability
from rpmabench.model.durability import DdioState, Doubt, Writes
from rpmabench.model.measurement import Reading
from rpmabench.model.media import Memory, is_ram
from rpmabench.model.methods import Flusher, Need
from rpmabench.model.metrics import Values
from rpmabench.model.pair import Target
from rpmabench.model.plan import Ending, Side
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.model.setting import Job
from rpmabench.model.terms import Ddio, Flush, Polling
from rpmabench.util import inputs
from rpmabench.util.inputs import InputError

BASE_PORT = 7204
MAX_THREADS = 64
FILL_DEPTH = 32
SLOWEST_FILL_BYTES_S = 10 << 20
DECLARATIONS = {Doubt.DDIO_DECLARED, Doubt.EADR_DECLARED}
PAIR_VARIABLES = (
    *("serverip", "filename", "filename_format", "size"),
    *("direct_write_to_pmem", "cores_per_socket"),
)


def memory_kind(point: Point, target: Target) -> Memory | None:
    """None if the user's own server file names memory that the pair file does not."""
    if point.server_template_text and own_server.names_its_memory(point.server_template_text):
        servers = JobFiles.of({"server.fio": point.server_template_text}).servers
        return claims.common(servers, lambda job: claims.memory_of(job, target, None))
    return base.memory_kind(point.memory, target)


def client_text(point: Point) -> str:
    """As far as the point alone fills it in."""
    template = point.template_text or jobfile.shipped("client")
    return jobfile.render_client(template, fio.point_variables(point), fio.client_options(point))


def with_engine_of(template: str, point: Point, given: Point) -> Point:
    """The server must suit the engine that a client's template names outright."""
    jobs = JobFiles.of({"client.fio": jobfile.render(template, fio.point_variables(point), {})})
    if method := claims.common(jobs.clients, claims.method_of):
        point = point.given(Point.method, method)
    if Point.mode not in given:
        point = point.given(Point.mode, claims.common(jobs.clients, claims.mode_of))
    if Point.commit not in given:
        point = point.given(Point.commit, claims.common(jobs.clients, claims.commit_of))
    return point


def with_method_defaults(point: Point) -> Point:
    """Only a server that flushes has a way to poll, and only a card's flush reads. DDIO stays on
    unless it would lose writes."""
    point = point.unless_given(Point.flush, Flush.BATCH)
    if point.flusher is Flusher.CPU:
        point = point.unless_given(Point.busy_wait_polling, Polling.SPIN).without(Point.flush_reads)
    else:
        point = point.without(Point.busy_wait_polling)
    minds_ddio = point.persistency.record.asks_for(Need.NO_VOLATILE_CACHE)
    wanted = Ddio.OFF if minds_ddio and not point.memory.record.is_ram else Ddio.ON
    return point.unless_given(Point.ddio, wanted)


def check_memory(kind: Memory, rig: Rig) -> None:
    """All targets use the kind of memory that the first does."""
    for target in rig.pair.targets:
        base.memory_kind(kind, target)
        if kind.record.needs_paging and rig.of(target).link.on_demand_paging is False:
            raise Unavailable(
                f"{kind.record.title} needs on-demand paging, which the {target.name} lacks"
            )


def check_correct(point: Point, writes: Writes, rig: Rig) -> None:
    """The user's word counts here. On RAM, no method has anything to keep."""
    if is_ram(writes.memory):
        return
    for target in rig.pair.targets:
        ddio = DdioState.of(target, rig.of(target), point.ddio or Ddio.ON)
        doubts = durability.method_doubts(writes, ddio, rig.of(target)) - DECLARATIONS
        if doubt := next((doubt for doubt in Doubt if doubt in doubts), None):
            method = point.persistency.record.title
            raise Unavailable(f"{method} is not known to be correct here: {doubt.value}")


def target_variables(
    point: Point, rig: Rig, target: Target, kind: Memory | None, size_bytes: int
) -> Options:
    path = fio.path_for_fio(target.path_of(kind)) if kind and kind.record.place else "malloc"
    variables: Options = {
        "serverip": target.address,
        "filename": path,
        "filename_format": f"{path}.$jobnum",
        "size": size_bytes,
        "direct_write_to_pmem": int(point.flusher is Flusher.CARD and not is_ram(kind)),
    }
    if cores := rig.of(target).cores_per_socket:
        variables["cores_per_socket"] = cores
    return variables | fio.point_variables(point)


def server(
    point: Point, rig: Rig, target: Target, kind: Memory | None, variables: Options, jobs: int
) -> Side:
    name = base.side_name(target)
    given: dict[str, object] = {"memory": target.path_of(kind) if kind else ""}
    variables = variables | {"numjobs": jobs}
    admitting, host_keys = fio.admission(point, rig)
    given |= host_keys
    options = {
        **tiers.server_options(point, rig, target, kind),
        **fio.options_for(point, Job.SERVER),
    }
    options |= admitting
    if target.declares_eadr and kind and kind.record.is_pmem and not point.fio:
        options["eadr"] = 1
    if point.server_template_text:
        return own_server.side(point, rig, point.server_template_text, variables, options, given)
    expendable = failover.can_lose_a_target(point)
    # The client hangs up on a target that it sets aside, and then comes again.
    outlasts = expendable or point.reopen
    # No client starts before its own server listens, lest it reach another on that port.
    ready = jobs
    if outlasts:
        options["clients"] = 0
    if point.fio:
        # Another fio's server prints no mark, and may not wait for all the I/O.
        ready, given["listeners"] = 1, jobs
        if point.method.record.flusher is Flusher.CPU:
            options |= {"time_based": 1, "runtime": "365d"}
    text = jobfile.render(jobfile.shipped("server"), variables, options)
    if point.cpu_load_pct and target in logs.busy_targets(point, rig):
        text += "\n" + jobfile.render(jobfile.shipped("cpu-load"), variables, {})
        given["count_cpus"] = 1
    given |= fio.log_arguments(text)
    command = fio.command(point, f"{name}.fio")
    ending = Ending.STOP if outlasts else Ending.ITSELF
    side = base.job_side(rig, name, target, command, given, {f"{name}.fio": text}, ready, ending)
    return replace(side, expendable=expendable)


def local_load(point: Point, rig: Rig, kind: Memory, size_bytes: int, jobs: int) -> Side:
    """On a Device DAX, it writes behind the server's ranges."""
    arguments = ["load", f"--threads={point.local_threads}", f"--size={size_bytes}"]
    if kind.record.is_only_mapped:
        align_bytes = rig.of(rig.pair.target).memory(kind).align_bytes or HUGE_PAGE_BYTES
        offset = inputs.round_up(jobs * size_bytes, max(align_bytes, HUGE_PAGE_BYTES))
        arguments.append(f"--offset={offset}")
    command = mem.command(arguments, kind, rig.pair.target)
    return base.job_side(rig, "load", rig.pair.target, command, ready=1, ending=Ending.STOP)


def own_seed(options: Options, initiator: int) -> Options:
    """With one seed, all initiators' I/Os would arrive at the same moments."""
    seed = options.get("randseed", 1)
    needs_one = "arrival_rate" in options and isinstance(seed, int)
    return {"randseed": int(seed) + initiator} if needs_one else {}


def filler(point: Point, rig: Rig, variables: Options, size_bytes: int) -> Side:
    """It appends one lap of records, as fast as it can, and to every target."""
    options = fio.options_for(point.without(Point.quorum), Job.CLIENT) | fio.overwriting(point, rig)
    options |= {"time_based": 0, "runtime": 0, "ramp_time": 0}
    options |= {"io_size": size_bytes, "iodepth": FILL_DEPTH, "iodepth_batch_submit": FILL_DEPTH}
    files = {"fill.fio": jobfile.render(jobfile.shipped("client"), variables, options)}
    command = fio.command(point, "fill.fio")
    given = fio.token(point, rig)
    return base.job_side(rig, "fill", rig.pair.initiator, command, given, files, 0, Ending.FIRST)


def clients(point: Point, rig: Rig, variables: Options) -> list[Side]:
    options = fio.offer_options(point, len(rig.pair.initiators)) | fio.client_options(point)
    options |= fio.overwriting(point, rig)
    if point.fault:
        options["counters"] = 1  # so that the client times its pauses
    if point.reopen:
        options["continue_log"] = 1
    template = point.template_text or jobfile.shipped("client")
    are_several = len(rig.pair.initiators) > 1
    connections = own_job.connections(client_text(point))
    sides = []
    for index, host in enumerate(rig.pair.initiators):
        first_port = BASE_PORT + index * connections
        own = {"port": first_port, **own_seed(options, index)} if are_several else {}
        text = jobfile.render_client(template, variables, options | own)
        if are_several or not point.server_template:
            text = own_job.with_ports(text, first_port, BASE_PORT)
        file = f"client-{host.name}.fio" if are_several else "client.fio"
        given = fio.client_arguments(point, text) | fio.token(point, rig)
        if are_several:
            given["barrier"] = 1
        name, command, ready = base.side_name(host), fio.command(point, file), int(are_several)
        sides.append(base.job_side(rig, name, host, command, given, {file: text}, ready))
    return [*sides[1:], sides[0]]


class Rpma(FioDriver):
    settings = (
        *fio.COMMON_SETTINGS,
        *(Point.flush, Point.busy_wait_polling, Point.transport, Point.tos),
        *(Point.split, Point.native_flush, Point.flush_reads, Point.huge_pages),
        *(Point.mode, Point.commit, Point.targets, Point.quorum, Point.busy_targets),
        *(Point.server_template, Point.server_template_text, Point.memory_node, Point.tier),
        *failover.SETTINGS,
    )
    template = "client"
    pair_variables = PAIR_VARIABLES

    def complete(self, given: Point, where: str) -> Point:
        point = super().complete(given, where)
        if point.template_text:
            point = with_engine_of(point.template_text, point, given)
            own_job.check_remote(str(point.template), client_text(point))
        if point.server_template:
            point = own_server.adopt(point, Path(point.server_template), PAIR_VARIABLES)
        if point.threads > MAX_THREADS:
            raise InputError(f"{where}: {point.method} takes 1 to {MAX_THREADS} threads")
        point = failover.complete(tiers.complete(logs.complete(point)), where)
        return with_method_defaults(point)

    def takes(self, given: Point, key: str) -> bool | None:
        """Completing a point respells these, and drops them where they mean all targets."""
        appends = given.method.record.appends and not (given.workload or given.replay)
        if key == Point.quorum.name or (key == Point.readwrite.name and appends):
            return True
        if key == Point.busy_targets.name:
            return bool(given.cpu_load_pct)
        return super().takes(given, key)

    def check_point(self, point: Point) -> None:
        method = point.persistency.record
        if obstacle := method.obstacle_on(point.memory):
            raise Unavailable(obstacle)
        if point.flush not in method.flushes:
            raise Unavailable(f"{method.title} takes only flush={' or '.join(method.flushes)}")
        logs.check_point(point)
        failover.check_point(point)
        if point.local_threads and point.server_template:
            raise Unavailable("local_threads needs rpmabench's own server, to keep clear of it")
        if point.local_threads and point.memory.record.is_drive:
            raise Unavailable("local_threads store to memory, and a drive is not mapped")

    def prepare(self, point: Point, rig: Rig) -> Work:
        logs.check_pair(point, rig)
        failover.check_pair(point, rig)
        targets = rig.pair.targets
        kind = memory_kind(point, rig.pair.target)
        if kind:
            check_memory(kind, rig)
        if point.tos is None:
            point = point.given(Point.tos, rig.pair.tos)
        jobs = own_job.connections(client_text(point)) * len(rig.pair.initiators)
        shares = jobs + 1 if point.local_threads else jobs
        size_bytes = min(base.share_bytes(point.size_bytes, shares, target) for target in targets)
        variables = [target_variables(point, rig, target, kind, size_bytes) for target in targets]
        sides = [
            server(point, rig, target, kind, own, jobs)
            for target, own in zip(targets, variables, strict=True)
        ]
        fault = failover.planned(point, rig, sides)
        if point.local_threads and kind:
            sides.append(local_load(point, rig, kind, size_bytes, jobs))
        addresses = ",".join(str(own["serverip"]) for own in variables)
        of_clients = variables[0] | {"serverip": addresses}
        if point.reopen:
            sides.append(filler(point, rig, of_clients, size_bytes))
        sides += clients(point, rig, of_clients)
        for text in (text for side in sides for text in side.files.values()):
            if unknown := jobfile.variables_in(text) & set(PAIR_VARIABLES):
                raise Unavailable(f"the target does not tell its {unknown.pop()}")
        notes = {} if point.tos is None else {"tos": point.tos}
        filling_s = size_bytes / SLOWEST_FILL_BYTES_S if point.reopen else 0
        work = Work(sides, kind, self.longest_s(point, sides[-1].files) + filling_s, notes, fault)
        if point.wishes.correct_method and (writes := self.planned_writes(work, rig.pair.target)):
            check_correct(point, writes, rig)
        return work

    def words(self, ran: Point, values: Values) -> Words:
        return replace(super().words(ran, values), note=failover.sentence(ran))

    def usual_metrics(self, point: Point) -> tuple[str, ...]:
        of_a_fault = ("longest_pause_us", "lat_p99_during_us") if point.fault else ()
        of_opening = ("log_open_us",) if point.reopen else ()
        return (*of_a_fault, *of_opening, *super().usual_metrics(point))

    def writes(
        self, files: JobFiles, target: Target | None, linked: Memory | None
    ) -> Writes | None:
        return claims.rpma_writes(files, target, linked)

    def read(self, point: Point, output: Output) -> Reading:
        reading = super().read(point, output)
        if not point.local_threads:
            return reading
        with output.reading("load.out") as text:
            load = mem.load_values(text, reading.ran.runtime_s)
        return replace(reading, values=reading.values | load)
