# SPDX-License-Identifier: BSD-3-Clause
"""The cases of the power-cut test, and which of them share their cuts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rpmabench.model.media import Memory
from rpmabench.model.methods import WRITE_METHODS, AppendMode, Control, Method, Need
from rpmabench.model.point import Point
from rpmabench.model.terms import Commit, Flush


@dataclass(frozen=True)
class Case:
    method: Method
    memory: Memory
    mode: AppendMode | None = None
    commit: Commit | None = None
    flush: Flush = Flush.BATCH
    # With a quorum, it writes to all targets.
    quorum: int | None = None
    # It must lose data, to show that a cut can.
    is_control: bool = False

    @property
    def persistency(self) -> Method:
        return self.mode.persistency if self.mode else self.method

    @property
    def is_possible(self) -> bool:
        return not self.persistency.record.obstacle_on(self.memory)

    @property
    def passes_the_cache_by(self) -> bool:
        """It is durable only with direct write to PMem, as no CPU flushes for it."""
        return self.persistency.record.asks_for(Need.NO_VOLATILE_CACHE) and not self.is_control

    @property
    def variant(self) -> str:
        """What sets it apart from a plain write by its method."""
        words = [f"{self.mode} {self.commit}"] if self.mode else []
        if self.quorum:
            words.append(f"quorum {self.quorum}")
        if self.is_control and self.quorum:
            words.append("control")
        elif self.is_control:
            words.append("control: flush=none" if self.flush is Flush.NONE else "control: DDIO on")
        return ", ".join(words)


@dataclass(frozen=True)
class Phase:
    """Cases that run at once, so that each cut tests them all."""

    cases: Sequence[Case]
    # Writes are to stop in a cache that a cut loses: DDIO on, or the lab's cache that forgets.
    with_cache: bool


def cases_of(
    methods: Collection[Method],
    modes: Sequence[AppendMode],
    kinds: Sequence[Memory],
    quorum: int | None,
) -> list[Case]:
    """Writes go to each medium. Logs and quorums, which add nothing there, to the first."""
    writes = [method for method in WRITE_METHODS if method in methods]
    cases = [Case(method, kind) for kind in kinds for method in writes]
    logs = [method for method in Method if method.record.appends and method in methods]
    cases += [Case(log, kinds[0], mode, way) for log in logs for mode in modes for way in Commit]
    if quorum:
        cases += [Case(method, kinds[0], quorum=quorum) for method in writes]
        mode = Point.mode.default if Point.mode.default in modes else modes[0]
        cases += [Case(log, kinds[0], mode, Commit.TAIL, quorum=quorum) for log in logs]
    return [case for case in cases if case.is_possible]


def replicated(methods: Collection[Method], modes: Sequence[AppendMode], quorum: int) -> list[Case]:
    """DRAM promises nothing but by its copies."""
    return [case for case in cases_of(methods, modes, [Memory.DRAM], quorum) if case.quorum]


# It does not wait for the targets that lag. Only by GPSPM does a halted server make them lag.
LAGGING_CONTROL = Case(Method.GPSPM, Memory.DRAM, quorum=1, is_control=True)


def controls_of(kind: Memory, has_cache: bool) -> list[Case]:
    """DDIO must lose data only where a card's writes are known to stop in the cache."""
    unflushed = [m for m in WRITE_METHODS if m.record.control is Control.NO_FLUSH]
    cached = [m for m in WRITE_METHODS if m.record.control is Control.DDIO_ON and has_cache]
    return [
        *(Case(method, kind, flush=Flush.NONE, is_control=True) for method in unflushed),
        *(Case(method, kind, is_control=True) for method in cached),
    ]


def phases_of(cases: Sequence[Case], chooses_cache: bool) -> list[Phase]:
    """Where we can choose, each case meets the hardest cut that it must survive."""
    if not chooses_cache:
        return [Phase(cases, with_cache=False)]
    without = Phase([case for case in cases if case.passes_the_cache_by], with_cache=False)
    with_cache = Phase([case for case in cases if not case.passes_the_cache_by], with_cache=True)
    return [phase for phase in (without, with_cache) if phase.cases]
