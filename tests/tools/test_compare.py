"""The gate passes only what it has checked."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import made_up
from product import rpmabench
from rpmabench.compare import thresholds
from rpmabench.compare.row import Comparison
from rpmabench.compare.two_runs import judge

SWEEP = ["--sweep", "bs=4k,64k"]
RUNS = 300
LIMITS = thresholds.read()
SHAPES = {
    "ci": ["lat_mean_us", "lat_p99_us"] * 6 + ["iops"] * 3,
    "100 points": ["lat_mean_us"] * 100,
}


def simulate(random, shape, noise, slowdown=1, repeats=5):
    """The first row is slowed. Returns the judged rows."""
    metrics = SHAPES[shape]
    sigmas = np.broadcast_to(noise, len(metrics))[:, None]
    base, new = 100 * (1 + sigmas * random.standard_normal((2, len(metrics), repeats)))
    new[0] *= slowdown
    rows = [
        Comparison(str(n), metric, LIMITS[metric], list(before), list(after))
        for n, (metric, before, after) in enumerate(zip(metrics, base, new, strict=True))
    ]
    judge(rows)
    assert not any(
        row.verdict == "ok" and row.worse_range_pct[1] > row.threshold_pct for row in rows
    )
    return rows


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("noise", ["3%", "1% to 10%"])
def test_unchanged_runs_rarely_fail(shape, noise):
    random = np.random.default_rng(1)
    sigmas = 0.03 if noise == "3%" else np.geomspace(0.01, 0.1, len(SHAPES[shape]))
    runs = (simulate(random, shape, sigmas) for _ in range(RUNS))
    failed = sum(any(row.verdict == "regression" for row in rows) for rows in runs)
    print(f"{failed} of {RUNS} unchanged runs failed")
    assert failed <= 0.05 * RUNS


@pytest.mark.parametrize("shape", SHAPES)
def test_a_slowdown_of_one_point_is_caught(shape):
    random = np.random.default_rng(2)
    caught = sum(
        simulate(random, shape, 0.03, 1.15)[0].verdict == "regression" for _ in range(RUNS)
    )
    print(f"{caught} of {RUNS} slowdowns were caught")
    assert caught >= 0.9 * RUNS


def test_an_estimate_over_the_threshold_is_never_ok():
    random = np.random.default_rng(3)
    verdicts = [simulate(random, "ci", 0.015, 1.1, repeats=3)[0].verdict for _ in range(RUNS)]
    assert set(verdicts) == {"regression", "inconclusive"}


def result(folder, latency=5.0, repeats=3, suite=SWEEP, **about):
    def value(_, repeat):
        return {"lat_mean_us": latency + repeat / 1000}

    return made_up.result(folder, *suite, value=value, repeats=repeats, **about)


def rows(*arguments, status):
    return json.loads(rpmabench("compare", *arguments, "--json", status=status).stdout)[
        "comparisons"
    ]


def edit_outputs(point, change):
    for path in point.glob("*/client.out"):
        document = json.loads("{" + path.read_text().partition("{")[2])
        change(document["jobs"][0]["write"], int(path.parent.name))
        path.write_text(json.dumps(document))


def first_point(folder):
    return min((folder / "points").iterdir())


def test_a_change_must_be_both_significant_and_large(tmp_path):
    base, new = result(tmp_path / "base"), result(tmp_path / "new", 5.15)
    assert "PASS" in rpmabench("compare", base, new).stdout
    rpmabench("compare", base, new, "--threshold", "iops=2", "--strict", status=1)
    assert "improvement" in rpmabench("compare", new, base, "--threshold", "2").stdout


def test_too_few_repeats_name_their_side_and_the_command(tmp_path):
    base, new = result(tmp_path / "a"), result(tmp_path / "b", 10, 1)
    text = rpmabench("compare", base, new).stdout
    assert "needs 3 repeats, and NEW has 1" in text
    assert [line for line in text.splitlines() if "--repeat" in line] == [
        "To measure NEW again with enough repeats, while its build is on the hosts: "
        "rpmabench run --repeat 3 --out b-again"
    ]
    assert "FAIL" in rpmabench("compare", base, new, "--strict", status=1).stdout


def test_a_point_that_base_lacks_fails_by_name_and_a_new_one_does_not(tmp_path):
    base = result(tmp_path / "base")
    rpmabench("compare", base, result(tmp_path / "more", suite=["--sweep", "bs=4k,8k,64k"]))
    for path in first_point(base).glob("*/state.json"):
        path.write_text('{"state": "failed", "cause": "it broke"}')
    first = rows(base, result(tmp_path / "new"), status=1)[0]
    assert (first["verdict"], first["point"]) == ("missing", "apm pmem randwrite 4K 1x1")
    assert first["detail"] == "BASE has no usable value: failed: it broke"


def test_a_run_that_was_cut_short_fails(tmp_path):
    new = result(tmp_path / "new", 50, repeats=5)
    for repeat in new.glob("points/*/[345]"):
        shutil.rmtree(repeat)
    found = rows(result(tmp_path / "base", repeats=5), new, status=1)
    assert {row["detail"] for row in found} == {"NEW was cut short, at 2 of 5 repeats; resume it"}


def test_a_point_that_became_slow_and_unsteady_is_a_regression(tmp_path):
    def noisy(seed):
        random = np.random.default_rng(seed)
        return lambda *_: {"lat_mean_us": 5 * (1 + 0.015 * random.standard_normal())}

    base, new = (made_up.result(tmp_path / str(n), "ci", value=noisy(n), repeats=3) for n in (1, 2))
    slow = next(new.glob("points/apm-pmem-randwrite-4k-1x1-*"))
    edit_outputs(slow, lambda part, n: part["lat_ns"].update(mean=[15e3, 40e3, 100e3][n - 1]))
    first = rows(base, new, status=1)[0]
    assert (first["verdict"], first["new"]) == ("regression", [15, 40, 100])


@pytest.mark.parametrize("value", [0, float("nan"), float("inf")])
def test_values_that_are_no_measurement_fail(tmp_path, value):
    base, new = result(tmp_path / "base"), result(tmp_path / "new")
    edit_outputs(first_point(new), lambda part, _: part["lat_ns"].update(mean=value))
    assert rows(base, new, status=1)[0]["detail"] == "NEW did not measure it"
    rpmabench("report", new)
    edit_outputs(first_point(new), lambda part, _: part.update(iops=value))
    assert rows(base, new, status=1)[0]["verdict"] == "failed"


def test_damage_exits_2(tmp_path):
    base, new = result(tmp_path / "base"), result(tmp_path / "new")
    (first_point(new) / "1/client.out").write_text("")
    assert "1/client.out" in rpmabench("compare", base, new, status=2).stderr
    whole = json.loads((base / "run.json").read_text())
    for key in ("suite", "repeats", "hosts", "label", "pair"):
        (new / "run.json").write_text(json.dumps({k: v for k, v in whole.items() if k != key}))
        for command in (["compare", base, new], ["report", new]):
            error = rpmabench(*command, status=2).stderr
            assert error.endswith(f"lacks '{key}'; restore it, or run again\n")


def test_every_recorded_difference_is_listed(tmp_path):
    before = {"link_rate": "100 Gb/sec", "c_states": "C1", "turbo_disabled": "0"}
    before |= {"nic_numa_node": "0", "kernel_command_line": "quiet"}
    after = {key: f"not {value}" for key, value in before.items()}
    base = result(tmp_path / "base", hosts={"target": before})
    new = result(tmp_path / "new", hosts={"target": after}, tags={"commit": "abc"})
    for folder, count in ((base, 0), (new, 50000)):
        lines = f"before completer_retry_err=0\nafter completer_retry_err={count}\n"
        (first_point(folder) / "1/client.samples").write_text(lines)
    found = json.loads(rpmabench("compare", base, new, "--json").stdout)["differences"]
    expected = [f"target {key}: {value} -> not {value}" for key, value in before.items()]
    expected += ["retransmits in all: 0 -> 50,000", "tag commit: not recorded -> abc"]
    assert found == expected


def test_a_missing_point_fails_and_the_set_up_comes_first(tmp_path):
    new = result(tmp_path / "new", hosts={"target": {"kernel": "<b>|6.2"}}, label="<script>")
    shutil.rmtree(first_point(new))
    files = ["--markdown", tmp_path / "r.md", "--junit", tmp_path / "r.xml"]
    text = rpmabench("compare", result(tmp_path / "base"), new, *files, status=1).stdout
    assert text.startswith("Set-up differs: target kernel: 6.1 -> <b>|6.2\n")
    assert "\\<script\\>" in (tmp_path / "r.md").read_text()
    assert len(ElementTree.parse(tmp_path / "r.xml").findall("testcase/failure")) == 1
    assert rows(tmp_path / "base", new, status=1)[0]["verdict"] == "missing"


def test_emulated_against_real_is_refused(tmp_path):
    rpmabench("compare", result(tmp_path / "a"), result(tmp_path / "b", emulated=True), status=2)
