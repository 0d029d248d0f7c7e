# SPDX-License-Identifier: BSD-3-Clause
"""The table of tools/demo. It is no public command."""

from pathlib import Path

from rpmabench.drivers import driver_of
from rpmabench.model.measurement import Measurement, State
from rpmabench.model.point import Point
from rpmabench.results import folder
from rpmabench.util.table import text_table


def name_of(point: Point) -> str:
    """A read is the same in every engine."""
    return "read" if point.readwrite == "randread" else driver_of(point).words(point, {}).name


def row_of(measurement: Measurement) -> list[str]:
    point, values = measurement.ran, measurement.values
    lacking = "-" if measurement.state is State.DONE else measurement.state
    latency = f"{values['lat_mean_us']:.0f}" if "lat_mean_us" in values else lacking
    bandwidth = f"{values['bw_gbit_s'] * 1000:.1f}" if "bw_gbit_s" in values else lacking
    return [name_of(point), str(point.block_size_bytes), latency, bandwidth]


def main(arguments: list[str]) -> int:
    run = folder.read_run(Path(arguments[0]))
    measurements = [m for repeats in run.measurements.values() for m in repeats]
    heading = ["Emulated", "size", "mean latency, us", "bandwidth, Mb/s"]
    print(text_table([heading, *map(row_of, measurements)], right_aligned=(1, 2, 3)))
    for m in measurements:
        if m.state is not State.DONE:
            print(f"{name_of(m.ran)} ({m.ran.description}): {m.state}: {m.cause}")
    return 0
