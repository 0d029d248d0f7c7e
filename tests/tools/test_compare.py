"""The gate passes only what it has checked."""

import json
import shlex
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import made_up
import made_up_nights
import modelled
from product import ROOT, rpmabench
from rpmabench.cli import ab
from rpmabench.compare import forms, gate, thresholds
from rpmabench.history import changes
from rpmabench.history.nights import Nights, read
from rpmabench.model.sizing import Question
from rpmabench.results import any_folder

SWEEP = ["--sweep", "bs=4k,64k"]


def result(folder, latency=5.0, repeats=3, suite=SWEEP, **about):
    def value(_, repeat):
        return {"lat_mean_us": latency + repeat / 1000}

    return made_up.result(folder, *suite, value=value, repeats=repeats, **about)


def rows(*arguments, status):
    return json.loads(rpmabench("compare", *arguments, "--json", status=status).stdout)[
        "comparisons"
    ]


def outcome_of(base, new):
    return gate.of_runs(any_folder.read(base), any_folder.read(new), Question())


def edit_outputs(point, change):
    for path in point.glob("*/client.out"):
        document = json.loads("{" + path.read_text().partition("{")[2])
        change(document["jobs"][0]["write"], int(path.parent.name))
        path.write_text(json.dumps(document))


def first_point(folder):
    return min((folder / "points").iterdir())


@pytest.mark.slow
def test_a_change_must_be_both_significant_and_large(tmp_path):
    base, new = result(tmp_path / "base"), result(tmp_path / "new", 5.15)
    text = rpmabench("compare", base, new).stdout
    assert "These two runs can show no slowdown under 15%.\nPASS: new against base: 6 ok" in text
    rpmabench("compare", base, new, "--threshold", "iops=2", "--strict", status=1)
    assert "improvement" in rpmabench("compare", new, base, "--threshold", "2").stdout


@pytest.mark.slow
def test_one_repeat_of_two_points_shows_no_noise_and_is_left_to_ab(tmp_path):
    base, new = result(tmp_path / "a", repeats=1), result(tmp_path / "b", 10, 1)
    text = rpmabench("compare", base, new).stdout
    assert "noise could hide up to 200%" in text
    assert "rpmabench ab" in text
    assert "FAIL" in rpmabench("compare", base, new, "--strict", status=1).stdout


@pytest.mark.slow
def test_a_point_that_base_lacks_fails_by_name_and_a_new_one_does_not(tmp_path):
    base = result(tmp_path / "base")
    rpmabench("compare", base, result(tmp_path / "more", suite=["--sweep", "bs=4k,8k,64k"]))
    for path in first_point(base).glob("*/state.json"):
        path.write_text('{"state": "failed", "cause": "it broke"}')
    first = rows(base, result(tmp_path / "new"), status=1)[0]
    assert (first["verdict"], first["point"]) == ("missing", "apm pmem randwrite 4K 1x1")
    assert first["detail"] == "BASE has no usable value: failed: it broke"


@pytest.mark.slow
def test_a_run_that_was_cut_short_fails(tmp_path):
    new = result(tmp_path / "new", 50, repeats=5)
    for repeat in new.glob("points/*/[345]"):
        shutil.rmtree(repeat)
    found = rows(result(tmp_path / "base", repeats=5), new, status=1)
    assert {row["detail"] for row in found} == {"NEW was cut short, at 2 of 5 repeats; resume it"}


@pytest.mark.slow
def test_a_point_that_became_slow_and_unsteady_is_a_regression(tmp_path):
    def noisy(seed):
        random = np.random.default_rng(seed)
        return lambda *_: {"lat_mean_us": 5 * (1 + 0.015 * random.standard_normal())}

    base, new = (made_up.result(tmp_path / str(n), "ci", value=noisy(n), repeats=3) for n in (1, 2))
    slow = next(new.glob("points/apm-pmem-randwrite-4k-1x1-*"))
    edit_outputs(slow, lambda part, n: part["lat_ns"].update(mean=[15e3, 40e3, 100e3][n - 1]))
    first = rows(base, new, status=1)[0]
    assert (first["verdict"], first["new"]) == ("regression", [15, 40, 100])


@pytest.mark.slow
@pytest.mark.parametrize("value", [0, float("nan"), float("inf")])
def test_values_that_are_no_measurement_fail(tmp_path, value):
    base, new = result(tmp_path / "base"), result(tmp_path / "new")
    edit_outputs(first_point(new), lambda part, _: part["lat_ns"].update(mean=value))
    assert rows(base, new, status=1)[0]["detail"] == "NEW did not measure it"
    rpmabench("report", new)
    edit_outputs(first_point(new), lambda part, _: part.update(iops=value))
    assert rows(base, new, status=1)[0]["verdict"] == "failed"


@pytest.mark.slow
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


@pytest.mark.slow
def test_every_recorded_difference_is_listed(tmp_path):
    before = {"link_rate": "100 Gb/sec", "c_states": "C1", "turbo_disabled": "0"}
    before |= {"nic_numa_node": "0"}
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


@pytest.mark.slow
def test_a_missing_point_fails_and_the_set_up_comes_first(tmp_path):
    new = result(tmp_path / "new", hosts={"target": {"kernel": "<b>|6.2"}}, label="<script>")
    shutil.rmtree(first_point(new))
    files = ["--markdown", tmp_path / "r.md", "--junit", tmp_path / "r.xml"]
    text = rpmabench("compare", result(tmp_path / "base"), new, *files, status=1).stdout
    assert text.startswith("Set-up differs: target kernel: 6.1 -> <b>|6.2\n")
    assert "\\<script\\>" in (tmp_path / "r.md").read_text()
    assert len(ElementTree.parse(tmp_path / "r.xml").findall("testcase/failure")) == 1
    assert rows(tmp_path / "base", new, status=1)[0]["verdict"] == "missing"


@pytest.mark.slow
def test_emulated_against_real_is_refused(tmp_path):
    rpmabench("compare", result(tmp_path / "a"), result(tmp_path / "b", emulated=True), status=2)


def test_an_odd_repeat_is_named_and_the_rest_are_judged():
    case = made_up_nights.CASES / "gate-odd-repeat"
    outcome = outcome_of(case / "base", case / "new")
    row = next(row for row in outcome.rows if row.metric == "lat_mean_us")
    assert (row.verdict, outcome.exit_status) == ("regression", 1)
    assert forms.cells(row)[3:6] == ["100.22", "120.14", "+19.9%"]
    assert row.caveats == ["BASE's repeat 1 is odd at 249.56, and is left out"]


@pytest.mark.slow
def test_what_two_runs_cannot_tell_is_left_to_ab_and_no_repeat_is_added(tmp_path):
    suite = ["--sweep", "bs=1k,2k,4k,8k,16k,32k"]
    shifts = dict(zip([1, 2, 4, 8, 16, 32], [1.09, 0.96, 1.03, 0.99, 1.05, 0.93], strict=True))

    def shifted(point, repeat):
        size_kib = int(point.split("-")[3].rstrip("k"))
        return {"lat_mean_us": 5 * shifts[size_kib] + repeat / 1000}

    about = {"label": "tonight", "command": ["rpmabench", "run", *suite, "--pair=lab.toml"]}
    base = result(tmp_path / "base", suite=suite, **about)
    new = made_up.result(tmp_path / "new", *suite, value=shifted, repeats=3, **about)
    outcome = outcome_of(base, new)
    assert outcome.summary.startswith("INCONCLUSIVE: new against base: ")
    assert "noise could hide up to" in outcome.worst_first[0].detail
    _, advice = outcome.advice
    assert advice.command.startswith("rpmabench ab --sweep bs=1k,")
    options = ab.parser().parse_args(shlex.split(advice.command)[2:])
    assert options.a_pair != options.b_pair


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_sixfold_slowdown_of_fdatasync_fails(tmp_path, repeats):
    for side, factor in (("base", 1), ("new", 6)):
        (tmp_path / side).mkdir()
        for repeat in range(repeats):
            source = next((ROOT / "tests/data/fio/sync-latency").glob("*.json"))
            output = json.loads(source.read_text()) | {"timestamp": repeat, "timestamp_ms": repeat}
            output["jobs"][0]["sync"]["lat_ns"]["mean"] *= factor + repeat / 100
            (tmp_path / side / f"{repeat}.json").write_text(json.dumps(output, indent=1))
    first = outcome_of(tmp_path / "base", tmp_path / "new").worst_first[0]
    assert (first.verdict, first.metric) == ("regression", "sync_lat_mean_us")


@pytest.mark.slow
def test_sync_latency_is_compared_though_the_suite_does_not_draw_it(tmp_path):
    for side, mean_ns in (("base", 1e5), ("new", 6e5)):
        for path in result(tmp_path / side).glob("points/*/*/client.out"):
            output = json.loads("{" + path.read_text().partition("{")[2])
            output["jobs"][0]["sync"] = {"total_ios": 99, "lat_ns": {"mean": mean_ns, "N": 99}}
            path.write_text(json.dumps(output))
    found = outcome_of(tmp_path / "base", tmp_path / "new").rows
    assert {row.metric for row in found if row.verdict == "regression"} == {"sync_lat_mean_us"}


def test_a_sweep_of_mem_is_compared_by_its_own_rates(tmp_path):
    base = modelled.result(tmp_path / "base", "--sweep", "threads=1,2", "--set=tool=mem", repeats=3)
    stored = json.loads((base / "run.json").read_text())
    # As release 0.2 stored it.
    stored["suite"]["figures"][0]["metrics"] = ["lat_mean_us", "iops", "bw_gbit_s"]
    (base / "run.json").write_text(json.dumps(stored))
    new = shutil.copytree(base, tmp_path / "new")
    for path in first_point(new).glob("*/client.out"):
        path.write_text('{"results": [{"store_gb_s": 0.1}]}')
    found = [(row.metric, row.verdict) for row in outcome_of(base, new).rows]
    assert found == [("store_gb_s", "regression"), ("store_gb_s", "ok")]


@pytest.mark.slow
def test_a_changed_limit_is_named(tmp_path):
    base = made_up_nights.in_a_slot(tmp_path / "base", 16, 96, repeats=3)
    new = made_up_nights.in_a_slot(tmp_path / "new", 4, 27, repeats=3)
    first = outcome_of(base, new).worst_first[0]
    assert first.verdict == "regression"
    assert "its limit was the link, and is now PCIe" in first.caveats


@pytest.mark.slow
def test_hosts_are_named_only_on_request(tmp_path):
    base, new = (result(tmp_path / n, hosts={"target": {"hostname": f"{n}-box"}}) for n in "xy")
    assert "target hostname: changed" in rpmabench("compare", base, new).stdout
    assert "x-box -> y-box" in rpmabench("compare", base, new, "--show-hosts").stdout


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """They differ by 1%. Night 7 failed altogether, 4k is 20% slower on night 8, and 9 is odd."""
    folder, random = tmp_path_factory.mktemp("nights"), np.random.default_rng(1)
    suite = made_up_nights.suite_of(*SWEEP)
    for number in range(10):
        levels = {point: 5 * random.normal(1, 0.01) for point in suite["points"]}
        for point in levels:
            levels[point] *= {7: 0, 8: 1.2 if "-4k-" in point else 1, 9: 3}.get(number, 1)
        made_up_nights.night(folder / f"n{number}", number, suite, levels.get)
    (folder / "n2/run.json").write_text("{")
    (folder / "notes").mkdir()
    shutil.copytree(folder / "n8", folder / "a-copy")
    return folder


@pytest.mark.slow
def test_a_folder_of_runs_is_a_base_of_the_nights_before_new(nights):
    done = rpmabench("compare", nights, nights / "n8", "--json", status=1)
    found = json.loads(done.stdout)["comparisons"]
    failing = [row for row in found if row["verdict"] not in ("ok", "inconclusive")]
    assert {(row["point"].split()[3], row["verdict"]) for row in failing} == {("4K", "regression")}
    assert {len(row["base"]) for row in found} == {6}
    assert "n2/run.json is damaged" in done.stderr
    assert "notes" in done.stderr
    assert "began before" in rpmabench("compare", nights, nights / "n0", status=2).stderr


def test_a_few_nights_are_judged_by_the_middle_one(nights):
    runs = [any_folder.read(nights / name) for name in ("n0", "n9", "n1", "n8")]
    first = gate.of_nights(runs[:-1], runs[-1], Question(), thresholds.read()).worst_first[0]
    assert first.change_pct == pytest.approx(20, abs=4)
    assert "under 5 nights have it, so the base is the middle one" in first.caveats


@pytest.mark.slow
def test_nights_of_plain_fio_are_named_one_by_one(tmp_path):
    folders = made_up_nights.plain_nights(tmp_path, [5, 5.05, 4.97, 5.02, 4.95, 5.01, 6])
    text = rpmabench("compare", *folders, status=1).stdout
    assert "FAIL: 006 against 6 nights, 000 to 005" in text


@pytest.mark.slow
def test_shortened_points_match_full_ones_and_added_rungs_are_left_out(tmp_path):
    def carried(point, _):
        return modelled.Load(min(point.offered_iops, 30_000), 10, 0)

    def run_of(rates):
        sweep = ["--sweep", f"offered_iops={rates}", "--set", "runtime=2"]
        return modelled.result(tmp_path / rates, *sweep, model=carried)

    full, fitted = run_of("10k,20k,40k"), run_of("10k,20k,28k,40k")
    stored = json.loads((fitted / "run.json").read_text())
    stored["suite"]["added"] = [name for name in stored["suite"]["points"] if "-28000-" in name]
    (fitted / "run.json").write_text(json.dumps(stored))
    for path in fitted.glob("points/*/1/state.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"allowed_s": 1.5}))
    assert len(stored["suite"]["added"]) == 1
    outcome = outcome_of(fitted, full)
    assert ({row.verdict for row in outcome.rows}, outcome.differences) == ({"ok"}, [])
    history = changes.history_of(Nights(read([fitted]).in_order * 5 + read([full]).in_order, []), 2)
    assert history.setbacks == []
    assert {len(series.measured) for series in history.series} == {6}
