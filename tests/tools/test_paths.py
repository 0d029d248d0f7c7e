# SPDX-License-Identifier: BSD-3-Clause
"""The paths that a durable write can take: disks, NVMe/TCP, SEND and eADR, and their suites."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from product import run
from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Output, Unavailable
from rpmabench.drivers.fio import output
from rpmabench.hosts import steps
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import Caveat
from rpmabench.model.media import Memory
from rpmabench.model.methods import Method
from rpmabench.model.pair import DdioRule, Host, Pair, Target
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.suite import pair_file, suite_file
from rpmabench.suite.suite_file import Choices
from rpmabench.util import document
from rpmabench.util.inputs import InputError
from stand_in import FACTS, StandInPair

MEMORY = {Memory.DEVDAX: "/dev/dax9.9", Memory.DISK: "/mnt/nvme", Memory.BLOCK: "/dev/nvme9n1"}
TARGET = Target(name="target", ssh="t", address="192.0.2.1", memory=MEMORY, ddio=DdioRule.OFF)
MODULES = {f"has.nvme{end}_{fabric}": "yes" for end in ("", "t") for fabric in ("rdma", "tcp")}
SHORT = ["--set=runtime=300ms", "--set=ramp_time=0", "--set=size=1m"]


def sides_of(point, facts=MODULES, **of_the_target):
    initiator = Host(name="initiator", ssh="i", address="192.0.2.2")
    pair = Pair(label="", targets=(replace(TARGET, **of_the_target),), initiators=(initiator,))
    rig = Rig(pair, {host.name: HostFacts.of(FACTS | facts) for host in pair.hosts})
    step = steps.Planner(rig, Path("unfinished"), 1).prepare("p", point).step
    return {side.name: side for side in step.sides}


def point_of(**settings):
    (point,) = suite_file.from_sweeps({"threads": "1"}, Choices(settings=settings)).points.values()
    return point


def lines_of(side):
    return side.files[f"{side.name}.fio"].splitlines()


@pytest.mark.parametrize("method", ["gpspm", "send", "aof"])
@pytest.mark.parametrize(
    ("memory", "path"), [("disk", "/mnt/nvme/rpmabench.region"), ("block", "/dev/nvme9n1")]
)
def test_our_servers_take_a_drive(method, memory, path):
    server = sides_of(point_of(method=method, memory=memory), declares_eadr=True)["server"]
    assert {f"filename={path}", "direct_write_to_pmem=0"} <= set(lines_of(server))
    assert "eadr=1" not in lines_of(server)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "apm", "memory": "disk"}, "leaves out the target's CPU"),
        ({"method": "aof", "mode": "hw", "memory": "block"}, "leaves out the target's CPU"),
        ({"method": "send", "flush": "none"}, "only flush=batch or each"),
        ({"method": "aof", "mode": "send", "flush": "fsync"}, "only flush=batch or each"),
        ({"method": "gpspm", "memory": "disk", "local_threads": "1"}, "not mapped"),
        ({"method": "direct", "memory": "disk", "bs": "256"}, "multiples of 512"),
        ({"method": "nvmeof", "memory": "disk", "bs": "512"}, "multiples of 4 KiB"),
        ({"tool": "mem", "memory": "disk"}, "method=direct"),
    ],
    ids=str,
)
def test_what_cannot_work_is_skipped_with_the_reason(settings, cause):
    with pytest.raises(Unavailable, match=cause):
        sides_of(point_of(**settings))


def test_a_target_without_pmem_is_not_said_to_lack_one_kind_of_it():
    with pytest.raises(Unavailable, match=r"gives the target no PMem$"):
        sides_of(point_of(), memory={})


def test_nvme_over_tcp_needs_its_own_modules_and_keeps_its_guard():
    over_tcp = point_of(method="nvmeof", memory="disk", fabric="tcp")
    only_tcp = {key: value for key, value in MODULES.items() if key.endswith("tcp")}
    for side in sides_of(over_tcp, only_tcp).values():
        assert " trtype=tcp " in side.command
        assert " host_id=" in side.command
    with pytest.raises(Unavailable, match="lacks the module nvmet_tcp"):
        sides_of(over_tcp, MODULES | {"has.nvmet_tcp": "no"})
    assert "trtype" not in sides_of(point_of(method="nvmeof", memory="disk"))["client"].command


def test_only_a_cards_flush_reads_elsewhere():
    for settings in ({"method": "apm"}, {"method": "aof", "mode": "hw"}):
        client = sides_of(point_of(**settings, flush_reads="elsewhere"))["client"]
        assert "flush_reads=elsewhere" in lines_of(client)
    assert point_of(flush_reads="written").make_id() == point_of().make_id()
    with pytest.raises(InputError, match="no point takes 'flush_reads'"):
        point_of(method="gpspm", flush_reads="elsewhere")


@pytest.mark.parametrize(
    ("facts", "of_the_target", "has_apm"),
    [
        ({}, {}, True),
        ({}, {"ddio": DdioRule.SWITCH}, True),
        ({}, {"ddio": DdioRule.UNKNOWN}, False),
        ({}, {"ddio": DdioRule.ON}, False),
        ({}, {"ddio": DdioRule.ON, "declares_eadr": True}, True),
        ({"devdax.persistence_domain": "cpu_cache"}, {"ddio": DdioRule.ON}, True),
        ({"adaptive_routing": "on"}, {}, False),
    ],
    ids=str,
)
def test_the_suite_methods_runs_only_the_correct_ones(facts, of_the_target, has_apm):
    suite = suite_file.load("methods", Choices(True, ["write", "append"], {"bs": "256"}))
    ran = set()
    for point in suite.points.values():
        try:
            sides_of(point, facts, **of_the_target)
        except Unavailable as cause:
            assert str(cause).startswith("APM is not known to be correct here: ")
        else:
            ran.add(point.persistency)
    assert ran == {"gpspm", "send", *(["apm"] if has_apm else [])}


@pytest.mark.parametrize("name", ["ci", "log", "methods"])
def test_without_pmem_a_usual_suite_takes_the_disk_and_the_methods_that_can(name):
    suite = suite_file.load(name, Choices(True, stand_in=Memory.DISK))
    assert {point.memory for point in suite.points.values()} == {"disk"}
    assert all(map(sides_of, suite.points.values()))
    assert suite.title.endswith(", on a disk")
    assert all("the target's disk" in figure.note for figure in suite.figures)


def test_a_method_that_the_user_names_stays_to_say_why_not():
    choices = Choices(True, settings={"method": "apm"}, stand_in=Memory.DISK)
    assert suite_file.load("ci", choices).points


def test_tour_says_where_it_runs_only_of_figures_that_name_no_memory():
    suite = suite_file.load("tour", Choices(stand_in=Memory.DRAM))
    said = {figure.id for figure in suite.figures if "no PMem" in figure.note}
    assert said == {"write", "write-rate", "append", "ladder", "loss"}
    assert suite.writes_report


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('ssh = "t"\nexec = "srun"', "no ssh"),
        ('exec = ""', "one line"),
        ('ssh = "t"\neadr = "maybe"', "true or false"),
        ('ssh = "t"\ndisk = "nvme"', "absolute path"),
    ],
)
def test_a_wrong_key_of_a_target_is_named(tmp_path, line, cause):
    (tmp_path / "pair.toml").write_text(f"[target]\n{line}\n")
    with pytest.raises(InputError, match=cause):
        pair_file.read(tmp_path / "pair.toml", needs_link=False)


@pytest.mark.slow
def test_a_declared_eadr_reaches_the_server_and_establishes_nothing(tmp_path):
    pair = StandInPair(tmp_path, 'ddio = "on"\neadr = true')
    pair.run("--sweep=method=apm", *SHORT)
    (server,) = pair.out.glob("points/*/1/server.fio")
    assert "eadr=1" in server.read_text().splitlines()
    (row,) = pair.rows()
    assert row["durability"] == "not established"
    assert "declares eADR" in row["durability_cause"]


@pytest.mark.slow
def test_fios_own_engine_takes_an_offered_load_on_a_real_disk(tmp_path):
    pair = StandInPair(tmp_path, f'disk = "{tmp_path}"')
    pair.use_real_programs()
    settings = ["memory=disk", "offered_iops=100", "iodepth=32", "runtime=2", "ramp_time=1"]
    pair.run("--sweep=method=direct", "--set=size=1m", *(f"--set={own}" for own in settings))
    (row,) = pair.rows()
    assert row["offered_iops"] == 100
    assert 0 < row["ios"] <= 300
    assert "O_DIRECT, O_SYNC" in row["promise"]
    assert row["clat_mean_us"] <= row["lat_mean_us"]
    assert 0 <= row["all_targets_kernel_pct"] <= row["all_targets_cpu_pct"]
    assert "initiator_cpu_pct" not in row


@pytest.mark.slow
def test_the_reads_that_check_a_job_of_writes_have_a_rate(tmp_path):
    job = f"--name=a --filename={tmp_path}/file --size=1m --rw=write --verify=crc32c"
    job += " --verify_backlog=16 --verify_state_save=0 --time_based --runtime=100ms"
    text = run("fio", "--output-format=json+", *job.split()).stdout
    values, _ = output.values_of(output.jobs_of(document.parse(text)))
    (own,) = json.loads(text)["jobs"]
    share = own["read"]["total_ios"] / own["write"]["total_ios"]
    assert values["read_iops"] == pytest.approx(share * values["write_iops"], 0.02)
    assert values["read_bw_gbit_s"] == pytest.approx(share * values["write_bw_gbit_s"], 0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("writes", "is_marked"), [(15, True), (64, False)])
def test_a_job_that_ended_before_its_first_check_is_marked(tmp_path, writes, is_marked):
    job = f"[a]\nfilename={tmp_path}/file\nsize=1m\nrw=write\nverify=crc32c\nverify_backlog=16\n"
    (tmp_path / "client.fio").write_text(f"{job}verify_state_save=0\nnumber_ios={writes}\n")
    text = run("fio", "--output-format=json+", tmp_path / "client.fio").stdout
    (tmp_path / "client.out").write_text(text)
    point = Point({Point.method.name: Method.DIRECT})
    reading = driver_of(point).read(point, Output(tmp_path, "point"))
    assert (Caveat.UNVERIFIED in reading.caveats) == is_marked
