# SPDX-License-Identifier: BSD-3-Clause
"""Limits that are known from outside: Intel's findings, and bottlenecks planted in a simulation."""

import csv
import random
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from product import FORMAT_1, ROOT
from rpmabench.limits import Judge, Limit, changed, judges_of
from rpmabench.model.durability import DdioState, Promise, Verdict
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import About, Caveat, Conditions, Measurement, Run, State
from rpmabench.model.media import Memory
from rpmabench.model.methods import Method
from rpmabench.model.point import Point
from rpmabench.model.suite import Suite
from rpmabench.model.terms import Commit, Flush, NvmeFabric, Polling
from rpmabench.report.data import reading
from rpmabench.report.words import findings
from rpmabench.results import folder
from rpmabench.suite import pair_file, suite_file

PAIR = pair_file.load(str(FORMAT_1 / "pair.toml"))
ROCE_100 = {"transport": "roce", "link_rate": "100 Gb/sec (4X EDR)", "rdma_mtu": "4096"}
CONNECTX = {"max_qp_init_rd_atom": "16", "max_qp_rd_atom": "16"}
SECONDS = 60


def slot(speed, width):
    return {"pcie.speed_gt_s": str(speed), "pcie.width": str(width)}


def rates(iops, size, way="write"):
    values = {"ios": iops * SECONDS, "iops": iops, "bw_gbit_s": iops * size * 8 / 1e9}
    return values | {f"{way}_{name}": value for name, value in values.items()}


def run_of(points, facts, pair=PAIR):
    """Each is a point and its values, by its id."""
    suite = Suite("", "", False, (), {name: point for name, (point, _) in points.items()})
    hosts = {host.name: HostFacts.of(facts) for host in pair.hosts}
    usual = {"repeat": 1, "state": State.DONE, "conditions": Conditions(DdioState(), Memory.DEVDAX)}
    done = {name: [Measurement(ran=p, values=v, **usual)] for name, (p, v) in points.items()}
    return Run(Path(), About(label="", suite=suite, pair=pair, hosts=hosts), done)


def point_of(size=65536, iodepth=32, **more):
    return Point({"block_size_bytes": size, "threads": 1, "iodepth": iodepth, **more})


def local_writes(facts, *rates_gb_s):
    """By one thread, by two, and so on."""
    steps = enumerate(rates_gb_s, 1)
    return run_of({n: (Point({"threads": n}), {"store_gb_s": rate}) for n, rate in steps}, facts)


def judged(gbit_s, facts=ROCE_100, point=None, pair=PAIR, **more):
    point = point or point_of()
    values = rates(gbit_s * 1e9 / 8 / point.block_size_bytes, point.block_size_bytes) | more
    return Judge(run_of({"": (point, values)}, facts, pair)).of_point("")


def intels_run():
    """Its ConnectX-5 cards sat in slots of PCIe 3.0 x16."""
    suite = suite_file.load("report", suite_file.Choices())
    ids = {
        (figure.id, f"{series.family} {series.variant}".strip(), str(x)): point_id
        for figure in suite.figures
        for series in figure.series
        for x, point_id in series.points.items()
    }
    points = {}
    with (ROOT / "jobs/reference/rpma-2022-02.csv").open() as file:
        for row in csv.DictReader(file):
            point_id, value = ids[row["figure"], row["series"], row["x"]], float(row["value"])
            point = suite.points[point_id]
            size, way = point.block_size_bytes, "read" if int(row["figure"]) <= 10 else "write"
            if row["metric"] == "bw_gbit_s":
                points[point_id] = (point, rates(value * 1e9 / 8 / size, size, way))
            elif row["metric"] == "lat_mean_us":
                alone = {"read_lat_mean_us": value}
                is_fio = Point.method in point
                points[point_id] = (point, rates(1e6 / value, size, way) if is_fio else alone)
    run = run_of(points, ROCE_100 | slot(8, 16) | CONNECTX)
    return replace(run, about=replace(run.about, suite=suite)), ids


def test_intels_figures_read_as_intel_found_them():
    run, ids = intels_run()
    judge = Judge(run)
    found = {place: judge.of_point(name) for place, name in ids.items() if run.done(name)}
    assert not any(judgement.is_suspect for judgement in found.values())
    for series in ("ib_read_bw", "rpma_read() rand", "rpma_read() seq"):
        assert found["7", series, "256"].limited_by == "depth"
        for plateau in (found["7", series, "262144"], found["8", series, "12"]):
            assert (plateau.limited_by, plateau.share) == ("link", pytest.approx(0.975, abs=0.01))
    # From 8 threads on, GPSPM stays at 35 Gb/s. The report gives nothing from which to tell why.
    assert {found["20", "GPSPM rand", x].limited_by for x in ("8", "16", "64")} == {"unknown"}


def simulate(draw, service_us, delay_us, in_flight):
    """A closed loop through queues in a row. Gives IOPS, and the share that each was busy."""
    count = 100 + 8 * in_flight
    done_at, free_at, busy_us = [], defaultdict(float), defaultdict(float)
    for number in range(count):
        now = done_at[number - in_flight] if number >= in_flight else 0
        for name, mean_us in service_us.items():
            own_us = mean_us * draw.uniform(0.7, 1.3)
            now = free_at[name] = max(now, free_at[name]) + own_us
            busy_us[name] += own_us
        done_at.append(now + delay_us)
    each_us = (done_at[-1] - done_at[2 * in_flight]) / (count - 1 - 2 * in_flight)
    return 1e6 / each_us, {name: min(1, busy_us[name] / count / each_us) for name in service_us}


# What perftest is commonly seen to reach, in Gb/s. None comes from the code under test.
LINKS = {
    23.1: {"transport": "roce", "link_speed_mbit_s": "25000", "rdma_mtu": "1024"},
    31.2: {"transport": "ib", "link_rate": "40 Gb/sec (4X QDR)", "rdma_mtu": "2048"},
    92.5: ROCE_100 | {"rdma_mtu": "1024"},
    97.5: ROCE_100,
    196: {"transport": "ib", "link_rate": "200 Gb/sec (4X HDR)", "rdma_mtu": "4096"},
}
SLOTS = {26: slot(5, 8), 27: slot(8, 4), 53: slot(8, 8), 107: slot(8, 16), 215: slot(16, 16)}
SLOTS |= {430: slot(32, 16)}


def planted_run(draw, limit):
    """One part has at most 85% of the capacity of any other."""
    link, pcie = draw.choice(list(LINKS)), draw.choice(list(SLOTS))
    while (limit == "link" and pcie < link / 0.85) or (limit == "pcie" and link < pcie / 0.85):
        link, pcie = draw.choice(list(LINKS)), draw.choice(list(SLOTS))
    least = min(link, pcie) * (1 if limit in ("link", "pcie") else draw.uniform(0.2, 0.85))
    soft = ("initiator_cpu", "target_cpu", "memory", "network")
    gbit_s = {name: least * (1 if name == limit else draw.uniform(1.2, 5)) for name in soft}
    size = draw.choice([4096, 16384, 65536])
    service_us = {
        k: size * 8 / 1000 / v for k, v in (gbit_s | {"link": link, "pcie": pcie}).items()
    }
    delay_us = draw.uniform(2, 6)
    full = (delay_us + sum(service_us.values())) / max(service_us.values())
    own = round(full * draw.uniform(1.5, 4))
    if limit == "depth":
        own = max(1, int(full * draw.uniform(0.2, 0.7)))
    polling = draw.choice([Polling.SLEEP, Polling.SPIN])
    points = {}
    for in_flight in {1, own}:
        iops, busy = simulate(draw, service_us, delay_us, in_flight)
        values = rates(iops, size) | {"initiator_wait_pct": 100 - 100 * busy["initiator_cpu"]}
        values["target_cpu_pct"] = 100 * busy["target_cpu"] if polling is Polling.SLEEP else 100
        if polling is Polling.SPIN:
            values["target_wait_pct"] = 100 - 100 * busy["target_cpu"]
        counter = draw.choice(["pause_frames", "congestion_notices", "retransmits"])
        values[counter] = draw.randint(0, 99) + (busy["network"] > 0.9) * draw.randint(10**4, 10**6)
        point = point_of(size, in_flight, method=Method.GPSPM, busy_wait_polling=polling)
        points[in_flight] = (point, values)
    facts, local_gb_s = LINKS[link] | SLOTS[pcie], gbit_s["memory"] / 8 * draw.uniform(0.95, 1.1)
    memory = local_writes(facts, local_gb_s / 2, local_gb_s, 0.9 * local_gb_s)
    return judges_of([run_of(points, facts), memory])[0].of_point(own)


def test_planted_limits_are_named():
    unmodelled = (Limit.UNKNOWN, Limit.READS, Limit.OVERLOAD, Limit.DISK)
    outcomes, limits = Counter(), [limit for limit in Limit if limit not in unmodelled]
    for seed in range(200):
        planted = limits[seed % len(limits)]
        found = planted_run(random.Random(seed), planted)
        if not found.reason:
            continue  # it has one I/O in flight
        named = found.limited_by
        outcomes["right" if named is planted else named if named is Limit.UNKNOWN else "wrong"] += 1
        if named is not planted:
            print(f"seed {seed}: planted {planted}, named {named}")
    print(dict(outcomes))
    assert outcomes["wrong"] <= 2
    assert outcomes[Limit.UNKNOWN] <= 20
    assert outcomes["right"] >= 170


def test_a_figure_above_its_link_is_suspect():
    found = judged(110)
    assert found.fields() == {"limited_by": "unknown", "limit_share": 1.122, "suspect": True}
    # With both roles on one port, nothing crosses the link.
    assert not judged(110, ROCE_100 | {"hostname": "one", "local_address": "192.0.2.1"}).is_suspect


def test_the_initiator_sends_a_copy_to_each_target():
    three = tuple(replace(PAIR.target, name=f"target{n}") for n in ("", 2, 3))
    found = judged(32, point=point_of(targets=3), pair=replace(PAIR, targets=three))
    assert (found.limited_by, "initiator's link" in found.reason) == ("link", True)


def test_what_says_nothing_names_no_limit():
    spinning = point_of(method=Method.GPSPM, busy_wait_polling=Polling.SPIN)
    assert judged(20, point=spinning, target_cpu_pct=100).limited_by == "unknown"
    assert judged(2.45, {"transport": "roce", "link_rate": "2.5 Gb/sec (1X SDR)"}).share is None
    assert judged(97, point=point_of(method=Method.DIRECT)).share is None
    assert changed(Limit.LINK, Limit.UNKNOWN) == changed(Limit.LINK, Limit.LINK) == ""
    assert changed(Limit.LINK, Limit.PCIE) == "its limit was the link, and is now PCIe"


def test_only_the_same_targets_saturated_memory_is_a_ceiling():
    run = run_of({"": (point_of(), rates(30_000, 65536))}, ROCE_100)
    for memory, limit in (
        (local_writes(ROCE_100, 1, 2, 2), "memory"),
        (local_writes(ROCE_100, 1, 2), "unknown"),
        (local_writes(ROCE_100 | {"hostname": "another"}, 1, 2, 2), "unknown"),
    ):
        assert judges_of([run, memory])[0].of_point("").limited_by == limit


def test_busy_threads_are_no_limit_where_a_deeper_queue_gives_much_more():
    """As measured on Soft-RoCE, where posting is so slow that the thread never waits."""
    measured = {1: (52, 79), 4: (136, 0), 32: (544, 0)}
    points = {
        depth: (point_of(4096, depth), rates(iops, 4096) | {"initiator_wait_pct": waiting})
        for depth, (iops, waiting) in measured.items()
    }
    named = [Judge(run_of(points, {})).of_point(depth).limited_by for depth in measured]
    assert named == ["unknown", "unknown", "initiator_cpu"]


def test_an_offered_load_has_a_limit_only_if_it_is_not_delivered():
    run = run_of({"": (point_of(), rates(185_000, 65536) | {"offered_iops": 185_000})}, ROCE_100)
    (delivered,) = run.done("")
    assert Judge(run).of(delivered).limited_by == "unknown"
    assert Judge(run).of(replace(delivered, caveats=(Caveat.MISSED_RATE,))).limited_by == "link"


def test_a_ladders_first_rung_gives_the_round_trip_for_its_last():
    """8 in flight, at 10 µs each, make 800,000 a second."""
    rungs = {}
    for offered, delivered in ((10_000, 10_000), (1_000_000, 760_000)):
        values = rates(delivered, 4096) | {"offered_iops": offered, "clat_mean_us": 10}
        rungs[offered] = (point_of(4096, 8, offered_iops=offered), values)
    run = run_of(rungs, ROCE_100)
    run.measurements[1_000_000][0] = replace(run.done(1_000_000)[0], caveats=(Caveat.MISSED_RATE,))
    assert Judge(run).of_point(1_000_000).fields() == {"limited_by": "depth", "limit_share": 0.95}


def test_an_old_result_gets_what_its_facts_allow():
    """The lab's link has no rate, and that release recorded no PCIe and no waiting."""
    run = folder.read_run(FORMAT_1 / "result")
    found = {point: Judge(run).of_point(point) for point in run.points}
    judgements = [judgement for judgement in found.values() if judgement]
    nearest = {judgement.nearest.limit for judgement in judgements if judgement.nearest}
    assert nearest == {"depth", "target_cpu"}


def test_one_io_in_flight_is_given_no_limit_and_no_advice():
    points = {n: (point_of(4096, n, cpu_load_pct=100), rates(n * 10_000, 4096)) for n in (1, 2)}
    judge = Judge(run_of(points, ROCE_100))
    lone = judge.of_point(1)
    assert (lone.limited_by, lone.reason, lone.advice) == ("unknown", "", "")
    assert judge.of_point(2).limited_by == "depth"
    paused = judged(55, point=point_of(iodepth=1), pause_frames=10_000)
    assert paused.limited_by == "network"


@pytest.mark.parametrize(
    ("way", "settings", "in_flight", "limit", "advice"),
    [
        ("read", {}, 16, "reads_in_flight", "raise threads"),
        ("write", {}, 16, "reads_in_flight", "raise threads or batch"),
        ("write", {"batch": 2}, 32, "reads_in_flight", "raise threads or batch"),
        ("write", {"batch": 8, "flush": Flush.EACH}, 16, "reads_in_flight", "raise threads"),
        ("write", {"batch": 8}, 64, "depth", "raise iodepth or threads"),
        ("write", {"method": Method.GPSPM}, 64, "depth", "raise iodepth or threads"),
    ],
)
def test_the_cards_reads_in_flight_cap_the_queue(way, settings, in_flight, limit, advice):
    """A queue of 64, on a link with a round trip of 100 µs."""
    settings = {"method": Method.APM} | settings
    points = {
        depth: (point_of(4096, depth, **settings), rates(count / 100e-6, 4096, way))
        for depth, count in ((8, 8), (64, in_flight))
    }
    found = Judge(run_of(points, ROCE_100 | CONNECTX)).of_point(64)
    assert (found.limited_by, found.share, found.advice) == (limit, pytest.approx(1), advice)


def test_a_connection_gets_one_member_of_a_bond():
    bond = ROCE_100 | {"link_speed_mbit_s": "200000", "bond_member_speed_mbit_s": "100000"}
    found = judged(97, bond)
    assert (found.limited_by, found.advice) == ("link", "raise threads")
    assert judged(97, bond, point_of(threads=2)).share == pytest.approx(0.495, abs=0.01)
    assert judged(194, bond, point_of(threads=2)).limited_by == "link"


def test_nvme_over_tcp_is_not_held_to_rdmas_headers():
    point = point_of(method=Method.NVMEOF, fabric=NvmeFabric.TCP)
    assert not judged(98, ROCE_100 | {"rdma_mtu": "1024"}, point).is_suspect


def test_a_card_on_the_chipsets_own_bus_is_at_its_link():
    """The survey gives an X722 no PCIe link."""
    found = judged(9.4, {"transport": "iwarp", "link_speed_mbit_s": "10000", "mtu": "1500"})
    assert (found.limited_by, found.is_suspect) == ("link", False)


def on_a_disk(points):
    """By itself, the disk takes 100 µs for a sync, and writes 8 Gb/s."""
    direct = {"method": Method.DIRECT, "memory": Memory.BLOCK}
    own = {"sync": (point_of(4096, 1, **direct), rates(10_000, 4096))}
    own["large"] = point_of(1 << 20, 8, **direct), rates(8e9 / 8 / 2**20, 1 << 20)
    run = run_of(points | own, ROCE_100)
    for name, (m,) in run.measurements.items():
        verdict = Verdict(Promise.DEVICE if name in own else Promise.BATCH, None)
        conditions = Conditions(DdioState(), Memory.BLOCK)
        run.measurements[name][0] = replace(m, verdict=verdict, conditions=conditions)
    return Judge(run)


def test_the_disks_own_rate_and_its_time_for_a_sync_are_ceilings():
    served, log = {"method": Method.GPSPM}, {"method": Method.AOF, "commit": Commit.TAIL}
    judge = on_a_disk(
        {
            "full": (point_of(65536, 32, **served), rates(7.6e9 / 8 / 65536, 65536)),
            "lone": (point_of(4096, 1, **served), rates(9000, 4096)),
            "batch": (point_of(256, 16, **served), rates(16 * 8500, 256)),
            "tail": (point_of(256, 1, **log), rates(4500, 256)),
            "slow": (point_of(512, 16, **served), rates(20_000, 512)),
        }
    )
    found = {name: judge.of_point(name) for name in judge.run.points}
    at_the_disk = {name: own for name, own in found.items() if own.limited_by == "disk"}
    assert {name: (round(own.share, 2), own.advice) for name, own in at_the_disk.items()} == {
        "full": (0.95, "use a faster disk"),
        "lone": (0.9, ""),
        "batch": (0.85, "raise iodepth"),
        "tail": (0.9, "commit by a checksum, which takes one sync"),
    }


def advised(run, name, advice):
    """The rates of the measured points to which the advice for a point leads."""
    own = run.points[name]
    settings = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", advice)}
    raised = re.findall(r"threads|iodepth|batch", advice) if advice.startswith("raise") else []
    for other, point in run.points.items():
        is_set = settings and point.values == own.values | settings
        is_raised = any(
            point.values == own.values | {key: getattr(point, key)}
            and getattr(point, key) > getattr(own, key)
            for key in raised
        )
        if is_set or is_raised:
            yield from run.samples(other, "iops")


def check_advice(run):
    """Returns each point's judgement."""
    judge = Judge(run)
    found = {name: own for name in run.points if (own := judge.of_point(name))}
    for name, judgement in found.items():
        led_to = list(advised(run, name, judgement.advice))
        assert led_to or not judgement.advice.startswith("set ")
        assert all(iops > run.samples(name, "iops")[0] for iops in led_to), (name, judgement)
    return found


def smart_run():
    with (ROOT / "tests/data/smart-2024.csv").open() as file:
        rows = list(csv.DictReader(line for line in file if not line.startswith("#")))
    points = {}
    for row in rows:
        way, threads, depth = row["operation"], int(row["threads"]), int(row["iodepth"])
        point = point_of(8, depth, threads=threads, readwrite=way)
        points[way, threads, depth] = point, rates(float(row["million_iops"]) * 1e6, 8, way)
    return run_of(points, LINKS[196] | slot(16, 16) | CONNECTX)


def test_where_more_in_flight_gives_less_the_advice_is_less():
    found = check_advice(smart_run())
    assert len(found) == 96
    for way in ("read", "write"):
        assert {found[way, 96, depth].limited_by for depth in (16, 24, 32)} == {"overload"}
    assert found["read", 96, 32].advice.startswith("set threads=84 and iodepth=8, which gave 1.96")
    for (_, _, depth), judgement in found.items():
        if judgement.limited_by == "overload":
            assert all(int(n) < depth for n in re.findall(r"iodepth=(\d+)", judgement.advice))
    # Its rate rises past a depth of 16, so the card's reads in flight are not what holds it.
    assert "reads_in_flight" not in {judgement.limited_by for judgement in found.values()}


def test_intels_bandwidths_get_a_limit_sound_advice_and_a_true_summary():
    run, _ = intels_run()
    found = check_advice(run)
    drawn = [figure for figure in run.about.suite.figures if "bw_gbit_s" in figure.metrics]
    names = {name for figure in drawn for line in figure.series for name in line.points.values()}
    limits = Counter(found[name].limited_by for name in names & found.keys())
    print(limits)
    assert limits["unknown"] <= 0.2 * limits.total()
    said = dict(findings.answers(run, reading.figures([run])))["Where does bandwidth saturate?"]
    assert re.search(r"GPSPM-RT to PMem peaks at .*, and is 3\d% lower at", said)


def test_runs_are_given_the_memory_of_their_own_machine():
    run = run_of({"": (point_of(), rates(30_000, 65536))}, ROCE_100)
    elsewhere = run_of({"": (point_of(), rates(30_000, 65536))}, ROCE_100 | {"hostname": "other"})
    here, there, _ = judges_of([run, elsewhere, local_writes(ROCE_100, 1, 2, 2)])
    assert [own.of_point("").limited_by for own in (here, there)] == ["memory", "unknown"]
