"""What verify says that its cuts proved, on pairs that the lab cannot be."""

import json
from collections import Counter

import pytest

from product import rpmabench
from rpmabench.model.media import Memory
from rpmabench.model.methods import AppendMode, Method
from rpmabench.verify import cases, lost_hosts, verdict
from stand_in import StandInPair, ThreeTargets


def proofs(control_loses, emulated=False):
    chosen = cases.cases_of([Method.GPSPM], [], [Memory.DEVDAX], None)
    if control_loses is not None:
        chosen += cases.controls_of(Memory.DEVDAX, has_cache=False)
    (phase,) = cases.phases_of(chosen, chooses_cache=False)
    counts = {case: Counter(lost=int(case.is_control and control_loses)) for case in chosen}
    results = verdict.results_of(phase, counts, emulated, is_lab=False)
    return [result.proof for result in results], " ".join(verdict.explanation(results))


@pytest.mark.parametrize(
    ("control_loses", "expected", "words"),
    [
        (None, ["survival"], "--control"),
        (True, ["the flush", "a cut loses data"], "lose what was not flushed"),
        (False, ["survival", "nothing"], "proved little here"),
    ],
)
def test_a_real_pair(control_loses, expected, words):
    found, text = proofs(control_loses)
    assert found == expected
    assert words in text


def test_an_emulated_pair_without_a_cache_proves_arrival():
    assert proofs(None, emulated=True)[0] == ["arrival"]


def test_only_cases_that_a_cpu_flushes_meet_the_cache():
    chosen = cases.cases_of(list(Method), list(AppendMode), [Memory.DEVDAX], 2)
    without, with_cache = cases.phases_of(chosen + cases.controls_of(Memory.DEVDAX, True), True)
    assert {case.mode or case.method for case in without.cases} == {"apm", "hw"}
    assert {case.mode or case.method for case in with_cache.cases if not case.is_control} == {
        "gpspm",
        "sw",
        "send",
    }
    assert [case.method for case in with_cache.cases if case.is_control] == ["gpspm", "apm"]


@pytest.mark.parametrize(("lost", "proof"), [(0, "the copies"), (1, "a fault")])
def test_dram_proves_its_copies_and_never_a_flush(lost, proof):
    chosen = [*cases.replicated(list(Method), list(AppendMode), 2), cases.LAGGING_CONTROL]
    counts = {case: Counter(lost=9 if case.is_control else lost) for case in chosen}
    results = verdict.results_of(cases.Phase(chosen, False), counts, emulated=True, is_lab=True)
    assert [(r.case.variant, r.proof) for r in results] == [
        ("quorum 2", proof),
        ("quorum 2", proof),
        ("quorum 2", proof),
        ("sw tail, quorum 2", proof),
        ("quorum 1, control", "a cut loses data"),
    ]


def test_each_cut_takes_one_target_fewer_than_the_quorum_and_all_get_their_turn():
    assert ["".join(lost_hosts.victims_of("abc", 3, n)) for n in range(3)] == ["ab", "bc", "ca"]


def test_verify_refuses_foreign_data_and_a_lone_copy(tmp_path):
    pair = StandInPair(tmp_path, 'power_cycle = "false"', **{"devdax.holds": "ext4"})
    environment = pair.use_ssh()
    pair.tool("fio", f"cp *.fio {tmp_path}/served; exit 1")

    def verify(*more, status):
        command = ["verify", "--pair", pair.file, "--method", "gpspm", *more]
        return rpmabench(*command, status=status, env=environment).stderr

    assert "ext4" in verify(status=2)
    assert not (tmp_path / "served").exists()
    assert "one copy in DRAM" in verify("--memory", "dram", status=2)


@pytest.mark.full
def test_dram_is_read_from_the_servers_that_outlived_the_cut(tmp_path):
    """The stand-ins note what happens in which order, and the states of the servers."""
    pair, notes = ThreeTargets(tmp_path), tmp_path / "notes"
    text = pair.file.read_text()
    for n in "123":
        cut = f"echo cut {n} >>{notes}; sed -i s/^boot_id.*/\\&+/ {tmp_path}/host{n}/facts"
        text = text.replace(f'devdax = "/dev/dax9.{n}"', f"power_cycle = '{cut}'")
    pair.file.write_text(text)
    (tmp_path / "environment").write_text('set -- "${@/#rpmabench-verify/client}"')
    environment = pair.use_ssh()
    pair.tool(
        "fio",
        f"grep -qx filename=malloc $1 && echo $$ >{tmp_path}/$1.pid\n"
        "echo @ready >&2; exec sleep 99",
    )
    states = f"$(for f in {tmp_path}/*.fio.pid; do ps -o state= -p $(cat $f); done)"
    pair.tool(
        "client",
        f"if [[ $* == *action=check* ]]; then echo read {states} $(grep -o 'address=[^ ]*' <<<$*)"
        f" >>{notes}; echo '{{\"checked\": 5}}'; exit; fi\n"
        f"trap 'echo wrote {states} >>{notes}; exit' TERM\n"
        "echo @ready >&2; sleep 99 & wait",
    )
    options = ["--memory", "dram", "--method", "gpspm", "--cuts", 2, "--json"]
    done = rpmabench("verify", "--pair", pair.file, *options, env=environment)
    assert json.loads(done.stdout)["cases"][0]["checked"] == 10
    assert notes.read_text().splitlines() == [
        *("wrote S T T", "cut 1", "read S S S address=127.0.0.2,127.0.0.3"),
        *("wrote T S T", "cut 2", "read S S S address=127.0.0.1,127.0.0.3"),
    ]
