# SPDX-License-Identifier: BSD-3-Clause
"""The test of replicated DRAM: what K targets acknowledged outlives the loss of K - 1 of them.

Each region is a file in shared memory, which outlasts its server and not its host's power. The
targets that will be left are first made to lag, so a writer that did not wait for its quorum gets
ahead of them. The writers end before the cut. If they lived on, they would hand the records to the
rest, and so hide a loss.
"""

import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rpmabench.model.pair import Target
from rpmabench.model.plan import Ending, Side, Step, host_command
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Memory
from rpmabench.verify import rounds
from rpmabench.verify.cases import Case, Phase
from rpmabench.verify.cuts import Trial, add_counts
from rpmabench.verify.power import OwnPower

SHARED_MEMORY = "/dev/shm"
LAG_S = 2


def on_shared_memory(rig: Rig) -> Rig:
    """The servers' file is made and removed as the one on File System DAX is."""
    targets = tuple(replace(t, memory={Memory.FSDAX: SHARED_MEMORY}) for t in rig.pair.targets)
    return replace(rig, pair=replace(rig.pair, targets=targets))


def victims_of(targets: Sequence[Target], quorum: int, number: int) -> list[Target]:
    """Each cut starts one target further."""
    return [targets[(number + step) % len(targets)] for step in range(quorum - 1)]


@dataclass
class LostHosts(Trial):
    quorum: int

    def write_step(self, rig: Rig, cases: Sequence[Case], victims: Sequence[Target]) -> Step:
        """Each side starts once the one before it is ready, and all end with the last."""
        servers, halts = [], []
        for target in rig.pair.targets:
            wrapper = []
            if target.name not in [victim.name for victim in victims]:
                pid = shlex.quote(f"{self.log}-{target.name}.pid")
                wrapper = ["sh", "-c", f'set -C; echo $$ >{pid} && exec "$@"', "sh"]
                halt = ["sh", "-c", f'kill -STOP "$(cat {pid})" && rm {pid}']
                command = host_command(target, "hook", {}, halt)
                halts.append(Side(f"halt-{target.name}", target, command, ending=Ending.FIRST))
            servers.append(rounds.server_side(rig, target, cases, self.tuning, wrapper))
        writers = [
            replace(rounds.client_side(rig, *item, self.tuning, self.log, True), ending=Ending.STOP)
            for item in enumerate(cases)
        ]
        host = rig.pair.initiator
        wait = Side("lag", host, host_command(host, "hook", {}, ["sleep", str(LAG_S)]))
        return Step([*filter(None, servers), *writers, *halts, wait], 0)

    def check_step(self, rig: Rig, cases: Sequence[Case]) -> Step:
        """One whole copy is enough. The targets that were cut have none."""
        cases = [replace(case, quorum=1) for case in cases]
        servers = (rounds.server_side(rig, own, cases, self.tuning) for own in rig.pair.targets)
        readers = [
            rounds.client_side(rig, *item, self.tuning, self.log, False)
            for item in enumerate(cases)
        ]
        return Step([*filter(None, servers), *readers], 0, together=True)

    def run(self, phase: Phase, cuts: int) -> dict[Case, Counter[str]]:
        counts: dict[Case, Counter[str]] = {case: Counter() for case in phase.cases}
        for number in range(cuts):
            victims = victims_of(self.rig.pair.targets, self.quorum, number)
            names = " and ".join(victim.name for victim in victims)
            print(f"Power cut {number + 1} of {cuts}: {names}", file=sys.stderr)
            rig = on_shared_memory(self.rig)
            self.run_steps(rig, [self.write_step(rig, phase.cases, victims)], removes_files=False)
            OwnPower(victims).cut(with_cache=False)
            self.shell.forget(victims)
            self.await_fit(victims)
            rig = on_shared_memory(self.rig)
            self.run_steps(rig, [self.check_step(rig, phase.cases)], removes_files=True)
            add_counts(counts, self.printed(phase))
        return counts
