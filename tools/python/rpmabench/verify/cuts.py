# SPDX-License-Identifier: BSD-3-Clause
"""Writes, cuts the power, waits until the pair is fit again, and counts what came back."""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rpmabench.hosts import attempt, marks, steps
from rpmabench.hosts.power import Cutter, LabPower
from rpmabench.hosts.shell import Shell
from rpmabench.model.plan import Plan
from rpmabench.model.rig import Rig
from rpmabench.util import document
from rpmabench.util.inputs import CheckFailed
from rpmabench.verify import rounds
from rpmabench.verify.cases import Case, Phase
from rpmabench.verify.rounds import Tuning

POLL_S = 0.05


def words_of(folders: Mapping[str, Path]) -> str:
    """A line for each side, from the folder that has its output."""
    return "".join(f"\n  {side}: {marks.sort_out(own, side).text}" for side, own in folders.items())


def add_counts(counts: Mapping[Case, Counter[str]], printed: Mapping[Case, str]) -> None:
    for case, text in printed.items():
        if not text:
            raise CheckFailed("a log was lost; keep the initiator's /tmp")
        counts[case].update({key: n.whole() for key, n in document.parse(text).items()})


@dataclass
class Trial:
    cutter: Cutter
    tuning: Tuning
    # It cuts in the place of the targets' own commands.
    lab: LabPower | None = None

    @property
    def shell(self) -> Shell:
        return self.cutter.shell

    @property
    def rig(self) -> Rig:
        return self.cutter.rig

    @property
    def log(self) -> str:
        """The start of the paths where the hosts keep what outlasts a side."""
        return f"/tmp/rpmabench-verify-{self.shell.work.name}"

    @property
    def folder(self) -> Path:
        return self.shell.work / "round"

    def run_plan(
        self, plan: Plan, servers_in: Path, on_pause: Callable[[], None] | None = None
    ) -> None:
        """servers_in is the folder that has the servers' output."""
        attempt.empty(self.folder)
        failure = self.shell.run(plan, on_pause=on_pause)
        attempt.check_held(self.shell, failure)
        if failure:
            servers = {target.name: servers_in for target in self.rig.pair.targets}
            said = words_of({failure.side: self.folder} | servers)
            raise CheckFailed(f"a side of the test failed:{said}")

    def printed(self, phase: Phase) -> dict[Case, str]:
        """What each case found of the records that it wrote before the last cut."""
        return {
            case: (self.folder / f"{rounds.side_name(index)}.out").read_text()
            for index, case in enumerate(phase.cases)
        }

    def cut_all(self, with_cache: bool, is_unnoticed: Callable[[], bool] = lambda: False) -> None:
        pair = self.rig.pair
        command = partial(self.lab.cut, with_cache) if self.lab else None
        self.cutter.cut(pair.targets, is_unnoticed, pair.initiators, command)

    def cut_during_writes(self, phase: Phase) -> None:
        """At a moment that differs each time. A writer ends when it has lost its quorum."""

        def writing() -> list[bool]:
            names = map(rounds.side_name, range(len(phase.cases)))
            return [self.shell.cue("watch", name, POLL_S) for name in names]

        time.sleep(random.random())
        if not all(writing()):
            said = words_of({t.name: self.folder for t in self.rig.pair.targets})
            raise CheckFailed(f"a writer lost its target before the power was cut:{said}")
        self.cut_all(phase.with_cache, lambda: any(writing()))

    def run_round(self, phase: Phase, writes: bool) -> None:
        # The hold would remove the file on File System DAX, which the next round reads.
        holds = steps.hold_sides(self.rig, removes_files=not writes)
        for step in rounds.steps_of(self.rig, phase, self.tuning, self.log, writes):
            plan = Plan(self.rig.pair, self.folder, step, holds)
            self.run_plan(plan, self.folder, partial(self.cut_during_writes, phase))

    def run(self, phase: Phase, cuts: int) -> dict[Case, Counter[str]]:
        if self.lab and self.lab.needs_a_boot(phase.with_cache):
            self.cut_all(with_cache=False)
        counts: dict[Case, Counter[str]] = {case: Counter() for case in phase.cases}
        for number in range(cuts + 1):
            writes = number < cuts
            if writes:
                what = f"{len(phase.cases)} cases" + (", with a cache" if phase.with_cache else "")
                print(f"Power cut {number + 1} of {cuts}: {what}", file=sys.stderr)
            self.run_round(phase, writes)
            if number:
                add_counts(counts, self.printed(phase))
        return counts
