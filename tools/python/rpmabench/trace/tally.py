# SPDX-License-Identifier: BSD-3-Clause
"""Sorts a capture's I/Os into streams and steps, in memory that does not grow with its length."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rpmabench.model.workload import MAX_IO_BYTES, Stream
from rpmabench.trace import formats, matching
from rpmabench.trace.records import Batch, Flags, Names, Rows
from rpmabench.trace.request import Request, note
from rpmabench.trace.sequence import Sequences
from rpmabench.trace.timeline import StepDepths
from rpmabench.util.inputs import InputError

# I/Os and edges are gathered until there are this many, and then put in time order.
WINDOW = 400_000
# The latest I/Os wait for the next window, where earlier ones may yet come.
HELD_BACK = 50_000
IO = np.dtype(
    [
        ("time_s", "f8"),
        ("latency_s", "f8"),
        ("offset", "i8"),
        ("size", "i8"),
        ("device", "i8"),
        ("write", "?"),
        ("is_wanted", "?"),
        ("is_requeue", "?"),
    ],
    align=True,
)


@dataclass(frozen=True)
class Summary:
    """Both by the step's number. Without --step, all is one step."""

    counts: dict[int, Counter[Stream]]
    depths: dict[int, int]

    def total(self) -> Counter[Stream]:
        total: Counter[Stream] = Counter()
        for counts in self.counts.values():
            total.update(counts)
        return total


class Tally:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.counts: dict[int, Counter[Stream]] = defaultdict(Counter)
        self.processes, self.devices = Names(), Names()
        self.sequences, self.matcher = Sequences(), matching.Matcher()
        self.timeline: StepDepths | None = None
        self.ios: list[Rows] = [np.empty(0, IO)]
        self.edges: list[Rows] = []
        self.gathered = 0
        self.requeued: Counter[tuple[int, int]] = Counter()  # by device and offset

    def wanted(self, batch: Batch) -> Flags:
        keep = batch.size_bytes > 0
        if self.request.processes:
            if batch.process is None:
                raise InputError("--process: this capture names no processes")
            codes = self.processes.codes(batch.process)
            names = {name.lower() for name in self.request.processes}
            known = self.processes.known.items()
            keep &= np.isin(codes, [code for name, code in known if name.lower() in names])
        return keep

    def rows_of(self, batch: Batch) -> Rows:
        if self.request.needs_times and batch.time_s is None:
            raise InputError("a replay needs times, and this capture has none")
        rows = np.empty(len(batch.write), IO)
        rows["offset"], rows["size"] = batch.offset_bytes, batch.size_bytes
        rows["write"] = batch.write
        rows["time_s"] = 0 if batch.time_s is None else batch.time_s
        rows["latency_s"] = np.nan if batch.latency_s is None else batch.latency_s
        rows["device"] = 0 if batch.device is None else self.devices.codes(batch.device)
        rows["is_wanted"] = self.wanted(batch)
        rows["is_requeue"] = False if batch.is_requeue is None else batch.is_requeue
        if batch.is_requeue is None:  # otherwise any process may send a requeued request again
            rows = rows.compress(rows["is_wanted"])
        if rows["size"].max(initial=0) > MAX_IO_BYTES:
            raise InputError("an I/O is over the limit of 1 GiB; check which column is the size")
        return rows

    def add(self, batch: Batch) -> None:
        if len(batch.write):
            self.ios.append(self.rows_of(batch))
            self.gathered += len(self.ios[-1])
        if batch.edges is not None and len(batch.edges):
            self.edges.append(batch.edges)
            self.gathered += len(batch.edges)
        if self.gathered >= WINDOW:
            self.drain(HELD_BACK)

    def drain(self, held_back: int) -> None:
        ios = np.concatenate(self.ios)
        ios = ios.take(np.argsort(ios["time_s"], kind="stable"))
        if self.request.step_s and not self.timeline:
            times_s = ios["time_s"][ios["is_wanted"]]
            if not len(times_s) and self.edges:
                times_s = self.edges[0]["time_s"]
            if len(times_s):
                self.timeline = StepDepths(self.request.step_s, float(times_s.min()))
        ready = max(len(ios) - held_back, 0)
        counted = ios["is_wanted"][:ready] & ~self.repeats(ios[:ready])
        if counted.any():
            self.count(ios[:ready].compress(counted))
        if self.timeline and self.edges:
            self.matcher.add(self.edges, self.timeline)
        self.ios, self.edges, self.gathered = [ios[ready:].copy()], [], 0

    def repeats(self, ios: Rows) -> Flags:
        """The requeues, and for each the row that sends its request again."""
        repeated: Flags = ios["is_requeue"].copy()
        offsets = [offset for _, offset in self.requeued] + ios["offset"][repeated].tolist()
        for index in np.flatnonzero(np.isin(ios["offset"], offsets)).tolist():
            place = int(ios["device"][index]), int(ios["offset"][index])
            if repeated[index]:
                self.requeued[place] += 1
            elif self.requeued[place]:
                self.requeued[place] -= 1
                repeated[index] = True
        self.requeued = Counter({place: n for place, n in self.requeued.items() if n})
        return repeated

    def count(self, ios: Rows) -> None:
        size, write = ios["size"], ios["write"]
        sequential = self.sequences.sequential(ios["device"], ios["offset"], size, write)
        step = self.timeline.slot_of(ios["time_s"]) if self.timeline else np.zeros_like(size)
        # One number for each step and stream, as numpy counts numbers much faster than rows.
        packed = step << 33 | size << 2 | write.astype(np.int64) << 1 | sequential
        keys, counts = np.unique(packed, return_counts=True)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            stream = Stream(bool(key & 1), key >> 2 & 0x7FFFFFFF, bool(key & 2))
            self.counts[key >> 33][stream] += count
        is_timed = ~np.isnan(ios["latency_s"])
        if self.timeline and self.request.needs_depths and is_timed.any():
            self.timeline.add_timed(ios["time_s"][is_timed], ios["latency_s"][is_timed])
            untimed_s = ios["time_s"][~is_timed]
            self.timeline.add_untimed(untimed_s, np.full_like(untimed_s, np.inf))

    def depths(self, path: Path) -> dict[int, int]:
        if not self.timeline:
            return {}
        if self.request.depth:
            return dict.fromkeys(self.counts, self.request.depth)
        self.matcher.finish(self.timeline)
        if not self.timeline.has_depths:
            raise InputError(
                f"{path} has no completion times to match its issues; give the depth with --depth N"
            )
        if lost := self.matcher.lost:
            note(
                f"{lost:,} of {lost + self.matcher.matched:,} requests have no completion, "
                "and are taken to last as long as the others"
            )
        return {step: self.timeline.depth(step) for step in self.counts}


def summarize(path: Path, request: Request) -> Summary:
    tally = Tally(request)
    for batch in formats.read(path, request):
        tally.add(batch)
    tally.drain(held_back=0)
    if not tally.counts:
        message = f"{path} has no matching reads or writes"
        if tally.processes.known:
            message += f"; its processes are: {', '.join(list(tally.processes.known)[:20])}"
        raise InputError(message)
    if len(devices := list(tally.devices.known)) > 1:
        note(f"counting {len(devices)} devices together, such as {' and '.join(devices[:2])}")
    return Summary(tally.counts, tally.depths(path))
