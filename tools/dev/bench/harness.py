# SPDX-License-Identifier: BSD-3-Clause
"""Runs fio on the NIC of known latency (tests/nic), and keeps what missed its target."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rpmabench.stats.intervals import of_ratio

LATENCY_NS = 2000
TRANSPORTS = ("librpma", "verbs")
THREE_TARGETS = "127.0.0.1,127.0.0.2,127.0.0.3"
# Else fio chooses by a test at each start, which fails at random on some virtual machines.
CLOCK = {"clocksource": "cpu"}

# Of fio, or of the NIC without the NIC_ before their names.
Options = Mapping[str, object]
# Its heading comes first.
Table = Iterator[list[str]]


class Outcome(NamedTuple):
    job: dict[str, Any]
    stderr: str

    def said(self, name: str) -> dict[str, float]:
        """What the engine or the NIC printed as JSON after this word."""
        return dict(json.loads("{" + self.stderr.partition(f"{name} {{")[2].splitlines()[0]))


def engine(name: str, **more: object) -> Options:
    """Nothing is sent to the address. fio knows an engine's options only after the engine."""
    return {"ioengine": f"librpma_{name}", "serverip": "127.0.0.1", **more}


def ratio_text(own: Sequence[float], peer: Sequence[float], digits: int = 2) -> str:
    if len(own) != len(peer) or len(own) < 2:
        return "not measured"
    ratio, low, high = of_ratio(own, peer)
    return f"{ratio:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


@dataclass(frozen=True)
class Bench:
    build: Path
    rounds: int
    # The peer's program: a fio with the old engines, or lmbench.
    peer: Path
    missed: list[str] = field(default_factory=list)

    def on_nic(self, command: Sequence[object], nic: Options) -> subprocess.CompletedProcess[str]:
        variables = {f"NIC_{key}": str(value) for key, value in nic.items()}
        variables["LD_PRELOAD"] = str(self.build / "tests/libnic.so")
        variables["LD_LIBRARY_PATH"] = str(self.build / "lib/rpmabench")
        with tempfile.TemporaryDirectory() as folder:
            words, env = list(map(str, command)), os.environ | variables
            done = subprocess.run(
                words, env=env, cwd=folder, capture_output=True, text=True, timeout=300
            )
        if done.returncode:
            sys.exit(f"{words[0]} failed:\n{done.stdout[:1000]}{done.stderr}")
        return done

    def fio(self, options: Options, nic: Options, program: Sequence[object] = ("fio",)) -> Outcome:
        words = [f"--{key}={value}" for key, value in {**CLOCK, **options}.items()]
        command = [*program, "--output-format=json", "--name=job", "--thread", *words]
        done = self.on_nic(command, nic)
        return Outcome(json.loads(done.stdout[done.stdout.index("{") :])["jobs"][0], done.stderr)

    def judge(self, what: str, value: float, limit: float) -> str:
        """Returns the words that follow the value in its table."""
        if value <= limit:
            return ""
        self.missed.append(what)
        return f", over {limit:.4g}"
