# SPDX-License-Identifier: BSD-3-Clause
"""Cuts the targets' power, and makes sure that it was cut.

A BMC answers when it has accepted a command, and the power goes later, if at all. So a cut counts
only once the writers have lost the target by themselves, and it has booted anew.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from rpmabench.hosts import shell, survey
from rpmabench.hosts.survey import Survey
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.model.rig import Rig
from rpmabench.suite import pair_file
from rpmabench.util import places
from rpmabench.util.inputs import CheckFailed

# How long after its command a cut may come, and how long a boot may take, unless the user says.
CUT_LIMIT_S = 120
BOOT_LIMIT_S = 900
LAB_CYCLE = ["bash", str(places.HOME / "tools/lab/cycle")]


def run_at_once(commands: Sequence[list[str]]) -> None:
    with ExitStack() as stack:
        # Not a pipe: what a command leaves running would keep that open.
        log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        running = [
            stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            )
            for command in commands
        ]
        statuses = [process.wait() for process in running]
        if any(statuses):
            log.seek(0)
            raise CheckFailed(f"the power_cycle command failed: {log.read().strip()}")


def cycle(targets: Sequence[Target]) -> None:
    """Has their power cut and turned on again: by their commands, or else by the user."""
    run_at_once([["sh", "-c", target.power_cycle] for target in targets if target.power_cycle])
    if by_hand := [target.name for target in targets if not target.power_cycle]:
        who = " and the ".join(by_hand)
        print(f"Cut the power of the {who} now, turn it on, and press Enter:", file=sys.stderr)
        sys.stdin.readline()


class LabPower:
    """Gives the lab's targets a cache that forgets, for as long as the test takes."""

    def __init__(self, needs_cache: bool) -> None:
        self.was_plain_and_up = pair_file.lab_folder().exists() and not self.has_cache()
        # It says why not.
        self.can_forget = needs_cache and subprocess.call([*LAB_CYCLE, "can-forget"]) == 0

    @staticmethod
    def has_cache() -> bool:
        return (pair_file.lab_folder() / "forgetful").exists()

    def cut(self, with_cache: bool) -> None:
        spares_the_cache = self.can_forget and not with_cache
        run_at_once([[*LAB_CYCLE, *(["keep", "with-cache"] if spares_the_cache else ["forget"])]])

    def needs_a_boot(self, with_cache: bool) -> bool:
        """Whether the targets must be cut once, for nothing, before they can have a cache."""
        return with_cache and not self.has_cache()

    def restore(self) -> None:
        if self.was_plain_and_up and self.has_cache():
            run_at_once([[*LAB_CYCLE, "keep", "without-cache"]])


@dataclass
class Cutter:
    """The power cuts of `verify` and of a point's fault."""

    shell: shell.Shell
    # With the facts of each host's latest boot.
    rig: Rig
    # What keeps the hosts from measuring, in words. A host answers ssh before its link is up.
    obstacles: Callable[[Pair, Survey], str]
    cut_limit_s: float = CUT_LIMIT_S
    boot_limit_s: float = BOOT_LIMIT_S

    def cut(
        self,
        targets: Sequence[Target],
        is_unnoticed: Callable[[], bool] = lambda: False,
        beside: Sequence[Host] = (),
        command: Callable[[], None] | None = None,
    ) -> None:
        """Returns when the targets, and the initiators beside them, are fit again.

        is_unnoticed waits a moment, and tells whether a writer still writes to the targets.
        A command takes the place of the targets' own.
        """
        if command:
            command()
        else:
            cycle(targets)
        due = time.monotonic() + self.cut_limit_s
        while is_unnoticed():
            if time.monotonic() > due:
                raise self.no_cut(f"the {targets[0].name} still took writes")
        # Any sooner, this would end the servers, which a writer cannot tell from a cut.
        self.shell.forget(targets)
        pair = replace(self.rig.pair, targets=tuple(targets), initiators=tuple(beside))
        self.await_boot(pair, due)

    def no_cut(self, sign: str) -> CheckFailed:
        return CheckFailed(
            f"the power was not cut: {sign} {self.cut_limit_s:g} s after its power_cycle command; "
            "check that the command cuts this host"
        )

    def await_boot(self, pair: Pair, cut_due: float) -> None:
        """Another shell asks the hosts, as a new plan would end all that this one runs."""
        boot_due = time.monotonic() + self.boot_limit_s
        with shell.started() as other:
            while True:
                hosts = survey.take(other, pair)
                if not_cut := [t.name for t in pair.targets if self.is_old_boot(t, hosts)]:
                    if time.monotonic() > cut_due:
                        raise self.no_cut(f"the {not_cut[0]} had not booted anew")
                elif not (obstacles := self.obstacles(pair, hosts)):
                    self.rig = replace(self.rig, facts={**self.rig.facts, **hosts.facts})
                    return
                elif time.monotonic() > boot_due:
                    summary = f"the pair is not fit again {self.boot_limit_s:g} s after the cut:"
                    raise CheckFailed(summary + obstacles)
                time.sleep(1)

    def is_old_boot(self, target: Target, hosts: Survey) -> bool:
        facts = hosts.facts.get(target.name)
        return facts is not None and facts.boot_id == self.rig.of(target).boot_id
