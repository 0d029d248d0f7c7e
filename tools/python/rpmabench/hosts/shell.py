# SPDX-License-Identifier: BSD-3-Clause
"""Starts tools/runner/main, and has it run plans. docs/architecture.md has the talk."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from rpmabench.model.pair import Host
from rpmabench.model.plan import Plan, Side
from rpmabench.util import places
from rpmabench.util.inputs import CheckFailed

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class ShellEnded(CheckFailed):
    """It has printed why, unless it was killed."""


@dataclass(frozen=True)
class Failure:
    """The first side of a step that ended badly. A status of 0 means before it was ready."""

    side: str
    status: int


class Shell:
    def __init__(self, work: Path, lifeline: int, lab_features: Sequence[str]) -> None:
        # A private folder that lasts as long as the command.
        self.work = work
        self.is_busy = False
        self.holds: Sequence[Side] = ()
        self.process = subprocess.Popen(
            ["bash", places.HOME / "tools/runner/main", work, str(lifeline), *lab_features],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[lifeline],
            text=True,
        )

    def end(self, lifeline: int) -> None:
        """An idle shell ends with its input, and a busy one by the signal of its lifeline.

        Each needs the other too: bash misses a signal that comes just before it reads.
        """
        if self.is_busy:
            os.close(lifeline)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
        self.process.communicate()
        if not self.is_busy:
            os.close(lifeline)

    def ask(self, *words: object) -> list[str]:
        self.is_busy = True
        assert self.process.stdin
        assert self.process.stdout
        try:
            print(*words, file=self.process.stdin, flush=True)
        except BrokenPipeError:
            answer = []
        else:
            answer = self.process.stdout.readline().split()
        if not answer:
            if self.process.wait() == 2:
                sys.exit(2)  # it has refused the user's input, in its own words
            raise ShellEnded(
                "cannot go on with the pair; mend that, and run the same command again"
            )
        self.is_busy = answer == ["paused"]
        return answer

    def release(self) -> None:
        """Lets go of the hosts now, and not only at the end."""
        self.ask("release")

    def forget(self, hosts: Sequence[Host]) -> None:
        """Their power was cut, so their connections are dead."""
        self.ask("drop", *(host.name for host in hosts))

    def cue(self, *words: object) -> bool:
        """tools/runner/step.sh lists them. Only "drop" and "signal" need no step that is paused."""
        return self.ask(*words) == ["paused"]

    def run(
        self, plan: Plan, repeat: int = 1, on_pause: Callable[[], None] | None = None
    ) -> Failure | None:
        """Boots the lab if that is the pair."""
        if plan.holds != self.holds:
            self.release()
        self.holds = plan.holds
        (self.work / "plan.json").write_text(plan.to_json())
        answer = self.ask("plan", repeat)
        if on_pause and answer == ["paused"]:
            on_pause()
            answer = self.ask("resume")
        match answer:
            case ["failed", side, status]:
                return Failure(side, int(status))
            case _:
                return None


def interrupt(number: int, frame: FrameType | None) -> None:
    print("Interrupted; clearing up", file=sys.stderr)
    raise KeyboardInterrupt


def new_work_folder() -> Path:
    runtime = Path(os.environ["RPMABENCH_LAB_DIR"]).parent
    # A command that was killed together with its shell could not remove its folder.
    for old in runtime.glob("work.*.*"):
        if not Path("/proc", old.name.split(".")[1]).exists():
            shutil.rmtree(old, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"work.{os.getpid()}.", dir=runtime))


@contextmanager
def started(lab_features: Sequence[str] = ()) -> Iterator[Shell]:
    """The shell clears up and ends when its lifeline closes, as it does if we are killed."""
    theirs, ours = os.pipe()
    shell = Shell(new_work_folder(), theirs, lab_features)
    os.close(theirs)
    handlers = {number: signal.signal(number, interrupt) for number in STOP_SIGNALS}
    handlers[signal.SIGPIPE] = signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    try:
        yield shell
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        shell.end(ours)
        for number, handler in handlers.items():
            signal.signal(number, handler)
