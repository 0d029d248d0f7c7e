# SPDX-License-Identifier: BSD-3-Clause
"""The memory tables of tools/bench: bandwidth against likwid-bench, and latency against lmbench."""

import itertools
import json
import math
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from bench.harness import Bench, Table, ratio_text
from rpmabench.util.inputs import size_bytes, size_text

MEMORY_MIB = 768
CHOOSING_ROUNDS = 4
# The start of the names of likwid-bench's triads, by their stores.
TRIADS = {"ordinary": "stream", "non-temporal": "stream_mem"}
# It gives the peers transparent huge pages, like ours.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
TOLERANCE = 0.05
STEP_HEADINGS = ("cache", "our step", "lmbench's")
# Latency in ns, by the size of the working set.
Curve = Mapping[int, float]
T = TypeVar("T")


def in_turn(rounds: int, ours: Callable[[], T], peer: Callable[[], T]) -> tuple[list[T], list[T]]:
    """Which goes first changes with each round."""
    own: list[T] = []
    other: list[T] = []
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr)
        turns = [(own, ours), (other, peer)]
        for results, measure in reversed(turns) if number % 2 else turns:
            results.append(measure())
    return own, other


def mem(bench: Bench, *arguments: str) -> list[dict[str, Any]]:
    printed = subprocess.check_output([bench.build / "bin/rpmabench", "mem", *arguments, "--json"])
    return list(json.loads(printed)["results"])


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


def our_curve(bench: Bench) -> Curve:
    return {row["size_bytes"]: row["latency_ns"] for row in mem(bench, "latency", "--time=0.1")}


def lmbench_curve(program: Path, most_bytes: int) -> Curve:
    """-t is its random order. The variables time each size for 5 ms, in place of a calibration
    that takes minutes."""
    variables = HUGE_PAGES | {"ENOUGH": "5000", "TIMING_O": "0", "LOOP_O": "0"}
    command = [str(program), "-t", "-N", "1", str(most_bytes >> 20), "64"]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | variables)
    rows = (line.split() for line in done.stderr.splitlines() if line[:1].isdigit())
    return {round(float(mib) * 1024) << 10: float(ns) for mib, ns in rows}


def step_bytes(curve: Curve, below: int, above: int) -> int:
    """The last size before the latency is halfway, by ratio, from one level's to the next one's."""
    halfway = math.sqrt(curve[below] * curve[above])
    return max(size for size, ns in curve.items() if below <= size <= above and ns <= halfway)


def medians(curves: Sequence[Curve]) -> Curve:
    return {size: statistics.median(curve[size] for curve in curves) for size in curves[0]}


def latency_table(bench: Bench) -> Table:
    """Whether we agree with lmbench, and step where sysfs says that a cache ends.

    The last cache's latency is shown and not judged. It depends on the order of the loads, and
    lmbench's, which changes the page at each one, is slower there than a random one.
    """
    cpu = min(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cpu})
    caches = caches_of(cpu)
    levels = levels_of(caches)
    lmbench = partial(lmbench_curve, bench.peer, levels["memory"])
    ours, theirs = in_turn(bench.rounds, partial(our_curve, bench), lmbench)
    own, peer = medians(ours), medians(theirs)
    yield ["level", "set", "ns", "lmbench", "ratio (95% interval)", *STEP_HEADINGS]
    for name, size in levels.items():
        pairs = [curve[size] for curve in ours], [curve[size] for curve in theirs]
        holds = name == list(caches)[-1] or abs(own[size] / peer[size] - 1) <= TOLERANCE
        sizes = [""] * len(STEP_HEADINGS)
        if name in caches:
            above = min(other for other in levels.values() if other > size)
            step = step_bytes(own, size, above)
            holds &= caches[name] / 2 <= step <= 2 * caches[name]
            sizes = [size_text(n) for n in (caches[name], step, step_bytes(peer, size, above))]
        if not holds:
            bench.missed.append(f"the latency or the step of {name}")
        figures = [f"{own[size]:.2f}", f"{peer[size]:.2f}", ratio_text(*pairs)]
        yield [name, size_text(size), *figures, *sizes]


def our_gb_s(bench: Bench, key: str, *arguments: str) -> float:
    """0 if this CPU cannot run it."""
    shape = f"--threads={len(os.sched_getaffinity(0))}", f"--size={MEMORY_MIB}m"
    return float(mem(bench, *arguments, *shape)[0].get(key, 0))


def likwid_gb_s(kernel: str) -> float:
    """0 if this CPU cannot run it."""
    work = f"N:{(MEMORY_MIB << 20) // 1000}kB:{len(os.sched_getaffinity(0))}"
    command = ["likwid-bench", "-t", kernel, "-i", "10", "-w", work]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | HUGE_PAGES)
    rate = re.search(r"(?m)^MByte/s:\s*(\S+)", done.stdout)
    return float(rate[1]) / 1000 if rate else 0


def best_kernel(prefix: str) -> str:
    """Chosen in rounds of its own, so that its luck there is not in the ratio."""
    listed = subprocess.check_output(["likwid-bench", "-a"], text=True)
    kernels: list[str] = re.findall(rf"(?m)^{prefix}(?:_sse|_avx|_avx512)?(?:_fma)?(?= )", listed)
    rates = [(kernel, likwid_gb_s(kernel)) for kernel in kernels * CHOOSING_ROUNDS]
    return max(kernels, key=lambda kernel: sum(rate for own, rate in rates if own == kernel))


def bandwidth_table(bench: Bench) -> Table:
    def row(
        work: str, name: str, ours: Callable[[], float], peer: Callable[[], float]
    ) -> list[str]:
        sides = in_turn(bench.rounds, ours, peer)
        if not all(map(all, sides)):
            return [work, name, "", "", "not measured"]
        return [work, name, *(f"{statistics.fmean(own):.1f}" for own in sides), ratio_text(*sides)]

    yield ["work", "against", "GB/s", "the peer's", "ratio (95% interval)"]
    for stores, prefix in TRIADS.items():
        kernel = best_kernel(prefix)
        triad = partial(our_gb_s, bench, "triad_gb_s", "stream", "--stores", stores)
        yield row(f"triad, {stores} stores", kernel, triad, partial(likwid_gb_s, kernel))
    store = partial(our_gb_s, bench, "store_gb_s", "store", "--method")
    widest = next(filter(store, ("avx512-nt", "avx2-nt")), "sse2-nt")
    yield row(widest, "pmem_memset", partial(store, widest), partial(store, "pmem_memset-nt"))
