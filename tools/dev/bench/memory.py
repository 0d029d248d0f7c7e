# SPDX-License-Identifier: BSD-3-Clause
"""The memory tables of tools/bench: bandwidth against likwid-bench, and latency against lmbench."""

import csv
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from bench.lab import ratio
from rpmabench.util.inputs import size_bytes, size_text
from rpmabench.util.table import markdown_table

ROUNDS = 8
TOLERANCE = 0.05
STEP_HEADINGS = ("cache", "our step", "lmbench's")
# Latency in ns, by the size of the working set.
Curve = Mapping[int, float]


def caches_of(cpu: int) -> dict[str, int]:
    found = {}
    for folder in sorted(Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*")):
        kind, level, size = ((folder / n).read_text().strip() for n in ("type", "level", "size"))
        if kind != "Instruction":
            found[f"L{level}"] = size_bytes(size, str(folder))
    return found


def power_of_two(at_most: float) -> int:
    return 1 << int(math.log2(at_most))


def levels_of(caches: Mapping[str, int]) -> dict[str, int]:
    """A working set for each level, where its curve is flat. Near a step, a random order still
    finds some lines in the cache or the TLB before, and lmbench's order finds none."""
    sizes = list(caches.values())
    between = (min(8 * smaller, size / 4) for smaller, size in itertools.pairwise(sizes))
    sets = [sizes[0] / 4, *between, max(8 * sizes[-1], 256 << 20)]
    return dict(zip([*caches, "memory"], map(power_of_two, sets), strict=True))


def our_curve(rpmabench: str, *options: str) -> Curve:
    command = [rpmabench, "mem", "latency", "--json", *options]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    return {row["size_bytes"]: row["latency_ns"] for row in json.loads(printed)["results"]}


def lmbench_curve(program: str, most_bytes: int) -> Curve:
    """-t is its random order. The tunable gives it transparent huge pages, like ours. The other
    variables time each size for 5 ms, in place of a calibration that takes minutes."""
    variables = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "ENOUGH": "5000"}
    variables |= {"TIMING_O": "0", "LOOP_O": "0"}
    command = [program, "-t", "-N", "1", str(most_bytes >> 20), "64"]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | variables)
    rows = (line.split() for line in done.stderr.splitlines() if line[:1].isdigit())
    return {round(float(mib) * 1024) << 10: float(ns) for mib, ns in rows}


def step_bytes(curve: Curve, below: int, above: int) -> int:
    """The last size before the latency is halfway, by ratio, from one level's to the next one's."""
    halfway = math.sqrt(curve[below] * curve[above])
    return max(size for size, ns in curve.items() if below <= size <= above and ns <= halfway)


def medians(curves: Sequence[Curve]) -> Curve:
    return {size: statistics.median(curve[size] for curve in curves) for size in curves[0]}


def latency(rpmabench: str, lat_mem_rd: str, rounds: int = ROUNDS) -> bool:
    """Whether we agree with lmbench, and step where sysfs says that a cache ends.

    The last cache's latency is shown and not judged. It depends on the order of the loads, and
    lmbench's, which changes the page at each one, is slower there than a random one.
    """
    cpu = min(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cpu})
    caches = caches_of(cpu)
    levels = levels_of(caches)
    ours: list[Curve] = []
    theirs: list[Curve] = []
    turns: list[Callable[[], None]] = [
        lambda: ours.append(our_curve(rpmabench, "--time=0.1")),
        lambda: theirs.append(lmbench_curve(lat_mem_rd, levels["memory"])),
    ]
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr)
        for turn in reversed(turns) if number % 2 else turns:
            turn()
    own, peer = medians(ours), medians(theirs)
    rows = [["level", "set", "ns", "lmbench", "ratio (95% interval)", *STEP_HEADINGS, ""]]
    all_hold = True
    for name, size in levels.items():
        pairs = [curve[size] for curve in ours], [curve[size] for curve in theirs]
        holds = name == list(caches)[-1] or abs(own[size] / peer[size] - 1) <= TOLERANCE
        sizes = [""] * len(STEP_HEADINGS)
        if name in caches:
            above = min(other for other in levels.values() if other > size)
            step = step_bytes(own, size, above)
            holds &= caches[name] / 2 <= step <= 2 * caches[name]
            sizes = [size_text(n) for n in (caches[name], step, step_bytes(peer, size, above))]
        figures = [f"{own[size]:.2f}", f"{peer[size]:.2f}", ratio(*pairs)]
        rows.append([name, size_text(size), *figures, *sizes, "" if holds else "MISSED"])
        all_hold &= holds
    print(markdown_table(rows))
    return all_hold


def bandwidth(path: Path) -> None:
    """From lines of work, peer, our GB/s and the peer's."""
    works: dict[tuple[str, str], tuple[list[float], list[float]]] = {}
    with path.open() as file:
        for work, peer, ours, theirs in csv.reader(file, delimiter=";"):
            own, other = works.setdefault((work, peer), ([], []))
            if ours != "null" and theirs:
                own.append(float(ours))
                other.append(float(theirs))
    rows = [["work", "against", "GB/s", "the peer's", "ratio (95% interval)"]]
    for names, sides in works.items():
        means = [f"{statistics.fmean(values):.1f}" if values else "" for values in sides]
        rows.append([*names, *means, ratio(*sides)])
    print(markdown_table(rows))


if __name__ == "__main__":
    if sys.argv[1] == "latency":
        sys.exit(0 if latency(sys.argv[2], sys.argv[3], *map(int, sys.argv[4:])) else 1)
    bandwidth(Path(sys.argv[1]))
