# SPDX-License-Identifier: BSD-3-Clause
"""The share of a link's rate that is data."""

import pytest

from rpmabench.model import wire
from rpmabench.model.facts import HostFacts


@pytest.mark.parametrize(
    ("rate", "data_gbit_s"),
    [
        ("10 Gb/sec (4X SDR)", 8),
        ("20 Gb/sec (4X DDR)", 16),
        ("40 Gb/sec (4X QDR)", 32),
        ("40 Gb/sec (4X FDR10)", 40),
        ("56 Gb/sec (4X FDR)", 54.54),
        ("100 Gb/sec (4X EDR)", 100),
    ],
)
def test_infiniband_carries_its_published_data_rates(rate, data_gbit_s):
    link = HostFacts.of({"transport": "ib", "link_rate": rate}).link
    assert wire.rate_gbit_s(link) == pytest.approx(data_gbit_s, rel=0.005)
