# SPDX-License-Identifier: BSD-3-Clause
"""Puts the report together as one HTML file."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from rpmabench.limits import judges_of
from rpmabench.model.measurement import About, Run
from rpmabench.model.methods import ENGINE_METHODS, WRITE_METHODS
from rpmabench.model.point import Point
from rpmabench.model.sizing import Question
from rpmabench.report import section
from rpmabench.report.data import reading
from rpmabench.report.data.figure import Figure
from rpmabench.report.drawing import plots
from rpmabench.report.section import Section
from rpmabench.report.words import (
    advice,
    alternatives,
    changes,
    fastest,
    findings,
    published,
    set_up,
    sizing,
    wire,
)
from rpmabench.report.words.tables import Listing, Opening
from rpmabench.results import differences
from rpmabench.util import pages, workers
from rpmabench.util.inputs import InputError

MARK = "rpmabench report"
LISTING = ".written-by-rpmabench"
# Each is given a run, its figures and the question, and yields what the page opens with, if that
# run is of its kind.
OPENERS: list[Callable[[Run, Sequence[Figure], Question], Iterable[Opening]]] = [
    alternatives.openings,
    fastest.openings,
    advice.openings,
    sizing.openings,
]


@dataclass(frozen=True)
class Overview:
    about: About
    label: str
    start: str
    states: str
    problems: list[str]
    answers: list[tuple[str, str]]
    openings: list[Opening]
    listings: list[Listing]
    set_up: set_up.SetUp
    # From the baseline's set-up.
    differences: list[str]


def start_text(about: About) -> str:
    try:
        return f"{datetime.fromisoformat(about.start):%Y-%m-%d %H:%M %Z}".strip()
    except ValueError:
        return about.start


def overview(
    run: Run, label: str, base: Run, figures: list[Figure], question: Question
) -> Overview:
    everything = (m for repeats in run.measurements.values() for m in repeats)
    states = Counter("not needed" if m.is_needless else m.state for m in everything)
    own = [part for figure in figures if (part := figure.of_run(run)).lines]
    return Overview(
        about=run.about,
        label=label,
        start=start_text(run.about),
        states=", ".join(f"{count} {state}" for state, count in states.items()),
        problems=[*run.damage(), *run.left_out],
        answers=[] if run.about.is_advice else findings.answers(run, figures),
        openings=[found for opener in OPENERS for found in opener(run, own, question)],
        listings=list(wire.durable_write(run)),
        set_up=set_up.of_run(run.about),
        differences=[] if run is base else list(map(str, differences.of_runs(base, run))),
    )


def answers_of(overviews: list[Overview]) -> dict[str, list[tuple[Overview, str]]]:
    """Each question once, with the answer of each run that has one."""
    found: dict[str, list[tuple[Overview, str]]] = {}
    for own in overviews:
        for question, answer in own.answers:
            found.setdefault(question, []).append((own, answer))
    return found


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


def sections_of(
    runs: list[Run], figures: list[Figure], with_reference: bool
) -> list[tuple[Section, section.Drawn]]:
    found = [published.of_figure(figure) if with_reference else None for figure in figures]
    if with_reference and not any(found):
        raise InputError(
            "--reference: no study has published values for these figures; it has for the suites "
            "report and memory, and for dirth and fabric with the workload sql or gps"
        )
    figures = [
        replace(figure, lines=[*figure.lines, *own.lines]) if own else figure
        for figure, own in zip(figures, found, strict=True)
    ]
    styles = plots.Styles([figure.best for figure in figures])
    shared = section.Shared(styles, reading.ceilings(runs), judges_of(runs))
    sections = [section.of_figure(f, shared, own) for f, own in zip(figures, found, strict=True)]
    drawn = workers.map_all(partial(section.draw, shared=shared), sections)
    return list(zip(sections, drawn, strict=True))


def write(runs: list[Run], folder: Path, with_reference: bool, question: Question) -> Path:
    figures = reading.figures(runs, question)
    base, judged = changes.baseline(runs), list(changes.of_runs(runs, question))
    for own in judged:
        changes.put_in_cells(own, figures)
    sections = sections_of(runs, figures, with_reference)
    named = list(zip(runs, reading.labels(runs), strict=True))
    overviews = [overview(run, label, base, figures, question) for run, label in named]
    done = [m for run in runs for point in run.points for m in run.done(point)]
    has_engines = any(m.ran.known(Point.method) in ENGINE_METHODS for m in done)
    html = pages.render(
        "report/page.html",
        mark=MARK,
        runs=overviews,
        answers=answers_of(overviews),
        baseline=next(label for run, label in named if run is base),
        judged=judged,
        changes=changes,
        sections=sections,
        has_ios=any("lat_mean_us" in m.values for m in done),
        methods=WRITE_METHODS if has_engines else (),
    )
    files = {name: own for _, drawn in sections for name, own in drawn.files.items()}
    return save(folder, html, files)
