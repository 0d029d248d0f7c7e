# SPDX-License-Identifier: BSD-3-Clause
"""The morning's summary, as a fortnight of nights with known faults goes by."""

import json
import random

import pytest

import made_up_nights
from product import rpmabench
from rpmabench.history import changes, morning
from rpmabench.history.nights import Nights, read

SLOW, FAILING, GONE = range(6, 12), range(9, 13), range(13, 15)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """4k is slow for a while, GPSPM fails with a new kernel, and 64k leaves the suite."""
    made, noise = tmp_path_factory.mktemp("morning"), random.Random(1)
    for number in range(GONE.stop):

        def latency_us(point, number=number):
            if point.startswith("gpspm") and number in FAILING:
                return None
            is_slow = point.startswith("apm") and "-4k-" in point and number in SLOW
            return (6 if is_slow else 5) * noise.gauss(1, 0.003)

        sizes = "bs=4k" if number in GONE else "bs=4k,64k"
        suite = made_up_nights.suite_of("--sweep", sizes, "--sweep", "method=apm,gpspm")
        kernel = "6.1" if number < FAILING.start else "<b>6.12"
        made_up_nights.night(made / f"n {number}", number, suite, latency_us, 1, kernel)
    return made


@pytest.fixture(scope="module")
def morning_of(folder):
    nights = read([folder]).in_order

    def made(number):
        history = changes.history_of(Nights(nights[: number + 1], []), 2)
        found = morning.sections(history)
        return morning.headline(history, found), {k: " | ".join(v) for k, v in found.items()}

    return made


@pytest.mark.slow
def test_a_slowdown_is_new_then_still_wrong_then_mended(morning_of):
    assert morning_of(0) == ("2026-03-01: too few nights to find a change.", {})
    assert morning_of(5) == ("2026-03-06: no problem.", {})
    assert morning_of(6)[1]["New"].endswith("so far in the last night alone")
    assert morning_of(7)[1]["New"].endswith("worse since 2026-03-07")
    headline, found = morning_of(8)
    assert "some remain" in headline
    assert found.keys() == {"Still wrong"}
    assert "but better in the last night" in morning_of(12)[1]["Still wrong"]
    assert "worse from 2026-03-07, and now back" in morning_of(13)[1]["Mended"]
    assert "Mended" not in morning_of(14)[1]


@pytest.mark.slow
def test_points_that_fail_or_vanish_are_events(morning_of):
    failing = "all GPSPM-RT random writes: failing since 2026-03-10: the link went down"
    kernel = "target kernel: 6.1 → <b>6.12"
    found = morning_of(9)[1]
    assert (found["New"], found["Set-up changes"]) == (failing, kernel)
    assert morning_of(11)[1]["Still wrong"].startswith(f"{failing} (changed then: {kernel})")
    found = morning_of(13)[1]
    assert "failing from 2026-03-10, mended on 2026-03-14" in found["Mended"]
    assert "of 64K: no longer measured since 2026-03-14" in found["New"]


@pytest.mark.slow
def test_the_command_fails_writes_markdown_and_links_the_reports(folder, tmp_path):
    (tmp_path / "n 11").mkdir()
    for place in (tmp_path / "n 11", folder / "n 11", folder / "n 3"):
        (place / "report.html").touch()
    nights = [folder / f"n {number}" for number in range(12)]
    options = ["--fail-within", 3, "--markdown", "chat.md", "--json"]
    done = rpmabench("history", *nights, *options, cwd=tmp_path, status=1)
    assert "failing since 2026-03-10" in done.stderr
    (setback,) = json.loads(done.stdout)["setbacks"]
    assert (setback["kind"], setback["mended"], len(setback["points"])) == ("failed", None, 2)
    chat = (tmp_path / "chat.md").read_text()
    assert "\n\nStill wrong:\n\n- all GPSPM" in chat
    assert "<b>" not in chat
    page = (tmp_path / "history.html").read_text()
    assert page.count('href="n%2011/report.html"') == 2
    assert page.count("/report.html") == 3
