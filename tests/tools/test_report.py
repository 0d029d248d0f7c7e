# SPDX-License-Identifier: BSD-3-Clause
"""The report and the export, on results with known values."""

import csv
import io
import json
import re
from contextlib import redirect_stdout
from math import nan
from xml.etree import ElementTree

import pytest

import made_up
import modelled
from modelled import Load
from pages import open_page
from product import ROOT, rpmabench
from rpmabench.cli import report
from rpmabench.limits import judges_of
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import About
from rpmabench.model.pair import Pair, Target
from rpmabench.model.sizing import Question
from rpmabench.model.suite import Figure, FigureKind
from rpmabench.report.data import latency_log, reading
from rpmabench.report.data.figure import Cell, Line
from rpmabench.report.data.figure import Figure as Drawn
from rpmabench.report.drawing import extra_plots, main_plot, plots, timelines
from rpmabench.report.words import (
    description,
    findings,
    limit_findings,
    promises,
    set_up,
    tables,
    wire,
)
from rpmabench.results.folder import read_run

HOSTILE = "=1+1 <script>alert(1)</script> $x^$"
PHONE = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
SWEEP = ["--sweep", "bs=4k,64k", "--sweep", "method=apm,gpspm"]


def load(browser, *arguments):
    """In this process, which has loaded the libraries already."""
    with redirect_stdout(io.StringIO()) as printed:
        assert report.main(list(map(str, arguments))) == 0
    return open_page(browser, printed.getvalue().strip())


def table_cells(browser):
    rows = browser.execute_script(
        """return [...document.querySelectorAll('table.values tbody tr')].map(row => [
            row.closest('section').id,
            ...[...row.cells].map(cell => (cell.querySelector('span') ?? cell).firstChild.data)])"""
    )
    return {(figure.removeprefix("figure-"), name): cells for figure, name, *cells in rows}


@pytest.mark.slow
@pytest.mark.parametrize("axis", ["block_size", "threads"])
def test_published_values_come_out_equal(browser, tmp_path, axis):
    """Each axis has its own folder, as the two were published from separate runs."""
    with (ROOT / "jobs/reference/rpma-2022-02.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["axis"] == axis]
    arguments = ["report", "--only", ",".join({row["figure"] for row in rows})]
    suite = json.loads(rpmabench("run", *arguments, "--dry-run", "--json").stdout)["suite"]
    points = {
        (figure["id"], f"{series['family']} {series['variant']}".strip(), x): point
        for figure in suite["figures"]
        for series in figure["series"]
        for x, point in series["points"]
    }
    values, expected = {}, {}
    for row in rows:
        point = points[row["figure"], row["series"], int(row["x"])]
        values.setdefault(point, {})[row["metric"]] = float(row["value"])
        expected.setdefault((row["figure"], row["series"]), []).append(float(row["value"]))
    folder = made_up.result(
        tmp_path / "run", *arguments, value=lambda point, _: values.get(point, {})
    )
    text = load(browser, folder, "--reference")
    cells = table_cells(browser)
    assert len({figure for figure, _ in cells}) == {"block_size": 16, "threads": 4}[axis]
    for (figure, series), published in expected.items():
        for name in (series, f"{series} (published)"):
            assert [
                float(cell.replace(",", "")) for cell in cells[figure, name][: len(published)]
            ] == published
    assert "Intel" in text
    assert axis == "threads" or "3.58 µs against 3.32 µs to DRAM, 1.08 times" in text


@pytest.mark.slow
def test_hostile_text_damage_and_thin_samples(browser, tmp_path):
    suite = tmp_path / "suite.toml"
    suite.write_text(
        f"title = '{HOSTILE}'\n[axes.bs]\nvalues = [512, 1024]\n[series]\n'{HOSTILE}' = {{}}\n"
        f"[[figure]]\ntitle = '{HOSTILE}'\naxis = 'bs'\nmetrics = 'lat_p99.99_us'\n"
    )
    about = {"label": HOSTILE, "emulated": True, "end": None}
    folder = made_up.result(tmp_path / "run", suite, value=lambda *_: {"ios": 2000}, **about)
    damaged = next(folder.glob("points/*-1k-*/1/client.out"))
    damaged.write_text(damaged.read_text()[:300])
    text = load(browser, folder)
    assert browser.find_elements("tag name", "script") == []
    assert table_cells(browser) == {("1", HOSTILE): ["(12.0)", "–"]}
    assert all(
        words in text for words in (str(damaged.relative_to(folder)), "too few", "not ended")
    )
    drawing = (folder / "figures/figure-1.svg").read_text()
    assert "(emulated)" in drawing
    assert "&lt;script&gt;" in drawing
    assert (folder / "figures/figure-1.png").read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader(io.StringIO(rpmabench("export", folder).stdout)))
    assert [(row["label"], row["state"]) for row in rows] == [
        (f"'{HOSTILE}", "done"),
        (f"'{HOSTILE}", "unreadable"),
    ]


@pytest.mark.slow
def test_repeats_give_an_interval_and_folders_overlay(browser, tmp_path):
    def value(_, repeat):
        return {"lat_mean_us": 9 + repeat}

    folders = [made_up.result(tmp_path / name, *SWEEP, value=value, repeats=3) for name in "ab"]
    text = load(browser, *folders)
    assert re.search(r"method=gpspm \(b\) 11.0 ± 2.5", text)


@pytest.mark.slow
def test_two_runs_open_with_the_gate_and_their_tables_give_each_change(browser, tmp_path):
    """The later run is named first, and one of its twelve points is 40% slower."""

    def slower(point, noise):
        is_hit = point.method == "gpspm" and point.block_size_bytes == 4096
        return modelled.queue(point, noise * (1.4 if is_hit else 1))

    sweep = ["--sweep=bs=1k,2k,4k,8k,16k,32k", "--sweep=method=apm,gpspm"]
    about = {"repeats": 3, "noise": 0.002}
    base = modelled.result(tmp_path / "mon", *sweep, **about)
    about |= {"start": "2026-01-06T02:00:00+00:00", "facts": {"firmware": "16.35"}}
    load(browser, modelled.result(tmp_path / "tue", *sweep, model=slower, **about), base)
    gate = browser.find_element("class name", "gate").text
    assert gate.startswith("Fail: tue against mon: 3 regression, 33 ok")
    assert "firmware" in gate
    marked = [item.text for item in browser.find_elements("css selector", ".change.worse.strong")]
    assert len(marked) == 3
    change, low, high = map(float, re.fullmatch(r"(.*)% \((.*) to (.*)\)", marked[0]).groups())
    assert 0 < low < change < high
    assert change == pytest.approx(40, abs=1)
    assert len(browser.find_elements("class name", "change")) == 36


def test_sync_latency_is_drawn_where_a_job_has_it(tmp_path):
    run = read_run(modelled.result(tmp_path / "run", *SWEEP))
    assert "sync_lat_mean_us" not in reading.figures([run])[0].spec.metrics
    next(iter(run.measurements.values()))[0].values.update(sync_lat_mean_us=563, sync_ios=1000)
    (figure,) = reading.figures([run])
    assert drawn(figure).axes[-1].lines[0].get_ydata().tolist() == [563]
    assert tables.of_figures([figure])[0][-1].title == "mean sync latency, µs"


@pytest.mark.slow
def test_a_page_that_is_not_ours_is_kept(tmp_path):
    folder = made_up.result(tmp_path / "run", *SWEEP)
    (folder / "report.html").write_text("mine")
    rpmabench("report", folder, status=2)
    assert (folder / "report.html").read_text() == "mine"


def test_series_in_one_figure_differ_in_colour(tmp_path):
    figures = reading.figures([read_run(made_up.result(tmp_path / "run", "fabric"))])
    styles = plots.Styles(figures)
    four_paths, block = (
        {line.name: styles.of(figure, line)["color"] for line in figure.lines}
        for figure in figures[:2]
    )
    assert len(set(four_paths.values())) == 4
    assert block.items() <= four_paths.items()


def figures_of(*folders, question=None):
    return reading.figures([read_run(folder) for folder in folders], question)


def svg_texts(content):
    return [node.text for node in ElementTree.fromstring(content).findall(".//{*}text")]


def drawn(figure):
    return main_plot.draw(figure, description.sentence(figure), plots.Styles([figure]), {})


def legend_of(drawing):
    return [text.get_text().strip() for legend in drawing.legends for text in legend.texts]


def test_the_sentence_names_the_workload_and_the_memory_of_each_path(tmp_path):
    folder = modelled.result(tmp_path / "run", "fabric", "--quick")
    paths, block, *_ = figures_of(folder)
    assert description.sentence(paths) == (
        "The workload “synthetic SQL” (I/Os of 8 KiB, 50% reads), by direct access on the target, "
        "APM, GPSPM-RT and NVMe-oF, on Device DAX or File System DAX, with 1 or 2 threads at "
        "depth 1."
    )
    assert description.memory_note(paths).endswith("on Device DAX; NVMe-oF on File System DAX.")
    assert description.memory_note(block) == ""
    assert findings.verdicts(paths)[-1].endswith("but on other memory.")
    direct, apm, *_ = (text for text in promises.of_figure(paths) if "Durability" in text)
    assert direct.endswith("is established. The memory's persistence is read from the hardware.")
    assert "not established: DDIO is declared off" in apm
    assert any(text.endswith("is claimed by the device.") for text in promises.of_figure(block))


def test_the_sentence_follows_the_job_file_and_not_the_plan(tmp_path):
    (tmp_path / "own.fio").write_text(
        "[client]\nioengine=librpma_gpspm_client\nrw=write\nbs=64k\niodepth=4\nflush=none\n"
    )
    (figure,) = figures_of(modelled.result(tmp_path / "run", "--client", str(tmp_path / "own.fio")))
    assert [line.name for line in figure.lines] == ["GPSPM-RT"]
    assert description.sentence(figure) == (
        "Sequential writes of 64 KiB, by GPSPM-RT, on Device DAX, with 1 thread at depth 4."
    )
    assert promises.of_figure(figure)[0].startswith("A write completes when sent, and is never")


def test_a_figure_of_dram_never_says_durable(tmp_path):
    remote = modelled.result(tmp_path / "remote", *SWEEP, "--set", "memory=dram")
    local = modelled.result(tmp_path / "local", "memory", "--quick", "--only=store-dram,stream")
    stores, stream = figures_of(local)
    for figure in (*figures_of(remote), stores):
        words = [description.sentence(figure), figure.spec.note]
        text = " ".join([*words, *promises.of_figure(figure)])
        assert "durab" not in text.lower()
        assert promises.VOLATILE in text
    assert "too small for STREAM's rules" in legend_of(drawn(stream))


def test_the_caption_parts_what_was_asked_from_what_is_known(tmp_path):
    (figure,) = figures_of(modelled.result(tmp_path / "run", *SWEEP))
    asked, apm, gpspm = promises.of_figure(figure)
    assert asked.startswith("The job asks that each write be durable when it completes")
    assert apm.startswith("method=apm: Durability is not established: DDIO is declared off")
    assert gpspm.startswith("method=gpspm: Durability is established.")
    assert "durab" not in description.sentence(figure)


def test_one_place_gets_bars_and_one_table(tmp_path):
    (figure,) = figures_of(modelled.result(tmp_path / "run", "demo", "--quick"))
    latency, _ = drawn(figure).axes
    means_us = [line.cells["lat_mean_us"][4096].mean for line in figure.lines]
    assert [bar.get_width() for bar in latency.patches] == means_us
    assert [text.get_text() for text in latency.get_yticklabels()][2:] == [
        "APM",
        "GPSPM-RT",
        "GPSPM",
    ]
    (table,), _ = tables.of_figures([figure])
    assert table.columns == ["mean latency, µs", "bandwidth, Gb/s"]


@pytest.mark.slow
def test_hosts_are_named_only_on_request(browser, tmp_path):
    facts = {"hostname": "pmem7.lab.example", "gid": "fe80:0000:0000:0000:9803:9bff:fe03:1a2b"}
    folder = modelled.result(tmp_path / "run", "--sweep=bs=4k", facts=facts)
    (here,) = folder.glob("points/*/1")
    assert "127.0.0.1" in (here / "client.fio").read_text()
    private = ("pmem7", "9803:9bff", "127.0.0.1")
    text = load(browser, folder)
    assert not [word for word in private if word in browser.page_source]
    assert "CPU Xeon Gold 6252; cores in a socket: 24" in text
    assert "Link RoCE, 100 Gb" in text
    assert "has.nvme_rdma" not in text
    assert "has.nvme_rdma" in browser.page_source
    load(browser, folder, "--show-hosts")
    assert all(word in browser.page_source for word in private)


def test_a_figure_says_what_limits_it_and_draws_the_ceiling(tmp_path):
    """The model fills a link of 50 Gb/s, as far as the headers let it, from a depth of 4."""

    def model(point, _):
        iops = min(point.iodepth * 1e6 / 30, 46e9 / 8 / point.block_size_bytes)
        return Load(iops, 1e6 * point.iodepth / iops, 0)

    asked = ["--sweep=iodepth=1,2,4,8", "--set=bs=64k"]
    facts = {"link_rate": "50 Gb/sec (2X EDR)", "rdma_mtu": "4096"}
    run = read_run(modelled.result(tmp_path / "run", *asked, model=model, facts=facts))
    (figure,) = reading.figures([run])
    limited = limit_findings.of_figure(figure, judges_of([run]))
    (table,) = limit_findings.summary(figure, limited)
    assert [[limit, where, advice] for limit, where, _, advice in table.rows] == [
        [
            "the number of I/Os in flight",
            "depth 2",
            "set iodepth=4, which gave 1.32 times the rate in this run",
        ],
        ["the link", "depth 4 and depth 8", "use a faster link, or a second one"],
    ]
    limit_findings.put_in_cells(limited)
    link = next(x for x in drawn(figure).axes[2].lines if x.get_label() == "ceiling: the link")
    assert link.get_xdata().tolist() == [1, 4, 8]
    assert all(46 < gbit_s < 50 for gbit_s in link.get_ydata())


def timed(point, _):
    """A read takes 3 µs on the wire, a flush 1 or 4 µs, a wake-up 6 µs, and fio 0.25 µs."""
    if point.tool != "fio":
        return Load(300_000, 2.9 / 0.9, 0)
    flush_us = 0 if point.readwrite == "randread" else {"apm": 1, "gpspm": 4}[point.method]
    wake_up_us = 6 if point.busy_wait_polling == "0" else 0
    stalls_us = dict.fromkeys(range(1, 60, 3), 5000) if wake_up_us else {}
    us = 3 + flush_us + wake_up_us + 0.25
    return Load(1e6 / us, us - 0.1, 0.1, 40, tool_us=0.25, stalls_us=stalls_us)


@pytest.mark.slow
def test_wire_latency_the_parts_of_a_write_and_each_second(browser, tmp_path):
    asked = ["demo", "--quick", "--set=runtime=24"]
    folder = modelled.result(tmp_path / "run", *asked, model=timed)
    text = load(browser, folder)
    assert "Without fio's share it takes 3.00 µs, 1.03 times as long." in text
    assert "APM 3.00 µs 1.00 µs – 0.250 µs 4.25 µs" in text
    assert "GPSPM 3.00 µs 4.00 µs 6.00 µs 0.250 µs 13.2 µs" in text
    assert re.search(r"\nib_read_lat 2.90 µs –.*\nrpma_read\(\) 3.00 µs 3.25 µs", text)
    assert re.findall(r"(\S+): a stall of about 5.1 ms comes every 3 s \(8 times", text) == [
        "GPSPM"
    ]
    drawing = svg_texts((folder / "figures/figure-1-seconds.svg").read_bytes())
    assert {"p50", "p99", "periodic stall", "CPU of target"} <= {
        own.strip() for own in drawing if own
    }


@pytest.mark.slow
def test_a_few_timed_ios_give_no_wire_latency(tmp_path):
    run = read_run(modelled.result(tmp_path / "run", "demo", "--quick", model=timed))
    assert list(wire.durable_write(run))
    for point in run.points:
        run.done(point)[0].values["wire_ios"] = 5
    assert [*wire.durable_write(run), *wire.beside_fio(reading.figures([run])[0])] == []
    assert "fio's share" not in str(list(findings.overhead(run)))


def test_the_set_up_is_in_words_and_loses_no_fact():
    facts = {"pcie.speed_gt_s": "8", "pcie.width": "8", "pcie.max_speed_gt_s": "16"}
    facts |= {"pcie.max_width": "16", "turbo_disabled": "1", "dram_kib": "196608000"}
    facts |= {"mitigation.mds": "Not affected", "mitigation.l1tf": "Mitigation: PTE Inversion"}
    target = Target(name="target", ssh="", bios={"Power policy": "Performance"})
    pair = Pair(label="", targets=(target,), initiators=())
    hosts = {"target": HostFacts.of(facts | {"of_a_later_version": "7"})}
    found = set_up.of_run(About(label="", suite=None, pair=pair, hosts=hosts))
    assert {title: dict(rows) for title, rows in found.groups.items()} == {
        "CPU settings": {"Turbo": ["off"], "CPU vulnerabilities": ["1 mitigated, 1 not affected"]},
        "Memory": {"DRAM": ["188 GiB"]},
        "Network": {"PCIe": ["8 GT/s x8, the card can do 16 GT/s x16"]},
        "Declared in the pair file, and not checked": {"Power policy": ["Performance"]},
    }
    assert [*dict(found.rest)] == ["mitigation.l1tf", "mitigation.mds", "of_a_later_version"]


@pytest.mark.slow
def test_the_json_of_mem_gets_a_report_beside_it(browser, tmp_path):
    printed = rpmabench("mem", "latency", "--size=64K", "--time=0.01", "--json").stdout
    (tmp_path / "idle.json").write_text(printed)
    assert "dependent random loads" in load(browser, tmp_path / "idle.json")
    (shown, *_), *_ = table_cells(browser).values()
    assert float(shown) == pytest.approx(json.loads(printed)["results"][0]["latency_ns"], rel=0.01)
    assert (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_a_missed_rate_is_marked_wherever_it_appears(tmp_path):
    folder = modelled.result(tmp_path / "run", "dirth", "--quick", "--set", "rate_iops=10m")
    steady, demand = figures = figures_of(folder)
    assert findings.verdicts(steady)[0].endswith("(missed its rate).")
    assert findings.answers(figures[0].lines[0].run, figures) == []
    assert any("less than the rate" in note for note in tables.of_figures([demand])[1])
    extras, _ = extra_plots.draw(demand, plots.Styles(figures))
    assert "missed its rate" in legend_of(drawn(demand))
    assert "missed its rate" in legend_of(extras["curve"])
    assert "(missed its rate)" in extras["histograms"].axes[0].get_title("left")


def test_histograms_and_the_demand_curve(tmp_path):
    def model(point, _):
        return Load(1000 * point.threads * point.iodepth, 100 * point.iodepth, 10)

    folder = modelled.result(tmp_path / "run", "dirth", "--quick", "--only=demand", model=model)
    figures = figures_of(folder)
    extras, _ = extra_plots.draw(figures[0], plots.Styles(figures))
    labels = {text.get_text() for text in extras["curve"].axes[0].texts}
    assert {"1×1, lowest", "1×32, middle", "2×32, highest", "2×4"} <= labels
    lowest = next(item.first for item in figures[0].measured() if item.mean("iops") == 1000)
    bars, _, _, overlay, *_ = extras["histograms"].axes
    cumulative, mean, maximum = overlay.lines
    assert cumulative.get_ydata()[[0, -1]] == pytest.approx([0, 100])
    assert bars.patches[0].get_data().values.sum() == pytest.approx(100)
    assert (mean.get_xdata()[0], maximum.get_xdata()[0]) == (110, lowest.values["lat_max_us"])
    assert "1,000 IOPS, mean 110 µs" in bars.get_title("left")


@pytest.mark.parametrize(
    ("means_us", "title", "texts"),
    [
        ([121_381, 9510.46], "mean latency, ms", ["121", "9.51"]),
        ([4.567, 5120.51], "mean latency, µs", ["4.57", "5,121"]),
        ([480, 1250], "mean latency, ms", ["0.480", "1.25"]),
        ([4.567, 2_100_000], "mean latency", ["4.57 µs", "2.10 s"]),
    ],
)
def test_units_suit_the_values(means_us, title, texts):
    spec = Figure("1", "", "", FigureKind.LINES, ("lat_mean_us",), "threads", ())
    cells = {x: Cell(us) for x, us in enumerate(means_us)}
    line = Line("", "", "", 0, {"lat_mean_us": cells})
    (table,), _ = tables.of_figures([Drawn(spec, "1", [line])])
    assert (table.title, [cell.text for cell in table.rows[0].cells]) == (title, texts)


@pytest.mark.slow
def test_twenty_series_have_their_own_look_and_a_whole_legend(tmp_path):
    sweep = ["--sweep=bs=4k,8k", "--sweep=iodepth=1,2,4,8,16", "--sweep=rwmixread=10,20,30,40"]
    folder = made_up.result(tmp_path / "run", *sweep, label="a label of a rather long sort")
    for figure in (figures_of(folder)[0], figures_of(folder, folder)[0]):
        drawing = drawn(figure)
        files = plots.render(drawing)
        assert len(set(legend_of(drawing))) == len(figure.lines) >= 20
        looks = {str(plots.Styles([figure]).of(figure, line)) for line in figure.lines}
        assert len(looks) == len(figure.lines)
        box = drawing.legends[0].get_window_extent()
        assert drawing.bbox.contains(*box.min)
        assert drawing.bbox.contains(*box.max)
        assert box.y1 <= drawing.axes[-1].get_tightbbox().y0
    assert "By bs" in svg_texts(files["svg"])
    on_the_page = svg_texts(plots.without_heading(drawing, files["svg"], emulated=True))
    assert ("By bs" in on_the_page, "emulated" in on_the_page) == (False, True)


@pytest.mark.slow
def test_folders_with_one_label_get_one_banner_and_their_own_names(browser, tmp_path):
    about = {"label": "nightly", "emulated": True}
    folders = [made_up.result(tmp_path / name, "--sweep=bs=4k", **about) for name in ("mon", "tue")]
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    try:
        load(browser, *folders)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert len(browser.find_elements("class name", "banner")) == 1
    assert {name for _, name in table_cells(browser)} == {"APM (mon)", "APM (tue)"}


@pytest.mark.slow
def test_a_ladder_draws_the_percentile_and_the_budget_that_were_asked(tmp_path):
    folder = modelled.result(tmp_path / "run", "capacity", "--quick", "--set=runtime=60")
    (figure,) = figures_of(folder, question=Question(budget_us=20, percentile=99.9))
    assert figure.spec.metrics == ("lat_p99.9_us", "clat_p99.9_us", "iops", "target_cpu_pct")
    budget = drawn(figure).axes[0].lines[-1]
    assert (budget.get_label(), budget.get_ydata()[0]) == ("the budget, 20 µs", 20)


@pytest.mark.slow
def test_what_order_and_a_quorum_cost(tmp_path):
    def model(point, _):
        waits = point.cpu_load_pct and not point.quorum
        order_us = 5 if point.method == "aof" and point.commit == "tail" else 0
        return Load(10_000, 10 + order_us + 90 * bool(waits), 0)

    def answers(*arguments):
        figures = figures_of(modelled.result(tmp_path / arguments[0], *arguments, model=model))
        found = findings.answers(figures[0].lines[0].run, figures)
        return description.sentence(figures[0]), dict(found)

    sentence, found = answers("log", "--quick", "--only=hw-size")
    assert "by APM (committed by a tail" in sentence
    assert "APM write takes 10.0 µs" in found["What does order cost?"]
    assert "a tail pointer 15.0 µs (1.50 times)" in found["What does order cost?"]
    sentence, found = answers("replicate", "--quick", "--only=slow")
    assert "to 3 targets, of which 2 or 3 must answer" in sentence
    assert "the CPUs of 1 target loaded to 0% or 100%" in sentence
    two, three = found["What does a slow target do?"].split("quorum=3")
    assert "p99 10.0 µs → 10.0 µs (1.00 times)" in two
    assert "median 10.0 µs → 100 µs (10.00 times)" in three


def test_latency_over_time(tmp_path):
    """Two threads, with a stall from 0.2 s to 0.4 s."""
    asked = ["--sweep=threads=2", "--set=latency_log=100ms"]
    folder = modelled.result(tmp_path / "run", *asked)
    (here,) = folder.glob("points/*/1")
    assert "write_lat_log=latency\nlog_avg_msec=100\n" in (here / "client.fio").read_text()
    for thread, ns in ((1, 4000), (2, 6000)):
        rows = f"100, {ns}, 1, 0, 0\n201, {ns}, 1, 0, 0\n400, {ns * 1000}, 1, 0, 0\n"
        (here / f"latency_lat.{thread}.log").write_text(rows)
    (here / "latency_clat.1.log").write_text("100, 1, 1, 0, 0\n")
    (figure,) = figures_of(folder)
    extras, problems = extra_plots.draw(figure, plots.Styles([figure]))
    axes = extras["time"].axes[0]
    (p50_us, edges_s, _), (p99_us, *_) = (steps.get_data() for steps in axes.patches)
    assert list(edges_s) == pytest.approx([0, 0.1, 0.2, 0.3, 0.4, 0.5])
    assert list(p50_us) == pytest.approx([nan, 4, 4, nan, 4000], nan_ok=True)
    assert list(p99_us) == pytest.approx([nan, 6, 6, nan, 6000], nan_ok=True)
    assert axes.get_title("left").endswith("writes, the mean of each 100 ms")
    assert problems == []
    with (here / "client.fio").open("a") as file:
        file.write("log_max_value=1\n")
    assert list(latency_log.read(here)) == ["writes, the highest of each 100 ms"]
    (here / "latency_lat.2.log").write_text("100, 4000, 1\n200, 4")
    extras, (problem,) = extra_plots.draw(figure, plots.Styles([figure]))
    assert "time" not in extras
    assert "latency_lat.2.log is not a latency log" in problem


@pytest.mark.full
@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("jobs/suites/*.toml")))
def test_every_shipped_suite_says_what_it_measured(browser, tmp_path, name):
    load(browser, modelled.result(tmp_path / "run", name, "--quick"))
    sentences = [item.text for item in browser.find_elements("class name", "sentence")]
    assert sentences
    assert all(re.search(r"with [\d to,r]+ thread", text) for text in sentences)
    assert not {name for _, name in table_cells(browser)} & {"", "All", "measured"}


def test_a_failover_opens_with_its_cost_and_has_a_timeline(tmp_path):
    folder = modelled.result(tmp_path / "run", "failover", "--quick", "--only=loss,open")
    loss, _ = figures = figures_of(folder)
    (question, cost), (_, opening), *_ = findings.answers(loss.lines[0].run, figures)
    assert question == "What does a lost target cost?"
    worst, shortest, catching_up = cost.split("\n")
    assert worst.startswith(
        "Commits paused for at most 2.00 ms: GPSPM quorum=2, when a server fell"
    )
    assert re.search(r"the p99 was .* before, .* during and .* after", worst)
    assert shortest == "The shortest pause of 6 faults was 400 µs."
    assert catching_up.endswith("within 1.50 s.")
    assert "checksum: 1.21 ms at size 1M and 1.84 ms at size 4M." in opening
    strip, latency, *_ = timelines.draw(loss)["timeline-1"].axes
    names = [text.get_text() for text in strip.get_yticklabels()]
    assert (names[0], names[-1]) == ("target3: the fault begins", "target3: counts again")
    assert [line.get_xdata()[0] for line in latency.lines] == [6, 6.02, 9, 9.3, 10.8]
    highest = [column.nonzero()[0].max() for column in latency.collections[0].get_array().T]
    assert highest.index(max(highest)) == 6


def test_a_loss_that_was_not_planned_is_named(tmp_path):
    folder = modelled.result(tmp_path / "run", "--sweep=quorum=2", "--set=targets=3")
    (here,) = folder.glob("points/*/1")
    (here / "client.samples").write_text("member 2500 2 lost\n")
    (figure,) = figures_of(folder)
    assert findings.verdicts(figure)[0].endswith("The client set aside target2 at 2.5 s.")
    assert any("was not meant to be" in note for note in tables.of_figures([figure])[1])
