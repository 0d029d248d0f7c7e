# SPDX-License-Identifier: BSD-3-Clause
"""One figure's part of the page: its words, drawings, tables and job files."""

import re
import shlex
from dataclasses import dataclass, field
from typing import NamedTuple

from rpmabench.limits import Judge
from rpmabench.model.media import Memory
from rpmabench.report.data.figure import Figure
from rpmabench.report.drawing import extra_plots, heat_map, main_plot, plots, replays
from rpmabench.report.words import (
    description,
    findings,
    limit_findings,
    promises,
    seconds,
    tables,
    wire,
)
from rpmabench.report.words.published import Published
from rpmabench.report.words.tables import Listing, ValueTable
from rpmabench.results import privacy
from rpmabench.results.folder import point_folder


@dataclass(frozen=True)
class Shared:
    """What all figures of a page have in common."""

    styles: plots.Styles
    ceilings: dict[Memory, float]
    # For each run.
    judges: list[Judge]
    # The points whose seconds an earlier figure has shown.
    seen: set[tuple[int, str]] = field(default_factory=set)


@dataclass(frozen=True)
class Section:
    figure: Figure
    anchor: str
    sentence: str
    notes: list[str]
    promises: list[str]
    verdicts: list[str]
    timed: list[seconds.Timed]
    # Above the drawings.
    leading: list[Listing]
    tables: list[ValueTable]
    warnings: list[str]
    listings: list[Listing]
    # Those that open on a click.
    folded: list[Listing]
    # Where its published values are from, if it has any.
    source: str
    job_files: dict[str, str]
    commands: list[str]

    @property
    def number(self) -> str:
        return f"{self.figure.name}. " if self.figure.name[:1].isdigit() else ""


class Drawn(NamedTuple):
    # Each drawing's files, by their name.
    files: dict[str, bytes]
    # The SVG of each drawing that the page shows, by what it is called there.
    shown: dict[str, bytes]
    problems: list[str]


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
            found[f"{item.line.name}: {path.name}"] = privacy.text(item.run, text)
    return found


def rerun_commands(figure: Figure) -> list[str]:
    commands = []
    for about in (line.run.about for line in figure.lines if line.run and line.run.about.command):
        words = [word for word in about.command if not word.startswith("--only=")]
        if not about.is_advice:
            words += [f"--repeat={about.repeats}"] if about.repeats > 1 else []
            words.append(f"--only={figure.spec.id}")
        commands.append(shlex.join([*words, "--out", "rerun"]))
    return list(dict.fromkeys(commands))


def anchor_of(figure: Figure) -> str:
    return "figure-" + re.sub(r"[^\w-]", "_", figure.name)


def of_figure(figure: Figure, shared: Shared, published: Published | None) -> Section:
    anchor, sentence = anchor_of(figure), description.sentence(figure)
    limited = limit_findings.of_figure(figure, shared.judges)
    limit_findings.put_in_cells(limited)
    best, timed = figure.best, seconds.of_figure(figure, shared.seen)
    summaries = [summary] if (summary := replays.by_scale(figure)) else []
    values, warnings = tables.of_figures([figure, *summaries])
    listings = [*wire.beside_fio(best), *tables.initiators(best)]
    return Section(
        figure=figure,
        anchor=anchor,
        sentence=sentence,
        notes=description.notes(figure),
        promises=promises.of_figure(figure),
        verdicts=[*findings.verdicts(figure), *seconds.sentences(figure, timed)],
        timed=timed,
        leading=[*tables.configurations(figure), *limit_findings.summary(figure, limited)],
        tables=values,
        warnings=warnings,
        listings=[*listings, *(published.tables if published else ())],
        folded=list(limit_findings.listing(figure, limited)),
        source=published.source if published else "",
        job_files=job_files(figure),
        commands=rerun_commands(figure),
    )


def draw(section: Section, shared: Shared) -> Drawn:
    figure, anchor = section.figure, section.anchor
    main = main_plot.draw(figure.best, section.sentence, shared.styles, shared.ceilings)
    extras, problems = extra_plots.draw(figure, shared.styles)
    if by_second := heat_map.draw(figure, section.timed):
        extras["seconds"] = by_second
    rendered = {anchor: plots.render(main)}
    rendered |= {f"{anchor}-{key}": plots.render(drawing) for key, drawing in extras.items()}
    shown = {name: own["svg"] for name, own in rendered.items()}
    shown[anchor] = plots.without_heading(main, shown[anchor], figure.emulated)
    if len(figure.places_with_values) <= 1:
        del shown[anchor]  # One bar, or none, says less than the table.
    files = {f"{name}.{kind}": own[kind] for name, own in rendered.items() for kind in own}
    return Drawn(files, shown, problems)
