# SPDX-License-Identifier: BSD-3-Clause
"""Applies a point's fault while its step is paused, and brings the target back."""

import time
from pathlib import Path

from rpmabench.hosts.marks import Mark
from rpmabench.hosts.power import Cutter
from rpmabench.model.measurement import Happening
from rpmabench.model.plan import PlannedFault
from rpmabench.model.terms import Fault
from rpmabench.results import events

POLL_S = 0.02
SIGNALS = {Fault.END: "KILL", Fault.SILENCE: "STOP"}


class Injection:
    """Its times run from the client's first measured I/O, as this machine hears of it."""

    def __init__(self, cutter: Cutter, folder: Path, fault: PlannedFault) -> None:
        self.cutter, self.folder, self.fault = cutter, folder, fault
        self.cue = cutter.shell.cue
        self.started = 0.0
        # Why the point is not what it was meant to be.
        self.problem = ""

    def client_goes_on(self, wait_s: float = POLL_S) -> bool:
        return self.cue("watch", "client", f"{max(0.001, wait_s):.3f}")

    def client_lines(self) -> list[str]:
        """So far. The last may be only a part of one, and is left out."""
        return (self.folder / "client.err").read_text(errors="replace").split("\n")[:-1]

    def await_measuring(self) -> bool:
        while Mark.MEASURING not in self.client_lines():
            if not self.client_goes_on():
                return False
        self.started = time.monotonic()
        return True

    def await_time(self, time_s: float) -> bool:
        """False if the client has ended by then."""
        while self.client_goes_on(self.started + time_s - time.monotonic()):
            if time.monotonic() >= self.started + time_s:
                return True
        return False

    def record(self, kind: Happening) -> None:
        events.append(self.folder, time.monotonic() - self.started, self.fault.target.name, kind)

    def count_losses(self) -> int:
        """How often the client has said that it lost the fault's target."""
        parts = (line.partition(" ") for line in self.client_lines())
        told = events.of_client("\n".join(rest for mark, _, rest in parts if mark == Mark.SAMPLE))
        lost = (self.fault.target.name, Happening.LOST)
        return sum((event.target, event.kind) == lost for event in told.events)

    def cycle_power(self) -> None:
        """It waits for the boot even if the point ends first, as the next one needs the host."""
        target, losses = self.fault.target, self.count_losses()
        self.cutter.cut(
            [target], lambda: self.count_losses() == losses and self.client_goes_on(0.2)
        )
        if self.count_losses() == losses:
            self.problem = f"the job ended before it had lost the {target.name}; raise runtime"
        self.cue("hold")

    def bring_back(self) -> bool:
        """False if the client has ended by the time that the new server is ready."""
        if self.fault.kind is Fault.SILENCE:
            return self.cue("signal", self.fault.side, "CONT")
        started = all(self.cue("start", side.name) for side in self.fault.comeback)
        return started and self.client_goes_on()

    def play(self) -> None:
        fault = self.fault
        if not (self.await_measuring() and self.await_time(fault.at_s)):
            self.problem = "the job ended before its fault was due; raise runtime or size"
            return
        self.record(Happening.FAULT)
        if fault.kind is Fault.POWER:
            self.cycle_power()
        else:
            self.cue("signal", fault.side, SIGNALS[fault.kind])
        if fault.for_s is not None and not self.problem:
            if self.await_time(fault.at_s + fault.for_s) and self.bring_back():
                self.record(Happening.BACK)
            else:
                self.problem = (
                    f"the job ended before the {fault.target.name} was back; raise runtime"
                )
