# SPDX-License-Identifier: BSD-3-Clause
"""Puts the report together as one HTML file."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from rpmabench import inputs, pages
from rpmabench.inputs import InputError
from rpmabench.model.measurement import About, Run
from rpmabench.model.sizing import Question
from rpmabench.model.terms import Memory
from rpmabench.report import (
    data,
    description,
    extra_plots,
    findings,
    main_plot,
    plots,
    promises,
    sizing,
    tables,
)
from rpmabench.report.data import Figure
from rpmabench.report.tables import Table
from rpmabench.results import differences
from rpmabench.results.folder import point_folder

REFERENCE = "rpma-2022-02"
MARK = "rpmabench report"
LISTING = ".written-by-rpmabench"


@dataclass(frozen=True)
class Section:
    figure: Figure
    anchor: str
    sentence: str
    notes: list[str]
    # Each drawing's files, by their suffix. The first is the figure's own.
    images: dict[str, dict[str, bytes]]
    # The first drawing, with no heading.
    main_svg: bytes
    problems: list[str]
    tables: list[Table]
    warnings: list[str]
    verdicts: list[str]
    promises: list[str]
    initiators: list[list[str]]
    job_files: dict[str, str]
    commands: list[str]

    @property
    def number(self) -> str:
        return f"{self.figure.name}. " if self.figure.name[:1].isdigit() else ""


@dataclass(frozen=True)
class Overview:
    about: About
    label: str
    start: str
    states: str
    problems: list[str]
    answers: list[tuple[str, str]]
    # Each with the sentence that says what was measured.
    sizings: list[tuple[sizing.Sizing, str]]
    # Each fact's value on each host.
    facts: dict[str, list[str]]
    # From the first folder's set-up.
    differences: list[str]


def job_files(figure: Figure) -> dict[str, str]:
    """The files of each line's first point. The others differ in the axis alone."""
    found: dict[str, str] = {}
    firsts = {id(item.line): item for item in reversed(figure.measured())}
    for item in reversed(firsts.values()):
        folder = point_folder(item.run.folder, item.point, item.first.repeat)
        for path in sorted(folder.glob("*.fio")) or folder.glob("sides"):
            text = path.read_text(errors="replace")
            if path.name == "sides":
                text = re.sub(r"(?m)^(\w+) .*? -- ", r"\1: ", text)
            found[f"{item.line.name}: {path.name}"] = text
    return found


def rerun_commands(figure: Figure) -> list[str]:
    commands = []
    for about in (line.run.about for line in figure.lines if line.run and line.run.about.command):
        words = [word for word in about.command if not word.startswith("--only=")]
        if about.repeats > 1:
            words.append(f"--repeat={about.repeats}")
        commands.append(shlex.join([*words, f"--only={figure.spec.id}", "--out", "rerun"]))
    return list(dict.fromkeys(commands))


def section(figure: Figure, styles: plots.Styles, ceilings: dict[Memory, float]) -> Section:
    name = "figure-" + re.sub(r"[^\w-]", "_", figure.name)
    sentence = description.sentence(figure)
    main = main_plot.draw(figure, sentence, styles, ceilings)
    extras, problems = extra_plots.draw(figure, styles)
    images = {name: plots.render(main)}
    images |= {f"{name}-{key}": plots.render(drawing) for key, drawing in extras.items()}
    metric_tables, warnings = tables.of_figure(figure)
    return Section(
        figure=figure,
        anchor=name,
        sentence=sentence,
        notes=list(filter(None, [description.memory_note(figure), promises.note_of(figure)])),
        images=images,
        main_svg=plots.without_heading(main, figure.emulated),
        problems=problems,
        tables=metric_tables,
        warnings=warnings,
        verdicts=findings.verdicts(figure),
        promises=promises.of_figure(figure),
        initiators=tables.initiator_rows(figure),
        job_files=job_files(figure),
        commands=rerun_commands(figure),
    )


def start_text(about: About) -> str:
    try:
        return f"{datetime.fromisoformat(about.start):%Y-%m-%d %H:%M %Z}".strip()
    except ValueError:
        return about.start


def overview(
    run: Run, label: str, first: Run, figures: list[Figure], question: Question
) -> Overview:
    everything = (m for repeats in run.measurements.values() for m in repeats)
    states = Counter("not needed" if m.is_needless else m.state for m in everything)
    own = {f.spec.id: part for f in figures if (part := f.of_run(run)).lines}
    hosts = [facts.recorded for facts in run.about.hosts.values()]
    return Overview(
        about=run.about,
        label=label,
        start=start_text(run.about),
        states=", ".join(f"{count} {state}" for state, count in states.items()),
        problems=[*run.damage(), *run.left_out],
        answers=findings.answers(run, figures),
        sizings=[
            (found, description.sentence(own[name]))
            for name, found in sizing.of_run(run, question).items()
        ],
        facts={key: [other.get(key, "") for other in hosts] for host in hosts for key in host},
        differences=[] if run is first else list(map(str, differences.of_runs(first, run))),
    )


def save(folder: Path, html: str, images: dict[str, bytes]) -> Path:
    """Replaces only what an earlier report wrote."""
    page, listing = folder / "report.html", folder / "figures" / LISTING
    ours = listing.read_text().split("\n") if listing.exists() else []
    foreign = [folder / "figures" / name for name in images if name not in ours]
    if page.exists() and MARK not in page.read_text(errors="replace")[:500]:
        foreign.append(page)
    for path in foreign:
        if path.exists():
            raise InputError(f"{path} is not from rpmabench; move it, or give --out another folder")
    listing.parent.mkdir(parents=True, exist_ok=True)
    listing.write_text("\n".join(dict.fromkeys([*ours, *images])))
    for name, content in images.items():
        (listing.parent / name).write_bytes(content)
    page.write_text(html, encoding="utf-8", errors="replace")
    return page


def write(runs: list[Run], folder: Path, with_reference: bool, question: Question) -> Path:
    figures = data.figures(runs, REFERENCE if with_reference else "", question)
    sources = {line.source for figure in figures for line in figure.lines}
    if with_reference and data.PUBLISHED not in sources:
        raise InputError("--reference: only the suite 'report' has published values")
    styles, ceilings = plots.Styles(figures), data.ceilings(runs)
    sections = [section(figure, styles, ceilings) for figure in figures]
    named = zip(runs, data.labels(runs), strict=True)
    html = pages.render(
        "report/page.html",
        mark=MARK,
        runs=[overview(run, label, runs[0], figures, question) for run, label in named],
        sections=sections,
        credit=with_reference and (inputs.JOBS / "reference" / f"{REFERENCE}.txt").read_text(),
    )
    images = {
        f"{name}.{suffix}": content
        for part in sections
        for name, files in part.images.items()
        for suffix, content in files.items()
    }
    return save(folder, html, images)
