# SPDX-License-Identifier: BSD-3-Clause
"""Runs stock fio with our engines on the NIC of known latency. nic.h lists its settings."""

import json
import os
import struct
from dataclasses import dataclass

from product import LIB, TEST_PROGRAMS, run

TRANSPORTS = ["librpma", "verbs"]
METHODS = ["apm", "gpspm"]


@dataclass
class Ended:
    stdout: str
    stderr: str

    @property
    def jobs(self):
        return json.loads(self.stdout)["jobs"]

    @property
    def job(self):
        return self.jobs[0]

    @property
    def connections(self):
        """What the NIC saw of each, in the order in which they ended."""
        lines = (line for line in self.stderr.splitlines() if line.startswith("nic {"))
        return [json.loads(line.removeprefix("nic ")) for line in lines]

    @property
    def seen(self):
        (only,) = self.connections
        return only

    def facts(self, name):
        lines = (line.split() for line in self.stderr.splitlines())
        return [words[2] for words in lines if words[:2] == ["@fact", name]]


def fio(engine, options, nic, fails, jobs=("--name=job",), lib=LIB):
    library = TEST_PROGRAMS / "libnic.so"
    assert library.exists()
    settings = {f"NIC_{key.upper()}": str(value) for key, value in ({"report": 1} | nic).items()}
    env = {"LD_PRELOAD": str(library), "LD_LIBRARY_PATH": str(lib), "RPMABENCH_MARKS": "1"}
    common = {"ioengine": engine, "serverip": "127.0.0.1", "thread": 1}
    # The simulated clock needs this source, and fio starts sooner without calibrating another.
    common["clocksource"] = "clock_gettime"
    words = [f"--{key}={value}" for key, value in (common | options).items() if value is not None]
    command = ["fio", "--output-format=json", *words, *jobs]
    done = run(*command, status=None, env=os.environ | env | settings, timeout=120)
    assert (done.returncode > 0) if fails else (done.returncode == 0), done.stderr + done.stdout
    return Ended(done.stdout, done.stderr)


def hello(method, host=1, flags=0, token=0, slots=1):
    """A played client of today's protocol, for NIC_CLIENTS, as docs/protocol.md spells it."""
    number = ["apm", "gpspm", "send"].index(method) + 1
    words = struct.pack("<4sBBHHBQ", b"RPMB", 1, number, slots, 1, flags, token)
    return f"127.0.0.{host}/{words.hex()}"


def client(method="apm", nic=None, fails=False, **options):
    return fio(f"librpma_{method}_client", {"rw": "randwrite"} | options, nic or {}, fails)


def server(method="gpspm", nic=None, fails=False, jobs=("--name=job",), **options):
    options = {"filename": "malloc", "size": "1m"} | options
    return fio(f"librpma_{method}_server", options, {"requests": 500} | (nic or {}), fails, jobs)
