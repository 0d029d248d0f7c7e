# SPDX-License-Identifier: BSD-3-Clause
"""What the drivers make of settings: the sides that they plan, and what they refuse."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import pytest

from product import FORMAT_1, ROOT, rpmabench
from rpmabench import drivers
from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Output, Unavailable
from rpmabench.hosts import steps
from rpmabench.model.facts import HostFacts
from rpmabench.model.media import Memory
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.model.setting import between, own_setting
from rpmabench.plan import progress
from rpmabench.suite import pair_file, suite_file
from rpmabench.suite.suite_file import Choices
from rpmabench.util.inputs import InputError
from stand_in import FACTS, real_output

OLD_SERVER = str(ROOT / "tests/data/old-jobs/gpspm-server.fio")
ROUTES = {"source_addresses": "192.0.2.2 198.51.100.2"}
MODULES = {"has.nvme_rdma": "yes", "has.nvmet_rdma": "yes"}
SMALL_JOB = (
    "[job]\nioengine=librpma_apm_client\nserverip=${serverip}\nrw=write\nbs=512\nruntime=3\n"
)


def sides_of(settings, facts=ROUTES, ignore=(), as_published=False, memory_node=None):
    pair = replace(pair_file.load(str(FORMAT_1 / "pair.toml")), ignore=ignore)
    pair = replace(pair, targets=(replace(pair.target, memory_node=memory_node),))
    host = HostFacts.of({key: value for key, value in (FACTS | MODULES | facts).items() if value})
    rig = Rig(pair, {each.name: host for each in pair.hosts})
    (point,) = suite_file.from_sweeps({"threads": "1"}, Choices(settings=settings)).points.values()
    step = steps.Planner(rig, Path("unfinished"), 1, as_published).prepare("p", point).step
    return {side.name: side for side in step.sides}


@pytest.mark.parametrize("settings", [{}, {"method": "aof"}, {"server_template": OLD_SERVER}])
def test_our_servers_let_in_the_initiator_and_overwrite_only_when_told(settings):
    usual, ignoring = (
        sides_of(settings, ignore=ignore)["server"].files["server.fio"].splitlines()
        for ignore in (("memlock",), ("pool",))
    )
    assert "allow=192.0.2.2,198.51.100.2" in usual
    assert set(ignoring) - set(usual) == {"overwrite=1"}


@pytest.mark.parametrize(
    "settings", [{}, {"method": "aof", "reopen": "1"}, {"server_template": OLD_SERVER}]
)
def test_all_sides_of_a_run_have_its_token_and_the_server_comes_first(settings):
    sides = sides_of(settings)
    tokens = {re.search(r" token=(\d+) ", side.command)[1] for side in sides.values() if side.files}
    assert len(tokens) == 1
    assert sides["server"].ready > 0


@pytest.mark.parametrize(
    "settings",
    [
        *({"tool": tool} for tool, driver in drivers.TOOLS.items() if driver.needs_link),
        {"fio": "/opt/old/fio"},
        {"fio": "/opt/old/fio", "server_template": OLD_SERVER},
    ],
    ids=str,
)
def test_the_host_guards_a_server_that_cannot_choose_its_clients(settings):
    server = sides_of(settings)["server"]
    assert " allow=192.0.2.2,198.51.100.2 " in server.command
    assert "allow" not in server.files.get("server.fio", "")


def test_no_server_starts_if_the_initiators_address_is_not_known():
    with pytest.raises(Unavailable, match="give it an address in the pair file"):
        sides_of({}, facts={"local_address": ""})


def test_an_nvme_export_admits_a_host_id_that_is_new_in_each_run():
    first, second = (
        {re.search(r"host_id=(\S+)", sides[name].command)[1] for name in ("server", "client")}
        for sides in (sides_of({"method": "nvmeof"}), sides_of({"method": "nvmeof"}))
    )
    assert (len(first), len(first | second)) == (1, 2)


def test_a_missing_program_or_engine_skips_the_point():
    with pytest.raises(Unavailable, match="the target lacks perftest"):
        sides_of({"tool": "ib_write_bw"}, ROUTES | {"has.ib_write_bw": ""})
    with pytest.raises(Unavailable, match="install fio-engine-dev-dax"):
        sides_of({"method": "direct"}, ROUTES | {"has.engine.dev-dax": "no"})


@pytest.mark.parametrize(
    ("size", "depth", "flags"),
    [("4k", "2", ["1"]), ("8k", "64", ["16"]), ("256", "1024", ["100"]), ("16k", "64", ["1"])],
)
def test_perftest_keeps_its_queue_full_but_for_a_published_study(size, depth, flags):
    settings = {"tool": "ib_write_bw", "bs": size, "iodepth": depth}
    for as_published, expected in ((False, flags), (True, [])):
        sides = sides_of(settings, as_published=as_published)
        for name in ("server", "client"):
            assert re.findall(r"--cq-mod=(\d+)", sides[name].command) == expected


def test_perftest_gives_no_highest_latency():
    point, printed = Point({"tool": "ib_read_lat"}), real_output("ib-read-lat-*")
    values = driver_of(point).read(point, Output(printed.parent, "")).values
    assert values["lat_p50_us"] == float(printed.read_text().splitlines()[-2].split()[4])
    assert not [name for name in values if "max" in name]


@pytest.fixture
def small_job(tmp_path):
    (tmp_path / "small.fio").write_text(SMALL_JOB)
    return str(tmp_path / "small.fio")


@pytest.mark.parametrize(
    ("sweep", "settings", "key"),
    [
        ({"memory_node": "0,2"}, {}, "memory_node"),
        ({"bs": "4k"}, {"iterations": "50"}, "iterations"),
        ({"bs": "4k,8k"}, {"bs": "1k"}, "block_size_bytes"),
        ({"busy_wait_polling": "0,1"}, {}, "busy_wait_polling"),
        ({"bs": "4k"}, {"mode": "hw"}, "mode"),
        ({"bs": "4k"}, {"batch": "8"}, "batch"),
        ({"bs": "4k"}, {"scale": "2"}, "scale"),
        ({"bs": "4k"}, {"var.unused": "2"}, "var.unused"),
        ({"bs": "4k"}, {"targets": "2", "busy_targets": "1"}, "busy_targets"),
        ({"bs": "4k,8k"}, {"workload": "sql"}, "block_size_bytes"),
        ({"bs": "4k,8k"}, {"tool": "mem"}, "block_size_bytes"),
        ({"iodepth": "1,4"}, {"tool": "ib_read_lat"}, "iodepth"),
        ({"bs": "4k"}, {"tool": "ib_read_lat", "iterations": "50", "runtime": "2"}, "runtime_s"),
        ({"bs": "4k"}, {"tool": "ib_read_bw", "rate_iops": "5"}, "rate_iops"),
        ({"bs": "4k"}, {"method": "direct", "flush": "each"}, "flush"),
    ],
)
def test_a_setting_that_no_point_takes_is_refused(sweep, settings, key):
    with pytest.raises(InputError, match=f"no point takes '{key}'"):
        suite_file.from_sweeps(sweep, Choices(settings=settings))


@pytest.mark.parametrize(
    ("sweep", "settings"),
    [
        ({"tool": "ib_read_lat,fio"}, {"iterations": "50", "ramp_time": "0"}),
        ({"bs": "4k"}, {"tool": "ib_write_bw", "runtime": "2"}),
        ({"method": "apm,gpspm", "busy_wait_polling": "0,1"}, {}),
        ({"bs": "4k"}, {"targets": "2", "quorum": "2", "batch": "1", "cpu_load": "0"}),
        ({"bs": "4k"}, {"method": "aof", "rw": "randwrite", "mode": "sw"}),
        ({"iodepth": "1,2"}, {"workload": "sql"}),
    ],
)
def test_a_setting_that_some_point_takes_is_not(sweep, settings):
    assert suite_file.from_sweeps(sweep, Choices(settings=settings)).points


@pytest.mark.slow
def test_a_refused_setting_is_wrong_usage():
    error = rpmabench("run", "--sweep", "memory_node=0,2", "--dry-run", status=2).stderr
    assert "--sweep: no point takes 'memory_node'" in error


def test_a_job_file_shows_its_own_size_and_time(small_job):
    (point,) = suite_file.from_job_files(small_job, Choices()).points.values()
    assert progress.label_of(point).startswith("apm pmem write 512 1x1")
    assert progress.expected_s(point, pair_file.load(str(FORMAT_1 / "pair.toml"))) == 3 + 1
    for key, value in (("bs", "4k"), ("runtime", "9")):
        with pytest.raises(InputError, match="no point takes"):
            suite_file.from_job_files(small_job, Choices(settings={key: value}))


def test_a_sweep_that_syncs_draws_the_sync_latency():
    def metrics(**settings):
        return suite_file.from_sweeps({"bs": "4k"}, Choices(settings=settings)).figures[0].metrics

    assert set(metrics(flush="fsync", fsync="8")) - set(metrics()) == {"sync_lat_mean_us"}


def test_a_drivers_own_setting_changes_no_id_and_reaches_no_other_driver(monkeypatch):
    def point_id(**given):
        return drivers.completed(Point(given), "").make_id()

    before = point_id(tool="ib_read_bw"), point_id()
    later, driver = own_setting("later", between(0, 9), 7), drivers.TOOLS["ib_read_bw"]
    monkeypatch.setattr(driver, "settings", (*driver.settings, later))
    monkeypatch.setitem(drivers.SETTINGS, "later", later)
    assert (point_id(tool="ib_read_bw", later=7), point_id(later=8)) == before
    assert "later-8" in point_id(tool="ib_read_bw", later=8)


def asks_for_the_tool(node):
    """It reads a point's tool, or tests for a driver's class, or compares with a tool's name."""
    match node:
        case ast.Attribute(attr="tool", value=owner):
            return ast.unparse(owner) != "Point"
        case ast.Call(func=ast.Name(id="isinstance"), args=[subject, _]):
            return "driver" in ast.unparse(subject)
        case ast.Compare() | ast.MatchValue():
            words = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
            return any(word in drivers.TOOLS for word in words)
    return False


@pytest.mark.slow
def test_only_the_drivers_ask_which_tool_a_point_has():
    """Point.description starts a point's id with its tool, whichever that is."""
    for question in ("point.tool", "isinstance(driver, Mem)", "name in ('ib_read_lat', 'x')"):
        assert asks_for_the_tool(ast.parse(question, mode="eval").body)
    package = ROOT / "tools/python/rpmabench"
    asking = {
        str(path.relative_to(package))
        for path in package.rglob("*.py")
        if "drivers" not in path.relative_to(package).parts
        and any(map(asks_for_the_tool, ast.walk(ast.parse(path.read_text()))))
    }
    assert asking == {"model/point.py"}


TWO_SOCKETS = ROUTES | {"node_sockets": "0:0 1:0 2:1 3:1", "nodes_without_cpu": "4 5"}
TWO_SOCKETS |= {"has.numactl": "yes", "nic_numa_node": "0"}


@pytest.mark.parametrize(
    ("settings", "node"),
    [
        ({}, []),
        ({"tier": "local"}, ["0"]),
        ({"tier": "other-socket"}, ["2"]),
        ({"tier": "no-cpu"}, ["4"]),
        ({"memory_node": "5"}, ["5"]),
    ],
)
def test_a_region_moves_to_its_node_and_the_threads_stay_by_the_nic(settings, node):
    server = sides_of({"memory": "dram", **settings}, TWO_SOCKETS)["server"]
    assert re.findall(r"memory_node=(\d+)", server.files["server.fio"]) == node
    assert " node=0 " in server.command


def test_the_pairs_memory_node_holds_for_dram_alone_and_chooses_among_nodes_without_cpu():
    def node(**settings):
        server = sides_of(settings, TWO_SOCKETS, memory_node=5)["server"]
        return re.findall(r"memory_node=(\d+)", server.files["server.fio"])

    assert node(memory="dram") == node(memory="dram", tier="no-cpu") == ["5"]
    assert (node(memory="dram", tier="local"), node()) == (["0"], [])


@pytest.mark.parametrize("tier", ["other-socket", "no-cpu"])
def test_a_tier_that_the_target_lacks_is_skipped(tier):
    with pytest.raises(Unavailable, match="the target has no"):
        sides_of({"memory": "dram", "tier": tier}, ROUTES | {"node_sockets": "0:0 1:0"})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ci", "capacity", "log", "replicate"])
def test_a_suite_falls_back_on_dram_and_says_so(name):
    def expanded(has_pmem, **settings):
        suite = suite_file.load(
            name, Choices(True, settings=settings, stand_in=None if has_pmem else Memory.DRAM)
        )
        said = {suite_file.STAND_INS["dram"] in figure.note for figure in suite.figures}
        return {point.memory for point in suite.points.values()}, said

    assert expanded(True) == ({"pmem"}, {False})
    assert expanded(False) == ({"dram"}, {True})
    assert expanded(False, memory="fsdax") == ({"fsdax"}, {False})


def test_a_fault_with_no_quorum_is_impossible_on_any_pair():
    choices = Choices(settings={"targets": "3", "fault": "end"})
    points = suite_file.from_sweeps({"quorum": "2,3"}, choices).points
    (cause,) = drivers.impossible(points).values()
    assert "needs a quorum that is less" in cause
