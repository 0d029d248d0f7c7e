# SPDX-License-Identifier: BSD-3-Clause
"""Logs of format 2 recover as the release recovered them. test_released_log.c goes on with them."""

import pytest

from product import ROOT, TEST_PROGRAMS, run


@pytest.mark.parametrize("commit", ["tail", "rotating", "checksum"])
def test_a_wrapped_log_of_format_2_is_recovered(commit):
    region = ROOT / f"tests/data/release-0.3/logs/{commit}.region"
    records = run("sh", "-c", '"$0" <"$1"', TEST_PROGRAMS / "print_log", region).stdout
    assert records == region.with_suffix(".txt").read_text()
    assert records.splitlines()[-1].startswith("300: record-300-")
