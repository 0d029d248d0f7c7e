# SPDX-License-Identifier: BSD-3-Clause
"""Workloads, which are weighted streams, and replays, which are workloads in steps."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rpmabench.util import inputs, user_files
from rpmabench.util.inputs import InputError

MAX_STREAMS = 64
MAX_STEPS = 10_000
MAX_IO_BYTES = 1 << 30
WEIGHT_PARTS = 10_000


class Stream(NamedTuple):
    sequential: bool
    size_bytes: int
    write: bool

    @property
    def name(self) -> str:
        size = f"{self.size_bytes / 1024:.10g}K" if self.size_bytes % 512 == 0 else self.size_bytes
        return f"{'SEQ' if self.sequential else 'RND'} {size} {'W' if self.write else 'R'}"


Mix = dict[Stream, float]


@dataclass(frozen=True)
class Step:
    depth: int
    mix: Mix


@dataclass(frozen=True)
class Replay:
    name: str
    step_s: float
    steps: list[Step]


def parse_stream(name: str, where: str) -> Stream:
    match = re.fullmatch(r"(rnd|seq)\s+(.+?)\s+([rw])", name.strip().lower())
    if not match:
        raise InputError(f"{where}: '{name}' is not a stream; write it as RND 8K R or SEQ 0.5K W")
    stream = Stream(match[1] == "seq", inputs.size_bytes(match[2], where), match[3] == "w")
    if stream.size_bytes > MAX_IO_BYTES:
        raise InputError(f"{where}: '{name}' is over the limit of 1 GiB for an I/O")
    return stream


def parse_mix(value: object, where: str) -> Mix:
    mix: Mix = {}
    for name, weight in user_files.table(value, where).items():
        stream = parse_stream(name, where)
        if not isinstance(weight, int | float) or not 0 < weight < math.inf or stream in mix:
            raise InputError(f"{where}: give '{name}' once, with a weight above 0")
        mix[stream] = weight
    if not 1 <= len(mix) <= MAX_STREAMS:
        raise InputError(f"{where}: needs 1 to {MAX_STREAMS} streams, and has {len(mix)}")
    return mix


@cache
def load_workload(path: Path) -> tuple[str, Mix]:
    document = user_files.read_toml(path, ["name", "streams"])
    name = inputs.text(document.get("name", path.stem), f"{path}: name")
    return name, parse_mix(document.get("streams", {}), f"{path}: streams")


@cache
def load_replay(path: Path) -> Replay:
    document = user_files.read_toml(path, ["name", "step_time", "step"])
    steps = []
    for number, item in enumerate(user_files.as_list(document.get("step", [])), 1):
        where = f"{path}: step {number}"
        step = user_files.table(item, where, ["depth", "streams"])
        depth = inputs.whole(step.get("depth", 1), f"{where}: depth", 1, 65536)
        steps.append(Step(depth, parse_mix(step.get("streams", {}), where)))
    if not 1 <= len(steps) <= MAX_STEPS:
        raise InputError(f"{path}: needs 1 to {MAX_STEPS} [[step]] tables, and has {len(steps)}")
    step_s = inputs.seconds(document.get("step_time", 1), f"{path}: step_time")
    return Replay(inputs.text(document.get("name", path.stem), f"{path}: name"), step_s, steps)


def parts_of(mix: Mapping[Stream, float]) -> dict[Stream, int]:
    """The weights that the engines get: whole parts of 10,000, and at least one."""
    total = sum(mix.values())
    return {stream: max(1, round(weight / total * WEIGHT_PARTS)) for stream, weight in mix.items()}


def engine_option(mix: Mix) -> str:
    """The engines' streams= option."""
    return ":".join(
        f"{'seq' if s.sequential else 'rnd'}/{s.size_bytes}/{'w' if s.write else 'r'}/{parts}"
        for s, parts in parts_of(mix).items()
    )


def mix_of(option: str) -> Mix:
    """The inverse of engine_option()."""
    mix: Mix = {}
    for kind, size, way, weight in (item.split("/") for item in option.split(":")):
        stream = Stream(kind == "seq", int(size), way == "w")
        mix[stream] = mix.get(stream, 0) + int(weight)
    return mix


def streams_of(option: str) -> list[Stream]:
    return list(mix_of(option))
