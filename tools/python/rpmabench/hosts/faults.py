# SPDX-License-Identifier: BSD-3-Clause
"""Applies a point's fault while its step is paused, and brings the target back."""

import time
from collections.abc import Sequence
from pathlib import Path

from rpmabench.hosts import power
from rpmabench.hosts.marks import Mark
from rpmabench.hosts.shell import Shell
from rpmabench.model.measurement import Happening
from rpmabench.model.pair import Host
from rpmabench.model.plan import PlannedFault
from rpmabench.model.terms import Fault
from rpmabench.results import events
from rpmabench.util.inputs import CheckFailed

POLL_S = 0.02
BOOT_LIMIT_S = 900
SIGNALS = {Fault.END: "KILL", Fault.SILENCE: "STOP"}


class Injection:
    """Its times run from the client's first measured I/O, as this machine hears of it."""

    def __init__(self, shell: Shell, folder: Path, fault: PlannedFault) -> None:
        self.shell, self.folder, self.fault = shell, folder, fault
        self.started = 0.0
        # Why the point is not what it was meant to be.
        self.problem = ""

    def cue(self, *words: object) -> bool:
        return self.shell.ask(*words) == ["paused"]

    def await_measuring(self) -> bool:
        while Mark.MEASURING not in (self.folder / "client.err").read_text(errors="replace"):
            if not self.cue("watch", POLL_S):
                return False
        self.started = time.monotonic()
        return True

    def await_time(self, time_s: float) -> bool:
        """False if the client has ended by then."""
        while self.cue("watch", f"{max(0.001, self.started + time_s - time.monotonic()):.3f}"):
            if time.monotonic() >= self.started + time_s:
                return True
        return False

    def record(self, kind: Happening) -> None:
        events.append(self.folder, time.monotonic() - self.started, self.fault.target.name, kind)

    def cycle_power(self) -> None:
        """It waits for the boot even if the point ends first, as the next one needs the host."""
        target = self.fault.target
        power.run_at_once([["sh", "-c", target.power_cycle]])
        self.cue("drop", target.name)
        deadline = time.monotonic() + BOOT_LIMIT_S
        while not self.cue("hold"):
            if time.monotonic() > deadline:
                raise CheckFailed(
                    f"the {target.name} is not back {BOOT_LIMIT_S} s after its power was cut; "
                    "turn it on, and run the same command again"
                )
            time.sleep(1)

    def bring_back(self) -> bool:
        """False if the client has ended by the time that the new server is ready."""
        if self.fault.kind is Fault.SILENCE:
            return self.cue("signal", self.fault.side, "CONT")
        started = all(self.cue("start", side.name) for side in self.fault.comeback)
        return started and self.cue("watch", POLL_S)

    def play(self) -> Sequence[Host]:
        """For Shell.run. No host is gone when it returns."""
        fault = self.fault
        if not (self.await_measuring() and self.await_time(fault.at_s)):
            self.problem = "the job ended before its fault was due; raise runtime or size"
            return ()
        self.record(Happening.FAULT)
        if fault.kind is Fault.POWER:
            self.cycle_power()
        else:
            self.cue("signal", fault.side, SIGNALS[fault.kind])
        if fault.for_s is not None:
            if self.await_time(fault.at_s + fault.for_s) and self.bring_back():
                self.record(Happening.BACK)
            else:
                self.problem = (
                    f"the job ended before the {fault.target.name} was back; raise runtime"
                )
        return ()
