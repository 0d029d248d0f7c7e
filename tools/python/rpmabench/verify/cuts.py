# SPDX-License-Identifier: BSD-3-Clause
"""Writes, cuts the power, waits until the pair is fit again, and counts what came back."""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rpmabench.doctor import examine
from rpmabench.hosts import attempt, marks, steps, survey
from rpmabench.hosts.power import Power
from rpmabench.hosts.shell import Shell
from rpmabench.model.pair import Host, Target
from rpmabench.model.plan import Plan
from rpmabench.model.rig import Rig
from rpmabench.util import document
from rpmabench.util.inputs import CheckFailed
from rpmabench.verify import rounds
from rpmabench.verify.cases import Case, Phase
from rpmabench.verify.rounds import Tuning


def add_counts(counts: Mapping[Case, Counter[str]], printed: Mapping[Case, str]) -> None:
    for case, text in printed.items():
        if not text:
            raise CheckFailed("a log was lost; keep the initiator's /tmp")
        counts[case].update({key: n.whole() for key, n in document.parse(text).items()})


@dataclass
class Trial:
    shell: Shell
    # With the facts of the latest boot.
    rig: Rig
    power: Power
    tuning: Tuning
    boot_limit_s: float

    @property
    def log(self) -> str:
        """The start of the paths where the hosts keep what outlasts a side."""
        return f"/tmp/rpmabench-verify-{self.shell.work.name}"

    @property
    def folder(self) -> Path:
        return self.shell.work / "round"

    def await_fit(self, cut: Sequence[Target]) -> None:
        """A host answers ssh before its link is up and its memory is mounted."""
        pair = self.rig.pair
        deadline = time.monotonic() + self.boot_limit_s
        while True:
            hosts = survey.take(self.shell, pair)
            waiting = [
                target.name
                for target in cut
                if target.name in hosts.errors
                or hosts.facts[target.name].boot_id == self.rig.of(target).boot_id
            ]
            fatal = examine.obstacles(examine.examine(pair, hosts))
            if not waiting and not fatal:
                self.rig = Rig(pair, hosts.facts)
                return
            if time.monotonic() > deadline:
                break
            time.sleep(1)
        if waiting:
            raise CheckFailed(
                f"the {waiting[0]} did not boot anew in {self.boot_limit_s:g} s; check the cut, or "
                "raise --boot-timeout"
            )
        lines = [f"\n  {examine.in_words(host, f)}\n    fix: {f.fix}" for host, f in fatal]
        raise CheckFailed(f"the pair is not fit again after the cut:{''.join(lines)}")

    def run_step(
        self, number: int, servers_in: Path, on_pause: Callable[[], Sequence[Host]] = tuple
    ) -> None:
        """servers_in is the folder that has the servers' output."""
        attempt.empty(self.folder)
        failure = self.shell.run(number, on_pause=on_pause)
        attempt.check_held(self.shell, failure)
        if failure:
            sides = {failure.side: self.folder} | {
                t.name: servers_in for t in self.rig.pair.targets
            }
            said = [f"\n  {side}: {marks.sort_out(own, side).text}" for side, own in sides.items()]
            raise CheckFailed(f"a side of the test failed:{''.join(said)}")

    def printed(self, phase: Phase) -> dict[Case, str]:
        """What each case found of the records that it wrote before the last cut."""
        return {
            case: (self.folder / f"{rounds.side_name(index)}.out").read_text()
            for index, case in enumerate(phase.cases)
        }

    def run_round(self, phase: Phase, writes: bool) -> None:
        def cut_power() -> Sequence[Host]:
            """With the writers still going, at a moment that differs each time."""
            time.sleep(random.random())
            self.power.cut(phase.with_cache)
            return self.rig.pair.targets

        planned = rounds.steps_of(self.rig, phase, self.tuning, self.log, writes)
        # The hold would remove the file on File System DAX, which the next round reads.
        holds = steps.hold_sides(self.rig, removes_files=not writes)
        self.shell.load(Plan(self.rig.pair, self.folder, planned, holds))
        for number in range(len(planned)):
            self.run_step(number, self.folder, cut_power)

    def run(self, phase: Phase, cuts: int) -> dict[Case, Counter[str]]:
        if self.power.needs_a_boot(phase.with_cache):
            self.power.cut(with_cache=False)
            self.shell.forget(self.rig.pair.targets)
            self.await_fit(self.rig.pair.targets)
        counts: dict[Case, Counter[str]] = {case: Counter() for case in phase.cases}
        for number in range(cuts + 1):
            writes = number < cuts
            if writes:
                what = f"{len(phase.cases)} cases" + (", with a cache" if phase.with_cache else "")
                print(f"Power cut {number + 1} of {cuts}: {what}", file=sys.stderr)
            self.run_round(phase, writes)
            if number:
                add_counts(counts, self.printed(phase))
            if writes:
                self.await_fit(self.rig.pair.targets)
        return counts
