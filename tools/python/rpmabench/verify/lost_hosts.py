# SPDX-License-Identifier: BSD-3-Clause
"""The test of replicated DRAM: what K targets acknowledged outlives the loss of K - 1 of them.

The targets that will be left are first made to lag, so a writer that did not wait for its quorum
gets ahead of them. The writers end before the cut. If they lived on, they would hand the records to
the rest, and so hide a loss.

A region of DRAM lasts only as long as its server. So the servers are among the holds, which run
from the writers' plan through the readers'.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from rpmabench.hosts import steps
from rpmabench.model.pair import Target
from rpmabench.model.plan import Plan, Step
from rpmabench.verify import rounds
from rpmabench.verify.cases import Case, Phase
from rpmabench.verify.cuts import Trial, add_counts

LAG_S = 2
STEP_LIMIT_S = 600


def victims_of(targets: Sequence[Target], quorum: int, number: int) -> list[Target]:
    """Each cut starts one target further."""
    return [targets[(number + step) % len(targets)] for step in range(quorum - 1)]


@dataclass
class LostHosts(Trial):
    quorum: int = field(kw_only=True)

    def signal(self, targets: Sequence[Target], name: str) -> None:
        for target in targets:
            self.shell.cue("signal", target.name, name)

    def let_lag(self, left: Sequence[Target]) -> None:
        self.signal(left, "STOP")
        self.shell.cue("watch", rounds.side_name(0), LAG_S)

    def steps(self, phase: Phase, left: Sequence[Target]) -> list[Step]:
        """One writes, and one reads from those that are left, where one whole copy is enough."""
        writers = rounds.clients(self.rig, phase, self.tuning, self.log, writes=True)
        theirs = replace(self.rig, pair=replace(self.rig.pair, targets=tuple(left)))
        alone = replace(phase, cases=[replace(case, quorum=1) for case in phase.cases])
        readers = rounds.clients(theirs, alone, self.tuning, self.log, writes=False)
        return [
            Step(writers, STEP_LIMIT_S, together=True, pause=True),
            Step(readers, STEP_LIMIT_S, together=True),
        ]

    def run(self, phase: Phase, cuts: int) -> dict[Case, Counter[str]]:
        counts: dict[Case, Counter[str]] = {case: Counter() for case in phase.cases}
        pair = self.rig.pair
        for number in range(cuts):
            victims = victims_of(pair.targets, self.quorum, number)
            left = [target for target in pair.targets if target not in victims]
            names = " and ".join(victim.name for victim in victims)
            print(f"Power cut {number + 1} of {cuts}: writing", file=sys.stderr)
            holds = [*steps.hold_sides(self.rig), *rounds.servers(self.rig, phase, self.tuning)]
            write, read = (Plan(pair, self.folder, own, holds) for own in self.steps(phase, left))
            self.shell.release()  # each cut starts with empty regions
            self.run_plan(write, self.shell.work, partial(self.let_lag, left))
            self.signal(left, "CONT")
            print(f"  cutting {names}", file=sys.stderr)
            self.cutter.cut(victims)
            print("  reading the others", file=sys.stderr)
            self.run_plan(read, self.shell.work)
            add_counts(counts, self.printed(phase))
        return counts
