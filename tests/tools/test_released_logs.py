# SPDX-License-Identifier: BSD-3-Clause
"""Logs recover as the release that wrote them did. test_released_log.c goes on with them."""

import pytest

from product import ROOT, TEST_PROGRAMS, run


@pytest.mark.parametrize("commit", ["tail", "rotating", "checksum"])
@pytest.mark.parametrize("release", ["0.2", "0.3"])
def test_a_wrapped_log_is_recovered(release, commit):
    region = ROOT / f"tests/data/release-{release}/logs/{commit}.region"
    records = run("sh", "-c", '"$0" <"$1"', TEST_PROGRAMS / "print_log", region).stdout
    assert records == region.with_suffix(".txt").read_text()
    assert records.splitlines()[-1].startswith("300: record-300-")
