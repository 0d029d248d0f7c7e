# SPDX-License-Identifier: BSD-3-Clause
"""With flush=fsync, the wait for durability is in the sync metrics, and not in the writes'."""

import pytest
from on_nic import METHODS, client

from rpmabench.drivers.fio import output


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("option", ["fsync", "fdatasync"])
def test_the_sync_latency_has_the_nics_round_trip(method, option):
    nic = {"latency_ns": 20_000, "clock_step_ns": 100}
    done = client(method, nic, flush="fsync", number_ios=400, **{option: 4})
    values, _ = output.values_of(output.jobs_of(output.last_document(done.stdout)))
    assert values["sync_ios"] in (99, 100)
    assert 20 <= values["sync_lat_p50_us"] < 45
