# SPDX-License-Identifier: BSD-3-Clause
"""Reads a folder of fio's own JSON as if it were a run, so that any result can be drawn.

files -> documents -> runs, of entries -> jobs -> a point (identity, shape) and its outcome
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from rpmabench.model.measurement import Run
from rpmabench.model.point import Point
from rpmabench.results.gathering import Gathering
from rpmabench.results.plain_fio import documents, figures, files, identity, jobs, outcome, runs
from rpmabench.results.plain_fio.files import LeftOut
from rpmabench.results.plain_fio.runs import Report
from rpmabench.util import document
from rpmabench.util.document import Damaged

TITLE = "fio results"
OTHER_FORMAT = "it has fio's normal or terse output; run fio with --output-format=json+"


def does_io(job: jobs.ReportedJob) -> bool:
    return job.sure.engine != "cpuio" and not job.sure.engine.endswith("_server")


def check_holds_no_result(path: Path, text: str) -> None:
    """Of a file in which no JSON of fio's was found."""
    if documents.jobs_in_other_formats(text):
        raise LeftOut(OTHER_FORMAT)
    if path.suffix.lower() == ".json" and not path.name.startswith("."):
        document.parse(text)
        raise LeftOut("it is JSON, but not as fio prints it")
    if files.JSON_KEY.search(text):
        raise LeftOut("it has parts of fio's JSON, but not as fio prints it")


class Reader(Gathering):
    """Gathers the measurements of one folder, and names all that it leaves out."""

    def __init__(self, ignored: Collection[str]) -> None:
        super().__init__()
        self.ignored = identity.option_names(ignored)
        # For each measurement, the disks that were busy.
        self.disks: list[str] = []
        # Where each run was first found, by its time and counters.
        self.sources: dict[str, str] = {}

    def add_file(self, path: Path, name: str) -> None:
        text = files.text_of(path)
        log = documents.scan(text) if files.JSON_KEY.search(text) else documents.Log()
        if not log.documents and not log.broken:
            check_holds_no_result(path, text)
            return
        if path.name.startswith("."):
            raise LeftOut("it is hidden; rename it to have it read")
        self.problems += [f"{name}: {problem}" for problem in log.broken]
        places = {
            each.line: f"{name}, line {each.line}" if len(log.documents) > 1 else name
            for each in log.documents
        }
        reports = []
        for each in log.documents:
            try:
                reports.append(runs.report_of(each))
            except Damaged as error:
                self.problems.append(f"{places[each.line]}: {error}")
        # fio can print one result in several formats at once.
        in_json = sum(len(report.document.jobs) for report in reports)
        if documents.jobs_in_other_formats(text) > in_json:
            self.left_out.append(f"a part of {name}: {OTHER_FORMAT}")
        for report in runs.last_of_each_run(reports):
            self.add_run(report, places[report.document.line])

    def add_run(self, report: Report, source: str) -> None:
        self.problems += [f"{source}: {problem}" for problem in report.problems]
        if report.has_exact_time:
            key = repr((report.time_ms, report.job_file, [e.traffic for e in report.entries]))
            if key in self.sources:
                self.left_out.append(f"{source}: it is a copy of {self.sources[key]}")
                return
            self.sources[key] = source
        found = jobs.jobs_of(report)
        if found and not any(map(does_io, found)):
            self.left_out.append(f"{source}: its jobs only serve others, or load the CPU")
        for job, point in zip(found, identity.points_of(found, self.ignored), strict=True):
            if not does_io(job):
                continue
            try:
                measurement = outcome.measure(job, point, report, source)
            except Damaged as error:
                self.problems.append(f"{source}: {error}")
                continue
            self.found.append(measurement)
            self.disks.append("" if identity.DISKS in self.ignored else report.disks)

    def tell_disks_apart(self) -> None:
        """One path can lead to several disks. Their names change with a reboot, so they count
        only where nothing else tells them apart."""
        disks_of: dict[str, set[str]] = defaultdict(set)
        for measurement, disks in zip(self.found, self.disks, strict=True):
            disks_of[measurement.ran.digest()] |= {disks} - {""}
        for index, (measurement, disks) in enumerate(zip(self.found, self.disks, strict=True)):
            if disks and len(disks_of[measurement.ran.digest()]) > 1:
                point = Point({**measurement.ran.values, identity.DISKS: disks})
                self.found[index] = replace(measurement, ran=point)


def read_folder(folder: Path, ignored: Collection[str] = ()) -> Run:
    """Runs of the same job are its repeats. ignored adds to the options that do not matter."""
    reader = Reader(ignored)
    for path in files.paths_in(folder):
        name = str(path.relative_to(folder))
        try:
            reader.add_file(path, name)
        except LeftOut as reason:
            reader.left_out.append(f"{name}: {reason}")
        except Damaged as error:
            reader.problems.append(f"{name}: {error}")
        except OverflowError:
            reader.problems.append(f"{name}: a number in it is far too large")
    reader.tell_disks_apart()
    return reader.run(folder, TITLE, figures.figures_of, "run.json and no JSON from fio")


def parting_options(base: Run, new: Run) -> list[str]:
    """For each point of base that new lacks, the options in which the nearest one differs."""
    if base.about.repeats or new.about.repeats:  # only a run of rpmabench plans repeats
        return []
    spare = [
        point.revealed_values() for name, point in new.points.items() if name not in base.points
    ]
    found: set[str] = set()
    for name, point in base.points.items():
        if name not in new.points:
            own = point.revealed_values()
            differences = [{key for key, _ in own.items() ^ other.items()} for other in spare]
            found |= min(differences, key=len, default=set())
    # The jobs beside it most likely differ in the same options.
    found = found - {identity.BESIDE} or found
    return sorted(identity.option_names([key.removeprefix("option.") for key in found]))
