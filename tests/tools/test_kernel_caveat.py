# SPDX-License-Identifier: BSD-3-Clause
"""What a kernel logs during a point is a caveat of that point."""

import json

import pytest

import modelled
from product import rpmabench
from rpmabench.model.measurement import Caveat

LOGGED = """kernel [  123.456789] ------------[ cut here ]------------
kernel [  123.456790] mlx5_0: \x1b[2Jerror cqe from 198.51.100.7
"""


@pytest.mark.slow
def test_a_warning_is_a_caveat_of_its_point_alone_and_names_no_address(tmp_path):
    folder = modelled.result(tmp_path / "run", "--sweep", "bs=4k,8k")
    with (min((folder / "points").iterdir()) / "1/server.samples").open("a") as samples:
        samples.write(LOGGED)
    warned, quiet = json.loads(rpmabench("export", folder, "--json").stdout)
    assert warned["caveats"] == Caveat.KERNEL_WARNED.value
    assert warned["kernel_warning"].startswith("mlx5_0: [2Jerror cqe from ")
    assert "198.51" not in warned["kernel_warning"]
    assert not quiet.get("caveats")
