"""Appends and replication as the runner plans them, on three stand-in targets."""

import json

import pytest

from product import rpmabench
from stand_in import ThreeTargets


@pytest.mark.slow
def test_each_target_gets_its_server_and_only_the_last_the_load(tmp_path):
    pair = ThreeTargets(tmp_path)
    settings = ["method=aof", "mode=hw", "quorum=2", "cpu_load=50", "busy_targets=1"]
    pair.run("--sweep", "targets=3", *(f"--set={setting}" for setting in settings))
    wanted = {"serverip=127.0.0.1,127.0.0.2,127.0.0.3", "quorum=2", "mode=hw", "readwrite=write"}
    assert wanted <= set(pair.job_file("client"))
    for number, name in enumerate(["server", "server2", "server3"], 1):
        lines = set(pair.job_file(name))
        assert {f"serverip=127.0.0.{number}", f"filename=/dev/dax9.{number}"} <= lines
        assert {"ioengine=librpma_aof_server", "mode=hw", "direct_write_to_pmem=1"} <= lines
        assert ("ioengine=cpuio" in lines) == (number == 3)
    (row,) = pair.rows()
    assert (row["targets"], row["quorum"], row["commit"]) == (3, 2, "tail")
    assert row["survives_lost_hosts"] == 1
    assert (row["durability"], row["promise"]) == (
        "established",
        "an append completes when recovery would find it",
    )


@pytest.mark.slow
def test_the_weakest_target_decides_and_one_that_is_not_used_does_not(tmp_path):
    pair = ThreeTargets(tmp_path, ddio=("off", "unknown", "on"))
    pair.run("--sweep", "targets=1,2,3,4", "--sweep", "mode=hw,sw", "--set", "method=aof")
    found = {
        (row["mode"], row.get("targets", 1)): row.get("durability") or row["cause"]
        for row in pair.rows()
    }
    assert [found["sw", count] for count in (1, 2, 3)] == ["established"] * 3
    assert [found["hw", count] for count in (1, 2)] == ["established", "not established"]
    assert "would not be durable" in found["hw", 3]
    assert "needs 4 targets, and the pair has 3" in found["sw", 4]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["targets=2", "quorum=3"], "a quorum of 3 needs as many targets"),
        (["targets=2", "rw=randrw"], "several targets only writes"),
        (["method=aof", "rw=read"], "a log is only appended to"),
    ],
)
def test_a_point_that_cannot_be_is_skipped_with_the_cause(tmp_path, settings, cause):
    given = [f"--set={one}" for one in settings]
    done = ThreeTargets(tmp_path).run("--sweep", "bs=4k", *given, status=1)
    assert cause in done.stderr


@pytest.mark.slow
def test_a_clients_own_file_gets_the_server_that_it_needs(tmp_path):
    pair = ThreeTargets(tmp_path)
    (tmp_path / "mine.fio").write_text(
        "[job]\nioengine=librpma_aof_client\nserverip=${serverip}\nthread\nrw=write\n"
        "mode=hw\ncommit=checksum\n"
    )
    pair.run("--client", tmp_path / "mine.fio")
    assert {"ioengine=librpma_aof_server", "mode=hw"} <= set(pair.job_file("server"))
    assert "commit=tail" not in pair.job_file("client")
    assert [(row["method"], row["commit"]) for row in pair.rows()] == [("aof", "checksum")]


@pytest.mark.slow
def test_settings_that_change_nothing_make_no_other_point(tmp_path):
    """In a suite file, that is. The command line refuses them."""

    def ids(*settings):
        head = ['axes.bs.values = ["4k"]', 'figure = [{ axis = "bs" }]', "[defaults]"]
        (tmp_path / "suite.toml").write_text("\n".join([*head, *settings]))
        plan = rpmabench("run", tmp_path / "suite.toml", "--dry-run", "--json")
        return list(json.loads(plan.stdout)["suite"]["points"])

    assert ids("targets=1", "quorum=1", "busy_targets=1", "commit='checksum'") == ids()
    assert ids("method='aof'") == ids("commit='tail'", "mode='sw'", "method='aof'")
