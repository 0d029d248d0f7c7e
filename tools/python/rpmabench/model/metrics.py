# SPDX-License-Identifier: BSD-3-Clause
"""The figures that a point can yield."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from rpmabench.model.terms import Direction

# What was measured, by the name of its metric.
Values = dict[str, float]

PERCENTILES = (50, 99, 99.9, 99.99, 99.999)
# Of the single loads that `mem latency` samples.
LOAD_PERCENTILES = (50, 99, 99.9, 99.99)
FAULT_PHASES = ("before", "during", "after")
STREAM_KERNELS = ("copy", "scale", "add", "triad")
# fio's names. Total latency runs from when an I/O is made, or due; completion latency from when
# it is submitted.
LATENCIES = {"lat": "latency", "clat": "completion latency"}
# Only results of plain fio have trims.
DIRECTIONS = (*Direction, "trim")
# The busy cores of all hosts, at each end.
CPU_METRICS = ("initiator_cpu_pct", "all_targets_cpu_pct")
# The one metric that belongs to a ladder of points, and not to a point.
CAPACITY = "capacity_iops"


@dataclass(frozen=True)
class Metric:
    title: str
    unit: str
    higher_is_better: bool
    # It varies much from repeat to repeat, so the gate gives it more room.
    noisy: bool = False
    # Zero is a value that was measured.
    may_be_zero: bool = False
    percentile: float | None = None
    # The metric that counts the I/Os behind it.
    counted_by: str = "ios"

    @property
    def ios_needed(self) -> int:
        """A percentile is a fact only with ten samples beyond it."""
        return round(10 / (1 - self.percentile / 100)) if self.percentile else 0


def percentile_name(latency: str, percent: float) -> str:
    return f"{latency}_p{percent:g}_us"


def for_direction(direction: str, values: Mapping[str, float]) -> Values:
    return {f"{direction}_{name}": value for name, value in values.items()}


def latency_metrics(latency: str, title: str, counted_by: str) -> Iterator[tuple[str, Metric]]:
    usual = Metric(title, "µs", False, counted_by=counted_by)
    yield f"{latency}_mean_us", replace(usual, title=f"mean {title}")
    for p in PERCENTILES:
        metric = replace(usual, title=f"p{p:g} {title}", noisy=p >= 99, percentile=p)
        yield percentile_name(latency, p), metric
    yield f"{latency}_max_us", replace(usual, title=f"highest {title}", noisy=True)


def io_metrics() -> Iterator[tuple[str, Metric]]:
    """Those that exist for all I/Os together, and for each direction."""
    for latency, title in LATENCIES.items():
        yield from latency_metrics(latency, title, "ios")
    yield "ios", Metric("I/Os", "", True)
    yield "iops", Metric("IOPS", "", True)
    yield "bw_gbit_s", Metric("bandwidth", "Gb/s", True)


def side_effect(title: str, unit: str = "") -> Metric:
    """What a host did or suffered beside the I/O."""
    return Metric(title, unit, False, noisy=True, may_be_zero=True)


METRICS = {
    **dict(io_metrics()),
    **{
        f"{way}_{name}": replace(metric, title=f"{metric.title} of {way}s", counted_by=f"{way}_ios")
        for way in DIRECTIONS
        for name, metric in io_metrics()
    },
    # Calls of fsync and its kin, which fio times apart from the writes before them.
    **dict(latency_metrics("sync_lat", "sync latency", "sync_ios")),
    "sync_ios": Metric("syncs", "", True),
    "synced_lat_mean_us": Metric("mean latency of a write and its sync", "µs", False),
    # The engine times a sample of the I/Os itself, from the doorbell to the completion.
    "wire_lat_mean_us": Metric("mean wire latency", "µs", False, counted_by="wire_ios"),
    "wire_lat_p50_us": Metric(
        "p50 wire latency", "µs", False, percentile=50, counted_by="wire_ios"
    ),
    "wire_lat_p99_us": Metric(
        "p99 wire latency", "µs", False, noisy=True, percentile=99, counted_by="wire_ios"
    ),
    "wire_ios": Metric("I/Os timed on the wire", "", True),
    "worst_second_p99_us": Metric("p99 latency of the worst second", "µs", False, noisy=True),
    "initiator_wait_pct": Metric(
        "initiator's waiting", "% of its time", True, noisy=True, may_be_zero=True
    ),
    "target_wait_pct": Metric(
        "target's waiting", "% of its time", True, noisy=True, may_be_zero=True
    ),
    # Of a point with several targets, one of which may have a fault.
    "longest_pause_us": Metric("longest pause in commits", "µs", False, noisy=True),
    **{
        f"lat_p99_{phase}_us": Metric(f"p99 latency {phase} the fault", "µs", False, noisy=True)
        for phase in FAULT_PHASES
    },
    "catch_up_us": Metric("time to catch up", "µs", False, noisy=True),
    "log_open_us": Metric("time to open the log", "µs", False, noisy=True),
    "offered_iops": Metric("offered IOPS", "", True),
    CAPACITY: Metric("capacity", "IOPS", True, noisy=True, may_be_zero=True),
    "target_cpu_pct": side_effect("target CPU", "% of a core"),
    # Sums over the hosts. The kernel's share, which is a part of the whole, includes interrupts.
    "all_targets_cpu_pct": side_effect("all targets' CPU", "% of a core"),
    "all_targets_kernel_pct": side_effect("all targets' CPU in the kernel", "% of a core"),
    "initiator_cpu_pct": side_effect("initiators' CPU", "% of a core"),
    "initiator_kernel_pct": side_effect("initiators' CPU in the kernel", "% of a core"),
    "target_steal_pct": side_effect("target's stolen time", "% of a core"),
    "target_irq_pct": side_effect("target's interrupt time", "% of a core"),
    "initiator_steal_pct": side_effect("initiator's stolen time", "% of a core"),
    "initiator_irq_pct": side_effect("initiator's interrupt time", "% of a core"),
    "retransmits": side_effect("retransmits"),
    "rdma_errors": side_effect("RDMA errors"),
    "packets": side_effect("packets received"),
    "pause_frames": side_effect("pause frames"),
    "congestion_notices": side_effect("congestion notices"),
    "out_of_sequence": side_effect("packets out of sequence"),
    "fairness": Metric("fairness among initiators", "Jain's index", True),
    "store_gb_s": Metric("local write bandwidth", "GB/s", True),
    **{f"{kernel}_gb_s": Metric(kernel, "GB/s", True) for kernel in STREAM_KERNELS},
    "dram_gb_s": Metric("DRAM threads", "GB/s", True, may_be_zero=True),
    "nvm_gb_s": Metric("NVM threads", "GB/s", True, may_be_zero=True),
    "sum_gb_s": Metric("all threads", "GB/s", True),
    "latency_ns": Metric("load latency", "ns", False),
    **{
        f"latency_p{p:g}_ns": Metric(f"p{p:g} load latency", "ns", False, noisy=p >= 99)
        for p in LOAD_PERCENTILES
    },
    "persist_ns": Metric("time to persist", "ns", False),
    "traffic_gb_s": Metric("other threads' bandwidth", "GB/s", True, may_be_zero=True),
}


def number(value: float) -> str:
    """At least three significant digits, and two decimals as in published tables."""
    if 0 < abs(value) < 1:
        return f"{value:.3g}"
    return f"{value:,.2f}" if abs(value) < 1e4 else f"{value:,.0f}"
