# SPDX-License-Identifier: BSD-3-Clause
"""docs/first-run.md word for word, and then a fault and a power cut on the same hosts."""

import json
import re
import shlex

import pytest
from bare_hosts import bare_hosts

from product import FULL, ROOT, RPMABENCH
from rpmabench.model.measurement import Happening
from rpmabench.results.folder import read_run

PAGE = (ROOT / "docs/first-run.md").read_text()
ON_DISK = ("done", "disk")
SECOND_TARGET = '[[target]]\nssh = "me@storage2"\naddress = "192.0.2.4"\ndisk = "/mnt/disk"\n'
FAULT = ["--sweep=fault=power", "--set=targets=2", "--set=quorum=1", "--set=method=gpspm"]
FAULT += ["--set=busy_wait_polling=0", "--set=bs=256", "--set=size=4m", "--set=offered_iops=300"]
FAULT += ["--set=memory=disk", "--set=ramp_time=0", "--set=fault_at=3", "--set=runtime=50"]


def follow_the_page(hosts, folder, named="me@storage1 me@client1", max_time=None):
    """Returns the result, and what init printed."""
    folder.mkdir()
    printed = []
    for line in re.findall(r"(?m)^\$ rpmabench (.*)$", PAGE):
        words = shlex.split(line.replace("me@storage1 me@client1", named))
        if max_time and words[0] == "run":
            words += ["--quick", "--max-time", max_time]
        done = hosts.rpmabench(*words, cwd=folder, status=None)
        printed.append(done.stderr + done.stdout)
        print(f"$ rpmabench {shlex.join(words)}\n{printed[-1]}")
        # A short time is over before each point has run.
        assert done.returncode == 0 or (max_time and "--max-time was over" in done.stderr)
    assert len(printed) == 2
    print((folder / "pair.toml").read_text())
    assert "Welcome" not in "".join(printed)
    assert "The pair is fit to measure." in printed[0]
    assert '# devdax = "/dev/dax0.0"' in (folder / "pair.toml").read_text()
    assert (folder / "first/report.html").exists()
    rows = json.loads(hosts.rpmabench("export", folder / "first", "--json").stdout)
    on_disk = {
        row.get("durability") for row in rows if (row["state"], row.get("memory")) == ON_DISK
    }
    # A drive only claims that it has synced, so no result calls that established.
    assert "not established" in on_disk
    assert "failed" not in {row["state"] for row in rows}
    result = read_run(folder / "first")
    assert result.about.hosts["target"].recorded["uid"] != "0"
    measured = [m for repeats in result.measurements.values() for m in repeats]
    assert any(m.seconds for m in measured)
    return result


def run_a_fault(hosts):
    second = f'{SECOND_TARGET}power_cycle = "{hosts.late_cut("target2")}"\n'
    text = (hosts.folder / "two/pair.toml").read_text().replace("[target]", "[[target]]")
    (hosts.folder / "two.toml").write_text(text + second)
    hosts.rpmabench("run", *FAULT, "--cut-power", "--pair=two.toml", "--out=fault")
    ((measured,),) = read_run(hosts.folder / "fault").measurements.values()
    print(measured.events)
    times_s = {event.kind: event.time_s for event in measured.events}
    assert times_s[Happening.LOST] > times_s[Happening.FAULT] + 4


def verify_with_a_late_cut(hosts):
    count_writers = f"{RPMABENCH} lab exec initiator -- pgrep -c rpmabench-verif >writers"
    command = f'[target]\npower_cycle = "{hosts.late_cut("target", count_writers)}"'
    (hosts.folder / "cut.toml").write_text(
        (hosts.folder / "two/pair.toml").read_text().replace("[target]", command)
    )
    done = hosts.rpmabench("verify", "--pair=cut.toml", "--method=gpspm", "--json")
    print(done.stdout)
    (case,) = json.loads(done.stdout)["cases"]
    assert (case["lost"], case["torn"], case["proves"]) == (0, 0, "survival")
    assert (hosts.folder / "writers").read_text() == "1\n"


def test_the_page_and_a_late_cut_on_this_system(tmp_path):
    with bare_hosts(tmp_path, has_only_the_listed_packages=False) as hosts:
        follow_the_page(hosts, tmp_path / "two", max_time="30s")
        verify_with_a_late_cut(hosts)


@pytest.mark.full
def test_the_page_on_two_bare_hosts_on_one_and_by_exec(tmp_path):
    """Only --full gives each run the page's ten minutes."""
    max_time = None if FULL else "30s"
    with bare_hosts(tmp_path) as hosts:
        two = follow_the_page(hosts, tmp_path / "two", max_time=max_time)
        assert two.about.hosts["target"].recorded["fio_private"] == "yes"
        one = follow_the_page(hosts, tmp_path / "one", "me@storage1", max_time)
        assert (two.about.is_loopback, one.about.is_loopback) == (False, True)
        follow_the_page(hosts, tmp_path / "exec", "'into me@storage1' 'into me@client1'", max_time)


@pytest.mark.full
def test_a_fault_and_a_late_cut_on_bare_hosts(tmp_path):
    with bare_hosts(tmp_path, "--targets", "2") as hosts:
        follow_the_page(hosts, tmp_path / "two", max_time="30s")
        run_a_fault(hosts)
        verify_with_a_late_cut(hosts)
