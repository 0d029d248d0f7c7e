# SPDX-License-Identifier: BSD-3-Clause
"""The test of replicated DRAM: what K targets acknowledged outlives the loss of K - 1 of them.

The targets that will be left are first made to lag, so a writer that did not wait for its quorum
gets ahead of them. The writers end before the cut. If they lived on, they would hand the records to
the rest, and so hide a loss.

A region of DRAM lasts only as long as its server. So the servers are among the plan's holds, which
run through all of its steps.
"""

import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rpmabench.hosts import attempt, steps
from rpmabench.model.pair import Host, Target
from rpmabench.model.plan import Ending, Plan, Side, Step, host_command
from rpmabench.verify import rounds
from rpmabench.verify.cases import Case, Phase
from rpmabench.verify.cuts import Trial, add_counts

LAG_S = 2
STEP_LIMIT_S = 600


def script_side(name: str, host: Host, script: str) -> Side:
    command = host_command(host, "hook", {}, ["sh", "-c", script])
    return Side(name, host, command, ending=Ending.FIRST)


def victims_of(targets: Sequence[Target], quorum: int, number: int) -> list[Target]:
    """Each cut starts one target further."""
    return [targets[(number + step) % len(targets)] for step in range(quorum - 1)]


@dataclass
class LostHosts(Trial):
    quorum: int = field(kw_only=True)

    def pid_file(self, target: Target) -> str:
        return shlex.quote(f"{self.log}-{target.name}.pid")

    def servers(self, cases: Sequence[Case], left: Sequence[Target]) -> list[Side]:
        """Those that will be halted note their process. They start when the hosts are held."""
        sides = []
        for target in self.rig.pair.targets:
            noting = ["sh", "-c", f'set -C; echo $$ >{self.pid_file(target)} && exec "$@"', "sh"]
            wrapper = noting if target in left else []
            sides.append(rounds.server_side(self.rig, target, cases, self.tuning, wrapper))
        first, *others = filter(None, sides)
        return [replace(first, follows=True), *others]

    def write_step(self, cases: Sequence[Case], left: Sequence[Target]) -> Step:
        """Each side starts once the one before it is ready, and all end with the last."""
        writers = [
            replace(
                rounds.client_side(self.rig, *item, self.tuning, self.log, writes=True),
                ending=Ending.STOP,
            )
            for item in enumerate(cases)
        ]
        halts, wakes = [], []
        for own in left:
            pid = self.pid_file(own)
            halts.append(script_side(f"halt-{own.name}", own, f'kill -STOP "$(cat {pid})"'))
            wakes.append(
                script_side(f"wake-{own.name}", own, f'kill -CONT "$(cat {pid})"; rm {pid}')
            )
        lag = script_side("lag", self.rig.pair.initiator, f"sleep {LAG_S}")
        return Step([*writers, *halts, lag], STEP_LIMIT_S, afterwards=wakes)

    def check_step(self, cases: Sequence[Case], left: Sequence[Target]) -> Step:
        """One whole copy is enough."""
        rig = replace(self.rig, pair=replace(self.rig.pair, targets=tuple(left)))
        readers = [
            rounds.client_side(rig, index, replace(case, quorum=1), self.tuning, self.log, False)
            for index, case in enumerate(cases)
        ]
        return Step(readers, STEP_LIMIT_S, together=True)

    def run(self, phase: Phase, cuts: int) -> dict[Case, Counter[str]]:
        counts: dict[Case, Counter[str]] = {case: Counter() for case in phase.cases}
        pair = self.rig.pair
        for number in range(cuts):
            victims = victims_of(pair.targets, self.quorum, number)
            left = [target for target in pair.targets if target not in victims]
            names = " and ".join(victim.name for victim in victims)
            print(f"Power cut {number + 1} of {cuts}: writing", file=sys.stderr)
            holds = [*steps.hold_sides(self.rig), *self.servers(phase.cases, left)]
            planned = [self.write_step(phase.cases, left), self.check_step(phase.cases, left)]
            attempt.empty(self.folder)
            self.shell.load(Plan(pair, self.folder, planned, holds))
            self.run_step(0, servers_in=self.shell.work)
            print(f"  cutting {names}", file=sys.stderr)
            self.cutter.cut(victims)
            print("  reading the others", file=sys.stderr)
            self.run_step(1, servers_in=self.shell.work)
            add_counts(counts, self.printed(phase))
        return counts
