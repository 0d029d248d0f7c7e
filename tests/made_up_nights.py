# SPDX-License-Identifier: BSD-3-Clause
"""Nights of a suite with chosen values. Each repeat has all the files of a real one."""

import functools
import json
from datetime import UTC, datetime, timedelta

import modelled
from product import FORMAT_1, ROOT, rpmabench

CASES = ROOT / "tests/data/nights"
REAL = FORMAT_1 / "result/points/apm-pmem-randwrite-4k-1x1-sync-1-fd6854cd5a/1"
REAL_FILES = {path.name: path.read_text() for path in REAL.iterdir()}
REAL_RUN = json.loads((FORMAT_1 / "result/run.json").read_text())
FIRST = datetime(2026, 3, 1, 2, tzinfo=UTC)


@functools.cache
def suite_of(*arguments):
    return json.loads(rpmabench("run", *arguments, "--dry-run", "--json").stdout)["suite"]


def in_a_slot(folder, width, gbit_s, repeats=1):
    """A run of large writes on a card of 100 Gb/s, in a slot of PCIe 3 with so many lanes."""

    def model(point, _):
        return modelled.Load(gbit_s * 1e9 / 8 / point.block_size_bytes, 900, 90)

    facts = {"link_rate": "100 Gb/sec (4X EDR)", "mtu": "4096"}
    facts |= {"pcie.speed_gt_s": "8", "pcie.width": str(width)}
    suite = ["--sweep", "bs=256k", "--set", "iodepth=64"]
    modelled.result(folder, *suite, model=model, repeats=repeats, facts=facts)
    run = json.loads((folder / "run.json").read_text())
    # Two hosts of one address would have no link between them.
    run["hosts"]["initiator"]["local_address"] = "127.0.0.2"
    (folder / "run.json").write_text(json.dumps(run))
    return folder


def fio_output(latency_us, **more):
    document = json.loads(REAL_FILES["client.out"]) | more
    part = document["jobs"][0]["write"]
    part |= {"iops": 1e6 / latency_us, "total_ios": 10**6}
    part["lat_ns"]["mean"] = latency_us * 1000
    part["lat_ns"]["percentile"]["99.000000"] = latency_us * 1500
    return json.dumps(document, indent=1)


def plain_nights(folder, latencies_us):
    """One folder of fio's JSON for each night."""
    for number, latency_us in enumerate(latencies_us):
        (folder / f"{number:03}").mkdir(parents=True)
        output = fio_output(latency_us, timestamp=FIRST.timestamp() + number * 86400)
        (folder / f"{number:03}/job.json").write_text(output)
    return sorted(folder.iterdir())


def night(folder, number, suite, latency_us, repeats=3, kernel="6.1.0", **about):
    """latency_us takes a point's id. Where it gives None, the repeat has failed."""
    run = REAL_RUN | {"suite": suite, "repeats": repeats, "emulated": False, "label": "tonight"}
    run["start"] = (FIRST + timedelta(days=number)).isoformat()
    run["hosts"] = REAL_RUN["hosts"] | {"target": REAL_RUN["hosts"]["target"] | {"kernel": kernel}}
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps(run | about))
    for point in suite["points"]:
        for repeat in range(1, repeats + 1):
            files = {"state.json": '{"state": "failed", "cause": "the link went down"}'}
            if value := latency_us(point):
                files = REAL_FILES | {"client.out": fio_output(value)}
            here = folder / "points" / point / str(repeat)
            here.mkdir(parents=True)
            for name, text in files.items():
                (here / name).write_text(text)
    return folder
