# SPDX-License-Identifier: BSD-3-Clause
"""`advise` on seeded models of a pair, against the best of each model's whole grid."""

import itertools
import math
import random
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from modelled_clock import START_UP_S, ModelledSitting
from rpmabench.advise import figures
from rpmabench.advise.search import Search
from rpmabench.advise.space import Candidate, Demands, Space
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import About, Caveat, Measurement, Run, State
from rpmabench.model.media import Memory
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.model.sizing import Preference, Question
from rpmabench.plan.budget import Deadline
from rpmabench.results import choice
from stand_in import FACTS

NEED = 100_000
# Of the latency, from one try to the next.
NOISE = 0.02
SETTINGS = {"offered_iops": NEED, "runtime_s": 10.0, "ramp_time_s": 2.0}


def rig_of(ddio, machines="abc"):
    memory = {Memory.DEVDAX: "/dev/dax9.9", Memory.DISK: "/mnt/nvme"}
    targets = tuple(
        Target(name=name, ssh=name, address=f"127.0.0.{number}", memory=memory)
        for number, name in enumerate(["target", "target2", "target3"], 1)
    )
    pair = Pair(label="", targets=targets, initiators=(Host(name="initiator", ssh="initiator"),))
    facts = {host.name: FACTS | {"ddio": ddio} for host in pair.hosts}
    for target, machine in zip(targets, machines, strict=True):
        if machines.count(machine) > 1:
            facts[target.name] |= {"shared_machine": machine}
    return Rig(pair, {name: HostFacts.of(own) for name, own in facts.items()})


class Configuration(NamedTuple):
    memory: str
    method: str
    polling: str | None
    commit: str
    depth: int
    shares_flushes: bool
    targets: int
    transport: str | None

    @staticmethod
    def of(point):
        family = (point.memory, point.persistency, point.known(Point.busy_wait_polling))
        knobs = (point.commit, point.iodepth, point.batch > 1, point.targets, point.transport)
        return Configuration(*family, *knobs)


@cache
def effect(seed, most, *key):
    return random.Random(repr((seed, key))).uniform(1, most)


@cache
def knobs(seed, what, most, method, values):
    """Each value of each knob has its own effect, which also depends on the method."""
    own = [effect(seed, most, what, *knob) for knob in enumerate(values)]
    mixed = [effect(seed, 1 + (most - 1) / 3, what, method, *knob) for knob in enumerate(values)]
    return math.prod([*own, *mixed])


class Model:
    def __init__(self, seed):
        self.seed, self.chance = seed, random.Random(seed)

    def knobs(self, own, what, most):
        return knobs(self.seed, what, most, own.method, own[3:])

    def service_us(self, own):
        medium_us = (15 if own.memory == "disk" else 1) * effect(self.seed, 3, own.memory)
        wake_us = {None: 0, "0": 8, "adaptive": 2, "1": 0}[own.polling]
        way_us = 3 * effect(self.seed, 2.5, "way", own.method) + wake_us
        return (medium_us + way_us) * self.knobs(own, "latency", 1.25)

    def most_iops(self, own):
        by_cpu = 400e3 * effect(self.seed, 3, "most", own.method) / self.knobs(own, "most", 1.15)
        return min(by_cpu, own.depth * 1e6 / self.service_us(own))

    def latency_us(self, own, rate=NEED):
        load = rate / self.most_iops(own)
        return self.service_us(own) * (1 + 2 * load / (1 - load)) if load < 1 else 1e6

    def cores(self, own):
        idle = {None: 0.02, "0": 0.2, "adaptive": 0.4, "1": 1}[own.polling]
        each = min(1, idle * effect(self.seed, 2, "cores", own.method, own.polling))
        return (1 + own.targets * each) * self.knobs(own, "cores", 1.08)

    def capacity(self, own, budget_us):
        room = budget_us / self.service_us(own) - 1
        return self.most_iops(own) * room / (2 + room)

    def __call__(self, planned, point):
        own, rate = Configuration.of(point), point.offered_iops
        most = self.most_iops(own)
        values = {"offered_iops": rate, "iops": min(rate, most), "ios": rate * point.runtime_s}
        values["lat_p99_us"] = self.latency_us(own, rate) * self.chance.gauss(1, NOISE)
        values["initiator_cpu_pct"] = 100
        values["all_targets_cpu_pct"] = 100 * self.cores(own) * self.chance.gauss(1, 0.01) - 100
        caveats = (Caveat.MISSED_RATE,) if rate > most else ()
        done = Measurement(repeat=1, state=State.DONE, ran=point, values=values, caveats=caveats)
        return done, {}


@cache
def space_and_grid(ddio, survive, allows_ram):
    space = Space(rig_of(ddio), Demands(SETTINGS, True, survive, allows_ram))
    places = list(itertools.product(*(range(len(knob)) for knob in space.knobs)))
    every = (Candidate(start.family, own) for start in space.starts() for own in places)
    return space, list(dict.fromkeys(Configuration.of(space.point(own)) for own in every))


def advise(space, question, model, limit_s=1200):
    suite = figures.planned(map(space.point, space.starts()), question)
    sitting = ModelledSitting(About(label="", suite=suite, repeats=1), model)
    deadline = Deadline(limit_s, space.rig.pair, sitting.clock)
    sitting.follow(Search(sitting.about, space, deadline, random.Random(1)), deadline)
    measured = {}
    for (name, _), measurement in sorted(sitting.kept.items()):
        measured.setdefault(name, []).append(measurement)
    return choice.finally_ranked(Run(Path(), sitting.about, measured), question), sitting


def trial(seed, prefer):
    """Returns the winner's cost and the search's time, each as a ratio to the grid's."""
    chance, model = random.Random(seed), Model(seed)
    ddio, survive = chance.choice(["on", "off"]), chance.choice([0, 1])
    space, grid = space_and_grid(ddio, survive, chance.random() < 0.3)
    budget_us = chance.uniform(1.2, 4) * min(map(model.latency_us, grid))
    cost = {
        Preference.CORES: model.cores,
        Preference.LATENCY: model.latency_us,
        Preference.HEADROOM: lambda own: 1 / model.capacity(own, budget_us),
    }[prefer]
    # A budget must hold in every try, which it does not within the noise of the model.
    best = min(
        (own for own in grid if model.latency_us(own) <= budget_us / (1 + 2 * NOISE)), key=cost
    )
    (first, *_), sitting = advise(space, Question(budget_us, NEED, None, prefer, survive), model)
    winner = first.ladder.configuration
    assert first.meets
    assert model.latency_us(Configuration.of(winner)) <= 1.02 * budget_us
    quorum = winner.quorum or winner.targets
    assert survive < quorum <= winner.targets - survive
    assert space.demands.allows_ram or winner.memory != "dram"
    assert not (ddio == "on" and winner.persistency == "apm" and winner.memory != "dram")
    return (
        cost(Configuration.of(winner)) / cost(best),
        sitting.now_s / (len(grid) * (12 + START_UP_S)),
        best,
    )


@pytest.mark.slow
@pytest.mark.default_cases("cores")
@pytest.mark.parametrize("prefer", [preference.value for preference in Preference])
def test_it_comes_within_5_percent_of_the_grids_best_in_a_fifth_of_its_time(prefer):
    costs, times, bests = zip(*(trial(seed, Preference(prefer)) for seed in range(20)), strict=True)
    print([round(cost, 3) for cost in costs], max(times), len(set(bests)))
    assert len(set(bests)) >= 15
    assert sum(cost <= 1.05 for cost in costs) >= 19
    assert max(times) <= 0.2


def test_targets_that_share_a_machine_survive_nothing():
    space = Space(rig_of("off", machines="aab"), Demands(SETTINGS, True, 1, False))
    assert space.starts() == []


@pytest.mark.parametrize("limit_s", [70, 120, 300])
def test_a_short_time_still_ends_in_a_confirmed_winner(limit_s):
    space = Space(rig_of("off"), Demands(SETTINGS, True, 1, False))
    question = Question(100, NEED, None, Preference.CORES, 1)
    (first, *_), sitting = advise(space, question, Model(1), limit_s)
    assert sitting.now_s <= 1.05 * limit_s
    assert first.meets and first.is_confirmed
    assert any(measurement.ran.fault for measurement in sitting.kept.values())


@pytest.mark.parametrize(
    ("declares_eadr", "ordering", "has_apm"),
    [(False, "per_region", False), (True, "per_region", True), (True, "relaxed", False)],
)
def test_a_declared_eadr_lets_apm_in_unless_the_card_reorders(declares_eadr, ordering, has_apm):
    rig = rig_of("on")
    targets = tuple(replace(own, declares_eadr=declares_eadr) for own in rig.pair.targets)
    card = {"driver": "mlx5", "write_ordering": ordering, "adaptive_routing": "off"}
    facts = {name: HostFacts.of({**own.recorded, **card}) for name, own in rig.facts.items()}
    space = Space(Rig(replace(rig.pair, targets=targets), facts), Demands(SETTINGS, True, 0, False))
    assert ("apm" in [space.point(start).persistency for start in space.starts()]) == has_apm


@pytest.mark.parametrize(("machine", "cores"), [("", 3.0), ("target", 1.5)])
def test_the_cores_of_one_machine_count_once(machine, cores):
    pair = rig_of("off").pair
    hosts = {host.name: HostFacts.of({"shared_machine": machine}) for host in pair.hosts}
    about = About(label="", suite=None, pair=pair, hosts=hosts)
    values = {"initiator_cpu_pct": 150, "all_targets_cpu_pct": 150}
    assert (
        about.cores(Measurement(repeat=1, state=State.DONE, ran=Point({}), values=values)) == cores
    )
