# SPDX-License-Identifier: BSD-3-Clause
"""A replay's steps, and the mean number of I/Os in flight in each."""

import math

import numpy as np

from rpmabench.model.workload import MAX_STEPS
from rpmabench.trace.records import Floats, Ints
from rpmabench.util.inputs import InputError

MAX_DEPTH = 65536
# Step 0 starts at the origin. A line that comes late may belong to an earlier one.
SLOTS = 2 * MAX_STEPS + 2


class StepDepths:
    def __init__(self, step_s: float, origin_s: float) -> None:
        self.step_s, self.origin_s = step_s, origin_s
        # A time on a step's edge must not fall short of it by a float's rounding.
        self.rounding_s = 2 * math.ulp(origin_s) + 1e-10
        self.first_s = self.last_s = 0.0  # from the origin
        # For each step: the change in the number in flight, and the time that this adds to it.
        self.change, self.busy_s = np.zeros(SLOTS), np.zeros(SLOTS)
        # For each step: the I/Os of known latency that start in it, and the sum of those.
        self.timed, self.latency_s = np.zeros(SLOTS), np.zeros(SLOTS)

    def slot_at(self, since_s: Floats) -> Ints:
        self.first_s = float(since_s.min(initial=self.first_s))
        self.last_s = float(since_s.max(initial=self.last_s))
        if (self.last_s - self.first_s) / self.step_s >= MAX_STEPS:
            raise InputError(
                f"the capture has over {MAX_STEPS:,} steps; raise --step, or check --time-unit"
            )
        rounding_s = min(self.rounding_s, self.step_s / 100)
        return np.floor((since_s + rounding_s) / self.step_s).astype(np.int64) + MAX_STEPS

    def slot_of(self, time_s: Floats) -> Ints:
        """Steps are numbered in order, from some number above 0."""
        return self.slot_at(time_s - self.origin_s)

    def add_flights(self, start_s: Floats, length_s: Floats) -> None:
        since_s = start_s - self.origin_s
        for edge_s, sign in ((since_s, 1), (since_s + length_s, -1)):
            slot = self.slot_at(edge_s)
            left_s = (slot - MAX_STEPS + 1) * self.step_s - edge_s
            self.change += sign * np.bincount(slot, minlength=SLOTS)
            self.busy_s += sign * np.bincount(slot, left_s, minlength=SLOTS)

    def add_timed(self, start_s: Floats, latency_s: Floats) -> None:
        self.add_flights(start_s, latency_s)
        slot = self.slot_of(start_s)
        self.timed += np.bincount(slot, minlength=SLOTS)
        self.latency_s += np.bincount(slot, latency_s, minlength=SLOTS)

    def add_untimed(self, start_s: Floats, latest_end_s: Floats) -> None:
        """I/Os whose ends are not known last as long as the others of their step."""
        if not self.has_depths:
            return
        slot = self.slot_of(start_s)
        overall_s = np.full(SLOTS, self.latency_s.sum() / self.timed.sum())
        mean_s = np.divide(self.latency_s, self.timed, out=overall_s, where=self.timed > 0)
        longest_s = np.minimum(latest_end_s - start_s, self.last_s - (start_s - self.origin_s))
        self.add_flights(start_s, np.minimum(mean_s[slot], longest_s))

    @property
    def has_depths(self) -> bool:
        return bool(self.timed.any())

    def depth(self, slot: int) -> int:
        """The first and last steps count only for as long as the capture covers them."""
        begin_s = (slot - MAX_STEPS) * self.step_s
        covered_s = min(begin_s + self.step_s, self.last_s) - max(begin_s, self.first_s)
        if covered_s <= self.rounding_s:
            return 1
        busy_s = self.change[:slot].sum() * self.step_s + self.busy_s[slot]
        return min(max(1, round(float(busy_s) / covered_s)), MAX_DEPTH)
