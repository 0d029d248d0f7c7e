# SPDX-License-Identifier: BSD-3-Clause
"""A stall that is planted in the NIC comes out of the report's analysis with its period."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from product import LIB, TEST_PROGRAMS, run
from rpmabench.report.data import course
from rpmabench.results import seconds

STALLS = {"NIC_STALL_AT_NS": "1500000000", "NIC_STALL_NS": "5000000"}
STALLS["NIC_STALL_EVERY_NS"] = "3000000000"
# The seconds are counted on the real clock. At this rate the job sleeps, and needs little CPU.
JOB = "--name=job --ioengine=librpma_apm_client --serverip=127.0.0.1 --thread --rw=randwrite"
JOB += " --sync=1 --rate_iops=4000 --time_based --runtime=45 --lat_percentiles=1"
FIRST = ["chrt", "--fifo", "1"]


def course_with(nic):
    preloaded = f"{TEST_PROGRAMS / 'libnic.so'}:{LIB / 'rpmabench-seconds.so'}"
    env = {"LD_PRELOAD": preloaded, "LD_LIBRARY_PATH": str(LIB), "NIC_LATENCY_NS": "2000"}
    # On a busy host, the scheduler would add stalls of that length, and swallow the planted ones.
    first = FIRST if run(*FIRST, "true", status=None).returncode == 0 else []
    said = run(*first, "fio", *JOB.split(), env=os.environ | env | nic).stderr
    return course.of_seconds(seconds.of_side(said.replace("@sample ", "")))


@pytest.mark.full
def test_a_stall_of_5_ms_every_3_s_is_found_and_a_quiet_run_has_none():
    with ThreadPoolExecutor() as pool:
        stalled, quiet = pool.map(course_with, [STALLS, {}])
    print(stalled, quiet, sep="\n")
    assert stalled.stalls.period_s == pytest.approx(3, rel=0.01)
    assert stalled.stalls.length_us == pytest.approx(5000, rel=0.1)
    assert quiet.stalls is None
