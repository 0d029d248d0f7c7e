"""A result describes what ran, and calls durable only what its final job file makes so."""

import configparser
import json
import random
from pathlib import Path

import pytest

from product import FORMAT_1, rpmabench, run
from rpmabench.cli import export
from rpmabench.drivers import driver_of
from rpmabench.drivers.base import Unavailable
from rpmabench.hosts import steps
from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import About, Measurement, Run, State
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.model.suite import Suite
from rpmabench.results import folder
from rpmabench.suite import pair_file
from rpmabench.suite.settings import SettingsReader
from stand_in import FACTS, WRITES, StandInPair

HEAD = "[global]\nioengine=librpma_${method}_client\nserverip=${serverip}\nthread\n"
BLOCK_HEAD = "[global]\nioengine=${ioengine}\nfilename=${filename}\nsize=${size}\n"
FABRIC = {"has.nvme": "yes", "has.nvme_rdma": "yes", "has.nvmet_rdma": "yes"}


def exported(tmp_path, settings, facts=None, ddio="switch", output=None):
    """Plans a point, gives it real output, and reads it back. Returns its row and its job files."""
    (tmp_path / "pair.toml").write_text(
        (FORMAT_1 / "pair.toml").read_text().replace('"switch"', f'"{ddio}"')
    )
    pair = pair_file.load(str(tmp_path / "pair.toml"))
    host = HostFacts.of({k: v for k, v in (FACTS | FABRIC | (facts or {})).items() if v})
    rig = Rig(pair, {"target": host, "initiator": host})
    given = Point(SettingsReader().read(settings, "", tmp_path))
    point = driver_of(given).complete(given, "")
    prepared = steps.Planner(rig, tmp_path, 1).prepare("p", point)
    files = {name: text for side in prepared.step.sides for name, text in side.files.items()}
    (tmp_path / "server.fio").unlink(missing_ok=True)
    for name, text in (files | {"client.out": output or WRITES.read_text()}).items():
        (tmp_path / name).write_text(text)
    suite = Suite("", "", False, (), {"p": point})
    about = About(label="", suite=suite, emulated=False, pair=pair, hosts=rig.facts)
    bare = Measurement(repeat=1, state=State.DONE, ran=point, conditions=prepared.conditions)
    measurement = folder.with_output(bare, tmp_path, "", about)
    return export.rows_of(Run(tmp_path, about, {"p": [measurement]}))[0], files


def template(tmp_path, lines, head=HEAD):
    (tmp_path / "mine.txt").write_text(f"{head}[job]\n{lines}\n")
    return {"template": "mine.txt"}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            "rw=write\nbs=64k\niodepth=4",
            {"readwrite": "write", "block_size_bytes": 65536, "iodepth": 4},
        ),
        ("readwrite=randwrite\nblocksize=4KiB ; so 4000", {"block_size_bytes": 4000}),
        ("rw=write\nbssplit=4k/50:8k/50", {"block_size_bytes": None, "bssplit": "4k/50:8k/50"}),
        ("rw=write\niodepth=32\nsync=1", {"iodepth": 1, "sync": 1}),
        ("rw=write\nnumjobs=2\n[two]\nrw=randwrite", {"threads": 3, "readwrite": None}),
        ("rw=write\nflush=none", {"flush": "none", "durability": "not durable"}),
        ("rw=write\nflush=fsync", {"durability": "not durable"}),
        ("rw=write\nflush=fsync\nfsync=8", {"durability": "established"}),
        ("rw=write\n[two]\nrw=write\nioengine=null", {"durability": "not established"}),
    ],
)
def test_a_template_is_described_as_it_ran(tmp_path, lines, expected):
    row, _ = exported(tmp_path, template(tmp_path, lines))
    assert {key: row.get(key) for key in expected} == expected


@pytest.mark.parametrize("method", ["direct", "nvmeof"])
def test_without_sync_a_baseline_is_not_durable(tmp_path, method):
    assert exported(tmp_path, {"method": method})[0]["durability"] == "established"
    assert exported(tmp_path, {"method": method, "sync": 0})[0]["durability"] == "not durable"


def null_engine(*options):
    job = ["--name=client", "--ioengine=null", "--rw=write", "--size=1g", "--time_based"]
    return run("fio", "--output-format=json+", *job, "--runtime=300ms", *options).stdout


@pytest.mark.slow
def test_a_latency_that_was_not_measured_is_absent(tmp_path):
    output = null_engine("--disable_lat=1", "--disable_clat=1", "--lat_percentiles=1")
    row, _ = exported(tmp_path, {"disable_lat": 1}, output=output)
    assert row["iops"] > 0
    assert [key for key in row if key.endswith("_us")] == []


def test_a_latency_target_gives_the_depth_that_was_found(tmp_path):
    target = {"latency_target": "1s", "latency_window": "20ms", "latency_percentile": 99}
    output = null_engine("--iodepth=4", *(f"--{key}={value}" for key, value in target.items()))
    found = json.loads(output)["jobs"][0]["latency_depth"]
    assert found <= 4
    assert exported(tmp_path, target | {"iodepth": 64}, output=output)[0]["iodepth"] == found


ADR, EADR = ({"devdax.persistence_domain": domain} for domain in ("memory_controller", "cpu_cache"))


@pytest.mark.parametrize(
    ("settings", "facts", "ddio", "expected"),
    [
        ({}, {"ddio": "on"}, "switch", ("established", "read", "read")),
        ({}, {"ddio": "off"}, "off", ("established", "read", "read")),
        ({}, {}, "off", ("not established", "declared", "read")),
        ({}, {}, "unknown", ("not established", None, "read")),
        ({}, EADR, "on", ("established", "declared", "read")),
        ({"method": "gpspm"}, {}, "on", ("established", "declared", "read")),
        (
            {"method": "gpspm"},
            {"devdax.bus": "cxl"},
            "on",
            ("not established", "declared", "claimed"),
        ),
        (
            {"method": "gpspm"},
            {"devdax.persistence_domain": ""},
            "unknown",
            ("not established", None, None),
        ),
        (
            {"method": "direct", "memory": "block"},
            {},
            "unknown",
            ("not established", None, "claimed"),
        ),
        (
            {"method": "direct", "memory": "block"},
            {"block.volatile": "yes"},
            "unknown",
            ("not durable", None, None),
        ),
        ({"memory": "dram"}, {}, "unknown", ("not durable", None, None)),
    ],
)
def test_only_what_was_read_is_established(tmp_path, settings, facts, ddio, expected):
    row, _ = exported(tmp_path, settings, facts, ddio)
    assert (row["durability"], row.get("ddio_source"), row.get("persistence_source")) == expected


def test_apm_is_skipped_with_ddio_on_even_if_only_its_template_writes(tmp_path):
    with pytest.raises(Unavailable, match="would not be durable"):
        exported(tmp_path, {"rw": "read", **template(tmp_path, "rw=write")}, ddio="on")


def is_durable_by_its_files(files):
    """Another parser, and the rules of docs/durability.md written out again."""

    def jobs(text):
        parser = configparser.ConfigParser(
            default_section="global", allow_no_value=True, strict=False, interpolation=None
        )
        parser.read_string(text)
        return [parser[name] for name in parser.sections()]

    if any(job["filename"] == "malloc" for job in jobs(files.get("server.fio", ""))):
        return False
    for job in jobs(files["client.fio"]):
        syncs_later = int(job.get("fsync", "0")) > 0
        if job["ioengine"].startswith("librpma_"):
            flush = job.get("flush", "batch")
            is_durable = flush in ("batch", "each") or (flush == "fsync" and syncs_later)
        else:
            is_durable = job["ioengine"] != "null" and (job.get("sync") == "1" or syncs_later)
        if not is_durable:
            return False
    return True


@pytest.mark.slow
def test_no_point_is_called_durable_unless_its_job_file_makes_it_so(tmp_path):
    draw, seen = random.Random(14), {True: 0, False: 0}

    def some(choices):
        return {key: draw.choice(values) for key, values in choices.items() if draw.random() < 0.3}

    def lines(choices):
        return "".join(f"{key}={value}\n" for key, value in some(choices).items())

    for _ in range(600):
        method = draw.choice(["apm", "gpspm", "aof", "direct", "nvmeof"])
        is_rpma = method in ("apm", "gpspm", "aof")
        options = {"sync": [0, 1], "fsync": [0, 4]}
        options |= {"flush": ["batch", "each", "fsync", "none"]} if is_rpma else {"direct": [0, 1]}
        settings = {"method": method, **some(options)}
        settings["memory"] = draw.choice(["pmem", "fsdax", "dram" if is_rpma else "block"])
        if draw.random() < 0.6:
            own = options | {"ioengine": ["null"]}
            jobs = f"rw=write\n{lines(options if is_rpma else own)}"
            if draw.random() < 0.4:
                jobs += f"[second]\nrw=randwrite\n{lines(own)}"
            settings |= template(tmp_path, jobs, (HEAD if is_rpma else BLOCK_HEAD) + lines(options))
        row, files = exported(tmp_path, settings)
        is_durable = is_durable_by_its_files(files)
        seen[is_durable] += 1
        if settings["memory"] == "block" and is_durable:
            assert row["durability"] == "not established", files
        else:
            assert (row["durability"] == "established") == is_durable, files
    assert min(seen.values()) > 100


@pytest.mark.slow
def test_a_template_runs_and_the_report_says_what_it_was(tmp_path):
    pair = StandInPair(tmp_path)
    template(tmp_path, "rw=write\nbs=64k\niodepth=4\nrwmixread=${var_one}")
    own = ["--client", f"{tmp_path}/mine.txt"]
    assert "${var_one} has no value" in pair.run(*own, status=2).stderr
    assert not pair.out.exists()
    pair.run(*own, "--set", "var.var_one=30")
    assert pair.rows()[0]["rwmixread"] == 30
    page = Path(rpmabench("report", pair.out).stdout.strip()).read_text()
    assert "Sequential writes of 64 KiB, by APM, on Device DAX, with 1 thread at depth 4" in page


def test_intels_server_file_gets_its_memory_and_its_load_an_end(tmp_path):
    (tmp_path / "server.txt").write_text(
        "[global]\nioengine=librpma_gpspm_server\nserverip=${serverip} # of ${nothing}\n"
        "[server]\nsize=100MiB\nnumjobs=${numjobs}\nbusy_wait_polling=${busy_wait_polling}\n"
        "[cpuio]\nioengine=cpuio\ncpuload=${cpuload}\nnumjobs=${cores_per_socket}\n"
    )
    client = template(tmp_path, "rw=${readwrite}\nsync=${sync}")
    settings = {"method": "gpspm", "server_template": "server.txt", **client}
    row, files = exported(tmp_path, settings | {"cpu_load": 50})
    assert "filename=/dev/dax0.0\n[cpuio]" in files["server.fio"]
    assert files["server.fio"].endswith("cpuload=50\nnumjobs=24\nexit_on_io_done=1\n")
    assert (row["durability"], row["size_bytes"]) == ("established", 100_000_000)
    assert "--section=server server.fio" in exported(tmp_path, settings)[1]["sides"]
