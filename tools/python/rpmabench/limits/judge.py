# SPDX-License-Identifier: BSD-3-Clause
"""Turns a run's measurements into cases, and names the limit of each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from rpmabench.limits.case import Case, Port
from rpmabench.limits.ceilings import CEILINGS, RULES
from rpmabench.limits.judgement import Ceiling, Judgement, Limit
from rpmabench.limits.local import OwnRates, machine_of, own_rates
from rpmabench.limits.neighbours import LOAD, Neighbour, Neighbours, advisable, load_of
from rpmabench.model.facts import UNKNOWN_HOST
from rpmabench.model.measurement import About, Caveat, Measurement, Run, State
from rpmabench.model.media import Memory
from rpmabench.model.point import Point

# From this many each second on, they hold a point back. A pause lasts at most 0.34 ms at 100 Gb/s.
TROUBLE_PER_S = {
    "retransmits": ("retransmissions", 10),
    "pause_frames": ("pause frames", 100),
    "congestion_notices": ("congestion notices", 100),
}
NETWORK_ADVICE = (
    "look for other traffic on the switch, and check the lossless class; "
    "a target also sends pauses when its memory cannot keep up"
)
# fio's options that make a job wait on purpose.
PACING = ("rate", "thinktime", "arrival_rate", "latency_target")


def is_paced(measurement: Measurement) -> bool:
    asks = "offered_iops" in measurement.values
    asks |= any(key.startswith(PACING) for key in measurement.ran.values)
    return asks and Caveat.MISSED_RATE not in measurement.caveats


def ports_of(about: About, point: Point, initiators: int, write_share: float) -> Iterable[Port]:
    """Each target gets all writes, and each initiator does its part of the work."""
    if about.pair is None or point.method.record.is_local:
        return
    targets, read_share = about.pair.targets[: point.targets], 1 - write_share
    for host in targets:
        facts = about.hosts.get(host.name, UNKNOWN_HOST)
        shares = read_share / len(targets), write_share
        yield Port(
            host.name, facts, *shares, point.threads * initiators, facts.link.max_reads_served
        )
    for other in about.pair.initiators[:initiators]:
        facts = about.hosts.get(other.name, UNKNOWN_HOST)
        shares = read_share / initiators, write_share * len(targets) / initiators
        yield Port(
            other.name, facts, *shares, point.threads * len(targets), facts.link.max_reads_sent
        )


def case_of(about: About, measurement: Measurement) -> Case | None:
    point, values = measurement.ran, measurement.values
    if measurement.state is not State.DONE or about.pair is None:
        return None
    initiators = len(measurement.initiators) or 1
    in_flight = None
    if not point.streams and Point.iodepth in point and Point.threads in point:
        in_flight = point.threads * point.iodepth * initiators
    if values.get("iops") and values.get("bw_gbit_s"):
        iops, io_bytes = values["iops"], values["bw_gbit_s"] * 1e9 / 8 / values["iops"]
        write_share = min(1, values.get("write_bw_gbit_s", 0) / values["bw_gbit_s"])
    elif in_flight == 1 and values.get("read_lat_mean_us"):
        # A tool that gives only the latency of one read at a time.
        iops, io_bytes, write_share = 1e6 / values["read_lat_mean_us"], point.block_size_bytes, 0
    else:
        return None
    ports = tuple(ports_of(about, point, initiators, write_share))
    return Case(
        point, values, iops, max(io_bytes, 1), write_share, ports, in_flight, is_paced(measurement)
    )


def network_trouble(case: Case) -> str:
    """The counters are read before the ramp, and after the end."""
    seconds = case.values.get("ios", 0) / case.iops + (case.point.known(Point.ramp_time_s) or 0)
    found = [
        f"{case.values[name] / seconds:,.0f} {words}"
        for name, (words, least) in TROUBLE_PER_S.items()
        if seconds and case.values.get(name, 0) >= least * seconds
    ]
    return " and ".join(found) if case.ports else ""


def highest(ceilings: Iterable[Ceiling]) -> Ceiling | None:
    return max(ceilings, key=lambda ceiling: ceiling.share, default=None)


def gave(case: Case, other: Neighbour) -> str:
    pairs = zip(LOAD, load_of(other.point), load_of(case.point), strict=True)
    settings = " and ".join(
        f"{setting.name}={value}" for setting, value, own in pairs if value != own
    )
    return f"set {settings}, which gave {other.iops / case.iops:.2f} times the rate in this run"


def what_to_try(case: Case, ceiling: Ceiling, neighbours: Neighbours) -> str:
    """What the run has measured comes before what should help in theory."""
    if ceiling.settings and (other := advisable(neighbours.faster(case))):
        return gave(case, other)
    names = [setting.name for setting in neighbours.untried(case, ceiling.settings)]
    more = f"raise {' or '.join(names)}" if names else ""
    return ", or ".join(filter(None, [more, ceiling.advice]))


def what_would_tell(case: Case, neighbours: Neighbours) -> str:
    """For a point whose limit is unknown."""
    if other := advisable(neighbours.faster(case)):
        return gave(case, other)
    if case.in_flight and not neighbours.other_loads(case):
        return "sweep iodepth from 1, to find the limit"
    if case.write_share and case.point.memory.record.is_drive:
        return "" if case.own.disk_gbit_s else "measure the disk by itself, with method=direct"
    if case.write_share and not case.own.memory_gbit_s:
        return "give the report a result of the suite memory, to find the limit"
    return ""


def judge(case: Case, neighbours: Neighbours) -> Judgement:
    found = [ceiling for ceilings_of in CEILINGS for ceiling in ceilings_of(case)]
    valid = [c for c in found if c.share <= RULES[c.limit].beyond]
    broken = [c for c in found if c not in valid and RULES[c.limit].is_hardware]
    nearest = highest(valid)

    def at(*limits: Limit) -> Ceiling | None:
        return highest(c for c in valid if c.limit in limits and c.share >= RULES[c.limit].near)

    def named(ceiling: Ceiling) -> Judgement:
        advice = what_to_try(case, ceiling, neighbours)
        return Judgement(ceiling.limit, ceiling, f"it reaches {ceiling}", advice)

    if worst := highest(broken):
        advice = "check that the data crosses this link, and that the hosts' facts are right"
        return Judgement(Limit.UNKNOWN, worst, f"it is {worst}", advice, is_suspect=True)
    if case.is_paced:
        # Nothing held it back.
        return Judgement(Limit.UNKNOWN, nearest)
    # A full link makes threads look busy, and a slow medium makes the target's threads busy.
    of_hardware = at(Limit.LINK, Limit.PCIE) or at(Limit.MEMORY, Limit.DISK)
    if ceiling := of_hardware or at(Limit.TARGET_CPU, Limit.INITIATOR_CPU):
        return named(ceiling)
    if trouble := network_trouble(case):
        link = highest(c for c in valid if c.limit is Limit.LINK)
        reason = f"the ports counted {trouble} each second"
        return Judgement(Limit.NETWORK, link or nearest, reason, NETWORK_ADVICE)
    if other := advisable(neighbours.lighter_and_faster(case)):
        reason = f"its rate is {1 - case.iops / other.iops:.0%} below that of a lighter load"
        return Judgement(Limit.OVERLOAD, nearest, reason, gave(case, other))
    if ceiling := at(Limit.READS):
        return named(ceiling)
    if ceiling := at(Limit.DEPTH):
        if not neighbours.more_depth_gives_nothing(case):
            return named(ceiling)
        nearest = highest(c for c in valid if c is not ceiling)
    # A lone I/O's rate is only its latency put another way, and a local disk's is its own.
    if case.in_flight == 1 or (not case.ports and case.point.memory.record.is_drive):
        return Judgement(Limit.UNKNOWN, nearest)
    reason = f"it reaches {nearest}" if nearest else "the result has no facts for a ceiling"
    return Judgement(Limit.UNKNOWN, nearest, reason, what_would_tell(case, neighbours))


class Judge:
    """For the measurements of one run. Its target's own rates may come from other runs too."""

    def __init__(self, run: Run, rates: Mapping[Memory | None, OwnRates] | None = None) -> None:
        self.run = run
        self.neighbours = Neighbours(
            [case for m in run.done(point) if (case := case_of(run.about, m))]
            for point in run.points
        )
        self.rates = own_rates([run]) if rates is None else rates

    def of(self, measurement: Measurement) -> Judgement | None:
        """None if it has no rate of I/O, or is plain fio's, which says nothing of its hosts."""
        if not (case := case_of(self.run.about, measurement)):
            return None
        kind = measurement.conditions.memory_kind if measurement.conditions else None
        case = replace(
            case,
            unloaded_us=self.neighbours.unloaded_us(case),
            best_iops=self.neighbours.best_iops(case),
            own=self.rates.get(kind, OwnRates()),
        )
        return judge(case, self.neighbours)

    def of_point(self, point_id: str) -> Judgement | None:
        """Of the repeat with the median rate."""
        done = sorted(self.run.done(point_id), key=lambda m: m.values.get("iops", 0))
        return self.of(done[len(done) // 2]) if done else None


def judges_of(runs: Sequence[Run]) -> list[Judge]:
    """For each run. Any of them may hold a result of another's memory or disk."""
    by_machine = defaultdict(list)
    for run in runs:
        by_machine[machine_of(run)].append(run)
    rates = {machine: own_rates(own) for machine, own in by_machine.items()}
    return [Judge(run, rates[machine_of(run)]) for run in runs]
