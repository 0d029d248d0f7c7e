# SPDX-License-Identifier: BSD-3-Clause
"""docs/first-run.md word for word, and then a fault and a power cut on the same hosts."""

import json
import re
import shlex

import pytest
from bare_hosts import bare_hosts

from product import ROOT, RPMABENCH
from rpmabench.model.measurement import Happening, State
from rpmabench.results.folder import read_run

PAGE = (ROOT / "docs/first-run.md").read_text()
PAIR = PAGE.partition("```toml\n")[2].partition("```")[0]
SECOND_TARGET = '[[target]]\nssh = "me@storage2"\naddress = "192.0.2.4"\ndevdax = "/dev/dax0.0"\n'
FAULT = ["--sweep=fault=power", "--set=targets=2", "--set=quorum=1", "--set=method=gpspm"]
FAULT += ["--set=busy_wait_polling=0", "--set=bs=256", "--set=size=4m", "--set=offered_iops=300"]
FAULT += ["--set=ramp_time=0", "--set=fault_at=3", "--set=runtime=50"]


def follow_the_page(hosts):
    (hosts.folder / "pair.toml").write_text(PAIR)
    printed = {}
    for line in re.findall(r"(?m)^\$ rpmabench (.*)$", PAGE):
        done = hosts.rpmabench(*shlex.split(line))
        printed[line.split()[0]] = done.stderr + done.stdout
        print(f"$ rpmabench {line}\n{done.stderr}{done.stdout}")
    assert list(printed) == ["deploy", "doctor", "run", "report"]
    assert "Welcome" not in "".join(printed.values())
    assert "GPSPM wrote and flushed" in printed["doctor"]
    assert "The pair is fit to measure." in printed["doctor"]
    assert "GPSPM-RT" in (hosts.folder / printed["report"].strip()).read_text()
    first = read_run(hosts.folder / "first")
    assert first.about.hosts["target"].recorded["uid"] != "0"
    measured = [m for repeats in first.measurements.values() for m in repeats]
    assert {m.state for m in measured} == {State.DONE}
    assert [bool(m.seconds) for m in measured if m.ran.tool == "fio"] == [True] * 4
    return first


def run_a_fault(hosts):
    second = f'{SECOND_TARGET}power_cycle = "{hosts.late_cut("target2")}"\n'
    (hosts.folder / "two.toml").write_text(PAIR.replace("[target]", "[[target]]") + second)
    hosts.rpmabench("run", *FAULT, "--cut-power", "--pair=two.toml", "--out=fault")
    ((measured,),) = read_run(hosts.folder / "fault").measurements.values()
    print(measured.events)
    times_s = {event.kind: event.time_s for event in measured.events}
    assert times_s[Happening.LOST] > times_s[Happening.FAULT] + 4


def verify_with_a_late_cut(hosts):
    count_writers = f"{RPMABENCH} lab exec initiator -- pgrep -c rpmabench-verif >writers"
    command = f'[target]\npower_cycle = "{hosts.late_cut("target", count_writers)}"'
    (hosts.folder / "cut.toml").write_text(PAIR.replace("[target]", command))
    done = hosts.rpmabench("verify", "--pair=cut.toml", "--method=gpspm", "--json")
    print(done.stdout)
    (case,) = json.loads(done.stdout)["cases"]
    assert (case["lost"], case["torn"], case["proves"]) == (0, 0, "arrival")
    assert (hosts.folder / "writers").read_text() == "1\n"


def test_the_page_and_a_late_cut_on_this_system(tmp_path):
    with bare_hosts(tmp_path, has_only_the_listed_packages=False) as hosts:
        follow_the_page(hosts)
        verify_with_a_late_cut(hosts)


@pytest.mark.full
def test_the_page_a_fault_and_a_late_cut_on_a_bare_system(tmp_path):
    with bare_hosts(tmp_path, "--targets", "2") as hosts:
        first = follow_the_page(hosts)
        assert first.about.hosts["target"].recorded["fio_private"] == "yes"
        run_a_fault(hosts)
        verify_with_a_late_cut(hosts)
