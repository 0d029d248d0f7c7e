# SPDX-License-Identifier: BSD-3-Clause
"""The plan: all that the shell is told. tools/runner/plan.sh is its one reader."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from rpmabench.model.pair import LOCAL, Host, Pair, Target
from rpmabench.model.terms import Fault

# Of the arguments and marked lines of `rpmabench host`. tools/commands/host has the same number.
PROTOCOL = 4
# The machine that runs the command, as a host of the plan.
CONTROLLER = Host(name="controller", ssh=LOCAL)


class Ending(StrEnum):
    FIRST = "first"  # it must end before the next side starts
    ITSELF = "itself"
    STOP = "stop"  # it runs until the last side has ended


@dataclass(frozen=True)
class Side:
    """One process of a step, on one host."""

    name: str
    host: Host
    # A command for the host's shell.
    command: str
    # How many ready marks it must print before the next side starts.
    ready: int = 0
    ending: Ending = Ending.ITSELF
    # Job files to send with it, by name.
    files: Mapping[str, str] = field(default_factory=dict)
    # A file for its stdin, in place of job files and the heartbeat.
    stdin: str = ""
    # 0 for the step's.
    limit_s: int = 0
    # Once ready, it waits until all sides of its step are. Those that wait then start together.
    barrier: bool = False
    # Once it is ready, the step goes on without it, however it ends. Its ending is STOP.
    expendable: bool = False
    # Among holds, or sides that run together: it starts only when all before it are ready.
    follows: bool = False


@dataclass(frozen=True)
class PlannedFault:
    """Python applies it while the step is paused, so the shell is not told of it."""

    kind: Fault
    target: Target
    # The name of that target's server.
    side: str
    # From the end of the ramp.
    at_s: float
    # None is for good.
    for_s: float | None
    # The sides that bring the target back, in order.
    comeback: Sequence[Side]


@dataclass(frozen=True)
class Step:
    """Sides that start in order. The last is the one that is measured."""

    sides: Sequence[Side]
    # How long each side may take. 0 is forever.
    limit_s: int
    # Sides that run afterwards, whatever happened.
    afterwards: Sequence[Side] = ()
    # All start at once, but for those that follow. One's failure does not stop the others.
    together: bool = False
    # Once all are ready, the shell tells Python and takes its cues, which step.sh lists. Sides that
    # run together are then stopped.
    pause: bool = False
    # Sides that start only on a cue.
    on_cue: Sequence[Side] = ()


@dataclass(frozen=True)
class Plan:
    pair: Pair
    # Where the step's job files and output go.
    folder: Path
    step: Step
    # Sides that must be running before the step starts. They stay while later plans have the same.
    holds: Sequence[Side] = ()

    def to_json(self) -> str:
        document = {
            "virtual": self.pair.virtual,
            "ssh_config": self.pair.ssh_config,
            "hosts": {h.name: [h.ssh, h.exec] for h in (CONTROLLER, *self.pair.hosts)},
            "folder": str(self.folder),
            "holds": self.holds,
            "step": self.step,
        }
        return json.dumps(document, default=lambda x: x.name if isinstance(x, Host) else vars(x))


def own_command() -> str:
    return f"{os.environ['RPMABENCH_BIN']}/rpmabench"


def launcher(host: Host) -> str:
    """For the host's shell. `rpmabench deploy` installs under ~/.local."""
    if host.rpmabench.startswith("~/"):
        return '"$HOME"/' + shlex.quote(host.rpmabench.removeprefix("~/"))
    if host.rpmabench or host.ssh == LOCAL:
        return shlex.quote(host.rpmabench or own_command())
    return 'env PATH="$HOME/.local/bin:$PATH" rpmabench'


def host_command(
    host: Host, action: str, given: Mapping[str, object], command: Sequence[str] = ()
) -> str:
    """A call of `rpmabench host`. What has no value is left out."""
    words = [f"{key}={value}" for key, value in given.items() if value not in (None, "")]
    if command:
        words += ["--", *command]
    return f"{launcher(host)} {shlex.join(['host', action, *words])}"
