# SPDX-License-Identifier: BSD-3-Clause
"""Cuts the targets' power: a real pair's by its own means, the lab's with or without a cache."""

import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack

from rpmabench.model.pair import Target
from rpmabench.suite import pair_file
from rpmabench.util import places
from rpmabench.util.inputs import CheckFailed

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


class Power(ABC):
    @abstractmethod
    def cut(self, with_cache: bool) -> None:
        """Cuts its targets, and turns them on again."""

    def needs_a_boot(self, with_cache: bool) -> bool:
        """Whether the targets must be cut once, for nothing, before they can have a cache."""
        return False

    def restore(self) -> None:
        """Undoes what the cuts have changed."""
        return


class OwnPower(Power):
    def __init__(self, targets: Sequence[Target]) -> None:
        self.targets = targets

    def cut(self, with_cache: bool) -> None:
        run_at_once([["sh", "-c", t.power_cycle] for t in self.targets if t.power_cycle])
        if by_hand := [target.name for target in self.targets if not target.power_cycle]:
            who = " and the ".join(by_hand)
            print(f"Cut the power of the {who} now, turn it on, and press Enter:", file=sys.stderr)
            sys.stdin.readline()


class LabPower(Power):
    """Gives the lab's targets a cache that forgets, for as long as the test takes."""

    def __init__(self) -> None:
        self.was_plain_and_up = pair_file.lab_folder().exists() and not self.has_cache()
        # It says why not.
        self.can_forget = subprocess.call([*LAB_CYCLE, "can-forget"]) == 0

    @staticmethod
    def has_cache() -> bool:
        return (pair_file.lab_folder() / "forgetful").exists()

    def cut(self, with_cache: bool) -> None:
        how = ["forget"] if with_cache else ["keep", "with-cache"]
        run_at_once([[*LAB_CYCLE, *(how if self.can_forget else ["keep", "without-cache"])]])

    def needs_a_boot(self, with_cache: bool) -> bool:
        return with_cache and not self.has_cache()

    def restore(self) -> None:
        if self.was_plain_and_up and self.has_cache():
            run_at_once([[*LAB_CYCLE, "keep", "without-cache"]])
