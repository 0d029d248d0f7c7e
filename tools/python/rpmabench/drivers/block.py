# SPDX-License-Identifier: BSD-3-Clause
"""fio's own engines, as baselines: on the target itself, or on the initiator over NVMe-oF."""

import uuid

from rpmabench.drivers import base, fio
from rpmabench.drivers.base import Unavailable, Work
from rpmabench.drivers.fio import FioDriver, claims, jobfile, own_job
from rpmabench.drivers.fio.claims import JobFiles
from rpmabench.model import workload
from rpmabench.model.durability import Writes
from rpmabench.model.media import Memory
from rpmabench.model.methods import Method
from rpmabench.model.pair import Host, Target
from rpmabench.model.plan import Ending
from rpmabench.model.point import AnySetting, Point
from rpmabench.model.rig import Rig
from rpmabench.model.terms import NvmeFabric
from rpmabench.util import inputs
from rpmabench.util.inputs import InputError

# The block size of a file that nvmet exports.
FILE_BLOCK_BYTES = 4096
# The least that any drive reads or writes.
SECTOR_BYTES = 512


def is_in_blocks(point: Point, block_bytes: int) -> bool:
    streams = workload.streams_of(point.streams) if point.streams else []
    sizes = [point.block_size_bytes, *(stream.size_bytes for stream in streams)]
    return all(size % block_bytes == 0 for size in sizes)


class Block(FioDriver):
    settings: tuple[AnySetting, ...] = fio.COMMON_SETTINGS
    template = "block"
    pair_variables = ("ioengine", "filename", "size", "direct")
    method: Method

    def complete(self, given: Point, where: str) -> Point:
        point = super().complete(given, where)
        if point.memory.record.is_ram:
            raise InputError(
                f"{where}: method '{point.method}' needs PMem, a disk or a block device"
            )
        return point

    def check_point(self, point: Point) -> None:
        if point.cpu_load_pct or point.local_threads:
            raise Unavailable("cpu_load and local_threads work only with rpmabench's own engines")
        text = point.template_text
        if point.offered_iops and text and "ioengine" not in jobfile.variables_in(text):
            raise Unavailable("offered_iops needs ioengine=${ioengine} in the job file")
        may_be_buffered = text or point.values.get("direct") == 0
        needs_sectors = point.memory.record.is_drive and not may_be_buffered
        if needs_sectors and not is_in_blocks(point, SECTOR_BYTES):
            raise Unavailable(f"fio's own engines give a drive only multiples of {SECTOR_BYTES} B")

    def job_file(self, point: Point, engine: str, filename: str, size_bytes: int) -> dict[str, str]:
        options = fio.offer_options(point, 1) | fio.client_options(point)
        variables = fio.point_variables(point) | {"filename": filename, "size": size_bytes}
        variables["direct"] = int(engine != Memory.DEVDAX.record.local_engine)  # no O_DIRECT there
        variables["sync"] = options.get("sync", 1)
        if point.streams or "arrival_rate" in options:
            options["streams_engine"], engine = engine, "rpmabench_streams"
        template = point.template_text or jobfile.shipped(self.template)
        variables["ioengine"] = engine
        return {"client.fio": jobfile.render_client(template, variables, options)}

    def writes(
        self, files: JobFiles, target: Target | None, linked: Memory | None
    ) -> Writes | None:
        return claims.block_writes(files, self.method, target, linked)


def check_engine(engine: str, rig: Rig, host: Host) -> None:
    """Red Hat ships these apart from fio."""
    if engine in rig.of(host).software.missing_engines:
        raise Unavailable(f"the {host.name}'s fio lacks {engine}; install fio-engine-{engine}")


def mappable_bytes(size_bytes: int, rig: Rig) -> int:
    """A Device DAX can be mapped only in multiples of its alignment, which may be 1 GiB."""
    target = rig.pair.target
    device = rig.of(target).memory(Memory.DEVDAX)
    align_bytes = device.align_bytes or 1
    rounded = inputs.round_up(size_bytes, align_bytes)
    if target.max_size_bytes and rounded > target.max_size_bytes:
        rounded -= align_bytes
    if not rounded:
        raise Unavailable("max_size in the pair file is less than the Device DAX's alignment")
    return rounded


class Direct(Block):
    method = Method.DIRECT
    counts_packets = False
    needs_link = False

    def prepare(self, point: Point, rig: Rig) -> Work:
        target = rig.pair.target
        kind = base.memory_kind(point.memory, target)
        check_engine(kind.record.local_engine, rig, target)
        path = target.path_of(kind)
        size_bytes = base.share_bytes(point.size_bytes * point.threads, 1, target)
        given: dict[str, object] = {"memory": path}
        if kind.record.is_only_mapped:
            size_bytes = mappable_bytes(size_bytes, rig)
        elif kind.record.is_folder:
            # fio's libpmem engine does no I/O past the end that a file has when it starts, and
            # on a disk, a first write would also commit the file system's records.
            given["fill_bytes"] = size_bytes
        files = self.job_file(point, kind.record.local_engine, fio.path_for_fio(path), size_bytes)
        if point.template:
            own_job.check_paths(point.template, files["client.fio"], kind, target)
        given |= fio.client_arguments(point, files["client.fio"])
        client = base.job_side(
            rig, "client", target, fio.command(point, "client.fio"), given, files
        )
        return Work([client], kind, self.longest_s(point, files))


def check_fabric(fabric: NvmeFabric, rig: Rig) -> None:
    modules = (rig.pair.initiator, f"nvme_{fabric}"), (rig.pair.target, f"nvmet_{fabric}")
    for host, module in modules:
        facts = rig.of(host)
        if not facts.is_privileged:
            raise Unavailable(f"NVMe-oF needs root or sudo -n on the {host.name}")
        if not facts.software.has(module):
            fix = "; install OFED with --with-nvmf" if facts.software.is_ofed else ""
            raise Unavailable(f"the {host.name}'s kernel lacks the module {module}{fix}")


class Nvmeof(Block):
    method = Method.NVMEOF
    settings = (*Block.settings, Point.fabric)
    programs = ("nvme",)
    package = "nvme-cli"

    def check_point(self, point: Point) -> None:
        super().check_point(point)
        whole_blocks = is_in_blocks(point, FILE_BLOCK_BYTES)
        medium = point.memory.among((), needs_file=True).record
        if medium.is_only_mapped or (medium.is_folder and not whole_blocks):
            raise Unavailable("NVMe-oF needs a block device, or a folder and multiples of 4 KiB")

    def prepare(self, point: Point, rig: Rig) -> Work:
        target = rig.pair.target
        kind = base.memory_kind(point.memory, target, needs_file=True)
        check_fabric(point.fabric, rig)
        self.check_programs(rig, [rig.pair.initiator])
        check_engine("libaio", rig, rig.pair.initiator)
        size_bytes = base.share_bytes(point.size_bytes * point.threads, 1, target)
        files = self.job_file(point, "libaio", claims.LINK, size_bytes)
        if point.template:
            own_job.check_paths(point.template, files["client.fio"], kind, None)
        # The export admits only a host of this id, which no stranger can guess.
        both: dict[str, object] = {"address": target.address, "host_id": uuid.uuid4()}
        both["trtype"] = point.known(Point.fabric)
        given = both | {
            "fabric": "target",
            "export": target.path_of(kind),
            "size_bytes": size_bytes,
        }
        server = base.job_side(rig, "server", target, ["sleep", "inf"], given, None, 1, Ending.STOP)
        given = both | {"fabric": "initiator", "tos": rig.pair.tos}
        given |= fio.client_arguments(point, files["client.fio"])
        command = fio.command(point, "client.fio")
        client = base.job_side(rig, "client", rig.pair.initiator, command, given, files)
        notes = {} if rig.pair.tos is None else {"tos": rig.pair.tos}
        return Work([server, client], kind, self.longest_s(point, files), notes)
