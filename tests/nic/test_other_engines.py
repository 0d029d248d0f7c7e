# SPDX-License-Identifier: BSD-3-Clause
"""rpmabench_streams gives arrival_rate to fio's own engines."""

import pytest
from on_nic import fio
from pytest import approx


def offered(tmp_path, engine, **options):
    job = {"serverip": None, "streams_engine": engine, "filename": tmp_path / "file", "size": "1m"}
    job |= {"rw": "randwrite", "time_based": 1, "runtime": "300ms", "lat_percentiles": 1}
    return fio("rpmabench_streams", job | options, {}, fails=False)


@pytest.mark.parametrize(
    ("engine", "options"),
    [("psync", {"fdatasync": 1}), ("libaio", {"iodepth": 4, "direct": 1}), ("null", {})],
)
def test_every_arrival_is_counted_and_no_more(tmp_path, engine, options):
    writes = offered(tmp_path, engine, arrival_rate=200, **options).job["write"]
    assert 0 < writes["total_ios"] <= writes["lat_ns"]["N"] == approx(60, abs=1)


def test_an_overload_shows_in_lat_and_not_in_clat(tmp_path):
    done = offered(tmp_path, "psync", arrival_rate="100M")
    writes = done.job["write"]
    assert writes["lat_ns"]["N"] == approx(3e7, rel=0.001)
    assert writes["lat_ns"]["mean"] > 1e8 > writes["clat_ns"]["mean"]
    assert int(*done.facts("arrival_backlog")) == writes["lat_ns"]["N"] - writes["total_ios"]
