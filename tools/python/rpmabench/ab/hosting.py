# SPDX-License-Identifier: BSD-3-Clause
"""Gives the hosts to A and to B in turn, and keeps the trial's folder."""

import json
import random
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rpmabench.ab.trial import A, Trial
from rpmabench.hosts import shell
from rpmabench.model import fingerprint
from rpmabench.model.measurement import About
from rpmabench.model.pair import Pair
from rpmabench.plan import agenda, resume, running
from rpmabench.plan.budget import Deadline
from rpmabench.plan.following import Following
from rpmabench.plan.sitting import Sitting
from rpmabench.plan.station import Station
from rpmabench.suite import pair_file
from rpmabench.util import document, inputs
from rpmabench.util.document import Damaged
from rpmabench.util.inputs import CheckFailed, InputError

NAME = "ab.json"
DRAFT = "ab.json.new"


@dataclass(frozen=True)
class Contender:
    # "a" or "b", which is also its folder.
    name: str
    wanted: About
    pair: Pair
    # The user's command that makes the hosts this side, if there is one.
    switch: str


def check_folder(out: Path, contenders: Sequence[Contender]) -> None:
    """Refuses a folder that is neither empty nor this trial's."""
    if not (out / NAME).exists():
        if out.exists() and any(path.name != DRAFT for path in out.iterdir()):
            raise InputError(f"{out} holds other files; give --out a new or empty folder")
        return
    try:
        stored = document.read_json(out / NAME)
        inputs.check_format(stored["format"].scalar(), out / NAME)
        switches = stored["switches"].texts()
    except Damaged as error:
        raise InputError(f"{out / NAME} is damaged: {error}; restore it, or run again") from error
    for own in contenders:
        then, now = switches.get(own.name, ""), fingerprint.of(own.switch)
        if then != now and not fingerprint.have_other_keys(then, now):
            raise InputError(
                f"{out} was started with another --{own.name}-switch; give a new --out"
            )
        earlier = resume.stored_run(out / own.name)
        if earlier and (difference := resume.other_work(earlier, own.wanted.suite, own.pair)):
            raise InputError(
                f"{out} was started with another {difference} for {own.name.upper()}; "
                "give a new --out, or resume with the command that started it"
            )


def claim_folder(out: Path, contenders: Sequence[Contender]) -> None:
    switches = {own.name: fingerprint.of(own.switch) for own in contenders}
    (out / DRAFT).write_text(json.dumps({"format": inputs.FORMAT, "switches": switches}, indent=1))
    (out / DRAFT).replace(out / NAME)


class Hosting:
    """Two pair files may name the same hosts, so only the side whose turn it is holds its own."""

    def __init__(self, contenders: Sequence[Contender]) -> None:
        self.contenders = contenders
        self.sittings: list[Sitting] = []
        # The side that the hosts are. None before the first switch, and after one that failed.
        self.side: int | None = None

    def release(self) -> None:
        for sitting in self.sittings:
            sitting.station.shell.release()

    def switch(self, side: int) -> None:
        own, self.side = self.contenders[side], None
        if own.switch:
            command = ["sh", "-c", own.switch]
            if status := subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr):
                raise CheckFailed(f"the --{own.name}-switch command failed, with status {status}")
        self.side = side

    def turn_to(self, side: int) -> None:
        sitting = self.sittings[side]
        station = sitting.station
        if side == self.side or station is self.sittings[1 - side].station:
            return
        self.release()
        self.switch(side)
        if self.contenders[side].switch:
            # It may have booted the hosts, and must have given them this side's build again.
            station.shell.forget(station.pair.hosts)
            station.survey()
            resume.check_hosts(sitting.out, sitting.about.hosts, station.rig.facts)
            sitting.keep_foreign_data()

    def open(self, stack: ExitStack, out: Path, grace_s: float) -> None:
        a, b = self.contenders
        needs_link = any(pair_file.uses_the_link(own.wanted.suite) for own in (a, b))
        for side, own in enumerate(self.contenders):
            if self.sittings and a.pair == b.pair and not own.switch:
                station = self.sittings[A].station
            else:
                runner = stack.enter_context(shell.started(pair_file.lab_features(own.pair)))
                self.switch(side)
                station = Station(runner, own.pair, out, needs_link)
            self.sittings.append(Sitting(out / own.name, own.wanted, station, grace_s))
        if len({sitting.about.emulated for sitting in self.sittings}) > 1:
            raise InputError("one side is emulated and the other is not; give two of a kind")

    def switch_back(self) -> None:
        if self.contenders[A].switch and self.side != A:
            self.switch(A)


def measure(
    out: Path,
    contenders: Sequence[Contender],
    limits: Mapping[str, float],
    grace_s: float,
    limit_s: float | None,
) -> tuple[Trial, Following]:
    """However it ends, hosts that were switched are left as A."""
    deadline, hosting = Deadline(limit_s, contenders[A].pair), Hosting(contenders)
    wanted = [own.wanted for own in contenders]
    is_switched = bool(contenders[A].switch)
    trial = Trial(wanted, limits, agenda.most_repeats(limit_s), random.Random(), is_switched)
    check_folder(out, contenders)
    running.lock_folder(out)
    with ExitStack() as stack:
        stack.callback(hosting.switch_back)
        hosting.open(stack, out, grace_s)
        claim_folder(out, contenders)
        following = Following(trial, hosting.sittings, deadline, hosting.turn_to)
        following.run()
    return trial, following
