# SPDX-License-Identifier: BSD-3-Clause
"""A point is one combination of settings. Each driver lists those that it takes."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from rpmabench.model import workload as workloads
from rpmabench.model.allowance import Allowance
from rpmabench.model.hidden import revealed
from rpmabench.model.media import Memory
from rpmabench.model.methods import AppendMode, Flusher, Method
from rpmabench.model.setting import (
    Job,
    Setting,
    Shown,
    Value,
    between,
    fio_value,
    member_of,
    one_of,
)
from rpmabench.model.sizing import read_rate
from rpmabench.model.terms import (
    Commit,
    Ddio,
    Fault,
    Flush,
    FlushReads,
    MemTest,
    NvmeFabric,
    Polling,
    Tier,
    Transport,
)
from rpmabench.util import inputs
from rpmabench.util.document import Node

T = TypeVar("T", bound=Value)

MAX_DEPTH = 1024
MAX_TARGETS = 8
PATTERNS = ["read", "randread", "write", "randwrite", "rw", "randrw"]
STORE_METHODS = [
    *("memset", "memset-clwb", "memset-clflushopt", "memset-clflush"),
    *("avx512", "avx512-clwb", "avx512-nt", "avx2", "avx2-clwb", "avx2-nt"),
    *("sse2", "sse2-clwb", "sse2-nt", "pmem_memset_nodrain", "pmem_memset-nt"),
]
# A key that is no setting is a fio option for the client, unless it starts with one of these.
SERVER_PREFIX = "server."
VARIABLE_PREFIX = "var."
SORTED_JSON = json.JSONEncoder(sort_keys=True, check_circular=False)
NOT_IN_AN_ID = re.compile("[^a-z0-9]+")


@dataclass(frozen=True)
class Wishes:
    """What a suite asked of a point that format 1 has no place for in its id."""

    # The point is about DDIO's state, and does not merely have a default for it.
    ddio: bool = False
    # It is skipped on a pair where its method is not known to be correct.
    correct_method: bool = False
    # How long perftest runs, if no number of iterations was given.
    duration_s: float | None = None
    # It ends as soon as it is steady, within this.
    early_end: Allowance | None = None


@dataclass(frozen=True)
class Point:
    # In the order of format 1, which the id, the job files and the export follow.
    values: Mapping[str, Value]
    wishes: Wishes = field(default=Wishes(), compare=False)

    # fmt: off
    tool = Setting(inputs.text, "fio", str, shown=Shown.NEVER, spelt_out=True)
    method = Setting(member_of(Method), Method.APM, Method, shown=Shown.NEVER, spelt_out=True)
    memory = Setting(member_of(Memory), Memory.PMEM, Memory, shown=Shown.NEVER, spelt_out=True)
    readwrite = Setting(one_of(PATTERNS), "randwrite", str, ("rw",),
                        shown=Shown.NEVER, spelt_out=True)
    block_size_bytes = Setting(inputs.size_bytes, 4096, int,
                               ("block_size", "blocksize", "bs"), shown=Shown.NEVER, spelt_out=True)
    size_bytes = Setting(inputs.size_bytes, 100 << 20, int, ("size",),
                         shown=Shown.NEVER, spelt_out=True)
    threads = Setting(between(1, 1024), 1, int, ("numjobs",), shown=Shown.NEVER, spelt_out=True)
    iodepth = Setting(between(1, MAX_DEPTH), 1, int, shown=Shown.NEVER, spelt_out=True)
    batch = Setting(between(1, MAX_DEPTH), 1, int)
    runtime_s = Setting(inputs.seconds, 60.0, float, ("runtime",),
                        shown=Shown.NEVER, spelt_out=True)
    ramp_time_s = Setting(inputs.seconds, 15.0, float, ("ramp_time",),
                          shown=Shown.NEVER, spelt_out=True)
    ddio = Setting(member_of(Ddio), None, Ddio, shown=Shown.NEVER)
    cpu_load_pct = Setting(between(0, 100), 0, int, ("cpu_load",))
    local_threads = Setting(between(0, 1024), 0, int)
    fio = Setting(inputs.text, None, str)
    offered_iops = Setting(read_rate, None, int)
    latency_log_s = Setting(inputs.seconds, 0.0, float, ("latency_log",))

    flush = Setting(member_of(Flush), Flush.BATCH, Flush,
                    shown=Shown.UNLESS_DEFAULT, spelt_out=True)
    busy_wait_polling = Setting(member_of(Polling), Polling.SPIN, Polling, job=Job.SERVER,
                                shown=Shown.UNLESS_DEFAULT, spelt_out=True)
    transport = Setting(member_of(Transport), None, Transport, job=Job.BOTH)
    tos = Setting(between(0, 255), None, int, job=Job.BOTH)
    split = Setting(fio_value, None, None, job=Job.CLIENT)
    native_flush = Setting(fio_value, None, None, job=Job.CLIENT)
    flush_reads = Setting(member_of(FlushReads), FlushReads.WRITTEN, FlushReads, job=Job.CLIENT)
    fabric = Setting(member_of(NvmeFabric), NvmeFabric.RDMA, NvmeFabric)
    tier = Setting(member_of(Tier), None, Tier)
    huge_pages = Setting(fio_value, None, None, job=Job.SERVER)
    peer_timeout = Setting(fio_value, None, None, job=Job.BOTH)
    spin_us = Setting(fio_value, None, None, job=Job.BOTH)

    mode = Setting(member_of(AppendMode), AppendMode.SW, AppendMode, job=Job.BOTH)
    commit = Setting(member_of(Commit), Commit.TAIL, Commit, job=Job.CLIENT)
    targets = Setting(between(1, MAX_TARGETS), 1, int)
    # For these two, None is all of the point's targets.
    quorum = Setting(between(1, MAX_TARGETS), None, int, job=Job.CLIENT)
    busy_targets = Setting(between(1, MAX_TARGETS), None, int)

    fault = Setting(member_of(Fault), None, Fault)
    # None is the last target, a third of the runtime, and for good.
    fault_target = Setting(between(1, MAX_TARGETS), None, int)
    fault_at_s = Setting(inputs.seconds, None, float, ("fault_at",))
    fault_for_s = Setting(inputs.seconds, None, float, ("fault_for",))
    # The point continues a log that it has filled beforehand.
    reopen = Setting(between(0, 1), 0, int)

    workload = Setting(inputs.text, None, str, folder="workloads", shown=Shown.NEVER)
    replay = Setting(inputs.text, None, str, folder="replays", shown=Shown.NEVER)
    scale = Setting(between(1, 1024), None, int)
    streams = Setting(None, None, str, shown=Shown.NEVER)
    step = Setting(None, None, int)
    round = Setting(None, None, int)

    template = Setting(inputs.text, None, str, folder="templates", shown=Shown.NEVER)
    template_text = Setting(None, None, str, shown=Shown.NEVER)
    server_template = Setting(inputs.text, None, str, folder="templates", shown=Shown.NEVER)
    server_template_text = Setting(None, None, str, shown=Shown.NEVER)

    iterations = Setting(between(5, 100_000_000), 1_000_000, int, shown=Shown.NEVER, spelt_out=True)

    test = Setting(member_of(MemTest), MemTest.STORE, MemTest, shown=Shown.NEVER, spelt_out=True)
    store_method = Setting(one_of(STORE_METHODS), "pmem_memset_nodrain", str, spelt_out=True)
    node = Setting(one_of(["local", "remote"]), "local", str, spelt_out=True)
    stores = Setting(one_of(["ordinary", "non-temporal"]), "ordinary", str, spelt_out=True)
    pool = Setting(between(0, 1), 0, int, shown=Shown.UNLESS_DEFAULT, spelt_out=True)
    copy = Setting(one_of(["nvm-nvm", "nvm-dram", "dram-nvm"]), "nvm-nvm", str, spelt_out=True)
    nvm_threads = Setting(between(0, 1024), 1, int, spelt_out=True)
    memory_node = Setting(between(0, 1023), None, int)
    # fmt: on

    def __contains__(self, setting: "AnySetting") -> bool:
        return setting.name in self.values

    @property
    def persistency(self) -> Method:
        """The method, or for a log the one that its appends are made durable by."""
        return self.mode.persistency if self.method.record.appends else self.method

    @property
    def flusher(self) -> Flusher | None:
        return self.persistency.record.flusher

    def known(self, setting: Setting[T, Any]) -> T | None:
        """The value with no default in its place, for a point that describes what ran."""
        return self.values.get(setting.name)  # type: ignore[return-value]

    def given(self, setting: Setting[T, Any], value: T | None) -> "Point":
        """This point with another value, in the same place. None takes the setting away."""
        if value is None:
            return self.without(setting)
        return Point({**self.values, setting.name: value}, self.wishes)

    def unless_given(self, setting: Setting[T, Any], value: T) -> "Point":
        return self if setting in self else self.given(setting, value)

    def without(self, setting: "AnySetting") -> "Point":
        if setting not in self:
            return self
        return Point({k: v for k, v in self.values.items() if k != setting.name}, self.wishes)

    @cached_property
    def description(self) -> str:
        """The point in a few words. Ids are made of them, so they cannot change."""
        words: list[Value | None] = [] if self.tool == Point.tool.default else [self.tool]
        words += map(self.values.get, LEADING_WORDS)
        if self.streams:
            streams = workloads.streams_of(self.streams)
            words.append(streams[0].name if len(streams) == 1 else self.workload or "replay")
        else:
            size = self.known(Point.block_size_bytes)
            words += [self.known(Point.readwrite), size and inputs.size_text(size)]
        if Point.iodepth in self:
            words.append(f"{self.known(Point.threads) or '?'}x{self.iodepth}")
        for key, value in self.values.items():
            if key not in NEVER_SHOWN and self.shows(key):
                shown = Path(str(value)).parent.name if key == Point.fio.name else value
                words.append(f"{key}={shown}")
        return " ".join(" ".join(map(str, filter(None, words))).split())

    def shows(self, key: str) -> bool:
        setting = SETTINGS.get(key)
        if setting is None or setting.shown is Shown.ALWAYS:
            return True
        if setting is Point.threads:
            return Point.iodepth not in self
        return setting.shown is Shown.UNLESS_DEFAULT and self.values[key] != setting.default

    def revealed_values(self) -> dict[str, Value]:
        """Points that are shown alike may still differ."""
        return {key: revealed(value) for key, value in self.values.items()}

    def digest(self) -> str:
        return hashlib.sha256(SORTED_JSON.encode(self.revealed_values()).encode()).hexdigest()[:10]

    def make_id(self) -> str:
        slug = NOT_IN_AN_ID.sub("-", self.description.lower())[:48].strip("-")
        return f"{slug}-{self.digest()}"

    def group(self) -> str:
        """What the rounds of one run to steady state have in common."""
        return self.without(Point.round).digest()

    def ladder(self) -> str:
        """What the rungs of one ladder of offered rates have in common."""
        return self.without(Point.offered_iops).digest()

    @staticmethod
    def from_json(stored: Node) -> "Point":
        return Point({key: stored_value(SETTINGS.get(key), item) for key, item in stored.items()})


AnySetting = Setting[Any, Any]
SETTINGS: dict[str, AnySetting] = {
    name: value for name, value in vars(Point).items() if isinstance(value, Setting)
}
ALIASES = {alias: name for name, setting in SETTINGS.items() for alias in setting.aliases}
LEADING_WORDS = (Point.method.name, Point.test.name, Point.memory.name)
NEVER_SHOWN = {name for name, setting in SETTINGS.items() if setting.shown is Shown.NEVER}
# Where there is no depth to give it with, as in 1x8, it is named.
NEVER_SHOWN.remove(Point.threads.name)


def stored_value(setting: AnySetting | None, item: Node) -> Value:
    if setting is None or setting.kind is None:
        return item.scalar()
    if issubclass(setting.kind, StrEnum):
        return item.member(setting.kind)
    if setting.kind is int:
        return item.whole()
    return item.number() if setting.kind is float else item.text()
