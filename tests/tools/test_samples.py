# SPDX-License-Identifier: BSD-3-Clause
"""What is sampled beside fio's output: each second's latencies, the wire, and the hosts' CPUs."""

import json
import os
import random
from collections import Counter

import pytest

from product import LIB, run
from rpmabench.drivers.base import Output
from rpmabench.model.measurement import Histogram, Measurement, Second, State
from rpmabench.model.point import Point
from rpmabench.results import sampled, seconds
from rpmabench.util.document import Damaged
from second_lines import line_of

PRELOADED = os.environ | {"LD_PRELOAD": str(LIB / "rpmabench-seconds.so")}


def read(folder, runtime_s=10, crosses_link=True, **sides):
    for name, lines in sides.items():
        (folder / f"{name}.samples").write_text("".join(f"{line}\n" for line in lines))
    bare = Measurement(Point({"runtime_s": runtime_s}), repeat=1, state=State.DONE)
    return sampled.added_to(bare, Output(folder, "here"), crosses_link)


def second(start_s, length_s=1, **counts):
    bins = Counter({int(name.removeprefix("us")) * 1000: n for name, n in counts.items()})
    return line_of(Second(start_s, length_s, Histogram.of(bins)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lat", "clat"])
def test_the_seconds_add_up_to_fios_own_histogram(kind):
    """Two jobs, as threads or as processes, read and write. Neither counts its ramp."""
    job = "--name=a --ioengine=null --size=1g --rw=rw --numjobs=2 --group_reporting --rate_iops=500"
    job += " --time_based --runtime=1700ms --ramp_time=200ms --clocksource=clock_gettime"
    job += " --thread --lat_percentiles=1 --disable_clat=1" if kind == "lat" else ""
    done = run("fio", "--output-format=json+", *job.split(), env=PRELOADED)
    found = seconds.of_side(done.stderr.replace("@sample ", ""))
    (own,) = json.loads(done.stdout)["jobs"]
    bins = Counter()
    for direction in ("read", "write"):
        bins.update({int(ns): n for ns, n in own[direction][f"{kind}_ns"]["bins"].items()})
    whole = seconds.merged(found)
    assert sum(whole.histogram.counts) == bins.total() > 0
    assert whole.start_s == 0
    for percent in (1, 50, 99, 100):
        expected_us = Histogram.of(bins).percentile_us(percent)
        assert whole.histogram.percentile_us(percent) == pytest.approx(expected_us, 0.04, 0.003)


def test_a_program_that_is_no_fio_does_not_notice_the_library():
    done = run("sh", "-c", "echo fine", env=PRELOADED)
    assert (done.stdout, done.stderr) == ("fine\n", "")


def test_a_slot_is_near_any_latency_that_it_counts():
    draw = random.Random(1)
    for _ in range(2000):
        ns = round(10 ** draw.uniform(2, 10))
        line = line_of(Second(3, 1, Histogram.of(Counter({ns: 7}))))
        histogram = seconds.read_line(line).histogram
        assert (*histogram.latency_ns, *histogram.counts) == (pytest.approx(ns, 0.032), 7)


def test_the_worst_second_is_of_all_initiators_and_has_enough_ios(tmp_path):
    first = [second(0, us10=2000), second(1, us10=990), second(2, us9000=5), second(3)]
    other = [second(0, us10=2000), second(1, us500=20), second(2, us10=5), second(3)]
    found = read(tmp_path, client=first, client2=other)
    assert [sum(each.histogram.counts) for each in found.seconds] == [4000, 1010, 10, 0]
    assert found.values["worst_second_p99_us"] == pytest.approx(500, 0.032)
    assert read(tmp_path, client2=["before"]).seconds == ()


def test_a_short_end_counts_with_the_second_before_it(tmp_path):
    found = read(tmp_path, client=[second(0, us10=50), second(1, 0.02, us10=1)])
    assert [(s.start_s, s.length_s, *s.histogram.counts) for s in found.seconds] == [(0, 1.02, 51)]
    assert "worst_second_p99_us" not in found.values


def test_the_engines_timing_is_merged_over_jobs_and_initiators(tmp_path):
    values = read(
        tmp_path,
        client=["wire job=0 wait_ns=90 total_ns=100 sum_ns=120000 2000=40", "wire job=0 2000=20"],
        client2=["wire job=0 wait_ns=30 total_ns=100 sum_ns=130000 3000=38 8000=2"],
        server=["wire job=0 wait_ns=1 total_ns=4"],
    ).values
    assert values == {
        **{"wire_ios": 100, "wire_lat_mean_us": 2.5, "wire_lat_p50_us": 2, "wire_lat_p99_us": 8},
        **{"initiator_wait_pct": 60, "target_wait_pct": 25},
    }


def ticks(times, user=0, irq=0, softirq=0, steal=0):
    """Lines of /proc/stat with these ticks in each second, from the 20th on. The rest is ramp."""
    rates = (user, 0, 0, 100, 0, irq, softirq, steal, 0, 0)
    return [f"cpu {t} " + " ".join(str(rate * max(0, t - 20)) for rate in rates) for t in times]


def test_steal_and_interrupts_are_those_of_the_measured_time_on_each_host(tmp_path):
    found = read(
        tmp_path,
        server=ticks(range(15, 31), user=40, irq=1, softirq=4, steal=7),
        server2=ticks(range(15, 31), user=90),
        client=ticks([15, 20, 25, 30], user=100, softirq=12, steal=3),
    )
    assert found.values == {
        **{"target_cpu_pct": 45, "target_irq_pct": 5, "target_steal_pct": 7},
        **{"initiator_irq_pct": 12, "initiator_steal_pct": 3},
        **{"all_targets_cpu_pct": 135, "all_targets_kernel_pct": 5},
        **{"initiator_cpu_pct": 112, "initiator_kernel_pct": 12},
    }
    spans = {name: [(s.start_s, s.busy_pct) for s in own] for name, own in found.target_cpu.items()}
    assert spans == {"target": [(t, 45) for t in range(9)], "target2": [(t, 90) for t in range(9)]}


def test_a_client_that_crosses_no_link_runs_on_the_target(tmp_path):
    values = read(tmp_path, crosses_link=False, client=ticks([20, 30], user=9, steal=3)).values
    assert values == {
        **{"target_steal_pct": 3, "target_irq_pct": 0},
        **{"all_targets_cpu_pct": 9, "all_targets_kernel_pct": 0},
    }


@pytest.mark.parametrize(
    "line",
    ["second 0 1000", "second 0 1000 463 1 1", "second 0 1000 5 -1", "wire 2000=x", "cpu 1 2"],
)
def test_a_damaged_sample_is_named_by_its_file(tmp_path, line):
    with pytest.raises(Damaged, match=r"here/client\.samples"):
        read(tmp_path, client=[line])
