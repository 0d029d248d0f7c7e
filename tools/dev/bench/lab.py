# SPDX-License-Identifier: BSD-3-Clause
"""The lab's table of tools/bench: ratios to a peer, and counts that carry over to real hardware."""

import json
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.harness import ratio_text
from rpmabench.drivers.fio import output
from rpmabench.model.measurement import Run
from rpmabench.model.suite import X
from rpmabench.results import folder
from rpmabench.util import inputs
from rpmabench.util.table import markdown_table

# What the client's option "counters" prints before its JSON.
COUNTERS_MARK = "counters "


def per_io(run: Run, point: str) -> list[str]:
    """Work requests, doorbells, and packets in both directions."""
    if not run.done(point):
        return ["", "", ""]
    first = run.done(point)[0]
    log = (folder.point_folder(run.folder, point, first.repeat) / "client.err").read_text()
    counted = json.loads(log.partition(COUNTERS_MARK)[2].partition("\n")[0] or "{}")
    keys = ("work_requests", "doorbells")
    cells = [f"{counted[key] / counted['ios']:.2f}" if counted else "" for key in keys]
    packets = first.values.get("packets")
    return [*cells, f"{packets / first.values['ios']:.2f}" if packets else ""]


def server_cpu_pct(run: Run, point: str) -> float:
    busy_ms = []
    for measurement in run.done(point):
        text = (
            folder.point_folder(run.folder, point, measurement.repeat) / "server.out"
        ).read_text()
        job = output.jobs_of(output.last_document(text))[0]
        # The job's time includes its wait for the client, when it uses no CPU.
        share = (job["usr_cpu"].number() + job["sys_cpu"].number()) / 100
        busy_ms.append(share * job["job_runtime"].number())
    return statistics.fmean(busy_ms) / 10 / run.points[point].runtime_s


def rows(run: Run) -> Iterator[list[str]]:
    for figure in run.about.suite.figures:
        (metric,) = figure.metrics
        peers: dict[tuple[str, X], tuple[str, str]] = {}
        for series in figure.series:
            for x, point in series.points.items():
                name, peer = peers.setdefault((series.variant, x), (series.family, point))
                method = run.points[point].method.upper() if series.variant else ""
                size = inputs.size_text(int(x)) if x != 4096 else ""
                work = ", ".join(filter(None, [figure.title, size, method]))
                if metric == "target_cpu_pct":
                    result = f"{server_cpu_pct(run, point):.1f}% of a CPU, in the server's thread"
                elif point == peer:
                    result = "the peer"
                else:
                    ratio = ratio_text(run.samples(point, metric), run.samples(peer, metric))
                    result = f"{ratio} of {name}"
                yield [work, series.family, metric, result, *per_io(run, point)]


def main(path: Path) -> None:
    run = folder.read_run(path)
    result = "ratio (95% interval), emulated" if run.emulated else "ratio (95% interval)"
    heading = ["work", "series", "metric", result, "work requests", "doorbells", "packets"]
    print(markdown_table([heading, *rows(run)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
