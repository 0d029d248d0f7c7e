# SPDX-License-Identifier: BSD-3-Clause
"""Offered loads: their job files, missed rates, the ladder, the answer and the gate."""

import json
import shutil

import pytest

import modelled
from modelled import Load
from product import FORMAT_1, rpmabench
from rpmabench.drivers import driver_of
from rpmabench.drivers.fio import jobfile, pace
from rpmabench.drivers.fio.claims import JobFiles
from rpmabench.model import sizing
from rpmabench.model.facts import HostFacts
from rpmabench.model.rig import Rig
from rpmabench.model.sizing import Question
from rpmabench.report.data import reading
from rpmabench.report.words.sizing import openings
from rpmabench.results.folder import read_run
from rpmabench.suite import pair_file, suite_file
from rpmabench.util.inputs import InputError
from stand_in import FACTS, WRITES, StandInPair

LADDER = ["--sweep", "offered_iops=10k,20k,40k,80k,160k,320k", "--sweep", "method=apm,gpspm"]
LADDER += ["--set", "runtime=2"]
MISSED = "it delivered less than the rate that was asked of it"


def steps(apm_most=100_000):
    """APM takes 10 µs, and 50 from 80k on. GPSPM takes 15 µs and a core, and carries 200k."""

    def model(point, slower):
        most = apm_most if point.method == "apm" else 200_000
        iops = min(point.offered_iops, most)
        if iops < point.offered_iops:
            return Load(iops * slower, 300_000, 0)
        if point.method == "apm":
            return Load(iops, slower * (10 if iops < 80_000 else 50), 0, cpu_pct=2)
        return Load(iops, slower * 15, 0, cpu_pct=100)

    return model


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capacity") / "base"
    return modelled.result(
        folder, *LADDER, "--set", "budget=20us", model=steps(), repeats=3, noise=0.01
    )


def answer(folder, **written):
    run = read_run(folder)
    (found,) = openings(run, reading.figures([run]), Question.read(written, ""))
    return [text for _, text in found.answers], {row[0]: row[1:] for row in found.table.rows}


@pytest.mark.parametrize(
    ("text", "iops"), [("200k", 200_000), (" 1.1M", 1_100_000), ("0.5 K", 500), (2500.0, 2500)]
)
def test_rates_are_decimal(text, iops):
    assert sizing.read_rate(text, "") == iops


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"budget": "20"}, "write it as 20us"),
        ({"budget": "0ms"}, "write it as 20us"),
        ({"need": "200KiB"}, "200k"),
        ({"need": "0.5"}, "whole number"),
        ({"percentile": "95"}, "99.9"),
        ({"rate_iops": "5"}, "remove rate_iops"),
        ({"budgte": "20us"}, "did you mean 'budget'"),
    ],
)
def test_bad_input_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        suite_file.load("capacity", suite_file.Choices(settings=settings))


def test_the_question_changes_no_point_and_is_stored_only_when_asked():
    asked = {"Budget": "1.5 ms", "need": "200k", "percentile": "p99.9"}
    plain, other = (
        suite_file.load("capacity", suite_file.Choices(settings=given)).to_json()
        for given in ({}, asked)
    )
    assert other.pop("question") == {"budget_us": 1500, "need_iops": 200_000, "percentile": 99.9}
    assert other == plain
    with pytest.raises(InputError, match="offered_iops"):
        suite_file.load("demo", suite_file.Choices(settings=asked))


def test_the_load_is_shared_among_threads_and_initiators():
    pair = pair_file.load(str(FORMAT_1 / "two-initiators.toml"))
    rig = Rig(pair, {host.name: HostFacts.of(FACTS) for host in pair.hosts})
    choices = suite_file.Choices(settings={"threads": "4", "memory": "dram"})
    (point,) = suite_file.from_sweeps({"offered_iops": "100"}, choices).points.values()
    files = driver_of(point).prepare(point, rig).files
    jobs = [jobfile.parse(text)[0] for name, text in files.items() if name.startswith("client")]
    assert [(job.text("arrival_rate"), job.text("disable_clat")) for job in jobs] == [
        ("12.5", "0")
    ] * 2
    assert len({job.text("randseed") for job in jobs}) == 2
    assert pace.offered_iops(pace.demands(JobFiles.of(files))) == 100


@pytest.mark.parametrize(
    ("options", "reads", "writes", "offered", "is_missed"),
    [
        ("rw=randwrite rate_iops=50000", 0, 400, 50_000, True),
        ("rw=randwrite rate_iops=1k numjobs=2", 0, 2040, 2048, False),
        ("rw=randrw rate_iops=1000", 1000, 1000, 2000, False),
        ("rw=randrw rate_iops=1000 rwmixread=100", 1000, 0, 1000, False),
        ("rw=randrw rate_iops=,1000", 90_000, 500, None, True),
        ("rw=randrw rate_iops=1000,", 1000, 5, None, False),
        ("rw=write rate_iops=9000 rate=4k", 0, 1, None, False),
        ("rw=randrw arrival_rate=1k", 700, 300, 1000, False),
        ("rw=write arrival_rate=1k", 0, 960, 1000, True),
        ("rw=write arrival_rate=1k arrival=poisson", 0, 960, 1000, False),
        ("rw=write arrival_rate=1k arrival=poisson", 0, 900, 1000, True),
        ("rw=write arrival_rate=1k [reader] rw=read", 90_000, 500, None, True),
        ("rw=write arrival_rate=0", 0, 5, None, False),
    ],
)
def test_a_missed_rate_is_seen(options, reads, writes, offered, is_missed):
    asked = pace.demands(JobFiles.of({"client.fio": "\n".join(["[job]", *options.split()])}))
    assert pace.offered_iops(asked) == offered
    assert pace.was_missed(asked, {"read_iops": reads, "write_iops": writes}, 10) is is_missed


@pytest.mark.slow
def test_a_run_stops_at_saturation_and_resumes_with_another_budget(tmp_path):
    """The stand-in always delivers what a real client once did."""
    text = WRITES.read_text()
    iops = json.loads(text[text.index("{") :])["jobs"][0]["write"]["iops"]
    low, high, top = (round(iops * factor) for factor in (0.5, 4, 8))
    pair, sweep = StandInPair(tmp_path), ["--sweep", f"offered_iops={top},{low},{high}"]
    for budget in ("1s", "2s"):
        said = pair.run(*sweep, "--set", "memory=dram", "--set", f"budget={budget}").stderr
        assert [(row["offered_iops"], row["state"], row.get("caveats")) for row in pair.rows()] == [
            (low, "done", None),
            (high, "done", MISSED),
            (top, "skipped", None),
        ]
    assert "[1/" not in said
    assert read_run(pair.out).about.suite.question.budget_us == 2e6


@pytest.mark.slow
def test_the_answer(base):
    (best, cheapest), rows = answer(base, budget="20us", need="30k")
    assert best.startswith("160,000 I/Os a second, by method=gpspm. That takes 100%")
    assert cheapest.startswith("method=apm, measured at 40,000. That takes 2%")
    assert "the headroom is 33%. Its durability is not established" in cheapest
    assert rows["method=apm"][0] == "40,000"
    assert answer(base, budget="20us", need="50k")[0][1].startswith("method=gpspm")
    assert answer(base, budget="20us", need="200k")[0][1].startswith("None was shown")
    assert answer(base, budget="60us")[1]["method=apm"][0] == "80,000"
    assert answer(base, budget="1s")[1]["method=apm"][0] == "80,000"
    assert answer(base, budget="5us")[0][0].startswith("None: no rate meets the budget")
    # Only 80k and 160k have the 100,000 I/Os that this percentile needs.
    assert answer(base, budget="20us", percentile="99.99")[1]["method=apm"][0] == "none"
    assert answer(base, budget="20us", percentile="99.999")[0][0].startswith("Not known")


def test_every_repeat_must_carry_a_rung_and_the_top_is_a_bound(tmp_path):
    latencies = iter([10, 10, 10, 30])

    def model(point, _):
        return Load(point.offered_iops, next(latencies), 0)

    sweep = ["--sweep", "offered_iops=1k,2k"]
    folder = modelled.result(tmp_path / "run", *sweep, model=model, repeats=2)
    assert answer(folder, budget="20us")[0][0].startswith("1,000 I/Os")
    assert answer(folder, budget="30us")[0][0].startswith("At least 2,000")
    shutil.rmtree(next(folder.glob("points/*-2000-*/2")))
    assert answer(folder, budget="30us")[0][0].startswith("1,000 I/Os")


def gate(*arguments, status):
    rows = json.loads(rpmabench("compare", *arguments, "--json", status=status).stdout)
    assert not {row["verdict"] for row in rows["comparisons"]} & {"missing", "failed"}
    return {(row["point"].split()[0], row["metric"]): row for row in rows["comparisons"][::-1]}


@pytest.mark.slow
def test_the_gate_compares_capacities(base, tmp_path):
    usual = {"repeats": 3, "noise": 0.01}
    same = modelled.result(tmp_path / "same", *LADDER, "--set=budget=30us", model=steps(), **usual)
    assert gate(base, same, status=0)["apm", "capacity_iops"]["verdict"] == "ok"
    worse = modelled.result(tmp_path / "worse", *LADDER, model=steps(25_000), **usual)
    rows = gate(base, worse, status=1)
    assert rows["apm", "capacity_iops"]["verdict"] == "regression"
    assert rows["gpspm", "capacity_iops"]["verdict"] == "ok"
    assert rows["apm", "iops"]["caveats"] == [f"NEW: {MISSED}"]
    assert gate(worse, base, status=0)["apm", "capacity_iops"]["verdict"] == "improvement"
    hopeless = gate(base, same, "--budget=1us", status=0)
    assert hopeless["apm", "capacity_iops"]["verdict"] == "inconclusive"
