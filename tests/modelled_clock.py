# SPDX-License-Identifier: BSD-3-Clause
"""Follows a real agenda on a clock that only measurements move, with a model for the hosts."""

from dataclasses import replace

from rpmabench.drivers import driver_of
from rpmabench.model.durability import DdioState
from rpmabench.model.measurement import Conditions, Measurement, State
from rpmabench.plan.following import Following
from rpmabench.plan.sitting import Tally

START_UP_S = 0.5


class ModelledSitting:
    """model(planned, as_shortened) gives how it ran, its values and its notes."""

    def __init__(self, about, model):
        self.about, self.model = about, model
        self.now_s, self.tally, self.unavailable = 0.0, Tally(), {}
        self.kept, self.order = {}, []

    def clock(self):
        return self.now_s

    def follow(self, agenda, deadline):
        following = Following(agenda, [self], deadline)
        following.run()
        return following

    def begin(self): ...
    def end(self): ...
    def count(self, points, repeat): ...

    def adopt(self, about):
        self.about = about

    def stored(self, name, repeat):
        return self.kept.get((name, repeat))

    def store(self, name, measurement):
        self.kept[name, measurement.repeat] = measurement

    def skipped(self, name, repeat, needless):
        if needless is None:
            return None
        point = self.about.suite.points[name]
        return Measurement(repeat=repeat, state=State.SKIPPED, ran=point, skip=needless.skip)

    def measure(self, name, repeat, allowance):
        point = self.about.suite.points[name]
        short = driver_of(point).shortened(point, allowance) if allowance else point
        measurement, notes = self.model(point, short)
        start_s = self.now_s
        self.now_s += START_UP_S + driver_of(point).expected_s(measurement.ran)
        self.order.append(name)
        allowed_s = None if short is point else allowance.usual_s
        conditions = Conditions(DdioState(), None, notes, allowed_s)
        times = {"start_unix_s": start_s, "end_unix_s": self.now_s}
        return replace(measurement, repeat=repeat, conditions=conditions, **times)
