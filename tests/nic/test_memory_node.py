# SPDX-License-Identifier: BSD-3-Clause
"""memory_node on this machine's first node. The lab has one with no CPU, and tests that."""

import pytest
from on_nic import server


def test_the_node_is_recorded_only_where_it_was_asked_for():
    assert server(memory_node=0).facts("region_node") == ["0"]
    assert server().facts("region_node") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"memory_node": 1023}, "cannot take memory from node 1023"),
        ({"memory_node": 1024}, "from 0 to 1023"),
        ({"memory_node": -2}, "from 0 to 1023"),
        ({"memory_node": 0, "filename": "/dev/null"}, "needs filename=malloc"),
    ],
)
def test_a_node_that_cannot_be_had_is_refused(options, cause):
    said = server(fails=True, **options).stderr
    assert cause in said
    assert "listening" not in said
