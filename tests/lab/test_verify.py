"""verify in the virtual pair, whose cache it makes forget."""

import json
import os
import shutil

import pytest
from health import other_lab

from product import FULL, ROOT, rpmabench, run


def verify(*options, status=0, program=None, **more):
    call = rpmabench if program is None else lambda *words, **kw: run(program, *words, **kw)
    done = call("verify", "--json", *options, status=status, timeout=3000, **more)
    print(done.stdout)
    return json.loads(done.stdout)


def has_lost(case):
    return case["lost"] + case["torn"] > 0


def test_flushed_records_survive_a_cut_that_no_flush_does_not(monkeypatch):
    monkeypatch.setenv("RPMABENCH_LAB", f"verify-{os.getpid()}")
    by_the_cpu = ["--method", "gpspm", "--method", "aof", "--mode", "sw", "--memory", "devdax"]
    cases = verify("--control", *by_the_cpu)["cases"]
    assert {has_lost(case) for case in cases if case["control"]} == {True}
    assert [
        (has_lost(case), case["checked"] > 20, case["proves"])
        for case in cases
        if not case["control"]
    ] == [(False, True, "the flush")] * 4


@pytest.mark.full
def test_every_case_says_what_it_proved_and_every_control_loses_data(monkeypatch):
    monkeypatch.setenv("RPMABENCH_LAB", f"verify-{os.getpid()}")
    found = verify("--control", "--cuts", 20 if FULL else 1)
    controls = [case for case in found["cases"] if case["control"]]
    others = [case for case in found["cases"] if not case["control"]]
    assert [(case["method"], has_lost(case)) for case in controls] == [
        ("gpspm", True),
        ("apm", True),
    ]
    assert len(others) == 15
    for case in others:
        by_the_cpu = case["method"] != "apm" and case.get("mode") != "hw"
        assert (has_lost(case), case["checked"] > 20) == (False, True), case
        assert case["proves"] == ("the flush" if by_the_cpu else "arrival")


@pytest.mark.full
def test_a_disk_keeps_what_was_synced_and_no_more():
    with other_lab("--targets", "2"):
        by_request = ["--method", "gpspm", "--method", "aof", "--mode", "sw"]
        found = verify("--memory", "disk", "--control", *by_request, "--cuts", 20 if FULL else 1)
    assert [
        (case.get("commit"), case.get("quorum"), has_lost(case), case["proves"])
        for case in found["cases"]
    ] == [
        *((commit, None, False, "the flush") for commit in (None, "tail", "rotating", "checksum")),
        *((commit, 2, False, "the flush") for commit in (None, "tail")),
        (None, None, True, "a cut loses data"),
    ]
    assert min(case["checked"] for case in found["cases"]) > 20


@pytest.mark.full
def test_sent_records_survive_the_cache_that_forgets(monkeypatch):
    monkeypatch.setenv("RPMABENCH_LAB", f"verify-{os.getpid()}")
    by_send = ["--method", "send", "--method", "aof", "--mode", "send", "--memory", "devdax"]
    cases = verify("--control", *by_send, "--cuts", 10 if FULL else 1)["cases"]
    assert [(has_lost(case), case["checked"] > 20, case["proves"]) for case in cases] == [
        *[(False, True, "the flush")] * 4,
        *[(True, True, "a cut loses data")] * 2,
    ]


@pytest.mark.full
def test_a_lab_that_was_up_is_left_as_it_was(lab):
    found = verify("--method", "gpspm", "--memory", "devdax")
    assert [case["proves"] for case in found["cases"]] == ["the flush"]
    assert json.loads(rpmabench("lab", "status", "--json").stdout)["forgetful"] is False


@pytest.mark.full
def test_a_server_without_its_flush_is_caught(tmp_path, monkeypatch):
    monkeypatch.setenv("RPMABENCH_LAB", f"verify-{os.getpid()}")
    tree = tmp_path / "tree"
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns("build", ".*", "tests"))
    # The pattern for the build folder also matches this script.
    shutil.copy(ROOT / "tools/build", tree / "tools")
    region = (tree / "src/region/region.c").read_text()
    assert region.count("= pmem_flush") == 1
    no_flush = "static void no_flush(const void *address, size_t bytes) {}\n"
    region = region.replace("= pmem_flush", "= no_flush")
    (tree / "src/region/region.c").write_text(f"#include <stddef.h>\n{no_flush}{region}")
    run(tree / "tools/build", timeout=600)
    options = ["--method", "gpspm", "--memory", "devdax"]
    found = verify(*options, status=1, program=tree / "build/bin/rpmabench")
    assert [(has_lost(case), case["proves"]) for case in found["cases"]] == [(True, "a fault")]


@pytest.mark.full
def test_quorums_survive_a_cut_of_all_targets():
    with other_lab("--targets", "3", "--forgetful"):
        found = verify("--method", "gpspm", "--method", "aof", "--memory", "devdax")
    quorums = [case for case in found["cases"] if case.get("quorum") == 2]
    assert [(case["method"], has_lost(case), case["checked"] > 20) for case in quorums] == [
        ("gpspm", False, True),
        ("aof", False, True),
    ]


@pytest.mark.full
def test_copies_in_dram_survive_the_loss_of_a_target_and_a_lone_copy_does_not():
    with other_lab("--targets", "3"):
        found = verify("--memory", "dram", "--control", "--cuts", 10 if FULL else 1)
    assert [
        (case["quorum"], has_lost(case), case["checked"] > 20, case["proves"])
        for case in found["cases"]
    ] == [(2, False, True, "the copies")] * 4 + [(1, True, True, "a cut loses data")]
