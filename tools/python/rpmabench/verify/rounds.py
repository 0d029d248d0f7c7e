# SPDX-License-Identifier: BSD-3-Clause
"""A round of the power-cut test as steps for the shell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from rpmabench.drivers import base, fio
from rpmabench.drivers.base import Unavailable
from rpmabench.drivers.fio import claims, jobfile
from rpmabench.drivers.rpma import BASE_PORT
from rpmabench.hosts import steps
from rpmabench.model.finding import Check
from rpmabench.model.media import Memory, Place
from rpmabench.model.pair import Target
from rpmabench.model.plan import Ending, Side, Step, host_command
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Ddio, Polling, Transport
from rpmabench.util.inputs import CheckFailed
from rpmabench.verify.cases import Case, Phase

# A Device DAX maps no less. A drive is slower, and each log must fill its region before a cut.
REGION_BYTES = 2 << 20
DRIVE_REGION_BYTES = 512 << 10


@dataclass(frozen=True)
class Tuning:
    """The engines' options that all cases share."""

    polling: Polling
    transport: Transport | None
    split_bytes: int


def side_name(index: int) -> str:
    return f"case{index}"


def filename_of(target: Target, kind: Memory) -> str:
    if kind.record.place is Place.DEVICE:
        return fio.path_for_fio(target.path_of(kind))
    return "malloc" if kind.record.is_ram else claims.LINK


def server_side(rig: Rig, target: Target, cases: Sequence[Case], tuning: Tuning) -> Side | None:
    """The first target serves all cases, and the others only the quorums."""
    served = [(i, case) for i, case in enumerate(cases) if case.quorum or target is rig.pair.target]
    if not served:
        return None
    jobs = []
    try:
        allowed = base.allowed_addresses(rig, [rig.pair.initiator])
    except Unavailable as error:
        raise CheckFailed(str(error)) from None
    for position, (index, case) in enumerate(served):
        variables = {"method": case.method, "serverip": target.address, "numjobs": 1, "iodepth": 1}
        is_drive = case.memory.record.is_drive
        variables["size"] = DRIVE_REGION_BYTES if is_drive else REGION_BYTES
        variables["direct_write_to_pmem"] = 0 if is_drive else 1
        variables["filename"] = filename_of(target, case.memory)
        options = {
            "port": BASE_PORT + index - position,  # fio adds the job's position
            "mode": case.mode,
            "busy_wait_polling": tuning.polling,
            "transport": tuning.transport,
            "tos": rig.pair.tos,
            "allow": allowed,
            "token": rig.token,
            # So that a cut tests the declaration.
            "eadr": 1 if target.declares_eadr and case.memory.record.is_pmem else None,
            # A target that falls behind is set aside, and must let its writer in again.
            "clients": 0 if case.quorum else None,
            # Its reader comes only once the other targets have booted.
            "connect_timeout": 0 if case.memory.record.is_ram else None,
            "overwrite": 1 if Check.POOL in rig.pair.ignore else None,
        }
        given = {key: value for key, value in options.items() if value is not None}
        jobs.append(jobfile.render(jobfile.shipped("server"), variables, given))
    in_a_folder = (
        target.path_of(case.memory) for _, case in served if case.memory.record.is_folder
    )
    where = {"side": target.name, "memory": next(in_a_folder, None)}
    command = host_command(target, "job", where, ["fio", f"{target.name}.fio"])
    files = {f"{target.name}.fio": "\n".join(jobs)}
    return Side(target.name, target, command, len(served), Ending.STOP, files)


def client_side(rig: Rig, index: int, case: Case, tuning: Tuning, log: str, writes: bool) -> Side:
    targets = rig.pair.targets if case.quorum else [rig.pair.target]
    given = {
        "method": case.mode or case.method,
        "commit": case.commit,
        "flush": case.flush,
        "transport": tuning.transport,
        "tos": rig.pair.tos,
        "address": ",".join(target.address for target in targets),
        "quorum": case.quorum,
        "token": rig.token,
        "port": BASE_PORT + index,
        "split": None if case.mode else tuning.split_bytes,
        "log": f"{log}-{index}.log",
        "overwrite": 1 if Check.POOL in rig.pair.ignore else None,
        "action": "write" if writes else "check",
    }
    words = [f"{key}={value}" for key, value in given.items() if value is not None]
    name, host = side_name(index), rig.pair.initiator
    command = host_command(host, "job", {"side": name}, ["rpmabench-verify", *words])
    return Side(name, host, command, ready=1 if writes else 0)


def following(sides: Iterable[Side | None]) -> list[Side]:
    """They start together, once all before them are ready."""
    first, *others = filter(None, sides)
    return [replace(first, follows=True), *others]


def servers(rig: Rig, phase: Phase, tuning: Tuning) -> list[Side]:
    return following(server_side(rig, target, phase.cases, tuning) for target in rig.pair.targets)


def clients(rig: Rig, phase: Phase, tuning: Tuning, log: str, writes: bool) -> list[Side]:
    return following(client_side(rig, *own, tuning, log, writes) for own in enumerate(phase.cases))


def steps_of(rig: Rig, phase: Phase, tuning: Tuning, log: str, writes: bool) -> list[Step]:
    """The last checks the records of the round before, and may write new ones until the cut.

    log starts the paths where the initiator keeps what was acknowledged.
    """
    # Each boot undoes the switch.
    switches = steps.ddio_sides(rig, Ddio.ON if phase.with_cache else Ddio.OFF)
    # A cut ends them, and their writers tell of any other end.
    sides = [replace(side, expendable=True) for side in servers(rig, phase, tuning)]
    sides += clients(rig, phase, tuning, log, writes)
    return [*(Step([side], 0) for side in switches), Step(sides, 0, together=True, pause=writes)]
