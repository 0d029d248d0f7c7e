# SPDX-License-Identifier: BSD-3-Clause
"""A point's fault through the real shell and host scripts, and what is read from its events."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Unavailable
from rpmabench.drivers.fio import jobfile
from rpmabench.hosts import steps
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import Caveat, Event, Happening, Histogram, Second
from rpmabench.model.rig import Rig
from rpmabench.results import events, folder
from rpmabench.suite import pair_file, suite_file
from rpmabench.util.inputs import InputError
from stand_in import FACTS, WRITES, ThreeTargets

QUORUM = ["--sweep", "targets=3", "--set=quorum=2", "--set=method=gpspm", "--set=ramp_time=0"]
TIMES = ["--set=fault_at=200ms", "--set=fault_for=1s"]
# A server notes its process, and serves until it is told to stop.
SERVER = """name=${@: -1}; echo $$ >>"$here/${name%.fio}"; trap exit TERM; echo @ready >&2
while :; do sleep 0.1; done"""
# For a client. "until_third STATE" waits for that state of the third target's first server.
HELPERS = """state() { cut -d' ' -f3 /proc/$(head -1 $here/server3)/stat 2>/dev/null || echo gone; }
until_third() { until [[ $(state) == $1 ]]; do sleep 0.05; done; }
until_back() { until grep -qs back $here/out/unfinished/events; do sleep 0.05; done; }"""


@pytest.fixture
def pair(tmp_path):
    return ThreeTargets(tmp_path)


def stand_ins(pair, client, server=SERVER):
    pair.tool(
        "fio",
        f"here={pair.folder}\nif [[ $* == *server*.fio ]]; then\n{server}\nexit\nfi\n{HELPERS}\n"
        f"echo @measuring >&2\n{client}\ncat {WRITES}",
    )


def measured(pair):
    ((measurement,),) = folder.read_run(pair.out).measurements.values()
    return measurement


def started(pair):
    return [len((pair.folder / f"server{n}").read_text().split()) for n in ("", "2", "3")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "client", "servers"),
    [
        ("end", "until_third gone", [1, 1, 2]),
        ("silence", "until_third T; until_third S", [1, 1, 1]),
    ],
)
def test_a_fault_befalls_only_its_target_which_then_returns(pair, fault, client, servers):
    told = "printf '@sample %s\\n' 'member 900 3 lost' 'pause 7000' >&2"
    stand_ins(pair, f"{client}; until_back; {told}")
    pair.run(*QUORUM, f"--set=fault={fault}", *TIMES, timeout=60)
    found = measured(pair)
    times_s = {event.kind: event.time_s for event in found.events if event.target == "target3"}
    assert times_s.keys() == {Happening.FAULT, Happening.LOST, Happening.BACK}
    assert (times_s[Happening.FAULT] >= 0.2, times_s[Happening.BACK] >= 1.2) == (True, True)
    assert (found.values["longest_pause_us"], found.caveats) == (7, ())
    assert started(pair) == servers


def cut_late(pair, boot):
    """As a BMC does, its command returns first. The client tells when the server has ended."""
    cut = f"(sleep 0.5; kill -KILL $(cat {pair.folder}/server3); {boot}) &"
    pair.file.write_text(f"{pair.file.read_text()}power_cycle = '{cut}'\n")
    stand_ins(pair, "until_third gone; echo '@sample member 700 3 lost' >&2; until_back")
    return [*QUORUM, "--set=fault=power", *TIMES, "--cut-power"]


@pytest.mark.slow
def test_a_cut_target_is_served_again_once_it_has_booted_and_is_fit(pair):
    """Its facts are first those of a host that is down, and then of one whose link is."""
    facts = pair.folder / "host3/facts"
    boot = f"""mv {facts} {facts}.old; sed s/^boot_id./\\&new/ {facts}.old >{facts}.new; sleep 0.5;
        sed s/ACTIVE/DOWN/\\;s/4:/1:/ {facts}.new >{facts}.down; mv {facts}.down {facts}; sleep 2;
        wc -l <{pair.folder}/server3 >{pair.folder}/meanwhile; mv {facts}.new {facts}"""
    pair.run(*cut_late(pair, boot.replace("\n", "")), timeout=60)
    kinds = {event.kind for event in measured(pair).events}
    assert kinds == {Happening.FAULT, Happening.LOST, Happening.BACK}
    assert ((pair.folder / "meanwhile").read_text(), started(pair)) == ("1\n", [1, 1, 2])


@pytest.mark.slow
def test_a_lost_server_on_a_host_that_did_not_boot_is_no_cut(pair):
    error = pair.run(*cut_late(pair, "true"), "--grace=2", status=1, timeout=60).stderr
    assert "the power was not cut: the target3 had not booted anew" in error


@pytest.mark.slow
def test_a_job_that_ends_before_its_fault_fails(pair):
    stand_ins(pair, "true")
    error = pair.run(*QUORUM, "--set=fault=end", status=1, timeout=60).stderr
    assert "client: the job ended before its fault was due" in error


@pytest.mark.slow
def test_a_job_that_ends_while_the_new_server_starts_fails(pair):
    slow = "[[ $* != *server3.fio || ! -e $here/server3 ]] || { touch $here/starting; sleep 2; }"
    stand_ins(pair, "until [[ -e $here/starting ]]; do sleep 0.05; done", f"{slow}\n{SERVER}")
    error = pair.run(*QUORUM, "--set=fault=end", *TIMES, status=1, timeout=60).stderr
    assert "the job ended before the target3 was back" in error


@pytest.mark.slow
def test_an_unplanned_loss_stops_no_healthy_server_and_is_a_caveat(pair):
    ends = f"[[ $* != *server2.fio ]] || {{ echo @ready >&2; sleep 0.2; exit 255; }}\n{SERVER}"
    ends = ends.replace("while :", "while [[ ! -e $here/done ]]")
    client = "sleep 1; kill -0 $(cat $here/server $here/server3) || exit; touch $here/done"
    stand_ins(pair, f"{client}; echo '@sample member 300 2 lost' >&2", ends)
    assert "the target2 was lost, and the point went on" in pair.run(*QUORUM, timeout=60).stderr
    assert pair.rows()[0]["caveats"] == Caveat.LOST_TARGET.value


def test_a_server_that_may_be_lost_must_still_start(pair):
    stand_ins(pair, "true", f"[[ $* != *server2.fio ]] || {{ echo full >&2; exit 1; }}\n{SERVER}")
    error = pair.run(*QUORUM, status=1, timeout=60).stderr
    assert "server2: it ended before it was ready. full" in error


def point_and_rig(pair, *settings, ignore=()):
    choices = suite_file.Choices(settings=dict(setting.split("=") for setting in settings))
    (point,) = suite_file.from_sweeps({"targets": "3"}, choices).points.values()
    hosts = replace(pair_file.load(str(pair.file)), ignore=ignore)
    return point, Rig(hosts, {host.name: HostFacts.of(FACTS) for host in hosts.hosts})


def sides_of(pair, *settings, ignore=()):
    point, rig = point_and_rig(pair, *settings, ignore=ignore)
    return driver_of(point).prepare(point, rig).sides


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["quorum=3", "fault=end"], "a quorum that is less than the number of targets"),
        (["quorum=2", "fault=silence"], "the NIC of a silent server still answers APM"),
        (["quorum=2", "fault=power"], "gives the target3 no power_cycle"),
    ],
)
def test_a_fault_that_cannot_be_is_skipped(pair, settings, cause):
    point, rig = point_and_rig(pair, *settings)
    with pytest.raises(Unavailable, match=cause):
        steps.Planner(rig, Path("unfinished"), 1).prepare("p", point)


@pytest.mark.slow
def test_a_fault_is_skipped_where_nothing_would_tell_when_it_is_due(pair):
    pair.set_facts(**{"has.seconds_library": "no"})
    assert "lacks rpmabench-seconds.so" in pair.run(*QUORUM, "--set=fault=end", status=1).stderr


def test_a_log_is_filled_on_all_targets_before_it_is_reopened(pair):
    *_, fill, client = sides_of(pair, "method=aof", "quorum=2", "reopen=1", ignore=("pool",))
    filling, opening = (jobfile.parse(*side.files.values())[0] for side in (fill, client))
    assert (fill.ending, filling.size_bytes("io_size")) == ("first", 100 << 20)
    assert [job.text("quorum") for job in (filling, opening)] == ["", "2"]
    assert [job.is_on("continue_log") for job in (filling, opening)] == [False, True]
    assert filling.is_on("overwrite")


def test_a_fault_past_the_runtime_is_refused():
    late = suite_file.Choices(settings={"fault_at": "50", "fault_for": "10"})
    with pytest.raises(InputError, match="must begin and end within the runtime"):
        suite_file.from_sweeps({"fault": "end"}, late)


def timeline(*times_s):
    return [Event(t, "target3", kind) for t, kind in zip(times_s, Happening, strict=False)]


def each_second(*latencies_us):
    bins = [Counter({us * 1000: 1000}) for us in latencies_us]
    return [Second(start_s, 1, Histogram.of(own)) for start_s, own in enumerate(bins)]


def test_the_fault_lasts_until_its_target_counts_again():
    seconds = each_second(10, 11, 500, 30, 700, 12, 13)
    assert events.fault_values(timeline(2.5, 2.6, 3.5, 3.75, 4.25), seconds) == {
        **{"lat_p99_before_us": 11, "lat_p99_during_us": 700, "lat_p99_after_us": 13},
        "catch_up_us": 500_000,
    }
    never_caught_up = events.fault_values(timeline(2.5, 2.6, 3.5, 3.75), seconds)
    assert never_caught_up == {"lat_p99_before_us": 11, "lat_p99_during_us": 700}


def test_a_loss_is_planned_only_on_the_faults_target_and_after_it():
    planned = timeline(2.5, 2.6)
    assert events.lost_unplanned(planned) == []
    assert events.lost_unplanned([*planned, Event(3, "target", Happening.LOST)]) == ["target"]
    assert events.lost_unplanned([Event(1, "target3", Happening.LOST), *planned]) == ["target3"]
