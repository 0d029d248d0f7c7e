# SPDX-License-Identifier: BSD-3-Clause
"""A job that does not fit its range fails, and says why. The played server has 4 MiB."""

import pytest
from on_nic import client, server

NIC = {"region_bytes": 4 << 20}
UNFIT = {
    "offset at the end": ({"offset": "4m", "size": "1m"}, "offset, 4194304, is outside"),
    "offset of 100%": ({"offset": "100%"}, "is outside"),
    "the last clone": ({"offset_increment": "2m", "numjobs": 3}, "offset, 4194304, is outside"),
    "percent increment": ({"offset_increment": "50%", "numjobs": 3}, "is outside"),
    "size past the end": ({"offset": "3m", "size": "2m"}, "size=2097152 at offset 3145728"),
    "filesize": ({"filesize": "8m"}, "filesize is over"),
    "block": ({"bs": "8m"}, "a block of 8388608 bytes"),
    "block after the offset": ({"bs": "2m", "offset": "3m"}, "this job's 1048576 bytes"),
    "block in a percent size": ({"bs": "2m", "size": "25%"}, "this job's 1048576 bytes"),
    "bssplit": ({"bssplit": "4k/99:8m/1"}, "a block of 8388608 bytes"),
    "bsrange": ({"bsrange": "4k-2m", "size": "1m"}, "a block of 2097152 bytes"),
}
FIT = {
    "the last block": ({"offset": "3m", "bs": "1m"}, 1),
    "all at once": ({"bs": "4m", "size": "4m"}, 1),
    "a large block for the other direction": ({"bs": "8m,1m"}, 4),
    "percentages": ({"offset": "50%", "size": "50%", "bs": "1m"}, 2),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", UNFIT)
def test_an_unfit_client_fails(case):
    options, words = UNFIT[case]
    assert words in client(nic=NIC, fails=True, **options).stderr


@pytest.mark.slow
@pytest.mark.parametrize("case", FIT)
def test_a_client_may_reach_the_last_byte(case):
    options, ios = FIT[case]
    assert client(nic=NIC, rw="write", **options).job["write"]["total_ios"] == ios


def test_a_server_with_an_offset_serves():
    assert server(offset="1g").seen["work_requests"] == 500


def test_a_server_takes_no_percent_offset():
    assert "give them in bytes" in server(offset="50%", fails=True).stderr


def test_overlapping_servers_are_refused_however_they_spell_the_file(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    jobs = ["--name=a", f"--filename={tmp_path}/region", "--size=1m"]
    jobs += ["--name=b", f"--filename={tmp_path}/link/region", "--size=256k", "--offset=512k"]
    assert "overlap in" in server(filename=None, jobs=jobs, fails=True).stderr
    assert not (tmp_path / "region").exists()
